"""Read through OpenSlide the formats that need a vendor's rules to place their tiles."""

import re
import shutil
import tempfile
import weakref
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideCache, OpenSlideError
from PIL import Image
from tifffile import TiffFile

from napari_cbal.core.arrays import Pixels
from napari_cbal.slides.formats.dicom import level_spacings, repeated_sizes
from napari_cbal.slides.formats.pixel_size import ratios, stated_sides
from napari_cbal.slides.formats.source import (
    GLASS,
    CorruptTile,
    DirectLevel,
    Shape,
    Source,
    analysis_obstacle,
    unsupported,
)

_CACHE = OpenSlideCache(64 * 2**20)  # Otherwise every open slide keeps one of its own.
# For the other vendors, OpenSlide's downsamples are only ratios of sizes.
_STATE_THEIR_FACTORS = ("mirax", "philips", "sakura", "ventana")
_NDPI_Z_OFFSET, _NDPI_FILTER_SET = 65424, 65434
_LEICA_PLANE = re.compile(r'<dimension\s[^>]*\bz="(\d+)"')


class _Handle:
    """An OpenSlide handle that recovers: after one error, OpenSlide fails every later call."""

    def __init__(self, path: Path, dicom_series: list[Path]) -> None:
        self.path = self._opened_path = path
        # OpenSlide refuses a series with two levels of one size, so it is shown links to the rest.
        if repeated := repeated_sizes(dicom_series):
            links = Path(tempfile.mkdtemp(prefix="napari-cbal-"))
            weakref.finalize(self, shutil.rmtree, links, ignore_errors=True)
            for file in set(dicom_series) - repeated:
                self._opened_path = links / file.name
                self._opened_path.symlink_to(file)
        self.slide = self._open()

    def _open(self) -> OpenSlide:
        try:
            slide = OpenSlide(self._opened_path)
        except OpenSlideError as error:
            kind = self.path.suffix[1:].upper() or "DICOM"
            cause = f"this kind of {kind} file cannot be read, or lacks a part ({error})"
            raise unsupported(self.path, cause) from error
        slide.set_cache(_CACHE)
        return slide

    def read_profile(self) -> bytes:
        profile = self.slide.color_profile
        return profile.tobytes() if profile else b""

    def read(self, xy: tuple[int, int], level: int, size: tuple[int, int]) -> Image.Image:
        try:
            return self.slide.read_region(xy, level, size)
        except OpenSlideError:
            # Another tile may have spoilt the shared handle, so only a private one can tell.
            fresh = self._open()
        try:
            region = fresh.read_region(xy, level, size)
        except OpenSlideError as error:
            raise CorruptTile from error
        self.slide = fresh
        return region


class VendorLevel(DirectLevel):
    """One of OpenSlide's levels, read along the file's own tiles where it has regular ones."""

    def __init__(self, handle: _Handle, index: int) -> None:
        self.path, self._handle, self._index = handle.path, handle, index
        self._downsample = handle.slide.level_downsamples[index]
        width, height = handle.slide.level_dimensions[index]
        self.shape = height, width
        stored = (
            int(handle.slide.properties.get(f"openslide.level[{index}].tile-{side}", 0))
            for side in ("height", "width")
        )
        height, width = (side if 128 <= side <= 1024 else 512 for side in stored)
        self.tile = height, width

    def read(self, row: int, col: int) -> Pixels:
        height, width = self.tile
        xy = round(col * width * self._downsample), round(row * height * self._downsample)
        region = self._handle.read(xy, self._index, (width, height))
        on_glass = Image.new("RGB", region.size, (GLASS,) * 3)
        on_glass.paste(region, mask=region)
        return np.array(on_glass)


def read_vendor_slide(path: Path, dicom_series: list[Path]) -> Source:
    """Read a slide whose format OpenSlide has recognised."""
    handle = _Handle(path, dicom_series)
    facts = dict(handle.slide.properties)
    vendor = facts["openslide.vendor"]
    levels = [VendorLevel(handle, index) for index in range(handle.slide.level_count)]
    if vendor == "dicom":
        spacings = level_spacings(dicom_series)
        for level in levels:
            level.stated_factors = ratios(spacings.get(level.shape), spacings.get(levels[0].shape))
    elif vendor in _STATE_THEIR_FACTORS:
        for level, downsample in zip(levels, handle.slide.level_downsamples, strict=True):
            level.stated_factors = downsample, downsample
    y_nm, x_nm = (facts.get(f"hamamatsu.{axis}OffsetFromSlideCentre") for axis in "YX")
    return Source(
        levels,
        stated_sides((facts.get(f"openslide.mpp-{axis}") for axis in "yx"), "um"),
        _obstacle(path, facts),
        vendor=vendor,
        bounds_px=_bounds(facts),
        centre_offset_um=(float(y_nm) / 1000, float(x_nm) / 1000) if y_nm and x_nm else None,
        read_profile=handle.read_profile,
    )


def _bounds(facts: dict[str, str]) -> tuple[Shape, Shape] | None:
    if "openslide.bounds-x" not in facts:
        return None
    top, left, height, width = (
        int(facts[f"openslide.bounds-{name}"]) for name in ("y", "x", "height", "width")
    )
    return (top, left), (height, width)


def _obstacle(path: Path, facts: dict[str, str]) -> str | None:
    """OpenSlide shows one plane of a stack, and fluorescence as RGB, without saying so."""
    planes = int(facts.get("dicom.TotalPixelMatrixFocalPlanes", 1))
    is_fluorescent = "FLUORESCENCE" in facts.get("mirax.GENERAL.SLIDE_TYPE", "")
    is_fluorescent |= int(facts.get("dicom.NumberOfOpticalPaths", 1)) > 1
    vendor = facts["openslide.vendor"]
    if vendor == "argos":
        planes = int(facts["argos.MaxZ"]) - int(facts["argos.MinZ"]) + 1
    elif vendor == "leica":
        with TiffFile(path) as tiff:
            planes = len(set(_LEICA_PLANE.findall(tiff.pages.first.description)))
    elif path.suffix.lower() == ".ndpi":
        with TiffFile(path) as tiff:
            pages = [page.aspage() for page in tiff.pages]
            full = [page for page in pages if page.shape == pages[0].shape]
            planes = len({page.tags.valueof(_NDPI_Z_OFFSET) for page in full})
            is_fluorescent = bool(pages[0].tags.valueof(_NDPI_FILTER_SET))
    return analysis_obstacle({"Z": planes}, is_fluorescent)
