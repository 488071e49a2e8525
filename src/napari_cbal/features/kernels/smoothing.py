"""Gaussian smoothing that is exact, and so depends on neither the batch nor the orientation."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_cbal.core.arrays import Floats, Pixels
from napari_cbal.runtime.compiled import kernel

# With whole-number weights of this sum along each axis, the first pass over 8-bit values fits
# in 16 bits, and every partial sum of the second is exact in float32.
_WEIGHT = 256


class Bell(NamedTuple):
    """A Gaussian for images of one size."""

    taps: NDArray[np.uint16]
    mirrored: NDArray[np.uint64]
    """The pixel that stands at each place of a line that is padded by the taps' reach."""


@lru_cache(maxsize=16)
def bell(side: int, sigma_px: float) -> Bell:
    reach = round(3 * sigma_px)
    heights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma_px) ** 2)
    taps = np.rint(_WEIGHT * heights / heights.sum())
    taps[reach] += _WEIGHT - taps.sum()
    mirrored = np.pad(np.arange(side, dtype=np.uint64), reach, mode="symmetric")
    return Bell(taps.astype(np.uint16), mirrored)


def smooth(plane: Pixels, sigma_px: float) -> Pixels:
    """Each image of `plane` (n, side, side) under a Gaussian, mirrored at its edges and rounded."""
    out = np.empty(plane.shape, np.uint8)
    _smooth_each(plane, bell(plane.shape[-1], sigma_px), out.reshape(len(plane), -1))
    return out


@kernel(exact=True)
def _smooth_each(plane: Pixels, bell: Bell, out: Pixels) -> None:
    for n in range(len(plane)):
        values, target = smoothed(plane[n], bell), out[n]
        for i in range(len(values)):
            target[i] = np.rint(values[i])


@kernel(exact=True)
def smoothed(image: Pixels, bell: Bell) -> Floats:
    """One image, flattened. Each pass shifts the whole of a padded copy, which vectorises."""
    side, wide = len(image), len(bell.mirrored)
    rows = np.zeros((side + 1, wide), np.uint8)  # The last shift runs on into the spare row.
    for y in range(side):
        for x in range(wide):
            rows[y, x] = image[y, bell.mirrored[x]]
    across = np.empty((side, wide), np.uint16)
    _correlate(rows.ravel(), 1, bell.taps, across.ravel())
    tall, out = np.empty((wide, side), np.float32), np.empty(side * side, np.float32)
    for y in range(wide):
        source, target = across[bell.mirrored[y]], tall[y]
        for x in range(side):
            target[x] = np.float32(source[x]) * np.float32(1 / _WEIGHT**2)
    _correlate(tall.ravel(), side, bell.taps, out)
    return out


@kernel(exact=True)
def _correlate(padded: NDArray[Any], step: int, taps: NDArray[Any], out: NDArray[Any]) -> None:
    """The taps are symmetric, so each pair of them takes one product."""
    kind, reach = out.dtype.type, len(taps) // 2
    centre, weight = padded[reach * step :], kind(taps[reach])
    for i in range(len(out)):
        out[i] = weight * kind(centre[i])
    for tap in range(reach):
        before, after = padded[tap * step :], padded[(2 * reach - tap) * step :]
        weight = kind(taps[tap])
        for i in range(len(out)):
            out[i] += weight * (kind(before[i]) + kind(after[i]))


@kernel(exact=True)
def softened(pixels: Pixels) -> Pixels:
    """RGB images (n, side, side, 3), blurred with weights of 1, 2 and 1 across and down."""
    count, side, _, _ = pixels.shape
    images, width = pixels.reshape(count, side, 3 * side), 3 * side
    soft, line = np.empty_like(images), np.empty(width + 6, np.uint16)
    for n in range(count):
        for y in range(side):
            above, below = images[n, max(y - 1, 0)], images[n, min(y + 1, side - 1)]
            for i in range(width):
                line[i + 3] = above[i] + 2 * images[n, y, i] + below[i]
            for i in range(3):
                line[i], line[width + 3 + i] = line[i + 3], line[width + i]
            for i in range(width):
                soft[n, y, i] = (line[i] + 2 * line[i + 3] + line[i + 6] + 8) >> 4
    return soft.reshape(pixels.shape)
