"""The layers that picture a slide. They are kept and refilled, as new ones are slow to add."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Vectors
from napari.utils import CyclicLabelColormap
from psygnal import Signal
from qtpy.QtCore import QTimer

from napari_cbal.core.arrays import Bools, Floats, Ints
from napari_cbal.core.class_colours import class_colour
from napari_cbal.gui.model.jobs import Jobs
from napari_cbal.gui.model.shown_slide import ShownSlide
from napari_cbal.gui.viewer import colours, geometry
from napari_cbal.gui.viewer.napari_internals import (
    add_unselected,
    announce_data,
    keep_shader,
    load_scale_bar_letters,
    make_dash_patterns,
    replace_data,
    without_thumbnail,
)
from napari_cbal.gui.viewer.slide_layer import SlideLayer

OURS = "cbal"
"""A key in the metadata of the layers that the plugin draws."""
UNITS = ("um", "um")
EXCLUDED_VALUE = 255  # A label map's -1, as a byte.
HELP = "drag to pan, scroll to zoom"  # napari's own names keys that are ours.
_NO_LINES = np.zeros((8, 2, 2))  # napari cannot draw an empty layer of vectors in 3D.

# In screen pixels.
GRID_WIDTH = 1.0
OUTLINE_WIDTH = 2.5
MIN_GRID_CELL = 24
MIN_CLOSE_UP_CELL = 80
BORDER_WIDTH = 2.0

MOST_CLOSE_UP_CELLS = 8
"""Across the canvas. A small slide, seen whole on a large screen, is no close-up."""

LABEL_OPACITY = 0.35
CLOSE_UP_LABEL_OPACITY = 0.15
CALL_OPACITY = 0.4


class SlideLayers:
    """Slide, heat map, labels, grid, borders and current region, from the bottom up.

    Other maps join them only while they have something to show.
    """

    adding = Signal()
    """A layer is about to join the viewer."""
    completed = Signal()
    """The last of the layers has joined the viewer."""

    def __init__(self, viewer: ViewerModel, jobs: Jobs, shown: ShownSlide) -> None:
        self._viewer = viewer
        self._shown = shown
        self._close_up: bool | None = None
        self._grid_fits: bool | None = None
        self._label_opacity: float | None = None
        self._is_swapped = False
        self._hidden: list[Any] | None = None
        self._classes: tuple[str, ...] = ()
        self._extras: dict[str, Any] = {}
        # napari takes long over a new layer, so the event loop gets a turn after each.
        self._adding = QTimer(singleShot=True, interval=1, timeout=self._add_next)
        self._letters = load_scale_bar_letters(viewer)
        lines = {"ndim": 2, "vector_style": "line", "units": UNITS}
        self._pixels = SlideLayer(jobs, shown)
        self.slide = self._pixels.image
        self.confidence = self._new_map(colours.HEAT)
        self.labels = Labels(np.zeros(shown.grid_shape, np.uint8), name="labels", units=UNITS)
        self.grid = Vectors(name="grid", edge_color="black", opacity=0.2, **lines)
        self.borders = Vectors(
            _NO_LINES, name="borders of the calls", edge_color=colours.BORDER, opacity=1, **lines
        )
        # A bright frame inside a dark one shows on glass, on nuclei and on the heat map.
        frames = [colours.OUTLINE] * 4 + [colours.OUTLINE_CASING] * 4
        self.outline = Vectors(
            _NO_LINES, name="current region", edge_color=frames, opacity=1, **lines
        )
        for each in (self.labels, self.grid, self.borders, self.outline):
            without_thumbnail(each)
        self._fit_slide()
        for layer in self.stack:
            # Backspace in the layer list would otherwise delete one.
            layer.locked = True

    @property
    def stack(self) -> list[Any]:
        maps = [self.confidence, *self._extras.values()]
        return [self.slide, *maps, self.labels, self.grid, self.borders, self.outline]

    @property
    def is_complete(self) -> bool:
        return not self._adding.isActive()

    @property
    def shows_slide(self) -> bool:
        return self.slide in self._viewer.layers and bool(self.slide.visible)

    @property
    def is_bare(self) -> bool:
        return self._hidden is not None

    def set_bare(self, bare: bool) -> None:
        if bare == self.is_bare:
            return
        layers = self._hidden or [layer for layer in self.stack[1:] if layer.visible]
        self._hidden = layers if bare else None
        for layer in layers:
            layer.visible = not bare

    def set_slide(self, shown: ShownSlide) -> None:
        """Show a slide, and bring back any layer that was deleted."""
        before, self._shown = self._shown, shown
        self.set_bare(False)
        self._draw_outline(self.outline.edge_width)
        if shown.levels is not before.levels:
            self._swap_slide()
        if any(layer not in self._viewer.layers for layer in self.stack):
            self._adding.start()
        if not self.outline.visible:
            self.outline.visible = True

    def hide(self) -> None:
        """Until the next slide."""
        self.set_bare(True)
        self.slide.visible = False

    def remove(self) -> None:
        self._adding.stop()
        with self._viewer.layers.batched_update():  # Else napari collects all garbage for each.
            for layer in reversed(self.stack):
                if layer in self._viewer.layers:
                    self._viewer.layers.remove(layer)

    def set_classes(self, classes: tuple[str, ...]) -> None:
        if classes == self._classes:
            return
        by_value = ["transparent", *map(class_colour, range(len(classes)))]
        by_value += [colours.EXCLUDED] * (EXCLUDED_VALUE + 1 - len(by_value))
        # A DirectLabelColormap would make napari compile kernels, on the main thread.
        self.labels.colormap = CyclicLabelColormap(colors=by_value)
        if "calls" in self._extras:
            self._extras["calls"].colormap = self.labels.colormap
        self._classes = classes
        self._note_origin()

    def set_labels(self, label_map: Ints | None) -> None:
        self._refill(self.labels, 0 if label_map is None else label_map.astype(np.uint8))
        self._fade_labels()

    def set_confidence(self, confidence: Floats | None, of_class: str) -> None:
        self.confidence.name = f"confidence: {of_class}"
        self._refill(self.confidence, np.nan if confidence is None else confidence)

    def set_calls(self, is_wanted: bool, calls: Ints | None) -> None:
        def make() -> Labels:
            cells = np.zeros(self._shown.grid_shape, np.uint8)
            return Labels(cells, colormap=self.labels.colormap, opacity=CALL_OPACITY, units=UNITS)

        self._set_extra("calls", "calls" * is_wanted, make, calls)

    def set_artefacts(self, is_wanted: bool, found: Bools | None) -> None:
        make = partial(self._new_map, colours.CYAN)
        self._set_extra("artefacts", "artefacts" * is_wanted, make, found)

    def set_band(self, is_wanted: bool, band: Bools | None) -> None:
        make = partial(self._new_map, colours.CYAN)
        self._set_extra("band", "eligible band" * is_wanted, make, band)

    def set_feature(
        self, name: str | None, values: Floats | None, limits: tuple[float, float]
    ) -> None:
        make = partial(self._new_map, colours.FEATURE)
        self._set_extra("feature", f"feature: {name}" if name else "", make, values)
        if (layer := self._extras.get("feature")) is not None:
            layer.contrast_limits_range = layer.contrast_limits = limits

    def set_borders(self, lines: Floats) -> None:
        _set_lines(self.borders, lines if len(lines) else _NO_LINES)

    def catch_up(self) -> None:
        """Do what a change of slide left until its first frame was drawn."""
        if self._is_swapped:
            self._is_swapped = False
            announce_data(self.slide)

    def fit_zoom(self, zoom: float) -> None:
        """Keep lines thin, and keep colour off tissue that is close enough to be judged.

        Layers are switched only when a threshold is crossed, so the user can overrule it.
        """
        if self.is_bare:
            return
        cell = self._shown.grid.region_um * zoom
        least = max(MIN_CLOSE_UP_CELL, min(self._viewer.canvas.size) / MOST_CLOSE_UP_CELLS)
        if (close_up := cell >= least) != self._close_up:
            self._close_up = close_up
            for layer in (self.confidence, *self._extras.values()):
                layer.visible = not close_up
        self._fade_labels()
        if (grid_fits := cell >= MIN_GRID_CELL) != self._grid_fits:
            self._grid_fits = self.grid.visible = grid_fits
        for lines, width in ((self.grid, GRID_WIDTH), (self.borders, BORDER_WIDTH)):
            if not np.isclose(lines.edge_width, width / zoom):
                lines.edge_width = width / zoom
        self._draw_outline(OUTLINE_WIDTH / zoom)

    def _fade_labels(self) -> None:
        """From close up they are faint, and gone if one would tint the square being judged."""
        region, opacity = self._shown.region, LABEL_OPACITY
        if self._close_up:
            opacity = 0 if region and self.labels.data[region[1:]] else CLOSE_UP_LABEL_OPACITY
        if opacity != self._label_opacity:
            self._label_opacity = self.labels.opacity = opacity

    def _new_map(self, colormap: Any) -> Image:
        return Image(
            np.full(self._shown.grid_shape, np.nan, np.float32),
            colormap=colormap,
            contrast_limits=(0, 1),
            opacity=colours.HEAT_OPACITY,
            units=UNITS,
        )

    def _set_extra(self, key: str, name: str, make: Callable[[], Any], values: Any) -> None:
        """Without a `name` the layer goes. Without `values` it is only blank."""
        if not name:
            if (old := self._extras.pop(key, None)) is not None and old in self._viewer.layers:
                self._viewer.layers.remove(old)
            return
        if key not in self._extras:
            new = self._extras[key] = make()
            self._fit_cells(new)
            _pin(new)
            new.visible, new.metadata[OURS] = not self._close_up, None
            self._adding.start()
        layer = self._extras[key]
        layer.name = name
        blank = 0 if isinstance(layer, Labels) else np.nan
        self._refill(layer, blank if values is None else values)

    def _add_next(self) -> None:
        self.adding.emit()
        layers, stack = self._viewer.layers, self.stack
        if not (missing := [layer for layer in stack if layer not in layers]):
            if next(self._letters, None):
                self._adding.start()
            else:
                self.completed.emit()
            return
        new, camera = missing[0], self._viewer.scene.camera
        view = {"center": camera.center, "zoom": camera.zoom}
        # During an insert, napari reports changes to rows that Qt does not know of yet.
        add_unselected(self._viewer, new)
        camera.update(view)  # napari zooms out for a viewer's first layer.
        new.help = HELP
        if isinstance(new, Vectors):
            keep_shader(self._viewer, new)
        if above := [each for each in stack[stack.index(new) + 1 :] if each in layers]:
            layers.move(len(layers) - 1, layers.index(above[0]))
        if new is self.slide:
            layers.selection.active = new
        self._adding.start()

    def _draw_outline(self, width_um: float) -> None:
        shown = self._shown
        lines = _NO_LINES
        if shown.region:
            centre = geometry.centre_um(shown, shown.region.row, shown.region.col)
            sides = shown.grid.region_um + np.array([0, 2 * width_um])
            lines = np.concatenate([geometry.frame(centre, side, width_um) for side in sides])
        _set_lines(self.outline, lines)
        if not np.isclose(self.outline.edge_width, width_um):
            self.outline.edge_width = width_um

    def _swap_slide(self) -> None:
        self._pixels.show(self._shown)
        self._is_swapped = True
        self._fit_slide()
        # The status bar would name the old slide until the mouse next moves.
        self._viewer.status = "Ready"

    def _fit_slide(self) -> None:
        shown = self._shown
        self.slide.name = shown.entry.name
        _assign(self.slide, "scale", (shown.entry.um_per_px,) * 2)
        for cells in (self.confidence, self.labels, *self._extras.values()):
            self._fit_cells(cells)
        _set_lines(self.grid, geometry.grid_lines(shown))
        _pin(*self.stack)
        self._note_origin()

    def _note_origin(self) -> None:
        """For the writers in napari's Save menu."""
        origin = {"entry": self._shown.entry, "grid": self._shown.grid, "classes": self._classes}
        for cells in (self.confidence, self.labels):
            cells.metadata[OURS] = origin

    def _refill(self, layer: Any, values: Any) -> None:
        shape = self._shown.grid_shape
        if np.shape(values) not in ((), shape):
            return  # The grid has just changed, and the slide is about to be opened again.
        values = np.full(shape, values, layer.data.dtype)
        if layer.data.shape != shape:
            replace_data(layer, values)
            _pin(layer)
        elif np.array_equal(layer.data, values, equal_nan=True):
            return
        else:
            layer.data[...] = values
        layer.refresh(extent=False)

    def _fit_cells(self, layer: Any) -> None:
        _assign(layer, "scale", (self._shown.grid.region_um,) * 2)
        _assign(layer, "translate", geometry.centre_um(self._shown, 0, 0))


@cache
def warm_up() -> None:
    """For a worker. At its first layer napari loads units and libraries, for most of a second."""
    Image(np.zeros((2, 2, 3), np.uint8), rgb=True, units=UNITS)
    Labels(np.zeros((2, 2), np.uint8))
    Vectors(_NO_LINES)
    make_dash_patterns()


def _assign(layer: Any, name: str, value: Any) -> None:
    """Every assignment makes napari redraw, and most slides of a cohort share a scanner."""
    if not np.array_equal(getattr(layer, name), value):
        setattr(layer, name, value)


def _pin(*layers: Any) -> None:
    """Painting would not reach the project, and a moved layer would put labels on other tissue.

    Assigning data makes a layer editable again.
    """
    for layer in layers:
        layer.editable = False


def _set_lines(layer: Vectors, lines: Floats) -> None:
    if layer.data.shape == lines.shape and np.allclose(layer.data, lines, rtol=0, atol=1e-6):
        return
    replace_data(layer, lines)
    _pin(layer)
    if layer.visible:
        layer.refresh(extent=False)
    else:
        # napari keeps a hidden layer's old indices, and fails on them when its width changes.
        layer.set_view_slice()
