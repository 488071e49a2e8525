"""Choose the reader for a file, and turn its failures into messages."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from napari_cbal.core.errors import SlideError
from napari_cbal.runtime.recent_cache import RecentCache
from napari_cbal.slides.formats.dicom import dicom_series, is_dicom, is_truncated, lacks_image_type
from napari_cbal.slides.formats.layouts import is_ome_zarr, series_of, visible
from napari_cbal.slides.formats.placement import placed_levels
from napari_cbal.slides.formats.source import (
    MAX_SIDE_PX,
    MAX_TILE_PX,
    Source,
    chosen_scene,
    damaged,
    unreachable,
    unsupported,
)
from napari_cbal.slides.tile_cache import file_version

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
_EXTRA_SUFFIXES = (".vsi", ".isyntax")
SLIDE_SUFFIXES = (
    *(".svs", ".tif", ".tiff", ".btf", ".tf8", ".qptiff", ".zarr", ".dcm", ".dicom", ".czi"),
    *(".ndpi", ".vms", ".vmu", ".mrxs", ".scn", ".bif", ".svslide", ".avs", *PICTURE_SUFFIXES),
    *_EXTRA_SUFFIXES,
)
TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURE_MAGIC = (b"\x89PNG", b"\xff\xd8\xff")
_FORMATS = (
    "SVS, TIFF, OME-TIFF, OME-Zarr, DICOM, CZI, NDPI, VMS, VMU, MRXS, SCN, BIF, SVSLIDE, AVS, PNG "
    "or JPEG, and with an extra VSI and iSyntax"
)

_WITH_QUPATH = "Convert it: open it in QuPath and choose File > Export images > OME-TIFF"
_WITH_SCANNER = "Convert it to SVS, TIFF or DICOM with the scanner's software"
# What each is, and how to make a slide of it.
FOREIGN_FORMATS = {
    ".vsi": ("an Olympus VSI file", _WITH_QUPATH),
    ".ets": ("part of an Olympus VSI file", "Put its folder beside its .vsi file, and choose that"),
    ".isyntax": (
        "a Philips iSyntax file",
        "Export it as TIFF from Philips's software, or convert it with isyntax2raw and raw2ometiff",
    ),
    **{
        f".{name}": (f"in {name.upper()} format", _WITH_QUPATH)
        for name in ("afi", "bmp", "ims", "jp2", "lif", "nd2", "ndpis", "oib", "oir", "zvi")
    },
    **{
        f".{name}": (f"in {name.upper()} format", _WITH_SCANNER)
        for name in ("i2syntax", "ibl", "kfb", "mds", "mdsx", "sdpc", "tmap", "tron", "zyp")
    },
    ".ozx": ("a zipped OME-Zarr image", "Unzip it"),
}


def foreign_file(path: Path) -> SlideError:
    """The error for a file in a format that we do not read."""
    kind, remedy = FOREIGN_FORMATS.get(
        path.suffix.lower(), ("not a slide, or is damaged", "Choose a file that is one")
    )
    return SlideError(f"{path} is {kind}. {remedy}. napari-cbal reads {_FORMATS}.")


def _tiles_in(source: Source) -> int:
    """Its tables take about 100 bytes a tile, and its other tags as much as 500 tiles."""
    return 500 + sum(math.prod(level.shape) // math.prod(level.tile) for level in source.levels)


# A slide is opened several times as it is added and described, and a TIFF is slow to parse.
_PARSED = RecentCache[Source](500_000, _tiles_in)
_SINGLE_TIFFS = (".svs", ".tif", ".tiff", ".btf", ".tf8")


def read_source(path: Path, scene: int | None = None) -> Source:
    """Raise SlideError unless `path` is a whole slide within the limits of size."""
    with suppress(OSError):  # Reading says what is wrong with a file that is out of reach.
        if path.suffix.lower() in _SINGLE_TIFFS and path.is_file():
            return _PARSED.get((file_version(path), scene), lambda: _checked_source(path, scene))
    return _checked_source(path, scene)


def _checked_source(path: Path, scene: int | None) -> Source:
    try:
        source = _read_folder(path, scene) if path.is_dir() else _read_file(path, scene)
        if scene is not None:
            chosen_scene(path, scene, source.scenes)
        height, width = source.levels[0].shape
        if min(height, width) < 1 or max(height, width) > MAX_SIDE_PX:
            cause = f"it is {width:,} × {height:,} pixels, and a side may be {MAX_SIDE_PX:,}"
            raise unsupported(path, cause)
        if any(level.tile[0] * level.tile[1] > MAX_TILE_PX for level in source.levels):
            raise unsupported(
                path, f"it is compressed in pieces of more than {MAX_TILE_PX:,} pixels"
            )
        levels, sizes_mislead = placed_levels(source.levels)
    except (SlideError, ImportError):  # A broken installation is no fault of the file.
        raise
    except Exception as error:  # Parsers meet damaged files with every kind of exception.
        if isinstance(error, OSError) and error.errno:
            raise unreachable(path, error) from error
        cause = f"it is truncated, damaged or too large ({str(error).rstrip('.')})"
        raise damaged(path, cause) from error
    return replace(
        source, levels=levels, pixel_revision=source.pixel_revision or int(sizes_mislead)
    )


# Each reader is imported when it is needed, since each loads a large library.
def _read_folder(path: Path, scene: int | None) -> Source:
    if is_ome_zarr(path):
        from napari_cbal.slides.formats.ome_zarr import read_ome_zarr

        return read_ome_zarr(path, scene)
    series = dicom_series(visible(path))
    if len(series) != 1:
        raise SlideError(
            f"{path} is a folder, but neither an OME-Zarr image of a slide nor a single DICOM "
            "series. Choose one slide inside it."
        )
    return _read_file(series[0][0], scene)


def _read_file(path: Path, scene: int | None) -> Source:
    from openslide import OpenSlide

    from napari_cbal.slides.formats.tiff import read_tiff, require_whole
    from napari_cbal.slides.formats.vendor import read_vendor_slide

    with path.open("rb") as file:
        magic = file.read(10)
    if not magic:
        raise damaged(path, "the file is empty")
    if path.suffix.lower() in _EXTRA_SUFFIXES:
        return _read_with_extra(path, scene)
    if path.suffix.lower() in FOREIGN_FORMATS:  # Some are TIFFs, but hold only an overview.
        raise foreign_file(path)
    if magic == b"ZISRAWFILE":
        from napari_cbal.slides.formats.czi import read_czi

        return read_czi(path, scene)
    series = series_of(path) if is_dicom(path) else []
    if any(map(is_truncated, series)):
        raise damaged(path, "a file of its DICOM series is truncated")
    if lacks_image_type(series):
        raise unsupported(path, "a file of its DICOM series lacks the required tag ImageType")
    is_tiff = magic.startswith(TIFF_MAGIC)
    vendor = OpenSlide.detect_format(path)
    if vendor not in (None, "aperio", "generic-tiff"):
        if is_tiff and vendor != "dicom":
            require_whole(path)
        return read_vendor_slide(path, series)
    if path.suffix.lower() == ".mrxs":  # On its own, the file is only a JPEG preview.
        raise SlideError(
            f"Cannot open {path}: its data folder is missing or incomplete. "
            f"Copy the folder {path.stem} next to it."
        )
    if is_tiff:
        return read_tiff(path, scene)
    if magic.startswith(_PICTURE_MAGIC):
        from napari_cbal.slides.formats.plain_image import read_plain_image

        return read_plain_image(path)
    raise foreign_file(path)


def _read_with_extra(path: Path, scene: int | None) -> Source:
    kind, remedy = FOREIGN_FORMATS[path.suffix.lower()]
    try:
        from napari_cbal.slides.formats.fastslide import read_with_fastslide
    except ImportError as error:
        install = 'Or install its reader: pip install "napari-cbal[scanners]"'
        raise SlideError(f"{path} is {kind}. {remedy}. {install}.") from error
    try:
        return read_with_fastslide(path, scene)
    except (RuntimeError, ValueError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise SlideError(
            f"{path} is {kind} that cannot be read here ({cause}). {remedy}."
        ) from error
