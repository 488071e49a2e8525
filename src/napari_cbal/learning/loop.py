"""The one loop. A key press, a console call and a simulated trial all run this code.

It keeps no state: what to ask follows from the history, the settings and the seed, so that undo,
reopening and simulation need nothing of their own.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from napari_cbal.learning.band import band_order, in_band
from napari_cbal.learning.models import EstimatorModel, Model, fit_estimator
from napari_cbal.learning.pool import Batch, Pool
from napari_cbal.learning.rounds import Round, keeps, open_round
from napari_cbal.learning.steered.embedding import embedded
from napari_cbal.learning.steered.exploration import exploration_order
from napari_cbal.learning.steered.model import SteeredModel, fit_steered
from napari_cbal.learning.steered.steering import (
    aimed_order,
    shortfall,
    steered_order,
    wanted_class,
)
from napari_cbal.learning.thinning import thinned
from napari_cbal.records.arrays import Ints
from napari_cbal.records.blas import one_blas_thread
from napari_cbal.records.errors import NotReadyError
from napari_cbal.records.history import SKIPPED, History, Marks, Source, new_marks
from napari_cbal.records.region_ids import NO_REGIONS, locate
from napari_cbal.records.strategy import LoopSettings, Strategy

ANSWERS_PER_DRAW = 100  # A pool that is too large for memory is sampled anew this often.
ANSWERS_PER_SKIPPED_REFIT = 400


@dataclass(frozen=True, eq=False)
class Plan:
    """What to ask next, worked out ahead so that an answer need not wait for a fit."""

    basis: tuple[int, int, bytes]
    """What it was made from. While that is unchanged, so is the plan."""
    model: Model | None
    queue: Ints
    """Regions in order of asking."""
    band: Ints = field(default_factory=NO_REGIONS.copy)


@dataclass(frozen=True, eq=False)
class Loop:
    """Active learning on one pool with fixed settings."""

    pool: Pool
    settings: LoopSettings
    classes: tuple[str, ...]
    classifier: Any = None
    """A scikit-learn classifier to stand in for the strategy's own."""

    @property
    def strategy(self) -> Strategy:
        return self.settings.strategy

    @cached_property
    def quota(self) -> Ints:
        return np.array(self.strategy.quota_for(self.classes))

    def round(self, history: History) -> Round:
        return open_round(history, self.strategy, self.quota)

    def answer(self, history: History, region: int, label: int, seconds: float = 0) -> Marks:
        """The mark that records the answer to a query, or its being skipped."""
        round_ = self.round(history)
        kept = label >= 0 and keeps(round_, self.strategy, label)
        return new_marks(region, label, Source.QUERY, round_.number, kept, seconds)

    def limit_reached(self, history: History) -> str | None:
        """In words, the limit that has ended the loop."""
        budget, rounds = self.settings.budget, self.settings.rounds
        if budget is not None and len(history.answers) >= budget:
            return f"The budget of {budget} annotations is spent."
        if rounds is not None and self.round(history).number >= rounds:
            return f"All {rounds} rounds are complete."
        return None

    def training_set(self, history: History) -> Marks:
        """The labels that the strategy learns from."""
        labelled = history.labelled
        if not self.strategy.discards_surplus:
            return labelled
        reused = np.isin(labelled["region"], self.round(history).reused)
        return np.compress(labelled["kept"] | reused, labelled)

    @one_blas_thread()
    def fit(self, history: History) -> Model | None:
        """The model of every answer so far; None until two classes have labels."""
        return self._fit(*self._examples(self.training_set(history), history), history)

    def candidates(self, history: History) -> Batch:
        return self.pool.candidates(self._draw(history))

    def is_stale(self, plan: Plan, history: History) -> bool:
        return plan.basis != self._basis(self._as_of_last_refit(history))

    @one_blas_thread()
    def plan(self, history: History) -> Plan:
        """Fit, score the candidates and order them. This is the slow step."""
        history = self._as_of_last_refit(history)
        basis = self._basis(history)
        candidates = self.candidates(history)
        if not history.is_free(candidates.ids).any():
            candidates = self.pool.candidates(self._draw(history), avoid=history.marked)
        random = np.random.default_rng([self.settings.seed, *basis[:2]])
        training, labels = self._examples(self._planning_set(history), history)
        model = self._fit(training, labels, history)
        if not history.is_free(candidates.ids).any():
            return Plan(basis, model, NO_REGIONS)
        if self.strategy.name == "steered":
            order = self._steer(model, training, labels, candidates, history, random)
            return Plan(basis, model, candidates.ids[order])
        if model is None or not self.strategy.asks_in_band:
            return Plan(basis, model, random.permutation(candidates.ids))
        scores, margin = model.predict(candidates), self.strategy.margin
        queue = candidates.ids[band_order(scores, margin, random)]
        return Plan(basis, model, queue, candidates.ids[in_band(scores, margin)])

    def queries(self, plan: Plan, history: History, count: int = 1) -> Ints:
        """The next regions to ask about. Quick, and valid for a plan that has gone stale."""
        if self.limit_reached(history):
            return NO_REGIONS
        head = plan.queue[: count + len(history.marked)]
        return head[history.is_free(head)][:count]

    def widened_for(self, plan: Plan, region: int) -> bool:
        """Whether the eligible band had run out when this query was drawn."""
        uses_band = self.strategy.asks_in_band and plan.model is not None
        return uses_band and not locate(np.array([region]), plan.band)[1][0]

    def _draw(self, history: History) -> int:
        return len(history.answers) // ANSWERS_PER_DRAW

    def _as_of_last_refit(self, history: History) -> History:
        """As labels grow a fit costs more and one answer moves it less, so refits thin out."""
        answers = history.answers
        late = len(answers) % (1 + len(answers) // ANSWERS_PER_SKIPPED_REFIT)
        if not late or self.strategy.name != "steered":
            return history
        is_late = np.isin(history.log["region"], answers["region"][-late:])
        return history.where(~is_late)

    def _planning_set(self, history: History) -> Marks:
        """The published methods refit between rounds, so they leave out the open one."""
        marks = self.training_set(history)
        if self.strategy.name == "steered":
            return marks
        in_round = marks["round"] == self.round(history).number
        return np.compress(~in_round | (marks["source"] != Source.QUERY), marks)

    def _basis(self, history: History) -> tuple[int, int, bytes]:
        marks = self._planning_set(history)
        return self._draw(history), len(marks), marks["region"].tobytes() + marks["label"].tobytes()

    def _examples(self, marks: Marks, history: History) -> tuple[Batch, Ints]:
        # The steered model weighs labels by slide; the committee can only be given fewer.
        limit = 200 if self.strategy.name == "steered" else max(30, len(history.answers))
        training = self.pool.describe(thinned(marks, limit)["region"])
        return training, history.labels_of(training.ids).astype(np.int64)

    def _fit(self, training: Batch, labels: Ints, history: History) -> Model | None:
        if len(np.unique(labels)) < 2:
            return None
        n_classes, seed = len(self.classes), self.settings.seed
        if self.strategy.name == "steered" and self.classifier is None:
            return fit_steered(training, labels, self.candidates(history), n_classes, seed)
        from napari_cbal.learning.committee import Committee

        own = Committee(self.strategy.committee_size)
        template = own if self.classifier is None else self.classifier
        try:
            return EstimatorModel(fit_estimator(template, training.own, labels, seed), n_classes)
        except ValueError as error:
            raise NotReadyError(
                f"{template!r} cannot be fitted to {len(labels)} labels ({error}). Label more "
                "regions of each class, or use another classifier."
            ) from error

    def _steer(
        self,
        model: Model | None,
        training: Batch,
        labels: Ints,
        candidates: Batch,
        history: History,
        random: np.random.Generator,
    ) -> Ints:
        is_free = history.is_free(candidates.ids)
        labelled = np.bincount(labels, minlength=len(self.classes))
        answers = np.bincount(history.answers["label"], minlength=len(self.classes))
        wanted = wanted_class(answers, labelled, self.quota, random)
        embedding, points = embedded(candidates)
        if model is None or not labelled[wanted]:
            skipped = points[~is_free & (history.labels_of(candidates.ids) == SKIPPED)]
            visited = np.vstack([embedding.blended(training), skipped])
            seed = [self.settings.seed, self._draw(history)]
            return exploration_order(points, visited, is_free, seed)
        behind, free = shortfall(answers, self.quota)[wanted], np.flatnonzero(is_free)
        if not isinstance(model, SteeredModel):
            logits = np.log(model.predict(candidates)[free] + 0.01)
            return free[aimed_order(logits, wanted, behind)[0]]
        if model.embedding is not embedding:
            points = model.embedding.blended(candidates)
        return steered_order(model, training, labels, points, candidates.ids, free, wanted, behind)
