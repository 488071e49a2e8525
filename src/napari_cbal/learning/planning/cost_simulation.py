"""Many possible futures of the loop, with the class rates unknown."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.history import History
from napari_cbal.learning.planning.rates import rate_evidence
from napari_cbal.learning.policies.policy import Policy, QueryMix
from napari_cbal.learning.rounds import FixedRounds

PATHS = 1000
MIN_RATE = 1e-15

# Standard deviations of a class's log rate, where a model chooses the queries.
DRIFT = 0.4  # Lasting, each time that the rounds so far grow e-fold.
STEERED_DRIFT = 0.2
BAND_JITTER = 0.4  # From one committee's band to the next.

STEERING = 0.15  # For each answer that a class is ahead.
MAX_STEERING = 1
IMPROVEMENT = 1  # The most, in log rate. In half of the futures there is none.

# Steering uses the rare class up. Its share of the pool is unknown, and taken to be log-normal.
RARE_SHARE = 0.04
RARE_SHARE_SPREAD = 0.7
MIN_LEFT = 0.1


@dataclass(frozen=True, eq=False)
class CostSimulation:
    """All that the cost of the coming rounds depends on."""

    rounds: FixedRounds
    mix: QueryMix
    evidence: Floats
    done: int
    """Complete rounds."""
    in_hand: Ints
    """Answers of each class that already count towards the coming rounds."""

    @classmethod
    def of(cls, history: History, policy: Policy) -> Self:
        rounds, mix = policy.rounds, policy.mix
        evidence = rate_evidence(history.answers["label"], mix, rounds.quota)
        return cls(rounds, mix, evidence, *rounds.progress(history))

    def futures(self, ends: Ints, random: np.random.Generator, free: float = np.inf) -> Floats:
        """(steps, paths): annotations from each of `ends`, counted in rounds, to the next.

        `free` is the number of regions that are left to ask about.
        """
        strides, quota = np.diff(ends, prepend=0), self.rounds.quota
        if not self.rounds.cost_varies:
            totals = np.maximum(ends * quota.sum() - self.in_hand.sum(), 0)
            return np.outer(np.diff(totals, prepend=0), np.ones(PATHS))

        carries = self.rounds.carries_surplus
        in_hand, costs = np.tile(self.in_hand, (PATHS, 1)), []
        stock = max(free, 1) * random.lognormal(np.log(RARE_SHARE), RARE_SHARE_SPREAD, PATHS)
        for stride, end, rates in zip(strides, ends, self._rates(ends, random), strict=True):
            if self.mix.steers:
                rates = rates * np.exp(_held_back(self.in_hand) - _held_back(in_hand))
                rates[:, 0] *= np.maximum(1 - (end - stride) * quota[0] / stock, MIN_LEFT)
            wanted = quota * stride if carries else quota
            found = _until_filled(np.maximum(wanted - in_hand, 0), rates, random)
            costs.append(found.sum(axis=1) * (1 if carries else stride))
            in_hand = (in_hand + found - wanted) * carries
        return np.array(costs, float)

    def _rates(self, ends: Ints, random: np.random.Generator) -> Floats:
        shape = len(ends), PATHS, len(self.evidence)
        weights = np.broadcast_to(random.gamma(self.evidence, size=shape[1:]), shape)
        if self.mix.follows_model:
            growth = np.diff(np.log(self.done + 2 + np.append(0, ends)))[:, None, None]
            moves = random.standard_normal(shape, np.float32)
            drift = STEERED_DRIFT if self.mix.steers else DRIFT
            logs = np.cumsum(drift * np.sqrt(growth) * moves, axis=0)
            if self.mix.jitters:
                logs += BAND_JITTER * random.standard_normal(shape, np.float32)
                logs[..., 0] += BAND_JITTER**2  # Past answers already show the cost of jitter.
            if self.mix.steers:
                luck = np.maximum(random.uniform(-1, 1, PATHS), 0)
                logs[..., 0] += luck * self._room_to_improve()
            weights = weights * np.exp(logs)
        rates: Floats = np.maximum(weights / weights.sum(axis=2, keepdims=True), MIN_RATE)
        return rates

    def _room_to_improve(self) -> float:
        """In log rate: how much more often a better model may come to find the rare class."""
        quota, evidence = self.rounds.quota, self.evidence
        wanted = (quota[0] + 1e-9) / (quota[1:].sum() + 1e-9)
        return float(np.clip(np.log(wanted * evidence[1:].sum() / evidence[0]), 0, IMPROVEMENT))


def _held_back(ahead: Ints) -> Floats:
    """Steering asks less about a class that is ahead of its quota: by this much, in log rate."""
    held_back: Floats = np.minimum(STEERING * ahead, MAX_STEERING)
    return held_back


def _until_filled(lacking: Ints, rates: Floats, random: np.random.Generator) -> Ints:
    """The answers of each class on each path, when the last class has got what it lacks.

    Classes arrive as independent Poisson processes, so no answer is simulated on its own.
    """
    filled_at = random.standard_gamma(lacking) / rates
    surplus: Ints = random.poisson(rates * (filled_at.max(axis=1, keepdims=True) - filled_at))
    return lacking + surplus
