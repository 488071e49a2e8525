"""Bring a slide to standard colours, whatever the scanner and the strength of its stain.

Lamps, gamma and fading each scale or shift the absorbance of red, green and blue. So each channel
is shifted until the gaps in the tissue are white, and scaled until the stain has a set absorbance.
"""

import threading

import numpy as np
from cachetools import LRUCache, cached

from napari_cbal.core.arrays import Floats, Pixels
from napari_cbal.core.grid import Grid
from napari_cbal.runtime.compiled import kernel
from napari_cbal.slides.colour_profile import in_srgb
from napari_cbal.slides.regions import levels_resolving, read_from_level
from napari_cbal.slides.slide import Slide
from napari_cbal.slides.tissue.survey import Kind, shared_survey

_WHITE = 243
_ABSORBANCE = -np.log((np.arange(256) + 1) / _WHITE)
_STANDARD_HUE = np.array([0.43, 0.85, 0.5])
_STANDARD_STRENGTH = 0.6
# Wide enough for any H&E. Another stain keeps some of its own hue, and so can be told apart.
_HUE_SCALE_LIMITS = (0.65, 0.55, 0.55), (2.0, 1.4, 1.5)
_SURVEY_VERSION = 3  # A later tissue detector must not change the features that models expect.
_MAX_SCALE = 4  # More would make tissue out of noise.
_PIXEL_UM = 12  # Finer pixels have more JPEG noise, which widens the extremes of hue.
_MAX_REGIONS = 300


@cached(
    LRUCache(1024),
    key=lambda slide, grid: (slide.version, slide.um_per_px, grid),
    condition=threading.Condition(),
)
def colour_table(slide: Slide, grid: Grid) -> Pixels:
    """For red, green and blue, the standard level of each of the slide's: (3, 256).

    It follows from the slide and the grid alone. Ink and the user's mask play no part.
    """
    found = shared_survey(slide, grid, _SURVEY_VERSION)
    tissue = found.kinds == Kind.TISSUE
    # Whole regions, so that white is what the gaps in the tissue show, not the glass far from it.
    cells = np.argwhere(tissue & (found.percents >= min(95, found.percents[tissue].max(initial=0))))
    rows, cols = cells[:: 1 + len(cells) // _MAX_REGIONS].T
    side = int(np.clip(round(grid.region_um / _PIXEL_UM), 4, 64))
    step_px = grid.side_px(slide.require_analysable()) / side
    level = levels_resolving(slide, step_px)[0]
    pixels, readable = read_from_level(slide, level, step_px, side, rows, cols)
    return table_for(in_srgb(slide, pixels[readable, 1:-1, 1:-1]).reshape(-1, 3))


def table_for(colours: Pixels) -> Pixels:
    """The table for a slide whose tissue has these colours (n, 3)."""
    white, scale = np.zeros(3), np.ones(3)
    if len(colours):
        absorbed = _ABSORBANCE[colours]
        total = absorbed.sum(axis=1)
        gaps = absorbed[total <= np.quantile(total, 0.005)].mean(axis=0)
        total -= gaps.sum()
        if (dark := np.quantile(total, 0.9)) > 0.02:  # One flat colour says nothing.
            stained = (absorbed[total > 0.15 * dark] - gaps).clip(1e-3)
            scale = _STANDARD_HUE / _hue(stained)
            scale = (scale / scale.prod() ** (1 / 3)).clip(*_HUE_SCALE_LIMITS)
            scale *= _STANDARD_STRENGTH / _strength(stained * scale)
            white, scale = gaps, scale.clip(1 / _MAX_SCALE, _MAX_SCALE)
    levels = _WHITE * np.exp((white[:, None] - _ABSORBANCE) * scale[:, None]) - 1
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8)


def _hue(absorbed: Floats) -> Floats:
    """How much red, green and blue the stain absorbs, as a blend of two measures.

    The mean follows a change of colour best, but takes a slide full of tumour for a blue one. The
    middle of the most extreme hues, those of pure nuclei and pure stroma, does not.
    """
    red, green, blue = absorbed[absorbed[:, 1] >= np.quantile(absorbed[:, 1], 0.3)].T
    extremes = np.array([np.quantile(red / green, [0.02, 0.98]).mean(), 1, np.median(blue / green)])
    return np.asarray(absorbed.mean(axis=0) ** 0.6 * extremes**0.4)


def _strength(absorbed: Floats) -> float:
    """The geometric mean of the densest haematoxylin and the densest eosin, in the standard hue.

    The mean absorbance would make a slide paler for being full of tumour.
    """
    red, green, _ = absorbed.T
    return float(np.sqrt(np.quantile(red, 0.99) * max(np.quantile(green - red, 0.9), 1e-3)))


def in_standard_colours(slide: Slide, grid: Grid, pixels: Pixels) -> Pixels:
    return recoloured(in_srgb(slide, pixels), colour_table(slide, grid))


def is_faded(slide: Slide, grid: Grid) -> bool:
    """Whether standard colours more than double its stain."""
    dark, light = _ABSORBANCE[colour_table(slide, grid)[1, [170, 200]]]
    return bool(dark - light > 2 * (_ABSORBANCE[170] - _ABSORBANCE[200]))


def recoloured(pixels: Pixels, table: Pixels) -> Pixels:
    """RGB pixels of any shape, through a table from `colour_table`."""
    return _looked_up(np.ascontiguousarray(pixels).reshape(-1, 3), table).reshape(pixels.shape)


@kernel(exact=True)
def _looked_up(colours: Pixels, table: Pixels) -> Pixels:
    standard = np.empty_like(colours)
    for pixel in range(len(colours)):
        for channel in range(3):
            standard[pixel, channel] = table[channel, colours[pixel, channel]]
    return standard
