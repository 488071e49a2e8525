"""Tissue masks and features in zarr. Anything here can be deleted and rebuilt from the slides."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from napari_cbal.records.arrays import Floats, Ints, Pixels
from napari_cbal.records.errors import ProjectError
from napari_cbal.records.region_ids import pack

BLOCK = 16  # Side of a chunk in regions: small, since the loop reads a few from many slides.
GLASS, TISSUE, UNREADABLE = range(3)
Area = tuple[slice, slice]

# What zarr and its codecs raise for a missing, truncated or altered file.
_DAMAGE = (OSError, ValueError, RuntimeError, KeyError, TypeError)


def cache_folder(project_folder: Path, *key: object) -> Path:
    """Where a slide's cache lives, given everything that its tissue mask depends on."""
    return project_folder / "cache" / hashlib.sha256(repr(key).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class SlideCache:
    """One slide on one grid, with one extractor. Workers may write different blocks at once."""

    folder: Path
    features: str
    shape: tuple[int, int, int]
    """Rows, columns and features."""

    def read_tissue(self) -> Pixels | None:
        """GLASS, TISSUE or UNREADABLE for each cell; None if it has to be made."""
        try:
            stored = np.asarray(zarr.open_array(self.folder / "tissue", mode="r")[:])
        except _DAMAGE:
            return None
        return stored if stored.shape == self.shape[:2] and stored.max() <= UNREADABLE else None

    def write_tissue(self, states: Pixels) -> None:
        with _explained(self.folder):
            # A lost chunk reads as the fill value, which must not look like glass.
            _create(self.folder / "tissue", states.shape, states.shape, "uint8", 255)[:] = states

    @property
    def is_complete(self) -> bool:
        return self._marker.exists()

    def mark_complete(self) -> None:
        with _explained(self.folder):
            self._marker.touch()

    def prepare(self) -> set[tuple[int, int]]:
        """Make sure that blocks can be written, and list those that already are."""
        with _explained(self.folder):
            try:
                _open.__wrapped__(self._path, self.shape)
            except _DAMAGE:
                chunks = (BLOCK, BLOCK, self.shape[2])
                _create(self._path, self.shape, chunks, "float32", np.nan)
            names = (chunk.name.split(".") for chunk in self._path.glob("c.*.0"))
            return {(int(row), int(col)) for _, row, col, _ in names}

    def read(self, rows: Ints, cols: Ints) -> Floats:
        """Features of some cells. NaN stands for whatever is absent or damaged."""
        vectors = np.empty((len(rows), self.shape[2]), np.float32)
        for area, members, cells in _runs_of_blocks(rows, cols):
            vectors[members] = self._window(area)[cells]
        return vectors

    def add(self, rows: Ints, cols: Ints, vectors: Floats, *, to_new_blocks: bool = False) -> None:
        """Store features. zarr replaces each file in one move, so none is left half written."""
        for area, members, cells in _runs_of_blocks(rows, cols):
            window = self._blank(area) if to_new_blocks else self._window(area)
            window[cells] = vectors[members]
            with _explained(self.folder):
                _open(self._path, self.shape)[area] = window

    def _window(self, area: Area) -> Floats:
        try:
            return np.asarray(_open(self._path, self.shape)[area])
        except _DAMAGE:
            return self._blank(area)

    def _blank(self, area: Area) -> Floats:
        height, width = len(range(self.shape[0])[area[0]]), len(range(self.shape[1])[area[1]])
        return np.full((height, width, self.shape[2]), np.nan, np.float32)

    @property
    def _path(self) -> Path:
        return self.folder / self.features

    @property
    def _marker(self) -> Path:
        return self.folder / f"{self.features}.complete"


def block_of(rows: Ints, cols: Ints) -> Ints:
    """A number for each cell's block. Blocks that are side by side differ by 1."""
    return pack(0, rows // BLOCK, cols // BLOCK)


def _runs_of_blocks(rows: Ints, cols: Ints) -> Iterator[tuple[Area, Ints, tuple[Ints, Ints]]]:
    """Windows of blocks that are side by side, since each call to zarr is slow to start.

    With each come the positions of the cells that lie in it, and where in it they lie.
    """
    if not len(rows):
        return
    blocks = block_of(rows, cols)
    order = np.argsort(blocks, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(blocks[order]) > 1) + 1):
        top, left, last = (
            int(cell) // BLOCK * BLOCK for cell in (rows[members[0]], *cols[members[[0, -1]]])
        )
        area = slice(top, top + BLOCK), slice(left, last + BLOCK)
        yield area, members, (rows[members] - top, cols[members] - left)


@lru_cache(maxsize=4096)
def _open(path: Path, shape: tuple[int, int, int]) -> zarr.Array[Any]:
    array = zarr.open_array(path, mode="r+")
    if array.shape != shape:
        raise ValueError(f"{path} has shape {array.shape}, not {shape}")
    return array


def _create(
    path: Path, shape: tuple[int, ...], chunks: tuple[int, ...], dtype: str, fill: float
) -> zarr.Array[Any]:
    return zarr.create_array(
        path,
        shape=shape,
        chunks=chunks,
        dtype=dtype,
        fill_value=fill,
        compressors=[BloscCodec(cname="lz4", clevel=1, shuffle="noshuffle"), Crc32cCodec()],
        chunk_key_encoding={"name": "default", "separator": "."},
        overwrite=True,
    )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ProjectError(
            f"Features could not be stored in {folder} ({error}). Check that the folder is "
            "writable and that its disk has room, then extract again: finished work is kept."
        ) from error
