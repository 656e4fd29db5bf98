"""The true counts that each published cell can stand for.

A cell is a count, a range or a percentage. Its rounding widens it, and its trials and the limits
within which the table lists rows narrow it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bambi_binned.families.disclosure import Disclosure, Rounding
from bambi_binned.likelihood.answers import Answers
from bambi_binned.scales.cells import (
    LARGEST_COUNT,
    PERCENT_SIGN,
    Markers,
    PrintedCounts,
    read_percentages,
    show_range,
)
from bambi_binned.spec.columns import numbers, read_trials, refuse_rows
from bambi_binned.spec.messages import warn
from bambi_binned.spec.response import Call

_ROUNDING_ERROR = 1e-7

_CELLS_AT_THE_LIMIT = 5
"""So many cells just above a hidden range, and none in it, do not happen in a whole table."""


def read_bounds(low: pd.Series, high: pd.Series) -> PrintedCounts:
    lower = numbers(low)
    upper = numbers(high)
    lower[lower == -np.inf] = 0.0
    for column, values in (low, lower), (high, np.where(upper == np.inf, 0.0, upper)):
        refuse_rows(
            column,
            (values < 0) | (values > LARGEST_COUNT) | (values != np.floor(values)),
            f"is not a count. Give whole numbers from 0 to {LARGEST_COUNT:.0e}, both ends "
            "included, and inf for an open upper end.",
        )
    refuse_rows(low, lower > upper, f"is above its upper bound in {high.name!r}. Swap the bounds.")
    return PrintedCounts(lower, upper, [], lower == upper)


def unround(
    column: pd.Series,
    cells: PrintedCounts,
    declared: Sequence[tuple[float, float]],
    rounding: Rounding,
) -> tuple[Disclosure, Answers]:
    """The publisher's rule, and the true counts that each cell can stand for under it."""
    lower = cells.lower.copy()
    upper = cells.upper.copy()
    printed = cells.printed
    refuse_rows(
        column,
        printed & np.isinf(rounding.counts_behind(lower)[0]),
        f"is not a multiple that comes of rounding {rounding}. Check rounding=, or leave it out "
        "and give every cell its range with interval(lower, upper).",
    )
    rule = Disclosure.infer((lower[~printed], upper[~printed]), lower[printed], declared, rounding)
    rounded = np.where(printed & rounding.needs_chances(lower), lower, np.nan)
    lower[printed], upper[printed] = rule.counts_behind(lower[printed])
    _, _, end = rule.stretch(lower)
    refuse_rows(
        column,
        printed & ((lower > upper) | (upper > end)),
        f"cannot be both rounded {rounding} and outside the hidden ranges, as one range of counts. "
        "Check rounding= and markers=, or give every cell its range with interval(lower, upper).",
    )
    return rule, Answers.of(lower, upper, rounded=rounded)


def explain_rounding(cells: PrintedCounts, read: Answers, rounding: Rounding) -> str:
    rows = np.flatnonzero(cells.printed)
    lowest = rows[np.unique(cells.lower[rows], return_index=True)[1][:3]]
    readings = [
        f"{cells.lower[i]:,.0f} as {show_range(read.lower[i], read.upper[i])}" for i in lowest
    ]
    examples = f": {', '.join(readings)}" if readings else ""
    return f"Printed counts are read as rounded {rounding}{examples}."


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


def counts_behind_percentages(call: Call, markers: Markers, rounding: Rounding) -> PrintedCounts:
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
    cells = read_percentages(column, markers)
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


def within_limits(call: Call, cells: Answers, least_listed: float) -> Answers:
    """The cells with their trials and the counts that would be listed, and narrowed to both."""
    column = call.values[0]
    options = call.options
    if "trials" in options:
        cells = replace(cells, trials=read_trials(options["trials"]))
        problem = (
            f"is more than its trials in {options['trials'].name!r}. Check both columns, or for "
            "percentages write percent=True."
        )
        refuse_rows(column, cells.lower > cells.trials, problem)
    least = np.full(len(cells), least_listed)
    if "seen_above" in options:
        least = np.floor(numbers(options["seen_above"])) + 1
    cells = replace(cells, seen_above=np.where(least > 0, least, -np.inf))
    if "seen_below" in options:
        cells = replace(cells, seen_below=np.ceil(numbers(options["seen_below"])) - 1)
    cells = clip_to_limits(cells)
    refuse_rows(
        column,
        cells.lower > cells.upper,
        "lies outside the counts that the table lists. The limits themselves are not listed: "
        "for counts of 10 or more write seen_above=9.",
    )
    return cells


def clip_to_limits(cells: Answers) -> Answers:
    lower = np.maximum(cells.lower, cells.seen_above)
    upper = np.fmin(np.minimum(cells.upper, cells.seen_below), cells.trials)
    return replace(cells, lower=lower, upper=upper)


def find_least_listed(
    cells: PrintedCounts, markers: Sequence[tuple[float, float]], column: str
) -> float:
    """Where a table begins that has lost its hidden rows, or -inf if it shows no sign of that."""
    low = [(start, end) for start, end in markers if start <= 1 <= end < np.inf]
    if not low or not cells.printed.all():
        return -np.inf
    end = min(end for _, end in low)
    if ((cells.lower >= 1) & (cells.lower <= end)).any():
        return -np.inf
    problem = (
        f"markers= matches no cell of {column!r}, and no count is {show_range(1, end)}, as if the "
        "export had left out its suppressed rows."
    )
    declared = f"suppressed({column}, seen_above={end:.0f})"
    has_zeros = (cells.lower == 0).any()
    at_the_limit = (cells.lower > end) & (cells.lower <= end + np.sqrt(end + 1))
    if at_the_limit.sum() < _CELLS_AT_THE_LIMIT:
        warn(
            f"{problem} It is fitted as a whole table; if it is one, leave out markers=. If not, "
            f"export it again with those rows, or write {declared} for the rows above {end:.0f}."
        )
        return -np.inf
    if has_zeros:
        raise ValueError(
            f"{problem} The rates would come out wrong. Export it again with those rows, or remove "
            f"the zeros too and write {declared}. If the table is whole, leave out markers=."
        )
    warn(
        f"{problem} It is fitted as a table that lists only counts above {end:.0f}. Write "
        f"{declared} to say so, or leave out markers= if the table is whole."
    )
    return end + 1
