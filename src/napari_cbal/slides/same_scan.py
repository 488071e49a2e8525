"""Recognise one scan that was saved twice: in another format, compression or resolution."""

import math
from typing import Protocol

import numpy as np
from scipy.ndimage import uniform_filter

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.slides.regions import levels_resolving, read_from_level
from napari_cbal.slides.slide import Slide
from napari_cbal.slides.tile_cache import RECENT

_PADDING_PX = 1024, 4096  # The most that a small and a large slide may be padded by.
_CELL_PX = 16
_CELLS_ACROSS = 16
_SPOTS = np.argwhere(np.ones((4, 4))) * 4 + 2  # Among the cells.
_DETAIL_UM = 2.0  # Nuclei show at this size, and no two sections have the same ones.
_DETAIL_PLACES = 24
_MAX_DIFFERENCE = 8.0  # In grey levels, between the means of 4 × 4 pixels, averaged over a cell.
_MIN_CONTRAST = 4.0
_MIN_CORRELATION = 0.4  # Of fine detail. Compression lowers it, and other tissue gives 0.


class Sized(Protocol):
    """A slide, or a project's record of one."""

    @property
    def shape_px(self) -> tuple[int, int]: ...
    @property
    def um_per_px(self) -> float | None: ...


def may_be_same_scan(first: Sized, second: Sized) -> bool:
    """Whether two slides have the same size, in pixels or on the glass. Nothing is read."""
    return _scale(first, second) is not None


