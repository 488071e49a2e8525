"""A slide that is ready to be drawn, and the region that is outlined on it."""

from dataclasses import dataclass
from typing import Any

from napari_cbal.project.project import Project
from napari_cbal.records.arrays import Pixels
from napari_cbal.records.grid import Grid, Region
from napari_cbal.records.slide_entry import SlideEntry

THUMBNAIL_PX = 512


@dataclass(frozen=True, eq=False)
class Place:
    entry: SlideEntry
    grid: Grid
    levels: list[Any]
    thumbnail: Pixels
    region: Region | None = None

    @property
    def side_px(self) -> float:
        return self.grid.side_px(self.entry.um_per_px)

    @property
    def grid_shape(self) -> tuple[int, int]:
        return self.grid.shape(self.entry.shape_px, self.entry.um_per_px)


def load_place(project: Project, entry: SlideEntry) -> Place:
    """For a worker: on a slide without a pyramid, the thumbnail builds the coarse levels."""
    slide = project.open_slide(entry.name)
    return Place(entry, project.grid, slide.levels, slide.thumbnail(THUMBNAIL_PX))
