"""The line at the top: the open project, and what to do next."""

from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_cbal.gui.bench import Bench
from napari_cbal.gui.model.guide import Guide
from napari_cbal.gui.panels.parts import button, column, fill, heading, row, text
from napari_cbal.gui.panels.tab_row import TabRow


class NextStep(QWidget):
    def __init__(self, bench: Bench, tabs: TabRow) -> None:
        super().__init__()
        self._session, self._tabs = bench.session, tabs
        self._guide = Guide(bench.labelling)
        self._project, self._step = heading(), text()
        self._go = button("Go", lambda: bench.open_tab(self._guide.step.tab), "Open that tab.")
        self._go.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        lines = column(self._project, self._step)
        lines.layout().setSpacing(0)
        fill(self, row(lines, self._go))
        self.layout().setContentsMargins(4, 0, 4, 0)
        self._guide.changed.connect(self._refresh)
        tabs.currentChanged.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        session, step, titles = self._session, self._guide.step, self._tabs.titles
        self._project.setVisible(session.is_open)
        if session.is_open:
            self._project.setText(
                session.project.path.name + " (read only)" * session.project.read_only
            )
        self._step.setText(f"Next: {step.words}.")
        self._go.setVisible(step.tab in titles and step.tab != titles[self._tabs.currentIndex()])
