"""Read the regions of a grid at the analysis resolution, by exact area averaging.

All cells share one lattice of output pixels that starts at the slide's origin. Each tile adds its
share to the cells that it touches and is then dropped, so memory follows the output alone.
"""

import math

import numpy as np
from numpy.typing import NDArray

from napari_cbal.core.arrays import Bools, Ints, Pixels
from napari_cbal.core.grid import Grid
from napari_cbal.runtime import pause
from napari_cbal.runtime.compiled import kernel
from napari_cbal.slides.formats.source import GLASS, CorruptTile, Level, ReadTile
from napari_cbal.slides.slide import Slide

# A 0.2527 µm scan has a level at 4.04 µm. Passing it over for 4 µm would decode 16 times as much.
_MAX_ENLARGEMENT = 1.02
# Sums hold darkness in 128ths of a grey level, so whatever no tile covers comes out as glass.
_FRACTION_BITS = 7
_MAX_DRIFT_PX = 0.05  # Pixel sizes are stored with few digits.
_SLIVER_PX = 1e-6


def read_regions(slide: Slide, grid: Grid, rows: Ints, cols: Ints) -> tuple[Pixels, Bools]:
    """Pixels (n, region_px, region_px, 3), and whether each region is free of corrupt tiles.

    Each pixel is the mean of exactly the area that it covers. Whatever lies past the slide's edge
    or was not scanned is glass. Only the tiles under the regions are decoded, each once.
    """
    step_px = grid.side_px(slide.require_analysable()) / grid.region_px
    level = levels_resolving(slide, step_px)[0]
    return read_from_level(slide, level, step_px, grid.region_px, rows, cols)


def levels_resolving(slide: Slide, step_px: float) -> list[Level]:
    """The stored levels that are fine enough for pixels of `step_px`, coarsest first."""
    limit = max(1, step_px * _MAX_ENLARGEMENT)
    return [level for level in reversed(slide.source.levels) if max(level.factors) <= limit]


def read_from_level(
    slide: Slide,
    level: Level,
    step_px: float,
    cell_px: int,
    rows: Ints,
    cols: Ints,
    *,
    keep: bool = False,
) -> tuple[Pixels, Bools]:
    """Cells of `cell_px` pixels a side, each pixel covering `step_px` pixels of level 0.

    With `keep`, the slide holds on to the decoded tiles for later reads.
    """
    step = step_px / level.factors[0], step_px / level.factors[1]
    with slide.reading(), level.reader() as decode:

        def read(row: int, col: int) -> Pixels | None:
            tile = slide.kept_tiles.get((level, row, col))
            if tile is None and (tile := decode(row, col)) is not None and keep:
                slide.kept_tiles.offer((level, row, col), tile)
            return tile

        return _read_cells(level, read, step, cell_px, np.asarray(rows, int), np.asarray(cols, int))


def _read_cells(
    level: Level, read: ReadTile, step: tuple[float, float], cell_px: int, rows: Ints, cols: Ints
) -> tuple[Pixels, Bools]:
    """Cells (n, cell_px, cell_px, 3), and whether each is free of corrupt tiles.

    `step` is the side of an output pixel in the level's pixels, along y and x.
    """
    shape = len(rows), cell_px, cell_px * 3
    readable = np.ones(len(rows), bool)
    if not len(rows):
        return np.empty((0, cell_px, cell_px, 3), np.uint8), readable
    matches = all(abs(s - 1) * n < _MAX_DRIFT_PX for s, n in zip(step, level.shape, strict=True))
    step = (1.0, 1.0) if matches else step
    corner = int(rows.min()), int(cols.min())
    slots = np.full((rows.max() - corner[0] + 1, cols.max() - corner[1] + 1), -1, np.int32)
    slots[rows - corner[0], cols - corner[1]] = np.arange(len(rows))
    top, bottom = _tile_span(rows, step[0] * cell_px, level.tile[0], level.shape[0])
    left, right = _tile_span(cols, step[1] * cell_px, level.tile[1], level.shape[1])

    pixels = np.empty(shape, np.uint8)
    if matches:
        pixels.fill(GLASS)
    else:
        sums = np.zeros(shape, np.uint16)
    for row, col in _touched_tiles(top, bottom, left, right):
        pause.wait_out()
        try:
            tile = read(row, col)
        except CorruptTile:
            readable &= ~((top <= row) & (row < bottom) & (left <= col) & (col < right))
            continue
        if tile is None:
            continue
        y, x = row * level.tile[0], col * level.tile[1]
        box = y, min(y + len(tile), level.shape[0]), x, min(x + tile.shape[1], level.shape[1])
        lines = tile.reshape(len(tile), -1)
        if matches:
            _copy_tile(lines, box, slots, corner, pixels)
        else:
            _add_tile(lines, box, step, slots, corner, sums)
    if not matches:
        _round_sums(sums.reshape(-1), pixels.reshape(-1))
    filled = slots[rows - corner[0], cols - corner[1]]
    if (filled != np.arange(len(rows))).any():  # A cell was asked for twice.
        pixels = pixels[filled]
    return pixels.reshape(-1, cell_px, cell_px, 3), readable


