"""The maps of a project's slides, and how much of them is in doubt."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.history import History
from napari_cbal.core.region_ids import on_slide, slide_of
from napari_cbal.learning.maps.avoiding import Avoided
from napari_cbal.learning.maps.reach import Reach
from napari_cbal.learning.maps.sites import Looks, Sites
from napari_cbal.learning.maps.slide_model import SlideModel, telling_labels
from napari_cbal.learning.models.model import Model, Scorer
from napari_cbal.learning.pool import Batch, Pool
from napari_cbal.learning.strokes import strokes_of
from napari_cbal.runtime.blas import one_blas_thread

BLUNTING = 0.1
ARTEFACT_SCORE = 0.01  # The most that the rare class scores in the like of a refused artefact.


def chance_wrong(scores: Floats, calls: Ints, trust: float) -> Floats:
    odds = scores.astype(float) ** trust
    wrong: Floats = 1 - odds[np.arange(len(calls)), calls] / odds.sum(axis=1)
    return wrong


class SlideScorer(Scorer, Protocol):
    def chance_wrong(self, scores: Floats, calls: Ints) -> Floats:
        """For regions with these scores from `predict`, the chance that the call is wrong."""


@dataclass(frozen=True, eq=False)
class PlainMaps:
    """The maps under the published methods, which are the classifier's scores."""

    classifier: Model

    def predict(self, batch: Batch) -> Floats:
        return self.classifier.predict(batch)

    def chance_wrong(self, scores: Floats, calls: Ints) -> Floats:
        return chance_wrong(scores, calls, trust=1)


@dataclass(frozen=True, eq=False)
class Shared:
    """All that the maps of different slides have in common."""

    classifier: Model
    memorises: bool
    """Whether the classifier may know its training regions by heart, as trees do."""
    present: Ints
    """The classes that it was taught."""
    looks: Looks
    reach: Reach
    region_um: float

    def sites(self, batch: Batch, scores: Floats) -> Sites:
        """The regions, from the classifier's `scores`."""
        if self.memorises:  # Its scores of 0 and 1 are no certainties.
            scores = scores * (1 - BLUNTING)
            scores[:, self.present] += BLUNTING / len(self.present)
        return self.looks.sites(batch, scores)

    def evidence(self, known: Batch, history: History) -> tuple[Sites, Ints, Ints]:
        """The labelled regions whose classes it knows, with their labels and strokes."""
        known = known[np.isin(history.labels_of(known.ids), self.present)]
        scores = self.classifier.predict(known)
        if self.memorises:  # It would seem to be right about them, and so never be corrected.
            scores[:, self.present] = 1 / len(self.present)
        strokes = strokes_of(known.ids, history)[0]
        return self.looks.sites(known, scores), history.labels_of(known.ids), strokes

    def slide_model(self, known: Batch, history: History) -> SlideModel:
        """From one slide's labelled regions."""
        sites, labels, strokes = self.evidence(known, history)
        return SlideModel(sites, labels, strokes, self.present, self.reach, self.region_um)


@dataclass(frozen=True, eq=False)
class Maps:
    """Scores regions by the classifier, corrected by the labels of their own slide."""

    shared: Shared
    avoided: Avoided
    history: History
    """It may hold slides that the classifier must not know."""
    pool_with: Callable[[int], Pool]
    """The pool that has a slide's features."""
    _models: dict[int, SlideModel] = field(default_factory=dict)

    @one_blas_thread()
    def predict(self, batch: Batch) -> Floats:
        """Scores (n, classes) that sum to 1. A slide without labels gets the classifier's."""
        scores, looks = self.shared.classifier.predict(batch), self.shared.looks
        for slide in np.unique(slide_of(batch.ids)).tolist():
            if len(self.history.on_slide(slide).labelled):
                run = on_slide(batch.ids, slide)
                scores[run] = self.on_slide(slide).scores(self.shared.sites(batch, scores)[run])
        if (artefacts := self.avoided.only_odd()).radii.any():
            like = artefacts.covers(looks.alone(batch))
            removed = np.maximum(scores[like, 0] - ARTEFACT_SCORE, 0)
            scores[like, 0] -= removed
            scores[like, self.shared.present[-1]] += removed
        return scores

    def chance_wrong(self, scores: Floats, calls: Ints) -> Floats:
        return chance_wrong(scores, calls, self.shared.reach.trust)

    def on_slide(self, slide: int) -> SlideModel:
        model = self._models.get(slide)
        if model is None:
            marks = self.history.on_slide(slide).derived(telling_labels)
            known = self.pool_with(slide).describe(marks["region"])
            model = self.shared.slide_model(known, self.history)
            self._models.clear()  # One slide is mapped at a time, and a hundred would be large.
            self._models[slide] = model
        return model
