"""Published totals: reading them, and tying hidden cells to them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bambi_binned.families.totals import find_totals
from bambi_binned.likelihood.answers import Answers
from bambi_binned.scales.cells import LARGEST_COUNT, Markers, read_cells
from bambi_binned.scales.text import quote
from bambi_binned.spec.columns import refuse_rows
from bambi_binned.spec.response import Call

_MOST_SHARINGS = 10**7
"""Of the squared room that each total leaves, summed. A fit then takes about a minute."""


def read_totals(
    call: Call, cells: Answers, markers: Markers
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each row's group, or -1 where it has no exact total; each group's total; and notes."""
    if "total" not in call.options:
        if "within" in call.options:
            raise ValueError("within= needs total=, the column with each group's published total.")
        return np.full(len(cells), -1), np.empty(0), []
    column = call.options["total"]
    within = call.options.get("within")
    group = np.zeros(len(cells), dtype=np.int64)
    names = ["the table"]
    if within is not None:
        group, levels = pd.factorize(within)
        refuse_rows(within, group < 0, "is not a group. Give every cell its group.")
        names = [f"{within.name} {quote(level)}" for level in levels]

    given = column.notna().to_numpy()
    stated = read_cells(column[given], markers)
    exact = stated.lower == stated.upper
    by_group = pd.Series(stated.lower[exact]).groupby(group[given][exact])
    total, largest = (by_group.agg(f).reindex(range(len(names))).to_numpy() for f in ("min", "max"))
    if (differs := total < largest).any():
        g = differs.argmax()
        raise ValueError(
            f"Column {column.name!r} gives {names[g]} two totals, {total[g]:,.0f} and "
            f"{largest[g]:,.0f}. Each row takes the total of its group, and within= names the "
            "column that forms the groups, as in suppressed(n, total=row_total, within=region)."
        )
    least = np.bincount(group, cells.lower)
    most = np.bincount(group, cells.upper)
    if (unmet := (total < least) | (total > most)).any():
        g = unmet.argmax()
        others = unmet.sum() - 1
        limit = f"at least {least[g]:,.0f}" if total[g] < least[g] else f"at most {most[g]:,.0f}"
        raise ValueError(
            f"The total of {names[g]} cannot be met: it is {total[g]:,.0f}, but the cells add up "
            f"to {limit}{f' ({others:,} more groups fail too)' if others else ''}. Check the "
            "hidden ranges, and that the data hold every cell of the group and no row of totals."
        )
    unused = np.isnan(total)
    note = f"{unused.sum():,} of {len(total):,} totals are missing or hidden, and are not used."
    return np.where(unused[group], -1, group), total, [note] if unused.any() else []


class TotalRows(NamedTuple):
    """Rows of the table that are the totals of others.

    Attributes:
        within: Each row's group among those whose total is exact and complete, or -1.
        totals: That of each group.
    """

    is_total: np.ndarray
    within: np.ndarray
    totals: np.ndarray
    sentences: tuple[str, ...]


def find_total_rows(call: Call, cells: Answers) -> TotalRows:
    """A total holds the exposure of its parts too. If it does not, some of them may be missing."""
    rows = len(cells)
    exposure = cells.trials if "trials" in call.options else call.exposure
    found = None
    if exposure is not None and np.isfinite(exposure).all() and np.ptp(exposure):
        people = _as_whole_numbers(exposure)
        found = find_totals(
            call,
            np.append(cells.lower, people),
            np.append(cells.upper, people),
            np.repeat([1.0, np.gcd.reduce(people.astype(np.int64))], rows),
            row=np.tile(np.arange(rows), 2),
            option=np.repeat([0, 1], rows),
        )
    is_complete = found is None or found.is_total.any()
    if found is None or not found.is_total.any():
        found = find_totals(call, cells.lower, cells.upper)

    total_of = found.total_of[:rows]
    # The cells of a table that leaves rows out need not add up.
    is_exact = (
        (cells.lower == cells.upper) & np.isinf(cells.seen_above) & np.isinf(cells.seen_below)
    )
    is_tied = is_complete & (total_of >= 0) & is_exact[total_of]
    spare = cells.lower - np.bincount(total_of + 1, cells.lower, rows + 1)[1:]
    room = np.minimum(cells.upper - cells.lower, spare[total_of]) * is_tied
    sentences = found.sentences
    if (np.bincount(total_of + 1, room) ** 2).sum() > _MOST_SHARINGS:
        is_tied[:] = False
        sentences += (
            "The hidden cells can share these totals in so many ways that the fit does not use "
            "them. To have it do so, slowly, drop those rows and give their counts as total=.",
        )
    totals, group = np.unique(total_of[is_tied], return_inverse=True)
    within = np.full(rows, -1)
    within[is_tied] = group
    return TotalRows(found.is_total[:rows], within, cells.lower[totals], sentences)


def _as_whole_numbers(exposure: np.ndarray) -> np.ndarray:
    """People as they are, and any other measure, such as thousands of them, to six digits."""
    if exposure.max() < LARGEST_COUNT and np.allclose(exposure, exposure.round(), rtol=1e-12):
        return exposure.round()
    return (1e6 * exposure / exposure.max()).round()


def tie_to_totals(cells: Answers, group: np.ndarray, totals: np.ndarray) -> Answers:
    """Link the hidden cells of each group, and narrow each to what the others leave possible."""
    if not len(totals):
        return cells
    linked = (group >= 0) & (cells.lower < cells.upper)
    spare = totals - np.bincount(group + 1, cells.lower, len(totals) + 1)[1:]
    own = group[linked]
    lower = cells.lower.copy()
    upper = cells.upper.copy()
    total = np.full(len(cells), np.nan)
    total[linked] = (spare + np.bincount(own, lower[linked], len(totals)))[own]
    room = np.minimum(upper[linked] - lower[linked], spare[own])
    room_of_others = np.bincount(own, room)[own] - room
    upper[linked] = lower[linked] + room
    lower[linked] += np.maximum(spare[own] - room_of_others, 0)
    return replace(cells, lower=lower, upper=upper, group=np.where(linked, group, -1), total=total)
