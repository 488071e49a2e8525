"""Identify a slide by a sample of its bytes."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from napari_cbal.runtime import pause
from napari_cbal.slides.formats.dicom import dicom_series
from napari_cbal.slides.formats.layouts import (
    is_mirax_data,
    is_ome_zarr,
    series_of,
    visible,
    vsi_frames,
)
from napari_cbal.slides.formats.source import unreachable

_BLOCK_BYTES = 4096
_BLOCKS = 128
_TREE_FILES = 64
_NOT_PIXELS = ("labels", "Thumbs.db", "desktop.ini")


def fingerprint(path: str | os.PathLike[str], scene: int | None = None) -> str:
    """A quick digest of a slide's contents that survives renaming, moving and copying."""
    path = Path(path)
    try:
        if path.is_dir() and is_ome_zarr(path):
            samples = list(_tree_samples(path, _TREE_FILES))
        else:
            files = _files_of(path)
            samples = sorted(_sample(file, max(8, _BLOCKS // len(files))) for file in files)
    except OSError as error:
        raise unreachable(path, error) from error
    digest = _hex(b"".join(samples))
    return digest if scene is None else _hex(f"{digest} {scene}".encode())


def _files_of(path: Path) -> list[Path]:
    if path.is_dir():
        return [file for files in dicom_series(visible(path)) for file in files]
    if path.suffix.lower() == ".dcm":
        return series_of(path)
    if path.suffix.lower() == ".mrxs" and is_mirax_data(data := path.with_suffix("")):
        return [path, *(file for file in visible(data) if file.suffix.lower() == ".dat")]
    return [path, *vsi_frames(path)]


def _hex(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _sample(path: Path, blocks: int) -> bytes:
    """Hash the size and evenly spread blocks, from the first byte to the last."""
    pause.wait_out()
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(str(size).encode())
        blocks = min(blocks, -(-size // _BLOCK_BYTES))
        for block in range(blocks):
            file.seek(max(0, size - _BLOCK_BYTES) * block // max(1, blocks - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.digest()


def _tree_samples(folder: Path, files: int) -> Iterator[bytes]:
    """Samples of a Zarr folder, without listing every one of its chunks."""
    entries = sorted(
        (entry for entry in os.scandir(folder) if _holds_pixels(entry.name)), key=lambda e: e.name
    )
    yield "/".join(entry.name for entry in entries).encode()
    count = min(files, len(entries))
    for index in range(count):
        entry = entries[(2 * index + 1) * len(entries) // (2 * count)]
        if entry.is_dir():
            yield from _tree_samples(Path(entry), max(2, files // count))
        else:
            yield _sample(Path(entry), max(8, 2 * files // count))


def _holds_pixels(name: str) -> bool:
    """Other programs add labels and edit attributes without making it another slide."""
    return not (name.startswith(".") or name.endswith(".json") or name in _NOT_PIXELS)
