"""How far a label reaches on its slide, in place and in look, and learning that from the labels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import expit, log_ndtr, ndtri

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.region_ids import cell_of, slide_of
from napari_cbal.learning.maps.inference import propagate
from napari_cbal.learning.maps.sites import LEAST_SCORE, Looks, Sites, leads, modelled_classes
from napari_cbal.learning.strokes import NO_STROKE

UNLIKE_SHARE = 1 / 3  # Of nearness, the part that also passes to regions with another look.
STROKE = 2.5  # The variance that only a stroke's own regions share, against all the rest.
SMALL_STROKE = 10  # In regions. A smaller one acts more like a single pick.
MAX_LOG_ODDS = 12

# Before any label, each setting is log-normal around its default, with these deviations.
# That of trust is small: queries lie near the classifier's boundary, and say little about it.
SPREADS = {
    "length_um": 1.0,
    "nearness": 1.5,
    "own_rule": 1.0,
    "offset": 1.0,
    "trust": 0.35,
    "odds": 1.5,
}
# Factors on the defaults, for slides whose neighbouring regions are unrelated.
UNRELATED = {"nearness": 0.002, "own_rule": 0.04, "offset": 0.05, "trust": 2.5}
GROUP = 40  # The labels of a slide are judged in groups of this size, which keeps the cost linear.


@dataclass(frozen=True, eq=False)
class Pairs:
    """How each of some regions of a slide relates to each of some others."""

    distance_um: Floats
    product: Floats
    """Of their looks."""
    unlikeness: Floats
    """The square distance between their looks."""

    @classmethod
    def of(cls, these: Sites, those: Sites, region_um: float) -> Self:
        (y, x), (other_y, other_x) = (
            np.array(cell_of(sites.ids), np.float32) for sites in (these, those)
        )
        distance = np.square(y[:, None] - other_y)
        distance += np.square(x[:, None] - other_x)
        product = these.looks @ those.looks.T
        unlikeness = _lengths(these)[:, None] - 2 * product
        unlikeness += _lengths(those)
        return cls(np.sqrt(distance, out=distance) * np.float32(region_um), product, unlikeness)


@dataclass(frozen=True)
class Reach:
    """The ways in which a slide departs from the classifier. Variances are of hidden values."""

    length_um: float = 1500
    """Over this distance nearness falls by a factor e, or by its root where looks agree."""
    nearness: float = 40
    """The variance of what neighbouring regions share."""
    own_rule: float = 8
    """The variance of a linear rule that holds on one slide only."""
    offset: float = 4
    """The variance of a whole slide's shift."""
    trust: float = 1.1
    """The factor that turns the classifier's log-odds into real ones."""
    odds: float = 1
    """How much likelier the rare class is than the classifier says, which had balanced labels."""

    @classmethod
    def expected(cls, looks: Looks) -> Self:
        """Before any label: if neighbours look no more alike than others, little is shared."""
        unrelated, usual = 1 - looks.embedding.relatedness, cls()
        return cls(
            **{name: getattr(usual, name) * UNRELATED.get(name, 1) ** unrelated for name in SPREADS}
        )

    def covariance(self, pairs: Pairs) -> Floats:
        # The power of 1.5 lies between a ragged border, at 1, and a perfectly smooth one, at 2.
        half = pairs.distance_um / self.length_um
        half *= -0.5 * np.sqrt(half)
        total: Floats = np.exp(half - pairs.unlikeness) * (self.nearness * (1 - UNLIKE_SHARE))
        total += np.exp(half + half) * (self.nearness * UNLIKE_SHARE)
        total += pairs.product * self.own_rule + self.offset
        return total

    def among_labels(self, pairs: Pairs, same_stroke: Floats) -> Floats:
        return self.covariance(pairs) + same_stroke * STROKE * (self.nearness + self.offset)

    def log_scores(self, sites: Sites) -> Floats:
        """(classes, n): the logarithms of the classifier's scores, with `odds` put in."""
        logs: Floats = np.log(np.maximum(sites.scores.T, LEAST_SCORE, order="C"), dtype=np.float64)
        logs[0] += np.log(self.odds)
        return logs

    def variance(self, sites: Sites) -> Floats:
        return np.asarray(self.nearness + self.offset + self.own_rule * _lengths(sites), float)

    def hidden(self, log_odds: Floats, variance: Floats) -> Floats:
        """The mean hidden value at which a region has the classifier's log-odds."""
        size = np.minimum(self.trust * abs(log_odds), 3 * MAX_LOG_ODDS)
        return np.asarray(-np.sign(log_odds) * ndtri(expit(-size)) * np.sqrt(1 + variance))

    def log_odds(self, hidden: Floats, variance: Floats) -> Floats:
        """The inverse of `hidden`."""
        tail = log_ndtr(-abs(hidden) / np.sqrt(1 + variance))
        size = np.minimum((np.log1p(-np.exp(tail)) - tail) / self.trust, MAX_LOG_ODDS)
        return np.asarray(np.sign(hidden) * size)


