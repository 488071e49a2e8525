"""The running job, with its progress and a way to cancel it, and the last failure."""

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QProgressBar, QWidget

from napari_cbal.gui.model.jobs import Jobs
from napari_cbal.gui.panels.parts import button, column, fill, row, text

_FAILURE_STYLE = "background: #7A2E00; color: white; padding: 6px; border-radius: 3px;"


class ActivityPanel(QWidget):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._title = text()
        self._bar = QProgressBar()
        self._running = column(self._title, row(self._bar, button("Cancel", self._cancel)))
        self.message = text(style=_FAILURE_STYLE)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._failure = column(self.message, button("Dismiss", self._dismiss))
        fill(self, self._failure, self._running, growing=self._failure)
        jobs.changed.connect(self._refresh)
        jobs.started.connect(self._dismiss)
        jobs.failed.connect(self._report)
        self._dismiss()

    def _dismiss(self) -> None:
        self._report("")

    def _report(self, message: str) -> None:
        self.message.setText(message)
        self._refresh()

    def _cancel(self) -> None:
        for job in self._jobs.listed[-1:]:
            job.cancelled = True
        self._refresh()

    def _refresh(self) -> None:
        listed, failed = self._jobs.listed, bool(self.message.text())
        self._failure.setVisible(failed)
        self._running.setVisible(bool(listed))
        self.setVisible(failed or bool(listed))
        if listed:
            job = listed[-1]
            self._title.setText("Stopping…" if job.cancelled else f"{job.title}…")
            # A range of nothing makes the bar show that the length is unknown.
            self._bar.setRange(0, 0 if job.fraction is None else 100)
            self._bar.setValue(round(100 * (job.fraction or 0)))
