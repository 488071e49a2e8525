"""What napari calls to open a slide or a project, and to load the sample."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_cbal.gui.model.place import THUMBNAIL_PX
from napari_cbal.project.project import Project
from napari_cbal.slides.opening import is_slide, open_slide, slide_name
from napari_cbal.slides.synthetic import synthetic_slide

LayerData = tuple[Any, dict[str, Any], str]


def get_reader(path: str | list[str]) -> Callable[[Any], list[Any]] | None:
    """A reader, or None for what is not ours. napari offers every folder, whatever its name."""
    if isinstance(path, str) and Project.is_project(path):
        return _read_project
    return _read_slides if all(is_slide(each) for each in _listed(path)) else None


def slide_layer(path: str) -> LayerData:
    """A slide as a lazy pyramid, in µm if its file gives a pixel size."""
    slide = open_slide(path)
    # A slide without a pyramid builds its coarse levels now, and not while napari draws.
    slide.thumbnail(THUMBNAIL_PX)
    return _image(slide.levels, slide_name(path), slide.um_per_px)


def sample_slide() -> list[LayerData]:
    pixels, um_per_px = synthetic_slide()
    return [_image([pixels], "synthetic H&E", um_per_px)]


def _image(levels: list[Any], name: str, um_per_px: float | None) -> LayerData:
    options: dict[str, Any] = {"name": name, "rgb": True, "multiscale": len(levels) > 1}
    if um_per_px:
        options |= {"scale": (um_per_px, um_per_px), "units": ("um", "um")}
    return levels if len(levels) > 1 else levels[0], options, "image"


def _read_slides(path: str | list[str]) -> list[LayerData]:
    return [slide_layer(each) for each in _listed(path)]


def _read_project(path: str) -> list[tuple[None]]:
    # Imported here because reading slides must work without Qt.
    from napari_cbal.gui.show import open_workbench

    open_workbench().session.open(Path(path))
    # napari's sign for success without layers. The widget adds its own.
    return [(None,)]


def _listed(path: str | list[str]) -> list[str]:
    return [path] if isinstance(path, str) else path
