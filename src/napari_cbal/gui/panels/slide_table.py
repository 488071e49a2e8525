"""The project's slides. A click on one shows it."""

from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from napari_cbal.gui.model.session import Session

_COLUMNS = ("Slide", "Patient", "State")


class SlideTable(QTableWidget):
    def __init__(self, session: Session) -> None:
        super().__init__(0, len(_COLUMNS))
        self._session = session
        self.setHorizontalHeaderLabels(_COLUMNS)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.cellClicked.connect(self._show)
        self.cellActivated.connect(self._show)
        for signal in (session.opened, session.events.slides, session.events.features):
            signal.connect(self._refresh)

    def _show(self, row: int, _column: int) -> None:
        self._session.go_to(self.item(row, 0).text())

    def _refresh(self) -> None:
        if not self._session.is_open:
            return
        project = self._session.project
        entries, extracted = list(project.slides.values()), project.extracted
        self.setRowCount(len(entries))
        for row, entry in enumerate(entries):
            state = "ready" if entry.name in extracted else "to extract"
            cells = (
                entry.name,
                entry.patient or "",
                f"{state}, held out" if entry.held_out else state,
            )
            for column, words in enumerate(cells):
                self.setItem(row, column, QTableWidgetItem(words))
