"""Feature sets by name."""

from napari_cbal.features.default import DEFAULT
from napari_cbal.features.extractor import Extractor
from napari_cbal.features.paper import PAPER, PAPER14
from napari_cbal.records.errors import SettingsError

_EXTRACTORS = {extractor.name: extractor for extractor in [DEFAULT, PAPER, PAPER14]}


def extractor_for(features: str) -> Extractor:
    """The feature set with this name."""
    if features not in _EXTRACTORS:
        raise SettingsError(
            f"There is no feature set called {features!r}. Choose one of: {', '.join(_EXTRACTORS)}."
        )
    return _EXTRACTORS[features]


def restore_extractor(recipe: str) -> Extractor:
    """The extractor that a project or model file was made with."""
    return extractor_for(recipe)
