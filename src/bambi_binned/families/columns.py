"""Columns of numbers in a response, and errors that name the row at fault."""

from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.host.calls import Call
from bambi_binned.likelihood.answers import Answers


def refuse_rows(column: pd.Series, wrong: np.ndarray, problem: str) -> None:
    """Raise for the first wrong row, if any. `problem` ends the sentence and gives the fix."""
    if wrong.any():
        first, others = wrong.argmax(), wrong.sum() - 1
        value, row = (_plain(x[first : first + 1]) for x in (column.array, column.index))
        more = f" (and {others:,} more)" if others else ""
        raise ValueError(f"In column {column.name!r}, {value!r} in row {row!r}{more} {problem}")


def _plain(one: Any) -> Any:
    return np.asarray(one).astype(object)[0]


def numbers(column: pd.Series) -> np.ndarray:
    """A copy of the column as floats, with nothing missing."""
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
    refuse_rows(column, np.isnan(values), "is not a number. Write it as a plain number.")
    return values


def frequencies(column: pd.Series) -> np.ndarray:
    """How many respondents each row stands for."""
    values = numbers(column)
    refuse_rows(column, (values < 0) | np.isinf(values), "is not a count. Use 0 or more.")
    # Counts worked out from shares can be a rounding error away from whole.
    whole = values.round()
    refuse_rows(
        column,
        np.abs(values - whole) > 1e-9 * whole,
        "is not a whole number. Counts are numbers of respondents; for survey weights write "
        "binned(bin, weight=w), and turn percentages back into counts.",
    )
    return whole


def weighted_answers(call: Call, lower: np.ndarray, upper: np.ndarray, **given: Any) -> Answers:
    """One entry a row, with the call's `count=` and `weight=`."""
    if "count" in call.options:
        given["frequency"] = frequencies(call.options["count"])
    answers = Answers.of(lower, upper, **given)
    if (column := call.options.get("weight")) is None:
        return answers
    weight = numbers(column)
    refuse_rows(column, (weight < 0) | np.isinf(weight), "is not a weight. Use 0 or more.")
    if not weight.any():
        raise ValueError(f"Every weight in column {column.name!r} is 0. Check the column.")
    return answers.with_survey_weights(weight)
