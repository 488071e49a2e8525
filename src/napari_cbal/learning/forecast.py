"""The live cost model: many possible futures of the loop, with the class rates unknown.

Under cbal and cbrl a round ends when its quota is full, and under ubal and ubrl after as many
answers as the quota holds. Steered keeps every answer, so its rounds are counted here by what they
yield: round r ends when the answers hold r quotas of every class.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from napari_cbal.learning.cost import check_certainty, check_count
from napari_cbal.learning.loop import Loop
from napari_cbal.learning.rates import Pace, asks_by_model, rate_evidence
from napari_cbal.learning.rounds import open_round
from napari_cbal.records.arrays import Floats, Ints
from napari_cbal.records.history import History
from napari_cbal.records.planning import Expected, Forecast
from napari_cbal.records.strategy import Strategy

MAX_ROUNDS = 100_000
PATHS = 1000
MAX_STEPS = 40  # Further rounds are simulated several at a time.
MIN_RATE = 1e-9
FEW_ANSWERS = 10
PREVIEW_EVIDENCE = 4  # In answers of the scarcest class: what another method's rates are worth.

# Standard deviations of a class's log rate, where a model chooses the queries.
DRIFT = 0.3  # Lasting, each time that the rounds so far grow e-fold.
BAND_JITTER = 0.4  # From one committee's band to the next.


@dataclass(frozen=True, eq=False)
class Outlook:
    """All that the cost of the coming rounds depends on."""

    strategy: Strategy
    quota: Ints
    evidence: Floats
    done: int
    """Complete rounds."""
    in_hand: Ints
    """Answers of each class that already count towards the coming rounds."""

    @classmethod
    def of(cls, history: History, strategy: Strategy, quota: Ints) -> Self:
        answers, round_ = history.answers, open_round(history, strategy, quota)
        labels, done = answers["label"], round_.number
        in_hand = np.bincount(labels[answers["round"] == done], minlength=len(quota))
        if strategy.name == "steered":
            counts = np.bincount(labels, minlength=len(quota))
            done = int((counts[quota > 0] // quota[quota > 0]).min())
            in_hand = counts - done * quota
        elif strategy.discards_surplus:
            saved = ~answers["kept"] & ~np.isin(answers["region"], round_.reused)
            saved &= strategy.reuse_surplus
            in_hand = quota - round_.lacking + np.bincount(labels[saved], minlength=len(quota))
        return cls(strategy, quota, rate_evidence(labels, strategy, quota), done, in_hand)

    def futures(self, ends: Ints, random: np.random.Generator) -> Floats:
        """(steps, paths): annotations from each of `ends`, counted in rounds, to the next."""
        strides, strategy, quota = np.diff(ends, prepend=0), self.strategy, self.quota
        if not strategy.discards_surplus and strategy.name != "steered":
            totals = np.maximum(ends * quota.sum() - self.in_hand.sum(), 0)
            return np.diff(totals, prepend=0)[:, None] * np.ones(PATHS)

        carries = strategy.name == "steered" or strategy.reuse_surplus
        in_hand, costs = np.tile(self.in_hand, (PATHS, 1)), []
        for stride, rates in zip(strides, self._rates(ends, random), strict=True):
            wanted = quota * stride if carries else quota
            found = _until_filled(np.maximum(wanted - in_hand, 0), rates, random)
            costs.append(found.sum(axis=1) * (1 if carries else stride))
            in_hand = (in_hand + found - wanted) * carries
        return np.array(costs, float)

    def _rates(self, ends: Ints, random: np.random.Generator) -> Floats:
        shape = len(ends), PATHS, len(self.quota)
        weights = np.broadcast_to(random.gamma(self.evidence, size=shape[1:]), shape)
        if asks_by_model(self.strategy):
            growth = np.diff(np.log(self.done + 2 + np.append(0, ends)))[:, None, None]
            moves = random.standard_normal(shape, np.float32)
            logs = np.cumsum(DRIFT * np.sqrt(growth) * moves, axis=0)
            if self.strategy.asks_in_band:
                logs += BAND_JITTER * random.standard_normal(shape, np.float32)
                logs[..., 0] += BAND_JITTER**2  # Past answers already show the cost of jitter.
            weights = weights * np.exp(logs)
        rates: Floats = np.maximum(weights / weights.sum(axis=2, keepdims=True), MIN_RATE)
        return rates


def forecast(
    loop: Loop,
    history: History,
    rounds: int,
    certainty: float,
    free: int | None = None,
    preview: Strategy | None = None,
) -> Forecast:
    """The cost of more rounds, when `free` regions are left to ask about."""
    check_certainty(certainty)
    check_count("rounds", rounds, MAX_ROUNDS, least=1)
    strategy = preview or loop.strategy
    outlook = Outlook.of(history, strategy, np.array(strategy.quota_for(loop.classes)))
    notes = []
    if strategy.name == "steered":
        notes.append("Every answer is kept: a round here is one more quota of each class.")
    if len(history.answers) < FEW_ANSWERS:
        notes.append(f"With so few answers, {loop.classes[0]} is assumed to be rare.")
    elif _asks_elsewhere(loop, strategy):
        worth = min(1, PREVIEW_EVIDENCE / outlook.evidence[outlook.quota > 0].min())
        outlook = replace(outlook, evidence=outlook.evidence * worth)
        notes.append("Class rates come from answers under other settings, so the range is wide.")

    random = np.random.default_rng(loop.settings.seed)
    ends = np.unique(np.linspace(1, rounds, MAX_STEPS).round().astype(int))
    costs = outlook.futures(ends, random)
    limit = np.inf if free is None else free
    chance_pool_ends = float(np.mean(costs.sum(axis=0) > limit))
    if chance_pool_ends > 1 - certainty:
        notes.append(f"The {free:,} regions left may run out first ({chance_pool_ends:.0%}).")
    totals = np.minimum(costs.sum(axis=0), limit)
    whole_rounds = (costs / np.diff(ends, prepend=0)[:, None])[min(1, rounds - 1) :]
    pace = Pace.of(history.answers["seconds"])
    minutes = totals * pace.seconds / 60 * random.lognormal(0, pace.error, PATHS)
    total = _expected(totals, certainty)
    mean_round = min(float(np.median(costs.sum(axis=0))) / rounds, limit)
    return Forecast(
        rounds,
        certainty,
        replace(_expected(np.minimum(whole_rounds, limit), certainty), value=mean_round),
        total,
        replace(_expected(minutes, certainty), value=total.value * pace.seconds / 60),
        pace.seconds,
        pace.is_assumed,
        dict(zip(loop.classes, (outlook.evidence / outlook.evidence.sum()).tolist(), strict=True)),
        chance_pool_ends,
        " ".join(notes),
    )


def round_ends(loop: Loop, history: History) -> Ints:
    """How many answers had been given when each complete round ended."""
    answers, quota = history.answers, loop.quota
    if loop.strategy.name != "steered":
        rounds = np.arange(loop.round(history).number)
        return np.searchsorted(np.maximum.accumulate(answers["round"]), rounds, "right")
    filled = [
        np.flatnonzero(answers["label"] == label)[quota[label] - 1 :: quota[label]] + 1
        for label in np.flatnonzero(quota)
    ]
    complete = min(map(len, filled))
    return np.maximum.reduce([places[:complete] for places in filled])


def round_costs(loop: Loop, history: History, certainty: float) -> pd.DataFrame:
    """Each complete round's annotations, beside the forecast from the answers before it."""
    check_certainty(certainty)
    ends, random = round_ends(loop, history), np.random.default_rng(loop.settings.seed)
    starts, rows = np.append(0, ends)[:-1], []
    for number, (start, end) in enumerate(zip(starts, ends, strict=True), 1):
        outlook = Outlook.of(History(history.answers[:start]), loop.strategy, loop.quota)
        costs = outlook.futures(np.array([1]), random)
        expected = _expected(costs, certainty)
        rows.append((number, end - start, expected.value, *expected.interval))
    return pd.DataFrame(rows, columns=["round", "actual", "predicted", "low", "high"])


def _asks_elsewhere(loop: Loop, preview: Strategy) -> bool:
    """Whether the previewed strategy would draw its queries from other regions."""
    current = loop.strategy
    if "steered" in (current.name, preview.name):
        ratios = np.array(preview.quota_for(loop.classes))
        same_ratio = (ratios * loop.quota.sum() == loop.quota * ratios.sum()).all()
        return current.name != preview.name or not same_ratio
    return len({each.margin if each.asks_in_band else 0.5 for each in (current, preview)}) > 1


def _until_filled(lacking: Ints, rates: Floats, random: np.random.Generator) -> Ints:
    """The answers of each class on each path, when the last class has got what it lacks.

    Classes arrive as independent Poisson processes, so no answer is simulated on its own.
    """
    filled_at = random.standard_gamma(lacking) / rates
    surplus = random.poisson(rates * (filled_at.max(axis=1, keepdims=True) - filled_at))
    return lacking + surplus


def _expected(amounts: Floats, certainty: float) -> Expected:
    levels = [0.5, (1 - certainty) / 2, (1 + certainty) / 2, certainty]
    value, low, high, at_most = np.quantile(amounts, levels, method="inverted_cdf").tolist()
    return Expected(value, (low, high), at_most)
