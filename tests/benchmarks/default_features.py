"""What each feature set gives on unseen patients, by the number of annotations.

"new" is what a new project gets, with only the size of a region chosen. "texture" has the pixel
size that each cohort was published with. Any other name is a feature set.

    python -m tests.benchmarks.default_features --keep FOLDER
"""

import argparse
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import napari_cbal as cbal
from tests.benchmarks import cohorts
from tests.benchmarks.label_efficiency import feature_tables, run_ours, run_peer

COHORTS = (*cohorts.COHORTS, "lymph-nodes", "prostate-biopsies")


def template_for(cohort, name, folder, truth):
    path = folder / f"{cohort}-{name.replace('/', '-')}.cbal"
    if not path.exists():
        stated = json.loads((cohorts.folder_of(cohort) / "grid.json").read_text())
        grid = cbal.Grid(stated["region_um"], stated["um_per_px"] if name == "texture" else 4)
        with cbal.Project.create(path, ("tumour", "other"), grid) as project:
            project.add_slides(cohorts.folder_of(cohort) / "cohort.csv")
            project.extract_features(None if name == "new" else name)
            # Extraction leaves out regions without tissue, and every trial would describe them.
            project.annotate(cohorts.regions_in(truth), "other")
            for slide in project.slides:
                project.feature_map(slide, project.feature_names[0])
            project.undo()
    return path


def draw_trial(cohort, truth, seed):
    """The lymph nodes have no patients, but a test slide that shares no scan with the other."""
    if cohort != "lymph-nodes":
        return cohorts.draw_trial(truth, seed)
    random, train = np.random.default_rng(seed), truth[truth.slide == "train"]
    other, odds = train[~train.tumour], cohorts.PREVALENCE / (1 - cohorts.PREVALENCE)
    tumour = train[train.tumour].sample(round(len(other) * odds), random_state=random)
    start = pd.concat([part.sample(2, random_state=random) for part in (tumour, other)])
    return cohorts.Trial(
        pd.concat([tumour, other]).sort_index(), start, truth[truth.slide == "test"]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cohorts", nargs="+", default=COHORTS)
    parser.add_argument("--features", nargs="+", default=["texture", "new"])
    parser.add_argument("--counts", nargs="+", type=int, default=[40, 160])
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--peer", action="store_true", help="also run it, with twice the answers")
    parser.add_argument("--keep", type=Path, help="a folder for the projects, to resume from")
    options = parser.parse_args()
    for cohort in options.cohorts:
        truth, rows, methods = cohorts.read_truth(cohort), [], {}
        with TemporaryDirectory() as scratch:
            template = partial(
                template_for, cohort, folder=options.keep or Path(scratch), truth=truth
            )
            for name in options.features:
                methods[name] = partial(run_ours, template(name)), options.counts
            if options.peer:
                baseline = feature_tables(template("texture"), truth)[0]
                methods["scikit-activeml"] = (
                    partial(run_peer, baseline),
                    [2 * n for n in options.counts],
                )
            for seed in range(options.first_seed, options.first_seed + options.trials):
                trial = draw_trial(cohort, truth, seed)
                for name, (run, counts) in methods.items():
                    for count, scores in zip(counts, run(trial, seed, counts), strict=True):
                        rows.append((name, count, *cohorts.auc_and_ap(trial.test.tumour, scores)))
        table = pd.DataFrame(rows, columns=["features", "annotations", "AUC", "AP"])
        groups = table.groupby(["features", "annotations"], sort=False)
        print(cohort, groups.agg(["mean", "sem"]).round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
