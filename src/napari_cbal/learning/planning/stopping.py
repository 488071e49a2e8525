"""When to stop: the published rule for simulations, and advice that needs no test labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_cbal.core.arrays import Bools, Floats, Ints
from napari_cbal.core.calls import DEFAULT_THRESHOLD
from napari_cbal.core.history import History, Source
from napari_cbal.core.planning import Advice
from napari_cbal.learning.loop import Loop
from napari_cbal.learning.pool import ArrayPool, Batch, Slides
from napari_cbal.learning.thinning import PER_SLIDE_AND_CLASS, thinned, thinned_by_slide

SMALL_DOUBT = 0.15  # Of the area that is called rare.
MAP_SHARE = 0.05
SETTLED = 0.85
CHECKS_IN_A_ROW = 2
MIN_RARE_LABELS = 30
MIN_CALLED = 10  # A map with fewer regions is blank, however steady.
MIN_GROWTH = 1.3  # A model that was given nothing new is steady for no good reason.

FIRST_CHECK = 10
CHECKS_PER_DOUBLING = 4
LOOK_BACK = CHECKS_PER_DOUBLING  # Any fixed number of answers would matter less and less.
WATCHED_REGIONS = 5000


def published_stop(accuracies: Floats, delta: float) -> int | None:
    """Eq. 5 of Doyle 2011: the first round whose accuracy is within `delta` of the one before."""
    met = np.flatnonzero(abs(np.diff(accuracies)) <= delta)
    return int(met[0]) + 1 if len(met) else None


def checkpoints(answers: int) -> list[int]:
    """The answer counts so far at which the classifier is looked at."""
    doublings = math.log2(max(answers, 1) / FIRST_CHECK)
    steps = range(math.ceil(doublings * CHECKS_PER_DOUBLING) + 1)
    counts = (round(FIRST_CHECK * 2 ** (step / CHECKS_PER_DOUBLING)) for step in steps)
    return [count for count in counts if count <= answers]


def most_suspect(scores: Floats) -> Bools:
    """The regions that score highest for the rare class, and none if all score the same.

    A cut at 0.5 would not do: the queries take the regions above it, until none is left.
    """
    cut = np.quantile(scores, 1 - MAP_SHARE) if len(scores) else 0
    is_suspect: Bools = (scores >= cut) & (scores > scores.min(initial=1))
    return is_suspect


def agreement(before: Bools, now: Bools) -> float:
    """Cohen's kappa of two sets of suspect regions, and 0 if either is blank."""
    if min(before.sum(), now.sum(), (~before).sum(), (~now).sum()) < MIN_CALLED:
        return 0.0
    by_chance = before.mean() * (1 - now.mean()) + now.mean() * (1 - before.mean())
    return max(0.0, float(1 - np.mean(before != now) / by_chance))


@dataclass(frozen=True)
class _Watched(ArrayPool):
    """A fixed sample of the pool, so that past models do not disturb the live loop's caches."""

    labelled: Batch

    def describe(self, ids: Ints) -> Batch:
        return self.labelled.select(ids)


@dataclass(frozen=True, eq=False)
class _Check:
    digest: tuple[int, int]
    """Of the history that it was made from."""
    is_free: Bools
    trained_on: int
    """Answers that the model kept."""
    scores: Floats


