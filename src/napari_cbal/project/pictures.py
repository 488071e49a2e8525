"""Heat maps of a project's slides as pictures."""

from pathlib import Path

from napari_cbal.exchange.whole_file import whole_file
from napari_cbal.project.project import Project
from napari_cbal.report.heat_maps import HeatMap, heat_map_sheet


def heat_map_of(project: Project, slide: str, max_px: int = 800) -> HeatMap:
    entry = project.slides[slide]
    height_px, width_px = entry.shape_px
    return HeatMap(
        slide,
        project.open_slide(slide).thumbnail(max_px),
        (height_px * entry.um_per_px, width_px * entry.um_per_px),
        project.score_map(slide)[..., 0],
        project.grid.region_um,
    )


def write_heat_map_sheet(project: Project, path: Path) -> None:
    sheet = heat_map_sheet(
        [heat_map_of(project, name) for name in project.slides], project.classes[0]
    )
    with whole_file(path) as draft:
        sheet.savefig(draft, dpi=110)
