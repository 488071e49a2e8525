"""The public cohorts with every label known, for the benchmarks that replay the loop."""

import argparse
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import napari_cbal as cbal
from napari_cbal.core.experiment import ExperimentSettings
from napari_cbal.evaluation.experiments.trials import Design, Trial
from napari_cbal.project.training.experiments import labelled_regions
from tests.benchmarks.cohorts import COHORTS, extracted_project, read_truth, regions_in


def parse_options(description, trials, **lists):
    parser = argparse.ArgumentParser(description=description)
    for name, default in {"cohorts": COHORTS, **lists}.items():
        parser.add_argument(f"--{name}", nargs="+", default=default)
    parser.add_argument("--trials", type=int, default=trials)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the projects.")
    return parser.parse_args()


@contextmanager
def labelled_project(cohort, features="default", keep=None):
    with TemporaryDirectory() as scratch:
        path = Path(keep or scratch) / f"{cohort}-{features}.cbal"
        if not path.exists():
            truth = read_truth(cohort)
            with cbal.Project.open(extracted_project(cohort, path, features=features)) as project:
                project.annotate(regions_in(truth[truth.tumour]), "tumour")
                project.annotate(regions_in(truth[~truth.tumour]), "other")
        with cbal.Project.open(path) as project:
            yield project


def trials_of(project, **given):
    """The trials that `project.simulate` would run, for a benchmark to play by itself."""
    settings = ExperimentSettings(**given)
    data = labelled_regions(project._workspace, project._trainer.setup(), settings)
    design = Design(data, project.classes, settings)
    return (Trial(design, number) for number in range(settings.trials))
