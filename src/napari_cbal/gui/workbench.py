"""The dock widget. It joins the session, the canvas and the tabs, and has no logic of its own."""

from napari import Viewer
from qtpy.QtCore import QEvent, QObject, QSize
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QApplication, QMainWindow, QSizePolicy, QWidget

from napari_cbal.gui.model.extraction import take_closer_look
from napari_cbal.gui.model.heat_map import HeatMap
from napari_cbal.gui.model.labelling import Labelling
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.model.slide_facts import SlideFacts
from napari_cbal.gui.tabs.tab_row import TabRow
from napari_cbal.gui.viewer.canvas import Canvas
from napari_cbal.gui.viewer.main_thread import MainThread
from napari_cbal.gui.viewer.napari_internals import drawing_surface, main_window, without_proxy
from napari_cbal.gui.widgets import keys
from napari_cbal.gui.widgets.map_controls import ColourBar
from napari_cbal.gui.widgets.page import Page, TabContext
from napari_cbal.gui.widgets.parts import fill
from napari_cbal.gui.widgets.preferences import remember_project
from napari_cbal.gui.widgets.status import ActivityPanel, NextStep


class Workbench(QWidget):
    """One tab for each step. Every viewer has its own, and they share nothing."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer = without_proxy(napari_viewer)
        self._window: QMainWindow | None = None
        self._window_closing = self._ended = False
        self._main_thread = MainThread()

        self.session = session = Session(self._main_thread.post)
        self.heat_map = HeatMap(session)
        self.canvas = canvas = Canvas(viewer, session, self.heat_map, self._main_thread)
        self.labelling = Labelling(session, canvas)
        self._keys = keys.Keys(
            {keys.WHOLE_SLIDE: canvas.toggle_whole_slide, keys.HIDE: canvas.toggle_overlays}
        )
        context = TabContext(
            viewer,
            session,
            self.heat_map,
            canvas,
            self.labelling,
            SlideFacts(session),
            self._keys,
            self.open_tab,
        )
        self.tabs = TabRow(context)
        self.activity = ActivityPanel(session)
        fill(
            self,
            NextStep(context, self.tabs),
            self.tabs,
            ColourBar(session, self.heat_map),
            self.activity,
            growing=self.tabs,
        )
        self.layout().setContentsMargins(4, 4, 4, 4)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)

        session.opened.connect(self._on_open, priority=-1)
        for signal in (session.events.slides, session.events.features, self.labelling.refitted):
            signal.connect(self._on_cohort)
        QApplication.instance().aboutToQuit.connect(self._end)
        self._on_open()

    def open_tab(self, title: str) -> Page:
        return self.tabs.open(title)

    def go_to_next_step(self) -> None:
        self.open_tab("Teach" if self.labelling.ready else "Project")

    def sizeHint(self) -> QSize:
        return QSize(min(max(self.screen().geometry().width() // 4, 410), 520), 600)

    def showEvent(self, event: QShowEvent) -> None:
        """By now the widget is docked, so its main window can be found."""
        if self._window is None and (window := main_window(self)) is not None:
            self._window = window
            window.installEventFilter(self)
            self.canvas.watch(drawing_surface(window))
            self._keys.attach(window if self.session.is_open else None)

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
            self._main_thread.stop()
            self.session.close()
            self.canvas.detach()

    def _on_open(self) -> None:
        session = self.session
        if session.is_open:
            if not session.is_demo:
                remember_project(session.project.path)
            if self.labelling.ready:
                take_closer_look(session)
            self._viewer.update_console({"project": session.project, "learner": session.learner})
        self.go_to_next_step()
        self._keys.attach(self._window if session.is_open else None)
        self._on_cohort()

    def _on_cohort(self) -> None:
        self.tabs.enable()
        session = self.session
        if not session.is_open or session.shown or session.is_moving or session.unreachable:
            return
        if session.project.slides and (self.labelling.exhausted or not self.labelling.active):
            session.go_to(next(iter(session.project.slides)))
