"""Local binary patterns: the shares of spots, edges, corners and hollows at one scale."""

import numpy as np

from napari_cbal.features.compiled import kernel
from napari_cbal.records.arrays import Floats, Ints, Pixels

PATTERNS = ("peak", *(f"{count} of 8 higher" for count in range(1, 8)), "pit or flat", "irregular")

_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1
_IS_ONE_ARC = (np.roll(_BITS, 1, axis=1) != _BITS).sum(axis=1) <= 2
_PATTERN_OF_CODE = np.eye(len(PATTERNS), dtype=np.float32)[np.where(_IS_ONE_ARC, _BITS.sum(1), 9)]


def pattern_shares(plane: Pixels, radius_px: int) -> Floats:
    """The share of each of `PATTERNS` among the pixels of each image (n, side, side).

    These are Ojala's rotation-invariant uniform patterns, on a square ring of eight neighbours
    that shrinks where the image is too small for it.
    """
    n, side, _ = plane.shape
    radius_px = min(radius_px, side // 4)
    inner = side - 2 * radius_px
    # Shifting the flattened batch gives long loops. Codes whose ring wraps round are not counted.
    flat = plane.reshape(-1)
    length = flat.size - 2 * radius_px * (side + 1)
    centre = flat[radius_px * (side + 1) :][:length]
    codes = np.zeros_like(flat)
    for down, across in _RING:
        codes += codes
        neighbour = flat[radius_px * (down * side + across) :][:length]
        codes[:length] += (neighbour >= centre).view(np.uint8)
    counts = np.zeros((n, 256), np.int32)
    _count(codes.reshape(plane.shape), inner, counts)
    shares: Floats = counts.astype(np.float32) @ _PATTERN_OF_CODE / inner**2
    return shares


@kernel(exact=True)
def _count(codes: Pixels, inner: int, out: Ints) -> None:
    for n in range(len(codes)):
        for y in range(inner):
            for x in range(inner):
                out[n, codes[n, y, x]] += 1
