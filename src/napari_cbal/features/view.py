"""How a feature set looks at a region: at which size and scale, and in which colours."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from napari_cbal.core.arrays import Bools, Ints, Pixels
from napari_cbal.core.grid import MIN_REGION_PX, Grid
from napari_cbal.features.kernels.smoothing import softened
from napari_cbal.slides.regions import levels_resolving, read_from_level, read_regions
from napari_cbal.slides.slide import Slide
from napari_cbal.slides.tissue.colour import in_standard_colours, is_faded

_RIM = 0.1  # A region may be this much wider than its windows, in windows, before it gets another.
_CELL_PX = 32
# Standard colours strengthen a faded slide's JPEG noise along with its stain. In pixels this coarse
# the noise has the size of nuclei, and would be taken for them.
_COARSE_PIXEL_UM = 3


@dataclass(frozen=True)
class View:
    """By default, the whole region at the grid's analysis pixel."""

    size_px: int | None = None
    """The side of an image. Alone, it means the whole region at that size."""
    um_per_px: float | None = None
    """With `size_px` it makes a window: one around a small region, several across a large one."""
    standard_colours: bool = False
    """Whether the slide is first brought to the same white and strength of stain as all others."""

    def image_px(self, grid: Grid) -> int:
        whole_px = round(grid.region_um / (self.um_per_px or grid.um_per_px))
        return self.size_px or max(whole_px, MIN_REGION_PX)

    def windows_across(self, grid: Grid) -> int:
        return max(1, math.ceil(grid.region_um / self._window_um - _RIM)) if self._window_um else 1

    def read(self, slide: Slide, grid: Grid, rows: Ints, cols: Ints) -> tuple[Pixels, Bools]:
        """The images of the regions that are free of corrupt tiles, and which those are."""
        pixels, readable = self._as_scanned(slide, grid, rows, cols)
        if self.standard_colours:
            pixels = in_standard_colours(slide, grid, pixels)
            if (self._window_um or grid.region_um) / pixels.shape[1] > _COARSE_PIXEL_UM:
                pixels = softened(pixels)
                pixels = _with_softer_hues(pixels) if is_faded(slide, grid) else pixels
        return resized(pixels, self.image_px(grid)), readable

    @property
    def _window_um(self) -> float:
        """Zero without windows."""
        return (self.size_px or 0) * (self.um_per_px or 0)

    def _as_scanned(self, slide: Slide, grid: Grid, rows: Ints, cols: Ints) -> tuple[Pixels, Bools]:
        if self.size_px is None and self.um_per_px is None:
            pixels, readable = read_regions(slide, grid, rows, cols)
            return pixels[readable], readable
        scan_um, image_px = slide.require_analysable(), self.image_px(grid)
        window_um = self._window_um
        image_um = window_um or grid.region_um
        # Pixels that the scan lacks are left to a smooth enlargement.
        read_px = max(min(image_px, round(image_um / scan_um)), MIN_REGION_PX)
        step_px = image_um / read_px / scan_um
        if window_um:
            across = self.windows_across(grid)
            middles = (np.indices((across, across)).reshape(2, 1, -1) + 0.5) / across
            places = (np.array([rows, cols])[:, :, None] + middles) * grid.region_um / window_um
            tops, lefts = ((places - 0.5) * read_px).round().astype(np.int64).reshape(2, -1)
            pixels, readable = _read_windows(slide, step_px, read_px, tops, lefts)
            readable = np.asarray(readable.reshape(len(rows), -1).all(axis=1))
            return pixels[readable.repeat(across**2)], readable
        level = levels_resolving(slide, step_px)[0]
        pixels, readable = read_from_level(slide, level, step_px, read_px, rows, cols)
        return pixels[readable], readable


def resized(pixels: Pixels, side_px: int) -> Pixels:
    if pixels.shape[1] == side_px:
        return np.ascontiguousarray(pixels)
    size, smooth = (side_px, side_px), Image.Resampling.BICUBIC
    images = [Image.fromarray(image).resize(size, smooth) for image in pixels]
    return np.array(images, np.uint8).reshape(-1, *size, 3)


def _with_softer_hues(pixels: Pixels) -> Pixels:
    """JPEG keeps faint hues worst of all, so they are blurred further. Brightness stays."""
    blurred = softened(softened(pixels))
    lost = (pixels.astype(np.float32) - blurred).mean(axis=-1, keepdims=True)
    return np.asarray(np.rint(blurred + lost).clip(0, 255), np.uint8)


def _read_windows(
    slide: Slide, step_px: float, side_px: int, tops: Ints, lefts: Ints
) -> tuple[Pixels, Bools]:
    """Squares that start at any pixel, cut from mosaics of the cells that slides are read in."""
    count, span = len(tops), np.arange(side_px // _CELL_PX + 2)
    rows, cols = np.broadcast_arrays(
        (tops[:, None] // _CELL_PX + span)[:, :, None], (lefts[:, None] // _CELL_PX + span)[:, None]
    )
    level = levels_resolving(slide, step_px)[0]
    cells, readable = read_from_level(slide, level, step_px, _CELL_PX, rows.ravel(), cols.ravel())
    mosaics = cells.reshape(*rows.shape, *cells.shape[1:]).swapaxes(2, 3)
    mosaics = mosaics.reshape(count, -1, len(span) * _CELL_PX, 3)
    corners = zip(mosaics, tops % _CELL_PX, lefts % _CELL_PX, strict=True)
    windows = [mosaic[y : y + side_px, x : x + side_px] for mosaic, y, x in corners]
    return np.array(windows), np.asarray(readable.reshape(count, -1).all(axis=1))
