"""What stands above and below the tabs: the next step, the running job and the last failure."""

import re
from html import escape
from textwrap import shorten

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLineEdit, QTabWidget, QWidget

from napari_cbal.gui.model.guide import Guide
from napari_cbal.gui.model.session import Session
from napari_cbal.gui.widgets.page import TabContext
from napari_cbal.gui.widgets.parts import ProgressBar, button, column, fill, heading, row, text
from napari_cbal.gui.widgets.preferences import reader_name, remember_reader
from napari_cbal.runtime.login import default_author

_LONGEST_MESSAGE = 700
# Messages are written for scripts too. These patterns name arguments that are controls here.
_WINDOW_WORDS = {
    r"Pass um_per_px\b": "Type the “Pixel size”",
    r"pass check_position=False( or --[\w-]+)?": "untick “Stop if the outlines miss the tissue”",
    r"with set_(patients|pixel_size), or in": "in",
    r"with patient= or with set_patients": "or in the slide table",
    r", or say which it is, as in classes=.*": ".",
    r"Say with slide=": "Choose under “Slide”",
    r"\bslide=": "“Slide”",
    r"Use set_grid\b": "Use “Change grid”",
    r"\bum_per_px\b": "pixel size",
    r"\bpatch_um\b": "patch size",
    r"\bregion_um\b": "region size",
    r"\bmin_weight\b": "the weight",
    r"\bfirst_labels\b": "first labels",
    r"(?<=[a-z])=(?=[\d'\[({])": " ",
}
_FAILURE_STYLE = "background: #7A2E00; color: white; padding: 6px; border-radius: 3px;"


class ActivityPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._jobs = jobs = session.jobs
        self._title = text()
        self._bar = ProgressBar()
        self._running = column(self._title, row(self._bar, button("Cancel", self._cancel)))
        self.message = text(style=_FAILURE_STYLE)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._failure = column(self.message, button("Dismiss", self._dismiss))
        fill(self, self._failure, self._running, growing=self._failure)
        jobs.changed.connect(self._refresh)
        jobs.started.connect(self._dismiss)
        jobs.failed.connect(self._report)
        jobs.warned.connect(self._report)
        # A change that goes through has mended the cause, or the user has gone on to other things.
        events = session.events
        for news in (session.opened, events.slides, events.classes, events.labels, events.settings):
            news.connect(self._dismiss, priority=2)
        self._dismiss()

    def _dismiss(self) -> None:
        self._report("")

    def _report(self, message: str) -> None:
        self.message.setText(shorten(_in_window_words(message), _LONGEST_MESSAGE, placeholder="…"))
        self.message.setToolTip(f"<p>{escape(message)}</p>")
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
            # Qt's moving bar for an unknown length would redraw the whole window without rest.
            self._bar.setFormat("" if job.fraction is None else "%p%")
            self._bar.show_progress(round(100 * (job.fraction or 0)), 100)


class NextStep(QWidget):
    """The open project, who is reading, and what to do next."""

    def __init__(self, context: TabContext, tabs: QTabWidget) -> None:
        super().__init__()
        self._session, self._tabs = context.session, tabs
        self._guide = Guide(context.labelling)
        self._project, self._step = heading(), text()
        self._go = button("Go", lambda: context.open_tab(self._guide.step.tab), "Open that tab.")
        # The tabs stay where they are as the button comes and goes.
        self._go.setFixedHeight(height := self._go.sizeHint().height())
        self._step.setMinimumHeight(height)
        self._reader = button(
            "", self._ask_for_name, "Your answers carry this name. Click to change it."
        )
        self._reader.setStyleSheet("background: transparent; padding: 0px;")
        self._name = QLineEdit(placeholderText="Your name, for the record of who answered")
        self._name.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._name.returnPressed.connect(self._take_name)
        self._naming = row(self._name, button("OK", self._take_name))
        self._title = row(self._project, self._reader, growing=self._project)
        fill(self, self._title, self._naming, row(self._step, self._go, growing=self._step))
        self._guide.changed.connect(self._refresh)
        tabs.currentChanged.connect(self._refresh)
        self._session.opened.connect(self._on_open)
        self._session.events.labels.connect(self._stop_asking_for_name)
        self._on_open()

    def _on_open(self) -> None:
        session, name = self._session, reader_name()
        # A name that a script has given the project comes first.
        is_unnamed = session.is_open and session.project.author == default_author()
        if is_unnamed and name:
            session.project.author = name
        self._naming.setVisible(is_unnamed and not name)
        self._refresh()

    def _ask_for_name(self) -> None:
        self._naming.show()
        self._name.setFocus()

    def _stop_asking_for_name(self) -> None:
        """Whoever starts without a name needs the room more, and can still click the reader."""
        if not self._name.hasFocus():
            self._naming.hide()

    def _take_name(self) -> None:
        with self._session.jobs.reporting():
            project = self._session.project
            project.author = self._name.text().strip() or project.author
            remember_reader(project.author)
            self._naming.hide()
            self._tabs.setFocus()
            self._refresh()

    def _refresh(self) -> None:
        session, step = self._session, self._guide.step
        self._title.setVisible(session.is_open)
        if session.is_open:
            project = session.project
            self._project.setText(project.path.name + " (read only)" * project.read_only)
            self._reader.setText(f"Reader: {project.author[:24]}".replace("&", "&&"))
        self._step.setText(f"Next: {step.words}.")
        self._go.setVisible(step.tab != self._tabs.tabText(self._tabs.currentIndex()))


def _in_window_words(message: str) -> str:
    for pattern, words in _WINDOW_WORDS.items():
        message = re.sub(pattern, words, message)
    return message
