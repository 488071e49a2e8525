"""Everything that the plugin relies on in napari beyond its public API. Written for napari 0.10."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Vectors
from qtpy.QtWidgets import QMainWindow, QOpenGLWidget, QWidget
from vispy.visuals.line.dash_atlas import DashAtlas

from napari_cbal.core.arrays import Ints

T = TypeVar("T")


def without_proxy(value: T) -> T:
    """Plugins get a proxy that inspects the call stack at every attribute: too slow for a key."""
    return cast(T, getattr(value, "__wrapped__", value))


def main_window(docked: QWidget) -> QMainWindow | None:
    """The viewer's window is an ancestor of a dock widget, even of a floating one."""
    window = docked.parent()
    while window is not None and not isinstance(window, QMainWindow):
        window = window.parent()
    return window


def drawing_surface(window: QMainWindow) -> QOpenGLWidget:
    """The canvas is the only OpenGL widget in the middle of the window."""
    return window.centralWidget().findChild(QOpenGLWidget)


def without_thumbnail(layer: Layer) -> None:
    """napari would redraw the layer list's picture of this layer at every key."""
    layer._update_thumbnail = lambda: None


def make_dash_patterns() -> None:
    """Any thread. vispy keeps them, and would make them as the first Labels layer is added."""
    DashAtlas()


def load_scale_bar_letters(viewer: ViewerModel) -> Iterator[str]:
    """One at each step. napari would prepare them all within one frame, at 30 ms each."""
    with suppress(AttributeError):  # It only saves time.
        fonts = viewer.window._qt_viewer.canvas._font_info
        font = fonts.font_manager.get_font(fonts.face, False, False)
        for letter in "01257 µm" + "hyÅÉÑŐjgpq":  # The latter give the height of a line.
            font[letter]
            yield letter


def add_unselected(viewer: ViewerModel, layer: Layer) -> None:
    """napari would select the new layer and lay out its controls, only for us to undo that."""
    layers = viewer.layers
    before, layers._activate_on_insert = layers._activate_on_insert, False
    try:
        layers.append(layer)
    finally:
        layers._activate_on_insert = before


def keep_shader(viewer: ViewerModel, lines: Vectors) -> None:
    """vispy gives new lines a new copy of one colour function, and so compiles a shader for them.

    That takes 10 ms for each layer. The layer must be in the viewer.
    """
    with suppress(AttributeError):  # It only saves time.
        mesh = viewer.window._qt_viewer.layer_to_visual[lines].node
        colour_function = mesh._build_color_transform(np.ones(4))
        vars(mesh)["_build_color_transform"] = lambda colours: colour_function


def replace_data(layer: Layer, data: Any) -> None:
    """Give a layer other data, without drawing it or telling napari's controls.

    An assignment would slice it at once, and have the viewer measure every layer again.
    """
    with layer._block_refresh(), layer.events.data.blocker():
        layer.data = data
    layer._clear_extent()


def announce_data(slide: Image) -> None:
    """Tell napari's controls what `replace_data` kept from them."""
    slide.events.data(value=slide.data)
    slide._update_thumbnail()


def load_window(slide: Image, level: int, corners: Ints) -> None:
    """Load a window of a pyramid now. napari would first draw a frame with the old one."""
    had = slide.corner_pixels
    is_loaded = (had[0] <= corners[0]).all() and (had[1] >= corners[1]).all()
    if slide.visible and slide.data_level == level and is_loaded:
        return
    slide.corner_pixels = corners
    with slide._block_refresh():
        slide.data_level = level
    if slide.visible:
        slide.refresh(extent=False, thumbnail=False)
    else:
        slide.visible = True


def replace_pyramid(slide: Image, levels: list[Any]) -> None:
    """napari keeps its window into the old pyramid, which may lie outside the new one."""
    slide.corner_pixels = np.zeros((2, 2), int)
    replace_data(slide, levels)


def is_window_on_show(slide: Image, key: Any) -> bool:
    """Whether an index into a level is the one that napari draws with."""
    corners = slide.corner_pixels.T.tolist()
    return bool(np.index_exp[key][:2] == tuple(slice(low, high + 1, 1) for low, high in corners))
