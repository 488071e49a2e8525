"""The default learner's model: a regularised linear rule that trains on every answer."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from napari_cbal.core.arrays import Bools, Floats, Ints
from napari_cbal.core.region_ids import locate, slide_of
from napari_cbal.learning.models.embedding import MAX_CONTEXT, Embedding, embedded
from napari_cbal.learning.models.model import ArrayReader, Arrays, Model, lead
from napari_cbal.learning.models.weighed_sets import ColumnSet, fit_sets, weigh_sets
from napari_cbal.learning.pool import Batch
from napari_cbal.runtime.blas import one_blas_thread

PENALTY = 0.25
WEAK_REGIONS = 300
FIRST_FIT_LABELS = 400  # Enough for a fit that only picks the weak regions.
WEAK_WEIGHT = 20.0  # In answers, for all of the weak regions together.
MAX_DRAWN_WEIGHT = 14  # In answers: the root of the most labels that one slide contributes.
FOCUS_HANDICAP = 0.5  # In log-odds.
# With several sets of columns there is more to learn.
WEAK_SHARE_OF_SETS, MAX_WEAK_WEIGHT_OF_SETS = 0.4, 100  # Of the labels' weight; in answers.
MIN_POOL = 100  # A smaller pool says too little about the features' spread.


@dataclass(frozen=True, eq=False)
class SteeredModel(Model):
    embedding: Embedding
    weights: Floats
    """(features, classes)"""
    bias: Floats
    """Minus infinity for a class without labels."""

    def logits(self, points: Floats) -> Floats:
        # A product for each class is several times quicker than one with so thin a matrix.
        products: Floats = np.array([points @ rule for rule in self.weights.T.copy()])
        return products.T + self.bias

    @one_blas_thread()
    def predict(self, batch: Batch) -> Floats:
        # A slide is scored again after each label, and standardising is most of that work.
        embedding = self.embedding
        logits = self.logits(batch.remembered("blended", embedding, embedding.blended))
        if embedding.context and np.isfinite(self.bias[0]):
            # Benign surroundings must not erase a focus of one region: its own look can stand.
            # The more a rule leans on the surroundings, the noisier that look is to it.
            handicap = FOCUS_HANDICAP + 2 * max(self.embedding.context - MAX_CONTEXT, 0)
            alone = (
                lead(self.logits(batch.remembered("alone", embedding, embedding.alone)), 0)
                - handicap
            )
            logits[:, 0] += np.maximum(alone - lead(logits, 0), 0)
        scores: Floats = softmax(logits, axis=1) if len(batch) else logits
        return scores

    def known_classes(self) -> Ints:
        return np.flatnonzero(np.isfinite(self.bias))

    def log_odds(self, batch: Batch) -> Floats:
        return self.logits(self.embedding.blended(batch))

    def standard_errors(self, batch: Batch, label: int, training: Batch, labels: Ints) -> Floats:
        """By Laplace's approximation."""
        known = self.embedding.blended(training)
        chance = expit(lead(self.logits(known), label))
        curvature = label_weights(training.ids, labels) * chance * (1 - chance)
        centre = np.average(known, axis=0, weights=curvature + 1e-9)  # Takes out the intercept.
        scaled = (known - centre) * np.sqrt(curvature)[:, None]
        offsets = self.embedding.blended(batch) - centre
        if len(scaled) >= len(centre):
            covariance = np.linalg.inv(scaled.T @ scaled + PENALTY * np.eye(len(centre)))
            return np.asarray(np.sqrt(((offsets @ covariance) * offsets).sum(1)))
        # With fewer labels than features, Woodbury's identity gives the same for less.
        inverse = np.linalg.inv(scaled @ scaled.T + PENALTY * np.eye(len(scaled)))
        along = offsets @ scaled.T
        left = np.square(offsets).sum(axis=1) - ((along @ inverse) * along).sum(axis=1)
        return np.asarray(np.sqrt(np.maximum(left, 0) / PENALTY))

    def to_arrays(self) -> tuple[str, Arrays]:
        return "steered", {
            "mean": self.embedding.mean,
            "spread": self.embedding.spread,
            "context": np.array(self.embedding.context, np.float64),
            "weights": self.weights,
            "bias": self.bias,
        }

    @classmethod
    def from_arrays(cls, read: ArrayReader, n_features: int, n_classes: int) -> Self:
        mean, spread = read("mean", "f", n_features), read("spread", "f", n_features)
        context = float(read("context", "f"))
        weights, bias = read("weights", "f", n_features, n_classes), read("bias", "f", n_classes)
        finite = np.isfinite(mean).all() and np.isfinite(weights).all() and (bias < np.inf).all()
        if not (finite and (spread > 0).all() and 0 <= context <= 1 and sum(bias > -np.inf) > 1):
            raise ValueError("The rule has impossible values.")
        return cls(Embedding(mean, spread, context), weights, bias)


