"""Fields for a `Form` whose choices change while the window is open."""

from collections.abc import Callable, Iterable
from typing import Any

from magicgui.widgets import FloatSpinBox, SpinBox
from napari import Viewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QListWidget, QListWidgetItem

from napari_cbal.records.settings import Settings

OURS = "cbal"
"""A key in the metadata of the layers that the plugin draws."""
_LARGEST = 1_000_000


class Choice:
    """One of some (words, value) pairs. magicgui's would forget them when it is moved."""

    def __init__(
        self, label: str, tooltip: str, options: Iterable[tuple[str, Any]] = (), name: str = ""
    ) -> None:
        self.label, self.tooltip, self.name = label, tooltip, name
        self.native = QComboBox()
        self.native.setToolTip(tooltip)
        # A long name must not widen the dock.
        self.native.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.native.setMinimumContentsLength(8)
        self._options: list[tuple[str, Any]] = []
        self.offer(options)

    @property
    def value(self) -> Any:
        return self._options[self.native.currentIndex()][1] if self._options else None

    @value.setter
    def value(self, wanted: Any) -> None:
        values = [value for _, value in self._options]
        self.native.setCurrentIndex(values.index(wanted) if wanted in values else 0)

    def offer(self, options: Iterable[tuple[str, Any]]) -> None:
        """What was chosen stays so, if it is still offered."""
        if (options := list(options)) != self._options:
            chosen, self._options = self.value, options
            self.native.clear()
            self.native.addItems([words for words, _ in options])
            self.value = chosen

    def on_choice(self, action: Callable[[], object]) -> None:
        """Call `action` when the user chooses."""
        self.native.activated.connect(lambda _: action())


class Checklist(QListWidget):
    def __init__(self, tooltip: str, names: Iterable[str] = ()) -> None:
        super().__init__()
        self.setToolTip(tooltip)
        self.setFixedHeight(130)
        self.setStyleSheet("QListWidget::item { margin: 0px; padding: 1px; min-height: 0px; }")
        self.offer(names)

    @property
    def ticked(self) -> list[str]:
        items = map(self.item, range(self.count()))
        return [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]

    def offer(self, names: Iterable[str]) -> None:
        self.clear()
        for name in names:
            QListWidgetItem(name, self).setCheckState(Qt.CheckState.Unchecked)


def choice_setting(schema: type[Settings], name: str, titles: dict[Any, str]) -> Choice:
    """A setting's values, under titles of their own."""
    field = schema.model_fields[name]
    options = [(title, value) for value, title in titles.items()]
    made = Choice(field.title or name, field.description or "", options, name)
    made.value = field.default
    return made


def optional_setting(schema: type[Settings], name: str, unset: str, *, share: bool = False) -> Any:
    """A number that may be left out: it then reads `unset`, and its value is 0."""
    field = schema.model_fields[name]
    about: dict[str, Any] = {"name": name, "label": field.title, "tooltip": field.description}
    made = FloatSpinBox(max=0.99, step=0.01, **about) if share else SpinBox(max=_LARGEST, **about)
    made.native.setSpecialValueText(unset)
    return made


def pixel_size_field() -> Any:
    """Its value is 0 unless the user gives one."""
    tooltip = "The side of a pixel, for images that do not say. Your scanner's records have it."
    made = FloatSpinBox(label="Pixel size (µm)", max=100, step=0.0001, tooltip=tooltip)
    made.native.setSpecialValueText("from the file")
    return made


def users_layers(viewer: Viewer, *kinds: type) -> list[tuple[str, Any]]:
    """Options for a `Choice`, the topmost layer first."""
    return [
        (layer.name, layer)
        for layer in reversed(viewer.layers)
        if isinstance(layer, kinds) and OURS not in layer.metadata
    ]


def follow_layers(viewer: Viewer, action: Callable[[], object]) -> None:
    """`action` must be a method, which napari holds weakly."""
    for event in (viewer.layers.events.inserted, viewer.layers.events.removed):
        event.connect(action)
    viewer.layers.events.renamed.connect(action)
