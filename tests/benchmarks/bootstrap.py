"""The .632 bootstrap against mlxtend's, or with --coverage how often the intervals hold.

All tables are synthetic.
"""

import argparse
import time

import numpy as np
from mlxtend.evaluate import bootstrap_point632_score
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import napari_cbal as cbal
from tests.evaluation.nuclei_tables import nuclei_table

SIGNAL, CASE_EFFECT = 2.5, 0.8


def speed(nuclei, features, rounds):
    """Both fit a discriminant to all features. mlxtend resamples nuclei, since it has no cases."""
    table = nuclei_table(nuclei // 500, 500, features)
    values, labels = table.iloc[:, :features].to_numpy(), (table["diagnosis"] == "a").to_numpy()
    start = time.process_time()
    error = cbal.estimate_error(
        table, method="bootstrap632", rounds=rounds, max_features=features
    ).error
    ours = time.process_time() - start
    quickest = LinearDiscriminantAnalysis(solver="lsqr")
    scores = bootstrap_point632_score(quickest, values, labels, rounds, random_seed=0)
    peer = time.process_time() - start - ours
    print(f"{rounds} rounds, {len(table):,} nuclei, {features} features")
    print(f"cbal     {ours:6.2f} CPU s  error {error:.4f}")
    print(f"mlxtend  {peer:6.2f} CPU s  error {1 - scores.mean():.4f}")
    print(f"ratio    {peer / ours:6.1f}")


def true_error(estimate):
    """Of the study's final rule on new cases, in which each class's score is normal."""
    terms = estimate.coefficients["coefficient"] * (1 if estimate.classes[0] == "a" else -1)
    spread = np.linalg.norm(terms.drop("(constant)")) * np.hypot(1, CASE_EFFECT)
    mean_of_a, mean_of_b = terms["(constant)"], terms["(constant)"] + SIGNAL * terms["f0"]
    return (norm.cdf(0, mean_of_a, spread) + norm.sf(0, mean_of_b, spread)) / 2


def coverage(studies, cases):
    for method in "holdout", "kfold", "loo", "bootstrap632plus":
        rows = []
        for seed in range(studies):
            table = nuclei_table(cases, 100, 6, SIGNAL, CASE_EFFECT, seed=seed)
            estimate = cbal.estimate_error(table, method=method, seed=seed, rounds=50)
            truth, intervals = true_error(estimate), (estimate.interval, estimate.binomial_interval)
            rows.append([*(a <= truth <= b for a, b in intervals), estimate.error - truth])
        by_case, binomial, bias = np.mean(rows, axis=0)
        print(f"{cases:5}  {method:18} {by_case:7.1%} {binomial:9.1%} {bias:+6.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nuclei", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=25)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--coverage", type=int, metavar="STUDIES")
    arguments = parser.parse_args()
    if arguments.coverage:
        print("cases  method             by case  binomial   bias")
        for cases in 20, 60:
            coverage(arguments.coverage, cases)
    else:
        speed(arguments.nuclei, arguments.features, arguments.rounds)
