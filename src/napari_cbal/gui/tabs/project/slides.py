"""Add slides, say whose they are, and extract their features."""

from functools import partial
from pathlib import Path

from magicgui.widgets import LineEdit
from qtpy.QtWidgets import QPushButton

from napari_cbal.core.errors import CbalError, SettingsError
from napari_cbal.core.progress import Progress
from napari_cbal.core.slide_entry import SlideEntry
from napari_cbal.gui.model.extraction import CLOSER_LOOK_LANE, extract_features
from napari_cbal.gui.model.jobs import STORE_LANE
from napari_cbal.gui.model.session import PROJECT_LANE
from napari_cbal.gui.widgets import dialogs
from napari_cbal.gui.widgets.fields import Form, pixel_size_field
from napari_cbal.gui.widgets.page import Page, TabContext
from napari_cbal.gui.widgets.parts import button, column, folded, row, text, unless_typing
from napari_cbal.gui.widgets.tables import Column, SlideTable


class SlidesPage(Page):
    def __init__(self, context: TabContext) -> None:
        session = context.session
        news = context.facts.changed, session.jobs.changed, session.audit.changed
        super().__init__(context, *news, *session.cohort_events)
        self._state = text()
        self._patient = LineEdit(
            label="Patient", tooltip="Whose slides these are. A cohort table names them itself."
        )
        self._um_per_px = pixel_size_field()
        self._details = Form(self._patient, self._um_per_px)
        self._extract = button(
            "Extract features",
            self._start_extraction,
            "Find the tissue, and measure every region. If you cancel, it resumes from there.",
        )
        self._relink_button = button(
            "Find moved slides…", self._relink, "Choose the folder that they are in now."
        )
        self._own_patients = button(
            "Each slide is another patient",
            self._name_patients,
            "Name the missing patients after their slides. Only if no patient has two slides: "
            "else the audit would test the classifier on a patient that it was taught on.",
        )
        edit_help = "Double-click a cell to change it."
        self._table = SlideTable(
            context,
            Column("Patient", 80, edit_help, lambda e: e.patient or "", edit=self._set_patient),
            Column(
                "µm/px",
                48,
                f"The pixel size. {edit_help}",
                lambda e: e.um_per_px,
                "{:.4g}",
                self._set_pixel_size,
            ),
            Column(
                "Held\nout",
                36,
                "Held-out patients are never asked about or trained on.",
                lambda e: e.held_out,
                edit=self._toggle_held_out,
            ),
            Column("State", 58, "Point at a problem to read it.", self._state_of),
        )
        self._actions = column(
            row(
                button(
                    "Add files…",
                    lambda: self._add(dialogs.ask_slides(self)),
                    "Slides, or a table of path and patient.",
                ),
                button(
                    "Add folder…",
                    lambda: self._add(dialogs.ask_slide_folder(self)),
                    "Every slide in a folder.",
                ),
                button("Remove", self._remove, "Drop the selected slides. Their files stay."),
            ),
            self._relink_button,
            self._own_patients,
            self._extract,
            details := folded("Patient and pixel size of slides to add", self._details),
        )
        self._details_title = details.findChild(QPushButton)
        settings = (
            "classes:ClassesPage",
            "earlier_study:EarlierStudyPage",
            "holding_out:HoldOutPage",
            "features:FeaturesPage",
        )
        self.lay_out(
            self._state,
            self._table,
            self._actions,
            folded("Tissue and artefacts", partial(context.build, "project.tissue:TissuePage")),
            folded("Import outlines", partial(context.build, "project.importing:ImportPage")),
            folded("Settings", *(partial(context.build, f"project.{each}") for each in settings)),
            growing=self._table,
        )
        session.jobs.failed.connect(self._offer_pixel_size)

    def refresh(self) -> None:
        project, problems = self.session.project, self.context.facts.problems
        total, ready = len(project.slides), len(project.extracted)
        if project.slides.keys() != set(self._table.rows.names):
            self._table.rows.set_names(list(project.slides))
        self._actions.setEnabled(not self.session.jobs.busy(PROJECT_LANE) and not project.read_only)
        is_looking = self.session.jobs.busy(CLOSER_LOOK_LANE)
        is_look_waiting = ready > 0 and project.closer_look_due and not is_looking
        self._extract.setVisible(ready < total or bool(problems) or is_look_waiting)
        self._relink_button.setVisible(self.context.facts.some_are_missing)
        self._own_patients.setVisible(total > 1 and bool(self._without_patient()))
        held_out = sum(entry.held_out for entry in project.slides.values())
        lines = [
            f"{ready} of {total} slides are ready" + f", {held_out} held out" * bool(held_out) + "."
        ]
        if ready == total and not is_looking:
            lines.append(project.feature_note)
        if problems:
            name, problem = next(iter(problems.items()))
            lines.append(f"{len(problems)} with a problem, such as {name}: {problem}")
        empty = "Add slides, or a cohort table with the columns path and patient."
        self._state.setText(" ".join(filter(None, lines)) if total else empty)

    def _state_of(self, entry: SlideEntry) -> str:
        project = self.session.project
        if entry.name in self.context.facts.problems:
            return "⚠"
        if entry.name in project.extracted:
            return "ready"
        if (share := project.extracting.get(entry.name)) is not None:
            return f"{share:.0%}"
        return "waiting" if self.session.jobs.busy(PROJECT_LANE) else "new"

    def _set_patient(self, entry: SlideEntry, patient: str) -> None:
        self._set_patients({entry.name: patient})

    def _name_patients(self) -> None:
        self._set_patients({name: name for name in self._without_patient()})

    def _set_patients(self, patients: dict[str, str]) -> None:
        project = self.session.project
        dialogs.run_asking_about_patients(
            self,
            STORE_LANE,
            None,
            lambda same, _: project.set_patients(patients, same_patients=same),
        )

    def _without_patient(self) -> list[str]:
        return [name for name, entry in self.session.project.slides.items() if not entry.patient]

    def _set_pixel_size(self, entry: SlideEntry, words: str) -> None:
        try:
            um_per_px = float(words.replace(",", "."))
        except ValueError:
            raise SettingsError(
                f"{words!r} is no pixel size. Type a number such as 0.25."
            ) from None
        self.session.project.set_pixel_size(entry.name, um_per_px)

    def _toggle_held_out(self, entry: SlideEntry, _: object) -> None:
        if entry.patient is None:
            raise SettingsError(f"Type the patient of {entry.name} first: patients are held out.")
        if entry.held_out:
            self.session.project.release([entry.patient])
        else:
            self.session.project.hold_out(patients=[entry.patient])

    def _remove(self) -> None:
        with self.session.jobs.reporting():
            if not self._table.selected:
                raise CbalError("Click the rows of the slides to remove first.")
            self.session.project.remove_slides(self._table.selected)

    def _relink(self) -> None:
        def check(found: list[str]) -> None:
            if not found:
                raise CbalError(f"None of the moved slides is in {folder}. Choose another folder.")

        if folder := dialogs.ask_folder(self, "Where are the slides now?"):
            project, jobs = self.session.project, self.session.jobs
            jobs.start(
                PROJECT_LANE, lambda _: project.relink(folder), check, "Looking for the slides"
            )

    def _add(self, sources: list[Path]) -> None:
        project = self.session.project
        patient, um_per_px = self._patient.value.strip() or None, self._um_per_px.value or None

        def add(same: bool | None, progress: Progress) -> None:
            project.add_slides(
                sources, patient=patient, um_per_px=um_per_px, same_patients=same, progress=progress
            )

        if sources:
            dialogs.run_asking_about_patients(
                self, PROJECT_LANE, "Adding slides", add, self._forget_details
            )

    def _offer_pixel_size(self, failure: str) -> None:
        if "um_per_px" in failure and self.isVisible() and not self._details.isVisible():
            self._details_title.click()

    def _forget_details(self) -> None:
        """The next slides may be another patient's, from another scanner."""
        self._patient.value, self._um_per_px.value = "", 0

    def _start_extraction(self) -> None:
        go_on = unless_typing(self, partial(self.context.open_tab, "Teach"))
        extract_features(self.session, lambda: self.isVisible() and go_on())
