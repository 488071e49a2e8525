"""Rounds and class quotas: the bookkeeping of MinClassQuery, for any number of classes."""

from dataclasses import dataclass

import numpy as np

from napari_cbal.records.arrays import Ints
from napari_cbal.records.history import History
from napari_cbal.records.strategy import Strategy


@dataclass(frozen=True)
class Round:
    """The round that the next answer belongs to."""

    number: int
    """From 0, so also the number of complete rounds."""
    lacking: Ints
    """Regions of each class that its quota still wants."""
    reused: Ints
    """Surplus regions that rounds up to this one have drawn on."""


def open_round(history: History, strategy: Strategy, quota: Ints) -> Round:
    """Work out from the stored answers where the loop stands."""
    answers = history.answers
    last = int(answers["round"].max(initial=0))
    # Two spare rows: the last round may be complete, and the one after it is still empty.
    kept, surplus = np.zeros((2, last + 2, len(quota)), np.int64)
    np.add.at(kept, (answers["round"], answers["label"]), answers["kept"])
    np.add.at(surplus, (answers["round"], answers["label"]), ~answers["kept"])
    lacking = np.maximum(quota - kept, 0)
    drawn = np.zeros_like(kept)
    if strategy.discards_surplus and strategy.reuse_surplus:
        saved = np.zeros_like(quota)
        for number in range(last + 2):
            drawn[number] = np.minimum(lacking[number], saved)
            saved += surplus[number] - drawn[number]
        lacking -= drawn

    if strategy.discards_surplus:
        complete = not lacking[last].any()
    else:
        complete = bool(kept[last].sum() >= quota.sum())
    number = last + complete

    set_aside = answers[~answers["kept"]]
    reused = [
        set_aside["region"][set_aside["label"] == label][:count]
        for label, count in enumerate(drawn[: number + 1].sum(axis=0))
    ]
    return Round(number, lacking[number], np.concatenate(reused))


def keeps(round_: Round, strategy: Strategy, label: int) -> bool:
    """Whether an answer of this class joins the training set."""
    return not (strategy.discards_surplus and round_.lacking.any() and round_.lacking[label] == 0)
