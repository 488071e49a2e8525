"""Recognising a scan that is added a second time, in another file."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.errors import SlideError
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.runtime.threads import in_threads
from napari_cbal.slides.opening import open_slide
from napari_cbal.slides.same_scan import may_be_same_scan, overview_sketch, same_scan, spot_sketch
from napari_cbal.slides.slide import Slide

# Comparing all pairs would take quadratic time, so a slide is compared with those nearest in size.
MAX_COMPARED = 12
# Some scanners give every slide one size. Small sketches then pick out the ones that look alike.
MAX_SKETCHED = 2000
MAX_SKETCH_DIFFERENCE = 16  # In grey levels.

Sketcher = Callable[[Slide], Floats]


def find_copies(old: list[SlideEntry], new: list[SlideEntry]) -> dict[str, str]:
    """For each new slide that is an earlier one with other metadata, that one's name.

    Raises SlideError for a scan that was saved again in another format or encoding.
    """
    entries = [*old, *new]
    sizes_px = np.log([entry.shape_px for entry in entries] or np.ones((0, 2)))
    sizes_um = np.log([entry.size_um for entry in entries] or np.ones((0, 2)))

    @cache
    def opened(place: int) -> Slide:
        return open_slide(entries[place].path, entries[place].um_per_px, entries[place].scene)

    @cache
    def sketch(sketcher: Sketcher, place: int) -> Floats:
        entry = entries[place]
        try:
            return _sketch(sketcher, entry.path, entry.um_per_px, entry.scene, entry.fingerprint)
        except SlideError:  # Its file is away.
            return np.full((16, 16), np.nan)

    def look_alikes(place: int, others: Ints) -> Ints:
        for sketcher in (spot_sketch, overview_sketch):
            if len(others) > MAX_COMPARED:
                theirs = np.array([sketch(sketcher, each) for each in others.tolist()])
                differences = abs(theirs - sketch(sketcher, place)).mean(axis=2).max(axis=1)
                order = np.argsort(differences)
                others = others[order[differences[order] <= MAX_SKETCH_DIFFERENCE]]
        return others[:MAX_COMPARED]

    def candidates(place: int) -> Iterator[int]:
        gaps = np.minimum(
            *(abs(each[:place] - each[place]).sum(axis=1) for each in (sizes_px, sizes_um))
        )
        by_size = np.argsort(gaps, kind="stable")
        yield from by_size[:MAX_COMPARED]
        rest = by_size[MAX_COMPARED:MAX_SKETCHED]
        if len(rest) and may_be_same_scan(entries[rest[0]], entries[place]):
            yield from look_alikes(place, rest[gaps[rest] <= gaps[rest[0]] + 1e-3])

    def is_twin(other: int, place: int) -> bool:
        first, second = entries[other], entries[place]
        if (first.shape_px, first.um_per_px) == (second.shape_px, second.um_per_px):
            spots = sketch(spot_sketch, other) - sketch(spot_sketch, place)
            if abs(spots).mean(axis=1).max() > MAX_SKETCH_DIFFERENCE:
                return False
        if first.path != second.path and may_be_same_scan(first, second):
            with suppress(SlideError):  # A slide whose file is away cannot be compared.
                return same_scan(opened(other), opened(place))
        return False

    def twin_of(place: int) -> SlideEntry | None:
        return next((entries[n] for n in candidates(place) if is_twin(n, place)), None)

    copies = {}
    for entry, twin in zip(new, in_threads(twin_of, range(len(old), len(entries))), strict=True):
        if twin:
            if not _saved_alike(entry.path, twin.path):
                raise SlideError(
                    f"{entry.path} is the same image as slide {twin.name!r} ({twin.path}), saved "
                    "another way. Leave one of them out."
                )
            copies[entry.name] = twin.name
    return copies


def _saved_alike(first: Path, second: Path) -> bool:
    """Whether two files of one scan differ by no more than their metadata could."""
    if first.suffix.lower() != second.suffix.lower() or first.is_dir() or second.is_dir():
        return False
    return math.isclose(first.stat().st_size, second.stat().st_size, rel_tol=0.01, abs_tol=4096)


@lru_cache(maxsize=4 * MAX_SKETCHED)
def _sketch(
    sketcher: Sketcher, path: Path, um_per_px: float, scene: int | None, fingerprint: str
) -> Floats:
    """Kept for slides that are added one by one. The fingerprint tells a replaced file apart."""
    return sketcher(open_slide(path, um_per_px, scene))
