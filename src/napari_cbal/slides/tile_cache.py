"""Keep tiles that are dear to make, within a budget shared by all slides."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from weakref import WeakValueDictionary

from napari_cbal.records.arrays import Pixels

FileVersion = tuple[Path, int, int, int]


def file_version(path: Path) -> FileVersion:
    """A key that changes when the file is replaced."""
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class TileCache:
    """Drops the least recently used tiles, but always keeps the newest."""

    def __init__(self, budget_bytes: int) -> None:
        self._free_bytes = budget_bytes
        self._tiles: OrderedDict[Hashable, Pixels] = OrderedDict()
        self._turns: WeakValueDictionary[Hashable, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Pixels]) -> Pixels:
        """The tile under `key`. Of several threads that miss it, only one calls `make`."""
        with self._lock:
            turn = self._turns.setdefault(key, threading.Lock())
        with turn:
            with self._lock:
                if key in self._tiles:
                    self._tiles.move_to_end(key)
                    return self._tiles[key]
            tile = make()
            with self._lock:
                self._tiles[key] = tile
                self._free_bytes -= tile.nbytes
                while self._free_bytes < 0 and len(self._tiles) > 1:
                    self._free_bytes += self._tiles.popitem(last=False)[1].nbytes
            return tile


# For what neighbouring reads want again: strips, plain pictures, tiles of large built levels.
RECENT = TileCache(256 * 2**20)
