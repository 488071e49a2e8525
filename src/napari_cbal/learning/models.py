"""Fitted classifiers, as the rest of the product sees them."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from napari_cbal.learning.pool import Batch
from napari_cbal.records.arrays import Floats


class Model(Protocol):
    def predict(self, batch: Batch) -> Floats:
        """Scores (n, classes) that sum to 1. A class without labels scores 0."""


@dataclass(frozen=True, eq=False)
class EstimatorModel:
    """A scikit-learn classifier fitted to regions' own features and class positions."""

    estimator: Any
    n_classes: int

    def predict(self, batch: Batch) -> Floats:
        scores = np.zeros((len(batch), self.n_classes), np.float32)
        if len(batch):
            scores[:, self.estimator.classes_] = self.estimator.predict_proba(batch.own)
        return scores
