"""Simulated experiments on a project's labels."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from napari_cbal.core.errors import NotReadyError, ProjectError
from napari_cbal.core.experiment import Axis, ExperimentSettings
from napari_cbal.core.history import Source
from napari_cbal.core.progress import Progress
from napari_cbal.core.region_ids import cell_of, slide_of
from napari_cbal.evaluation.experiments.simulation import Simulation
from napari_cbal.evaluation.experiments.trial_split import Labelled
from napari_cbal.evaluation.experiments.trials import FULL, Design
from napari_cbal.exchange.tables.writing import write_table
from napari_cbal.exchange.whole_file import whole_file
from napari_cbal.project.training.trainer import Setup, Trainer
from napari_cbal.project.workspace import Workspace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_REGIONS = 50_000  # Four times the paper's data set.


class Experiment(Simulation):
    """A simulation that can draw and write itself. Get it from `Project.simulate`."""

    def figures(self) -> "dict[str, Figure]":
        """Plots like figures 4 to 7 of the paper, by name."""
        from napari_cbal.report.experiment_plots import cost_curves, learning_curves, score_scenes

        figures = {f"by_{axis}": learning_curves(self, axis) for axis in get_args(Axis)}
        return figures | {"costs": cost_curves(self), "scene": score_scenes(self)}

    def write(self, folder: str | PathLike[str]) -> list[Path]:
        """Write the tables as CSV, the plots as PNG and the settings as JSON."""
        tables = {f"by_{axis}": self.curves(axis) for axis in get_args(Axis)}
        tables |= {"rounds": self.rounds, "costs": self.costs(), "stops": self.stops()}
        written = []

        def path(name: str) -> Path:
            written.append(Path(folder) / f"{self.settings.experiment}_{name}")
            return written[-1]

        for name, table in tables.items():
            write_table(table, path(f"{name}.csv"))
        for name, figure in self.figures().items():
            with whole_file(path(f"{name}.png")) as draft:
                figure.savefig(draft, dpi=150)
        with whole_file(path("settings.json")) as draft:
            named = self.settings.model_copy(update={"evaluator": str(self.settings.evaluator)})
            draft.write_text(named.model_dump_json(indent=2), "utf-8")
        return written


def simulate(
    workspace: Workspace,
    trainer: Trainer,
    experiment: str,
    settings: Mapping[str, Any],
    progress: Progress,
) -> Experiment:
    """Run an experiment on the labels of the patients who are not held out.

    A method that is chosen by its results has learned from those patients, so like training this
    bars them from the audit. A refusal bars nobody.
    """
    chosen, setup = ExperimentSettings().replace(experiment=experiment, **settings), trainer.setup()
    data = labelled_regions(workspace, setup, chosen)
    design = Design(
        data,
        workspace.state.classes,
        chosen,
        workspace.state.classifier,
        setup.loop.region_um,
        setup.loop.column_sets,
    )
    _ = design.splits
    trainer.begin_training(setup)
    rounds, scores = design.run(progress)
    notes = tuple(_notes(setup, chosen, rounds))
    return Experiment(chosen, workspace.state.classes[0], rounds, _scene(workspace, scores), notes)


def labelled_regions(workspace: Workspace, setup: Setup, settings: ExperimentSettings) -> Labelled:
    ids = setup.history.labelled["region"]
    batch = setup.loop.pool.describe(
        np.sort(np.random.default_rng(settings.seed).permutation(ids)[:MAX_REGIONS])
    )
    if not len(batch):
        raise NotReadyError(
            "A simulation needs labels on slides that have features and are not held out. "
            "Extract features, and import annotations or label regions first."
        )
    slides, places = np.unique(slide_of(batch.ids), return_inverse=True)
    entries = [workspace.state.slides_by_id[slide] for slide in slides.tolist()]
    unknown = [entry.name for entry in entries if entry.patient is None]
    if unknown and settings.split == "patient":
        raise ProjectError(
            f"Slide {unknown[0]!r} has no patient, so one patient could be both trained and "
            "tested on. Give every slide its patient, or accept that by splitting by region."
        )
    patients = np.unique([workspace.state.people[e.id] for e in entries], return_inverse=True)[1]
    return Labelled(
        batch,
        setup.history.labels_of(batch.ids).astype(np.int64),
        patients[places],
        setup.loop.pool.shares(batch.ids),
    )


def _scene(workspace: Workspace, scores: pd.DataFrame) -> pd.DataFrame:
    """The test slide that shows most of both the rare class and the rest."""
    slides = slide_of(scores.index.to_numpy())
    sides = pd.crosstab(slides, scores.is_rare.to_numpy())
    slide = int(sides.min(axis=1).idxmax())
    shown = scores[slides == slide]
    rows, cols = cell_of(shown.index.to_numpy())
    cells = pd.DataFrame(
        {"slide": workspace.state.slides_by_id[slide].name, "row": rows, "col": cols}
    )
    return cells.join(shown.reset_index(drop=True))


def _notes(setup: Setup, settings: ExperimentSettings, rounds: pd.DataFrame) -> Iterator[str]:
    labels = setup.history.labelled
    if len(labels) > MAX_REGIONS:
        yield f"A random {MAX_REGIONS:,} of the {len(labels):,} labels were used."
    if (queried := np.mean(labels["source"] == Source.QUERY)) > 0.1:
        yield (
            f"{queried:.0%} of the labels are answers to queries, which are no random sample of "
            "the tissue. These figures do not estimate the error on new patients."
        )
    if settings.split == "region":
        yield "Training and test regions share patients, so these figures are too good."
    last = rounds[rounds.method != FULL].groupby(["method", "trial"], sort=False).tail(1)
    cut_short = last["round"].lt(settings.last_round or np.inf)
    cut_short &= last.annotations.lt(settings.budget or np.inf)
    if cut_short.any():
        methods = ", ".join(last.method[cut_short].unique())
        yield f"The pool, or a class in it, ran out before the end in some trials of {methods}."
