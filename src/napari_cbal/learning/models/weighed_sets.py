"""A linear rule over several sets of columns, each trusted as far as the labels bear it out.

Each set gets its own logistic regression, and their log-odds are averaged, which is still one
linear rule. A single regression on all columns would let a wide set drown a narrow one.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.learning.models.logistic import fit_logistic

PENALTIES = (0.03, 0.4)  # A flexible rule and a stiff one.
# Where neighbours are alike, labels repeat one another and a flexible rule learns their slides.
STIFFENING_BY_CONTEXT = 5
PRIOR_LABELS = 12  # Equal shares count as much as this many labels' evidence.
MAX_LABELS = 200  # Enough to compare a few rules, at a cost that grows with its cube.
_CURVATURE = 0.2  # Of the logistic loss near the boundary, to give least squares a like penalty.
_FREE_INTERCEPT = 10


class ColumnSet(NamedTuple):
    columns: slice
    share: float
    """Its weight in the mean of the log-odds."""
    penalty: float


def weigh_sets(
    points: Floats,
    labels: Ints,
    weights: Floats,
    slides: Ints,
    widths: Sequence[int],
    context: float,
) -> list[ColumnSet]:
    """Shares and penalties, from how well each set predicts the labels of slides that it lacks.

    A flexible and a stiff rule of each set compete. As labels grow, their evidence outweighs the
    equal start, and a set's penalty moves towards that of the rule that does better.
    `context` is the weight that the surroundings have in the points.
    """
    used = np.sort(np.random.default_rng(0).permutation(len(labels))[:MAX_LABELS])
    points, labels, weights, slides = points[used], labels[used], weights[used], slides[used]
    targets = 2.0 * (labels[:, None] == np.unique(labels)) - 1
    targets = targets[:, :1] if targets.shape[1] == 2 else targets
    _, groups, sizes = np.unique(slides, return_inverse=True, return_counts=True)
    # A slide with a third of the labels cannot be spared, so its labels are left out singly.
    together = (groups[:, None] == groups) & (sizes[groups] < len(labels) / 3)
    together |= np.eye(len(labels), dtype=bool)

    columns = [slice(*ends) for ends in pairwise(np.cumsum([0, *widths]).tolist())]
    scales = np.array(widths) / sum(widths)  # The mean square length of each set's points.
    rivals, predictions = np.array(PENALTIES) * (1 + STIFFENING_BY_CONTEXT * context), []
    for part, scale in zip(columns, scales, strict=True):
        likeness = (points[:, part] @ points[:, part].T).astype(float) / scale + _FREE_INTERCEPT
        for penalty in rivals:
            inverse = np.linalg.inv(likeness + np.diag(penalty / _CURVATURE / weights))
            unseen = targets - np.linalg.solve(inverse * together, inverse @ targets)
            predictions.append(unseen - np.average(unseen, axis=0, weights=weights))

    roots, count = np.sqrt(weights / weights.max() / targets.shape[1])[:, None], len(predictions)
    evidence = (np.array(predictions) * roots).reshape(count, -1).T
    prior, equal = np.sqrt(PRIOR_LABELS) * np.eye(count), np.full(count, 1 / count)
    trust = nnls(np.vstack([evidence, prior]), np.append(targets * roots, prior @ equal))[0]
    trust = (trust + 0.02 * equal).reshape(len(widths), -1)  # No set ever drops out.
    shares = trust.sum(axis=1)
    penalties = scales * np.exp(trust @ np.log(rivals) / shares)
    return list(map(ColumnSet, columns, shares / shares.sum(), penalties))


def fit_sets(
    points: Floats, labels: Ints, weights: Floats, sets: Sequence[ColumnSet], n_classes: int
) -> tuple[Floats, Floats]:
    """Slopes (features, classes) and biases, as from `fit_logistic`."""
    rules = [
        fit_logistic(points[:, s.columns], labels, weights, s.penalty, n_classes) for s in sets
    ]
    slopes, biases = (
        [np.float32(each.share) * part for each, part in zip(sets, parts, strict=True)]
        for parts in zip(*rules, strict=True)
    )
    return np.vstack(slopes), np.sum(biases, axis=0)
