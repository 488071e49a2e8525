"""Add slides, hold out patients and extract features."""

from collections.abc import Callable
from typing import TypeVar

from magicgui.widgets import FloatSpinBox, LineEdit, SpinBox
from qtpy.QtWidgets import QFileDialog

from napari_cbal.exchange.tables.reading import TABLE_SUFFIXES
from napari_cbal.gui.bench import Bench
from napari_cbal.gui.model.cohort import Cohort
from napari_cbal.gui.model.session import PROJECT_LANE
from napari_cbal.gui.panels.feature_settings import FeatureSettings
from napari_cbal.gui.panels.forms import Form
from napari_cbal.gui.panels.parts import LivePanel, button, column, fill, folded, row, text
from napari_cbal.gui.panels.slide_table import SlideTable
from napari_cbal.project.extraction import Extraction
from napari_cbal.records.errors import CbalError
from napari_cbal.records.progress import Progress
from napari_cbal.slides.opening import SLIDE_SUFFIXES

T = TypeVar("T")
_DETAILS = "Details of slides to add"


class SlidesPanel(LivePanel):
    def __init__(self, bench: Bench) -> None:
        session = bench.session
        self._cohort = Cohort(session)
        news = session.events.slides, session.events.features, session.jobs.changed
        super().__init__(session, self._cohort.changed, session.audit.changed, *news)
        self._bench = bench
        self._state = text()
        self._patient = LineEdit(
            label="Patient", tooltip="Whose slides these are. A cohort table names them itself."
        )
        self._um_per_px = FloatSpinBox(
            label="Pixel size (µm)",
            max=100,
            step=0.0001,
            tooltip="For slides whose files do not say. Your scanner's records have it.",
        )
        self._um_per_px.native.setSpecialValueText("from the file")
        self._percent = SpinBox(
            value=30,
            min=1,
            max=99,
            label="Patients for the audit (%)",
            tooltip="These patients are never asked about or trained on, so they can test the map.",
        )
        self._extract = button(
            "Extract features",
            self._start_extraction,
            "Measure colour and texture in every region. If you cancel, it resumes from there.",
        )
        self._relink_button = button(
            "Find moved slides…", self._relink, "Choose the folder that they are in now."
        )
        self._table = SlideTable(session, self._cohort)
        self._table.setMinimumHeight(150)
        self._actions = column(
            row(
                button("Add files…", self._add_files, "Slides, or a table of path and patient."),
                button("Add folder…", self._add_folder, "Every slide in a folder."),
                button("Remove", self._remove, "Drop the selected slides. Their files stay."),
            ),
            self._relink_button,
            row(Form(self._percent), button("Hold out", self._hold_out, "Draw them at random.")),
            self._extract,
            folded(_DETAILS, Form(self._patient, self._um_per_px)),
            folded("Expert settings", FeatureSettings(session)),
        )
        fill(self, self._state, self._table, self._actions, growing=self._table)

    def refresh(self) -> None:
        project, problems = self.session.project, self._cohort.problems
        total, ready = len(project.slides), len(project.extracted)
        self._actions.setEnabled(not self.session.jobs.busy(PROJECT_LANE) and not project.read_only)
        self._extract.setEnabled(ready < total or bool(problems))
        self._relink_button.setVisible(bool(problems))
        held_out = sum(entry.held_out for entry in project.slides.values())
        state = f"{ready} of {total} slides are ready" + f", {held_out} held out" * bool(held_out)
        if self.session.audit.latest and self.session.audit.is_sealed:
            state += ". Held-out scores are hidden until you have seen the audit's results"
        if problems:
            name, problem = next(iter(problems.items()))
            state += f". {len(problems)} with a problem, such as {name}: {problem.rstrip('.')}"
        empty = "Add slides, or a cohort table with the columns path and patient"
        self._state.setText(f"{state if total else empty}.")

    def _remove(self) -> None:
        with self.session.jobs.reporting():
            if not self._table.selected:
                raise CbalError("Click the rows of the slides to remove first.")
            self.session.project.remove_slides(self._table.selected)

    def _relink(self) -> None:
        def check(found: list[str]) -> None:
            if not found:
                raise CbalError(f"None of the moved slides is in {folder}. Choose another folder.")

        if folder := QFileDialog.getExistingDirectory(self, "Where are the slides now?"):
            project = self.session.project
            self._run("Looking for the slides", lambda progress: project.relink(folder), check)

    def _add_files(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in (*sorted(SLIDE_SUFFIXES), *TABLE_SUFFIXES))
        kinds = f"Slides and cohort tables ({patterns});;All files (*)"
        self._add(QFileDialog.getOpenFileNames(self, "Add slides", "", kinds)[0])

    def _add_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Add a folder of slides"):
            self._add([folder])

    def _add(self, sources: list[str]) -> None:
        if not sources:
            return
        project = self.session.project
        patient, um_per_px = self._patient.value.strip() or None, self._um_per_px.value or None

        def add(progress: Progress) -> None:
            try:
                project.add_slides(sources, patient=patient, um_per_px=um_per_px, progress=progress)
            except CbalError as error:
                if "um_per_px" not in str(error):
                    raise
                raise CbalError(f"{error} Here, that is Pixel size, under “{_DETAILS}”.") from error

        self._run("Adding slides", add, self._forget_details)

    def _forget_details(self, _added: object) -> None:
        """The next slides may be another patient's, from another scanner."""
        self._patient.value, self._um_per_px.value = "", 0

    def _hold_out(self) -> None:
        with self.session.jobs.reporting():
            self.session.project.hold_out(fraction=self._percent.value / 100)

    def _start_extraction(self) -> None:
        self._run("Extracting features", self.session.project.extract_features, self._extracted)

    def _extracted(self, outcome: Extraction) -> None:
        if self.isVisible():
            self._bench.open_tab("Label")
        self._cohort.watch(self.isVisible())
        if damaged := ", ".join(f"{name} ({n})" for name, n in outcome.unreadable.items()):
            self.session.jobs.failed.emit(
                f"Regions were left out where these slides are damaged: {damaged}. "
                "The rest is ready. To include them, copy or scan the slides again."
            )

    def _run(self, title: str, work: Callable[..., T], then: Callable[[T], object]) -> None:
        self.session.jobs.start(PROJECT_LANE, lambda progress: work(progress=progress), then, title)
