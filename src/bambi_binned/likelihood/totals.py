"""Published totals, used exactly.

The hidden cells of a group must add up to what its total leaves. The probability of that is a
convolution of their mass functions, and its gradient is that of the candidate counts' log
probabilities, each weighted by its probability given the total.

`links` is a flat list: the number of groups, then for each its remainder and its number of
members, then for each member its number of candidates and their cells. A member's candidates
rise from its lower bound, and the remainder is net of all lower bounds.
"""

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
    run,
)
from bambi_binned.likelihood.convolution import DRAW_SIGNATURE, convolve, draw_given_total
from bambi_binned.likelihood.kernel import call_kernel, kernel

MOST_WORK = 20_000_000
"""The most terms that one evaluation of all the convolutions may have."""

_TERMS_PER_CANDIDATE = 40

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
        logp[size + g] = convolve(group, logp, weights[size + g], data_of(expected))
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
    logp = np.ascontiguousarray(np.concatenate(members, axis=1), dtype=float)
    group, first = [remainder, len(members)], 0
    for member in members:
        group += [member.shape[1], *range(first, first + member.shape[1])]
        first += member.shape[1]
    steps = rng.random((len(logp), len(members)))
    function = compiled(draw_given_total, DRAW_SIGNATURE)
    run(function, np.array(group, dtype=np.int64), *logp.shape, logp, steps)
    return steps


def work(group: np.ndarray, remainder: np.ndarray, candidates: np.ndarray) -> float:
    """A bound on the terms in the convolutions, from each member's values, in order of group."""
    room = candidates - 1
    before = np.cumsum(room) - room
    before -= before[np.searchsorted(group, group)]
    everything = np.bincount(group, room)[group]
    # How many running totals are possible before and after each member.
    entering, leaving = (
        np.minimum(so_far, remainder) - np.maximum(remainder - (everything - so_far), 0) + 1
        for so_far in (before, before + room)
    )
    terms = np.minimum(entering * leaving, candidates * np.minimum(entering, leaving))
    return float((terms + remainder + _TERMS_PER_CANDIDATE * candidates).sum())
