"""Find the pyramid, colours and pixel size of an Aperio, OME or generic TIFF."""

import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    PHOTOMETRIC,
    PLANARCONFIG,
    TIFF,
    TiffFile,
    TiffFrame,
    TiffPage,
    TiffPageSeries,
)

from napari_cbal.slides.formats.colour import (
    Colours,
    alpha_is_unset,
    is_fluorescence,
    probe,
    white_level,
)
from napari_cbal.slides.formats.pixel_size import Sides, ratios, stated_sides
from napari_cbal.slides.formats.placement import has_proportions, shows_the_same, size_factors
from napari_cbal.slides.formats.source import (
    SIDE_IMAGE,
    Factors,
    Shape,
    Source,
    analysis_obstacle,
    chosen_scene,
    damaged,
    is_side_name,
    scans_among,
    unsupported,
)
from napari_cbal.slides.formats.tiff_level import TiffLevel, with_lost_tiles

Planes = list[TiffPage | TiffFrame]

_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_CONVERTED_SAMPLES: dict[int, int] = {PHOTOMETRIC.SEPARATED: 4, PHOTOMETRIC.YCBCR: 3}
_JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)

# Damage is reported as a SlideError. Without a handler, tifffile would print it as well.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def read_tiff(path: Path, scene: int | None) -> Source:
    """Read the structure of a TIFF and close it. The default scene is the largest."""
    with TiffFile(path) as tiff:
        pages = list(_whole_pages(path, tiff))
        series = max(tiff.series, key=lambda s: (not _is_side_series(s), _area(s.keyframe)))
        described = _ome_pixels(tiff)
        scenes = _scenes(path, tiff, series, described) or _plain_scenes(tiff, series)
        scene = tiff.series.index(series) if scene is None else chosen_scene(path, scene, scenes)
        series, ome = tiff.series[scene] if scenes else series, described.get(scene)
        page = series.keyframe
        if page.compression not in TIFF.DECOMPRESSORS:
            raise unsupported(path, f"its compression, {page.compression!r}, is not supported")
        if not _has_known_colours(page):
            raise unsupported(path, "its colours are stored in a way that is not supported")
        sizes = {axis: n for axis, n in zip(series.axes, series.shape, strict=True) if n > 1}
        if ome is not None or "C" in sizes:
            stored = [_channel_pages(path, level) for level in series.levels]
        else:
            pages = _own_pages(pages, page, [tiff.series[number].keyframe for number in scenes])
            stored = [[level] for level in _pyramid(page, pages)]
            # Pages of the full size are planes of a stack, even where no axis says so.
            repeats = sum(p.shape == page.shape and not _is_side_page(p, page) for p in pages)
            sizes = sizes if analysis_obstacle(sizes) else sizes | {"Q": repeats}
        levels = [TiffLevel(path, planes) for planes in stored]
        colours, is_fluorescent = _colours(path, page, levels[-1], sizes.get("C", 1), ome)
        for level, planes in zip(levels, stored, strict=True):
            level.colours = colours
            level.stated_factors = _stated_factors(planes[0].keyframe or page, page)
        obstacle = analysis_obstacle(sizes, is_fluorescent)
        shown = with_lost_tiles(levels) if page.is_svs and page.is_tiled else levels
        pixel_um, revision = _pixel_um(tiff, page, ome), int(colours.ignores_alpha)
        source = Source(shown, pixel_um, obstacle, scenes, scene, pixel_revision=revision)
        if profile := page.tags.get("InterColorProfile"):
            read = partial(_read_bytes, path, profile.valueoffset, profile.valuebytecount)
            return replace(source, read_profile=read)
        return source


def _read_bytes(path: Path, offset: int, count: int) -> bytes:
    return np.fromfile(path, np.uint8, count, offset=offset).tobytes()


def require_whole(path: Path) -> None:
    """Raise SlideError if the end of a TIFF is missing."""
    with TiffFile(path) as tiff:
        list(_whole_pages(path, tiff))


def _whole_pages(path: Path, tiff: TiffFile) -> Iterator[TiffPage]:
    """Every page and sub-page, each checked against the size of the file."""
    truncated = damaged(path, "the file is truncated")
    size = tiff.filehandle.size
    seen = set()
    for frame in tiff.pages:
        if frame.offset in seen:  # tifffile would follow the links for ever.
            raise damaged(path, "its pages are linked in a circle")
        seen.add(frame.offset)
        top = frame.aspage()
        if max(top.subifds or [0]) >= size:
            raise truncated
        for page in (top, *(child.aspage() for child in top.pages or ())):
            if not page.dataoffsets or np.add(page.dataoffsets, page.databytecounts).max() > size:
                raise truncated
            yield page
    # tifffile stops quietly at a link to a page that is past the end.
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    if not tiff.pages or int.from_bytes(link, "little" if tiff.byteorder == "<" else "big") >= size:
        raise truncated


