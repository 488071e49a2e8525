"""A saved model, and applying it to new slides without its project."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from napari_cbal.core.errors import SettingsError
from napari_cbal.core.progress import Progress, silent, stage
from napari_cbal.exchange.models.model_file import (
    ModelFile,
    read_model_file,
)
from napari_cbal.features.registry import Features
from napari_cbal.learning.models.model import Model
from napari_cbal.project import creation
from napari_cbal.project.cohort.adding import add_slides
from napari_cbal.project.cohort.sources import PathLike, Sources
from napari_cbal.project.features.embeddings import import_embeddings
from napari_cbal.project.features.extracting import extract
from napari_cbal.project.features.tasks import Scheduler
from napari_cbal.project.maps.slide_maps import SlideMaps
from napari_cbal.project.results.interface import ResultMethods
from napari_cbal.project.training.familiarity import UnlikeSlides
from napari_cbal.project.workspace import Workspace
from napari_cbal.runtime.notices import notify


def load_model(path: PathLike, *, features: Features | None = None) -> "SavedModel":
    """Open a file from `Project.save_model`. Nothing in it is run.

    Parameters
    ----------
    path
        A `.cbalmodel` file.
    features
        The function or the network's folder that the features came from, if they did.
    """
    return SavedModel(read_model_file(Path(path).expanduser()), features)


class SavedModel:
    """A trained model with its classes, grid and features."""

    def __init__(self, saved: ModelFile, features: Features | None) -> None:
        self._saved = saved
        self._extractor = saved.features.extractor(saved.grid, features)
        columns = saved.features.columns
        # As in a project: picking all columns would reorder the sums, and change the last digit.
        self._columns = () if columns == self._extractor.columns else columns
        self.classes = saved.classes
        self.grid = saved.grid
        self.threshold = saved.threshold
        self.needs_embeddings = self._extractor.is_imported

    def __repr__(self) -> str:
        return (
            f"<SavedModel: {', '.join(self.classes)}; {self.grid.region_um:g} µm regions; "
            f"{len(self._saved.features.columns)} of the features {self._extractor.name!r}>"
        )

    def predict(
        self,
        slides: Sources,
        *,
        um_per_px: float | None = None,
        embeddings: PathLike | None = None,
        patch_um: float | None = None,
        scheduler: Scheduler = None,
        progress: Progress = silent,
    ) -> pd.DataFrame:
        """Score new slides, as `Project.predict` does a project's own.

        Parameters
        ----------
        slides
            A slide, a folder, a cohort table or a list of those.
        um_per_px
            The pixel size of files that state none. It overrides that of a file named alone.
        embeddings, patch_um
            For a model that learnt from imported vectors: the folder of these slides' own, and
            the side of a patch, as for `Project.import_embeddings`.
        scheduler
            A dask.distributed address or Client. Without one, all local cores work.
        progress
            Called with (done, total).
        """
        with self.on(
            slides,
            um_per_px=um_per_px,
            embeddings=embeddings,
            patch_um=patch_um,
            scheduler=scheduler,
        ) as new:
            return new.predict(progress=progress)

    @contextmanager
    def on(
        self,
        slides: Sources,
        *,
        um_per_px: float | None = None,
        embeddings: PathLike | None = None,
        patch_um: float | None = None,
        scheduler: Scheduler = None,
    ) -> Iterator["NewSlides"]:
        """The slides, for several results from one extraction. Features go when the block ends.

        Parameters
        ----------
        slides, um_per_px, embeddings, patch_um, scheduler
            As for `predict`.
        """
        if self.needs_embeddings != (embeddings is not None):
            raise SettingsError(
                "The model learnt from imported vectors. Give the folder of the new slides' own, "
                "with embeddings= or --embeddings."
                if self.needs_embeddings
                else "The model makes its features from pixels. Leave out the embeddings."
            )
        # A cluster's workers cannot see this machine's temporary folder.
        parent = None if scheduler is None else Path.cwd()
        with tempfile.TemporaryDirectory(
            None, ".cbal-", parent, ignore_cleanup_errors=True
        ) as scratch:
            folder = Path(scratch) / "new.cbal"
            creation.create_folder(folder, self.classes, self.grid)
            with closing(creation.open_database(folder)) as database:
                workspace = Workspace(database, read_only=False)
                saved = self._saved
                workspace.commit(
                    extractor=self._extractor, columns=self._columns, threshold=saved.threshold
                )
                add_slides(
                    workspace, slides, None, um_per_px, False, silent, compare_pictures=False
                )
                state = workspace.state
                entries = (replace(e, mask_version=saved.mask_version) for e in state.entries())
                workspace.commit(slides=state.slides_with(entries))
                if embeddings is not None:
                    import_embeddings(workspace, Path(embeddings), patch_um, silent, for_model=True)
                yield NewSlides(workspace, saved, scheduler)


class NewSlides(ResultMethods):
    """Slides under a saved model, with a project's results. The first call extracts features."""

    def __init__(self, workspace: Workspace, saved: ModelFile, scheduler: Scheduler) -> None:
        self._workspace, self._model, self._scheduler = workspace, saved.model, scheduler
        self._unlike = UnlikeSlides(saved.familiar) if saved.familiar else None
        self._maps = SlideMaps(workspace, self._classifier)

    def _classifier(self) -> Model:
        return self._model

    def _prepare(self, progress: Progress) -> Progress:
        state = self._workspace.state
        if len(state.extracted) == len(state.slides):
            return progress
        extract(self._workspace, None, stage(progress, 0, 0.9), self._scheduler)
        for name, text in self._unlike_slides().items():
            notify(f"Slide {name!r}: {text}")
        return stage(progress, 0.9, 1)
