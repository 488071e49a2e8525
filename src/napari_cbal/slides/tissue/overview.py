"""Read a whole slide once, coarsely, and keep what tells tissue from glass and artefacts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import isqrt

import numpy as np

from napari_cbal.core.arrays import Bools, Floats, Ints, Pixels
from napari_cbal.core.grid import Grid
from napari_cbal.runtime.compiled import kernel
from napari_cbal.slides.regions import levels_resolving, read_from_level
from napari_cbal.slides.slide import Slide

# Whatever is not even glass is read at half of this, which shows blur and the membranes of fat.
_SAMPLE_UM = 17
_MIN_SAMPLES = 6  # along a region's side
_MAX_SAMPLES = 2**24  # on a slide. That is 48 cm², past which the samples grow instead.
_BLOCK_PX = 1536
_EVEN = 3  # The widest range of grey levels in a region of even glass.


@dataclass(frozen=True, eq=False)
class Overview:
    """A small picture of a slide, in which each region is `side` by `side` samples."""

    colour: Pixels
    """(3, y, x): red, green and blue."""
    detail: Pixels
    """(y, x): by how many grey levels a fine line or dot in the sample is darker than its sides."""
    roughness: Floats
    """(2, rows, columns): each region's mean change of slope over half a sample, and over one."""
    unread: Bools
    """(rows, columns): the regions that are corrupt at every level."""
    side: int
    sample_um: float

    def samples(self, length_um: float) -> int:
        """A length in whole samples, and at least one."""
        return max(1, round(length_um / self.sample_um))

    def totals(self, plane: Bools) -> Ints:
        """How many of each region's samples are set."""
        return _totals(np.ascontiguousarray(plane).view(np.uint8), self.side)

    def shares(self, plane: Bools) -> Floats:
        """The part of each region's samples that are set."""
        return self.totals(plane) / np.float32(self.side**2)

    def enlarged(self, regions: Bools) -> Bools:
        """Each region's value in all of its samples."""
        return regions.repeat(self.side, axis=1).repeat(self.side, axis=0)


