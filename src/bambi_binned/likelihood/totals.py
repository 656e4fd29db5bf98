"""Published totals, used exactly.

The hidden cells of a group must add up to what its total leaves. The probability of that is a
convolution of their mass functions, and its gradient is that of the candidate counts' log
probabilities, each weighted by its probability given the total. A member's candidates rise from
its lower bound, and the group's remainder is net of all lower bounds.
"""

from collections.abc import Sequence

import numpy as np

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.convolution import GivenTotal, draw_given_total, room_for
from bambi_binned.likelihood.records import Group

MOST_WORK = 20_000_000
"""The most terms that one evaluation of all the convolutions may have."""

_TERMS_PER_CANDIDATE = 40


def count_candidates(members: Answers) -> tuple[np.ndarray, np.ndarray]:
    """For each linked count, its group's remainder and how many values it can take."""
    remainder = members.total - np.bincount(members.group, members.lower)[members.group]
    upper = np.fmin(np.minimum(members.upper, members.seen_below), members.trials)
    candidates = np.minimum(upper - members.lower, remainder) + 1
    if _work(members.group, remainder, candidates) > MOST_WORK:
        raise ValueError(
            f"Using these totals exactly takes more than {MOST_WORK:,} terms, because the hidden "
            "cells can share them in so many ways. Give the hidden cells narrower ranges, or "
            "leave out the totals of the largest groups (NaN)."
        )
    room = np.bincount(members.group, candidates - 1)[members.group]
    if ((candidates < 1) | (room < remainder)).any():
        raise ValueError("A published total cannot be reached within the bounds of its cells.")
    return remainder.astype(np.int64), candidates.astype(np.int64)


def make_groups(
    leaders: np.ndarray, remainder: np.ndarray, candidates: np.ndarray, cells: np.ndarray
) -> tuple[Group, ...]:
    """From each group's first member, the results of `count_candidates`, and all their cells."""
    first_cell = np.append(0, np.cumsum(candidates))
    ends = zip(leaders, np.append(leaders[1:], len(candidates)), strict=False)
    return tuple(
        make_group(
            remainder[first], candidates[first:last], cells[first_cell[first] : first_cell[last]]
        )
        for first, last in ends
    )


def make_group(remainder: int, candidates: Sequence[int] | np.ndarray, cells: np.ndarray) -> Group:
    """From each member's number of candidates, and their cells end to end."""
    first_candidate = np.append(0, np.cumsum(candidates))
    reach = first_candidate - np.arange(len(first_candidate))
    lowest = np.maximum(remainder - (reach[-1] - reach), 0)
    highest = np.minimum(reach, remainder)
    first_sum = np.append(0, np.cumsum(highest - lowest + 1))
    return Group(remainder, first_candidate, cells, lowest, first_sum)


def draw_linked(group: Group, logp: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How far each member lies above its lower bound, `[draw, member]`, from `logp[draw, cell]`."""
    if group.candidates.max() >= logp.shape[1]:
        raise ValueError("The log probabilities do not cover the group's cells.")
    steps = rng.random((len(logp), len(group.first_candidate) - 1))
    draws = GivenTotal(np.ascontiguousarray(logp, dtype=float), steps)
    draw_given_total(group, draws, room_for([group]))
    return steps


def _work(group: np.ndarray, remainder: np.ndarray, candidates: np.ndarray) -> float:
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
