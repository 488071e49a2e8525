"""Making the maps from a history, and choosing the queries that improve them most.

What the slides share for asking is worked out at checkpoints, each a quarter further into the
history than the last. In between, an answer changes only its own slide's questions. All of it
follows from the history, so what is kept here only saves time.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from napari_cbal.core.arrays import Bools, Floats, Ints
from napari_cbal.core.calls import calls_of
from napari_cbal.core.history import History, Marks, SlideMarks, joined
from napari_cbal.core.region_ids import NO_REGIONS
from napari_cbal.learning.fitting import Fitter
from napari_cbal.learning.maps.asking import FULL_ENOUGH, Questions, Survey, merged
from napari_cbal.learning.maps.avoiding import Avoided, refused_regions
from napari_cbal.learning.maps.maps import Maps, Shared, chance_wrong
from napari_cbal.learning.maps.reach import Reach, learn_reach
from napari_cbal.learning.maps.sites import Looks, Sites
from napari_cbal.learning.maps.slide_model import telling_labels
from napari_cbal.learning.models.model import Model
from napari_cbal.learning.models.steered import MIN_POOL
from napari_cbal.learning.pool import Batch, Pool, Slides
from napari_cbal.runtime import pause
from napari_cbal.runtime.blas import one_blas_thread

STEP_OF_ONE = 25  # Up to so many labels in a step count as one answer, and more by their root.
GROWTH = 1.25
REACH_LABELS = 1500  # The most that the reach is learned from, and of these from one step:
REACH_LABELS_PER_STEP = 16
FOLDS = 4
MAX_SURVEYED = 1_000_000


@dataclass(frozen=True, eq=False)
class _Checkpoint:
    history: History
    shared: Shared | None
    surveys: dict[int, Survey] = field(default_factory=dict)
    questions: dict[int, tuple[object, Questions]] = field(default_factory=dict)
    """By slide, with what they were made from."""


class Mapper:
    """The maps and their queries, for one pool and one way of fitting. Any thread may use it."""

    def __init__(self, fitter: Fitter, region_um: float) -> None:
        self._fitter, self._pool, self._region_um = fitter, fitter.pool, region_um
        self._last: _Checkpoint | None = None
        self._lock, self._asking = threading.Lock(), threading.Lock()

    @one_blas_thread()
    def maps(
        self,
        history: History,
        classifier: Model,
        own_labels: History | None = None,
        pool_with: Callable[[int], Pool] | None = None,
    ) -> Maps:
        """The maps under the `classifier` of `history`.

        `own_labels` may add slides outside the pool, for which `pool_with` gives another.
        Their labels reach no other slide.
        """
        earlier = self._checkpoint(history).shared
        looks = earlier.looks if earlier else self._looks(history)
        shared = self._shared(
            history, classifier, looks, earlier.reach if earlier else Reach.expected(looks)
        )
        avoided = self._avoided(history, looks)
        return Maps(shared, avoided, own_labels or history, pool_with or self._pool_with)

    def queue(self, history: History, slides: Slides) -> tuple[Model | None, Ints]:
        """The classifier of the last checkpoint, and regions by the worth of their answers."""
        shared, each = self._all_questions(history, slides)
        return shared.classifier if shared else None, merged(each)

    @one_blas_thread()
    def doubt(
        self, history: History, slides: Slides, threshold: float
    ) -> tuple[float, float] | None:
        """Of the unmarked tissue, in regions: what is probably called wrongly, and what is rare.

        It comes from the sample and the classifier that asking uses, so it is quick. It is None
        while that classifier lacks a second class.
        """
        shared, each = self._all_questions(history, slides)
        if shared is None:
            return None
        wrong = rare = 0.0
        for questions in each:
            if len(questions.ids):
                calls = calls_of(questions.scores, threshold)
                wrong += float(
                    chance_wrong(questions.scores, calls, shared.reach.trust) @ questions.areas
                )
                rare += float(questions.areas[calls == 0].sum())
        return wrong, rare

    def is_welcome(self, candidates: Batch, history: History) -> Bools:
        """Which are mostly tissue, and unlike what the user has refused."""
        kept = candidates.derived
        if "is_full" not in kept:
            kept["is_full"] = self._pool.shares(candidates.ids) >= FULL_ENOUGH
        is_full: Bools = kept["is_full"]
        if not len(refused_regions(history)):
            return is_full
        looks = Looks.kept_with(candidates)
        return is_full & ~self._avoided(history, looks).covers(looks.alone(candidates))

    def _pool_with(self, slide: int) -> Pool:
        return self._pool

    def _all_questions(
        self, history: History, slides: Slides
    ) -> tuple[Shared | None, list[Questions]]:
        checkpoint = self._checkpoint(history)
        if (shared := checkpoint.shared) is None:
            return None, []
        maps = Maps(shared, self._avoided(history, shared.looks), history, self._pool_with)
        chosen = [slide for slide in self._pool.slides if slides is None or slide in slides]
        with self._asking:
            return shared, [self._questions(checkpoint, maps, slide) for slide in chosen]

    def _questions(self, checkpoint: _Checkpoint, maps: Maps, slide: int) -> Questions:
        if slide not in checkpoint.surveys:
            pause.wait_out()
            pieces = self._pool.whole_slide(slide, checkpoint.history.on_slide(slide).marked)
            size = max(1000, MAX_SURVEYED // len(self._pool.slides))
            checkpoint.surveys[slide] = Survey.of(pieces, maps.shared, self._pool.shares, size)
        survey = checkpoint.surveys[slide]
        basis = maps.history.on_slide(slide), survey.covered(maps.avoided).tobytes()
        known = checkpoint.questions.get(slide)
        if known is None or known[0] != basis:
            pause.wait_out()
            questions = survey.questions(maps, slide, self._fitter.seed)
            known = checkpoint.questions[slide] = basis, questions
        return known[1]

    def _checkpoint(self, history: History) -> _Checkpoint:
        # A stroke should seldom bring on a checkpoint, which moves every slide's map a little.
        effort = np.append(0, np.sqrt(np.diff(history.step_ends) / STEP_OF_ONE).clip(1).cumsum())
        level = GROWTH ** np.floor(np.log(max(effort[-1], 1)) / np.log(GROWTH))
        steps = int(np.searchsorted(effort[:-1], level))
        with self._lock:
            if self._last is None or self._last.history.digest() != history.digest(steps):
                then = History(history.log[: history.step_ends[steps]])
                self._last = _Checkpoint(then, self._learned(then))
            return self._last

    def _learned(self, history: History) -> Shared | None:
        fitter = self._fitter
        examples = fitter.examples(fitter.policy.training_set(history), history)
        if (classifier := fitter.fit(*examples, history)) is None:
            return None
        looks = self._looks(history)
        shared = self._shared(history, classifier, looks, Reach.expected(looks))
        regions = _some_labels(history)
        known = self._pool.describe(regions[:: 1 + len(regions) // REACH_LABELS])
        if not len(known):  # An earlier study's classifier, before the first label.
            return shared
        sites, labels, strokes = shared.evidence(known, history)
        if not shared.memorises:
            sites = replace(
                sites, scores=self._unseen_scores(known.select(sites.ids), sites, history)
            )
        reach = learn_reach(sites, labels, strokes, shared.reach, self._region_um)
        return replace(shared, reach=reach)

    def _unseen_scores(self, known: Batch, sites: Sites, history: History) -> Floats:
        """Each labelled region's scores from a classifier that lacks its label.

        A classifier fits its own labels too well, which would make the maps too sure of it.
        """
        labels, scores = history.labels_of(known.ids).astype(np.int64), sites.scores.copy()
        folds = np.argsort(np.argsort(labels, kind="stable")) % FOLDS
        for left_out in folds == np.unique(folds)[:, None]:
            pause.wait_out()
            if set(labels[~left_out]) >= set(labels):  # A class's only label cannot be spared.
                classifier = self._fitter.fit(known[~left_out], labels[~left_out], history)
                if classifier is not None:
                    scores[left_out] = classifier.predict(known[left_out])
        return scores

    def _shared(self, history: History, classifier: Model, looks: Looks, reach: Reach) -> Shared:
        fitter = self._fitter
        present = classifier.known_classes()
        memorises = fitter.classifier is not None or not fitter.policy.adapts_maps
        if memorises:  # Its labels cannot show how far to trust it.
            reach = replace(reach, trust=1)
        return Shared(classifier, memorises, present, looks, reach, self._region_um)

    def _looks(self, history: History) -> Looks:
        candidates = self._fitter.candidates(history)
        if len(candidates) >= MIN_POOL:
            return Looks.kept_with(candidates)
        labelled = self._pool.describe(self._fitter.policy.training_set(history)["region"])
        return Looks.of(Batch.join([labelled, candidates.without(labelled.ids)]))

    def _avoided(self, history: History, looks: Looks) -> Avoided:
        refused = self._pool.describe(refused_regions(history))
        labelled = _some_labels(history) if len(refused) else NO_REGIONS
        return Avoided.of(looks.alone(refused), looks.alone(self._pool.describe(labelled)), looks)


def _some_labels(history: History) -> Ints:
    """The regions of all answers and picks, and a few of each stroke or import."""
    return joined([slide.derived(_reach_labels) for slide in history.slides.values()])["region"]


def _reach_labels(slide: SlideMarks) -> Marks:
    return telling_labels(slide, REACH_LABELS_PER_STEP)
