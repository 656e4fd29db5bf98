"""Counts as they were published: printed, rounded or hidden."""

from dataclasses import dataclass, replace

import numpy as np

from bambi_binned.families.count_cells import (
    clip_to_limits,
    counts_behind_percentages,
    explain_rounding,
    find_least_listed,
    holds_percentages,
    read_bounds,
    unround,
    within_limits,
)
from bambi_binned.families.count_totals import find_total_rows, read_totals, tie_to_totals
from bambi_binned.families.disclosure import Disclosure, Rounding
from bambi_binned.likelihood.answers import LIMITS, Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.simulation import draw_hidden
from bambi_binned.scales.cells import (
    Markers,
    marker_ranges,
    read_cells,
)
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
    markers: Markers,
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
        cells = read_bounds(*call.values)
    elif is_percent:
        cells = counts_behind_percentages(call, markers, rounding)
    else:
        name = str(column.name)
        cells = read_cells(column, markers, prints_zeros=bool(fitted and fitted.prints_zeros))
    if is_percent:
        # A range of percentages is other counts in each row, so no range of counts is a rule.
        marked = []
        rule = Disclosure(np.empty(0), np.empty(0), rounding)
        published = Answers.of(cells.lower, cells.upper)
    else:
        declared = [*marked, *(fitted.rule.ranges if fitted else ())]
        rule, published = unround(column, cells, declared, rounding)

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
        notes.append(explain_rounding(cells, published, rounding))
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


def _open_unknown(cells: Answers) -> Answers:
    """A cell that could be any count is a non-answer, which is the whole line."""
    unknown = (cells.lower == 0) & (cells.upper == np.inf)
    return replace(cells, lower=np.where(unknown, -np.inf, cells.lower))
