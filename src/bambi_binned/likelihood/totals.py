"""Published totals, used exactly.

The hidden cells of a group must add up to what its total leaves. The probability of that is a
convolution of their mass functions, and its gradient is that of the candidate counts' log
probabilities, each weighted by its probability given the total.

`links` is a flat list: the number of groups, then for each its remainder and its number of
members, then for each member its number of candidates and their cells. A member's candidates
rise from its lower bound, and the remainder is net of all lower bounds.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types

from bambi_binned.latent.native import (
    INTEGERS,
    REALS,
    Pointer,
    advance,
    caller,
    compiled,
    data_of,
    helper,
)
from bambi_binned.likelihood.kernel import call_kernel, kernel

MOST_WORK = 20_000_000
"""The most terms that one evaluation of all the convolutions may have."""

# As the kernel's, with its address and the links in place of the number of draws.
SIGNATURE = types.float64(types.int64, INTEGERS, INTEGERS, types.int64, INTEGERS, *[REALS] * 5)
_call_with_totals = caller(SIGNATURE)


def entry_points(links: np.ndarray) -> tuple[int, int]:
    """The addresses that `weighted_logp` needs. Totals are compiled only if there are any."""
    return kernel().address, compiled(_with_totals, SIGNATURE).address if links[0] else 0


def with_totals() -> Any:
    return compiled(_with_totals, SIGNATURE)


@helper
def weighted_logp(
    plain: int,
    linked: int,
    links: Pointer,
    layout: Pointer,
    patterns: int,
    start: Pointer,
    cells: Pointer,
    eta: Pointer,
    weights: Pointer,
    logp: Pointer,
    gradient: Pointer,
) -> float:
    """The kernel, where `weights` and `logp` have one more place for each linked group."""
    arrays = (start, cells, eta, weights, logp, gradient)
    if linked:
        return _call_with_totals(linked, (plain, links, layout, patterns) + arrays)  # noqa: RUF005
    return call_kernel(plain, (layout, 1, patterns) + arrays)  # noqa: RUF005


@helper
def _convolve(group: Pointer, logp: Pointer, weight: float, weights: np.ndarray) -> float:
    size, members = group[0] + 1, group[1]
    partial = np.full((members + 1, size), -math.inf)
    partial[0, 0] = 0.0
    places = np.empty(members + 1, dtype=np.int64)
    places[0] = 2
    for m in range(members):
        candidates, cell = group[places[m]], advance(group, places[m] + 1)
        places[m + 1] = places[m] + 1 + candidates
        for total in range(size):
            largest, mass = -math.inf, 0.0
            for k in range(min(candidates, total + 1)):
                largest = max(largest, partial[m, total - k] + logp[cell[k]])
            if largest > -math.inf:
                for k in range(min(candidates, total + 1)):
                    mass += math.exp(partial[m, total - k] + logp[cell[k]] - largest)
                partial[m + 1, total] = largest + math.log(mass)

    # Backwards: the probability of each running total, given the published one.
    reach = np.zeros((members + 1, size))
    reach[members, size - 1] = weight
    for m in range(members - 1, -1, -1):
        candidates, cell = group[places[m]], advance(group, places[m] + 1)
        for total in range(size):
            if reach[m + 1, total] != 0:
                for k in range(min(candidates, total + 1)):
                    step = partial[m, total - k] + logp[cell[k]] - partial[m + 1, total]
                    share = reach[m + 1, total] * math.exp(step)
                    reach[m, total - k] += share
                    weights[cell[k]] += share
    return partial[members, size - 1]


@helper
def _evaluate(plain: int, head: Any, weights: np.ndarray, tail: Any) -> float:
    # A function of its own, so that the caller keeps `weights` alive during the call.
    return call_kernel(plain, head + (data_of(weights),) + tail)  # noqa: RUF005


def _with_totals(
    plain: int,
    links: Pointer,
    layout: Pointer,
    patterns: int,
    start: Pointer,
    cells: Pointer,
    eta: Pointer,
    weights: Pointer,
    logp: Pointer,
    gradient: Pointer,
) -> float:
    size = start[patterns]
    head = (layout, 1, patterns, start, cells, eta)
    expected = np.empty(size)
    for i in range(size):
        expected[i] = weights[i]
    total = _evaluate(plain, head, expected, (logp, gradient))
    group = advance(links, 1)
    for g in range(links[0]):
        logp[size + g] = _convolve(group, logp, weights[size + g], expected)
        total += weights[size + g] * logp[size + g]
        members, group = group[1], advance(group, 2)
        for _ in range(members):
            group = advance(group, 1 + group[0])
    _evaluate(plain, head, expected, (logp, gradient))
    return total


def linked_groups(links: np.ndarray) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Each group's remainder, and the candidate cells of each of its members."""
    place = 1
    for _ in range(links[0]):
        remainder, size = links[place : place + 2]
        place += 2
        members = []
        for _ in range(size):
            members.append(links[place + 1 : place + 1 + links[place]])
            place += 1 + links[place]
        yield int(remainder), members


def draw_linked(remainder: int, members: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Draw how far each member lies above its lower bound, from its logp[draw, candidate]."""
    draws = len(members[0])
    partial = np.full((len(members) + 1, draws, remainder + 1), -np.inf)
    partial[0, :, 0] = 0.0
    for m, logp in enumerate(members):
        for k in range(logp.shape[1]):
            term = partial[m, :, : remainder + 1 - k] + logp[:, [k]]
            partial[m + 1, :, k:] = np.logaddexp(partial[m + 1, :, k:], term)
    left = np.full(draws, remainder)
    steps = np.empty((draws, len(members)))
    for m in reversed(range(len(members))):
        before = left[:, None] - np.arange(members[m].shape[1])
        score = np.take_along_axis(partial[m], np.maximum(before, 0), axis=1) + members[m]
        score = np.where(before >= 0, score + rng.gumbel(size=score.shape), -np.inf)
        steps[:, m] = chosen = score.argmax(axis=1)
        left = left - chosen
    return steps
