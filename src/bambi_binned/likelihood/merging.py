"""Answers merged into the cells that the kernel evaluates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows, ragged_range
from bambi_binned.likelihood.kernel import Kernel
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import Cells
from bambi_binned.likelihood.records import AT_ZERO, NOT_ZERO, SUPPORT, Group, Likelihood
from bambi_binned.likelihood.totals import count_candidates, make_groups

_SLOPE_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Merged:
    """The likelihood of some answers, at the cost of the distinct ones.

    A *unit* is a cell, or after the cells a group of counts that a total ties together.
    `eta` is `[..., pattern, parameter]`. A law with knots also needs `log_slopes[..., K]`, whose
    leading axes are the first of eta's.

    Attributes:
        groups: The groups, whose `candidates` are cells.
        weight: What each unit's log probability counts for in the likelihood.
        jacobian: What each unit adds to the kernel's result.
        divided: The units that truncation divides. A group is listed once for each member.
        divisor: The cell by which it divides each of those.
        unit: The unit of each entry of the answers. It is -1 for those that say nothing, and for
            all but the first hidden cell of a linked group.
    """

    law: Law
    patterns: int
    cells: Cells
    groups: tuple[Group, ...]
    weight: np.ndarray
    jacobian: np.ndarray
    divided: np.ndarray
    divisor: np.ndarray
    unit: np.ndarray

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel(self.law, self.cells, self.patterns, self.groups)

    def compiled(self, varies: Sequence[bool] | np.ndarray) -> Likelihood:
        """As the sampler calls it, given whether each parameter differs between patterns.

        With `work = data.workspace()` for each thread, `data.evaluate(data, work)` is the log
        likelihood less the constant `weight @ jacobian`.
        """
        return Kernel(self.law, self.cells, self.patterns, self.groups, self.weight, varies).data

    def __getstate__(self) -> dict[str, Any]:
        # The kernel holds machine code, which is good for one process.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def evaluate(
        self, eta: np.ndarray, log_slopes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's result for each unit, and the likelihood's gradient in eta."""
        found = self.kernel.evaluate(eta, log_slopes, self.weight)
        return found.logp, found.d_eta

    def pointwise(self, eta: np.ndarray, log_slopes: np.ndarray | None = None) -> np.ndarray:
        """The log probability of one respondent in each unit, along the last axis."""
        logp = self._truncate(self.kernel.evaluate(eta, log_slopes).logp)
        if self.jacobian.any():
            logp += self.jacobian
        return logp

    def scores(
        self, eta: np.ndarray, log_slopes: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of `pointwise` at one point: `[unit, parameter]` and `[unit, K]`.

        The first is in the eta of the unit's own pattern.
        """
        if self.groups:
            raise ValueError("Counts that a total ties together have no scores of their own.")
        size = len(self.cells)
        apart = Kernel(self.law, replace(self.cells, pattern=np.arange(size)), size)
        d_eta = apart.evaluate(eta[self.cells.pattern], log_slopes, 1.0).d_eta
        d_log_slopes = np.empty((size, self.law.stretches))
        # The kernel sums these over cells. Differences are good to 1e-9, and are needed only once.
        for stretch, step in enumerate(_SLOPE_STEP * np.eye(self.law.stretches)):
            rise = self.pointwise(eta, log_slopes + step) - self.pointwise(eta, log_slopes - step)
            d_log_slopes[:, stretch] = rise / (2 * _SLOPE_STEP)
        return self._truncate(d_eta.T).T, d_log_slopes

    def _truncate(self, values: np.ndarray) -> np.ndarray:
        """From each unit's value, along the last axis, take that of its divisors."""
        if not len(self.divided):
            return values
        size = len(self.weight)
        ones = np.ones(len(self.divided))
        divisors = sparse.csr_array((ones, (self.divisor, self.divided)), (size, size))
        return values - (values.reshape(-1, size) @ divisors).reshape(values.shape)


def merge(law: Law, answers: Answers, pattern: np.ndarray, patterns: int) -> Merged:
    """Merge answers that agree in their bounds and in the `pattern` of their row."""
    plain = np.flatnonzero(answers.answered & (answers.group < 0))
    linked = linked_entries(answers)
    members = answers.take(linked)
    remainder, candidates = count_candidates(members)
    member, step = ragged_range(candidates)

    # Each value that a linked count can take is a cell, which counts for nothing by itself.
    entries = answers.take(np.concatenate([plain, linked[member]]))
    value = members.lower[member] + step
    lower = np.append(answers.lower[plain], value)
    upper = np.append(answers.upper[plain], value)
    entries = replace(entries, lower=lower, upper=upper)
    cells = _cells_of(law, entries, pattern[entries.row])
    limits = law.limits(entries.seen_above, entries.seen_below)
    number, first = distinct_rows([*cells.columns, *limits], len(cells))
    cells = cells.take(first)
    weight = np.bincount(number[: len(plain)], answers.mass[plain], len(first))

    # Truncation divides each answer, and each member of a group once.
    own = np.flatnonzero(weight > 0)
    leaders = np.flatnonzero(np.diff(members.group, prepend=-1))
    group = np.searchsorted(leaders, np.arange(len(members)), side="right") - 1
    source = np.append(own, number[len(plain) :][step == 0])
    bottom, top = (np.broadcast_to(limit, len(entries))[first[source]] for limit in limits)
    is_cut = law.is_truncated(bottom, top) & (cells.part[source] != AT_ZERO)
    cut = cells.take(source[is_cut])
    supports = Cells.of(cut.pattern, bottom[is_cut], top[is_cut], part=SUPPORT, trials=cut.trials)
    support, first_support = distinct_rows(supports.columns, len(supports))
    divisor = len(cells) + support
    cells, jacobian = _spread_heaps(law, cells)
    cells = cells.followed_by(supports.take(first_support))
    divided = np.append(own, len(cells) + group)[is_cut]

    weight = np.concatenate([weight, np.zeros(len(first_support)), np.ones(len(leaders))])
    weight -= np.bincount(divisor, weight[divided], len(weight))
    unit = np.full(len(answers), -1)
    unit[plain] = number[: len(plain)]
    unit[linked[leaders]] = len(cells) + np.arange(len(leaders))
    return Merged(
        law,
        patterns,
        cells,
        groups=make_groups(leaders, remainder, candidates, number[len(plain) :]),
        weight=weight,
        jacobian=np.append(jacobian, np.zeros(len(weight) - len(jacobian))),
        divided=divided,
        divisor=divisor,
        unit=unit,
    )


def _cells_of(law: Law, entries: Answers, pattern: np.ndarray) -> Cells:
    """A cell for each entry: the part of its range that could have been seen."""
    bottom, top = law.limits(entries.seen_above, entries.seen_below)
    is_zero = law.is_zero(entries.lower, entries.upper)
    lower = np.maximum(entries.lower, bottom)
    upper = np.minimum(entries.upper, top)
    if not law.latent.is_count:
        # A range that only touches the limits is empty, and no exact value.
        lower[(lower == upper) & (entries.lower < entries.upper)] = np.inf
    return Cells.of(
        pattern,
        np.where(is_zero, 0.0, lower),
        np.where(is_zero, 0.0, upper),
        part=np.where(is_zero, AT_ZERO, NOT_ZERO) if law.has_zero else NOT_ZERO,
        printed=entries.rounded,
        trials=entries.trials,
    )


def _spread_heaps(law: Law, cells: Cells) -> tuple[Cells, np.ndarray]:
    """The cells with each heap as its stretch, and what turns their results into densities.

    A heap counts by the mean density of its stretch. A fit could raise the density at one point
    by tilting the stretch, which would distort the shares on either side.
    """
    jacobian = law.log_jacobian(cells.lower, cells.upper)
    is_heap = (cells.lower == cells.upper) & np.isin(cells.lower, law.heaps)
    if not is_heap.any():
        return cells, jacobian
    lower, upper = cells.lower.copy(), cells.upper.copy()
    lower[is_heap], upper[is_heap] = law.stretch_around(cells.lower[is_heap])
    jacobian[is_heap] = -np.log(upper[is_heap] - lower[is_heap])
    return replace(cells, lower=lower, upper=upper), jacobian


def linked_entries(answers: Answers) -> np.ndarray:
    """The entries that totals tie together, in the order of the members of `Merged.groups`."""
    linked = np.flatnonzero(answers.group >= 0)
    return linked[np.argsort(answers.group[linked], kind="stable")]
