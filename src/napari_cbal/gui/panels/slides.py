"""Add slides, hold out patients and extract features."""

from collections.abc import Callable
from typing import TypeVar

from magicgui.widgets import FloatSpinBox, LineEdit, SpinBox
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFileDialog, QWidget

from napari_cbal.gui.bench import Bench
from napari_cbal.gui.model.session import PROJECT_LANE
from napari_cbal.gui.panels.forms import Form
from napari_cbal.gui.panels.parts import button, column, fill, folded, row, text
from napari_cbal.gui.panels.slide_table import SlideTable
from napari_cbal.project.extraction import Extraction
from napari_cbal.records.errors import CbalError
from napari_cbal.records.progress import Progress
from napari_cbal.slides.opening import SLIDE_SUFFIXES

T = TypeVar("T")
_DETAILS = "Details of slides to add"


class SlidesPanel(QWidget):
    prepared = Signal()
    """Extraction has finished."""

    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._bench = bench
        self._session = session = bench.session
        self._next_step = text()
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
            label="Patients (%)",
            tooltip="These patients are never asked about or trained on, so they can test the map.",
        )
        self._extract = button(
            "Extract features",
            self._start_extraction,
            "Measure colour and texture in every region. If you cancel, it resumes from there.",
        )
        self._actions = column(
            row(
                button("Add files…", self._add_files, "Slides, or a table of path and patient."),
                button("Add folder…", self._add_folder, "Every slide in a folder."),
            ),
            folded(_DETAILS, Form(self._patient, self._um_per_px)),
            folded("Hold out patients", Form(self._percent), button("Hold out", self._hold_out)),
            self._extract,
        )
        table = SlideTable(session)
        fill(self, self._next_step, table, self._actions, growing=table)
        for signal in (
            session.opened,
            session.events.slides,
            session.events.features,
            session.jobs.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()
        table._refresh()

    def _refresh(self) -> None:
        if not self._session.is_open:
            return
        project = self._session.project
        total, ready = len(project.slides), len(project.extracted)
        busy = self._session.jobs.busy(PROJECT_LANE)
        self._actions.setEnabled(not busy and not project.read_only)
        self._extract.setEnabled(ready < total)
        if not total:
            step = "Add slides, or a cohort table with the columns path and patient."
        elif not ready and not busy:
            step = "Next, extract features. To hold out patients, do so before you label."
        else:
            step = f"{ready} of {total} slides are ready."
            step += " Go on to Label." if ready else ""
        self._next_step.setText(step)

    def _add_files(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in (*sorted(SLIDE_SUFFIXES), ".csv", ".tsv"))
        kinds = f"Slides and cohort tables ({patterns});;All files (*)"
        self._add(QFileDialog.getOpenFileNames(self, "Add slides", "", kinds)[0])

    def _add_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Add a folder of slides"):
            self._add([folder])

    def _add(self, sources: list[str]) -> None:
        if not sources:
            return
        project = self._session.project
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
        with self._session.jobs.reporting():
            self._session.project.hold_out(fraction=self._percent.value / 100)

    def _start_extraction(self) -> None:
        self._run("Extracting features", self._session.project.extract_features, self._extracted)

    def _extracted(self, outcome: Extraction) -> None:
        self._bench.open_tab("Label")
        if damaged := ", ".join(f"{name} ({n})" for name, n in outcome.unreadable.items()):
            self._session.jobs.failed.emit(
                f"Regions were left out where these slides are damaged: {damaged}. "
                "The rest is ready. To include them, copy or scan the slides again."
            )

    def _run(self, title: str, work: Callable[..., T], then: Callable[[T], object]) -> None:
        self._session.jobs.start(
            PROJECT_LANE, lambda progress: work(progress=progress), then, title
        )
