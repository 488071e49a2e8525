"""The five layers that picture a slide. They are kept and refilled, as new ones are slow to add."""

from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Vectors
from napari.utils import DirectLabelColormap

from napari_cbal.gui import colours
from napari_cbal.gui.model.place import Place
from napari_cbal.gui.view import geometry
from napari_cbal.records.arrays import Floats, Ints

UNITS = ("um", "um")
EXCLUDED_VALUE = 255

# In screen pixels.
GRID_WIDTH = 1.0
OUTLINE_WIDTH = 2.5
MIN_GRID_CELL = 24
MIN_CLOSE_UP_CELL = 80

LABEL_OPACITY = 0.9
CLOSE_UP_LABEL_OPACITY = 0.25


class SlideLayers:
    """Slide, confidence, labels, grid and current region, from the bottom up."""

    def __init__(self, viewer: ViewerModel, place: Place) -> None:
        self._viewer = viewer
        self._place = place
        self._um_per_px: float | None = None
        self._close_up: bool | None = None
        self._grid_fits: bool | None = None
        lines = {"ndim": 2, "vector_style": "line", "units": UNITS}
        self.slide = Image(
            list(place.levels),
            multiscale=True,
            rgb=True,
            interpolation2d="linear",
            units=UNITS,
        )
        self.confidence = Image(
            np.full(place.grid_shape, np.nan, np.float32),
            name="confidence",
            colormap=colours.HEAT,
            contrast_limits=(0, 1),
            opacity=colours.HEAT_OPACITY,
            units=UNITS,
        )
        self.labels = Labels(np.zeros(place.grid_shape, np.uint8), name="labels", units=UNITS)
        self.grid = Vectors(name="grid", edge_color="black", opacity=0.2, **lines)
        self.outline = Vectors(name="current region", opacity=1, **lines)
        self._fit_slide()
        for layer in self._stack:
            # Backspace in the layer list would otherwise delete one.
            layer.locked = True

    @property
    def _stack(self) -> list[Any]:
        return [self.slide, self.confidence, self.labels, self.grid, self.outline]

    def set_place(self, place: Place) -> None:
        """Show a place, and bring back any layer that was deleted."""
        before, self._place = self._place, place
        if place.entry.name != before.entry.name:
            self._swap_slide()
        missing = [layer for layer in self._stack if layer not in self._viewer.layers]
        if missing:
            self.remove()
            for layer in self._stack:
                self._viewer.add_layer(layer)
            self._viewer.layers.selection.active = self.slide

    def remove(self) -> None:
        for layer in self._stack:
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def set_classes(self, classes: tuple[str, ...]) -> None:
        by_value: dict[int | None, str] = {None: "transparent", EXCLUDED_VALUE: colours.EXCLUDED}
        by_value |= {index + 1: colours.class_colour(index) for index in range(len(classes))}
        self.labels.colormap = DirectLabelColormap(color_dict=by_value)
        self.confidence.name = f"confidence: {classes[0]}"

    def set_labels(self, label_map: Ints) -> None:
        self.labels.data[...] = np.where(label_map < 0, EXCLUDED_VALUE, label_map)
        self.labels.refresh()

    def set_confidence(self, confidence: Floats | None) -> None:
        self.confidence.data[...] = np.nan if confidence is None else confidence
        self.confidence.refresh()
        self.confidence.colorbar.visible = confidence is not None

    def fit_zoom(self, zoom: float) -> None:
        """Keep lines thin, and keep colour off tissue that is close enough to be judged.

        Layers are switched only when a threshold is crossed, so the user can overrule it.
        """
        cell = self._place.grid.region_um * zoom
        if (close_up := cell >= MIN_CLOSE_UP_CELL) != self._close_up:
            self._close_up = close_up
            self.confidence.visible = not close_up
            self.labels.opacity = CLOSE_UP_LABEL_OPACITY if close_up else LABEL_OPACITY
        if (grid_fits := cell >= MIN_GRID_CELL) != self._grid_fits:
            self._grid_fits = self.grid.visible = grid_fits
        if self.grid.edge_width != GRID_WIDTH / zoom:
            self.grid.edge_width = GRID_WIDTH / zoom
        self._draw_outline(OUTLINE_WIDTH / zoom)

    def _draw_outline(self, width_um: float) -> None:
        place = self._place
        if place.region is None:
            _set_lines(self.outline, np.empty((0, 2, 2)))
            return
        centre = geometry.centre_um(place, place.region.row, place.region.col)
        side_um = place.grid.region_um
        # A bright frame inside a dark one shows on glass, on nuclei and on the heat map.
        frames = [geometry.frame(centre, side_um + gap, width_um) for gap in (0, 2 * width_um)]
        was_empty = len(self.outline.data) == 0
        _set_lines(self.outline, np.concatenate(frames))
        if self.outline.edge_width != width_um:
            self.outline.edge_width = width_um
        if was_empty:
            self.outline.edge_color = [colours.OUTLINE] * 4 + [colours.OUTLINE_CASING] * 4

    def _swap_slide(self) -> None:
        place, levels = self._place, list(self._place.levels)
        # napari keeps the old slide's window into the pyramid, which may lie outside this one.
        self.slide.visible = False
        self.slide.data = levels
        self.slide.corner_pixels = np.array([(0, 0), np.subtract(levels[-1].shape[:2], 1)])
        self.confidence.data = np.full(place.grid_shape, np.nan, np.float32)
        self.labels.data = np.zeros(place.grid_shape, np.uint8)
        self._fit_slide()
        self.slide.visible = True
        # The status bar would name the old slide until the mouse next moves.
        self._viewer.status = "Ready"

    def _fit_slide(self) -> None:
        place = self._place
        self.slide.name = place.entry.name
        # Every assignment makes napari redraw, and most slides of a cohort share a scanner.
        if place.entry.um_per_px != self._um_per_px:
            self._um_per_px = place.entry.um_per_px
            self.slide.scale = (place.entry.um_per_px,) * 2
            for cells in (self.confidence, self.labels):
                cells.scale = (place.grid.region_um,) * 2
                cells.translate = geometry.centre_um(place, 0, 0)
        _set_lines(self.grid, geometry.grid_lines(place))
        # Painting here would not reach the project. Assigning data makes a layer editable again.
        self.labels.editable = False


def _set_lines(layer: Vectors, lines: Floats) -> None:
    layer.data = lines
    if not layer.visible:
        # napari keeps a hidden layer's old indices, and fails on them when its width changes.
        layer.set_view_slice()
