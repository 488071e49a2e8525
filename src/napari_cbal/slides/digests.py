"""Digests of large files and folders from a sample of their bytes."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

_BLOCK_BYTES = 4096
_BLOCKS = 128
_TREE_FILES = 64
_NOT_PIXELS = ("labels", "Thumbs.db", "desktop.ini")


def digest_files(paths: list[Path]) -> str:
    """A digest of some files that depends on neither their names nor their order."""
    blocks = max(8, _BLOCKS // max(1, len(paths)))
    return _hex(sorted(_sample(path, blocks) for path in paths))


def digest_tree(folder: Path) -> str:
    """A digest of a Zarr folder, without listing every one of its chunks."""
    return _hex(list(_tree_samples(folder, _TREE_FILES)))


def _hex(parts: list[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32]


def _sample(path: Path, blocks: int) -> bytes:
    """Hash the size and evenly spread blocks, from the first byte to the last."""
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        digest = hashlib.sha256(str(size).encode())
        blocks = min(blocks, -(-size // _BLOCK_BYTES))
        for block in range(blocks):
            file.seek(max(0, size - _BLOCK_BYTES) * block // max(1, blocks - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.digest()


def _tree_samples(folder: Path, files: int) -> Iterator[bytes]:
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