def read_overview(slide: Slide, grid: Grid) -> Overview:
    """Read the coarsest levels that are fine enough. Finer ones stand in for corrupt tiles."""
    um_per_px = slide.require_analysable()
    shape = grid.shape(slide.shape_px, um_per_px)
    side = int(np.clip(round(grid.region_um / _SAMPLE_UM), _MIN_SAMPLES, 128))
    side = min(side, max(3, isqrt(_MAX_SAMPLES // (shape[0] * shape[1]))))
    step_px = grid.side_px(um_per_px) / side
    colour = np.empty((3, shape[0] * side, shape[1] * side), np.uint8)
    detail = np.zeros(colour.shape[1:], np.uint8)
    roughness = np.zeros((2, *shape), np.float32)
    unread = np.ones(shape, bool)
    coarse, levels = levels_resolving(slide, step_px)[0], levels_resolving(slide, step_px / 2)
    if coarse is not levels[0]:  # Most of a slide is even glass, which needs no closer look.
        for cells in _blocks(unread, side):
            pixels, readable = read_from_level(slide, coarse, step_px, side, *cells)
            unread[cells] = ~(_copy(pixels, *cells, colour) & readable)
    for level in levels:
        for cells in _blocks(unread, 2 * side):
            pixels, readable = read_from_level(
                slide, level, step_px / 2, 2 * side, *cells, keep=True
            )
            grey = np.empty(pixels.shape[1:3], np.int32)
            _summarise(pixels, *cells, grey, colour, detail, roughness)
            unread[cells] = ~readable
    return Overview(colour, detail, roughness, unread, side, grid.region_um / side)


def _blocks(wanted: Bools, region_px: int) -> Iterator[tuple[Ints, Ints]]:
    """The rows and columns of the wanted regions, a square at a time."""
    block = _BLOCK_PX // region_px
    for top, left in product(range(0, wanted.shape[0], block), range(0, wanted.shape[1], block)):
        rows, cols = np.nonzero(wanted[top : top + block, left : left + block])
        if len(rows):
            yield rows + top, cols + left


@kernel(exact=True)
def _totals(plane: Pixels, side: int) -> Ints:
    totals = np.zeros((len(plane) // side, plane.shape[1] // side), np.int32)
    for row in range(len(totals)):
        columns = np.zeros(plane.shape[1], np.uint8)
        for line in plane[row * side : (row + 1) * side]:
            for x in range(len(line)):
                columns[x] += line[x]
        for col, part in enumerate(columns.reshape(-1, side)):
            totals[row, col] = part.sum()
    return totals


@kernel(exact=True)
def _copy(pixels: Pixels, rows: Ints, cols: Ints, colour: Pixels) -> Bools:
    """Put regions into the picture, and say which of them are even within their outer ring."""
    side, even = pixels.shape[1], np.empty(len(pixels), np.bool_)
    for region in range(len(pixels)):
        cell, lowest, highest = pixels[region], 255, 0
        # Unsigned indices spare numba a test for negative ones.
        top, left = np.uint64(rows[region] * side), np.uint64(cols[region] * side)
        for y in range(np.uint64(side)):
            for x in range(np.uint64(side)):
                for c in range(3):
                    colour[c, top + y, left + x] = cell[y, x, c]
        for y in range(1, side - 1):
            for x in range(1, side - 1):
                lowest, highest = min(lowest, cell[y, x, 1]), max(highest, cell[y, x, 1])
        even[region] = highest - lowest <= _EVEN
    return even


@kernel(exact=True)
def _summarise(
    pixels: Pixels,
    rows: Ints,
    cols: Ints,
    grey: Ints,
    colour: Pixels,
    detail: Pixels,
    roughness: Floats,
) -> None:
    size = pixels.shape[1]
    side = size // 2
    for region in range(len(pixels)):
        cell, top, left = pixels[region], rows[region] * side, cols[region] * side
        # JPEG keeps brightness sharp but smears colour, so structure is measured in grey.
        lowest, highest = 255, 0
        for y in range(size):
            for x in range(size):
                value = (77 * cell[y, x, 0] + 150 * cell[y, x, 1] + 29 * cell[y, x, 2] + 128) >> 8
                grey[y, x] = value
                lowest, highest = min(lowest, value), max(highest, value)
        for y in range(side):
            for x in range(side):
                detail[top + y, left + x] = 0
                for c in range(3):
                    total = cell[2 * y, 2 * x, c] + cell[2 * y, 2 * x + 1, c] + 2
                    total += cell[2 * y + 1, 2 * x, c] + cell[2 * y + 1, 2 * x + 1, c]
                    colour[c, top + y, left + x] = total >> 2
        near = far = 0
        if highest - lowest > _EVEN:
            # The outer ring is left out: neighbours bleed into it on a coarse, compressed level.
            for y in range(1, size - 1):
                up, down = max(y - 2, 0), min(y + 2, size - 1)
                for x in range(1, size - 1):
                    own = grey[y, x]
                    west, east = grey[y, max(x - 2, 0)], grey[y, min(x + 2, size - 1)]
                    north, south = grey[up, x], grey[down, x]
                    depth = max(min(west, east), min(north, south)) - own
                    at = top + (y >> 1), left + (x >> 1)
                    detail[at] = max(detail[at], depth)
                    near += abs(grey[y, x - 1] + grey[y, x + 1] - 2 * own)
                    near += abs(grey[y - 1, x] + grey[y + 1, x] - 2 * own)
                    far += abs(west + east - 2 * own) + abs(north + south - 2 * own)
        roughness[0, rows[region], cols[region]] = near / (2 * (size - 2) ** 2)
        roughness[1, rows[region], cols[region]] = far / (2 * (size - 2) ** 2)
