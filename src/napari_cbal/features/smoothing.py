"""Gaussian smoothing as exact matrix products."""

from functools import lru_cache

import numpy as np

from napari_cbal.records.arrays import Floats, Pixels

# With whole-number weights of this sum along each axis, every partial sum of 8-bit values is
# exact in float32. The result then depends on neither the batch, the BLAS nor the orientation.
_WEIGHT = 256
# Large regions are smoothed in strips, which skips the zeros far from the matrix's diagonal.
_STRIP_PX = 128


def smooth(plane: Pixels, sigma_px: float) -> Floats:
    """Each image of `plane` (n, side, side) under a Gaussian, mirrored at its edges."""
    side = plane.shape[-1]
    image = plane.astype(np.float32)
    halfway = np.empty_like(image)
    strips = _strips(side, sigma_px)
    for source, target, weights in strips:
        np.matmul(weights.T, image[:, source], out=halfway[:, target])
    for source, target, weights in strips:
        np.matmul(halfway[..., source], weights, out=image[..., target])
    return image


def rounded(image: Floats) -> Pixels:
    """A smoothed plane as an 8-bit plane."""
    return np.rint(image).astype(np.uint8)


@lru_cache(maxsize=16)
def _strips(side: int, sigma_px: float) -> list[tuple[slice, slice, Floats]]:
    reach = round(3 * sigma_px)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_px) ** 2)
    taps = np.rint(_WEIGHT * bell / bell.sum())
    taps[reach] += _WEIGHT - taps.sum()
    mirrored = np.pad(np.arange(side), reach, mode="symmetric")
    matrix = np.zeros((side, side), np.float32)
    for shift, tap in enumerate(taps):
        matrix[mirrored[shift : shift + side], np.arange(side)] += tap / _WEIGHT
    strips = []
    for start in range(0, side, _STRIP_PX):
        source = slice(max(start - reach, 0), start + _STRIP_PX + reach)
        target = slice(start, start + _STRIP_PX)
        strips.append((source, target, matrix[source, target].copy()))
    return strips
