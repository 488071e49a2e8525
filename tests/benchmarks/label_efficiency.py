"""AUC and average precision on unseen patients, by the number of annotations.

"new" is what a new project gets, with only the size of a region chosen. "texture" has the pixel
size that each cohort was published with. Any other name is a feature set.

    python -m tests.benchmarks.label_efficiency --keep FOLDER
"""

import argparse
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import napari_cbal as cbal
from napari_cbal.slides.regions import read_regions
from tests.benchmarks import cohorts

COHORTS = (*cohorts.COHORTS, "lymph-nodes", "prostate-biopsies")
PEER_C = 0.1


def run_ours(template, trial, seed, counts):
    """Yields the held-out regions' scores at each count, through the public calls alone."""
    labels = trial.pool.tumour.map({True: "tumour", False: "other"})
    truth = dict(zip(cohorts.regions_in(trial.pool), labels, strict=True))
    with cohorts.copy_of(template) as project:
        project.hold_out(patients=set(trial.test.patient))
        for region in cohorts.regions_in(trial.start):
            project.annotate(region, truth[region])
        learner = project.learner(pool=truth, seed=seed)
        for asked in range(len(trial.start) + 1, max(counts) + 1):
            region = learner.next_region()
            learner.annotate(region, truth[region])
            if asked in counts:
                scores = project.predict(set(trial.test.slide))
                yield trial.test.merge(scores, "left", cohorts.CELL).p_tumour.fillna(0)


def run_peer(features, trial, seed, counts):
    """scikit-activeml's margin sampling with balanced logistic regression."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling

    scaler = StandardScaler().fit(features[trial.pool.index])
    pool, test = (scaler.transform(features[part.index]) for part in (trial.pool, trial.test))
    truth = trial.pool.tumour.to_numpy(float)
    known = np.where(trial.pool.index.isin(trial.start.index), truth, np.nan)
    rule = LogisticRegression(C=PEER_C, class_weight="balanced", max_iter=1000)
    classifier = SklearnClassifier(rule, classes=[0, 1], random_state=seed)
    strategy = UncertaintySampling(method="margin_sampling", random_state=seed)
    for asked in range(len(trial.start) + 1, max(counts) + 1):
        chosen = strategy.query(pool, known, classifier)
        known[chosen] = truth[chosen]
        if asked in counts:
            yield classifier.fit(pool, known).predict_proba(test)[:, 1]


def peer_features(template, truth):
    """The peer's features, with a row for each row of `truth`."""
    from tests.benchmarks.peer_features import baseline_features

    tables = []
    with cbal.Project.open(template, read_only=True) as project:
        for name, cells in truth.groupby("slide", sort=False):
            where = project.open_slide(name), project.grid, cells.row.values, cells.col.values
            tables.append(pd.DataFrame(baseline_features(read_regions(*where)[0]), cells.index))
    return pd.concat(tables).sort_index().to_numpy()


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
    parser.add_argument("--features", nargs="*", default=["new"])
    parser.add_argument("--counts", nargs="+", type=int, default=[40, 160])
    parser.add_argument("--trials", type=int, default=20)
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
                baseline = peer_features(template("texture"), truth)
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
