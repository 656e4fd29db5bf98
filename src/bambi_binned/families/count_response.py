"""Counts as they were published: printed, rounded or hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.families.count_limits import clip_to_limits, find_least_listed, within_limits
from bambi_binned.families.count_percentages import counts_behind_percentages, holds_percentages
from bambi_binned.families.count_totals import find_total_rows, read_totals, tie_to_totals
from bambi_binned.families.disclosure import Disclosure
from bambi_binned.families.rounding import Rounding
from bambi_binned.likelihood.answers import LIMITS, Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.simulation import draw_hidden
from bambi_binned.scales.cells import (
    LARGEST_COUNT,
    PrintedCounts,
    marker_ranges,
    read_cells,
    show_range,
)
from bambi_binned.spec.columns import numbers, refuse_rows
from bambi_binned.spec.response import Call, Response
from bambi_binned.spec.strata import weighted_answers


@dataclass(frozen=True, eq=False)
class CountResponse(Response):
    """Its value is each cell's bounds, before totals narrow them. A prediction is a true count.

    Attributes:
        hidden: Which rows were published as a range or marker, and not as a number.
        protected: As [row, end], the range of each that was hidden for a reason other than `rule`.
            NaN for the others.
        within: Each row's group among those with a published total, or -1.
        least_listed: The count below which rows were found to be left out, or -inf.
        notes: How the cells were read.
    """

    rule: Disclosure
    hidden: np.ndarray
    protected: np.ndarray
    within: np.ndarray
    is_percent: bool
    prints_zeros: bool
    least_listed: float
    notes: tuple[str, ...]

    @property
    def hidden_ranges(self) -> list[tuple[float, float]]:
        return self.rule.ranges

    def predict(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> np.ndarray:
        counts = draw_hidden(self.law, eta[:, pattern], rng, trials=self.answers.trials)
        # The tails of a prior can reach past the integers.
        return counts.astype(np.int64) if counts.max() < 2.0**63 else counts

    def like_observed(self, prediction: np.ndarray) -> np.ndarray:
        return np.column_stack([prediction, prediction])

    def for_rows(self, rows: int) -> Response:
        return self

    def simulate(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> Answers:
        respondents = self.answers.one_each()
        limits = {name: getattr(respondents, name) for name in LIMITS}
        counts = draw_hidden(self.law, eta[pattern[respondents.row]], rng, **limits)
        return self.record(rng, counts, respondents)

    def record(self, rng: np.random.Generator, hidden: np.ndarray, respondents: Answers) -> Answers:
        counts = np.asarray(hidden, dtype=float)
        if (counts > respondents.trials).any():
            raise ValueError("A count exceeds its trials. Choose a truth that keeps within them.")
        cells = self._publish(rng, counts, respondents)
        is_listed = (respondents.seen_above <= counts) & (counts <= respondents.seen_below)
        cells = replace(cells, frequency=cells.frequency * is_listed)
        group = self.within[respondents.row]
        return _open_unknown(tie_to_totals(cells, group, np.bincount(group + 1, counts)[1:]))

    def without_totals(self) -> Answers:
        if (self.within < 0).all():
            return self.answers
        # Totals rule out rounding, so any count within the narrowed bounds is published alike.
        counts = np.maximum(self.answers.lower, 0)
        cells = self._publish(np.random.default_rng(0), counts, self.answers)
        linked = self.answers.group >= 0
        lower = np.where(linked, cells.lower, self.answers.lower)
        upper = np.where(linked, cells.upper, self.answers.upper)
        return _open_unknown(replace(self.answers, lower=lower, upper=upper))

    def _publish(
        self, rng: np.random.Generator, counts: np.ndarray, respondents: Answers
    ) -> Answers:
        """By the rule. A protected cell stays hidden while it keeps within its range."""
        lower, upper, printed = self.rule.publish(counts, rng)
        start, end = self.protected[respondents.row].T
        below = counts < start
        above = counts > end
        inside = (start <= counts) & (counts <= end)
        lower = np.select([inside, above], [start, np.maximum(lower, end + 1)], lower)
        upper = np.select([inside, below], [end, np.minimum(upper, start - 1)], upper)
        rounded = np.where(~inside & self.rule.rounding.needs_chances(printed), printed, np.nan)
        return clip_to_limits(replace(respondents, lower=lower, upper=upper, rounded=rounded))


def read_counts(
    call: Call,
    law: Law,
    markers: Mapping[Any, tuple[float, float]] | None,
    rounding: Rounding,
    check_table: bool,
    fitted: CountResponse | None = None,
) -> CountResponse:
    """The responses `n`, `suppressed(...)` and `interval(...)`. New rows read as `fitted` did."""
    column = call.values[0]
    name = "count"
    marked = list(marker_ranges(markers).values())
    is_percent = holds_percentages(call, bool(fitted and fitted.is_percent))
    if len(call.values) == 2:
        cells = _read_bounds(*call.values)
    elif is_percent:
        cells = counts_behind_percentages(call, markers, rounding)
    else:
        name = str(column.name)
        cells = read_cells(column, markers, name, prints_zeros=bool(fitted and fitted.prints_zeros))
    if is_percent:
        # A range of percentages is other counts in each row, so no range of counts is a rule.
        marked = []
        rule = Disclosure(np.empty(0), np.empty(0), rounding)
        published = Answers.of(cells.lower, cells.upper)
    else:
        declared = [*marked, *(fitted.rule.ranges if fitted else ())]
        rule, published = _unround(column, cells, declared, rounding)

    least_listed = fitted.least_listed if fitted else -np.inf
    if not fitted and not call.options.keys() & {"seen_above", "total"}:
        least_listed = find_least_listed(cells, marked, str(column.name))
    published = within_limits(call, published, least_listed)
    lower = published.lower
    upper = published.upper
    hidden = ~cells.printed & (lower < upper)
    by_rule, start, end = rule.stretch(cells.lower)
    protected = hidden & ~(by_rule & (start == cells.lower) & (end == cells.upper))

    limits = {field: getattr(published, field) for field in LIMITS}
    answers = weighted_answers(call, lower, upper, rounded=published.rounded, **limits)
    within, totals, notes = read_totals(call, answers, markers)
    is_total = np.zeros(len(answers), dtype=bool)
    sentences: tuple[str, ...] = ()
    if check_table and not call.options.keys() & {"total", "count", "weight", "cluster", "strata"}:
        is_total, within, totals, sentences = find_total_rows(call, answers)
        answers = replace(answers, frequency=answers.frequency * ~is_total)
        if rounding.changes_counts:
            within, totals = np.full(len(answers), -1), totals[:0]
    if rounding.changes_counts:
        notes.append(_explain_rounding(cells, published, rounding))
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
        left_out=sentences,
        outside_rows=np.flatnonzero(is_total),
        rule=rule,
        hidden=hidden,
        protected=np.where(protected[:, None], np.column_stack([cells.lower, cells.upper]), np.nan),
        within=within,
        is_percent=is_percent,
        prints_zeros=bool((cells.upper == 0).any()),
        least_listed=least_listed,
        notes=(*cells.notes, *notes),
    )


def _unround(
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


def _read_bounds(low: pd.Series, high: pd.Series) -> PrintedCounts:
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


def _open_unknown(cells: Answers) -> Answers:
    """A cell that could be any count is a non-answer, which is the whole line."""
    unknown = (cells.lower == 0) & (cells.upper == np.inf)
    return replace(cells, lower=np.where(unknown, -np.inf, cells.lower))


def _explain_rounding(cells: PrintedCounts, read: Answers, rounding: Rounding) -> str:
    rows = np.flatnonzero(cells.printed)
    lowest = rows[np.unique(cells.lower[rows], return_index=True)[1][:3]]
    readings = [
        f"{cells.lower[i]:,.0f} as {show_range(read.lower[i], read.upper[i])}" for i in lowest
    ]
    examples = f": {', '.join(readings)}" if readings else ""
    return f"Printed counts are read as rounded {rounding}{examples}."