def _has_known_colours(page: TiffPage) -> bool:
    """CMYK and YCbCr are converted at 8 bits, and a palette needs a colour for every value."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        shape = () if page.colormap is None else page.colormap.shape
        return shape[:-1] == (3,) and shape[1].bit_length() > page.bitspersample
    is_plain_jpeg = page.compression in _JPEGS and page.planarconfig != PLANARCONFIG.SEPARATE
    if page.is_subsampled and not is_plain_jpeg:  # tifffile would fail on every tile.
        return False
    if samples := _CONVERTED_SAMPLES.get(page.photometric):
        return (page.samplesperpixel, page.bitspersample) == (samples, 8)
    return page.photometric in (*_GREYS, PHOTOMETRIC.RGB)


def _area(page: TiffPage) -> int:
    return page.imagelength * page.imagewidth


def _shape(page: TiffPage) -> Shape:
    return page.imagelength, page.imagewidth


def _scenes(
    path: Path, tiff: TiffFile, main: TiffPageSeries, described: dict[int, Element]
) -> dict[int, str]:
    """The images of an OME-TIFF that are scans in their own right, with their names."""
    sizes_um = [
        _pixel_um(tiff, each.keyframe, described.get(n)) for n, each in enumerate(tiff.series)
    ]
    named = scans_among([each.name for each in tiff.series], sizes_um)
    main_um = sizes_um[tiff.series.index(main)]
    scenes, larger = {}, list[TiffPageSeries]()
    for number in sorted(described, key=lambda n: -_area(tiff.series[n].keyframe)):
        series = tiff.series[number]
        if series is not main and (
            _is_side_series(series)
            or number not in named
            or (main_um and not sizes_um[number] and not series.keyframe.is_tiled)
            or _channels(series) != _channels(main)  # A mask, for example.
        ):
            continue
        if series is main or not any(_is_smaller_copy(path, series, each) for each in larger):
            scenes[number] = series.name
        larger.append(series)
    return dict(sorted(scenes.items()))


def _plain_scenes(tiff: TiffFile, main: TiffPageSeries) -> dict[int, str]:
    """Without OME's description, a further scan is a tiled page that can be no level of another."""
    if tiff.is_svs or not main.keyframe.is_tiled:
        return {}
    scans, pixel_um = [main], _pixel_um(tiff, main.keyframe, None)
    for series in sorted(tiff.series, key=lambda each: -_area(each.keyframe)):
        page = series.keyframe
        if (
            page.is_tiled
            and not (page.is_reduced or page.is_subifd or _is_side_series(series))
            and (_channels(series), series.dtype) == (_channels(main), main.dtype)
            and _pixel_um(tiff, page, None) == pixel_um
            and not any(_may_be_level(page, scan.keyframe) for scan in scans)
        ):
            scans.append(series)
    return dict.fromkeys(sorted(map(tiff.series.index, scans)), "") if len(scans) > 1 else {}


def _may_be_level(page: TiffPage, full: TiffPage) -> bool:
    """Whether its size is that of `full`, or of `full` shrunk and perhaps padded by a tile."""
    shape, tile = _shape(page), (page.tilelength, page.tilewidth)
    if shape == _shape(full):
        return True
    if has_proportions(_shape(full), shape) and 2 * _area(page) <= 1.01 * _area(full):
        return True
    padding = shape - np.divide(_shape(full), np.arange(2, 1025)[:, None])
    return bool(((-np.divide(tile, 2) <= padding) & (padding < tile)).all(axis=1).any())


def _own_pages(pages: list[TiffPage], scan: TiffPage, scans: list[TiffPage]) -> list[TiffPage]:
    """In a file of several scans, the levels of each follow it."""
    if len(scans) < 2:
        return pages
    starts = {each.offset for each in scans}
    first = [page.offset for page in pages].index(scan.offset)
    return [scan, *takewhile(lambda page: page.offset not in starts, pages[first + 1 :])]


def _channels(series: TiffPageSeries) -> int:
    return series.sizes.get("channel", 1) * series.sizes.get("sample", 1)


def _is_smaller_copy(path: Path, series: TiffPageSeries, scan: TiffPageSeries) -> bool:
    """Unless it is told not to, Bio-Formats saves each level of a pyramid as an image."""
    shape, full = _shape(series.keyframe), _shape(scan.keyframe)
    factors = size_factors(full, shape)
    if not (1.9 < min(factors) < 17 and has_proportions(full, shape)):
        return False
    level, finer = (TiffLevel(path, _channel_pages(path, each)) for each in (series, scan))
    return shows_the_same(level, factors, finer)


def _is_side_series(series: TiffPageSeries) -> bool:
    return is_side_name(series.name) or _is_side_page(
        series.keyframe, series.keyframe.parent.pages.first
    )


def _is_side_page(page: TiffPage, main: TiffPage) -> bool:
    """Whether a page calls itself a label, macro or the like, in words that `main` lacks."""
    own, shared = (
        set(SIDE_IMAGE.findall(f"{p.description} {p.tags.valueof('PageName')}"))
        for p in (page, main)
    )
    return bool(own - shared)


