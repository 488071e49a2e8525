"""Find the edges of coverslips and bubbles, and tissue that is out of focus."""

import numpy as np
from scipy import ndimage

from napari_cbal.core.arrays import Bools, Floats
from napari_cbal.slides.tissue.hues import Hues
from napari_cbal.slides.tissue.overview import Overview
from napari_cbal.slides.tissue.shapes import grown, strokes

_SOFT, _SHARP = 0.46, 0.56  # Sharp tissue has 0.5 to 1, and a Gaussian blur of 6 µm leaves 0.35.
_MIN_PATCH = 5  # regions
_FINE_LEFT = 0.75  # The most that a blurred patch has, of the slide's usual fine detail.
_ROUNDING_NOISE, _FEATURELESS = 0.7, 1.5  # grey levels


def find_edges(overview: Overview, glass: Floats, hues: Hues) -> Bools:
    """The samples on long, thin, dark lines without colour: coverslips, bubbles and scratches."""
    lines = (overview.detail >= int(0.12 * glass.mean())) & (
        ~hues.stained | hues.blackish
    ) | hues.black
    if not lines.any():
        return lines
    # A region's outer ring has no detail, which leaves gaps in a line.
    found = strokes(grown(lines, 1), overview.samples(900), 12, overview.samples(130))
    return found & lines


def find_blur(overview: Overview, hues: Hues, tissue: Bools) -> Bools:
    """The regions of `tissue` in patches that are much less sharp than the rest of the slide.

    Blur takes the finest detail first, so sharpness is the ratio of fine detail to coarser detail,
    which the strength of the stain does not change. A slide that is soft all over has no such
    patches: it stays whole, and is flagged as unlike the others.
    """
    fine, coarse = overview.roughness
    sharpness = (fine - _ROUNDING_NOISE) / np.maximum(coarse, _FEATURELESS)
    # The tissue's rim has long, straight borders, which seem soft.
    judged = tissue & (overview.shares(hues.stained) >= 0.7) & (coarse >= _FEATURELESS)
    if not judged.any() or (best := np.percentile(sharpness[judged], 90)) < _SHARP:
        return np.zeros_like(tissue)
    soft: Bools = tissue & (sharpness < min(_SOFT, 0.7 * best))
    if not soft.any():
        return soft
    # One soft region may be mucus or muscle. A scanner loses focus over a whole field.
    soft_around, judged_around = (
        ndimage.correlate(mask.astype(np.uint8), np.ones((3, 3)), mode="constant")
        for mask in (soft & judged, judged)
    )
    core = soft & (soft_around >= _MIN_PATCH) & (soft_around > 0.7 * judged_around)
    patches, count = ndimage.label(
        soft & (grown(core, 1) | grown(core, 2) & ~judged), np.ones((3, 3))
    )
    if not count:
        return np.zeros_like(tissue)
    # Wide glands lower the ratio too, by adding coarse detail. Only blur takes fine detail away.
    own = np.asarray(ndimage.median(fine, patches, np.arange(count) + 1))
    is_blur = own < _FINE_LEFT * np.median(fine[judged & ~soft])
    is_blur &= np.bincount(patches.ravel())[1:] >= _MIN_PATCH
    return np.asarray(np.append(False, is_blur)[patches])