def _tile_span(cells: Ints, side_px: float, tile_px: int, length_px: int) -> tuple[Ints, Ints]:
    """Along one axis, the first tile under each cell and the one after the last."""
    start = np.clip(cells * side_px + _SLIVER_PX, 0, length_px)
    stop = np.clip((cells + 1) * side_px - _SLIVER_PX, 0, length_px)
    first = (start // tile_px).astype(int)
    return first, np.where(stop > start, np.ceil(stop / tile_px).astype(int), first)


def _touched_tiles(top: Ints, bottom: Ints, left: Ints, right: Ints) -> list[list[int]]:
    """The union of rectangles of tiles, in file order, by summing marks at their corners."""
    y, x = top.min(), left.min()
    marks = np.zeros((bottom.max() - y + 1, right.max() - x + 1), np.int64)
    for ys, xs, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
        np.add.at(marks, (ys - y, xs - x), sign)
    return list((np.argwhere(marks.cumsum(0).cumsum(1)) + np.array([y, x])).tolist())


@kernel(exact=True)
def _copy_tile(
    lines: Pixels,
    box: tuple[int, int, int, int],
    slots: Ints,
    corner: tuple[int, int],
    pixels: Pixels,
) -> None:
    top, bottom, left, right = box
    side = pixels.shape[1]
    for row in range(max(top // side, corner[0]), min(-(-bottom // side), corner[0] + len(slots))):
        end_col = min(-(-right // side), corner[1] + slots.shape[1])
        for col in range(max(left // side, corner[1]), end_col):
            slot = slots[row - corner[0], col - corner[1]]
            if slot < 0:
                continue
            x = max(left, col * side)
            count = np.uint64(3 * (min(right, (col + 1) * side) - x))
            # Unsigned indices spare numba a test for negative ones, and let the loop vectorise.
            source, target = np.uint64(3 * (x - left)), np.uint64(3 * (x - col * side))
            for y in range(max(top, row * side), min(bottom, (row + 1) * side)):
                line, out = lines[y - top], pixels[slot, y - row * side]
                for i in range(count):
                    out[target + i] = line[source + i]


@kernel(exact=True)
def _shares(
    start: int, stop: int, step: float, first: int, end: int
) -> tuple[NDArray[np.uint64], NDArray[np.float32]]:
    """For output pixels `first` to `end`: a run of source pixels, and the share of each.

    Runs are of one length and lie within `start` to `stop`, padded with shares of zero.
    """
    taps = min(math.ceil(step) + (step != math.floor(step)), stop - start)
    offsets = np.empty(end - first, np.uint64)
    shares = np.empty((end - first, taps), np.float32)
    for i in range(end - first):
        low, high = (first + i) * step, (first + i + 1) * step
        source = min(max(math.floor(low), start), stop - taps)
        offsets[i] = source - start
        for tap in range(taps):
            shares[i, tap] = max(0.0, min(high, source + tap + 1) - max(low, source + tap)) / step
    return offsets, shares


@kernel(exact=False)
def _add_tile(
    lines: Pixels,
    box: tuple[int, int, int, int],
    step: tuple[float, float],
    slots: Ints,
    corner: tuple[int, int],
    sums: NDArray[np.uint16],
) -> None:
    top, bottom, left, right = box
    side = sums.shape[1]
    y0 = max(math.floor(top / step[0]), corner[0] * side)
    y1 = min(math.ceil(bottom / step[0]), (corner[0] + slots.shape[0]) * side)
    x0 = max(math.floor(left / step[1]), corner[1] * side)
    x1 = min(math.ceil(right / step[1]), (corner[1] + slots.shape[1]) * side)
    if y1 <= y0 or x1 <= x0:
        return
    y_offsets, y_shares = _shares(top, bottom, step[0], y0, y1)
    x_offsets, x_shares = _shares(left, right, step[1], x0, x1)
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    taps = np.uint64(x_shares.shape[1])
    darkness = np.empty(three * (x_offsets[-1] + taps), np.float32)
    for y in range(y0, y1):
        # Only the stretch from the first wanted cell to the last is worked on.
        wanted, first, last = slots[y // side - corner[0]], x0 // side, (x1 - 1) // side
        while first <= last and wanted[first - corner[1]] < 0:
            first += 1
        if first > last:
            continue
        while wanted[last - corner[1]] < 0:
            last -= 1
        begin = three * x_offsets[max(x0, first * side) - x0]
        end = three * (x_offsets[min(x1, (last + 1) * side) - 1 - x0] + taps)
        darkness[begin:end] = 0
        for tap in range(y_shares.shape[1]):
            share = y_shares[y - y0, tap] * np.float32(1 << _FRACTION_BITS)
            if share > 0:
                line = lines[np.int64(y_offsets[y - y0]) + tap]
                for i in range(begin, end):
                    darkness[i] += share * (np.float32(GLASS) - np.float32(line[i]))
        for col in range(first, last + 1):
            slot = wanted[col - corner[1]]
            if slot < 0:
                continue
            out = sums[slot, y % side]
            for x in range(max(x0, col * side), min(x1, (col + 1) * side)):
                at, target = np.uint64(x - x0), three * np.uint64(x - col * side)
                source = three * x_offsets[at]
                red = green = blue = np.float32(0.5)
                for step_x in range(taps):
                    share = x_shares[at, step_x]
                    red += share * darkness[source]
                    green += share * darkness[source + one]
                    blue += share * darkness[source + two]
                    source += three
                out[target] += np.uint16(red)
                out[target + one] += np.uint16(green)
                out[target + two] += np.uint16(blue)


@kernel(exact=True)
def _round_sums(sums: NDArray[np.uint16], pixels: Pixels) -> None:
    for i in range(len(sums)):
        pixels[i] = GLASS - min(GLASS, (sums[i] + (1 << _FRACTION_BITS - 1)) >> _FRACTION_BITS)
