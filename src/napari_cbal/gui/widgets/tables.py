"""Tables of slides and of results. A click on a slide's row shows that slide."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, QTimer
from qtpy.QtGui import QColor, QIcon, QPixmap, QShowEvent
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QTableView,
    QTableWidget,
    QTableWidgetItem,
)
from superqt.utils import signals_blocked

from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.gui.model.session import PROJECT_LANE, Session
from napari_cbal.gui.model.slide_facts import SlideFacts
from napari_cbal.gui.widgets.page import TabContext
from napari_cbal.gui.widgets.parts import EMPTY_TICK_BOX, image

Role, Check = Qt.ItemDataRole, Qt.CheckState
ROW_PX = 32
_TICK_MS = 500
_PROBLEM = QColor("#E8590C")
_HEADER_STYLE = "QHeaderView::section { padding: 0px 2px; }"


class Column(NamedTuple):
    title: str
    width: int
    tooltip: str
    value: Callable[[SlideEntry], Any]
    """Rows sort by it. A bool is shown as a tick box, and NaN as nothing."""
    pattern: str = "{}"
    edit: Callable[[SlideEntry, Any], object] | None = None


_NAME = Column("Slide", 0, "Click a row to see its slide.", lambda entry: entry.name)


class SlideRows(QAbstractTableModel):
    def __init__(self, session: Session, facts: SlideFacts, columns: Sequence[Column]) -> None:
        super().__init__()
        self.names: list[str] = []
        self._session, self._facts, self._columns = session, facts, [_NAME, *columns]

    def set_names(self, names: list[str]) -> None:
        if names != self.names:
            self.beginResetModel()
            self.names = names
            self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.names)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int) -> str | None:
        if orientation != Qt.Orientation.Horizontal:
            return None
        column = self._columns[section]
        return {Role.DisplayRole: column.title, Role.ToolTipRole: column.tooltip}.get(role)

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags, column = (
            Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable,
            self._columns[index.column()],
        )
        if column.edit and (entry := self._entry(index)):
            is_tick = isinstance(column.value(entry), bool)
            flags |= Qt.ItemFlag.ItemIsUserCheckable if is_tick else Qt.ItemFlag.ItemIsEditable
        return flags

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        # Qt asks for these three at every repaint of every cell.
        is_unused = role in (Role.FontRole, Role.TextAlignmentRole, Role.BackgroundRole)
        if is_unused or (entry := self._entry(index)) is None:
            return None
        column, problem = self._columns[index.column()], self._facts.problems.get(entry.name)
        value = column.value(entry)
        words = "" if isinstance(value, bool) or pd.isna(value) else column.pattern.format(value)
        if role == Role.CheckStateRole and isinstance(value, bool):
            return Check.Checked if value else Check.Unchecked
        if role == Role.DecorationRole and column is _NAME:
            icon = self._facts.icon(entry.name)
            return None if icon is None else QIcon(QPixmap.fromImage(image(icon)))
        if role == Role.ToolTipRole:
            tip = problem or (str(entry.path) if column is _NAME else words)
            return tip and f"<p>{escape(tip)}</p>"
        colour = _PROBLEM if problem else None
        return {
            Role.DisplayRole: words,
            Role.EditRole: str(value),
            Role.ForegroundRole: colour,
        }.get(role)

    def setData(self, index: QModelIndex, value: Any, role: int = Role.EditRole) -> bool:
        if (edit := self._columns[index.column()].edit) and (entry := self._entry(index)):
            with self._session.jobs.reporting():
                edit(entry, value)
        return True

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if column >= 0 and self._session.is_open:
            slides, value = self._session.project.slides, self._columns[column].value
            values = pd.Series({name: value(slides[name]) for name in self.names if name in slides})
            self.set_names(list(values.sort_values(ascending=not order.value, kind="stable").index))

    def _entry(self, index: QModelIndex) -> SlideEntry | None:
        """The project may have changed on another thread, with its signal still on the way."""
        slides = self._session.project.slides if self._session.is_open else {}
        return slides.get(self.names[index.row()])


class SlideTable(QTableView):
    def __init__(self, context: TabContext, *columns: Column) -> None:
        super().__init__(minimumHeight=4 * ROW_PX)
        session, facts = context.session, context.facts
        self._session, self._facts = session, facts
        self.rows = SlideRows(session, facts, columns)
        self.setModel(self.rows)
        header = self.horizontalHeader()
        header.setStyleSheet(_HEADER_STYLE)
        header.setMinimumSectionSize(ROW_PX)
        header.setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setHighlightSections(False)
        for index, column in enumerate(columns, 1):
            header.resizeSection(index, column.width)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(ROW_PX)
        self.setIconSize(QSize(ROW_PX - 4, ROW_PX - 4))
        self.setStyleSheet(f"QTableView::indicator:unchecked {{ {EMPTY_TICK_BOX} }}")
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.clicked.connect(self._show)
        events = session.events
        for signal in (facts.changed, events.slides, events.features, session.audit.changed):
            signal.connect(self._redraw)
        session.opened.connect(self._check_files)
        events.slides.connect(self._check_files)
        self._ticker = QTimer(self, interval=_TICK_MS)
        self._ticker.timeout.connect(self._redraw)
        session.jobs.changed.connect(self._tick_while_busy)
        self._tick_while_busy()

    @property
    def selected(self) -> list[str]:
        return [self.rows.names[index.row()] for index in self.selectionModel().selectedRows()]

    def mark(self, name: str | None) -> None:
        """Select a slide's row, and scroll to it if it was not selected."""
        if name in self.rows.names and self.selected != [name]:
            self.selectRow(self.rows.names.index(name))
            self.scrollTo(self.currentIndex())
        self._redraw()

    def currentChanged(self, current: QModelIndex, previous: QModelIndex) -> None:
        """For the arrow keys. Qt also moves the current cell by itself, as the focus comes."""
        super().currentChanged(current, previous)
        if self.hasFocus() and previous.isValid() and current.row() != previous.row():
            self._show(current)

    def showEvent(self, event: QShowEvent) -> None:
        self._check_files()

    def _check_files(self) -> None:
        """It reads a little of every file, so it waits until the table is in view."""
        if self.isVisible():
            self._facts.check()

    def _redraw(self) -> None:
        """Not by dataChanged, at which an open editor would lose its typing."""
        self.viewport().update()

    def _tick_while_busy(self) -> None:
        """Slides advance far more often than is worth a repaint."""
        if (is_busy := self._session.jobs.busy(PROJECT_LANE)) != self._ticker.isActive():
            (self._ticker.start if is_busy else self._ticker.stop)()
            self._redraw()

    def _show(self, index: QModelIndex) -> None:
        if index.isValid():
            self._session.choose(self.rows.names[index.row()])


