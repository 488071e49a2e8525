"""Expert settings of what the model sees: the feature set, AdaBoost's selection and the grid."""

from magicgui.widgets import ComboBox, FloatSpinBox

from napari_cbal.core.grid import Grid
from napari_cbal.features.networks.foundation_models import FOUNDATION_MODELS
from napari_cbal.features.registry import BUILT_IN
from napari_cbal.gui.model.extraction import CLOSER_LOOK_LANE, extract_features
from napari_cbal.gui.model.session import PROJECT_LANE
from napari_cbal.gui.widgets import dialogs
from napari_cbal.gui.widgets.fields import Form, grid_form
from napari_cbal.gui.widgets.page import Page, TabContext
from napari_cbal.gui.widgets.parts import button, folded, heading, note, row


class FeaturesPage(Page):
    lane = PROJECT_LANE

    def __init__(self, context: TabContext) -> None:
        session = context.session
        super().__init__(context, session.events.features, session.events.settings)
        self._set = ComboBox(
            choices=[*BUILT_IN, *FOUNDATION_MODELS],
            label="Feature set",
            tooltip="Choose a set, or type a pretrained model's name. Each is extracted once.",
        )
        self._set.native.setEditable(True)
        self._weight = FloatSpinBox(
            value=0.05,
            max=10,
            step=0.01,
            label="Weight above",
            tooltip="AdaBoost keeps the features that it weighs at least so much on your labels.",
        )
        self._patch_um = FloatSpinBox(
            label="Patch size (µm)",
            max=10_000,
            tooltip="The side of a patch, if the files do not say.",
        )
        self._patch_um.native.setSpecialValueText("in files")
        self._used = note()
        self._grid = grid_form()
        self.lay_out(
            heading("Features"),
            row(Form(self._set), button("Use this set", self._use_set, "Extract it, and use it.")),
            row(
                Form(self._patch_um),
                button(
                    "Import vectors…",
                    self._import_vectors,
                    "A folder of .h5 files from TRIDENT or CLAM.",
                ),
            ),
            self._used,
            folded(
                "Keep only the best features",
                note("AdaBoost weighs each feature on your labels, as in the paper."),
                row(
                    Form(self._weight),
                    button("Select", self._select, "Keep the features above this weight."),
                    button("Use all", self._use_all, "Undo the selection."),
                ),
            ),
            heading("Grid"),
            row(self._grid, button("Change grid", self._regrid, "Labels stay on their tissue.")),
        )

    def refresh(self) -> None:
        project = self.session.project
        self._set.native.setCurrentText(project.feature_set)
        self._used.setText(
            f"The model uses {len(project.features_used)} of {len(project.feature_names)} features."
        )
        for field in self._grid.fields:
            field.value = getattr(project.grid, field.name)

    def _use_set(self) -> None:
        extract_features(self.session, features=self._set.native.currentText().strip())

    def _import_vectors(self) -> None:
        project, patch_um = self.session.project, self._patch_um.value or None
        if folder := dialogs.ask_folder(self, "Choose the folder of .h5 files"):
            self.session.jobs.cancel(CLOSER_LOOK_LANE)
            self.run(
                "Importing the vectors",
                lambda progress: project.import_embeddings(
                    folder, patch_um=patch_um, progress=progress
                ),
                lambda outcome: self.say(str(outcome)),
            )

    def _select(self) -> None:
        project, weight = self.session.project, self._weight.value
        self.run("Selecting features", lambda _: project.select_features(weight))

    def _use_all(self) -> None:
        with self.session.jobs.reporting():
            self.session.project.use_features()

    def _regrid(self) -> None:
        project, values = self.session.project, self._grid.values()
        self.run("Changing the grid", lambda _: project.set_grid(Grid(**values)))
