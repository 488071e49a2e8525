"""From no labels: annotations until the first tumour region, and eight classes at once."""

from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score

import napari_cbal as cbal
from tests.benchmarks.cohorts import (
    CELL,
    COHORTS,
    copy_of,
    draw_trial,
    extracted_project,
    read_truth,
    regions_in,
)

TRIALS = 30


def until_first_tumour(template, trial, seed):
    is_tumour = dict(zip(regions_in(trial.pool), trial.pool.tumour, strict=True))
    with copy_of(template) as project:
        learner = project.learner(pool=is_tumour, seed=seed)
        for asked in count(1):
            if is_tumour[region := learner.next_region()]:
                return asked
            learner.annotate(region, "other")
    return None


def eight_classes(template, trial, name, seed):
    """Annotations until every class is seen, and balanced accuracy on unseen slides."""
    labels, result = dict(zip(regions_in(trial.pool), trial.pool.label, strict=True)), {}
    with copy_of(template) as project:
        project.hold_out(patients=set(trial.test.patient))
        learner = project.learner(cbal.Strategy(name), pool=labels, seed=seed)
        for asked in range(1, 161):
            learner.annotate(region := learner.next_region(), labels[region])
            if all(project.label_counts().values()):
                result.setdefault("all seen by", asked)
            if asked in (40, 80, 160):
                scores = trial.test.merge(project.predict(set(trial.test.slide)), "left", CELL)
                scores = scores.filter(like="p_").fillna({"p_empty": 1}).fillna(0)  # Masked glass.
                calls = scores.idxmax(axis=1).str.removeprefix("p_")
                result[f"accuracy at {asked}"] = recall_score(
                    trial.test.label, calls, labels=trial.test.label.unique(), average="macro"
                )
        return {"strategy": name, **result, "tumour labels": project.label_counts()["tumour"]}


def main():
    with TemporaryDirectory() as scratch:
        for cohort in COHORTS:
            template, truth = extracted_project(cohort, Path(scratch) / cohort), read_truth(cohort)
            trials = [draw_trial(truth, seed) for seed in range(TRIALS)]
            ours = [until_first_tumour(template, trial, seed) for seed, trial in enumerate(trials)]
            chance = np.mean([(len(t.pool) + 1) / (t.pool.tumour.sum() + 1) for t in trials])
            print(
                f"{cohort}: first tumour after {np.mean(ours):.1f} (worst {max(ours)}); "
                f"random sampling expects {chance:.1f}",
                flush=True,
            )

        truth = read_truth("colon-textures")
        classes = ["tumour", *sorted(set(truth.label) - {"tumour"})]
        template = extracted_project("colon-textures", Path(scratch) / "eight", classes)
        rows = [
            eight_classes(template, draw_trial(truth, seed), name, seed)
            for name in ("steered", "ubal", "ubrl")
            for seed in range(10)
        ]
        print(pd.DataFrame(rows).groupby("strategy").mean().round(3).to_string())


if __name__ == "__main__":
    main()
