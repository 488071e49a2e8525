"""Cross-validation of queried labels, beside an audit and the truth on unseen patients."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

from tests.benchmarks.audit_coverage import MEASURES, SIZE, audit, plain_values, thinned
from tests.benchmarks.cohorts import (
    CELL,
    copy_of,
    draw_trial,
    extracted_project,
    read_truth,
    regions_in,
)

NAMES = {True: "tumour", False: "other"}


def start(project, table, pool, seed):
    for flag, part in table.groupby("tumour"):
        project.annotate(regions_in(part), NAMES[flag])
    return project.learner(pool=regions_in(pool), seed=seed)


def scores_of(project, table):
    return table.merge(project.predict(set(table.slide)), "left", CELL).p_tumour.fillna(0).values


def figures(scores, tumour):
    return [*plain_values(scores, tumour), np.mean((scores > 0.5) != tumour)]


def run_trial(template, trial, seed, annotations):
    truth = dict(zip(regions_in(trial.pool), trial.pool.tumour, strict=True))
    unseen = thinned(trial.test, np.random.default_rng(seed))
    with copy_of(template) as project:
        project.hold_out(patients=set(trial.test.patient))
        learner = start(project, trial.start, trial.pool, seed)
        for _ in range(annotations - len(trial.start)):
            region = learner.next_region()
            learner.annotate(region, NAMES[truth[region]])
        queried = trial.pool.merge(project.label_log()[CELL])
        scores = scores_of(project, unseen)

    crossed = np.empty(len(queried))
    for fit, test in GroupKFold(5).split(queried, groups=queried.patient):
        with copy_of(template) as project:
            pool = trial.pool[~trial.pool.patient.isin(queried.patient[test])]
            start(project, queried.iloc[fit], pool, seed)
            crossed[test] = scores_of(project, queried.iloc[test])
    found = audit(scores, unseen.tumour.values, pd.factorize(unseen.patient)[0], SIZE, seed)
    return {
        "queried labels, 5-fold by patient": figures(crossed, queried.tumour.values),
        "audit": [found[name].value for name in [*MEASURES, "error_rate"]],
        "truth": figures(scores, unseen.tumour.values),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohort", default="breast-patients")
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--annotations", type=int, default=200)
    options = parser.parse_args()
    truth, rows = read_truth(options.cohort), []
    with TemporaryDirectory() as scratch:
        template = extracted_project(options.cohort, Path(scratch) / "template.cbal")
        for seed in range(options.trials):
            found = run_trial(template, draw_trial(truth, seed), seed, options.annotations)
            rows += [(way, *values) for way, values in found.items()]
    table = pd.DataFrame(rows, columns=["estimate", *MEASURES, "error_rate"])
    print(table.groupby("estimate", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
