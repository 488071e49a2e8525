"""Writing a project's classifier to a file."""

from pathlib import Path

from napari_cbal.exchange.models.model_file import FORMAT, ModelFile, model_to_bytes
from napari_cbal.exchange.models.saved_features import SavedFeatures
from napari_cbal.exchange.whole_file import whole_file
from napari_cbal.learning.familiarity import Familiar
from napari_cbal.learning.models.model import Model
from napari_cbal.project.results.exports.destinations import require_free
from napari_cbal.project.state import ProjectState
from napari_cbal.slides.tissue.survey import VERSION


def model_file_of(state: ProjectState, model: Model, familiar: Familiar | None) -> ModelFile:
    features = SavedFeatures.of(state.extractor, state.columns)
    # A model that was taught on an older detector's regions scores new slides by that one too.
    detector = max((entry.mask_version for entry in state.entries()), default=VERSION)
    settings = state.classes, state.grid, features, state.threshold
    return ModelFile(model, *settings, detector, familiar)


def save_model(state: ProjectState, model: Model, familiar: Familiar | None, path: Path) -> None:
    require_free([path], state.entries(), FORMAT)
    data = model_to_bytes(model_file_of(state, model, familiar))
    with whole_file(path) as draft:
        draft.write_bytes(data)
