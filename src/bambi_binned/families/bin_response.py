"""Answers chosen from a scale: one a row, or counted in a table with a column for each option."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from bambi_binned.families.support import losses_as_zero, options_of
from bambi_binned.families.tables import Table, people_in
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.simulation import choose
from bambi_binned.scales import Bins
from bambi_binned.spec.columns import frequencies
from bambi_binned.spec.messages import log
from bambi_binned.spec.response import Call, Options, Response
from bambi_binned.spec.strata import weighted_answers


@dataclass(frozen=True, eq=False)
class BinResponse(Response):
    """One option a row. Its value is the option's position in the scale's labels."""

    options: Options

    @cached_property
    def finest(self) -> np.ndarray:
        """The options that new answers come from: of "20+" and "20-25", the narrower."""
        order = self.options.order
        lower = self.options.lower[order]
        upper = self.options.upper[order]
        holds = (lower[:, None] <= lower) & (upper <= upper[:, None]) & (lower < upper)
        return order[~(holds & ~holds.T).any(axis=1)]

    def shares(self, eta: np.ndarray, log_slopes: np.ndarray | None) -> np.ndarray:
        """The probability of each of the `finest` options, given that one of them is chosen."""
        bounds = self.options.lower[self.finest], self.options.upper[self.finest]
        probabilities = bin_probabilities(self.law, *bounds, eta, log_slopes)
        return probabilities / probabilities.sum(axis=-1, keepdims=True)

    def predict(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> np.ndarray:
        return self.finest[choose(self.shares(eta, log_slopes)[:, pattern], rng)]

    def simulate(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> Answers:
        old = self.answers
        counts = np.zeros((len(old), len(self.finest) + 1), dtype=np.int64)
        counts[:, -1] = old.frequency * ~old.answered
        asked = (old.frequency * old.answered).astype(np.int64)
        counts[:, :-1] = rng.multinomial(asked, self.shares(eta, log_slopes)[pattern[old.row]])
        answer, place = np.nonzero(counts)
        respondents = replace(old.take(answer), frequency=counts[answer, place].astype(float))
        return self._answering(respondents, np.append(self.finest, -1)[place])

    def record(self, rng: np.random.Generator, hidden: np.ndarray, respondents: Answers) -> Answers:
        lower = self.options.lower[self.finest]
        upper = self.options.upper[self.finest]
        wide = lower < upper
        option = self.finest[wide][np.searchsorted(lower[wide][1:], hidden, side="right")]
        if self.law.has_zero:
            option[hidden == 0] = self.finest[~wide][0]
        return self._answering(respondents, option)

    def _answering(self, respondents: Answers, option: np.ndarray) -> Answers:
        """Those who gave no answer still give none."""
        option = np.where(respondents.answered, option, respondents.option)
        bounds = {"lower": self.options.lower[option], "upper": self.options.upper[option]}
        return replace(respondents, option=option, **bounds)


@dataclass(frozen=True, eq=False)
class TableResponse(BinResponse):
    """A multinomial a row. Its value is the count in each column."""

    @property
    def _column_options(self) -> np.ndarray:
        return np.array([self.options.labels.index(label) for label in self.columns])

    @property
    def _is_real(self) -> np.ndarray:
        bounds = np.array([self.options.lower, self.options.upper])
        return np.isfinite(bounds[:, self._column_options]).any(axis=0)

    def constant(self) -> np.ndarray:
        counts = self.observed[:, self._is_real]
        return gammaln(counts.sum(axis=1) + 1) - gammaln(counts + 1).sum(axis=1)

    def predict(
        self,
        rng: np.random.Generator,
        eta: np.ndarray,
        pattern: np.ndarray,
        log_slopes: np.ndarray | None = None,
    ) -> np.ndarray:
        counts = np.repeat((self.observed * ~self._is_real)[None], len(eta), axis=0)
        place = (self._column_options == self.finest[:, None]).argmax(axis=1)
        asked = self.observed @ self._is_real
        counts[..., place] = rng.multinomial(asked, self.shares(eta, log_slopes)[:, pattern])
        return counts

    def for_rows(self, rows: int) -> Response:
        one_answer = np.arange(len(self.columns)) == self._is_real.argmax()
        return replace(self, observed=np.tile(one_answer.astype(np.int64), (rows, 1)))

    @property
    def is_table(self) -> bool:
        return True


def read_bins(
    call: Call, bins: Bins, law: Law, check_table: bool, release: tuple[int, int]
) -> Response:
    """The responses `bin`, `binned(bin, ...)` and `counts(...)`."""
    options = options_of(bins, law)
    if call.function == "counts":
        positions = _column_positions([str(column.name) for column in call.values], bins)
        counts = np.column_stack([frequencies(column) for column in call.values])
        row = np.arange(len(counts)).repeat(len(positions))
        table = Table(call, options, row, np.tile(positions, len(counts)), counts.ravel())
    else:
        option = bins.code(call.values[0], str(call.values[0].name)).astype(np.int64)
        table = Table.of(call, options, option)
    counted = people_in(table, bins.totals, check_table, release)

    option = losses_as_zero(bins, law, table.option, counted.amount)
    answers = weighted_answers(
        counted.call,
        options.lower[option],
        options.upper[option],
        row=table.row,
        option=option,
        frequency=counted.amount * ~bins.not_applicable[option],
    )
    outside = np.bincount(option, counted.amount * bins.not_applicable[option])
    for position in np.flatnonzero(outside):
        # Shares alone are fitted as a number of people that the user never gave.
        has_size = "share" not in call.options or "size" in call.options
        who = f"{outside[position]:,.0f} people" if has_size else "People"
        log.info(
            f"{who} with {bins.labels[position]!r} are outside the "
            "population: they enter no estimate or imputation. If they only failed to answer, "
            f"pass overrides={{{bins.labels[position]!r}: None}} to bb.Bins."
        )
    stated = np.unique([bins.lower, bins.upper])
    shared: dict[str, Any] = {
        "law": law,
        "answers": answers,
        "unit": bins.unit,
        "edges": stated[np.isfinite(stated)],
        "options": counted.options,
        "whole": bins.recorded == "count",
        "whole_range": _whole_range(bins),
        "left_out": counted.left_out,
        "outside_rows": counted.rows_outside(bins.not_applicable[option]),
    }
    if call.function != "counts":
        return BinResponse(str(call.values[0].name), observed=table.option, columns=(), **shared)
    observed = counted.amount.reshape(counts.shape).astype(np.int64)
    columns = tuple(bins.labels[position] for position in positions)
    return TableResponse("answer", observed=observed, columns=columns, **shared)


def _whole_range(bins: Bins) -> tuple[float, float]:
    """The first and last whole number of a scale, leaving aside an exact zero."""
    if bins.recorded != "count":
        return -np.inf, np.inf
    wide = bins.lower < bins.upper
    least = np.floor(bins.lower[wide].min()) + 1
    if np.isinf(least) and bins.upper[wide].min() > 0:
        least = 1 if (bins.upper == 0).any() else 0
    return float(least), float(np.floor(bins.upper[wide].max()))


def _column_positions(names: list[str], bins: Bins) -> np.ndarray:
    """Columns named after the labels may come in any order; others come in the scale's."""
    real = np.sort(bins.order)
    named = [bins.position(name.strip("`")) for name in names]
    if None not in named and len(set(named)) == len(named) and set(named) >= set(real):
        return np.array(named)
    if len(names) not in (len(bins), len(real)):
        raise ValueError(
            f"counts() has {len(names)} columns, but the scale has {len(real)} bins: "
            f"{', '.join(repr(bins.labels[i]) for i in real)}. Give one column for each, in that "
            "order, with zeros where nobody chose it."
        )
    positions = np.arange(len(bins)) if len(names) == len(bins) else real
    for name, found, position in zip(names, named, positions, strict=True):
        if found is not None and found != position:
            raise ValueError(
                f"In counts(), the column {name!r} stands where the scale has "
                f"{bins.labels[position]!r}. Put the columns in the scale's order."
            )
    if len(set(names)) < len(names):
        repeated = max(names, key=names.count)
        raise ValueError(f"counts() has the column {repeated!r} twice. Give one for each bin.")
    return positions
