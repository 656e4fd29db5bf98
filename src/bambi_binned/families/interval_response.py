"""Answers given as bounds on each row."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bambi_binned.families import flexible
from bambi_binned.families.support import advice_for_support, outside_support
from bambi_binned.families.tables import Table, people_in
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.simulation import draw_hidden
from bambi_binned.scales.cells import read_results
from bambi_binned.spec.columns import numbers, refuse_rows
from bambi_binned.spec.response import Call, Options, Response
from bambi_binned.spec.strata import weighted_answers

_MOST_RANGES = 200
"""More distinct bounds than this are measurements, and not the rows of a table."""


@dataclass(frozen=True, eq=False)
class IntervalResponse(Response):
    """Its value is the two bounds. A prediction is the hidden quantity itself."""

    def predict(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> np.ndarray:
        hidden = draw_hidden(self.law, eta[:, pattern], rng, log_slopes, **_limits(self.answers))
        return np.where(hidden == 0, hidden, hidden.clip(*self.stated_ends))

    def for_rows(self, rows: int) -> Response:
        """Nothing limits what can be seen of a new row."""
        anything = Answers.of(np.full(rows, -np.inf), np.full(rows, np.inf))
        return replace(self, answers=anything, observed=np.zeros((rows, 2)))

    def simulate(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> Answers:
        old = self.answers
        edges = self._cuts
        bins = np.array([(0.0, 0.0)] * self.law.has_zero + list(pairwise(edges)))
        # A row of many respondents is one multinomial draw, which costs no more for a billion.
        many = ~self._is_exact(old) & (old.frequency > len(bins)) & (len(edges) > 2)
        single = np.repeat(np.flatnonzero(~many), old.frequency[~many].astype(np.int64))
        hidden = draw_hidden(
            self.law, eta[pattern[old.row[single]]], rng, log_slopes, **_limits(old.take(single))
        )

        shares = bin_probabilities(
            self.law,
            bins[:, 0],
            bins[:, 1],
            eta[pattern[old.row[many]]],
            log_slopes,
            **_limits(old.take(many)),
        )
        shares /= shares.sum(axis=-1, keepdims=True)
        counts = rng.multinomial(old.frequency[many].astype(np.int64), shares)
        answer, place = np.nonzero(counts)
        inside = np.where(bins[:, 0] < bins[:, 1], np.nextafter(bins[:, 1], -np.inf), 0.0)
        respondents = replace(
            old.take(np.append(single, np.flatnonzero(many)[answer])),
            frequency=np.append(np.ones(len(single)), counts[answer, place]),
        )
        return self.record(rng, np.append(hidden, inside[place]), respondents)

    @property
    def _cuts(self) -> np.ndarray:
        """The bounds of the data's ranges, between the two ends of the support."""
        old = self.answers
        bottom, top = self.law.bounds()
        cuts = np.unique(np.stack([old.lower, old.upper])[:, old.lower < old.upper])
        return np.concatenate([[bottom], cuts[(bottom < cuts) & (cuts < top)], [top]])

    def _is_exact(self, answers: Answers) -> np.ndarray:
        return (answers.lower == answers.upper) & ~self.law.is_zero(answers.lower, answers.upper)

    def record(self, rng: np.random.Generator, hidden: np.ndarray, respondents: Answers) -> Answers:
        """Exact answers stay exact. The others fall between the bounds that the data use."""
        edges = self._cuts
        place = np.searchsorted(edges[1:-1], hidden, side="right")
        exact = self._is_exact(respondents) | self.law.is_zero(hidden, hidden) | (len(edges) == 2)
        lower, upper = (np.where(exact, hidden, edges[place + end]) for end in (0, 1))
        return replace(
            respondents,
            lower=np.where(respondents.answered, lower, respondents.lower),
            upper=np.where(respondents.answered, upper, respondents.upper),
        )


