"""A trained model as a zip of one JSON header and plain arrays. Reading it runs no code."""

import io
import json
import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from napari_cbal.core.calls import DEFAULT_THRESHOLD
from napari_cbal.core.errors import ModelFileError
from napari_cbal.core.grid import Grid
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.exchange.limits import MAX_BYTES, TooLarge, open_zip
from napari_cbal.exchange.models.saved_features import SavedFeatures
from napari_cbal.learning.familiarity import Familiar
from napari_cbal.learning.models.model import Model
from napari_cbal.learning.models.registry import STORED_MODELS

FORMAT = "napari-cbal model"
VERSION = 2
MAX_HEADER_BYTES = 4 * 2**20
MAX_CLASSES = 1_000
_HEADER = "model.json"


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A model with all that is needed to score a new slide, and nothing about the old ones."""

    model: Model
    classes: tuple[str, ...]
    grid: Grid
    features: SavedFeatures
    threshold: float = DEFAULT_THRESHOLD
    mask_version: int = SlideEntry.mask_version
    """The tissue detector of the slides that it was taught on."""
    familiar: Familiar | None = None
    """What the tissue that it was taught on looks like, as averages of its features."""


class _Header(BaseModel):
    format: str = FORMAT
    version: int = VERSION
    kind: str
    classes: tuple[str, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    grid: dict[str, float]
    features: SavedFeatures
    threshold: float = Field(default=DEFAULT_THRESHOLD, ge=0, le=1)
    mask_version: int | None = Field(default=2, ge=2, le=SlideEntry.mask_version)


def model_to_bytes(saved: ModelFile) -> bytes:
    """The same model always gives the same bytes."""
    kind, arrays = saved.model.to_arrays()
    arrays |= saved.familiar.to_arrays() if saved.familiar else {}
    header = _Header(
        kind=kind,
        classes=saved.classes,
        grid=saved.grid.model_dump(),
        features=saved.features,
        threshold=saved.threshold,
        mask_version=saved.mask_version,
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), header.model_dump_json(indent=1))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
    if packed.tell() > MAX_BYTES:
        raise ModelFileError(
            f"The model is over the limit of {MAX_BYTES >> 20} MB. Use a smaller committee."
        )
    return packed.getvalue()


def read_model_file(path: Path) -> ModelFile:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ModelFileError(
                f"{path} is over the {MAX_BYTES >> 20} MB that a model can have. Check that it is "
                "the right file."
            )
        with path.open("rb") as file:
            data = file.read(path.stat().st_size)
    except OSError as error:
        raise ModelFileError(
            f"{path} cannot be read as a model ({error.strerror or error}). Check the path."
        ) from error
    return model_from_bytes(data, str(path))


def model_from_bytes(data: bytes, name: str = "The model file") -> ModelFile:
    """`name` is what errors call the file."""
    try:
        with open_zip(io.BytesIO(data)) as archive:
            header = _read_header(archive, name)
            read = partial(_array, archive)
            model = STORED_MODELS[header.kind](
                read, len(header.features.columns), len(header.classes)
            )
            familiar = None
            if "familiar_spread.npy" in archive.namelist():
                familiar = Familiar.from_arrays(read, len(header.features.columns))
        grid = Grid(**{key: header.grid[key] for key in Grid.model_fields})
    except ModelFileError:
        raise
    except TooLarge as error:
        raise ModelFileError(
            f"{name} is over the limits for a model, {MAX_BYTES >> 20} MB with a header of "
            f"{MAX_HEADER_BYTES >> 20} MB. Check that it is the right file."
        ) from error
    except Exception as error:  # zipfile and numpy promise no particular type for bad bytes.
        raise ModelFileError(
            f"{name} is damaged, or is not a napari-cbal model. Copy it again, or save the model "
            "again from its project."
        ) from error
    return ModelFile(
        model,
        header.classes,
        grid,
        header.features,
        header.threshold,
        header.mask_version or 3,
        familiar,
    )


def _read_header(archive: zipfile.ZipFile, name: str) -> _Header:
    if archive.getinfo(_HEADER).file_size > MAX_HEADER_BYTES:
        raise TooLarge(MAX_HEADER_BYTES, "bytes")
    values = json.loads(archive.read(_HEADER))
    _check(values["format"] == FORMAT and values["version"] >= 1)
    if values["version"] > VERSION:
        raise ModelFileError(
            f"{name} has model format {values['version']}, and this napari-cbal reads up to "
            f"format {VERSION}. Update napari-cbal."
        )
    header = _Header.model_validate(values)
    _check(len(set(header.classes)) == len(header.classes))
    return header


def _array(archive: zipfile.ZipFile, name: str, kind: str, *shape: int) -> NDArray[Any]:
    stream = io.BytesIO(archive.read(f"{name}.npy"))
    array: NDArray[Any] = np.lib.format.read_array(stream, allow_pickle=False)
    _check(array.dtype.kind == kind)
    _check(all(wanted in (-1, found) for wanted, found in zip(shape, array.shape, strict=True)))
    return array


def _check(condition: object) -> None:
    if not condition:
        raise ValueError("The parts of the model do not fit together.")
