"""A whole slide as calibrated, lazy pixels."""

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from napari_cbal.core.arrays import Pixels
from napari_cbal.core.errors import SlideError
from napari_cbal.slides.formats.readers import read_source
from napari_cbal.slides.formats.source import Level, unreachable
from napari_cbal.slides.pyramid import complete_pyramid
from napari_cbal.slides.tile_cache import KeptTiles, file_version

if TYPE_CHECKING:
    import dask.array as da

_MAX_CHUNK_PX = 1024
_SQUARE_TOLERANCE = 0.02


class Slide:
    """An open slide; get one from `open_slide`.

    It is safe to share between threads, pickles as its path, and holds no file open between reads.

    Attributes
    ----------
    um_per_px
        Side of a level-0 pixel, or None if neither the file nor the caller stated it.
    shape_px
        Height and width of level 0.
    downsamples
        Level-0 pixels to one pixel of each of `levels`.
    scene, scene_names
        The number of the scene that was asked for, and the names of the file's scenes by number.
    vendor
        OpenSlide's name for the format, or None if another library reads it.
    bounds_origin_px, bounds_shape_px
        (y, x) and size of the scanned area, where the file states one. QuPath counts from there.
    centre_offset_um
        (y, x) of the image's centre from the centre of the glass, where the file states it.
    pixel_revision
        1 if this slide's pixels were once read wrongly, so that a format-1 cache of them is stale.
    """

    def __init__(
        self, path: Path, um_per_px: float | None = None, scene: int | None = None
    ) -> None:
        self.path, self.scene = path, scene
        self.source = source = read_source(path, scene)
        self.shape_px = source.levels[0].shape
        self.um_per_px = um_per_px or _square_side(source.pixel_um)
        self.scene_names, self.vendor = source.scenes, source.vendor
        self.bounds_origin_px, self.bounds_shape_px = source.bounds_px or ((0, 0), self.shape_px)
        self.centre_offset_um = source.centre_offset_um
        self.pixel_revision = source.pixel_revision
        self.version = (*file_version(path), scene, source.pixel_revision)
        self.kept_tiles = KeptTiles()
        shown = complete_pyramid(source, self.version)
        self.pyramid = [level for level, _ in shown]
        self.downsamples = tuple(downsample for _, downsample in shown)

    @cached_property
    def levels(self) -> "list[da.Array]":
        """Dask arrays (y, x, 3) of uint8, finest first. Corrupt tiles are drawn as glass."""
        import dask.array as da
        from dask.base import tokenize

        return [
            da.from_array(
                _SlideArray(self, index),
                chunks=(*(_chunk_side(side) for side in level.tile), 3),
                name=f"slide-{tokenize(self.version, index)}",
                meta=np.empty((0, 0, 0), np.uint8),
                fancy=False,
            )
            for index, level in enumerate(self.pyramid)
        ]

    def thumbnail(self, max_px: int) -> Pixels:
        """The whole slide with no side over `max_px`.

        On a slide without a pyramid the first call reads every tile and builds the coarse levels,
        so make it from a worker before showing `levels`.
        """
        levels = self.pyramid
        level = next((lv for lv in reversed(levels) if max(lv.shape) >= max_px), levels[0])
        with self.reading():
            image = Image.fromarray(level.window(0, level.shape[0], 0, level.shape[1]))
        image.thumbnail((max_px, max_px), Image.Resampling.BOX, reducing_gap=None)
        return np.array(image)

    def require_analysable(self) -> float:
        """Return the pixel size, or raise SlideError if this slide can only be viewed."""
        if self.source.obstacle:
            raise SlideError(
                f"Cannot analyse {self.path}: it is {self.source.obstacle}. Analysis needs a "
                "single brightfield plane: export one as an RGB TIFF."
            )
        if self.um_per_px is None:
            cause = "it states no pixel size"
            if self.source.pixel_um:
                cause = "its pixels are not square ({:g} × {:g} µm)".format(*self.source.pixel_um)
            raise SlideError(
                f"Cannot analyse {self.path}: {cause}. Pass um_per_px, the side of a pixel in µm, "
                "which the scanner's software shows. For `cbal create` it is --slide-um-per-px."
            )
        return self.um_per_px

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report a file that has been moved or locked since it was opened as a SlideError."""
        try:
            yield
        except OSError as error:
            raise unreachable(self.path, error) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.path, self.um_per_px, self.scene, self.version)

    def __repr__(self) -> str:
        height, width = self.shape_px
        size = "no pixel size" if self.um_per_px is None else f"{self.um_per_px:.4g} µm/px"
        levels = len(self.downsamples)
        name = self.path.name
        if len(self.scene_names) > 1:
            shown = "all" if self.source.scene is None else f"scene {self.source.scene} of"
            name += f", {shown} {len(self.scene_names)} scenes"
        return f"<Slide {name}: {width:,} × {height:,} px, {size}, levels: {levels}>"


@lru_cache(maxsize=4)
def _reopen(path: Path, um_per_px: float | None, scene: int | None, version: Hashable) -> Slide:
    """A worker is sent the same slide with task after task, and parses it once for each version."""
    return Slide(path, um_per_px, scene)


def _square_side(pixel_um: tuple[float, float] | None) -> float | None:
    if pixel_um is None or abs(pixel_um[0] / pixel_um[1] - 1) > _SQUARE_TOLERANCE:
        return None
    return float(pixel_um[0] + pixel_um[1]) / 2


def _chunk_side(tile_px: int) -> int:
    """Whole tiles where they fit, so that no two chunks decode the same one."""
    return _MAX_CHUNK_PX // tile_px * tile_px or _MAX_CHUNK_PX


class LevelArray:
    """A level as the least that napari and dask need of an array. Indexing reads at once."""

    dtype = np.dtype(np.uint8)
    ndim = 3

    def __init__(self, level: Level) -> None:
        self._level = level
        self.shape = (*level.shape, 3)
        self.size = math.prod(self.shape)

    def __getitem__(self, key: Any) -> Pixels:
        y, x, channel = [*np.index_exp[key], slice(None), slice(None)][:3]
        (top, bottom, y), (left, right, x) = _span(y, self.shape[0]), _span(x, self.shape[1])
        pixels: Pixels = self._level.window(top, bottom, left, right)[y, x, channel]
        return pixels

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return self[:]


class _SlideArray(LevelArray):
    """For dask's tasks: it pickles as its slide and a number, and reports a file that is gone."""

    def __init__(self, slide: Slide, index: int) -> None:
        super().__init__(slide.pyramid[index])
        self._slide, self._index = slide, index

    def __getitem__(self, key: Any) -> Pixels:
        with self._slide.reading():
            return super().__getitem__(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return _SlideArray, (self._slide, self._index)


def _span(index: slice | int, length: int) -> tuple[int, int, slice | int]:
    """The start and stop that hold `index`, and what to take from between them."""
    chosen = range(length)[index]
    if isinstance(chosen, int):
        return chosen, chosen + 1, 0
    if not chosen:
        return 0, 0, slice(None)
    return (
        min(chosen[0], chosen[-1]),
        max(chosen[0], chosen[-1]) + 1,
        slice(None, None, chosen.step),
    )
