"""Tell whether a slide looks like those that the classifier was taught on.

A slide's distance is the median Mahalanobis distance of its regions from the taught slides'. What
distance is usual comes from those slides themselves, each measured against the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_cbal.core.arrays import Floats
from napari_cbal.learning.models.model import ArrayReader
from napari_cbal.runtime.blas import one_blas_thread

# The built-in features come first in a new project's set. A network's, which follow, were made to
# overlook colour, and would hide another stain.
MAX_COLUMNS = 127
MIN_REGIONS = 30
_SHRINKAGE = 0.03
_MAX_SPREADS = 4  # A few stray pixels put a histogram's empty bin dozens of spreads out.
_FOLDS = 8
# How many times the usual distance is too far. Few slides say little of how slides vary.
_FACTORS = {1: 6.0, 2: 2.8, 3: 2.6, 4: 2.4, 5: 2.2, 6: 2.1, 7: 1.9}
_FACTOR = 1.8


@dataclass(frozen=True, eq=False)
class Familiar:
    """The mean and spread of the taught slides' regions. It holds nothing of any one of them."""

    mean: Floats
    spread: Floats
    whitening: Floats
    """Scaled so that a slide at a distance over 1 is unlike them."""

    @one_blas_thread()
    def distance(self, features: Floats) -> float:
        """Of one slide, from the features of some of its regions. Over 1 is unlike."""
        points = _standard(features[:, :MAX_COLUMNS], self.mean, self.spread) @ self.whitening
        return float(np.sqrt(np.median(np.square(points).mean(axis=1))))

    def to_arrays(self) -> dict[str, Floats]:
        return {f"familiar_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, read: ArrayReader, n_columns: int) -> Self:
        width = min(n_columns, MAX_COLUMNS)
        mean, spread = (read(f"familiar_{name}", "f", width) for name in ("mean", "spread"))
        return cls(mean, spread, read("familiar_whitening", "f", width, width))


@one_blas_thread()
def fit_familiar(
    samples: Mapping[int, Floats], trusted: Sequence[int] = ()
) -> tuple[Familiar | None, dict[int, float]]:
    """What is familiar, from regions of each taught slide, and each one's distance from the rest.

    A slide that is unlike the rest does not become familiar, unless it is `trusted`. There is no
    answer from fewer than MIN_REGIONS regions.
    """
    if sum(map(len, samples.values())) < MIN_REGIONS:
        return None, {}
    parts = list(samples.values())
    parts = parts if len(parts) > 1 else np.array_split(parts[0], 2)
    folds, distances = min(_FOLDS, len(parts)), np.empty(len(parts))
    for fold in range(folds):
        others = _gaussian([part for at, part in enumerate(parts) if at % folds != fold])
        distances[fold::folds] = [others.distance(part) for part in parts[fold::folds]]
    limit = max(_FACTORS.get(len(samples), _FACTOR) * float(np.median(distances)), 1e-6)
    own = {id_: float(distance / limit) for id_, distance in zip(samples, distances, strict=False)}
    usual = _gaussian([samples[id_] for id_ in samples if own[id_] <= 1 or id_ in trusted])
    return replace(usual, whitening=usual.whitening / np.float32(limit)), own


def _gaussian(parts: Sequence[Floats]) -> Familiar:
    points = np.vstack([part[:, :MAX_COLUMNS] for part in parts]).astype(np.float64)
    mean, spread = points.mean(axis=0), points.std(axis=0)
    spread[spread <= 1e-4 * abs(mean)] = np.inf  # A constant feature says nothing.
    scaled = _standard(points, mean, spread)
    covariance = (1 - _SHRINKAGE) * scaled.T @ scaled / len(scaled) + _SHRINKAGE * np.eye(len(mean))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return Familiar(*(part.astype(np.float32) for part in (mean, spread, whitening)))


def _standard(features: Floats, mean: Floats, spread: Floats) -> Floats:
    return np.asarray(((features - mean) / spread).clip(-_MAX_SPREADS, _MAX_SPREADS))
