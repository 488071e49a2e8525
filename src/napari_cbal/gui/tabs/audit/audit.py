"""The blind audit: draw it, answer it, and only then look at the estimate."""

from typing import cast

from qtpy.QtCore import Qt

from napari_cbal.core.blind_samples import AuditSettings
from napari_cbal.core.progress import Progress
from napari_cbal.gui.tabs.audit.blind import BlindPage, unwrapped
from napari_cbal.gui.tabs.audit.result import answers_html, audit_result
from napari_cbal.gui.tabs.outline.review import ReviewPage
from napari_cbal.gui.widgets.fields import Form, setting
from napari_cbal.gui.widgets.page import PageRow, TabContext
from napari_cbal.gui.widgets.parts import button, column, folded, note, row, text
from napari_cbal.gui.widgets.result_window import Result, ResultWindow
from napari_cbal.project.audit.audit import Audit

_ABOUT = (
    "An audit measures how often the classifier and the maps are wrong. It fixes both as they are "
    "now, and asks you about a random sample of the tissue, with all scores and labels hidden. "
    "Finish your corrections first."
)
_RECORDED = "Your first look at the results is recorded, and so is any answer after it."


class AuditPage(BlindPage):
    lane = "audit"

    def __init__(self, context: TabContext) -> None:
        super().__init__(context)
        session, events = context.session, context.session.events
        self._audit: Audit | None = None
        self._result: Result | None = None
        self._size, self._seed = (setting(AuditSettings, name) for name in ("size", "seed"))
        self._help, self._forecast, self._answers_text = text(), note(), text()
        self._answers_text.setTextFormat(Qt.TextFormat.RichText)  # `answers_html` escapes it.
        self._look = button("Show the results", self._estimate, _RECORDED)
        self._release = button(
            "Map the held-out slides too",
            self._release_all,
            "They can then be labelled like the rest. This audit's results stay as they are.",
        )
        self._shown = column(
            row(
                button("Walk the mistakes", self._walk_mistakes, "See where it was wrong."),
                button("Curves and matrix", self._open_window, "In a window of their own."),
            ),
            self._answers_text,
            self._release,
        )
        self._draw = button(
            "", self._start, "Fix the classifier and the maps, and draw the sample."
        )
        self._another = button("Another audit…", lambda: self._new.setVisible(self._new.isHidden()))
        self._new = column(
            Form(self._size), self._draw, folded("Expert settings", Form(self._seed))
        )
        self._outlines = button(
            "Estimate from complete outlines",
            self._estimate,
            "If you have imported labels for all the tissue of held-out slides, no audit is "
            f"needed. {_RECORDED}",
        )
        self.lay_out(
            self._forecast,
            self._help,
            self._look,
            self._shown,
            self._another,
            self._new,
            self._outlines,
        )
        session.audit.changed.connect(self._follow)
        for signal in (events.labels, events.settings, events.slides, events.classes, events.audit):
            signal.connect(self._expire_result, priority=1)
        self.forget()

    def obstacle(self) -> str:
        if obstacle := super().obstacle():
            return obstacle
        project = self.session.project
        if self._audit is None and project.has_audit:
            return "Reading the audit…"
        if self._audit is None and sum(map(bool, project.label_counts().values())) < 2:
            return "There is no classifier to audit yet. Label regions of two classes under Teach."
        return ""

    def refresh(self) -> None:
        super().refresh()
        audit, has_result = self._audit, self._result is not None and not self.is_asking
        holds_out = any(entry.held_out for entry in self.session.project.slides.values())
        can_look = audit is not None and not has_result and (audit.finished or not self.is_asking)
        self._help.setText(_RECORDED if audit else _ABOUT)
        self._draw.setText("Close this audit and draw another" if audit else "Start the audit")
        shown = {
            self._help: not has_result and (not audit or (can_look and not audit.results_seen)),
            self._forecast: audit is not None and audit.answered == 0,
            self._look: can_look,
            self._shown: has_result,
            self._release: holds_out and audit is not None,
            self._another: audit is not None and not self.is_asking,
            self._outlines: holds_out and not (audit or has_result),
        }
        if audit is None or self.is_asking:
            shown[self._new] = audit is None
        for widget, visible in shown.items():
            widget.setVisible(visible)

    def forget(self) -> None:
        self._audit = self._result = None
        self._seed.value = AuditSettings().seed
        super().forget()
        self._follow()

    def _follow(self) -> None:
        """The console may have drawn one."""
        self._take(self.session.audit.latest)

    def _take(self, audit: Audit | None) -> None:
        if audit is None or (self._audit and audit.number <= self._audit.number):
            return
        self.sample, self._audit, self._result = audit, audit, None
        # With the same seed and size, the project would resume this audit.
        self._seed.value = (audit.seed + 1) % self._seed.max
        self._new.hide()
        self._forecast.clear()
        if not audit.answered:
            self.session.jobs.start(
                "widths", lambda _: unwrapped(str(audit.forecast())), self._forecast.setText
            )
        self.ask(not audit.results_seen)

    def _start(self) -> None:
        project, size, seed = self.session.project, int(self._size.value), int(self._seed.value)
        self.run(
            "Drawing the sample",
            lambda progress: project.audit(size, seed=seed, progress=progress),
            self._take,
        )

    def _estimate(self) -> None:
        project = self.session.project

        def work(progress: Progress) -> tuple[str, Result]:
            estimate = project.estimate(progress=progress)
            return answers_html(estimate), audit_result(estimate)

        def show(found: tuple[str, Result]) -> None:
            self._answers_text.setText(found[0])
            self._result = found[1]
            self.ask(False)

        self.run("Estimating the error", work, show)

    def _expire_result(self) -> None:
        """Its findings and record may no longer be true."""
        self._result = None

    def _open_window(self) -> None:
        if self._result:
            ResultWindow(self, self.session.jobs, self._result)

    def _walk_mistakes(self) -> None:
        review = cast(PageRow, self.context.open_tab("Outline")).open_page("Review")
        cast(ReviewPage, review).list_mistakes()

    def _release_all(self) -> None:
        project = self.session.project
        with self.session.jobs.reporting():
            project.release(
                {e.patient for e in project.slides.values() if e.held_out and e.patient}
            )
