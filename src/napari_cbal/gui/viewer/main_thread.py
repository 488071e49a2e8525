"""Calls for the main thread, and keeping our workers out of its way."""

from collections import deque
from collections.abc import Callable

from qtpy.QtCore import QCoreApplication, QEvent, QObject, Qt

from napari_cbal.runtime import pause

LONGEST_PAUSE_S = 0.15

_CALL, _RESUME = (QEvent.Type(QEvent.registerEventType()) for _ in range(2))
_AFTER_DRAWING = Qt.EventPriority.LowEventPriority.value - 1  # Qt posts its redraws as low.


class MainThread(QObject):
    """Each call into Qt or OpenGL lets go of Python's lock, which a busy worker keeps for 5 ms.

    A frame makes hundreds of such calls, so workers wait while we change the window and draw it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._calls: deque[Callable[[], object]] = deque()
        self._pauses = 0
        self._is_stopped = False

    def post(self, call: Callable[[], object]) -> None:
        """Any thread. The call is made after any frame that is due, unless `stop` comes first."""
        if not self._is_stopped:
            self._calls.append(call)
            QCoreApplication.postEvent(self, QEvent(_CALL), _AFTER_DRAWING)

    def pause_workers(self) -> None:
        """Until the present event has been handled, and what it changed has been drawn."""
        pause.begin(LONGEST_PAUSE_S)
        self._pauses += 1
        QCoreApplication.postEvent(self, QEvent(_RESUME), _AFTER_DRAWING - 1)

    def stop(self) -> None:
        self._is_stopped = True
        self._calls.clear()
        pause.end()

    def customEvent(self, event: QEvent) -> None:
        if event.type() == _RESUME:
            self._pauses -= 1
            if not self._pauses:
                pause.end()
        elif not self._is_stopped:
            self.pause_workers()
            self._calls.popleft()()
