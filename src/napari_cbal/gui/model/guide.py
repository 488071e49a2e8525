"""The next step of a study: prepare, teach, outline, audit, take the results away."""

import sys
from typing import NamedTuple

from psygnal import Signal

from napari_cbal.core.planning import Advice
from napari_cbal.gui.model.labelling import Labelling
from napari_cbal.gui.model.session import PROJECT_LANE

LABELS_PER_ADVICE = 5


class Step(NamedTuple):
    words: str
    tab: str


class Guide:
    changed = Signal()

    def __init__(self, labelling: Labelling) -> None:
        self._labelling, self._session = labelling, labelling.session
        session, events = self._session, self._session.events
        self._reset()
        session.opened.connect(self._reset)
        session.reported.connect(self._note_report)
        events.labels.connect(self._expire_report)
        events.settings.connect(self._forget_advice)
        labelling.refitted.connect(self._seek_advice)
        for signal in (*session.cohort_events, session.jobs.changed, session.audit.changed):
            signal.connect(self._announce)

    @property
    def step(self) -> Step:
        if not self._session.is_open:
            return Step("start or open a project", "Project")
        project, audit = self._session.project, self._session.audit
        is_busy = self._session.jobs.busy(PROJECT_LANE)
        if not project.slides:
            return Step("add slides", "Project")
        if len(project.extracted) < len(project.slides) and not is_busy:
            return Step("extract features", "Project")
        if not self._labelling.ready:
            words = "teach, once a slide is ready" if is_busy else "release a held-out patient"
            return Step(words, "Project")
        if self._is_reported and (audit.latest is None or not audit.is_sealed):
            return Step("export what else you need; the report is written", "Results")
        if audit.is_done and not audit.is_sealed:
            return Step("write the report", "Results")
        if audit.latest:
            return Step(
                "look at the audit's results" if audit.is_done else "finish the audit", "Audit"
            )
        signed = project.signed_off
        if not (self._is_taught or self._labelling.exhausted or signed):
            return Step("answer questions until the classifier is taught", "Teach")
        if left := sum(not (e.held_out or e.name in signed) for e in project.slides.values()):
            return Step(f"correct the slides and sign them off ({left} to go)", "Outline")
        return Step("audit the result", "Audit")

    def _announce(self) -> None:
        self.changed.emit()

    def _reset(self) -> None:
        self._advised_at, self._is_taught, self._is_reported = 0, False, False
        self._announce()

    def _forget_advice(self) -> None:
        """Another method has its own idea of when the classifier is taught."""
        self._advised_at = sys.maxsize
        self._seek_advice()

    def _note_report(self) -> None:
        self._is_reported = True
        self._announce()

    def _expire_report(self) -> None:
        self._is_reported = False
        self._announce()

    def _seek_advice(self) -> None:
        learner = self._session.learner

        def note(advice: Advice) -> None:
            self._is_taught = advice.taught
            self._announce()

        due, before = sum(learner.status().counts.values()) // LABELS_PER_ADVICE, self._advised_at
        self._advised_at = due
        # Once it is taught, only taking labels back can change that.
        if due < before or (due > before and not self._is_taught):
            self._session.jobs.queue("advice", lambda _: learner.advice(), note)
        self._announce()
