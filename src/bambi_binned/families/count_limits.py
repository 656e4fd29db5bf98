"""What bounds a count besides its cell: its trials, and the limits within which rows are listed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import pdtrc

from bambi_binned.likelihood.answers import Answers
from bambi_binned.scales.cells import PrintedCounts, show_range
from bambi_binned.spec.columns import numbers, read_trials, refuse_rows
from bambi_binned.spec.messages import warn
from bambi_binned.spec.response import Call

_CELLS_AT_THE_LIMIT = 5
"""So many cells just above a hidden range, and none in it, do not happen in a whole table."""

_LEAST_PROPORTION = 0.25
"""From here on, the Poisson's variance is too large for a numerator by a third or more."""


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


def looks_like_proportions(answers: Answers, exposure: np.ndarray) -> bool:
    """Whether the counts seem to be parts of their exposures, and too large ones for a Poisson."""
    whole = exposure.round()
    if not np.allclose(exposure, whole, rtol=1e-9) or whole.max() < 2:
        return False
    least = np.maximum(answers.lower, 0)
    if (least > whole).any():
        return False
    rate = least.sum() / whole.sum()
    expected_overshoots = pdtrc(whole, rate * whole).sum()
    return bool(rate > _LEAST_PROPORTION or expected_overshoots > 1)
