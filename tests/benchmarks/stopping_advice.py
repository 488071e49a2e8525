"""Where the advice says stop, and how much was then left to gain on unseen patients."""

import numpy as np
import pandas as pd

from napari_cbal.evaluation.experiments.replay import replay
from napari_cbal.learning.planning.stopping import Adviser, checkpoints
from tests.benchmarks.cohorts import PREVALENCE
from tests.benchmarks.labelled_cohorts import labelled_project, parse_options, trials_of

LAST_ANSWER = {"steered": 320, "cbal": 905}


def checks(trial, name):
    """The advice at each of its checkpoints, beside the test scores that it cannot see."""
    loop, adviser, counts = trial.loop(name), Adviser(), checkpoints(LAST_ANSWER[name])
    for history, _ in replay(loop, trial.start, trial.pool.labels_of):
        if (answers := len(history.answers)) in counts:
            advice, scores = adviser.advice(loop, history), trial.judge(loop, history, {})[0]
            stability = advice.stability[-1] if advice.stability else np.nan
            yield {"answers": answers, "stop": advice.stop, "stability": stability, **scores}
            if answers == counts[-1]:
                return


def outcome(run):
    """A run that is never told to stop counts with its end."""
    at_stop, end = run[run.stop].iloc[0] if run.stop.any() else run.iloc[-1], run.iloc[-1]
    return {
        "stopped": run.stop.any(),
        "answers": at_stop.answers,
        **{f"{metric} at stop": at_stop[metric] for metric in ("auc", "ap")},
        **{f"{metric} at end": end[metric] for metric in ("auc", "ap")},
        "ap left > 0.05": end.ap - at_stop.ap > 0.05,
    }


def main():
    options, rows = parse_options(__doc__, trials=8), []
    settings = {"trials": options.trials, "seed": options.seed, "budget": 10**6, "evaluator": "own"}
    for cohort in options.cohorts:
        with labelled_project(cohort, keep=options.keep) as project:
            for trial in trials_of(project, prevalence=PREVALENCE, **settings):
                for name in LAST_ANSWER:
                    run = pd.DataFrame(checks(trial, name))
                    rows.append({"strategy": name, "cohort": cohort, **outcome(run)})
    runs = pd.DataFrame(rows).groupby(["strategy", "cohort"])
    print(runs.mean().assign(answers=runs.answers.median()).round(3).to_string())


if __name__ == "__main__":
    main()
