"""A zarr array that is read and written one chunk at a time.

zarr can read it. Its own calls cost ten times the decoding of a small chunk, and a cohort has
hundreds of arrays, so the files are written here and chunks go straight through its codecs.
"""

import json
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numcodecs import CRC32C, Blosc
from numpy.typing import NDArray

_COMPRESSION = Blosc(cname="lz4", clevel=1, shuffle=Blosc.NOSHUFFLE)
_CHECKSUM = CRC32C(location="end")
_PAUSES_S = (0.01, 0.05, 0.25, 1.0)


@dataclass(frozen=True)
class ChunkedArray:
    folder: Path
    shape: tuple[int, ...]
    chunk_shape: tuple[int, ...]
    dtype: str
    fill: float

    def read(self, index: Sequence[int]) -> NDArray[Any] | None:
        """A chunk, or None if it is absent, cut short or altered."""
        try:
            data = _COMPRESSION.decode(_CHECKSUM.decode(self._file(index).read_bytes()))
            return np.frombuffer(data, self.dtype).reshape(self.chunk_shape).copy()
        except (OSError, ValueError, RuntimeError):
            return None

    def write(self, index: Sequence[int], chunk: NDArray[Any]) -> None:
        if not (metadata := self.folder / "zarr.json").exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            _write_whole(metadata, json.dumps(self._metadata(), default=int).encode())
        data = _COMPRESSION.encode(np.ascontiguousarray(chunk, self.dtype))
        _write_whole(self._file(index), _CHECKSUM.encode(data))

    def blank(self) -> NDArray[Any]:
        return np.full(self.chunk_shape, self.fill, self.dtype)

    def stored(self) -> list[tuple[int, ...]]:
        """The indices of the chunks that have been written."""
        return [tuple(map(int, file.name.split(".")[1:])) for file in self.folder.glob("c.*[0-9]")]

    def _file(self, index: Sequence[int]) -> Path:
        return self.folder / ".".join(map(str, ["c", *index]))

    def _metadata(self) -> dict[str, object]:
        dtype = np.dtype(self.dtype)
        blosc = {"cname": "lz4", "clevel": 1, "shuffle": "noshuffle", "blocksize": 0}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": dtype.name,
            "fill_value": "NaN" if np.isnan(self.fill) else self.fill,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunk_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "codecs": [
                {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "blosc", "configuration": {**blosc, "typesize": dtype.itemsize}},
                {"name": "crc32c"},
            ],
        }


def _write_whole(file: Path, data: bytes) -> None:
    """The file is replaced in one move, so other threads and workers never see half of it."""
    draft = file.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        draft.write_bytes(data)
        _replace(draft, file)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, file: Path) -> Path:
    """Windows refuses for as long as another thread, worker or virus scanner reads either file."""
    for pause_s in _PAUSES_S:
        with suppress(PermissionError):
            return draft.replace(file)
        time.sleep(pause_s)
    return draft.replace(file)