def read_intervals(
    call: Call,
    law: Law,
    unit: str | None,
    truncate: bool,
    check_table: bool,
    release: tuple[int, int],
) -> Response:
    """The responses `interval(lower, upper, ...)` and `interval(result, ...)`."""
    low = call.values[0]
    high = call.values[-1]
    if len(call.values) == 1:
        lower, upper, unit = read_results(low, unit)
    else:
        lower = numbers(low)
        upper = numbers(high)
    refuse_rows(low, lower > upper, f"is above its upper bound in {high.name!r}. Swap the bounds.")
    refuse_rows(low, np.isinf(lower) & (lower == upper), "is at both ends. Give a finite bound.")
    if flexible.is_flexible(law.latent) and not law.knots:
        is_bounded = truncate and np.isfinite(upper[np.isfinite(lower)]).all()
        law = replace(law, latent=flexible.latent_for(lower, upper, bool(is_bounded)))
    if truncate and law.support is None:
        told = np.isfinite(lower) | np.isfinite(upper)
        outer = lower[told].min(initial=np.inf), upper[told].max(initial=-np.inf)
        axis = law.latent.axis
        law = replace(law, support=(max(outer[0], axis.bottom), min(outer[1], axis.top)))
    outside = outside_support(law, lower, upper)
    if outside.any():
        first = outside.argmax()
        advice = advice_for_support(law, lower[first], upper[first])
        refuse_rows(high, outside, f"ends a range from {lower[first]:g} that {advice}")

    observed = np.column_stack([lower, upper])
    stated = np.unique([lower, upper])
    bottom, top = law.bounds()
    if law.support:
        lower = np.maximum(lower, bottom)
        upper = np.minimum(upper, top)
        zero = law.is_zero(*observed.T)
        lower[zero] = upper[zero] = 0.0
    # A range that covers everything says nothing, unless it rules out an exact zero.
    whole = (lower <= bottom) & (upper >= top) & (np.isinf(observed[:, 0]) | (not law.has_zero))
    lower = np.where(whole, -np.inf, lower)
    upper = np.where(whole, np.inf, upper)
    table = _as_table(call, lower, upper, check_table, release)
    answers = weighted_answers(
        table.call, lower, upper, frequency=table.amount, **_read_limits(call, law, lower, upper)
    )
    edges = stated[np.isfinite(stated)]
    columns = ("lower", "upper")
    return IntervalResponse(
        "value",
        law,
        answers,
        observed,
        columns,
        unit,
        edges,
        None,
        left_out=table.left_out,
        outside_rows=table.rows_outside(),
    )


def _limits(answers: Answers) -> dict[str, np.ndarray]:
    return {"seen_above": answers.seen_above, "seen_below": answers.seen_below}


def _read_limits(
    call: Call, law: Law, lower: np.ndarray, upper: np.ndarray
) -> dict[str, np.ndarray]:
    """`seen_above=` and `seen_below=`, once it is clear that each answer could have been seen."""
    names = [name for name in ("seen_above", "seen_below") if name in call.options]
    limits: dict[str, np.ndarray] = {name: numbers(call.options[name]) for name in names}
    if not limits:
        return limits
    if law.has_zero:
        raise ValueError(
            f"{names[0]}= cannot be used with zero=True. Give the zeros a range, such as 0 to 1."
        )
    bottom, top = law.limits(limits.get("seen_above", -np.inf), limits.get("seen_below", np.inf))
    refuse_rows(
        call.options[names[0]],
        bottom >= top,
        "leaves no value that could be seen. seen_above= is the lower limit, and seen_below= the "
        "upper one; write -inf or inf where a row has none.",
    )
    is_range = lower < upper
    beyond = {
        "seen_above": np.where(is_range, upper <= bottom, upper < bottom),
        "seen_below": np.where(is_range, lower >= top, lower > top),
    }
    for name in names:
        refuse_rows(
            call.options[name],
            beyond[name],
            f"rules out that row's own answer, since {name}= says where it had to lie to be in "
            "the data at all. If it is only known to lie beyond the limit, make that its bound.",
        )
    return limits


def _as_table(
    call: Call, lower: np.ndarray, upper: np.ndarray, check: bool, release: tuple[int, int]
) -> Table:
    """The rows as cells of a table, whose options are their distinct bounds if those are few."""
    option, first = distinct_rows([lower, upper], len(lower))
    lower = lower[first]
    upper = upper[first]
    is_scale = len(first) <= _MOST_RANGES and not (lower == upper)[lower != 0].any()
    labels = tuple(
        f"{low:,.10g} to {high:,.10g}" for low, high in zip(lower, upper, strict=True) if is_scale
    )
    real = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
    table = Table.of(call, Options(labels, lower, upper, real), option)
    return people_in(table, np.zeros(len(first), dtype=bool), check and is_scale, release)
