"""Where the default learner asks: this, and no discarding, is how it meets the class ratio."""

import numpy as np
import pandas as pd

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.region_ids import slide_of
from napari_cbal.learning.models.embedding import embedded
from napari_cbal.learning.models.model import Model, lead
from napari_cbal.learning.policies.policy import Evidence

# All in log-odds.
AIM_PER_MISSING_ANSWER = 0.3
MAX_AIM = 3
NOVELTY_BONUS = 1.5
CROWDING_COST = 0.3
REPEAT_COST = 0.3

SHORTLIST = 600
PAGE = 24
PATIENCE = 40  # Answers after which the search for a class that was never seen has halved.


def shortfall(answers: Ints, quota: Ints) -> Floats:
    """How many answers each class is behind its share."""
    behind: Floats = quota / quota.sum() * answers.sum() - answers
    return behind


def wanted_class(answers: Ints, labelled: Ints, quota: Ints, random: np.random.Generator) -> int:
    """A draw that favours classes that are behind, yet lets none take every query."""
    urgency = quota * np.clip(1 + shortfall(answers, quota), 1, 4)
    urgency[labelled == 0] *= PATIENCE / (PATIENCE + answers.sum())
    return int(random.choice(len(quota), p=urgency / urgency.sum()))


def steered_order(evidence: Evidence, model: Model, wanted: int, behind: float) -> Ints:
    """Positions of the free candidates in order of asking.

    The aim is the boundary of the wanted class, and deeper into it the further it is behind.
    Of the regions near its aim it prefers those unlike the labels, on slides with few labels.
    """
    candidates, training = evidence.candidates, evidence.training
    free = np.flatnonzero(evidence.is_open)
    aim = np.clip(AIM_PER_MISSING_ANSWER * behind, -MAX_AIM, MAX_AIM)
    miss = abs(lead(model.log_odds(candidates)[free], wanted) - aim)
    order = np.argsort(miss)
    short = order[:SHORTLIST]
    shortlist = candidates[free[short]]
    errors = model.standard_errors(shortlist, wanted, training, evidence.labels)
    if errors is None:
        return free[order]
    worth = NOVELTY_BONUS * errors - miss[short]
    # A region further down its slide's list will be asked after the ones above it.
    by_worth = np.argsort(-worth, kind="stable")
    slides = pd.Series(slide_of(shortlist.ids[by_worth]))
    asked = np.bincount(slide_of(training.ids), minlength=slides.max() + 1)[slides]
    worth[by_worth] -= CROWDING_COST * np.log1p(asked + slides.groupby(slides).cumcount())
    order[:SHORTLIST] = short[_varied(worth, embedded(candidates)[1][free[short]])]
    return free[order]


def _varied(worth: Floats, points: Floats) -> Ints:
    """By worth, but a gallery's page should not be full of regions that look the same."""
    lengths, repeats = np.einsum("ij,ij->i", points, points), np.zeros(len(points))
    first: list[int] = []
    for _ in range(min(PAGE, len(points))):
        first.append(best := int(np.argmax(worth - REPEAT_COST * repeats)))
        repeats += np.exp(2 * (points @ points[best]) - lengths - lengths[best])
        repeats[best] = np.inf
    rest = np.argsort(-worth, kind="stable")
    return np.append(first, rest[~np.isin(rest, first)]).astype(np.int64)
