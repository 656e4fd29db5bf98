"""Cells that are printed as percentages of their trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.families.rounding import Rounding
from bambi_binned.likelihood.answers import Answers
from bambi_binned.scales.cells import PERCENT_SIGN, PrintedCounts, read_percentages, show_range
from bambi_binned.spec.columns import read_trials, refuse_rows
from bambi_binned.spec.response import Call

_ROUNDING_ERROR = 1e-7


def holds_percentages(call: Call, as_fitted: bool) -> bool:
    """As `percent=` says, or else if a cell has a % sign or the fitted rows had one."""
    column = call.values[0]
    has_sign = np.zeros(len(column), dtype=bool)
    if len(call.values) == 1 and not pd.api.types.is_numeric_dtype(column):
        has_sign = column.astype(str).str.contains(PERCENT_SIGN, case=False).to_numpy(bool)
    if "percent" not in call.options:
        return as_fitted or bool(has_sign.any())
    flag = call.options["percent"]
    if flag.dtype != bool or flag.nunique() > 1:
        raise ValueError("percent= is True or False, for all the cells.")
    refuse_rows(column, has_sign & ~flag.all(), "is a percentage. Leave out percent=False.")
    return bool(flag.all())


def counts_behind_percentages(
    call: Call, markers: Mapping[Any, tuple[float, float]] | None, rounding: Rounding
) -> PrintedCounts:
    """Publishers round an exact half either way, so it belongs to both of its neighbours."""
    column = call.values[0]
    if "trials" not in call.options:
        raise ValueError(
            f"The percentages in {column.name!r} need their denominators, as in "
            f"suppressed({column.name}, trials=all). If those are unknown, use bb.Binned."
        )
    if rounding.changes_counts or call.options.keys() & {"seen_above", "seen_below"}:
        raise ValueError(
            "rounding=, seen_above= and seen_below= are about counts, and cannot be used with "
            'percentages. Write a coarsely rounded percentage as its range, such as "83-87".'
        )
    trials = read_trials(call.options["trials"])
    cells = read_percentages(column, markers, str(column.name))
    lower = np.ceil(cells.lower * trials / 100 - _ROUNDING_ERROR) + 0.0
    upper = np.floor(cells.upper * trials / 100 + _ROUNDING_ERROR)
    refuse_rows(
        column,
        lower > upper,
        f"is a percentage that no count out of its {call.options['trials'].name!r} gives. Check "
        "the denominator, and multiply proportions by 100. If the denominator is only "
        'approximate, write the cell as a range, such as "85-89".',
    )
    note = (
        f"{column.name!r} is read as rounded percentages: {str(column.iloc[0])!r} of "
        f"{trials[0]:,.0f} is {show_range(lower[0], upper[0])}."
    )
    return PrintedCounts(lower, upper, [note, *cells.notes], lower == upper)


def looks_like_percentages(answers: Answers) -> bool:
    """Counts grow with their trials. These end at 100, and are as high for few trials as many."""
    trials = answers.trials
    if not (trials.max() > 100 and 20 < answers.lower.max() <= 100 and len(answers) >= 10):
        return False
    has_many = trials > np.median(trials)
    if not has_many.any():
        return False
    growth = answers.lower[has_many].mean() / max(answers.lower[~has_many].mean(), 1)
    expected = trials[has_many].mean() / max(trials[~has_many].mean(), 1)
    return bool(expected > 1.5 and growth < expected**0.25)
