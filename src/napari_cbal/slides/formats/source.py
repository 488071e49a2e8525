"""What every format is reduced to: levels of RGB tiles, and a few facts about them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_cbal.core.arrays import Bools, Pixels
from napari_cbal.core.errors import SlideError

GLASS = 255
MAX_SIDE_PX = 2_000_000
MAX_TILE_PX = 2**28  # A tile or strip is decoded whole.
SIDE_IMAGE = re.compile(r"(?<![a-z])(label|macro|overview|thumbnail)(?![a-z])", re.I)
_SIDE_NAME = re.compile(
    r"(slide ?)?(label|macro|navigator|overview|thumbnail|preview)( mask)?( image| \d)?", re.I
)

Shape = tuple[int, int]
Factors = tuple[float, float]  # Level-0 pixels to one pixel of a level, along y and x.
# Takes a tile's row and column. Gives None where nothing was scanned, and may give padding.
ReadTile = Callable[[int, int], Pixels | None]


class CorruptTile(Exception):
    """One tile cannot be decoded. The rest of the slide may be sound."""


class Level(ABC):
    """One resolution of a slide. Any number of threads may read it at once."""

    shape: Shape
    tile: Shape
    stated_factors: Factors | None = None  # What the file says. Readers set this.
    factors: Factors = (1.0, 1.0)  # What was decided in `placement`.

    @abstractmethod
    def reader(self) -> AbstractContextManager[ReadTile]:
        """Hold the file open for one thread's batch of reads, and no longer."""

    def window(self, top: int, bottom: int, left: int, right: int) -> Pixels:
        """Pixels to look at: a corrupt tile is drawn as glass."""
        return self.checked_window(top, bottom, left, right)[0]

    def checked_window(
        self, top: int, bottom: int, left: int, right: int
    ) -> tuple[Pixels, Bools | None]:
        """The same pixels, and which of them lie in a corrupt tile, if any do."""
        pixels, corrupt = np.empty((bottom - top, right - left, 3), np.uint8), None
        height, width = self.tile
        with self.reader() as read:
            for y in range(top - top % height, bottom, height):
                for x in range(left - left % width, right, width):
                    y0, y1 = max(y, top), min(y + height, bottom)
                    x0, x1 = max(x, left), min(x + width, right)
                    place = np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
                    try:
                        tile = read(y // height, x // width)
                    except CorruptTile:
                        corrupt = np.zeros(pixels.shape[:2], bool) if corrupt is None else corrupt
                        tile, corrupt[place] = None, True
                    part = GLASS if tile is None else tile[y0 - y : y1 - y, x0 - x : x1 - x]
                    pixels[place] = part
        return pixels, corrupt


class DirectLevel(Level):
    """A level that has no file to open before its tiles are read."""

    path: Path | None = None

    @contextmanager
    def reader(self) -> Iterator[ReadTile]:
        if self.path:  # Libraries report a file that is gone as a corrupt or an empty tile.
            self.path.stat()
        yield self.read

    @abstractmethod
    def read(self, row: int, col: int) -> Pixels | None:
        """One tile."""


@dataclass(frozen=True)
class Source:
    """The levels that a file stores, finest first."""

    levels: Sequence[Level]
    pixel_um: tuple[float, float] | None
    obstacle: str | None = None  # Completes "it is ..." for a slide that can only be viewed.
    scenes: Mapping[int, str] = field(default_factory=dict)  # The file's numbers and names.
    scene: int | None = None  # Which of them this is.
    vendor: str | None = None
    bounds_px: tuple[Shape, Shape] | None = None  # Origin and shape of the scanned area.
    centre_offset_um: tuple[float, float] | None = None
    pixel_revision: int = 0
    read_profile: Callable[[], bytes] = bytes  # Its ICC profile, which is too large to keep.


def is_side_name(name: str) -> bool:
    """Whether a program's name for an image says that it is a label, a macro or the like."""
    return bool(_SIDE_NAME.fullmatch(name.strip()))


def scans_among(names: list[str], sizes_um: list[tuple[float, float] | None]) -> dict[int, str]:
    """Numbers and names of the images that are not named as overviews, nor as coarse as one."""
    named = [number for number, name in enumerate(names) if not is_side_name(name)]
    stated = {number: size[0] for number in named if (size := sizes_um[number])}
    coarse = {number for number, um in stated.items() if um >= 8 * min(stated.values())}
    return {number: names[number] for number in named if number not in coarse}


def chosen_scene(path: Path, scene: int | None, scenes: Mapping[int, str]) -> int:
    """`scene`, or by default the first. Raises SlideError if the file has no such scene."""
    scene = min(scenes) if scene is None else scene
    if scene not in (scenes or [0]):
        raise SlideError(f"{path} has no scene {scene!r}. Choose one of {list(scenes or [0])}.")
    return scene


def analysis_obstacle(sizes: dict[str, int], is_fluorescent: bool = False) -> str | None:
    """What an image is, unless it is one brightfield plane. Axes are lettered as in OME."""
    for axis, count in sizes.items():
        if count > 1 and axis not in "YXCS":
            kind = {"Z": "a z-stack", "T": "a time series"}.get(axis, "a z-stack or time series")
            return f"{kind} of {count} planes"
    return "a fluorescence or multichannel image" if is_fluorescent else None


def damaged(path: Path, cause: object) -> SlideError:
    """The error for a file whose contents are not a whole slide."""
    return SlideError(
        f"Cannot open {path}: {cause}. Copy it again from its source, or export it as a tiled "
        "TIFF from the scanner's software."
    )


def unsupported(path: Path, cause: str) -> SlideError:
    """The error for a file that may be sound, so that copying it again would not help."""
    return SlideError(
        f"Cannot open {path}: {cause}. Convert it to a tiled RGB TIFF or OME-TIFF, with the "
        "scanner's software or with QuPath (File > Export images > OME-TIFF)."
    )


def unreachable(path: Path, error: OSError) -> SlideError:
    """The error for a file that the system does not hand over."""
    return SlideError(
        f"Cannot read {path}: {error.strerror or error}. Check the path, that its drive is "
        "connected and that you may read it."
    )
