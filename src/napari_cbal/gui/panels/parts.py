"""Small pieces that the panels share."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget


def text(words: str = "", style: str = "") -> QLabel:
    """A wrapping label. Names come from users, so it never reads them as markup."""
    label = QLabel(words)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setStyleSheet(style)
    return label


def heading(words: str = "") -> QLabel:
    return text(words, "font-weight: bold;")


def button(words: str, action: Callable[[], object], tooltip: str = "") -> QPushButton:
    made = QPushButton(words)
    made.setToolTip(tooltip)
    made.clicked.connect(lambda: action())
    return made


def row(*widgets: QWidget) -> QWidget:
    return _box(QHBoxLayout, widgets)


def column(*widgets: QWidget) -> QWidget:
    return _box(QVBoxLayout, widgets)


def fill(panel: QWidget, *widgets: QWidget, growing: QWidget | None = None) -> None:
    """Stack widgets in a panel. Spare height goes to `growing`, or else to the bottom."""
    layout = QVBoxLayout(panel)
    layout.setContentsMargins(4, 6, 4, 4)
    layout.setSpacing(6)
    for widget in widgets:
        layout.addWidget(widget, stretch=int(widget is growing))
    if growing is None:
        layout.addStretch(1)


def folded(title: str, *widgets: QWidget) -> QWidget:
    """A section that opens at a click on its title."""
    content = column(*widgets)

    def unfold(is_open: bool) -> None:
        content.setVisible(is_open)
        toggle.setText(f"{'▾' if is_open else '▸'} {title}")

    toggle = button("", lambda: unfold(content.isHidden()))
    toggle.setStyleSheet("text-align: left; background: transparent;")
    section = column(toggle, content)
    unfold(False)
    return section


def _box(layout_type: type[Any], widgets: tuple[QWidget, ...]) -> QWidget:
    box = QWidget()
    layout = layout_type(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return box
