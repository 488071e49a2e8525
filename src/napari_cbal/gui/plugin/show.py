"""Open the plugin's window from Python."""

import gc
from typing import cast

import napari
from qtpy.QtCore import Qt, QThread
from qtpy.QtWidgets import QApplication, QDockWidget, QMainWindow

from napari_cbal.gui.viewer.napari_internals import main_window, without_proxy
from napari_cbal.gui.workbench import Workbench
from napari_cbal.project.project import Project

_WIDTH_FOR_LAYER_PANELS_PX = 1600


def show(project: Project, viewer: napari.Viewer | None = None) -> Workbench:
    """Show a project in napari, at its next step: once it has features, ready for the first key.

    The widget follows calls on the project, and `project` and `learner` are put in napari's
    console. Closing the project is left to the caller.

    Parameters
    ----------
    project
        An open project.
    viewer
        By default the current viewer, or else a new one that fills the screen.

    Returns
    -------
    Workbench
        The plugin's dock widget.
    """
    workbench = open_workbench(viewer)
    workbench.session.use(project)
    workbench.go_to_next_step()
    while workbench.labelling.is_preparing:
        QApplication.processEvents()
        QThread.msleep(2)
    return workbench


def open_workbench(viewer: napari.Viewer | None = None) -> Workbench:
    """The viewer's dock widget, added if need be, and brought to the front."""
    is_ours = not (viewer or napari.current_viewer())
    viewer = viewer or napari.current_viewer() or napari.Viewer(title="napari-cbal")
    dock, workbench = viewer.window.add_plugin_dock_widget("napari-cbal")
    dock.show()
    dock.raise_()
    if is_ours:
        fill_screen(main_window(without_proxy(dock)))
    return cast(Workbench, without_proxy(workbench))


def fill_screen(window: QMainWindow) -> None:
    """On a small screen napari's layer panels make way. Its Window menu brings them back."""
    screen = window.screen().availableGeometry()
    if screen.width() < _WIDTH_FOR_LAYER_PANELS_PX:
        for dock in window.findChildren(QDockWidget):
            if window.dockWidgetArea(dock) == Qt.DockWidgetArea.LeftDockWidgetArea:
                dock.hide()
    window.setGeometry(screen)  # Some window managers do not maximise.
    window.showMaximized()


def run_window(project: Project | None = None) -> None:
    """Open napari with the widget, and return when the user closes it."""
    open_workbench()
    # This process is ours. A garbage collection would stall it to look through all of napari.
    gc.freeze()
    if project is not None:
        show(project)
    napari.run()
