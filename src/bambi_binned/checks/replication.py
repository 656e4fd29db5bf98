"""What each posterior draw expects of the respondents, and a new survey of them under it."""

from typing import NamedTuple

import numpy as np

from bambi_binned.checks.respondents import Respondents
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.threads import in_threads
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.native import Flags, Integers, RealCube, RealMatrix, Reals, Record, entry
from bambi_binned.spec.budgets import blocks

_DRAWS_AT_ONCE = 16


class Replication(NamedTuple):
    """Weighted counts as [draw, group, category], and chances as [cell, category].

    Attributes:
        average: The mean of a cell's chances over the draws, and `square` that of their squares.
    """

    expected: np.ndarray
    replicated: np.ndarray
    average: np.ndarray
    square: np.ndarray


def replicate(
    fitted: Fit,
    cells: Respondents,
    lower: np.ndarray,
    upper: np.ndarray,
    rng: np.random.Generator,
) -> Replication:
    """For the categories with these bounds."""
    runs = blocks(len(cells), _DRAWS_AT_ONCE * len(lower))
    streams = rng.spawn(len(runs))
    parts: dict[int, Replication] = {}

    def replicate_run(number: int) -> None:
        parts[number] = _replicate(fitted, cells.take(runs[number]), lower, upper, streams[number])

    in_threads(replicate_run, range(len(runs)))
    starts = cells.starts()
    expected, replicated = np.zeros((2, fitted.size, len(starts), len(lower)))
    average, square = np.empty((2, len(cells), len(lower)))
    for number, run in enumerate(runs):
        part = parts.pop(number)
        first = np.searchsorted(starts, run.start, side="right") - 1
        groups = slice(first, first + part.expected.shape[1])
        expected[:, groups] += part.expected
        replicated[:, groups] += part.replicated
        average[run] = part.average
        square[run] = part.square
    return Replication(expected, replicated, average, square)


def _replicate(
    fitted: Fit,
    cells: Respondents,
    lower: np.ndarray,
    upper: np.ndarray,
    rng: np.random.Generator,
) -> Replication:
    group = np.unique(cells.group, return_inverse=True)[1]
    expected, replicated = np.zeros((2, fitted.size, group[-1] + 1, len(lower)))
    average, square = np.zeros((2, len(cells), len(lower)))
    own, first = distinct_rows([cells.pattern, *cells.limits.values()], len(cells))
    distinct = cells.take(first)
    is_alone = cells.total**2 <= cells.squares * (1 + 1e-9)
    others = cells.take(~is_alone)
    their_groups = np.unique(group[~is_alone])

    for draws in blocks(fitted.size, len(cells) * len(lower)):
        eta = fitted.eta(distinct.pattern, draws)
        slopes = fitted.log_slopes(draws)
        chances = bin_probabilities(fitted.spec.law, lower, upper, eta, slopes, **distinct.limits)
        work = _Sums(
            chances=np.ascontiguousarray(chances),
            own=own,
            group=group,
            weight=cells.total,
            is_alone=is_alone,
            uniform=rng.random((len(eta), len(cells))),
            expected=expected[draws],
            replicated=replicated[draws],
            average=average,
            square=square,
        )
        _add_up(work)
        if len(others):
            counts = others.draw(work.chances[:, own[~is_alone]], rng)
            replicated[draws, their_groups] += others.sum(counts, axis=1)
    return Replication(expected, replicated, average / fitted.size, square / fitted.size)


class _Sums(Record):
    """A cell's chances are `chances[draw, own[cell]]`. It is alone if it holds one respondent."""

    chances: RealCube
    own: Integers
    group: Integers
    weight: Reals
    is_alone: Flags
    uniform: RealMatrix
    expected: RealCube
    replicated: RealCube
    average: RealMatrix
    square: RealMatrix


@entry
def _add_up(work: _Sums) -> None:
    """Make the chances add up to 1, add them to the sums, and let each lone respondent answer."""
    draws, _, categories = work.chances.shape
    for draw in range(draws):
        for cell in range(len(work.own)):
            chances = work.chances[draw, work.own[cell]]
            expected = work.expected[draw, work.group[cell]]
            weight = work.weight[cell]
            uniform = work.uniform[draw, cell]
            total = 0.0
            for category in range(categories):
                total += chances[category]
            inverse = 1 / total
            so_far = 0.0
            answer = 0
            for category in range(categories):
                chance = chances[category] * inverse
                chances[category] = chance
                expected[category] += weight * chance
                work.average[cell, category] += chance
                work.square[cell, category] += chance * chance
                so_far += chance
                answer += so_far <= uniform
            if work.is_alone[cell]:
                work.replicated[draw, work.group[cell], min(answer, categories - 1)] += weight
