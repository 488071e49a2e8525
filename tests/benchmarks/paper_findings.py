"""The three experiments of Doyle 2011 on the public cohorts, with its 14 features."""

import numpy as np
from scipy.stats import t as student

from tests.benchmarks.cohorts import PREVALENCE
from tests.benchmarks.labelled_cohorts import labelled_project, parse_options

PAPER_METHODS = ("cbal", "ubal", "cbrl", "ubrl", "full")
LABELS = 84  # The four first labels and the paper's 40 rounds of two.
RATIO_ROUNDS = 6  # The pools hold too little tumour for more rounds of eight.


def by_trial(result, axis, limit, metric="auc"):
    """(trials, methods): the metric of the last model within the limit."""
    rows = result.rounds[(result.rounds[axis] <= limit) | (result.rounds.method == "full")]
    return rows.pivot_table(metric, "trial", "method", aggfunc="last", sort=False)


def show(title, table, first=None, second=None):
    """Each method's mean, and the paired difference of two with its 95% limits."""
    line = "  ".join(f"{name} {mean:.3f}" for name, mean in table.mean().items())
    if first:
        gain = table[first] - table[second]
        reach = student.ppf(0.975, len(gain) - 1) * gain.sem()
        line += f"  |  {first} - {second} {gain.mean():+.3f} +- {reach:.3f}"
    print(f"  {title:26}{line}", flush=True)


def findings(project, **settings):
    result = project.simulate("strategies", strategies=PAPER_METHODS, **settings)
    for axis in ("kept", "annotations"):
        show(f"AUC at {LABELS} {axis}", by_trial(result, axis, LABELS), "cbal", "ubrl")
    show("accuracy at the end", by_trial(result, "kept", LABELS, "accuracy"), "cbal", "ubrl")
    show("AUC, band against random", by_trial(result, "kept", LABELS), "cbal", "cbrl")
    asked = by_trial(result, "kept", LABELS, "annotations")
    show("annotations asked", asked)
    show("tumour per answer", (by_trial(result, "kept", LABELS, "rare_found") - 2) / (asked - 4))
    stops = result.stops().query("method == 'cbal'")
    print(
        f"  Eq. 5 stops cbal in {stops['round'].count()} trials, at median round "
        f"{stops['round'].median():g}: AUC {stops.auc.mean():.3f}, at the end "
        f"{stops.dropna().auc_at_end.mean():.3f}"
    )

    result = project.simulate("ratios", rounds=RATIO_ROUNDS, **settings)
    show("AUC at the end", by_trial(result, "kept", np.inf), "cbal 80%", "cbal 20%")
    show("annotations asked", by_trial(result, "kept", np.inf, "annotations"))

    result = project.simulate("cost", rounds=10, **settings)
    print(result.cost_accuracy().round(2).to_string(index=False))


def main():
    options = parse_options(__doc__, trials=10)
    for cohort in options.cohorts:
        print(cohort)
        with labelled_project(cohort, "paper14", options.keep) as project:
            findings(project, trials=options.trials, seed=options.seed, prevalence=PREVALENCE)


if __name__ == "__main__":
    main()
