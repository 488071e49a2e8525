"""Colour deconvolution: how much haematoxylin and eosin each pixel holds."""

import numpy as np

from napari_cbal.features.compiled import kernel
from napari_cbal.records.arrays import Floats, Pixels

PLANES = ("red", "green", "blue", "grey", "haematoxylin", "eosin")

# Ruifrok and Johnston's absorbances in red, green and blue.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
_UNMIX = np.linalg.pinv(_STAINS / np.linalg.norm(_STAINS, axis=1, keepdims=True))
_DENSITY = -np.log(np.maximum(np.arange(256), 1) / 255)
_TABLE = (_UNMIX.T[:, :, None] * _DENSITY * 100).astype(np.float32)


def split_planes(pixels: Pixels) -> Pixels:
    """From RGB (n, side, side, 3) to 8-bit `PLANES` (planes, n, side, side)."""
    planes = np.empty((len(PLANES), *pixels.shape[:-1]), np.uint8)
    _split(pixels.reshape(-1, 3), _TABLE, planes.reshape(len(PLANES), -1))
    return planes


@kernel
def _split(rgb: Pixels, table: Floats, out: Pixels) -> None:
    for i in range(len(rgb)):
        r, g, b = rgb[i, 0], rgb[i, 1], rgb[i, 2]
        out[0, i], out[1, i], out[2, i] = r, g, b
        out[3, i] = (77 * r + 150 * g + 29 * b) >> 8
        for s in range(2):
            amount = table[s, 0, r] + table[s, 1, g] + table[s, 2, b]
            out[4 + s, i] = min(max(amount, 0), 255)
