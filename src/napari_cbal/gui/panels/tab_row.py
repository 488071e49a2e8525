"""The tabs. Each is built when it is first opened, so that the window starts quickly."""

from collections.abc import Callable

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QScrollArea, QTabWidget

from napari_cbal.gui.bench import Bench, Tab

_STYLE = "QTabBar::tab { padding: 4px 2px; min-width: 0px; margin: 0px; }"


class TabRow(QTabWidget):
    def __init__(self, bench: Bench, tabs: list[Tab]) -> None:
        super().__init__()
        self._bench, self._tabs = bench, tabs
        self.tabBar().setStyleSheet(_STYLE)
        self.setElideMode(Qt.TextElideMode.ElideNone)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for tab in tabs:
            scroller = QScrollArea()
            scroller.setWidgetResizable(True)
            scroller.setFrameShape(QFrame.Shape.NoFrame)
            self.setTabToolTip(self.addTab(scroller, tab.title), tab.tooltip)
        self.currentChanged.connect(self._build)
        self._build(0)

    @property
    def titles(self) -> list[str]:
        return [tab.title for tab in self._tabs]

    def open(self, title: str) -> None:
        if self.isTabEnabled(index := self.titles.index(title)):
            self.setCurrentIndex(index)

    def enable(self, is_usable: Callable[[Tab], bool]) -> None:
        usable = list(map(is_usable, self._tabs))
        # Qt would fall back on a neighbour, and build it for nothing.
        if not usable[self.currentIndex()]:
            self.setCurrentIndex(int(usable[1]))
        for index, enabled in enumerate(usable):
            if enabled != self.isTabEnabled(index):
                self.setTabEnabled(index, enabled)

    def _build(self, index: int) -> None:
        if (scroller := self.widget(index)).widget() is None:
            scroller.setWidget(self._tabs[index].build(self._bench))
