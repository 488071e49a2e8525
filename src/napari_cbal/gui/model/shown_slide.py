"""A slide that is ready to be drawn, and the cache through which its pixels reach the screen."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from napari_cbal.core.arrays import Ints, Pixels
from napari_cbal.core.grid import Grid, Region
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.project.results.interface import ResultMethods
from napari_cbal.runtime import pause
from napari_cbal.slides.formats.source import Level, ReadTile
from napari_cbal.slides.slide import LevelArray

THUMBNAIL_PX = 512
SLIDES_KEPT_OPEN = 24
_TILE_PX = 512
_TILE_CACHE_BYTES = 128 * 2**20

TileKey = tuple[Level, int, int]
"""A level, and the top and left of a square on it."""


class _Tiles(Level):
    """A level whose tiles come from `get_tile`."""

    tile = _TILE_PX, _TILE_PX

    def __init__(self, level: Level, get_tile: Callable[[TileKey], Pixels]) -> None:
        self.shape, self._level, self._get_tile = level.shape, level, get_tile

    @contextmanager
    def reader(self) -> Iterator[ReadTile]:
        yield self._read

    def _read(self, row: int, col: int) -> Pixels | None:
        with suppress(OSError):  # A file that has gone is drawn as glass.
            return self._get_tile((self._level, row * _TILE_PX, col * _TILE_PX))
        return None


class CachedLevel(LevelArray):
    """A level for the screen, read through a cache that workers fill.

    dask would not do: each slice walks the graph of the whole level, and napari's cache of
    its chunks grows to a quarter of the machine's memory.
    """

    def __init__(self, level: Level, cache: "TileCache") -> None:
        super().__init__(_Tiles(level, cache.read))
        self._source, self._cache = level, cache

    def prefetch(self, corners: Ints) -> None:
        """For a worker: read the tiles of a window, and stop between them for a frame."""
        rows, cols = (range(low - low % _TILE_PX, high + 1, _TILE_PX) for low, high in corners.T)
        for top, left in product(rows, cols):
            pause.wait_out()
            self._cache.read((self._source, top, left))

    def without_reading(self, key: Any, thumbnail: Pixels) -> tuple[Pixels, bool]:
        """A window, and whether it is sharp. The thumbnail stands in for tiles not yet read."""
        missing = []

        def tile_or_blur(tile: TileKey) -> Pixels:
            if (found := self._cache.find(tile)) is not None:
                return found
            missing.append(tile)
            rows, cols = (
                np.arange(start, min(start + _TILE_PX, side)) * small // side
                for start, side, small in zip(tile[1:], self.shape, thumbnail.shape, strict=False)
            )
            blur: Pixels = thumbnail.take(rows, 0).take(cols, 1)
            return blur

        return LevelArray(_Tiles(self._source, tile_or_blur))[key], not missing


class TileCache:
    """The tiles that were last used. Any thread."""

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._kept = LRUCache[TileKey, Pixels](_TILE_CACHE_BYTES, lambda tile: tile.nbytes)
        self.read = cached(self._kept, lambda tile: tile, condition=self._lock)(_read_tile)

    def find(self, tile: TileKey) -> Pixels | None:
        with self._lock:
            return self._kept.get(tile)


def _read_tile(tile: TileKey) -> Pixels:
    level, top, left = tile
    bottom, right = np.minimum((top + _TILE_PX, left + _TILE_PX), level.shape).tolist()
    return level.window(top, bottom, left, right)


@dataclass(frozen=True, eq=False)
class ShownSlide:
    source: ResultMethods
    """The project, or slides that a saved model has scored."""
    entry: SlideEntry
    grid: Grid
    levels: list[CachedLevel]
    thumbnail: Pixels
    smallest: Pixels
    """The thumbnail, or the coarsest level if that is nearly as small."""
    region: Region | None = None

    @property
    def side_px(self) -> float:
        return self.grid.side_px(self.entry.um_per_px)

    @property
    def grid_shape(self) -> tuple[int, int]:
        return self.grid.shape(self.entry.shape_px, self.entry.um_per_px)

    def window(
        self, centre_px: tuple[float, float], size: tuple[int, int], px_per_dot: float
    ) -> tuple[int, Ints]:
        """What fills `size` screen dots: the level that napari would choose, and corners on it."""
        shapes = np.array([level.shape[:2] for level in self.levels])
        shrinks = shapes[0] / shapes
        level = int(max(np.flatnonzero((shrinks < px_per_dot).all(axis=1)), default=0))
        reach = np.multiply(size, px_per_dot / 2) + 4 * shrinks[level]
        corners = np.array([centre_px - reach, centre_px + reach]) / shrinks[level]
        return level, np.clip(corners.astype(int), 0, shapes[level] - 1)

    def centre_px(self, region: Region) -> tuple[float, float]:
        return (region.row + 0.5) * self.side_px, (region.col + 0.5) * self.side_px


class OpenSlides:
    """The slides of one project that were last used, and their last tiles. Any thread."""

    def __init__(self, project: ResultMethods) -> None:
        self._project, self._lock = project, threading.Condition()
        self._slides = LRUCache[Hashable, ShownSlide](SLIDES_KEPT_OPEN)
        self._tiles = TileCache()
        self._open = cached(self._slides, self._key, condition=self._lock)(self._read)

    def if_open(self, name: str) -> ShownSlide | None:
        key = self._key(name)
        with self._lock:
            return self._slides.get(key)

    def open(self, name: str) -> ShownSlide:
        """For a worker: on a slide without a pyramid, the thumbnail builds the coarse levels."""
        return self._open(name)

    def _read(self, name: str) -> ShownSlide:
        project, slide = self._project, self._project.open_slide(name)
        levels = [CachedLevel(level, self._tiles) for level in slide.pyramid]
        thumbnail = slide.thumbnail(THUMBNAIL_PX)
        smallest = thumbnail if 2 * len(thumbnail) < levels[-1].shape[0] else levels[-1][:]
        return ShownSlide(project, project.slides[name], project.grid, levels, thumbnail, smallest)

    def _key(self, name: str) -> Hashable:
        entry = self._project.slides.get(name)
        where = entry and (entry.path, entry.fingerprint, entry.um_per_px)
        return name, where, self._project.grid
