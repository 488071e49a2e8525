"""The default learner: it trains on every answer, and meets the ratio by where it asks."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from napari_cbal.learning.band import distance_from_tie
from napari_cbal.learning.models import LinearModel
from napari_cbal.learning.pool import Batch
from napari_cbal.records.arrays import Floats, Ints


def fit_steered(training: Batch, labels: Ints, candidates: Batch, n_classes: int) -> LinearModel:
    """Balanced, strongly regularised logistic regression on a region and its surroundings."""
    reference = candidates if len(candidates) > len(training) else training
    mean, spread = reference.own.mean(axis=0), reference.own.std(axis=0) + 1e-6
    scaled = np.hstack([(training.own - mean) / spread, (training.around - mean) / spread])
    fitted = LogisticRegression(C=0.02, class_weight="balanced", max_iter=500).fit(scaled, labels)
    slopes, offsets = fitted.coef_, fitted.intercept_
    if len(slopes) == 1:
        slopes, offsets = np.vstack([0 * slopes, slopes]), np.append(0, offsets)
    weights = np.zeros((2, len(mean), n_classes), np.float32)
    weights[..., fitted.classes_] = slopes.T.reshape(2, len(mean), -1) / spread[:, None]
    bias = np.full(n_classes, -np.inf, np.float32)
    bias[fitted.classes_] = offsets
    return LinearModel(weights[0], weights[1], bias - mean @ weights.sum(axis=0))


def wanted_class(counts: Ints, quota: Ints) -> int:
    """The class that is furthest behind its share."""
    return int(np.argmin(np.where(quota > 0, (counts + 0.5) / np.maximum(quota, 1), np.inf)))


def steered_order(scores: Floats, wanted: int, random: np.random.Generator) -> Ints:
    """Likely regions of a rare class while it is behind, else the most doubtful ones."""
    if not scores[:, wanted].any():
        return random.permutation(len(scores))
    is_rare = scores[:, wanted].mean() < 1 / scores.shape[1]
    return np.argsort(-scores[:, wanted] if is_rare else distance_from_tie(scores), kind="stable")
