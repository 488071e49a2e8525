"""Keep a viewer's layers and camera in step with the session, and report clicks on regions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal
from qtpy.QtCore import QTimer

from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.place import Place
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.view import geometry
from napari_cbal.gui.view.layers import SlideLayers
from napari_cbal.records.grid import Region

REGIONS_IN_VIEW = 2.4
"""Across the canvas's shorter side at a query: the region, and most of each neighbour."""
WHOLE_SLIDE_FILL = 0.94
CLICK_SLACK_PX = 4
ZOOM_SETTLE_MS = 60


class Canvas:
    """Main thread only."""

    clicked = Signal(Region)

    def __init__(self, viewer: ViewerModel, session: Session, heat_map: HeatMap) -> None:
        self.layers: SlideLayers | None = None
        self._viewer = viewer
        self._camera = viewer.scene.camera
        self._session = session
        self._heat_map = heat_map
        self._zoom_settled = QTimer()
        self._zoom_settled.setSingleShot(True)
        self._zoom_settled.timeout.connect(self._fit_zoom)
        self._camera.events.zoom.connect(self._on_zoom)
        viewer.mouse_drag_callbacks.append(self._on_press)
        session.moved.connect(self._on_move)
        session.events.labels.connect(self._draw_labels)
        session.events.classes.connect(self._draw_classes)
        heat_map.changed.connect(self._draw_confidence)

    def detach(self) -> None:
        self._zoom_settled.stop()
        self._camera.events.zoom.disconnect(self._on_zoom)
        self._viewer.mouse_drag_callbacks.remove(self._on_press)

    def shows(self, region: Region) -> bool:
        """Whether a region is outlined, with its centre on the screen."""
        place = self._session.place
        if place is None or place.region != region:
            return False
        if self.layers is None or self.layers.slide not in self._viewer.layers:
            return False
        offset = geometry.centre_um(place, region.row, region.col) - self._camera.center[-2:]
        return bool(np.all(2 * abs(offset) * self._camera.zoom <= self._viewer.canvas.size))

    def toggle_whole_slide(self) -> None:
        """Go from the outlined region to the whole slide, or back."""
        if place := self._session.place:
            is_far = self._camera.zoom < np.sqrt(self._close_zoom(place) * self._far_zoom(place))
            self._look(place, place.region if is_far else None)

    def _close_zoom(self, place: Place) -> float:
        return float(min(self._viewer.canvas.size) / (REGIONS_IN_VIEW * place.grid.region_um))

    def _far_zoom(self, place: Place) -> float:
        size_um = np.multiply(place.entry.shape_px, place.entry.um_per_px)
        return float(WHOLE_SLIDE_FILL * min(self._viewer.canvas.size / size_um))

    def _look(self, place: Place, region: Region | None) -> None:
        if region:
            self._camera.center = tuple(geometry.centre_um(place, region.row, region.col))
            self._camera.zoom = self._close_zoom(place)
        else:
            self._camera.center = tuple(np.divide(place.entry.shape_px, 2) * place.entry.um_per_px)
            self._camera.zoom = self._far_zoom(place)
        self._fit_zoom()

    def _on_move(self, follow: bool) -> None:
        place = self._session.place
        if place is None:
            if self.layers:
                self.layers.remove()
            self.layers = None
            return
        if self.layers is None:
            self.layers = SlideLayers(self._viewer, place)
            self._draw_classes()
            self._viewer.canvas.overlays.scale_bar.update({"visible": True, "box": True})
        self.layers.set_place(place)
        self._draw_labels()
        if follow:
            self._look(place, place.region)
        else:
            self._fit_zoom()

    def _draw_classes(self) -> None:
        if self.layers:
            self.layers.set_classes(self._session.project.classes)

    def _draw_labels(self) -> None:
        if self.layers and (place := self._session.place):
            self.layers.set_labels(self._session.project.label_map(place.entry.name))

    def _draw_confidence(self) -> None:
        if self.layers:
            self.layers.set_confidence(self._heat_map.confidence)

    def _on_zoom(self) -> None:
        self._zoom_settled.start(ZOOM_SETTLE_MS)

    def _fit_zoom(self) -> None:
        self._zoom_settled.stop()
        if self.layers:
            self.layers.fit_zoom(self._camera.zoom)

    def _on_press(self, viewer: ViewerModel, event: Any) -> Iterator[None]:
        """A press that ends where it began is a click; any other pans the view."""
        if event.button != 1 or event.modifiers:
            return
        pressed_at, point_um = np.array(event.pos), event.position[-2:]
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - pressed_at).max() > CLICK_SLACK_PX:
                return
            yield
        place, tool_layer = self._session.place, viewer.layers.selection.active
        if place is None or (tool_layer is not None and tool_layer.mode != "pan_zoom"):
            return
        if region := geometry.region_at(place, *point_um):
            self.clicked.emit(region)