class Adviser:
    """Refits the models of earlier moments, and remembers their scores. One thread at a time."""

    def __init__(self) -> None:
        self._made_for: tuple[object, ...] = ()
        self._checks: dict[int, _Check] = {}

    def advice(
        self,
        loop: Loop,
        history: History,
        slides: Slides = None,
        threshold: float = DEFAULT_THRESHOLD,
    ) -> Advice:
        """`slides` are those whose maps are still open, and `threshold` makes their calls."""
        counts = checkpoints(len(history.answers))
        series = self._stability(loop, history, counts) if len(counts) > LOOK_BACK else []
        if loop.policy.adapts_maps:
            advice = _on_maps(loop, history, slides, threshold)
        else:
            rare_labels = int(history.counts(len(loop.classes))[0])
            steady, text = _on_classifier(series, rare_labels, loop.classes[0])
            advice = Advice(steady, text, steady)
        return replace(
            advice, threshold=SETTLED, answers=tuple(counts[LOOK_BACK:]), stability=tuple(series)
        )

    def _stability(self, loop: Loop, history: History, counts: list[int]) -> list[float]:
        candidates = loop.candidates(history)
        made_for = candidates, loop.strategy, loop.settings.seed, loop.classes, loop.classifier
        if made_for != self._made_for:
            self._made_for, self._checks = made_for, {}
            drawn = np.random.default_rng(0).permutation(len(candidates))[:WATCHED_REGIONS]
            self._watched = candidates[np.sort(drawn)]

        log, past = history.log, None
        ends = np.flatnonzero((log["source"] == Source.QUERY) & (log["label"] >= 0)) + 1
        for count in counts:
            known, step = (
                self._checks.get(count),
                np.searchsorted(history.step_ends, ends[count - 1]),
            )
            if known is None or known.digest != history.digest(int(step)):
                past = past or self._on_watched(loop, history)
                self._checks[count] = self._check(past, History(log[: ends[count - 1]]))

        checks, series = [self._checks[count] for count in counts], []
        for before, now in zip(checks, checks[LOOK_BACK:], strict=False):
            free = now.is_free
            has_learned = now.trained_on >= MIN_GROWTH * before.trained_on
            series.append(
                has_learned
                * agreement(*(most_suspect(check.scores[free]) for check in (before, now)))
            )
        return series

    def _on_watched(self, loop: Loop, history: History) -> Loop:
        labelled = loop.pool.describe(
            thinned(thinned_by_slide(history), PER_SLIDE_AND_CLASS)["region"]
        )
        return replace(loop, pool=_Watched(self._watched, labelled))

    def _check(self, loop: Loop, history: History) -> _Check:
        model, scores = loop.fit(history), np.zeros(len(self._watched), np.float32)
        if model is not None:
            scores = model.predict(self._watched)[:, 0].astype(np.float32)
        kept = np.count_nonzero(loop.training_set(history)["source"] == Source.QUERY)
        return _Check(history.digest(), history.is_free(self._watched.ids), int(kept), scores)


def _on_maps(loop: Loop, history: History, slides: Slides, threshold: float) -> Advice:
    rare, counts = loop.classes[0], history.counts(len(loop.classes))
    is_taught = loop.policy.is_taught(history, loop.pool)
    if not (areas := is_taught and loop.mapper.doubt(history, slides, threshold)):
        labels = ", ".join(
            f"{count} {name}" for name, count in zip(loop.classes, counts, strict=True)
        )
        return Advice(False, f"Keep going: the classifier is still being taught ({labels}).")
    region_mm2 = (loop.region_um / 1000) ** 2
    doubt_mm2, rare_mm2 = (regions * region_mm2 for regions in areas)
    marked = [history.on_slide(id_) for id_ in loop.pool.slides if slides is None or id_ in slides]
    rare_mm2 += region_mm2 * sum(int(marks.counts[:1].sum()) for marks in marked)
    figures = (
        f"The classifier is taught. About {_area(doubt_mm2)} is still in doubt, beside "
        f"{_area(rare_mm2)} called {rare}."
    )
    if unseen := sum(not len(marks.marked) for marks in marked):
        lacking = "1 slide has" if unseen == 1 else f"{unseen} slides have"
        return Advice(False, f"Keep going. {figures} {lacking} no answer yet.", True, doubt_mm2)
    if doubt_mm2 > SMALL_DOUBT * rare_mm2:
        return Advice(False, f"Keep going. {figures}", True, doubt_mm2)
    text = f"You can stop. {figures} Only an audit measures the real error."
    return Advice(True, text, True, doubt_mm2)


def _area(mm2: float) -> str:
    return f"{mm2:,.0f} mm²" if mm2 >= 10 else f"{mm2:.2f} mm²" if mm2 < 1 else f"{mm2:.1f} mm²"


def _on_classifier(series: Sequence[float], rare_labels: int, rare: str) -> tuple[bool, str]:
    """The published methods only teach, so they are done when the classifier stops changing."""
    if rare_labels < MIN_RARE_LABELS:
        return False, (
            f"Keep going: {rare} has {rare_labels} of the {MIN_RARE_LABELS} labels that it takes "
            "to judge the classifier."
        )
    if len(series) < CHECKS_IN_A_ROW:
        return False, "Keep going: too few queries have been answered to judge the classifier."
    figures = (
        f"it agrees {series[-1]:.0%} with the one of half the answers; {SETTLED:.0%} is steady"
    )
    if min(series[-CHECKS_IN_A_ROW:]) >= SETTLED:
        return True, (
            f"You can stop: the classifier has stopped changing ({figures}). Only an audit "
            "measures its error."
        )
    if series[-1] >= SETTLED:
        return False, f"Nearly there: the classifier must hold for one more check ({figures})."
    return False, f"Keep going: the classifier is still changing ({figures})."
