"""Create or open a project."""

from pathlib import Path

from magicgui.types import FileDialogMode
from magicgui.widgets import FileEdit, LineEdit
from qtpy.QtWidgets import QFileDialog, QWidget

from napari_cbal.gui.bench import Bench
from napari_cbal.gui.panels.forms import Form, setting
from napari_cbal.gui.panels.parts import button, fill, folded, heading, text
from napari_cbal.records.errors import SettingsError
from napari_cbal.records.grid import Grid


class StartPanel(QWidget):
    def __init__(self, bench: Bench) -> None:
        super().__init__()
        self._session = session = bench.session
        self._name = LineEdit(
            value="study", label="Name", tooltip="The name of the project's folder."
        )
        self._parent = FileEdit(
            mode=FileDialogMode.EXISTING_DIRECTORY,
            value=Path.home(),
            label="In folder",
            tooltip="Where to keep the project.",
        )
        self._parent.choose_btn.text = "…"
        self._classes = LineEdit(
            value="cancer, benign",
            label="Classes",
            tooltip="Two or more, with commas between. Put first the rare one that you look for.",
        )
        self._grid = Form(*(setting(Grid, name, step=1) for name in Grid.model_fields))
        fill(
            self,
            heading("Start a project"),
            text("A project is a folder that keeps your list of slides and every answer."),
            Form(self._name, self._parent, self._classes),
            folded("Grid", self._grid),
            button("Create project", self._create),
            heading("Or"),
            button("Open a project…", self._open, "Carry on where you stopped."),
            button(
                "Try the synthetic demo",
                session.start_demo,
                "Generated slides with a rare class. Answers on them are not kept.",
            ),
            button("View a slide…", self._view, "Look at a slide of any size, without a project."),
        )

    def _create(self) -> None:
        with self._session.jobs.reporting():
            name = self._name.value.strip().removesuffix(".cbal")
            if not name:
                raise SettingsError("The project has no name. Type one under Name.")
            self._session.create(
                Path(str(self._parent.value)) / f"{name}.cbal",
                [word.strip() for word in self._classes.value.split(",") if word.strip()],
                Grid(**self._grid.values()),
            )

    def _open(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Choose a project's .cbal folder"):
            self._session.open(Path(folder))

    def _view(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Choose a slide")[0]:
            self._view_slide(path)
