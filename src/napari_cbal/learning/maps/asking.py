"""Where on a slide an answer would change the result most."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import ndtr

from napari_cbal.core.arrays import Bools, Floats, Ints
from napari_cbal.core.history import SlideMarks, Source
from napari_cbal.core.region_ids import NO_REGIONS, locate
from napari_cbal.learning.maps.avoiding import Avoided
from napari_cbal.learning.maps.maps import Maps, Shared
from napari_cbal.learning.maps.sites import Sites
from napari_cbal.learning.maps.slide_model import Belief, SlideModel
from napari_cbal.learning.pool import Batch

JUDGED_ON = 400  # An answer's effect is summed over a weighted sample of this many regions.
SHORTLIST = 32
LISTED = 200
# An answer's worth is the wrongly called area that it saves, divided by the root of the slide's
# area: a small biopsy's result matters as much as a resection's, but the cohort's area matters too.
FIRST_FOCUS_MM = 0.07  # On that scale, the worth of first confirming the rare class on a slide.
PATIENCE = 6  # Negative answers on a slide after which its regions are worth half as much.
FULL_ENOUGH = 0.5  # A region with less tissue is asked about only after all others.


@dataclass(frozen=True, eq=False)
class Questions:
    """Regions of one slide, with the worth of each if those before it have been asked."""

    ids: Ints
    worth: Floats
    scores: Floats
    """The map's scores of the unmarked regions that were looked at."""
    areas: Floats
    """The tissue that each of those stands for, in regions."""


def merged(each: list[Questions]) -> Ints:
    """The regions of several slides in one order of asking."""
    ids = np.concatenate([NO_REGIONS, *(questions.ids for questions in each)])
    worth = np.concatenate([[], *(questions.worth for questions in each)])
    return ids[np.argsort(-worth, kind="stable")]


@dataclass(frozen=True, eq=False)
class Survey:
    """One slide's regions, or a sample of them, in as few numbers as asking needs."""

    sites: Sites
    alone: Floats
    """Their looks without their surroundings."""
    shares: Floats
    """How much of each is tissue."""
    stand_for: Floats
    _covered: dict[bytes, Bools] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        pieces: Iterable[Batch],
        shared: Shared,
        shares: Callable[[Ints], Floats],
        size: int | None = None,
    ) -> Self:
        """Past `size` regions it keeps a sample, which favours those that may be the rare class."""
        looks, parts, alone = shared.looks, [], []
        for batch in pieces:
            parts.append(shared.sites(batch, shared.classifier.predict(batch)))
            alone.append(looks.alone(batch).astype(np.float16))
        if not parts:
            nothing = np.empty((0, 0), np.float32)
            return cls(Sites(NO_REGIONS, nothing, nothing), nothing, np.empty(0), np.empty(0))
        sites = Sites.join(parts)
        importance = 0.02 + sites.scores[:, 0].astype(float)
        kept, stand_for = weighted_sample(importance, size or len(sites), np.random.default_rng(0))
        return cls(sites[kept], np.concatenate(alone)[kept], shares(sites.ids[kept]), stand_for)

    def covered(self, avoided: Avoided) -> Bools:
        """Which look like a refused region. Most refusals change that on few slides."""
        if not (avoided.radii.any() and len(self.alone)):
            return np.zeros(len(self.alone), bool)
        key = avoided.centres.tobytes() + avoided.radii.tobytes()
        if (covered := self._covered.get(key)) is None:
            self._covered.clear()
            covered = self._covered[key] = avoided.covers(self.alone.astype(np.float32))
        return covered

    def questions(self, maps: Maps, slide: int, seed: int, count: int = 1) -> Questions:
        """The unmarked regions that are most worth an answer."""
        marks = maps.history.on_slide(slide)
        free = np.flatnonzero(~locate(self.sites.ids, marks.marked)[1])
        if not len(free):
            return Questions(NO_REGIONS, *np.empty((3, 0)))
        shares = (self.shares * ~self.covered(maps.avoided))[free]
        random = np.random.default_rng([seed, slide, len(marks.marked)])
        sites, stand_for = self.sites[free], self.stand_for[free]
        return _questions(maps.on_slide(slide), marks, sites, shares, stand_for, random, count)


