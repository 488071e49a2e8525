"""Gaussian smoothing as exact matrix products."""

from functools import lru_cache

import numpy as np

from napari_cbal.features.kernels.separable import Strips, filter_across, filter_down, filter_strips
from napari_cbal.records.arrays import Floats, Pixels

# With whole-number weights of this sum along each axis, every partial sum of 8-bit values is
# exact in float32. The result then depends on neither the batch, the BLAS nor the orientation.
_WEIGHT = 256


def smooth(plane: Pixels, sigma_px: float) -> Floats:
    """Each image of `plane` (n, side, side) under a Gaussian, mirrored at its edges."""
    strips = _strips(plane.shape[-1], sigma_px)
    return filter_across(filter_down(plane.astype(np.float32), strips), strips)


def rounded(image: Floats) -> Pixels:
    """A smoothed plane as an 8-bit plane."""
    return np.rint(image).astype(np.uint8)


@lru_cache(maxsize=16)
def _strips(side: int, sigma_px: float) -> Strips:
    reach = round(3 * sigma_px)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_px) ** 2)
    taps = np.rint(_WEIGHT * bell / bell.sum())
    taps[reach] += _WEIGHT - taps.sum()
    return filter_strips(side, taps / _WEIGHT)