def _pyramid(full: TiffPage, pages: list[TiffPage]) -> list[TiffPage]:
    """The pages that are `full` made smaller. tifffile's series lose levels of uneven factors."""
    levels = [full]
    for page in sorted(pages, key=_area, reverse=True):
        is_smaller = _area(page) < _area(levels[-1]) and has_proportions(_shape(full), _shape(page))
        is_padded = (
            page.is_tiled and not np.mod(_shape(page), (page.tilelength, page.tilewidth)).any()
        )
        if (
            (is_smaller or (is_padded and max(_stated_factors(page, full) or [0]) > 1))
            and (page.samplesperpixel, page.dtype) == (full.samplesperpixel, full.dtype)
            and (page.is_tiled if full.is_tiled else page.is_reduced or page.is_subifd)
            and not _is_side_page(page, full)
        ):
            levels.append(page)
    return levels


def _channel_pages(path: Path, level: TiffPageSeries) -> Planes:
    """The pages of up to three channels of the first plane."""
    axes, shape = level.axes, level.shape
    stride, channels = 1, 1
    if "C" in axes and level.keyframe.samplesperpixel == 1:
        after = slice(axes.index("C") + 1, axes.index("Y"))
        stride, channels = int(np.prod(shape[after])), shape[axes.index("C")]
    pages = [level[channel * stride] for channel in range(min(channels, 3))]
    here = [page for page in pages if page and page.parent is level.keyframe.parent]
    if len(here) < len(pages):
        raise unsupported(path, "some of its channels are missing or lie in other files")
    return here


def _ome_pixels(tiff: TiffFile) -> dict[int, Element]:
    """The OME description of each series. tifffile skips images whose pixels are missing."""
    if not tiff.ome_metadata:
        return {}
    waiting: list[Element] = ElementTree.fromstring(tiff.ome_metadata).findall(".//{*}Pixels")
    described = {}
    for number, series in enumerate(tiff.series):
        size = tuple(map(str, _shape(series.keyframe)))
        for image in waiting:
            if (image.get("SizeY"), image.get("SizeX")) == size:
                described[number] = waiting.pop(waiting.index(image))
                break
    return described


def _colours(
    path: Path, page: TiffPage, coarsest: TiffLevel, channels: int, ome: Element | None
) -> tuple[Colours, bool]:
    """How to show the samples, and whether they are fluorescence."""
    is_grey = page.photometric in _GREYS
    extra = page.extrasamples[-1] if page.extrasamples else None
    premultiplied = extra == EXTRASAMPLE.ASSOCALPHA
    has_alpha = premultiplied or extra == EXTRASAMPLE.UNASSALPHA
    if not (is_grey or has_alpha) and page.bitspersample == 8 and page.colormap is None:
        return Colours(), False
    with path.open("rb") as file:
        probed = probe(coarsest, partial(coarsest.samples, file))
    is_byte = probed.dtype == np.uint8
    white = 2**page.bitspersample - 1 if is_byte else white_level(probed)
    described = [] if ome is None else ome.findall("{*}Channel")
    names = [
        "fluorescence" if channel.get("Fluor") else f"{channel.attrib.values()}"
        for channel in described
    ]
    channels = max(channels, page.samplesperpixel - has_alpha)
    is_fluorescent = is_grey and is_fluorescence(channels, names, probed, white)
    return Colours(
        white, has_alpha, premultiplied, has_alpha and alpha_is_unset(probed)
    ), is_fluorescent


def _pixel_um(tiff: TiffFile, page: TiffPage, ome: Element | None) -> Sides | None:
    """From the first that states one: the OME metadata, Aperio's, or the resolution tags."""
    tags = {} if ome is None else ome.attrib
    aperio = re.search(r"\|\s*MPP\s*=\s*([\d.,]+([eE][+-]?\d+)?)", page.description)
    unit = (tiff.imagej_metadata or {}).get("unit") or _RESOLUTION_UNITS.get(page.resolutionunit)
    ome_units = (tags.get(f"PhysicalSize{axis}Unit", "um") for axis in "YX")
    return (
        stated_sides((tags.get(f"PhysicalSize{axis}") for axis in "YX"), ome_units)
        or stated_sides([aperio and aperio[1].replace(",", ".")] * 2, "um")
        or stated_sides(_pixel_in_units(page), unit and str(unit))
    )


def _pixel_in_units(page: TiffPage) -> Sides:
    """The sides of a pixel by the resolution tags, or zeros."""
    tags = (page.tags.valueof(f"{axis}Resolution", (0, 1)) for axis in "YX")
    height, width = (length / pixels if pixels else 0 for pixels, length in tags)
    return height, width


def _stated_factors(page: TiffPage, full: TiffPage) -> Factors | None:
    sides = _pixel_in_units(page)
    # A program that knows no resolution writes 1 or 72 pixels to the unit.
    if page.resolutionunit != full.resolutionunit or sides[0] in (1, 1 / 72):
        return None
    factors = ratios(sides, _pixel_in_units(full))
    return factors if factors and max(factors) <= 2**10 else None
