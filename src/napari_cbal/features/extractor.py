"""A named recipe that turns regions of a slide into one vector each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_cbal.records.arrays import Floats, Ints, Pixels
from napari_cbal.records.grid import Grid
from napari_cbal.slides.regions import read_regions
from napari_cbal.slides.slide import Slide

# Few enough for a batch's planes to stay in the processor's cache, and enough that little of
# the time is spent between kernels, holding the GIL.
BATCH_PX = 2**17


@dataclass(frozen=True)
class Extractor:
    """A feature set. Raise `version` whenever its numbers change: caches are keyed by it."""

    name: str
    version: int
    columns: tuple[str, ...]
    measure: Callable[[Pixels], Floats]
    """From RGB pixels (n, side, side, 3) to (n, columns). A module-level function pickles."""

    @property
    def recipe(self) -> str:
        """Text from which `restore_extractor` makes this extractor again."""
        return self.name

    def describe(self, slide: Slide, grid: Grid, rows: Ints, cols: Ints) -> Floats:
        """One float32 row for each region: all NaN where it is unreadable, else finite.

        Safe to call from several threads, and starts none.
        """
        pixels, readable = read_regions(slide, grid, rows, cols)
        table = self.describe_pixels(pixels)
        table[~readable] = np.nan
        return table

    def describe_pixels(self, pixels: Pixels) -> Floats:
        """One float32 row for each square RGB image of `pixels`, whatever the others hold."""
        table = np.empty((len(pixels), len(self.columns)), np.float32)
        step = max(1, BATCH_PX // pixels.shape[1] ** 2)
        for start in range(0, len(pixels), step):
            batch = slice(start, start + step)
            table[batch] = self.measure(np.ascontiguousarray(pixels[batch]))
        return table
