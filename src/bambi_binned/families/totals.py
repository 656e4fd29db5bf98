"""Rows of a published table that are the totals of other rows, and would count people twice.

A row is a total if it holds the sum of some others in every bin, and either its label says so or
the two agree more closely than chance would have it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.scales.text import quote_all, some_rows
from bambi_binned.spec.response import Call

KEEP = "To count every row, pass check_table=False to the family."
LEAST_TOTAL = 30
"""Smaller counts add up by accident."""

_BY_CHANCE = 0.001
_MOST_ROUNDING = 0.03
_MOST_CELLS = 10**7
_MOST_GROUPS, _MOST_PARTS = 300, 28
"""Among more than these, the parts of a total must share a label or stand next to it."""

_WORD = r"(?:(?:grand |sub-?)?total[es]?|overall|insgesamt|gesamt|ensemble)"
_NAME = re.compile(
    rf"(?P<total>(?:.*\W)?{_WORD}\W*)"
    r"|(?P<all>\W*(?:all|everyone|both\ssexes)\W*)"
    rf"|(?P<perhaps>\W*(?:{_WORD}|all(?!\sother)|both|alle|tous|todos)\b.*)",
    re.IGNORECASE,
)
"""Such as "North, total"; "All"; and "All regions", which could also be "All Saints"."""


class Totals(NamedTuple):
    """What `find_totals` found.

    Attributes:
        is_total: Marks the cells to leave out.
        total_of: The cell that each cell is a part of, or -1. These totals lie within the sum of
            their parts' bounds, and no part is a total itself.
        sentences: What to tell the user, also of rows that may be totals and are kept.
    """

    is_total: np.ndarray
    total_of: np.ndarray
    sentences: tuple[str, ...]


@dataclass(frozen=True)
class _Grouping:
    """Cells put together by their labels in some `columns`.

    Attributes:
        cells: As [cell, field]: a count's lower bound, its upper bound and the unit of its last
            digit. They are in the finest such unit, add up over cells, and are zero once the
            cell is left out.
        kinds: The kind of `_NAME` that the label with each of a column's `codes` is, or "".
        first: The first cell of each group.
    """

    cells: np.ndarray
    option: np.ndarray
    labels: pd.DataFrame
    codes: dict[str, np.ndarray]
    kinds: dict[str, np.ndarray]
    columns: list[str]
    group: np.ndarray
    first: np.ndarray

    @cached_property
    def counts(self) -> np.ndarray:
        """As [group, option, field]."""
        counts = np.zeros((len(self.first), self.option.max() + 1, 3))
        np.add.at(counts, (self.group, self.option), self.cells)
        return counts

    @cached_property
    def size(self) -> np.ndarray:
        return self.counts[..., :2].mean(axis=2).sum(axis=1)

    @cached_property
    def present(self) -> np.ndarray:
        """The groups that count anyone, from the smallest to the largest."""
        order = np.lexsort((self.is_named("total", "all").any(axis=1), self.size))
        return order[self.size[order] > 0]

    def is_named(self, *kinds: str) -> np.ndarray:
        """As [group, column], which labels are of these kinds of `_NAME`."""
        named = np.zeros((len(self.first), len(self.columns)), dtype=bool)
        for place, name in enumerate(self.columns):
            named[:, place] = np.isin(self.kinds[name], kinds)[self.codes[name][self.first]]
        return named

    def names(self, groups: np.ndarray) -> list[str]:
        labels = self.labels[self.columns].iloc[self.first[groups]]
        return [", ".join(map(str, own)) for own in labels.to_numpy(object)]

    def describe(self, groups: np.ndarray) -> str:
        rows = some_rows(self.labels.index[np.isin(self.group, groups)].unique())
        return f"{quote_all(self.names(groups), 4)} in {rows}" if self.columns else rows

    def blocks(self) -> list[np.ndarray]:
        """Ways to put the groups together: by all their labels but one, by one, and all in one."""
        codes = {name: own[self.first] for name, own in self.codes.items()}
        shared = [[other for other in self.columns if other != name] for name in self.columns]
        shared += [[name] for name in codes if (codes[name][self.group] == self.codes[name]).all()]
        blocks = [distinct_rows(map(codes.__getitem__, names), len(self.first)) for names in shared]
        useful = [block for block, first in blocks if 1 < len(first) < len(block)]
        return [*{block.tobytes(): block for block in useful}.values(), 0 * self.first]


@dataclass(frozen=True)
class _Comparison:
    """Would-be totals beside the sums of so many parts, both as [total, option, field]."""

    total: np.ndarray
    parts: np.ndarray
    terms: np.ndarray

    @cached_property
    def excess(self) -> np.ndarray:
        """By how much each count lies above the bounds of its parts. Below them it is negative."""
        above = self.total[..., 0] - self.parts[..., 1]
        below = self.parts[..., 0] - self.total[..., 1]
        return np.maximum(above, 0) - np.maximum(below, 0)

    @cached_property
    def rounding(self) -> np.ndarray:
        most = _MOST_ROUNDING * self.total[..., 0].sum(axis=1, keepdims=True)
        return np.minimum(self.total[..., 2] + self.parts[..., 2], most)

    @property
    def holds(self) -> np.ndarray:
        return (self.excess >= -self.rounding).all(axis=1) & (self.terms > 0)

    @property
    def equals(self) -> np.ndarray:
        return self.holds & (self.excess <= self.rounding).all(axis=1)

    @property
    def chance(self) -> np.ndarray:
        """That an unrelated group agrees so closely, in its size and then in each further bin.

        Its counts would differ from the sum at least as two samples of one population do.
        """
        total = self.total[..., 0]
        both = self.total + self.parts
        window = both[..., 1] - both[..., 0] + 2 * np.abs(self.excess)
        size = total.sum(axis=1)
        of_size = (window.sum(axis=1) + 1) / np.maximum(size, 1)
        of_bins = (window + 1) / np.maximum(np.sqrt(4 * np.pi * total), window + 1)
        chance = of_size * np.sort(of_bins)[:, 1:].prod(axis=1)
        return np.where((self.terms > 1) & (size >= LEAST_TOTAL), chance, np.inf)


class _Found(NamedTuple):
    """Groups that are totals, and why. Each is that of its `block`, if there are blocks."""

    groups: np.ndarray
    reason: str
    block: np.ndarray | None = None


def find_totals(
    call: Call,
    lower: np.ndarray,
    upper: np.ndarray,
    step: np.ndarray | float = 1.0,
    *,
    row: np.ndarray | None = None,
    option: np.ndarray | None = None,
) -> Totals:
    """The totals among cells whose counts have these bounds, and are rounded to `step`.

    Each cell is in a `row` of the call's data, and counts one `option` of a scale. Without them,
    each row is one cell.
    """
    row = np.arange(len(lower)) if row is None else row
    option = np.zeros_like(row) if option is None else option
    cells = np.column_stack(np.broadcast_arrays(lower, np.minimum(upper, lower.sum() + 1), step))
    cells = cells / max(np.min(step), 1)
    at_first = groupings = _groupings(cells, option, _label_columns(call).iloc[row])
    is_total = np.zeros(len(row), dtype=bool)
    total_of = np.full(len(row), -1)
    sentences = []
    while next_found := next((each for each in _search(groupings) if len(each[1].groups)), None):
        grouping, found = next_found
        own = np.isin(grouping.group, found.groups) & ~is_total
        is_total |= own
        if found.block is not None:
            _link(total_of, own, ~is_total, found.block, grouping)
        sentences.append(f"Leaving out {grouping.describe(found.groups)}: {found.reason}. {KEEP}")
        groupings = [replace(each, cells=cells * ~is_total[:, None]) for each in groupings]
    sentences += filter(None, map(_unsettled, at_first, groupings))

    least, most, totals = (
        np.bincount(total_of + 1, x, len(row) + 1)[1:] for x in (lower, upper, is_total)
    )
    is_met = (least <= upper) & (lower <= most) & (totals == 0)
    return Totals(
        is_total, np.where(is_met[total_of], total_of, -1), tuple(dict.fromkeys(sentences))
    )


def _label_columns(call: Call) -> pd.DataFrame:
    """Text, with the most distinct labels first, and then numbers that repeat, as years do."""
    response = {str(column.name).strip("`") for column in (*call.values, *call.options.values())}
    data = call.data.loc[:, ~call.data.columns.duplicated()]
    ranks = {}
    for name, column in data.items():
        if name not in response:
            is_number = pd.api.types.is_numeric_dtype(column)
            if 1 < (distinct := column.nunique()) <= len(column) / (2 if is_number else 1):
                ranks[name] = distinct if is_number else -distinct
    return data[sorted(ranks, key=ranks.__getitem__)]


def _telling_apart(key: np.ndarray, codes: Mapping[str, np.ndarray]) -> list[str]:
    """The columns that each tell more cells apart than `key` and those before them do."""
    needed = []
    key, first = distinct_rows([key], len(key))
    for name, own in codes.items():
        if len((finer := distinct_rows([key, own], len(key)))[1]) > len(first):
            needed.append(name)
            key, first = finer
    return needed


def _groupings(cells: np.ndarray, option: np.ndarray, labels: pd.DataFrame) -> list[_Grouping]:
    """By each column, and last into groups that have one cell for each option."""
    codes, kinds = {}, {}
    for name, column in labels.items():
        codes[name], texts = pd.factorize(column, use_na_sentinel=False)
        matches = (_NAME.fullmatch(str(text)) for text in texts.tolist())
        kinds[name] = np.array([match.lastgroup if match else "" for match in matches])
    needed = _telling_apart(option, codes)
    finest = [codes[name] for name in needed]
    repeat = pd.Series(option).groupby([option, *finest]).cumcount().to_numpy()
    distinct: dict[bytes, _Grouping] = {}
    for columns, key in [*(([name], [codes[name]]) for name in codes), (needed, [*finest, repeat])]:
        group, first = distinct_rows(key, len(option))
        # Of a name and a code for the same groups, either may say "Total".
        if twin := distinct.pop(group.tobytes(), None):
            texts = [name for name in columns if not pd.api.types.is_numeric_dtype(labels[name])]
            columns = list(dict.fromkeys(twin.columns + texts))
        if 1 < len(first) <= _MOST_CELLS / (option.max() + 1):
            distinct[group.tobytes()] = _Grouping(
                cells, option, labels, codes, kinds, columns, group, first
            )
    return [
        each
        for each in distinct.values()
        if each.size.max() >= LEAST_TOTAL or each.is_named("total", "all", "perhaps").any()
    ]


def _search(groupings: list[_Grouping]) -> Iterator[tuple[_Grouping, _Found]]:
    """The plainest kinds of total first."""
    for find in (_sums_of_blocks, _sums_of_neighbours, _sums_of_any, _upper_level):
        yield from ((grouping, found) for grouping in groupings for found in find(grouping))
    for finest in groupings[-1:]:
        yield from ((finest, found) for found in _sums_of_blocks(finest, complete=False))


def _sums_of_blocks(grouping: _Grouping, complete: bool = True) -> Iterator[_Found]:
    """The largest of a block beside all the others, as a state beside the counties that name it."""
    always = grouping.is_named("total", "all")
    often = grouping.is_named("perhaps") | always
    for block in grouping.blocks():
        # Few blocks have a label or a size that could be a total's.
        whole = np.bincount(block, grouping.size)[block]
        is_large = grouping.size >= np.maximum(whole / 3, LEAST_TOTAL)
        present = grouping.present
        present = present[np.isin(block[present], block[is_large | often.any(axis=1)])]
        sums = np.zeros((block.max() + 1, *grouping.counts.shape[1:]))
        np.add.at(sums, block[present], grouping.counts[present])
        is_largest = ~pd.Series(block[present]).duplicated(keep="last").to_numpy()
        top, others = present[is_largest], present[~is_largest]
        terms = np.bincount(block[others], minlength=len(sums))[block[top]]
        compared = _Comparison(grouping.counts[top], sums[block[top]] - grouping.counts[top], terms)

        # In a long-tailed table the largest is r times the second about one time in r.
        second = np.ones(len(sums))
        second[block[others]] = grouping.size[others]
        tries = len(sums) * second[block[top]] / grouping.size[top]
        is_no_accident = compared.chance * tries < _BY_CHANCE

        names = np.zeros((len(sums), often.shape[1]))
        np.add.at(names, block[present], often[present])
        is_alone = (names[block[top]] == 1) & (terms > 0)[:, None]
        is_named = (often[top] & is_alone).any(axis=1) & compared.holds
        # "All" is an answer like any other if it fails to hold the rest of many blocks.
        is_named &= is_named.sum() >= 0.9 * is_alone.any(axis=1).sum()
        if complete:
            reason = "these counts are the sums of all the others that they go with"
            yield _Found(top[compared.equals & (is_named | is_no_accident)], reason, block)
        else:
            has_bins = (sums.shape[1] > 1) & (terms > 1) & compared.holds
            is_sure = is_named & always[top].any(axis=1) | has_bins & (is_named | is_no_accident)
            reason = "these counts are totals. Not all their parts are listed, and only those count"
            yield _Found(top[is_sure], reason)


def _sums_of_neighbours(grouping: _Grouping) -> Iterator[_Found]:
    """Totals just above or below their parts, as listed, by size or by either end of the name."""
    listed = np.sort(grouping.present)
    names = np.array(grouping.names(listed), dtype=str)
    is_named = grouping.is_named("total").any(axis=1)
    by_name = [listed[np.argsort(key)] for key in (names, [name[::-1] for name in names])]
    for order in [each[::way] for each in (listed, grouping.present, *by_name) for way in (1, -1)]:
        reached = grouping.size[order].cumsum()
        last = np.searchsorted((reached[1:] + reached[:-1]) / 2, reached + grouping.size[order])
        first = np.flatnonzero(last > np.arange(len(order)) + 1)
        last, own = last[first], order[first]
        sums = grouping.counts[order].cumsum(axis=0)
        compared = _Comparison(grouping.counts[own], sums[last] - sums[first], last - first)
        is_sure = (compared.chance * 8 * len(order) * (last - first) < _BY_CHANCE) | is_named[own]
        yield _Found(own[compared.equals & is_sure], "these counts are the sums of other rows")


def _sums_of_any(grouping: _Grouping) -> Iterator[_Found]:
    """Totals that are exactly the sum of some smaller groups, wherever those are listed."""
    present = grouping.present[: _MOST_GROUPS * (len(grouping.present) <= _MOST_GROUPS)]
    counts = grouping.counts[present]
    chance = _Comparison(counts, counts, np.array(2)).chance * len(present)
    # One number stands for all the bins. It wraps around, which keeps sums equal.
    mixer = np.random.default_rng(0).integers(2**62, size=counts.shape[1])
    keys = counts[..., 0].round().astype(np.int64) @ mixer
    is_total = np.zeros(len(present), dtype=bool)
    for place in np.flatnonzero(chance < _BY_CHANCE):
        fits = (counts[..., 0] <= counts[place, :, 0]).all(axis=1) & (keys != keys[place])
        parts = keys[fits & ~is_total]
        if len(parts) <= _MOST_PARTS and chance[place] * 2 ** len(parts) < _BY_CHANCE:
            left, right = map(_subset_sums, (parts[::2], parts[1::2]))
            is_total[place] = np.isin(keys[place] - left, right).any()
    yield _Found(present[is_total], "these counts are the sums of other rows")


def _upper_level(grouping: _Grouping) -> Iterator[_Found]:
    """The first, last or largest groups, if they add up to all the many others, as states do."""
    listed = np.sort(grouping.present)
    for order in (listed, listed[::-1], grouping.present[::-1]):
        sums = grouping.counts[order].cumsum(axis=0)
        few = np.arange(1, len(order) // 3)
        compared = _Comparison(sums[few], sums[-1:] - sums[few], len(order) - few - 1)
        for last in few[compared.equals & (compared.chance * 3 * len(order) < _BY_CHANCE)]:
            yield _Found(order[: last + 1], "together these counts are the sum of all the others")


def _subset_sums(values: np.ndarray) -> np.ndarray:
    return reduce(lambda sums, value: np.append(sums, sums + value), values, np.zeros(1, np.int64))


def _link(
    total_of: np.ndarray,
    own: np.ndarray,
    counted: np.ndarray,
    block: np.ndarray,
    grouping: _Grouping,
) -> None:
    """Give each of the totals' `own` cells its parts, such as those of the same year."""
    key = distinct_rows([block[grouping.group], grouping.option], len(own))[0]
    needed = _telling_apart(key[own], {name: codes[own] for name, codes in grouping.codes.items()})
    key = distinct_rows([key, *(grouping.codes[name] for name in needed)], len(own))[0]
    total = np.full(key.max() + 1, -1)
    total[key[own]] = np.flatnonzero(own)
    is_free = (np.bincount(key, own) == 1) & (np.bincount(key, counted & (total_of >= 0)) == 0)
    parts = counted & is_free[key]
    total_of[parts] = total[key[parts]]


