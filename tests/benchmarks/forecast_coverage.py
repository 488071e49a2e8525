"""How often live 90% forecasts hold what the loop then really cost."""

import numpy as np
import pandas as pd

from napari_cbal.core.history import History
from napari_cbal.evaluation.experiments.replay import for_asking, replay
from napari_cbal.learning.planning.forecast import forecast
from tests.benchmarks.cohorts import PREVALENCE
from tests.benchmarks.labelled_cohorts import labelled_project, parse_options, trials_of

STRATEGIES = ("steered", "cbal", "cbrl")
AFTER_ROUNDS = range(3, 21)
HORIZONS = (1, 5, 20, 40)


def play(trial, name):
    """Until the last forecast has come due, or the pool is spent."""
    loop, rounds = trial.loop(name), max(AFTER_ROUNDS) + max(HORIZONS)
    for history, _ in replay(for_asking(loop), trial.start, trial.pool.labels_of):
        if len(loop.policy.rounds.ends(history)) >= rounds:
            break
    return loop, history


def forecasts(loop, history):
    """Each forecast sees only the answers before it."""
    ends, given = loop.policy.rounds.ends(history), len(history.log) - len(history.answers)
    due = np.append(ends, [len(history.answers)] * max(HORIZONS))
    for after in AFTER_ROUNDS:
        now = ends[after - 1]
        then = History(history.log[: given + now])
        free = len(loop.candidates(then)) - len(then.log)
        for horizon in HORIZONS:
            total = forecast(loop, then, horizon, 0.9, free).total
            actual, (low, high) = due[after - 1 + horizon] - now, total.interval
            yield {
                "horizon": horizon,
                "covered": low <= actual <= high,
                "above": actual > high,
                "high/low": high / low,
                "actual/value": actual / total.value,
            }


def report(table):
    print(table.pivot_table("covered", "strategy", "horizon", margins=True).round(3))
    print(table.pivot_table("covered", "strategy", "cohort").round(3))
    print(table.pivot_table("above", "strategy", "horizon").round(3))
    print(table.pivot_table(["high/low", "actual/value"], "strategy", "horizon", "median").round(2))


def main():
    options, rows = parse_options(__doc__, trials=10, strategies=STRATEGIES), []
    settings = {"trials": options.trials, "seed": options.seed, "budget": 10**6}
    for cohort in options.cohorts:
        with labelled_project(cohort, keep=options.keep) as project:
            for trial in trials_of(project, prevalence=PREVALENCE, **settings):
                for name in options.strategies:
                    made = forecasts(*play(trial, name))
                    rows += [{"cohort": cohort, "strategy": name, **row} for row in made]
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