def label_weights(ids: Ints, labels: Ints, is_drawn: Bools | None = None) -> Floats:
    """Every class weighs the same, and k labels of a class on one slide count as the root of k.

    Labels that were drawn by hand count for less while few slides have any, down to one answer.
    Otherwise one lasso would turn the rule for all slides.
    """
    slides, drawn = slide_of(ids), np.zeros(len(ids), bool) if is_drawn is None else is_drawn
    _, groups, sizes = np.unique(
        2 * (slides * (labels.max() + 1) + labels) + drawn, return_inverse=True, return_counts=True
    )
    weights = sizes[groups] ** -0.5
    most = max(1, MAX_DRAWN_WEIGHT * len(np.unique(slides[drawn])) / len(np.unique(slides)))
    weights[drawn] = np.minimum(weights, most / sizes[groups])[drawn]
    totals = np.bincount(labels, weights)
    balanced: Floats = weights * weights.sum() / (np.count_nonzero(totals) * totals[labels])
    return balanced


def fit_steered(
    training: Batch,
    labels: Ints,
    candidates: Batch,
    n_classes: int,
    seed: int,
    column_sets: tuple[int, ...] = (),
    is_drawn: Bools | None = None,
) -> SteeredModel:
    """Fit the labels, then again with unlabelled regions that do not look like the rare class.

    Queries go where the rare class is likely, so the labels alone never show ordinary tissue.
    """
    if len(candidates) >= MIN_POOL:
        embedding = embedded(candidates)[0]
    else:
        embedding = Embedding.of(Batch.join([training, candidates.without(training.ids)]))
    points, weights = embedding.blended(training), label_weights(training.ids, labels, is_drawn)
    sets, weak_weight = [ColumnSet(slice(None), 1, PENALTY)], WEAK_WEIGHT
    if len(column_sets) > 1:
        slides = slide_of(training.ids)
        sets = weigh_sets(points, labels, weights, slides, column_sets, embedding.context)
        weak_weight = min(WEAK_SHARE_OF_SETS * weights.sum(), MAX_WEAK_WEIGHT_OF_SETS)
    firsts = np.unique(labels, return_index=True)[1]
    is_final = len(candidates) < MIN_POOL or len(firsts) > 2
    step = 1 if is_final else 1 + len(labels) // FIRST_FIT_LABELS
    some = np.union1d(np.arange(0, len(labels), step), firsts)
    rule = fit_sets(points[some], labels[some], step * weights[some], sets, n_classes)
    model = SteeredModel(embedding, *rule)
    if is_final:
        return model

    drawn = np.random.default_rng(seed).permutation(len(candidates))[:WEAK_REGIONS]
    weak = embedded(candidates)[1][drawn[~locate(candidates.ids[drawn], training.ids)[1]]]
    rare, common = int(labels.min()), labels.max()
    suspicion = lead(model.logits(weak), rare)
    weak = weak[suspicion <= np.median(suspicion).clip(0)] if len(weak) else weak
    rule = fit_sets(
        np.vstack([points, weak]),
        np.append(labels, np.full(len(weak), common)),
        np.append(weights, np.full(len(weak), weak_weight / WEAK_REGIONS)),
        sets,
        n_classes,
    )
    return _centred(SteeredModel(embedding, *rule), training, rare, weights)


def _centred(model: SteeredModel, training: Batch, rare: int, weights: Floats) -> SteeredModel:
    """Weak labels may turn the rule, but would also raise its threshold. Put that back."""
    log_odds = logit(model.predict(training)[:, rare].astype(float).clip(1e-6, 1 - 1e-6))
    shift = brentq(lambda by: np.average(expit(log_odds + by), weights=weights) - 0.5, -20, 20)
    bias = model.bias.copy()
    bias[rare] += shift
    return replace(model, bias=bias)
