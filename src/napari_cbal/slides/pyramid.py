"""The pyramid that is shown: a file's levels, and those it lacks."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from napari_cbal.records.arrays import Pixels
from napari_cbal.slides.source import Level, ReadTile, Source
from napari_cbal.slides.tile_cache import RECENT, TileCache

MAX_COARSEST_PX = 2048  # napari reads the coarsest level whole, into one texture.
_SHRINK = 4
_MAX_GAP = 8.5  # Between stored levels further apart, a view would decode too much.
_BUILT = TileCache(384 * 2**20)
_MAX_KEPT_PX = 90_000_000  # A larger level would push the coarser ones out of the cache.


class BuiltLevel(Level):
    """A level averaged from a finer one, a tile at a time as tiles are asked for."""

    def __init__(self, finer: Level, key: Hashable) -> None:
        self.shape = max(1, finer.shape[0] // _SHRINK), max(1, finer.shape[1] // _SHRINK)
        # Squares would decode each strip of the finer level once for every square along it.
        in_strips = finer.tile[1] >= finer.shape[1]
        self.tile = (16, self.shape[1]) if in_strips else (256, 256)
        self._finer, self._key = finer, key

    @contextmanager
    def reader(self) -> Iterator[ReadTile]:
        yield self._read

    def _read(self, row: int, col: int) -> Pixels:
        cache = _BUILT if self.shape[0] * self.shape[1] <= _MAX_KEPT_PX else RECENT
        return cache.get((self._key, self.shape, row, col), lambda: self._build(row, col))

    def _build(self, row: int, col: int) -> Pixels:
        tall, wide = (side * _SHRINK for side in self.tile)
        height, width = self._finer.shape
        top, left = row * tall, col * wide
        finer = self._finer.window(top, min(top + tall, height), left, min(left + wide, width))
        return np.array(Image.fromarray(finer).reduce(_SHRINK))


def complete_pyramid(source: Source, key: Hashable) -> list[tuple[Level, float]]:
    """Levels and their downsamples. `key` names the file's contents, for the cache."""
    pyramid: list[tuple[Level, float]] = []

    def extend() -> None:
        finer, downsample = pyramid[-1]
        pyramid.append((BuiltLevel(finer, key), downsample * _SHRINK))

    for level in source.levels:
        downsample = sum(source.factors(level)) / 2
        while pyramid and downsample / pyramid[-1][1] > _MAX_GAP:
            extend()
        pyramid.append((level, downsample))
    while max(pyramid[-1][0].shape) > MAX_COARSEST_PX:
        extend()
    return pyramid
