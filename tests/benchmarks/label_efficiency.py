"""AUC and average precision on unseen patients, by the number of annotations asked."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", nargs="+", default=COHORTS)
    parser.add_argument("--counts", nargs="+", type=int, default=[20, 40, 80, 160, 320])
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    for cohort in options.cohorts:
        truth, rows = read_truth(cohort), []
        with TemporaryDirectory() as scratch:
            template = extracted_project(cohort, Path(scratch) / "template.cbal")
            for seed in range(options.first_seed, options.first_seed + options.trials):
                trial = draw_trial(truth, seed)
                scored = run_ours(template, trial, seed, options.counts)
                for count, scores in zip(options.counts, scored, strict=True):
                    rows.append((count, *auc_and_ap(trial.test.tumour, scores)))
        table = pd.DataFrame(rows, columns=["annotations", "AUC", "AP"])
        print(cohort, table.groupby("annotations").mean().T.round(3), sep="\n", flush=True)


if __name__ == "__main__":
    main()
