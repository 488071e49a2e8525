"""Keep a viewer's layers and camera in step with the session, and know what has been drawn."""

import time
from contextlib import suppress
from typing import Any

import numpy as np
from napari.components import ViewerModel
from psygnal import Signal
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QOpenGLWidget

from napari_cbal.core.arrays import Floats, Ints
from napari_cbal.core.errors import CbalError
from napari_cbal.core.grid import Region
from napari_cbal.core.progress import Progress
from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.model.shown_slide import ShownSlide
from napari_cbal.gui.viewer import geometry, plain_view
from napari_cbal.gui.viewer.layers import MIN_CLOSE_UP_CELL, SlideLayers, warm_up
from napari_cbal.gui.viewer.main_thread import MainThread
from napari_cbal.gui.viewer.mouse import Mouse
from napari_cbal.gui.viewer.napari_internals import load_window
from napari_cbal.gui.viewer.slide_layer import TILE_LANE

REGIONS_IN_VIEW = 2.4
"""Across the canvas's shorter side at a query: the region, and most of each neighbour."""
WHOLE_SLIDE_FILL = 0.94
CAMERA_SETTLE_MS = 60
_WARM_UP_LANE = "first layer"
MOST_BORDERS = 20_000
"""More lines than this in view would be slow to draw, and too dense to read."""


