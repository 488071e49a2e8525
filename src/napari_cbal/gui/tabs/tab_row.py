"""The tabs. Each is built when it is first opened, so that the window starts quickly."""

from typing import NamedTuple

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QTabWidget

from napari_cbal.gui.widgets.page import Page, TabContext

_STYLE = "QTabBar::tab { padding: 4px 7px; min-width: 0px; margin: 0px; }"


class Tab(NamedTuple):
    title: str
    page: str
    """Its name for `TabContext.build`."""
    tooltip: str
    needs_features: bool = False


TABS = (
    Tab("Project", "project:ProjectTab", "Start or open a project, and add its slides."),
    Tab("Teach", "teach:TeachTab", "Step 1: answer questions to teach the classifier.", True),
    Tab("Outline", "outline:OutlineTab", "Step 2: correct the slides' maps.", True),
    Tab("Audit", "audit:AuditTab", "Step 3: measure the error on a blind sample.", True),
    Tab("Results", "results:ResultsTab", "Step 4: tables, outlines, the report and the model."),
    Tab("Karyometry", "karyometry:KaryometryTab", "Measure nuclei, and test a rule on them."),
)


class TabRow(QTabWidget):
    def __init__(self, context: TabContext) -> None:
        super().__init__()
        self.titles = [tab.title for tab in TABS]
        self._context, self._front = context, 0
        self.tabBar().setStyleSheet(_STYLE)
        self.setElideMode(Qt.TextElideMode.ElideNone)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for tab in TABS:
            scroller = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
            self.setTabToolTip(self.addTab(scroller, tab.title), tab.tooltip)
        self.currentChanged.connect(self._turn_to)

    def open(self, title: str) -> Page:
        self.enable()
        if self.isTabEnabled(index := self.titles.index(title)):
            self.setCurrentIndex(index)
        return self._page(self.currentIndex())

    def enable(self) -> None:
        usable = [self._context.labelling.ready or not tab.needs_features for tab in TABS]
        # Qt would fall back on a neighbour, and build it for nothing.
        if not usable[self.currentIndex()]:
            self.setCurrentIndex(0)
        for index, enabled in enumerate(usable):
            if enabled != self.isTabEnabled(index):
                self.setTabEnabled(index, enabled)

    def _turn_to(self, index: int) -> None:
        self._context.canvas.hurry()
        if (left := self.widget(self._front).widget()) is not None:
            left.set_in_front(False)
        self._front = index
        self._page(index).set_in_front(True)

    def _page(self, index: int) -> Page:
        if (scroller := self.widget(index)).widget() is None:
            scroller.setWidget(self._context.build(TABS[index].page))
            scroller.widget().layout().setContentsMargins(4, 6, 4, 4)
        page: Page = scroller.widget()
        return page
