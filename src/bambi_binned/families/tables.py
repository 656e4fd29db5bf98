"""Published tables: their percentages, and the totals that would count respondents twice."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bambi_binned.families.totals import KEEP, LEAST_TOTAL, find_totals
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.scales.cells import LARGEST_COUNT
from bambi_binned.scales.text import as_printed, last_digit, some_rows
from bambi_binned.spec.columns import frequencies, numbers, refuse_rows, without_separators
from bambi_binned.spec.messages import log, warn
from bambi_binned.spec.response import Call, Options

_LEAST_SUBTOTAL = 5
"""Smaller counts can add up by chance."""

_MOST_ROUNDING = 0.01
"""The share of a count by which rounded parts may miss it."""

_MOST_RESPONDENTS = 1e7
_NOTABLE_SHARE = 0.001


@dataclass(frozen=True)
class Table:
    """The cells of one or several tables.

    Attributes:
        row: Each cell's row in the data.
        option: Its position in `options`.
        amount: Its count or share. It is zero once the cell is left out.
        left_out: A sentence on each total that has been left out.
    """

    call: Call
    options: Options
    row: np.ndarray
    option: np.ndarray
    amount: np.ndarray
    is_left_out: np.ndarray | bool = False
    left_out: tuple[str, ...] = ()

    @classmethod
    def of(cls, call: Call, options: Options, option: np.ndarray) -> "Table":
        """From a response with one cell a row."""
        given = call.options
        if "size" in given and "share" not in given:
            raise ValueError("size= is the number of people behind share=. For counts use count=.")
        if "share" in given and given.keys() & {"count", "weight"}:
            raise ValueError("share= takes the place of count= and weight=. Give size= with it.")
        if "share" in given:
            amount = _shares(given["share"])
        elif given.keys() >= {"count", "moe"} and given["count"].dtype.kind == "f":
            amount = frequencies(given["count"].round())  # Estimates need not be whole.
        else:
            amount = frequencies(given["count"]) if "count" in given else np.ones(len(option))
        return cls(call, options, np.arange(len(option)), option, amount)

    @cached_property
    def group(self) -> np.ndarray:
        """Each cell's table."""
        return self.call.table[self.row]

    @cached_property
    def step(self) -> float:
        """One unit of the last printed digit."""
        if "share" not in self.call.options:
            return float(np.gcd.reduce(self.amount.astype(np.int64)))
        return last_digit(self.amount)

    def sums(self, cells: np.ndarray) -> np.ndarray:
        """The amount in these cells of each group."""
        return np.bincount(self.group, self.amount * cells)

    def without(self, cells: np.ndarray, *sentences: str) -> "Table":
        return replace(
            self,
            amount=self.amount * ~cells,
            is_left_out=self.is_left_out | cells,
            left_out=(*self.left_out, *sentences),
        )

    def rows_outside(self, not_applicable: np.ndarray | bool = False) -> np.ndarray:
        """The rows that hold only totals, or these cells."""
        inside = ~np.broadcast_to(self.is_left_out | not_applicable, len(self.row))
        return np.flatnonzero(np.bincount(self.row, inside) == 0)

    def adds_up(self, total: np.ndarray, parts: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Whether each total is the sum of so many parts, but for rounding."""
        tolerance = self.step * (terms + 1) / 2
        if "share" not in self.call.options:
            tolerance = np.minimum(tolerance, _MOST_ROUNDING * total)
        return np.abs(total - parts) <= tolerance


def people_in(table: Table, totals: np.ndarray, check: bool, release: tuple[int, int]) -> Table:
    """The number of respondents in each cell, each counted once. `totals` marks such options."""
    given = table.call.options
    if "share" in given and release >= (0, 3):
        distinct, place = np.unique(table.amount, return_inverse=True)
        table = replace(table, amount=np.array([as_printed(x) for x in distinct])[place])
    for total in np.intersect1d(np.flatnonzero(totals), table.option):
        own = table.option == total
        label = table.options.labels[total]
        table = table.without(own, f"Leaving out the total {label!r} ({table.amount @ own:,.10g}).")
    is_table = table.amount.max(initial=0) > 1 or "share" in given
    if check and is_table:
        table = _without_subtotals(table)
    step: float | np.ndarray = table.step
    if "share" in given:
        table, step = _people_behind_shares(table, release >= (0, 3) and "moe" not in given)
    if check and is_table and release < (0, 3):
        table = _without_margins(table)
    elif check and is_table:
        amount = table.amount
        found = find_totals(table.call, amount, amount, step, row=table.row, option=table.option)
        table = table.without(found.is_total, *found.sentences)
    if check and "weight" in given and "count" not in given:
        _refuse_table_as_weights(table)
    return table


def _without_subtotals(table: Table) -> Table:
    """A range that holds others is a subtotal if it is their sum wherever both are listed."""
    options = table.options
    real = options.order[np.isin(options.order, table.option)]
    lower = options.lower[real]
    upper = options.upper[real]
    holds = (lower[:, None] <= lower) & (upper <= upper[:, None])
    holds &= ~holds.T
    least = _LEAST_SUBTOTAL if table.call.function != "interval" else LEAST_TOTAL
    sizes = holds.sum(axis=1)
    for coarse in np.argsort(sizes)[np.count_nonzero(sizes < 2) :]:
        own = table.option == real[coarse]
        # "Under $20,000" may or may not include those with nothing.
        for inside in (holds[coarse], holds[coarse] & (lower < upper)):
            cells = np.isin(table.option, real[inside])
            total = table.sums(own)
            parts = table.sums(cells)
            both = (total > 0) & (parts > 0)
            terms = np.bincount(table.group, cells)
            is_large = total @ both >= least or "share" in table.call.options
            if both.any() and is_large and table.adds_up(total, parts, terms)[both].all():
                table = table.without(
                    own & both[table.group],
                    f"Leaving out {options.labels[real[coarse]]!r} ({total @ both:,.10g}), a "
                    f"subtotal that equals the sum of its parts. {KEEP}",
                )
                if not table.amount @ own:
                    order = table.options.order[table.options.order != real[coarse]]
                    table = replace(table, options=replace(options, order=order))
                break
    return table


def _without_margins(table: Table) -> Table:
    """For the fits of 0.2, which found a group only if it was the sum of all the others."""
    levels = [
        pd.factorize(column, use_na_sentinel=False)[0][table.row]
        for name, column in table.call.data.items()
        if name in table.call.predictors
        or pd.api.types.is_string_dtype(column)
        or isinstance(column.dtype, pd.CategoricalDtype)
    ]
    for level in [*levels, table.row]:
        sizes = np.bincount(level, table.amount, 1)
        inside = level == sizes.argmax()
        terms = np.count_nonzero(sizes) - 1
        total, parts = (np.bincount(table.option, table.amount * x) for x in (inside, ~inside))
        is_large = terms > 1 and sizes.max() >= LEAST_TOTAL and np.count_nonzero(total) > 1
        if is_large and table.adds_up(total, parts, np.array(terms)).all():
            table = table.without(inside)
    return table


def _shares(column: pd.Series) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        column = column.astype(str).str.replace(r"\s*%\s*$", "", regex=True)
    values = numbers(column)
    refuse_rows(column, (values < 0) | (values > 101), "is not a share. Use 0 to 100, or 0 to 1.")
    return values


def _copies(table: Table) -> np.ndarray:
    """How many tables each group holds, as when the formula leaves out what tells them apart."""
    cell, first = distinct_rows([table.group, table.option], len(table.row))
    copies = np.ones(table.group.max() + 1)
    np.maximum.at(copies, table.group[first], np.bincount(cell))
    return copies


def _whole_of(table: Table, sums: np.ndarray, cells: np.ndarray, least: float) -> int | None:
    """1 or 100, if each sum of so many cells is at most that, and at least a share of it."""
    for whole in (1, 100):
        tolerance = np.clip(table.step * cells / 2, 0.005 * whole, 0.05 * whole)
        if ((least * whole - tolerance <= sums) & (sums <= whole + tolerance)).all():
            return whole
    return None


def _people_behind_shares(table: Table, keeps_small: bool) -> tuple[Table, np.ndarray]:
    """The table in people, and how many of them a share's last digit stands for.

    Shares add up within each table, or over all. Those of non-answers may be missing.
    """
    column = table.call.options["share"]
    copies = _copies(table)
    sums = np.bincount(table.group, table.amount) / copies
    cells = np.bincount(table.group) / copies
    whole = _whole_of(table, sums, cells, least=1) or _whole_of(
        table, table.amount.sum(keepdims=True), np.array([len(table.row)]), least=1
    )
    if whole is None:
        whole = _whole_of(table, sums, cells, least=0.6)
        odd = np.abs(sums - (whole or (100 if sums.max() > 10 else 1))).argmax()
        rows = some_rows(column.index[table.group == odd])
        problem = f"The shares in {column.name!r} add up to {sums[odd]:.4g} in the table of {rows}"
        if whole is None:
            raise ValueError(
                f"{problem}, and not to 100 or 1. Give each bin's share of its group, and not "
                "cumulative shares, counts or each group's share of a bin."
            )
        table = table.without(
            np.array(False),
            f"{problem}. The rest are taken to have given no answer, and to be like those who "
            "did. If they belong in a bin, add its row; if not, add one such as 'No answer'.",
        )
    if "size" in table.call.options:
        size = numbers(without_separators(table.call.options["size"]))
        wrong = ~((size >= 1) & (size <= LARGEST_COUNT))
        refuse_rows(table.call.options["size"], wrong, "is not a number of people. Use 1 or more.")
    else:
        # As many respondents as make the sampling error of a usual share equal its rounding error.
        share = 1 / max(cells.mean(), 2)
        respondents = 12 * share * (1 - share) * (whole / table.step) ** 2
        size = np.minimum(10 ** np.round(np.log10(max(respondents, 100))), _MOST_RESPONDENTS)
    if not table.call.options.keys() & {"size", "moe"}:
        log.info(
            f"The shares in {column.name!r} are taken for the population's, good to their printed "
            "digits. If they come from a sample, give its size with size=."
        )
    exact = table.amount / whole * size
    people = np.maximum(exact.round(), (table.amount >= _NOTABLE_SHARE * whole) & keeps_small)
    step = np.maximum(table.step / whole * size, 1)
    if (people == exact.round()).all():
        return replace(table, amount=people), step
    # A share of under half a person comes of weighting, and weights keep every share as printed.
    weight = pd.Series(np.where(people > 0, exact, 1) / np.maximum(people, 1), column.index)
    call = replace(table.call, options=table.call.options | {"weight": weight})
    return replace(table, call=call, amount=people), step


def _refuse_table_as_weights(table: Table) -> None:
    """Weights are for single respondents, so ten rows of percentages would be ten respondents."""
    column = table.call.options["weight"]
    copies = _copies(table)
    cells = np.bincount(table.group) / copies
    listed = np.bincount(table.group[distinct_rows([table.group, table.option], len(column))[1]])
    if cells.min() < 3 or not np.array_equal(cells, listed):
        return
    sums = np.bincount(table.group, numbers(column)) / copies
    advice = (
        f"These rows look like a table, but weight={column.name} makes each of them one "
        f"respondent. Write share={column.name} for percentages, with size= if you know how many "
        f"people answered, or count={column.name} for counts. If each row is one respondent, "
        "pass check_table=False to the family."
    )
    if any(np.allclose(sums, whole, rtol=0.03) for whole in (1, 100)):
        raise ValueError(advice)
    if copies.max() == 1 and cells.min() >= 5:
        warn(advice)
