"""The colour of a slide's glass, and how much light each sample absorbs beside it."""

import math

import numpy as np

from napari_cbal.core.arrays import Bools, Floats, Pixels
from napari_cbal.slides.formats.source import GLASS
from napari_cbal.slides.tissue.overview import Overview
from napari_cbal.slides.tissue.shapes import grown, joined

_STRAY_LIGHT = 8  # Grey levels. It keeps black finite, and the hue of dark samples steady.
_BLACK = 12
_DIMMEST_GLASS = 90
_MAX_SAMPLED = 20_000


def absorbance(colours: Pixels | Floats, glass: Floats) -> Floats:
    """The optical density of colours (3, n). It is 0 on glass, and adds up where dyes overlap."""
    lit = (glass[:, None] + _STRAY_LIGHT).astype(np.float32)
    return np.asarray(np.log(lit / (colours + np.float32(_STRAY_LIGHT))))


def some_colours(overview: Overview, where: Bools) -> Pixels:
    """The colours (3, n) of an even spread of the samples `where`."""
    places = np.flatnonzero(where)
    return overview.colour.reshape(3, -1).take(places[:: 1 + len(places) // _MAX_SAMPLED], axis=1)


def black_padding(overview: Overview) -> Bools:
    """Black that runs along the picture's edge, as a pen stroke does not, with its JPEG ringing."""
    black: Bools = overview.colour.max(axis=0) <= _BLACK
    if not black.any():
        return black
    seeds = np.zeros_like(black)
    # The last regions may hang over the slide's edge, so that edge lies anywhere within them.
    for lines, marks in (black, seeds), (black.T, seeds.T):
        for at in (0, *range(-overview.side, 0)):
            if lines[at].mean() >= 0.25:
                marks[at] |= lines[at]
    return grown(joined(black, seeds), 2)


def glass_colour(overview: Overview, structured: Bools) -> Floats:
    """The usual colour of the featureless regions that could be glass; white if there are none.

    `structured` marks the samples that have fine detail.
    """
    middle = overview.side // 2
    centres = overview.colour[:, middle :: overview.side, middle :: overview.side]
    is_flat = (overview.totals(structured) == 0) & ~overview.unread
    flat = centres.reshape(3, -1).compress(is_flat.ravel(), axis=1).astype(np.float32)
    least, most = flat.min(axis=0), flat.max(axis=0)
    pink = (flat[1] == least) & (most - least >= 12)
    # Old mountant is yellow and some lamps are blue, but a strong pink is eosin.
    glassy = (least >= _DIMMEST_GLASS) & (least >= np.where(pink, 0.87, 0.72) * most)
    if (tissue := some_colours(overview, grown(structured, 1))).size:
        # Tissue lets less light through than glass does. What is darker than its gaps is ink.
        tissue = tissue.compress(tissue.min(axis=0) < GLASS - 1, axis=1)
        if tissue.size:
            glassy &= (flat >= 0.92 * _quantile(tissue, 0.9)).all(axis=0)
    if (pink & glassy).sum() < 0.8 * glassy.sum():  # Beside clearer glass, pink is stain.
        glassy &= ~pink
    scanned = glassy & (least < GLASS - 1)  # Pure white may be padding.
    if scanned.sum() <= 0.005 * glassy.sum():
        return np.full(3, GLASS, np.float32)
    flat, light = flat[:, scanned], flat.sum(axis=0)[scanned]
    return np.asarray(np.median(flat[:, light >= 0.9 * _quantile(light, 0.95)], axis=1))


def _quantile(levels: Pixels | Floats, share: float) -> Floats:
    """Of each row, as a column. NumPy's is several times slower on values that mostly repeat."""
    at = share * (levels.shape[-1] - 1)
    ordered = np.sort(levels.astype(np.uint16), kind="stable")
    low, high = ordered[..., [math.floor(at)]], ordered[..., [math.ceil(at)]]
    return np.asarray(low + (high - low) * (at % 1))
