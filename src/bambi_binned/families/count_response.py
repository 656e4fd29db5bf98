"""Counts as they were published: printed, rounded or hidden."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.families.count_totals import read_totals, tie_to_totals
from bambi_binned.families.disclosure import Disclosure
from bambi_binned.families.rounding import Rounding
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.simulation import draw_hidden
from bambi_binned.scales.cells import LARGEST_COUNT, Cells, marker_ranges, read_cells, show_range
from bambi_binned.spec.columns import numbers, refuse_rows, weighted_answers
from bambi_binned.spec.response import Call, Response


@dataclass(frozen=True, eq=False)
class CountResponse(Response):
    """Its value is each cell's bounds, before totals narrow them. A prediction is a true count.

    Attributes:
        hidden: Which rows were published as a range or marker, and not as a number.
        protected: Which of those were hidden for a reason other than `rule`.
        within: Each row's group among those with a published total, or -1.
        notes: How the cells were read.
    """

    rule: Disclosure
    hidden: np.ndarray
    protected: np.ndarray
    within: np.ndarray
    prints_zeros: bool
    notes: tuple[str, ...]

    @property
    def hidden_ranges(self) -> list[tuple[float, float]]:
        return self.rule.ranges

    def predict(self, rng: np.random.Generator, eta: np.ndarray, pattern: np.ndarray) -> np.ndarray:
        counts = draw_hidden(self.law, eta[:, pattern], rng)
        # The tails of a prior can reach past the integers.
        return counts.astype(np.int64) if counts.max() < 2.0**63 else counts

    def like_observed(self, prediction: np.ndarray) -> np.ndarray:
        return np.column_stack([prediction, prediction])

    def for_rows(self, rows: int) -> Response:
        return self

    def simulate(self, rng: np.random.Generator, eta: np.ndarray, pattern: np.ndarray) -> Answers:
        people = self.answers.one_each()
        return self.record(rng, draw_hidden(self.law, eta[pattern[people.row]], rng), people)

    def record(self, rng: np.random.Generator, hidden: np.ndarray, people: Answers) -> Answers:
        """Publish by the rule. A protected cell stays hidden while it keeps within its range."""
        counts = np.asarray(hidden, dtype=float)
        lower, upper, printed = self.rule.publish(counts, rng)
        protected, (start, end) = self.protected[people.row], self.observed[people.row].T
        below, above = protected & (counts < start), protected & (counts > end)
        inside = protected & ~below & ~above
        lower = np.select([inside, above], [start, np.maximum(lower, end + 1)], lower)
        upper = np.select([inside, below], [end, np.minimum(upper, start - 1)], upper)
        rounded = np.where(inside | (not self.rule.rounding.is_random), np.nan, printed)
        cells = replace(people, lower=lower, upper=upper, rounded=rounded)
        group = self.within[people.row]
        return _open_unknown(tie_to_totals(cells, group, np.bincount(group + 1, counts)[1:]))


def read_counts(
    call: Call,
    law: Law,
    markers: Mapping[Any, tuple[float, float]] | None,
    rounding: Rounding,
    fitted: CountResponse | None = None,
) -> CountResponse:
    """The responses `n`, `suppressed(...)` and `interval(...)`. New rows read as `fitted` did."""
    column, name = call.values[0], "count"
    declared = [*marker_ranges(markers).values(), *(fitted.rule.ranges if fitted else ())]
    if call.function == "interval":
        cells = _read_bounds(*call.values)
    else:
        name = str(column.name)
        cells = read_cells(column, markers, name, prints_zeros=bool(fitted and fitted.prints_zeros))
    lower, upper, printed = cells.lower.copy(), cells.upper.copy(), cells.printed
    refuse_rows(
        column,
        printed & (lower % rounding.base != 0),
        f"is not a multiple of {rounding.base}, so it was not rounded {rounding}. Check rounding=, "
        "or leave it out and give every cell its range with interval(lower, upper).",
    )
    rule = Disclosure.infer((lower[~printed], upper[~printed]), lower[printed], declared, rounding)
    rounded = np.where(printed & rounding.is_random, lower, np.nan)
    lower[printed], upper[printed] = rule.counts_behind(lower[printed])
    by_rule, start, end = rule.stretch(lower)
    refuse_rows(
        column,
        printed & ((lower > upper) | (upper > end)),
        f"cannot be both rounded {rounding} and outside the hidden ranges, as one range of counts. "
        "Check rounding= and markers=, or give every cell its range with interval(lower, upper).",
    )
    hidden = ~printed & (lower < upper)
    protected = hidden & ~(by_rule & (start == lower) & (end == upper))

    answers = weighted_answers(call, lower, upper, rounded=rounded)
    within, totals, notes = read_totals(call, answers, markers)
    if rounding.base > 1:
        notes.append(_explain_rounding(cells.lower[printed], lower[printed], upper[printed], rule))
    observed = np.column_stack([lower, upper])
    edges = np.unique(observed[hidden])
    return CountResponse(
        name,
        law,
        _open_unknown(tie_to_totals(answers, within, totals)),
        observed,
        columns=("lower", "upper"),
        unit=None,
        edges=edges[np.isfinite(edges)],
        options=None,
        rule=rule,
        hidden=hidden,
        protected=protected,
        within=within,
        prints_zeros=bool((cells.upper == 0).any()),
        notes=(*cells.notes, *notes),
    )


def _read_bounds(low: pd.Series, high: pd.Series) -> Cells:
    lower, upper = numbers(low), numbers(high)
    lower[lower == -np.inf] = 0.0
    for column, values in (low, lower), (high, np.where(upper == np.inf, 0.0, upper)):
        refuse_rows(
            column,
            (values < 0) | (values > LARGEST_COUNT) | (values != np.floor(values)),
            f"is not a count. Give whole numbers from 0 to {LARGEST_COUNT:.0e}, both ends "
            "included, and inf for an open upper end.",
        )
    refuse_rows(low, lower > upper, f"is above its upper bound in {high.name!r}. Swap the bounds.")
    return Cells(lower, upper, [], lower == upper)


def _open_unknown(cells: Answers) -> Answers:
    """A cell that could be any count is a non-answer, which is the whole line."""
    unknown = (cells.lower == 0) & (cells.upper == np.inf)
    return replace(cells, lower=np.where(unknown, -np.inf, cells.lower))


def _explain_rounding(
    printed: np.ndarray, lower: np.ndarray, upper: np.ndarray, rule: Disclosure
) -> str:
    lowest = np.unique(printed, return_index=True)[1][:3]
    readings = [f"{printed[i]:,.0f} as {show_range(lower[i], upper[i])}" for i in lowest]
    examples = f": {', '.join(readings)}" if readings else ""
    return f"Printed counts are read as rounded {rule.rounding}{examples}."
