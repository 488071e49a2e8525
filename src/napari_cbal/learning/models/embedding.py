"""The space in which the steered learner works, estimated from the unlabelled pool."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cbal.core.arrays import Floats
from napari_cbal.core.region_ids import locate, pack, slide_of
from napari_cbal.learning.pool import Batch
from napari_cbal.runtime import pause

CLIP_SPREADS = 3  # Ink and folds lie far out, and must not decide a fit or top a ranking.
MAX_CONTEXT = 0.65
# A network's many columns are noisy in a single region, and gain more from its surroundings.
MANY_COLUMNS, MAX_CONTEXT_OF_MANY = 256, 0.9
FULL_LIKENESS = 0.3
CHANCE_CONTEXT, CLEAR_CONTEXT = 0.1, 0.25  # Shuffled regions reach the first by chance.
MIN_PAIRS = 20
MAX_PAIRS = 4096


@dataclass(frozen=True, eq=False)
class Embedding:
    """Blends a region with its surroundings, and standardises it to a mean square length of 1."""

    mean: Floats
    spread: Floats
    context: float
    """The weight of the surroundings."""

    @classmethod
    def of(cls, pool: Batch) -> Self:
        mean = pool.own.mean(axis=0, dtype=np.float64).astype(np.float32)
        pause.wait_out()
        spread = pool.own.std(axis=0)
        spread[spread <= 1e-4 * abs(mean)] = np.inf  # A constant feature says nothing.
        pause.wait_out()
        likeness = neighbour_likeness(pool, spread)
        most = MAX_CONTEXT_OF_MANY if len(mean) > MANY_COLUMNS else MAX_CONTEXT
        return cls(mean, spread, most * float(np.clip(likeness / FULL_LIKENESS, 0, 1)))

    @property
    def relatedness(self) -> float:
        """0 for a shuffled mosaic, and 1 wherever adjacent regions are clearly alike."""
        return float(np.interp(self.context, (CHANCE_CONTEXT, CLEAR_CONTEXT), (0, 1)))

    def blended(self, batch: Batch) -> Floats:
        if batch.derived.get("embedded", [None])[0] is self:
            return embedded(batch)[1]
        return self._standard(batch.own + np.float32(self.context) * (batch.around - batch.own))

    def alone(self, batch: Batch) -> Floats:
        return self._standard(batch.own)

    def _standard(self, features: Floats) -> Floats:
        pause.wait_out()
        points: Floats = features - self.mean
        points /= self.spread
        pause.wait_out()
        points.clip(-CLIP_SPREADS, CLIP_SPREADS, out=points)
        points /= np.float32(np.sqrt(len(self.mean)))
        return points


def neighbour_likeness(pool: Batch, spread: Floats) -> float:
    """1 if adjacent regions are the same, 0 if no more alike than any two of their slide."""
    places, found = locate(pool.ids + pack(0, [[0], [1]], [[1], [0]]), pool.ids)
    first, second = np.nonzero(found)[1], places[found]
    if len(first) < MIN_PAIRS:
        return 0
    step = 1 + len(first) // MAX_PAIRS
    first, second = first[::step], second[::step]
    pause.wait_out()
    shuffled = np.lexsort((np.random.default_rng(0).random(len(pool)), slide_of(pool.ids)))
    near, far = (
        np.square((pool.own[first] - pool.own[other]) / spread).sum()
        for other in (second, shuffled[second])
    )
    return float(1 - near / far) if far else 0


def embedded(candidates: Batch) -> tuple[Embedding, Floats]:
    """The candidates' embedding and their points in it, which the batch then keeps."""
    if "embedded" not in candidates.derived:
        embedding = Embedding.of(candidates)
        candidates.derived["embedded"] = embedding, embedding.blended(candidates)
    found: tuple[Embedding, Floats] = candidates.derived["embedded"]
    return found
