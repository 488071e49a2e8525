"""The way from a worker back to the main thread."""

from collections.abc import Callable

from qtpy.QtCore import QObject, Qt, Signal


class MainThread(QObject):
    """Runs posted calls from Qt's event loop, in order. Create it on the main thread."""

    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._running = True
        self._posted.connect(self._run, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Callable[[], object]) -> None:
        """Any thread."""
        if self._running:
            self._posted.emit(call)

    def stop(self) -> None:
        """Drop what is queued and what comes later: the window that it was meant for is gone."""
        self._running = False

    def _run(self, call: Callable[[], object]) -> None:
        if self._running:
            call()
