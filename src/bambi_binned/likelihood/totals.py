"""Published totals, used exactly.

The hidden cells of a group must add up to what its total leaves. The probability of that is a
convolution of their mass functions, and its gradient is that of the candidate counts' log
probabilities, each weighted by its probability given the total. A member's candidates rise from
its lower bound, and the group's remainder is net of all lower bounds.

Multiplying every mass function by exp(tilt * count) leaves the counts' distribution given their
sum as it is. With a tilt that brings the mean of the sum near the published one, nothing that
matters underflows, and the convolution needs no logarithms.
"""

import math
from collections.abc import Sequence

import numpy as np

from bambi_binned.latent.elementary import exp
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.records import Convolution, Group, Likelihood, Workspace
from bambi_binned.native import (
    RealMatrix,
    Reals,
    Record,
    add_multiple,
    copy,
    dot,
    entry,
    fill,
    helper,
    inline,
)

MOST_WORK = 20_000_000
"""The most terms that one evaluation of all the convolutions may have."""

_TERMS_PER_CANDIDATE = 40
_MOST_TILTS = 200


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


def room_for(groups: Sequence[Group]) -> Convolution:
    candidates = max((len(group.candidates) for group in groups), default=0)
    sums = max((group.first_sum[-1] for group in groups), default=0)
    return Convolution(mass=np.zeros(candidates), sums=np.zeros(sums), rest=np.zeros(sums))


@helper
def _tilt(group: Group, logp: Reals, mass: Reals) -> float:
    """Fill in the candidates' tilted masses. Returns the log of what their convolution omits."""
    tilt = 0.0
    too_low = -math.inf
    too_high = math.inf
    log_factor = 0.0
    for _ in range(_MOST_TILTS):
        log_factor = -tilt * group.remainder
        excess = -float(group.remainder)
        variance = 0.0
        for member in range(len(group.first_candidate) - 1):
            first = group.first_candidate[member]
            own = mass[first : group.first_candidate[member + 1]]
            largest = -math.inf
            for k in range(len(own)):
                own[k] = logp[group.candidates[first + k]] + tilt * k
                largest = max(largest, own[k])
            total, mean, square = _normalise(own, largest)
            log_factor += largest + math.log(total)
            excess += mean
            variance += square - mean**2
        if not excess * excess > 100 * variance + 0.1:
            break
        if excess > 0:
            too_high = tilt
        else:
            too_low = tilt
        if math.isinf(too_high - too_low):
            tilt = 2 * tilt - math.copysign(1.0, excess)
        else:
            tilt = (too_low + too_high) / 2
    return log_factor


@helper
def _normalise(mass: Reals, largest: float) -> tuple[float, float, float]:
    """Turn logs into probabilities. Returns their former sum, and the first two moments."""
    total = mean = square = 0.0
    for k in range(len(mass)):
        mass[k] = exp(mass[k] - largest)
        total += mass[k]
        mean += mass[k] * k
        square += mass[k] * k * k
    inverse = 1 / total
    for k in range(len(mass)):
        mass[k] *= inverse
    return total, mean * inverse, square * inverse


@inline
def _overlap(group: Group, member: int, k: int) -> tuple[int, int, int]:
    """Where the sums to which a member can add k begin, where they lead, and how many they are."""
    shift = group.lowest[member] + k - group.lowest[member + 1]
    before = group.first_sum[member] + max(-shift, 0)
    after = group.first_sum[member + 1] + max(shift, 0)
    size = min(group.first_sum[member + 1] - before, group.first_sum[member + 2] - after)
    return before, after, size


@helper
def _running_sums(group: Group, room: Convolution) -> float:
    """The mass of each sum of the first members. Returns that of the published total."""
    fill(room.sums, group.first_sum[-1], 0.0)
    room.sums[0] = 1.0
    for member in range(len(group.first_candidate) - 1):
        first = group.first_candidate[member]
        for k in range(group.first_candidate[member + 1] - first):
            before, after, size = _overlap(group, member, k)
            add_multiple(room.sums[after:], room.mass[first + k], room.sums[before : before + size])
    return room.sums[group.first_sum[-1] - 1]


@entry
def add_totals(data: Likelihood, work: Workspace) -> None:
    """Find each total's log probability, and weight each candidate by its chance given that."""
    room = work.convolution
    copy(work.weight, work.score_weight, len(work.weight))
    for number in range(len(data.groups)):
        group = data.groups[number]
        place = len(work.logp) - len(data.groups) + number
        log_factor = _tilt(group, work.logp, room.mass)
        probability = _running_sums(group, room)
        work.logp[place] = log_factor + math.log(probability)

        # Backwards: the mass with which the later members make up the rest of each running sum.
        fill(room.rest, group.first_sum[-1], 0.0)
        room.rest[group.first_sum[-1] - 1] = work.weight[place] / probability
        for member in range(len(group.first_candidate) - 2, -1, -1):
            first = group.first_candidate[member]
            for k in range(group.first_candidate[member + 1] - first):
                before, after, size = _overlap(group, member, k)
                mass = room.mass[first + k]
                through = dot(room.sums[before : before + size], room.rest[after:])
                work.score_weight[group.candidates[first + k]] += mass * through
                add_multiple(room.rest[before:], mass, room.rest[after : after + size])


class GivenTotal(Record):
    """`logp[draw, cell]`, and `steps[draw, member]`, which hold uniform numbers at first."""

    logp: RealMatrix
    steps: RealMatrix


@entry
def draw_given_total(group: Group, draws: GivenTotal, room: Convolution) -> None:
    """Turn the uniform numbers into how far each member lies above its lower bound."""
    for draw in range(len(draws.logp)):
        _tilt(group, draws.logp[draw], room.mass)
        _running_sums(group, room)
        here = group.first_sum[-1] - 1
        for member in range(len(group.first_candidate) - 2, -1, -1):
            first = group.first_candidate[member]
            left = draws.steps[draw, member] * room.sums[here]
            chosen = 0
            source = group.first_sum[member]
            for k in range(group.first_candidate[member + 1] - first):
                before, after, size = _overlap(group, member, k)
                if left >= 0 and 0 <= here - after < size:
                    share = room.mass[first + k] * room.sums[before + here - after]
                    if share > 0:
                        left -= share
                        chosen = k
                        source = before + here - after
            draws.steps[draw, member] = chosen
            here = source
