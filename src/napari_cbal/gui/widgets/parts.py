"""Small pieces that the panels share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QGraphicsOpacityEffect,
    QHBoxLayout,
    QLabel,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_cbal.core.arrays import Pixels

W = TypeVar("W", bound=QWidget)
COMPACT_LIST = "QListWidget::item { margin: 0px; padding: 1px; min-height: 0px; }"
EMPTY_TICK_BOX = "border: 1px solid #868E93; margin: 1px;"
"""A style. Under napari's own, an empty box can hardly be seen."""


def text(words: str = "", style: str = "") -> QLabel:
    """A wrapping label. Names come from users, so it never reads them as markup."""
    label = QLabel(words)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    # A long name has nowhere to wrap, and would widen the dock.
    label.setMinimumWidth(1)
    label.setStyleSheet(style)
    return label


def heading(words: str = "") -> QLabel:
    return text(words, "font-weight: bold;")


def note(words: str = "") -> QLabel:
    """Words of lesser weight. No one grey would read on both themes."""
    label = text(words)
    label.setGraphicsEffect(QGraphicsOpacityEffect(label, opacity=0.7))
    return label


def image(pixels: Pixels) -> QImage:
    height, width, channels = pixels.shape
    layout = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    data = pixels.tobytes()
    return QImage(data, width, height, width * channels, layout).copy()


def swatch(colour: str) -> QIcon:
    square = QPixmap(14, 14)
    square.fill(QColor(colour))
    icon = QIcon(square)
    icon.addPixmap(square, QIcon.Mode.Selected)  # Qt would tint it, into another class's colour.
    return icon


def button(words: str, action: Callable[[], object], tooltip: str = "") -> QPushButton:
    made = QPushButton(words)
    made.setToolTip(tooltip)
    # Space pans in napari, and must not press the button that was last clicked.
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: action())
    return made


def row(*widgets: QWidget, growing: QWidget | None = None) -> QWidget:
    return _pack(QWidget(), QHBoxLayout, widgets, growing)


def column(*widgets: QWidget, growing: QWidget | None = None) -> QWidget:
    return _pack(QWidget(), QVBoxLayout, widgets, growing)


def fill(panel: QWidget, *widgets: QWidget, growing: QWidget | None = None) -> None:
    """Stack widgets in a panel. Spare height goes to `growing`, or else to the bottom."""
    _pack(panel, QVBoxLayout, widgets, growing).layout().addStretch(int(growing is None))


def refill(box: QWidget, *widgets: QWidget) -> None:
    """Replace what a row or column holds."""
    while item := box.layout().takeAt(0):
        item.widget().hide()
        item.widget().deleteLater()
    for widget in widgets:
        box.layout().addWidget(widget)
    box.setVisible(bool(widgets))


def folded(title: str, *widgets: QWidget | Callable[[], QWidget]) -> QWidget:
    """A section that opens at a click on its title. A callable is built at the first click.

    superqt's QCollapsible fixes its height as it opens, and would cut off a page that then grows.
    """

    def unfold(is_open: bool) -> None:
        if is_open and not content.layout().count():
            refill(content, *(each if isinstance(each, QWidget) else each() for each in widgets))
        content.setVisible(is_open)
        toggle.setText(f"{'▾' if is_open else '▸'} {title}")

    content, toggle = column(), button("", lambda: unfold(content.isHidden()))
    toggle.setStyleSheet("text-align: left; background: transparent;")
    unfold(False)
    return column(toggle, content)


def _pack(box: QWidget, kind: Any, widgets: Iterable[QWidget], growing: QWidget | None) -> QWidget:
    layout = kind(box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, stretch=int(widget is growing))
    return box


class ProgressBar(QProgressBar):
    def show_progress(self, done: int, total: int) -> None:
        """With the next frame. Qt would redraw the whole window at once, for each change."""
        if (done, total) != (self.value(), self.maximum()):
            self.setUpdatesEnabled(False)
            self.setMaximum(total)
            self.setValue(done)
            self.setUpdatesEnabled(True)


class Choices(QWidget):
    """A row of buttons of which one is down, at first the first. Each has an action and a tip."""

    def __init__(self, options: Mapping[str, tuple[Callable[[], object], str]]) -> None:
        super().__init__()
        self.buttons = [button(words, *option) for words, option in options.items()]
        for each in self.buttons:
            each.setCheckable(True)
            each.setAutoExclusive(True)
        self.buttons[0].setChecked(True)
        _pack(self, QHBoxLayout, self.buttons, None)


def without_keys(widget: W) -> W:
    """For the mouse alone: with the focus, it would swallow the class keys."""
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return widget


def unless_typing(panel: QWidget, action: Callable[[], object]) -> Callable[[], object]:
    """An action for the end of a job, which is dropped if the user takes the focus meanwhile.

    If the Teach tab opened under someone who is typing, their digits would become labels.
    """
    window = panel.window()
    window.setFocus()
    return lambda: window.focusWidget() is window and action()
