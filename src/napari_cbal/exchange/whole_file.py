"""Writing a result so that a half-written file is never taken for a whole one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_cbal.records.errors import CbalError


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same name, which replaces `path` if the block succeeds."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".", path.parent) as folder:
            draft = Path(folder) / path.name
            yield draft
            draft.replace(path)
    except OSError as error:
        raise CbalError(
            f"{path} cannot be written ({error.strerror or error}). Choose a folder that you can "
            "write to and whose disk has room."
        ) from error
