"""What recent answers say about the classes of the next ones, and about the user's pace."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cbal.core.arrays import Bools, Floats, Ints
from napari_cbal.learning.policies.policy import QueryMix

# As if these answers had been given: before any real one, the rare class is about 4% of a random
# draw and a fifth of the steered queries, either within a factor of ten.
PRIOR_RARE = 0.75
PRIOR_RARE_ONCE_FOUND = 2.25  # Steering then comes near its class ratio.

# Rates are taken from the answers that hold this many of the scarcest class.
MEMORY = 20
MEMORY_AT_RANDOM = 100

ASSUMED_SECONDS = 5.0
ASSUMED_PACE_ERROR = 0.4
MIN_TIMED = 5
PACE_MEMORY = 200
SCRIPTED_SECONDS = 0.1  # Nobody looks at a region and answers sooner.
BREAK_SECONDS = 60
BREAK_FACTOR = 8


def rate_evidence(labels: Ints, mix: QueryMix, quota: Ints) -> Floats:
    """The Dirichlet distribution of the classes' shares among the next answers."""
    others = len(quota) - 1
    prior = np.array([PRIOR_RARE, *[max(1, mix.prior_others / others)] * others])
    memory = MEMORY if mix.follows_model else MEMORY_AT_RANDOM
    places = [np.flatnonzero(labels == label) for label in np.flatnonzero(quota)]
    start = min(seen[-memory - 1] + 1 if len(seen) > memory else 0 for seen in places)
    if mix.steers and len(rare := np.flatnonzero(labels == 0)) > 1:
        start = max(start, rare[0])  # The search for a first example says little of what follows.
        prior[0] = PRIOR_RARE_ONCE_FOUND
    evidence: Floats = prior + np.bincount(labels[start:], minlength=len(quota))
    return evidence


def is_timed(seconds: Floats) -> Bools:
    """Which answers show a person at work: neither a script's, nor drawn out by a break."""
    by_hand = seconds > SCRIPTED_SECONDS
    usual = float(np.median(seconds[by_hand])) if by_hand.any() else 0
    return by_hand & (seconds <= max(BREAK_SECONDS, BREAK_FACTOR * usual))


@dataclass(frozen=True)
class Pace:
    seconds: float
    """The mean time of an answer, breaks left out."""
    error: float
    """Its relative standard error."""
    is_assumed: bool

    @classmethod
    def of(cls, seconds: Floats) -> Self:
        timed = seconds[seconds > SCRIPTED_SECONDS][-PACE_MEMORY:].astype(float)
        if len(timed) < MIN_TIMED:
            return cls(ASSUMED_SECONDS, ASSUMED_PACE_ERROR, True)
        timed = timed[is_timed(timed)]
        mean = float(timed.mean())
        return cls(mean, float(timed.std(ddof=1) / mean / np.sqrt(len(timed))), False)
