"""The labelling keys.

They are Qt shortcuts on the main window, because napari gives a key to the active layer first,
and layers use the digits to change tools.
"""

from collections.abc import Callable, Mapping

from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QWidget

CLASS_KEYS = "1234567890"
SKIP = "S"
UNDO = "Ctrl+Z"
REDO = "Ctrl+Shift+Z"
WHOLE_SLIDE = "W"


class Keys:
    """One set of shortcuts at a time: two on the same key would cancel each other."""

    def __init__(self) -> None:
        self._shortcuts: list[QShortcut] = []

    def bind(self, window: QWidget, actions: Mapping[str, Callable[[], object]]) -> None:
        self.release()
        for key, action in actions.items():
            shortcut = QShortcut(QKeySequence(key), window)
            # A held key would answer queries that nobody has looked at.
            shortcut.setAutoRepeat(False)
            shortcut.activated.connect(action)
            self._shortcuts.append(shortcut)

    def release(self) -> None:
        while self._shortcuts:
            shortcut = self._shortcuts.pop()
            shortcut.setEnabled(False)
            shortcut.deleteLater()
