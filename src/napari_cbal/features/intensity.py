"""Statistics of an 8-bit plane's values, wherever they lie in the region."""

import numpy as np

from napari_cbal.features.compiled import kernel
from napari_cbal.records.arrays import Floats, Ints, Pixels

PERCENTILES = (5, 25, 50, 75, 95)
STATISTICS = ("mean", "sd", "skew", *(f"p{percent}" for percent in PERCENTILES))


def intensity_statistics(planes: Pixels) -> Floats:
    """`STATISTICS` of each image of `planes` (n, height, width). Flat images have no skew."""
    out = np.empty((len(planes), len(STATISTICS)), np.float32)
    _statistics(planes.reshape(len(planes), -1), np.zeros(256, np.int32), out)
    return out


@kernel
def _statistics(images: Pixels, counts: Ints, out: Floats) -> None:
    size = images.shape[1]
    for n in range(len(images)):
        for i in range(size):
            counts[images[n, i]] += 1
        total = 0
        for value in range(256):
            total += counts[value] * value
        mean = total / size
        second = third = 0.0
        for value in range(256):
            second += counts[value] * (value - mean) ** 2
            third += counts[value] * (value - mean) ** 3
        sd = np.sqrt(second / size)
        out[n, 0] = mean
        out[n, 1] = sd
        out[n, 2] = third / size / sd**3 if sd > 0 else 0.0
        value, seen = 0, counts[0]
        for k in range(len(PERCENTILES)):
            while 100 * seen < PERCENTILES[k] * size:
                value += 1
                seen += counts[value]
            out[n, 3 + k] = value
        for value in range(256):
            counts[value] = 0
