"""The labelling keys.

They are Qt shortcuts on the main window, because napari gives a key to the active layer first,
and layers use the digits to change tools.
"""

from collections.abc import Callable, Mapping
from functools import partial

from qtpy.QtCore import QEvent, QObject
from qtpy.QtGui import QGuiApplication, QKeySequence, QShortcut, QWindow
from qtpy.QtWidgets import QWidget

CLASS_KEYS = "1234567890"
SKIP = "S"
UNDO = "Ctrl+Z"
REDO = "Ctrl+Shift+Z"
WHOLE_SLIDE = "W"

_REPEAT_GAP_MS = 5


class HeldKeyWatch(QObject):
    """Knows whether the latest key press comes from a key that is held down.

    X11 repeats a key as a release and a press at the same instant, and Qt notices that only if
    both are already in its queue.
    """

    def __init__(self) -> None:
        super().__init__()
        self.is_repeat = False
        self._released = (0, 0)
        QGuiApplication.instance().focusWindowChanged.connect(self._watch)
        self._watch(QGuiApplication.focusWindow())

    def _watch(self, window: QWindow | None) -> None:
        if window is not None:
            window.installEventFilter(self)

    def eventFilter(self, window: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyRelease:
            self._released = event.nativeScanCode(), event.timestamp()
        elif event.type() == QEvent.Type.ShortcutOverride:
            code, released_ms = self._released
            is_instant = 0 <= event.timestamp() - released_ms <= _REPEAT_GAP_MS
            # Events that a program sends have no scan code.
            self.is_repeat = is_instant and event.nativeScanCode() == code != 0
        return False


class Keys:
    """One set of shortcuts at a time: two on the same key would cancel each other."""

    def __init__(self) -> None:
        self._shortcuts: list[QShortcut] = []
        self._held = HeldKeyWatch()

    def bind(self, window: QWidget, actions: Mapping[str, Callable[[], object]]) -> None:
        self.release()
        for key, action in actions.items():
            shortcut = QShortcut(QKeySequence(key), window)
            # A held key would answer queries that nobody has looked at.
            shortcut.setAutoRepeat(False)
            shortcut.activated.connect(partial(self._fire, action))
            self._shortcuts.append(shortcut)

    def release(self) -> None:
        while self._shortcuts:
            shortcut = self._shortcuts.pop()
            shortcut.setEnabled(False)
            shortcut.deleteLater()

    def _fire(self, action: Callable[[], object]) -> None:
        if not self._held.is_repeat:
            action()