class Canvas:
    """Main thread only."""

    looked = Signal()
    """The camera has come to rest."""

    def __init__(
        self, viewer: ViewerModel, session: Session, heat_map: HeatMap, main_thread: MainThread
    ) -> None:
        self.layers: SlideLayers | None = None
        self.mouse = Mouse(viewer, session, self._draw_labels, self._flatten)
        self.drawn_at: float | None = None
        """When the camera's last jump reached the screen, by `time.monotonic`."""
        self._viewer = viewer
        self._camera = viewer.scene.camera
        self._session = session
        self._heat_map = heat_map
        self._main_thread = main_thread
        self.surface: QOpenGLWidget | None = None
        self._has_scale_bar = False
        self._upright: dict[Any, Any] = {}
        self._ahead: list[Region] = []
        self._camera_settled = QTimer(singleShot=True, timeout=self._on_rest)
        self._emptied = QTimer(singleShot=True, timeout=self._remove_unused_layers)
        self._camera.events.connect(self._on_camera)
        viewer.layers.events.removing.connect(self._use_own_context)
        session.opened.connect(self._forget_ahead)
        session.moved.connect(self._on_move, priority=1)
        session.blinded.connect(self._draw_labels)
        # A stroke stays drawn while it is stored, and must go if that fails.
        session.jobs.failed.connect(self._draw_labels, max_args=0)
        session.events.labels.connect(self._draw_labels)
        session.events.classes.connect(self._draw_classes)
        session.events.classes.connect(self._draw_maps)
        heat_map.changed.connect(self._draw_maps)

    def watch(self, surface: QOpenGLWidget) -> None:
        """Follow the widget that napari draws on."""
        self.surface = surface
        surface.frameSwapped.connect(self._on_frame)

    def detach(self) -> None:
        self._camera_settled.stop()
        self._camera.events.disconnect(self._on_camera)
        self.mouse.detach()
        self._remove_unused_layers()
        self._viewer.layers.events.removing.disconnect(self._use_own_context)

    @property
    def is_drawn(self) -> bool:
        """Whether no frame is awaited. A window that is not on the screen draws none."""
        if self.drawn_at is None and self._is_loading:
            return False
        if self.drawn_at is not None or self.surface is None or self._session.shown is None:
            return True
        window = self.surface.window().windowHandle()
        return not (self.surface.isVisible() and window and window.isExposed())

    def shows(self, region: Region) -> bool:
        """Whether a region is outlined, with its centre on the screen and in plain view."""
        shown = self._session.shown
        if shown is None or shown.region != region:
            return False
        if self.layers is None or not self.layers.shows_slide:
            return False
        centre, viewer = geometry.centre_um(shown, region.row, region.col), self._viewer
        if not self._is_flat or plain_view.covers(viewer, self.layers.stack, centre):
            return False
        offset = centre - self._camera.center[-2:]
        return bool(np.all(2 * abs(offset) * self._camera.zoom <= self._viewer.canvas.size))

    def hurry(self) -> None:
        """Pause our workers until the next frame, which a busy one would slow many times over."""
        self._main_thread.pause_workers()

    def prefetch(self, regions: list[Region]) -> None:
        """Have a worker open these regions' slides and decode their views, once this one is up."""
        if regions != self._ahead:
            self._ahead = regions
            if self.is_drawn:
                self._read_ahead()

    def toggle_whole_slide(self) -> None:
        """Go from the outlined region to the whole slide, or back."""
        if shown := self._session.shown:
            is_far = self._camera.zoom < np.sqrt(self._close_zoom(shown) * self._far_zoom(shown))
            self._look(shown, shown.region if is_far else None)

    def show_whole_slide(self) -> None:
        if shown := self._session.shown:
            self._look(shown, None)

    def toggle_overlays(self) -> None:
        """Leave the tissue bare until the next call, or the next region."""
        if self.layers:
            self.layers.set_bare(not self.layers.is_bare)

    def centre_on(self, y_um: float, x_um: float) -> None:
        self._camera.center = y_um, x_um

    @property
    def magnification(self) -> float:
        """As of a microscope's objective, by the convention that 10× is 1 µm a pixel."""
        return float(10 * self._camera.zoom)

    @property
    def _is_loading(self) -> bool:
        is_adding = self.layers is not None and not self.layers.is_complete
        return is_adding or any(map(self._session.jobs.busy, (TILE_LANE, _WARM_UP_LANE)))

    @property
    def _is_flat(self) -> bool:
        return self.layers is None or plain_view.is_flat(self._viewer, self.layers.slide)

    def _flatten(self) -> bool:
        """Show the slide flat and whole, unless it is flat. Returns whether that was needed."""
        if is_needed := not self._is_flat:
            self.show_whole_slide()
        return is_needed

    def _clear_view(self, centre_um: Floats) -> None:
        viewer, layers = self._viewer, self.layers
        if layers is None:
            return
        if not self._is_flat:
            plain_view.flatten(viewer, layers.slide, self._upright)
        for image in plain_view.covers(viewer, layers.stack, centre_um):
            image.visible = False

    def _close_zoom(self, shown: ShownSlide) -> float:
        return _close_zoom(shown, self._viewer.canvas.size)

    def _far_zoom(self, shown: ShownSlide) -> float:
        size_um = np.multiply(shown.entry.shape_px, shown.entry.um_per_px)
        return float(WHOLE_SLIDE_FILL * min(self._viewer.canvas.size / size_um))

    def _look(self, shown: ShownSlide, region: Region | None) -> None:
        if region:
            centre, zoom = geometry.centre_um(shown, *region[1:]), self._close_zoom(shown)
        else:
            centre = np.divide(shown.entry.shape_px, 2) * shown.entry.um_per_px
            zoom = self._far_zoom(shown)
        self._clear_view(centre)
        self._camera.center = tuple(centre)
        if not np.isclose(zoom, self._camera.zoom):
            self._camera.zoom = zoom
        self.drawn_at = None
        self._fit_view(shown)

    def _fit_view(self, shown: ShownSlide) -> None:
        self._on_camera()
        if self.layers:
            self.layers.fit_zoom(self._camera.zoom)
            centre, size = np.array(self._camera.center[-2:]), self._viewer.canvas.size
            load_window(self.layers.slide, *_window(shown, centre, size, self._camera.zoom))

    def _on_frame(self) -> None:
        if self._is_flat:
            self._upright = {layer: layer.affine for layer in self._viewer.layers}
        if self.drawn_at is None and not self._is_loading:
            self.drawn_at = time.monotonic()
            self._read_ahead()

    def _on_layers_added(self) -> None:
        if not self._has_scale_bar:  # Only once, so that the user can turn it off.
            self._viewer.canvas.overlays.scale_bar.update({"visible": True, "box": True})
            self._has_scale_bar = True
        if self.surface is not None:
            self.surface.update()

    def _forget_ahead(self) -> None:
        self._ahead = []

    def _read_ahead(self) -> None:
        if not self._ahead:
            return
        regions, open_slides, size = (
            self._ahead,
            self._session.open_slides,
            self._viewer.canvas.size,
        )

        def read(progress: Progress) -> None:
            for done, region in enumerate(regions):
                progress(done, len(regions))
                with suppress(CbalError, OSError):  # Reported if the user gets there.
                    shown = open_slides.open(region.slide)
                    centre = geometry.centre_um(shown, *region[1:])
                    level, corners = _window(shown, centre, size, _close_zoom(shown, size))
                    shown.levels[level].prefetch(corners)

        self._session.jobs.start("prefetch", read)

    def _on_move(self, follow: bool) -> None:
        shown = self._session.shown
        if shown is None:
            # Removing a layer makes napari collect all garbage, and another slide may be coming.
            if self.layers:
                self.layers.hide()
            self._emptied.start()
            return
        if self.layers is None and not warm_up.cache_info().currsize:
            self.drawn_at = None
            if not self._session.jobs.busy(_WARM_UP_LANE):
                self._session.jobs.start(
                    _WARM_UP_LANE, lambda _: warm_up(), lambda _: self._on_move(True)
                )
            return
        is_new = self.layers is None or not self.layers.shows_slide
        if self.layers is None:
            self.layers = SlideLayers(self._viewer, self._session.jobs, shown)
            self.layers.adding.connect(self.hurry)
            self.layers.completed.connect(self._on_layers_added)
        self.layers.set_slide(shown)
        self._draw_classes()
        self._draw_labels()
        if is_new:
            self._draw_maps()
        if follow or is_new or not self._is_flat:
            self._look(shown, shown.region)
        else:
            self._fit_view(shown)

    def _use_own_context(self) -> None:
        """napari frees a layer's OpenGL objects by number, in whichever viewer drew last."""
        if self.surface is not None:
            self.surface.makeCurrent()

    def _remove_unused_layers(self) -> None:
        session = self._session
        self._emptied.stop()
        if self.layers and not (session.shown or (session.is_open and session.project.slides)):
            self.layers.remove()
            self.layers = None

    def _draw_classes(self) -> None:
        if self.layers and self._session.shown:
            self.layers.set_classes(self._heat_map.classes)

    def _draw_labels(self, preview: Ints | None = None) -> None:
        if self.layers and (shown := self._session.shown):
            session, name = self._session, shown.entry.name
            is_hidden = session.blind or session.is_visiting or name not in session.project.slides
            if preview is None and not is_hidden:
                preview = session.project.label_map(name)
            self.layers.set_labels(preview)

    def _draw_maps(self) -> None:
        if self.layers and self._session.shown:
            maps = self._heat_map
            self.layers.set_confidence(maps.confidence, maps.mapped_class)
            self.layers.set_calls(maps.shows_all_classes, maps.calls)
            self.layers.set_artefacts(maps.has_artefacts, maps.artefacts)
            self.layers.set_band(maps.choice.margin is not None, maps.band)
            self.layers.set_feature(maps.choice.feature, maps.feature, maps.feature_limits)
            self._draw_borders()

    def _draw_borders(self) -> None:
        """Only in and around the view, so that a close-up costs the same on any slide."""
        shown, calls = self._session.shown, self._heat_map.calls
        lines: Floats = np.empty((0, 2, 2))
        if self.layers is None or shown is None:
            return
        if calls is not None and calls.shape == shown.grid_shape:
            centre = geometry.in_regions(shown, self._camera.center[-2:])
            reach = np.divide(self._viewer.canvas.size, self._camera.zoom * shown.grid.region_um)
            lines = geometry.call_borders(shown, calls, centre - 2 * reach, centre + 2 * reach)
        self.layers.set_borders(lines if len(lines) <= MOST_BORDERS else lines[:0])

    def _on_camera(self) -> None:
        self.hurry()
        self._camera_settled.start(CAMERA_SETTLE_MS)

    def _on_rest(self) -> None:
        if self.layers:
            self.hurry()
            self.layers.catch_up()
            self.layers.fit_zoom(self._camera.zoom)
            self._draw_borders()
            self.looked.emit()


def _close_zoom(shown: ShownSlide, size: tuple[int, int]) -> float:
    """However small the canvas, it is close enough for the maps to leave the tissue bare."""
    return float(max(min(size) / REGIONS_IN_VIEW, MIN_CLOSE_UP_CELL + 1) / shown.grid.region_um)


def _window(
    shown: ShownSlide, centre_um: Floats, size: tuple[int, int], zoom: float
) -> tuple[int, Ints]:
    y_px, x_px = centre_um / shown.entry.um_per_px
    return shown.window((y_px, x_px), size, 1 / (zoom * shown.entry.um_per_px))
