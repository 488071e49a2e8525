"""Synthetic tables of nuclei whose signal is known."""

import numpy as np
import pandas as pd


def nuclei_table(cases=20, per_case=30, features=4, signal=1.5, case_effect=0.3, classes=2, seed=0):
    """Classes differ by `signal` in one feature each, and cases by `case_effect` in all."""
    rng = np.random.default_rng(seed)
    case = np.repeat(np.arange(cases), per_case)
    label = case % classes
    values = rng.normal(size=(len(case), features))
    values += case_effect * rng.normal(size=(cases, features))[case]
    values += signal * (label[:, None] == np.arange(1, features + 1))
    return (
        pd.DataFrame(values)
        .add_prefix("f")
        .assign(patient=[f"p{each:04}" for each in case], diagnosis=np.array([*"abcdef"])[label])
    )
