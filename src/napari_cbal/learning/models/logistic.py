"""Weighted logistic regression with a ridge penalty.

It is scikit-learn's objective. That library's import and checks would be a third of the time to
the first query, and half of each refit.
"""

import numpy as np
from scipy.optimize import minimize

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.runtime import pause


def fit_logistic(
    points: Floats, labels: Ints, weights: Floats, penalty: float, n_classes: int
) -> tuple[Floats, Floats]:
    """Slopes (features, classes) and biases. An absent class has a bias of minus infinity."""
    present, codes = np.unique(labels, return_inverse=True)
    fixed = int(len(present) == 2)  # Of two classes, only the second needs a rule.
    design = np.column_stack([points, np.ones(len(points))])
    targets = np.eye(len(present))[:, codes]
    ridge = np.append(np.full(points.shape[1], penalty), 0)
    total = weights.sum()

    def loss(flat: Floats) -> tuple[float, Floats]:
        pause.wait_out()
        rules = flat.reshape(-1, len(ridge))
        logits = np.zeros_like(targets)
        logits[fixed:] = rules @ design.T
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        value = (ridge * rules**2).sum() / 2 - (targets * logits).sum(axis=0) @ weights
        slope = ridge * rules + ((np.exp(logits) - targets)[fixed:] * weights) @ design
        return value / total, slope.ravel() / total

    start = np.zeros((len(present) - fixed) * len(ridge))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-4, "ftol": 0})
    rules = np.zeros((n_classes, len(ridge)), np.float32)
    rules[:, -1] = -np.inf
    rules[present] = 0
    rules[present[fixed:]] = best.x.reshape(-1, len(ridge))
    return rules[:, :-1].T.copy(), rules[:, -1].copy()