def _unsettled(at_first: _Grouping, now: _Grouping) -> str | None:
    """A warning if the table's largest group shows that people may still be counted twice."""
    top = at_first.present[-1:]
    others = np.setdiff1d(now.present, top)
    if len(others) < 2:
        return None
    total, parts = at_first.counts[top], now.counts[others].sum(axis=0, keepdims=True)
    terms = np.array([len(others)])
    times = now.size[others].sum() / at_first.size[top[0]]
    once, often = (_Comparison(total * n, parts, terms) for n in (1, round(times)))
    is_multiple = 1.5 < times < min(len(others) / 2, 10) + 0.5 and often.equals & (
        often.chance * times < _BY_CHANCE
    )
    is_named = np.array_equal(np.flatnonzero(now.is_named("total", "all").any(axis=1)), top)
    if is_multiple or (is_named and times > 1 and not once.holds):
        return (
            f"The other rows add up to {times:.3g} times {now.describe(top)}, which looks like "
            "their total. So they overlap, as states and their counties do, and people count more "
            f"than once. Keep the rows of one breakdown only. {KEEP}"
        )
    # A category that is merely the most common one has the most rows too.
    rows = np.bincount(now.group)
    is_near = (
        rows[top] <= rows[others].max()
        and total.shape[1] > 2
        and times > max(1 - 0.1 * len(others), 0.7)
    )
    is_likely = is_near or once.chance < 0.05 or now.is_named("total", "all", "perhaps")[top].any()
    if now.size[top[0]] >= LEAST_TOTAL and once.holds and is_likely:
        return (
            f"{now.describe(top)} may be a total: it holds as many as all the other rows together, "
            "or more, throughout. It is counted as a group of its own. If it includes the others, "
            f"drop it from the data. {KEEP}"
        )
    return None
