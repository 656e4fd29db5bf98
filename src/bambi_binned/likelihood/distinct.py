"""Finding equal rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd


def distinct_rows(columns: Iterable[np.ndarray], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows in order of appearance.

    Returns each row's number, and the first row that has each number.
    """
    number = np.zeros(size, dtype=np.int64)
    for column in columns:
        if column.strides == (0,):
            continue
        codes, values = pd.factorize(column, use_na_sentinel=False)
        number = pd.factorize(number * len(values) + codes)[0]
    first = np.empty(number.max(initial=-1) + 1, dtype=np.int64)
    first[number[::-1]] = np.arange(size)[::-1]
    return number, first


def ragged_range(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end: each element's run, and its place in the run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]
