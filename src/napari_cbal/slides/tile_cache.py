"""Keep tiles that are slow to make. Slides share the large budgets, however many are open."""

from collections.abc import Hashable
from pathlib import Path

from napari_cbal.core.arrays import Pixels
from napari_cbal.runtime.recent_cache import RecentCache

FileVersion = tuple[Path, *tuple[int | None, ...]]


def file_version(path: Path) -> FileVersion:
    """A key that changes when the file is replaced."""
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class TileCache(RecentCache[Pixels]):
    def __init__(self, budget_bytes: int) -> None:
        super().__init__(budget_bytes, lambda tile: tile.nbytes)


class KeptTiles(dict[Hashable, Pixels]):
    """The tiles in which one open slide's tissue was found, for the features that follow.

    When it is full it keeps what it has: the features read in the same order, and would miss
    every tile if the oldest made way.
    """

    _room_bytes = 64 * 2**20

    def offer(self, key: Hashable, tile: Pixels) -> None:
        if tile.nbytes <= self._room_bytes:
            self._room_bytes -= tile.nbytes
            self[key] = tile


# For what neighbouring reads want again: strips, plain pictures, tiles of large built levels.
RECENT = TileCache(256 * 2**20)
# For the coarse levels that a file lacks. Making one again would read the whole slide.
BUILT = TileCache(384 * 2**20)
