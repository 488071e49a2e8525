"""AUC and average precision on unseen patients, by the number of annotations asked."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import napari_cbal as cbal
from napari_cbal.features.registry import extractor_for
from napari_cbal.slides.regions import read_regions
from tests.benchmarks.cohorts import (
    CELL,
    COHORTS,
    auc_and_ap,
    copy_of,
    draw_trial,
    extracted_project,
    read_truth,
    regions_in,
)

PEER_C = 0.1


def run_ours(template, trial, seed, counts):
    """Yields the held-out regions' scores at each count, through the public calls alone."""
    labels = trial.pool.tumour.map({True: "tumour", False: "other"})
    truth = dict(zip(regions_in(trial.pool), labels, strict=True))
    with copy_of(template) as project:
        project.hold_out(patients=set(trial.test.patient))
        for region in regions_in(trial.start):
            project.annotate(region, truth[region])
        learner = project.learner(pool=truth, seed=seed)
        for asked in range(len(trial.start) + 1, max(counts) + 1):
            region = learner.next_region()
            learner.annotate(region, truth[region])
            if asked in counts:
                scores = project.predict(set(trial.test.slide))
                yield trial.test.merge(scores, "left", CELL).p_tumour.fillna(0)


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


def feature_tables(template, truth):
    """The baseline's features and ours, with a row for each row of `truth`."""
    from tests.benchmarks.peer_features import baseline_features

    baseline, ours = [], []
    with cbal.Project.open(template, read_only=True) as project:
        for name, cells in truth.groupby("slide", sort=False):
            where = project.open_slide(name), project.grid, cells.row.values, cells.col.values
            baseline.append(pd.DataFrame(baseline_features(read_regions(*where)[0]), cells.index))
            ours.append(pd.DataFrame(extractor_for("default").describe(*where), cells.index))
    return [pd.concat(parts).sort_index().to_numpy() for parts in (baseline, ours)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", nargs="+", default=COHORTS)
    parser.add_argument("--counts", nargs="+", type=int, default=[20, 40, 80, 160, 320])
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    for cohort in options.cohorts:
        truth, rows = read_truth(cohort), []
        with TemporaryDirectory() as scratch:
            template = extracted_project(cohort, Path(scratch) / "template.cbal")
            methods = {"napari-cbal": partial(run_ours, template)}
            if not options.no_peer:
                baseline, ours = feature_tables(template, truth)
                methods["scikit-activeml, baseline features"] = partial(run_peer, baseline)
                methods["scikit-activeml, our features"] = partial(run_peer, ours)
            for seed in range(options.first_seed, options.first_seed + options.trials):
                trial = draw_trial(truth, seed)
                for method, run in methods.items():
                    scored = run(trial, seed, options.counts)
                    for count, scores in zip(options.counts, scored, strict=True):
                        rows.append((method, count, *auc_and_ap(trial.test.tumour, scores)))
        table = pd.DataFrame(rows, columns=["method", "annotations", "AUC", "AP"])
        groups = table.groupby(["method", "annotations"])
        print(cohort, groups.mean().unstack().round(3).to_string(), sep="\n")
        print("Largest standard error:", groups.sem().max().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
