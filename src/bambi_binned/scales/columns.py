"""Reduce a column to its distinct values, so that each is read once."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def distinct_values(values: Any, column: str) -> tuple[NDArray[np.intp], list[Any]]:
    """Each row's position among the distinct values (-1 if missing), and those values."""
    if isinstance(values, list | tuple | range):
        values = pd.Series(list(values), dtype=object)
    if getattr(values, "ndim", None) != 1:
        raise ValueError(f"Expected one column of values for {column!r}.")
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values)
    if isinstance(values.dtype, pd.IntervalDtype):
        return _distinct_intervals(pd.arrays.IntervalArray(values))
    try:
        rows, distinct = pd.factorize(values)
    except TypeError as error:
        raise ValueError(f"Column {column!r} must hold one value in each row: {error}.") from None
    return rows, list(distinct)


def _distinct_intervals(intervals: Any) -> tuple[NDArray[np.intp], list[Any]]:
    # pandas would build a Python object for every row.
    left, _ = pd.factorize(intervals.left)
    right, rights = pd.factorize(intervals.right)
    rows, _ = pd.factorize(np.where(left < 0, np.nan, left * len(rights) + right))
    codes, first = np.unique(rows, return_index=True)
    return rows, list(intervals[first[codes >= 0]])
