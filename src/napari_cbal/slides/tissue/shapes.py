"""Growing, shrinking and sorting the shapes in a mask.

SciPy's binary morphology would cost more than the features do, so these have kernels of their own.
"""

from typing import TypeVar

import numpy as np

from napari_cbal.core.arrays import Bools, Ints, Pixels
from napari_cbal.runtime.compiled import kernel

Plane = TypeVar("Plane", Bools, Pixels)


def grown(mask: Plane, reach: int) -> Plane:
    """Dilation: the greatest value in a square that reaches `reach` samples each way."""
    return _spread(np.ascontiguousarray(mask).view(np.uint8), reach, 0).view(mask.dtype)


def shrunk(mask: Bools, reach: int) -> Bools:
    """Erosion. The mask is taken to go on past the picture's edge."""
    return _spread(np.ascontiguousarray(mask).view(np.uint8), reach, 1).view(bool)


@kernel(exact=True)
def _spread(plane: Pixels, reach: int, flip: int) -> Pixels:
    """Each pass takes the greatest of 3 × 3 spaced samples, which triples the square's side.

    With `flip` 1, a mask's gaps spread instead.
    """
    (height, width), bit, done = plane.shape, np.uint8(flip), 0
    while done < reach:
        step = min(2 * done + 1, reach - done)
        wider, line = np.empty_like(plane), np.empty(width + 2 * step, np.uint8)
        middle, right = line[step:], line[2 * step :]
        for y in range(height):
            above, here, below = plane[max(y - step, 0)], plane[y], plane[min(y + step, height - 1)]
            for x in range(width):
                middle[x] = max(
                    np.uint8(above[x] ^ bit), np.uint8(here[x] ^ bit), np.uint8(below[x] ^ bit)
                )
            for x in range(step):
                line[x], middle[width + x] = middle[0], middle[width - 1]
            out = wider[y]
            for x in range(width):
                out[x] = max(line[x], middle[x], right[x]) ^ bit
        plane, done = wider, done + step
    return plane


def solid(mask: Bools, reach: int) -> Bools:
    """Opening: the parts that are over twice `reach` wide."""
    core = shrunk(mask, reach)
    return grown(core, reach) if core.any() else core


def filled(mask: Bools, reach: int) -> Bools:
    """Closing: with the gaps that are up to twice `reach` wide, but not those to the edge."""
    padded, inside = np.zeros(np.add(mask.shape, 2 * reach), bool), slice(reach, -reach)
    padded[inside, inside] = mask
    return shrunk(grown(padded, reach), reach)[inside, inside].copy()


def joined(mask: Bools, seeds: Bools) -> Bools:
    """The pieces of `mask` that hold a seed."""
    seeds = seeds & mask
    if not seeds.any():
        return seeds
    rest = mask.copy()
    _take_pieces(rest, np.flatnonzero(seeds), int(np.count_nonzero(mask)))
    return mask & ~rest


def strokes(mask: Bools, length: int, slenderness: float = 0, width: float = np.inf) -> Bools:
    """The pieces that are at least `length` across, and on average at most `width` wide.

    They are also `slenderness` times as long as wide. The width is the area over the diagonal of
    the box, so a closed loop seems twice as wide.
    """
    if not mask.any():
        return mask
    seeds = np.flatnonzero(mask)
    places, is_first = _take_pieces(mask.copy(), seeds, len(seeds))
    starts = np.flatnonzero(is_first)
    boxes = np.maximum.reduceat(places, starts, 1) - np.minimum.reduceat(places, starts, 1) + 1
    across, areas = np.hypot(*boxes), np.diff(starts, append=len(seeds))
    wide = areas / across
    chosen = (across >= np.maximum(length, slenderness * wide)) & (wide <= width)
    found = np.zeros_like(mask)
    found[*places[:, chosen.repeat(areas)]] = True
    return found


@kernel(exact=True)
def _take_pieces(mask: Bools, seeds: Ints, room: int) -> tuple[Ints, Bools]:
    """Clear the pieces that hold a seed. Returns their (y, x), and where each piece begins.

    Unlike labelling, it costs nothing where the mask is empty, as it is on most of a slide.
    """
    height, width = mask.shape
    places, is_first = np.empty((2, room), np.int32), np.zeros(room, np.bool_)
    done = count = 0
    for seed in seeds:
        y, x = divmod(seed, width)
        if mask[y, x]:
            mask[y, x], is_first[count] = False, True
            places[0, count], places[1, count] = y, x
            count += 1
        while done < count:
            for y in range(max(places[0, done] - 1, 0), min(places[0, done] + 2, height)):
                for x in range(max(places[1, done] - 1, 0), min(places[1, done] + 2, width)):
                    if mask[y, x]:
                        mask[y, x] = False
                        places[0, count], places[1, count] = y, x
                        count += 1
            done += 1
    return places, is_first