class ResultTable(QTableWidget):
    """Shows a DataFrame as it is. Its first column names the row."""

    def __init__(
        self, on_click: Callable[[str], object] | None = None, editable: Sequence[str] = ()
    ) -> None:
        super().__init__(minimumHeight=150, showGrid=False, wordWrap=False)
        self._editable = editable
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(20)
        header = self.horizontalHeader()
        header.setStyleSheet(_HEADER_STYLE)
        header.setHighlightSections(False)
        header.setStretchLastSection(True)
        header.setMaximumSectionSize(150)
        if on_click:
            self.cellClicked.connect(lambda row, _: on_click(self.item(row, 0).text()))

    def show_table(self, table: pd.DataFrame) -> None:
        self.setRowCount(len(table))
        self.setColumnCount(len(table.columns))
        self.setHorizontalHeaderLabels(table.columns)
        for place, value in np.ndenumerate(table.to_numpy(object)):
            words = (
                "" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else str(value)
            )
            item = QTableWidgetItem(words)
            item.setToolTip(words and f"<p>{escape(words)}</p>")
            if table.columns[place[1]] not in self._editable:
                item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
            with signals_blocked(self):  # Only the user's edits are news.
                self.setItem(*place, item)
        self.resizeColumnsToContents()


def readable_summary(summary: pd.DataFrame, classes: tuple[str, ...], by: str) -> pd.DataFrame:
    """The columns that fit the dock, under titles for people."""
    if summary.empty:
        return pd.DataFrame()
    first, shares = classes[0], {}
    for name in classes if len(classes) > 2 else classes[:1]:
        shares[f"{name}\n%"] = summary[f"percent_{name}"]
        if f"percent_low_{name}" in summary:
            limits = summary[[f"percent_low_{name}", f"percent_high_{name}"]].dropna()
            words = [f"{low:g} to {high:g}" for low, high in limits.to_numpy()]
            title = f"{name}, 95%" if len(classes) > 2 else "95%"
            shares[f"{title}\ninterval"] = pd.Series(words, limits.index, object)
    table = pd.DataFrame(
        {
            by.capitalize(): summary[by].fillna("no patient"),
            "Status": summary["status"],
            f"{first}\nmm²": summary[f"mm2_{first}"],
            **shares,
            "Foci": summary["foci"],
            "Largest\nmm": summary["largest_focus_mm"],
            "Signed\noff by": summary["signed_off_by"],
            "Note": summary["note"].replace("", None),
        }
    )
    return table.dropna(axis=1, how="all")
