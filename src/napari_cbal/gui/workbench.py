"""The dock widget. It joins the session, the canvas and the panels, and has no logic of its own."""

from collections.abc import Callable
from functools import partial

from napari import Viewer
from qtpy.QtCore import QEvent, QObject, QSize
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import (
    QApplication,
    QFrame,
    QMainWindow,
    QScrollArea,
    QSizePolicy,
    QTabWidget,
    QWidget,
)

from napari_cbal.gui import keys
from napari_cbal.gui.main_thread import MainThread
from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.labelling import Labelling
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.panels.activity import ActivityPanel
from napari_cbal.gui.panels.label import LabelPanel
from napari_cbal.gui.panels.parts import fill, heading
from napari_cbal.gui.panels.slides import SlidesPanel
from napari_cbal.gui.panels.start import StartPanel
from napari_cbal.gui.reader import slide_layer
from napari_cbal.gui.view.canvas import Canvas

PROJECT_TAB, SLIDES_TAB, LABEL_TAB = range(3)


class Workbench(QWidget):
    """One tab for each step. Every viewer has its own, and they share nothing."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari's proxy inspects the call stack at every attribute: too slow for a key press.
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._main_thread = MainThread()
        self._window: QMainWindow | None = None
        self._window_closing = self._ended = False
        self._keys = keys.Keys()

        self.session = session = Session(self._main_thread.post)
        self.heat_map = HeatMap(session)
        self.canvas = Canvas(self._viewer, session, self.heat_map)
        self.labelling = Labelling(session, self.canvas.shows)
        self.labelling.refitted.connect(self.heat_map.rescore)

        slides = SlidesPanel(session)
        self.tabs = QTabWidget()
        self._add_tab("Project", StartPanel(session, self._view_slide))
        self._add_tab("Slides", slides)
        self._add_tab("Label", LabelPanel(session, self.labelling, self.heat_map, self.canvas))
        self._title = heading()
        self.activity = ActivityPanel(session.jobs)
        fill(self, self._title, self.tabs, self.activity, growing=self.tabs)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        slides.prepared.connect(self.go_to_next_step)
        self.tabs.currentChanged.connect(self._on_tab)
        session.opened.connect(self._on_open)
        session.events.slides.connect(self._on_cohort)
        session.events.features.connect(self._on_cohort)
        session.events.classes.connect(self._bind_keys)
        self.labelling.refitted.connect(self._on_cohort)
        QApplication.instance().aboutToQuit.connect(self._end)
        self._on_open()

    def go_to_next_step(self) -> None:
        self._enable_tabs()
        last_enabled = max(filter(self.tabs.isTabEnabled, range(self.tabs.count())))
        self.tabs.setCurrentIndex(last_enabled)

    def sizeHint(self) -> QSize:
        return QSize(320, 600)

    def showEvent(self, event: QShowEvent) -> None:
        """By now the widget is docked, so its main window can be found."""
        if self._window is not None:
            return
        window = self.parent()
        while window is not None and not isinstance(window, QMainWindow):
            window = window.parent()
        if window is not None:
            self._window = window
            window.installEventFilter(self)
            self._bind_keys()

    def event(self, event: QEvent) -> bool:
        # This is how napari removes a dock widget.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._end()
        return bool(super().event(event))

    def eventFilter(self, window: QObject, event: QEvent) -> bool:
        """End with the main window. A user who clicks its close button may yet say no."""
        if event.type() == QEvent.Type.Close:
            self._window_closing = True
        is_going = event.type() in (QEvent.Type.Close, QEvent.Type.Hide) and not event.spontaneous()
        if is_going and self._window_closing:
            self._end()
        return False

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            self.session.close()
            self._main_thread.stop()
            self.canvas.detach()

    def _add_tab(self, title: str, panel: QWidget) -> None:
        scroller = QScrollArea()
        scroller.setWidgetResizable(True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setWidget(panel)
        self.tabs.addTab(scroller, title)

    def _view_slide(self, path: str) -> None:
        self.session.jobs.start(
            "viewing",
            lambda _: slide_layer(path),
            lambda layer: self._viewer.add_image(layer[0], **layer[1]),
            "Opening the slide",
        )

    def _on_open(self) -> None:
        session = self.session
        self._title.setVisible(session.is_open)
        if session.is_open:
            project = session.project
            self._title.setText(project.path.name + (" (read only)" if project.read_only else ""))
            self._viewer.update_console({"project": project, "learner": session.learner})
        self.go_to_next_step()
        self._on_cohort()

    def _on_cohort(self) -> None:
        self._enable_tabs()
        session = self.session
        if not session.is_open or session.place or session.is_moving:
            return
        if session.project.slides and (self.labelling.exhausted or not self.labelling.active):
            session.go_to(next(iter(session.project.slides)))

    def _enable_tabs(self) -> None:
        self.tabs.setTabEnabled(LABEL_TAB, self.labelling.ready)
        self.tabs.setTabEnabled(SLIDES_TAB, self.session.is_open)

    def _on_tab(self, index: int) -> None:
        self.labelling.set_active(index == LABEL_TAB)
        self._bind_keys()

    def _bind_keys(self) -> None:
        if self._window is None or not self.labelling.active:
            self._keys.release()
            return
        labelling = self.labelling
        actions: dict[str, Callable[[], object]] = {
            key: partial(labelling.answer, name)
            for key, name in zip(keys.CLASS_KEYS, self.session.project.classes, strict=False)
        }
        actions |= {
            keys.SKIP: labelling.skip,
            keys.UNDO: labelling.undo,
            keys.REDO: labelling.redo,
            keys.WHOLE_SLIDE: self.canvas.toggle_whole_slide,
        }
        self._keys.bind(self._window, actions)
        # Take the focus from any text box, which would swallow the keys.
        self.setFocus()
