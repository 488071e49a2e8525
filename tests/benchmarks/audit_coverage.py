"""Coverage, width and variance of audits, against exhaustive labels and simple random samples."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

from napari_cbal.evaluation.audit.design import draw_design
from napari_cbal.evaluation.audit.measures import Tally, measures
from napari_cbal.evaluation.audit.sample import AuditSample
from tests.benchmarks.cohorts import COHORTS, PREVALENCE, draw_trial, extracted_project, read_truth
from tests.benchmarks.label_efficiency import run_ours

MEASURES = ["sensitivity", "specificity", "ppv", "auc", "average_precision"]
SIZE = 300


def plain_values(scores, tumour):
    """The measures of an unweighted set of regions, by other code than the audit's."""
    called, both = scores > 0.5, 0 < tumour.sum() < len(tumour)
    shares = called[tumour], ~called[~tumour], tumour[called]
    return [
        *(share.mean() if len(share) else np.nan for share in shares),
        *(f(tumour, scores) if both else np.nan for f in (roc_auc_score, average_precision_score)),
    ]


def audit(scores, tumour, patients, answers, seed):
    """The measures after the first `answers` regions. None if there is no estimate yet."""
    design = draw_design(scores, scores > 0.5, patients, SIZE, seed)
    asked = design.order[:answers]
    sizes = np.zeros((patients.max() + 1, len(design.stratum_called)), int)
    np.add.at(sizes, (patients, design.strata), 1)
    answered = scores[asked], scores[asked] > 0.5, tumour[asked], np.ones(len(asked), bool)
    sample = AuditSample(
        *answered, patients[asked], design.strata[asked], sizes, design.stratum_called
    ).merged()
    weights = sample.weights()
    return None if weights is None else measures(sample, weights, Tally(sample), "tumour")


def replay(table, audits, seed, answers=SIZE, new_patients=False):
    """With `new_patients`, each audit is of patients drawn afresh, with replacement."""
    random = np.random.default_rng(seed)
    everyone = table.score.to_numpy(), table.tumour.to_numpy(), pd.factorize(table.patient)[0]
    truths = plain_values(*everyone[:2])
    members = [np.flatnonzero(everyone[2] == each) for each in range(everyone[2].max() + 1)]
    for _ in range(audits):
        scores, tumour, patients = everyone
        if new_patients:
            drawn = [members[each] for each in random.integers(len(members), size=len(members))]
            scores, tumour = scores[np.concatenate(drawn)], tumour[np.concatenate(drawn)]
            patients = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        found = audit(scores, tumour, patients, answers, random.integers(2**32))
        simple = random.permutation(len(scores))[:answers]
        peers = plain_values(scores[simple], tumour[simple])
        for name, truth, peer in zip(MEASURES, truths, peers, strict=True):
            value, interval = (found[name].value, found[name].interval) if found else (None, None)
            low, high = interval or (np.nan, np.nan)
            covered = float(low <= truth <= high) if interval else np.nan
            error = np.nan if value is None else value - truth
            yield seed, name, truth, error, peer - truth, covered, high - low


def summary(rows):
    """Variances are taken within each trial, and pooled."""
    columns = ["trial", "measure", "truth", "error", "peer", "covered", "width"]
    table = pd.DataFrame(rows, columns=columns)
    variances = table.groupby(["measure", "trial"])[["error", "peer"]].var()
    pooled = variances.groupby("measure").mean()
    by_measure = table.groupby("measure", sort=False)
    means = by_measure.agg(
        truth=("truth", "mean"),
        bias=("error", "mean"),
        intervals=("covered", "count"),
        coverage=("covered", "mean"),
        width=("width", "mean"),
    )
    return means.assign(variance_to_simple=pooled.error / pooled.peer)


def thinned(table, random):
    """Tumour regions left out at random until they are 4% of the table."""
    surplus = table.tumour.sum() - round((~table.tumour).sum() * PREVALENCE / (1 - PREVALENCE))
    return table.drop(random.choice(table.index[table.tumour], max(surplus, 0), replace=False))


def calling(table, share):
    """The same ranking, from a model that calls `share` of the regions tumour."""
    odds = logit(table.score.clip(1e-7, 1 - 1e-7))
    return table.assign(score=expit(odds - odds.quantile(1 - share)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", nargs="+", default=COHORTS)
    parser.add_argument("--trials", type=int, default=10, help="models, each on its own split")
    parser.add_argument("--audits", type=int, default=50, help="audits of each model")
    parser.add_argument("--annotations", type=int, default=160)
    options = parser.parse_args()
    for cohort in options.cohorts:
        truth, rows = read_truth(cohort), {}
        with TemporaryDirectory() as scratch:
            template = extracted_project(cohort, Path(scratch) / "template.cbal")
            for seed in range(options.trials):
                trial = draw_trial(truth, seed)
                [scores] = run_ours(template, trial, seed, [options.annotations])
                natural = trial.test.assign(score=scores.to_numpy())
                rare = thinned(natural, np.random.default_rng(seed))
                cases = {
                    "4% tumour": (rare, {}),
                    "4%, stopped at 100": (rare, {"answers": 100}),
                    "4%, new patients": (rare, {"new_patients": True}),
                    "4%, 15% called": (calling(rare, 0.15), {}),
                    "natural prevalence": (natural, {}),
                }
                for name, (table, how) in cases.items():
                    rows.setdefault(name, []).extend(replay(table, options.audits, seed, **how))
        table = pd.concat({name: summary(each) for name, each in rows.items()})
        print(cohort, table.round(3).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
