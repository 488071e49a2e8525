"""A second reader's blind sample, a colleague's copy, and settling where they disagree."""

from functools import partial

from magicgui.widgets import LineEdit
from qtpy.QtCore import Qt

from napari_cbal.core.errors import SettingsError
from napari_cbal.core.readers import SecondReadSettings
from napari_cbal.gui.model.review_lists import Disagreements
from napari_cbal.gui.model.session import PROJECT_LANE
from napari_cbal.gui.tabs.audit.blind import BlindPage
from napari_cbal.gui.tabs.audit.result import agreements_html
from napari_cbal.gui.widgets import dialogs
from napari_cbal.gui.widgets.fields import Form, setting
from napari_cbal.gui.widgets.page import TabContext
from napari_cbal.gui.widgets.parts import button, column, heading, text


class ReadersPage(BlindPage):
    lane = PROJECT_LANE

    def __init__(self, context: TabContext) -> None:
        super().__init__(context)
        self._settling: Disagreements | None = None
        self._reader = LineEdit(label="Second reader", tooltip="The name that their answers carry.")
        self._size = setting(SecondReadSettings, "size")
        self._both, self._agreement = heading(), text()
        self._agreement.setTextFormat(Qt.TextFormat.RichText)  # `agreements_html` escapes it.
        self._compare = button("Show the agreement", self._show_agreement)
        self._settle = button("", self._start_settling, "Your answer counts. Both stay on record.")
        self._start_page = column(
            self._compare,
            self._settle,
            self._agreement,
            text(
                "Another reader answers a blind sample at this computer. They see no score and "
                "none of your answers, and theirs replace nothing."
            ),
            Form(self._reader, self._size),
            button("Start the second read", self._start),
            button(
                "Merge a colleague’s copy…",
                self._merge,
                "Take in a copy of this project that they have worked in.",
            ),
        )
        self._leave = button("Stop settling", partial(self.ask, False))
        self.lay_out(self._both, self._leave, self._start_page)
        self.forget()

    def forget(self) -> None:
        super().forget()
        if self.session.is_open:
            self.sample = next(reversed(self.session.project.second_reads), None)

    def ask(self, is_asking: bool) -> None:
        self._settling = None
        self._agreement.hide()
        super().ask(is_asking)

    def refresh(self) -> None:
        super().refresh()
        project, listed = self.session.project, self._settling
        is_over = not listed and (
            not self.is_asking or (self.sample is not None and self.sample.finished)
        )
        self._start_page.setVisible(is_over)
        self._compare.setVisible(self.sample is not None)
        for widget in (self._both, self._leave):
            widget.setVisible(listed is not None)
        if listed:
            self._progress.hide()
            self.answers.show()
            self._both.setText(listed.items[listed.position].remark if listed.next_region() else "")
        elif is_over:
            self.session.jobs.queue(
                "disagreements", lambda _: len(project.disagreements()), self._offer_settling
            )

    def _offer_settling(self, count: int) -> None:
        self._settle.setText(f"Settle the disagreements ({count})")
        self._settle.setVisible(count > 0)

    def _start(self) -> None:
        with self.session.jobs.reporting():
            if not (reader := self._reader.value.strip()):
                raise SettingsError("Type the second reader's name first.")
            self.sample = self.session.project.second_read(reader, size=int(self._size.value))
            self.say("")
            self.ask(True)

    def _show_agreement(self) -> None:
        read, is_audit_seen = (
            self.session.project.second_reads[-1],
            not self.session.audit.is_sealed,
        )

        def work(_: object) -> str:
            # Comparing with the classifier would be a look at the audit's results.
            if read.from_audit and is_audit_seen:
                return agreements_html(read.model_agreement().values())
            return agreements_html([read.agreement()])

        def show(html: str) -> None:
            self._agreement.setText(html)
            self._agreement.show()

        self.ask(False)
        self.run("Comparing the readers", work, show)

    def _start_settling(self) -> None:
        def begin(listed: Disagreements) -> None:
            self.ask(False)
            self._settling = listed
            self.setFocus()
            self._answering.set_asker(listed)

        project = self.session.project
        self.run("Making the list", lambda _: Disagreements(project), begin)

    def _merge(self) -> None:
        def done(report: object) -> None:
            self.say(f"{report} Undo takes it back.")
            self.update_page()

        project = self.session.project
        if folder := dialogs.ask_folder(self, "Choose their .cbal folder"):
            self.run("Merging", lambda _: project.merge(folder), done)
