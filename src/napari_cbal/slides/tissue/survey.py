"""Say of each region of a slide how much tissue it holds, and whether an artefact spoils it."""

import threading
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from cachetools import LRUCache, cached
from scipy import ndimage

from napari_cbal.core.arrays import Bools, Floats, Pixels
from napari_cbal.core.grid import Grid
from napari_cbal.runtime import pause
from napari_cbal.slides.slide import Slide
from napari_cbal.slides.tissue.artefacts import find_blur, find_edges
from napari_cbal.slides.tissue.first_detector import tissue_mask
from napari_cbal.slides.tissue.glass import black_padding, glass_colour
from napari_cbal.slides.tissue.hues import MIN_CONTRAST, Hues, find_hues
from napari_cbal.slides.tissue.ink import find_ink
from napari_cbal.slides.tissue.overview import Overview, read_overview
from napari_cbal.slides.tissue.shapes import filled, grown, joined, solid

FIRST_VERSION, VERSION = 2, 3
MIN_PERCENT = 12  # A region with less tissue is glass.
_MIN_INK = 0.08
_FAT_CELL_UM = 100
_CLEFT_UM = 40
_MIN_OWN = 0.08
_MIN_MEMBRANE = 0.05
_COARSEST_FOR_FOCUS_UM = 6  # a pixel


class Kind(IntEnum):
    """What a region holds. The numbers are stored."""

    GLASS = 0
    TISSUE = 1
    UNREADABLE = 2
    INK = 3
    EDGE = 4
    BLUR = 5


ARTEFACTS = {"ink": Kind.INK, "edge": Kind.EDGE, "blur": Kind.BLUR}


@dataclass(frozen=True, eq=False)
class Survey:
    """Two maps over a slide's grid."""

    kinds: Pixels
    """The `Kind` of each region."""
    percents: Pixels
    """How much of each region tissue or ink covers."""

    @classmethod
    def of_whole_regions(cls, kinds: Pixels) -> Self:
        return cls(kinds, np.full_like(kinds, 100))


# A slide's standard colours need its survey again, just after its tissue was found.
@cached(
    LRUCache(32), lambda slide, *more: (slide.version, slide.um_per_px, *more), threading.Lock()
)
def shared_survey(slide: Slide, grid: Grid, version: int) -> Survey:
    """As `survey`, but the last few are kept. Do not change the arrays."""
    return survey(slide, grid, version)


def survey(slide: Slide, grid: Grid, version: int = VERSION) -> Survey:
    """Regions that cannot be read count as tissue, so that extraction meets and reports them."""
    if version == FIRST_VERSION:
        return Survey.of_whole_regions(tissue_mask(slide, grid).astype(np.uint8))
    overview = read_overview(slide, grid)
    padding = black_padding(overview)
    glass = glass_colour(overview, (overview.detail >= 6) & ~padding)
    structured = (overview.detail >= max(4, round(MIN_CONTRAST * glass.mean()))) & ~padding
    pause.wait_out()
    hues = find_hues(overview, glass, padding)
    pause.wait_out()
    ink = find_ink(overview, glass, hues, structured)
    pause.wait_out()
    edges = find_edges(overview, glass, hues) & ~grown(ink, 2)

    pause.wait_out()
    seen = (hues.stained | structured | hues.dense & grown(structured, 1)) & ~edges & ~ink
    percents = np.rint(100 * overview.shares(_covered(overview, glass, hues, seen) | ink | edges))
    pause.wait_out()
    seen &= ~grown(edges | ink, 2)  # Their faint rims are no sign of tissue.
    tissue = (percents >= MIN_PERCENT) & _has_own_tissue(overview, seen, structured)
    # Dirt, dried mountant and the seams of a scan have no colour. Some fat has none either, but
    # it fills its regions and hangs on to tissue that has.
    stained = _is_stained(overview, hues, seen, structured)
    tissue = joined(tissue & (grown(stained, 1) | (percents >= 40)), stained)
    # A fat cell may fill a region but for a bit of its wall. On bare glass, so little is dust.
    has_membrane = overview.shares(seen & structured & hues.pink) >= _MIN_MEMBRANE
    tissue |= has_membrane & ((percents >= MIN_PERCENT) | _lies_in(tissue))
    percents[tissue] = percents[tissue].clip(MIN_PERCENT)

    pause.wait_out()
    kinds = tissue.astype(np.uint8)
    kinds[overview.totals(edges) >= overview.side // 2] = Kind.EDGE
    kinds[overview.shares(ink) >= _MIN_INK] = Kind.INK
    if slide.require_analysable() <= _COARSEST_FOR_FOCUS_UM:
        kinds[find_blur(overview, hues, kinds == Kind.TISSUE)] = Kind.BLUR
    kinds[overview.unread], percents[overview.unread] = Kind.TISSUE, 100
    return Survey(kinds, percents.astype(np.uint8))


def _covered(overview: Overview, glass: Floats, hues: Hues, seen: Bools) -> Bools:
    """The samples within the tissue's outline, given those in which tissue is `seen`."""
    darkness = np.uint8(glass[1]) - overview.colour[1].clip(max=np.uint8(glass[1]))
    # A sample on the rim of dense tissue counts only if about half of it is covered.
    rim = darkness < grown(darkness, 1) // 2
    body = solid(hues.stained, 1)
    seen = seen & ~(rim & grown(body, 1))
    # Fat is as bright as glass but for its membranes, so wider gaps count between those.
    membranes = seen & ~grown(body, 1) & ~hues.dense
    reach = overview.samples(_FAT_CELL_UM / 2)
    fat = filled(seen, reach) & grown(membranes, reach)
    return filled(seen | fat, overview.samples(_CLEFT_UM / 2))


def _has_own_tissue(overview: Overview, seen: Bools, structured: Bools) -> Bools:
    """Whether a region holds more than dust, and more than what bleeds in from its neighbours."""
    inner = np.pad(np.ones((overview.side - 2,) * 2, bool), 1)
    own = seen & (structured | np.tile(inner, overview.unread.shape))
    return overview.shares(own) >= _MIN_OWN


def _lies_in(tissue: Bools) -> Bools:
    """The regions that have it on most sides."""
    return np.asarray(ndimage.correlate(tissue.astype(np.uint8), np.ones((3, 3))) >= 5)


def _is_stained(overview: Overview, hues: Hues, seen: Bools, structured: Bools) -> Bools:
    """The regions that have some stain or, as in a greyscale scan, are full of detail."""
    stained = overview.shares(seen & hues.stained & grown(structured, 1) | seen & hues.pink) >= 0.1
    textured = overview.shares(seen & structured) >= (0.6 if hues.stained.any() else 0.2)
    return textured | stained