def _questions(
    model: SlideModel,
    marks: SlideMarks,
    sites: Sites,
    shares: Floats,
    stand_for: Floats,
    random: np.random.Generator,
    count: int,
) -> Questions:
    """`sites` are unmarked, hold `shares` of tissue, and each stand for some regions.

    A share of 0 marks a region that should not be asked about while there are others.
    """
    belief = model.belief(sites)
    z = belief.mean / np.sqrt(1 + belief.variance)
    is_welcome = shares >= FULL_ENOUGH
    unsure = np.exp(-(z**2) / 2) + 1e-12
    # The noise spreads the shortlist, which would otherwise crowd round one peak.
    rank = np.log(unsure.sum(axis=0)) + 0.3 * random.gumbel(size=len(sites)) - 1e3 * ~is_welcome
    listed = np.argsort(-rank)[: count + LISTED]
    asked = listed[: min(max(SHORTLIST, 2 * count), LISTED)]
    seeks_focus = not marks.counts[:1].any() and model.classes[0] == 0
    if seeks_focus:
        asked = np.union1d(asked, np.argmax(z[0] - 1e3 * ~is_welcome))

    may_change = np.sqrt((unsure * belief.variance).sum(axis=0) + 1e-12)
    judged, weights = weighted_sample(may_change * stand_for, JUDGED_ON, random, asked)
    there = Belief(*(part.take(judged, axis=1) for part in (belief.mean, belief.variance)))
    weights *= (stand_for * shares)[judged]
    saved = model.errors_saved(sites[judged], there, weights, np.searchsorted(judged, asked))
    worth = (
        np.maximum(saved, 0) * model.region_um / 1000 / np.sqrt(stand_for.sum() + len(marks.marked))
    )
    if seeks_focus:
        # With each negative answer it grows likelier that the slide has none of the rare class.
        negatives = marks.derived(_answer_count)
        worth /= 1 + (negatives / PATIENCE) ** 2
        # The root favours long shots, since the classifier may be blind to this slide's tumour.
        worth += FIRST_FOCUS_MM * np.sqrt(ndtr(z[0, asked])) / (1 + negatives)
    order, worth = _spread_out(worth * is_welcome[asked], model.overlap(sites[asked]))
    places = np.concatenate([asked[order], listed[~np.isin(listed, asked)]])
    worth = np.append(worth, np.zeros(len(places) - len(worth)))
    worth[~is_welcome[places]] = -1
    return Questions(sites.ids[places], worth, model.scores(sites, belief), stand_for * shares)


def _answer_count(marks: SlideMarks) -> int:
    """The slide's answers, with each pick or stroke counting as one."""
    is_answer = marks.labelled["source"] == Source.QUERY
    return int(is_answer.sum()) + len(np.unique(marks.labelled["step"][~is_answer]))


def weighted_sample(
    importance: Floats, size: int, random: np.random.Generator, always: Ints = NO_REGIONS
) -> tuple[Ints, Floats]:
    """Sorted positions of about `size` items, and how many items each stands for."""
    chances = np.ones(len(importance))
    if len(importance) > size:
        chances = np.minimum(importance * (size / importance.sum()), 1)
        chances[always] = 1
    # Systematic, so that the sample is even along the rows of a slide.
    passed = np.floor(np.cumsum(np.append(random.random(), chances)))
    chosen = np.flatnonzero((np.diff(passed) > 0) | (chances == 1))
    return chosen, 1 / chances[chosen]


def _spread_out(worth: Floats, overlap: Floats) -> tuple[Ints, Floats]:
    """The best first, and then the best of what it leaves open, for a page of several questions."""
    order, kept, left = [], [], worth + 1e-12
    for _ in worth:
        order.append(best := int(left.argmax()))
        kept.append(left[best])
        left *= 1 - overlap[best]
        left[order] = -1
    return np.array(order), np.array(kept)