def same_stroke(strokes: Ints) -> Floats:
    """For each pair of labels: 0 unless they were drawn together, and near 1 in a large stroke."""
    same = (strokes[:, None] == strokes) & (strokes != NO_STROKE)
    sizes = same.sum(axis=1)
    return np.asarray(same * (sizes / (sizes + SMALL_STROKE)))


def learn_reach(
    sites: Sites, labels: Ints, strokes: Ints, expected: Reach, region_um: float
) -> Reach:
    """The likeliest settings, given labelled regions and what was `expected` without them."""
    starts = np.flatnonzero(np.diff(slide_of(sites.ids), prepend=-1, append=-1))
    groups = [
        group
        for start, stop in pairwise(starts)
        for group in np.array_split(np.arange(start, stop), 1 + (stop - start - 1) // GROUP)
    ]
    each = [vars(Pairs.of(sites[group], sites[group], region_um)).values() for group in groups]
    pairs = Pairs(*(np.concatenate(parts, axis=None) for parts in zip(*each, strict=True)))
    together = np.concatenate([same_stroke(strokes[group]) for group in groups], axis=None)
    cuts = np.cumsum([len(group) ** 2 for group in groups])[:-1]
    classes = modelled_classes(np.unique(labels))
    signs = np.where(labels == classes[:, None], 1.0, -1.0)

    def plausibility(reach: Reach) -> float:
        log_odds = leads(reach.log_scores(sites))[classes]
        flats = np.split(reach.among_labels(pairs, together), cuts)
        priors, evidence = reach.hidden(log_odds, reach.variance(sites)), 0.0
        for group, flat in zip(groups, flats, strict=True):
            covariance, run = flat.reshape(len(group), -1), slice(group[0], group[-1] + 1)
            for prior, sign in zip(priors, signs, strict=True):
                evidence += propagate(covariance, prior[run], sign[run], 1)[2]
        surprise = sum(
            (np.log(getattr(reach, name) / getattr(expected, name)) / spread) ** 2
            for name, spread in SPREADS.items()
        )
        # With more than two classes, a label bears on its own class and on its rival.
        return float(evidence / min(len(classes), 2) - surprise / 2)

    best = expected
    highest = plausibility(best)
    for stride in 1, 0.5:
        for name, spread in SPREADS.items():
            for factor in np.exp([stride * spread, -stride * spread]).tolist():
                before = best
                while (value := plausibility(tried := _scaled(best, name, factor))) > highest:
                    best, highest = tried, value
                if best is not before:
                    break
    return best


def _scaled(reach: Reach, name: str, factor: float) -> Reach:
    return replace(reach, **{name: getattr(reach, name) * factor})


def _lengths(sites: Sites) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", sites.looks, sites.looks)
    return lengths
