"""Granulometry: how much of a stain lies in grains of each size."""

import numpy as np

from napari_cbal.records.arrays import Floats, Ints, Pixels

SIEVES_PX = (2, 3, 5, 9)
"""Each is at most twice the one before, which lets a square be built from four smaller ones."""


def granulometry(plane: Pixels) -> Floats:
    """The mean level that each image (n, side, side) loses at each of `SIEVES_PX`.

    A sieve is a morphological opening by a square that lies wholly inside the image.
    """
    n, side, _ = plane.shape
    eroded = plane.reshape(-1)
    totals = [_totals(eroded, n)]
    steps = np.diff([1, *SIEVES_PX])
    for done, (step, sieve) in enumerate(zip(steps, SIEVES_PX, strict=True), start=1):
        eroded = _erode(_erode(eroded, step), step * side)
        # Clear the squares that hang over an edge. Dilation then never crosses one either.
        squares, inside = eroded.reshape(plane.shape), max(side - sieve + 1, 0)
        squares[:, inside:] = squares[:, :, inside:] = 0
        opened = eroded
        for back in steps[:done]:
            opened = _dilate(_dilate(opened, back), back * side)
        totals.append(_totals(opened, n))
    means: Floats = np.stack(totals, axis=1).astype(np.float64) / side**2
    return means[:, :-1] - means[:, 1:]


def _erode(flat: Pixels, shift: int) -> Pixels:
    out = np.empty_like(flat)
    np.minimum(flat[:-shift], flat[shift:], out=out[:-shift])
    out[-shift:] = 0
    return out


def _dilate(flat: Pixels, shift: int) -> Pixels:
    out = np.empty_like(flat)
    np.maximum(flat[:-shift], flat[shift:], out=out[shift:])
    out[:shift] = flat[:shift]
    return out


def _totals(flat: Pixels, n: int) -> Ints:
    totals: Ints = flat.reshape(n, -1).sum(axis=1, dtype=np.uint32)
    return totals
