"""Small pieces that the panels share."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import Container, create_widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget
from superqt import QCollapsible

from napari_cbal.records.settings import Settings

_LARGEST = 1_000_000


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


def folded(title: str, *widgets: QWidget) -> QCollapsible:
    section = QCollapsible(title)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(0, 0, 0, 0)
    section.setDuration(0)
    for widget in widgets:
        section.addWidget(widget)
    return section


def form(*fields: Any) -> Container[Any]:
    made: Container[Any] = Container(widgets=fields)
    made.margins = (0, 0, 0, 0)
    return made


def setting(schema: type[Settings], name: str, **options: Any) -> Any:
    """The magicgui widget for a setting, with its default, limits, title and help."""
    field = schema.model_fields[name]
    if field.annotation in (int, float):
        limits = schema.model_json_schema()["properties"][name]
        options |= {"min": limits.get("minimum", 0), "max": limits.get("maximum", _LARGEST)}
    return create_widget(
        field.default,
        field.annotation,
        name=name,
        label=field.title,
        options={"tooltip": field.description, **options},
    )


def _box(layout_type: type[Any], widgets: tuple[QWidget, ...]) -> QWidget:
    box = QWidget()
    layout = layout_type(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return box