def same_scan(first: Slide, second: Slide) -> bool:
    """Whether two slides show the same tissue in the same place, down to its nuclei.

    Blank slides never count as the same. Samples are kept in memory, so comparing each of many
    slides with every other reads each about once.
    """
    if max(first.shape_px) > max(second.shape_px):
        first, second = second, first
    scale = _scale(first, second)
    if scale is None:
        return False

    def read(step_px: float, cells: Ints) -> tuple[Floats, Floats]:
        return _cells(first, step_px, cells), _cells(second, step_px * scale, cells)

    extent = np.minimum(first.shape_px, np.divide(second.shape_px, scale))
    coarse, fine = _steps_px(first, max(extent))

    # A few small spots tell most slides apart, without reading all of one that has no pyramid.
    spots = _spots(extent, fine)
    inside = ((spots + 1) * fine * _CELL_PX <= extent).all(axis=1)
    ours, theirs = (cells[inside] for cells in read(fine, spots))
    if not _look_alike(ours, theirs, 2 * _MAX_DIFFERENCE):
        return False
    correlations = _correlations(_detail(ours), _detail(theirs), _MIN_CONTRAST)
    if len(correlations) >= 3 and max(correlations) < _MIN_CORRELATION:
        return False

    overviews = _overview(first, coarse), _overview(second, coarse * scale)
    height, width = np.minimum(overviews[0].shape, overviews[1].shape)
    ours, theirs = (overview[:height, :width] for overview in overviews)
    if not ours.size or not _look_alike(_as_cells(ours), _as_cells(theirs), _MAX_DIFFERENCE):
        return False
    # What one has more than the other must be padding, and not further tissue.
    extras = [part for each in overviews for part in (each[height + 1 :], each[:, width + 1 :])]
    if any(part.size and part.std() >= _MIN_CONTRAST for part in extras):
        return False

    darkest_first = np.transpose(np.unravel_index(np.argsort(ours, axis=None), ours.shape))
    places = ((darkest_first + 0.5) * coarse / fine / _CELL_PX).astype(int)
    places = places[((places + 1) * fine * _CELL_PX <= extent).all(axis=1)]
    places = places[np.sort(np.unique(places, axis=0, return_index=True)[1])]
    # Ink and black padding are darkest but have no detail, so later places are tried as well.
    for start in range(0, len(places), max(_DETAIL_PLACES, len(places) // 16)):
        ours, theirs = map(_detail, read(fine, places[start:][:_DETAIL_PLACES]))
        # Compression wipes out faint detail, so the half with the most decides.
        least = max(_MIN_CONTRAST / 2, float(np.median(ours.std(axis=1))) - 1e-3)
        if len(correlations := _correlations(ours, theirs, least)):
            return bool(np.quantile(correlations, 0.25) >= _MIN_CORRELATION)
    return False


def spot_sketch(slide: Slide) -> Floats:
    """(16, 16) grey levels of a few small spots, which are quick to read from any slide."""
    _, fine = _steps_px(slide, max(slide.shape_px))
    return _blurred(_cells(slide, fine, _spots(np.array(slide.shape_px), fine)))


def overview_sketch(slide: Slide) -> Floats:
    """(16, 16) grey levels of the whole slide, for slides whose spots all fall on glass."""
    coarse, _ = _steps_px(slide, max(slide.shape_px))
    cells = _cells(slide, coarse, np.argwhere(np.ones((_CELLS_ACROSS, _CELLS_ACROSS))))
    return np.reshape(cells.mean(axis=(1, 2)), (_CELLS_ACROSS, _CELLS_ACROSS))


def _spots(extent_px: Floats, step_px: float) -> Ints:
    """16 cells, spread over the slide's own shape, or most would miss a narrow biopsy.

    That shape is rounded down, so that slides of nearly one size can reuse their samples.
    """
    span_px = 1.2 ** np.floor(np.log(extent_px) / np.log(1.2))
    return np.asarray(_SPOTS / _CELLS_ACROSS * span_px / (step_px * _CELL_PX), int)


def _steps_px(slide: Slide, longest_px: float) -> tuple[float, float]:
    """Level-0 pixels to one of the overview, and to one of a close look.

    They are powers of two, so that slides of nearly one size can reuse their samples.
    """
    coarse = max(1.0, 2.0 ** math.ceil(math.log2(longest_px / _CELL_PX / _CELLS_ACROSS)))
    fine = 2.0 ** round(math.log2(max(1, _DETAIL_UM / (slide.um_per_px or 0.5))))
    return coarse, min(coarse, fine)


def _scale(first: Sized, second: Sized) -> float | None:
    """Pixels of `second` to one of `first`, or None if their sizes rule out one scan."""
    if first.shape_px == second.shape_px:  # Whatever pixel sizes were typed for them.
        return 1.0
    scale = max(second.shape_px) / max(first.shape_px)
    by_pixel_size = first.um_per_px and second.um_per_px and first.um_per_px / second.um_per_px
    stated = by_pixel_size or 1.0
    if abs(stated - 1) < 0.02:
        scale = 1.0
    elif abs(scale / stated - 1) > 0.02:
        scale = stated
    excess = abs(np.multiply(first.shape_px, scale) - second.shape_px)
    return scale if max(excess) <= np.clip(max(second.shape_px) / 10, *_PADDING_PX) else None


def _cells(slide: Slide, step_px: float, cells: Ints) -> Floats:
    """The green channel, in which both stains are dark."""
    level = levels_resolving(slide, step_px)[0]
    return RECENT.get(
        (slide.version, "cells", step_px, cells.tobytes()),
        lambda: read_from_level(slide, level, step_px, _CELL_PX, *cells.T)[0][..., 1].copy(),
    ).astype(np.float32)


def _overview(slide: Slide, step_px: float) -> Floats:
    height, width = np.floor_divide(slide.shape_px, step_px).astype(int)
    rows, cols = height // _CELL_PX + 1, width // _CELL_PX + 1
    cells = _cells(slide, step_px, np.argwhere(np.ones((rows, cols))))
    joined = cells.reshape(rows, cols, _CELL_PX, _CELL_PX).swapaxes(1, 2)
    return joined.reshape(rows * _CELL_PX, -1)[:height, :width]


def _as_cells(overview: Floats) -> Floats:
    padded = np.pad(overview, [(0, -side % _CELL_PX) for side in overview.shape])
    return padded.reshape(-1, _CELL_PX, padded.shape[1] // _CELL_PX, _CELL_PX).swapaxes(1, 2)


def _look_alike(first: Floats, second: Floats, tolerance: float) -> bool:
    """Whether every pair of cells is the same, once blurred."""
    return bool(abs(_blurred(first - second)).mean(axis=1).max(initial=0) <= tolerance)


def _blurred(cells: Floats) -> Floats:
    """Each cell shrunk to 4 × 4 pixels, as a row."""
    side = _CELL_PX // 4
    return np.reshape(cells.reshape(-1, 4, side, 4, side).mean(axis=2).mean(axis=3), (-1, 16))


def _detail(cells: Floats) -> Floats:
    """What blurring takes out of each cell. Sections of one block share only the rest."""
    detail = cells - uniform_filter(cells, (1, 5, 5))
    return np.reshape(detail[:, 2:-2, 2:-2], (len(cells), (_CELL_PX - 4) ** 2))


def _correlations(ours: Floats, theirs: Floats, least_contrast: float) -> Floats:
    """Of each pair of cells in which ours has enough detail."""
    ours, theirs = (cells - cells.mean(axis=1, keepdims=True) for cells in (ours, theirs))
    contrast = ours.std(axis=1)
    correlations = (ours * theirs).mean(axis=1) / (contrast * theirs.std(axis=1)).clip(1e-6)
    return np.asarray(correlations[contrast >= least_contrast])
