"""Answers merged into the cells that the kernel evaluates."""

from dataclasses import dataclass

import numpy as np

from bambi_binned.latent.native import run
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows, ragged_range
from bambi_binned.likelihood.kernel import RANDOMLY_ROUNDED, kernel
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.totals import MOST_WORK, with_totals, work

NO_LINKS = np.zeros(1, dtype=np.int64)


@dataclass(frozen=True)
class Merged:
    """The likelihood of some answers, at the cost of the distinct ones.

    A *unit* is a cell, or after the cells a group of counts that a total ties together.

    Attributes:
        start: Where each pattern's cells begin in `table`.
        links: The groups, as `totals` describes them.
        weight: What each unit's log probability counts for in the likelihood.
        jacobian: What each unit adds to the kernel's result.
        divisor: For each unit, the cell by which truncation divides it, or -1.
        unit: The unit of each entry of the answers. It is -1 for those that say nothing, and for
            all but the first hidden cell of a linked group.
    """

    law: Law
    start: np.ndarray
    table: np.ndarray
    links: np.ndarray
    weight: np.ndarray
    jacobian: np.ndarray
    divisor: np.ndarray
    unit: np.ndarray

    def evaluate(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For eta[..., pattern, parameter], the kernel's result and the likelihood's gradient."""
        return evaluate_units(self.law, self.start, self.table, self.links, eta, self.weight)

    def pointwise(self, eta: np.ndarray) -> np.ndarray:
        """The log probability of one respondent in each unit, for eta[draw, pattern, parameter]."""
        if self.links[0]:
            logp = self.evaluate(eta)[0]
        else:
            logp = self.law.evaluate(self.start, self.table, eta)[0]
        if self.law.support:
            logp -= np.where(self.divisor >= 0, logp[:, self.divisor], 0.0)
        logp += self.jacobian
        return logp


def evaluate_units(
    law: Law,
    start: np.ndarray,
    table: np.ndarray,
    links: np.ndarray,
    eta: np.ndarray,
    weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each unit's log probability, and the gradient of their weighted sum."""
    if not links[0]:
        return law.evaluate(start, table, eta, weight)
    eta, weight = np.ascontiguousarray(eta), np.ascontiguousarray(weight)
    logp, gradient = np.empty((*eta.shape[:-2], len(weight))), np.empty_like(eta)
    head = kernel().address, links, law.layout(), len(start) - 1, start, table
    for draw in np.ndindex(eta.shape[:-2]):
        run(with_totals(), *head, eta[draw], weight, logp[draw], gradient[draw])
    return logp, gradient


def merge(law: Law, answers: Answers, pattern: np.ndarray, patterns: int) -> Merged:
    """Merge answers that agree in their bounds and in the `pattern` of their row."""
    linked = linked_entries(answers)
    plain = np.flatnonzero(answers.answered & (answers.group < 0))
    remainder, candidates = _candidates(answers.take(linked))
    member, step = ragged_range(candidates)

    entry = np.concatenate([plain, linked[member]])
    value = answers.lower[linked[member]] + step
    lower, upper = (np.concatenate([end[plain], value]) for end in (answers.lower, answers.upper))
    own_pattern, rounded = pattern[answers.row[entry]], answers.rounded[entry]
    keys = [own_pattern, lower, upper, *([rounded] if law.base else [])]
    number, first = distinct_rows(keys, len(entry))
    weight = np.bincount(number[: len(plain)], answers.mass[plain], len(first))
    lower, upper, own_pattern, rounded = (x[first] for x in (lower, upper, own_pattern, rounded))

    table = law.table(lower, upper)
    jacobian = law.log_jacobian(lower, upper)
    is_rounded = ~np.isnan(rounded)
    table[is_rounded, 2], table[is_rounded, 3] = rounded[is_rounded], RANDOMLY_ROUNDED
    divisor = np.full(len(table), -1)
    if law.support:
        divided = ~law.is_zero(lower, upper)
        divisor = np.append(np.where(divided, len(table) + own_pattern, -1), [-1] * patterns)
        weight = np.append(weight, -np.bincount(own_pattern, weight * divided, patterns))
        table = np.concatenate([table, np.repeat(law.support_table(), patterns, axis=0)])
        jacobian = np.append(jacobian, np.zeros(patterns))
        own_pattern = np.append(own_pattern, np.arange(patterns))

    order = np.lexsort((table[:, 1], table[:, 0], own_pattern))
    place = np.append(np.argsort(order), -1)
    unit = np.full(len(answers), -1)
    unit[plain] = place[number[: len(plain)]]
    leaders = np.flatnonzero(np.diff(answers.group[linked], prepend=-1))
    unit[linked[leaders]] = len(table) + np.arange(len(leaders))
    cells = np.split(place[number[len(plain) :]], np.cumsum(candidates)[:-1])
    return Merged(
        law,
        start=np.searchsorted(own_pattern[order], np.arange(patterns + 1)),
        table=np.ascontiguousarray(table[order]),
        links=_links(leaders, remainder, cells),
        weight=np.append(weight[order], np.ones(len(leaders))),
        jacobian=np.append(jacobian[order], np.zeros(len(leaders))),
        divisor=np.append(place[divisor[order]], np.full(len(leaders), -1)),
        unit=unit,
    )


def linked_entries(answers: Answers) -> np.ndarray:
    """The entries that totals tie together, in the order of the members of `Merged.links`."""
    linked = np.flatnonzero(answers.group >= 0)
    return linked[np.argsort(answers.group[linked], kind="stable")]


def _candidates(members: Answers) -> tuple[np.ndarray, np.ndarray]:
    """For each linked count, its group's remainder and how many values it can take."""
    remainder = members.total - np.bincount(members.group, members.lower)[members.group]
    candidates = np.minimum(members.upper - members.lower, remainder) + 1
    if work(members.group, remainder, candidates) > MOST_WORK:
        raise ValueError(
            f"Using these totals exactly takes more than {MOST_WORK:,} terms, because the hidden "
            "cells can share them in so many ways. Give the hidden cells narrower ranges, or "
            "leave out the totals of the largest groups (NaN)."
        )
    return remainder.astype(np.int64), candidates.astype(np.int64)


def _links(leaders: np.ndarray, remainder: np.ndarray, cells: list[np.ndarray]) -> np.ndarray:
    links = [len(leaders)]
    for first, last in zip(leaders, [*leaders[1:], len(remainder)], strict=False):
        links += [remainder[first], last - first]
        for member in cells[first:last]:
            links += [len(member), *member]
    return np.array(links, dtype=np.int64)
