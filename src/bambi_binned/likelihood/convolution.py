"""The distribution of the sum of one group's hidden counts. `totals` describes a group's layout.

Multiplying every mass function by exp(tilt * count) leaves the counts' distribution given their
sum as it is. With a tilt that brings the mean of the sum near the published one, nothing that
matters underflows, and the convolution needs no logarithms.
"""

import math

import numpy as np
from numba import types

from bambi_binned.latent.native import INTEGERS, REALS, Pointer, advance, helper

# The group, the number of draws and of cells, logp[draw, cell], then steps[draw, member].
DRAW_SIGNATURE = types.void(INTEGERS, types.int64, types.int64, REALS, REALS)

_MOST_TILTS = 200


@helper
def _places(group: Pointer) -> np.ndarray:
    """Where each member's cells begin in the group. The word before is their number."""
    places = np.empty(group[1] + 1, dtype=np.int64)
    places[0] = 3
    for m in range(group[1]):
        places[m + 1] = places[m] + group[places[m] - 1] + 1
    return places


@helper
def _tilt(group: Pointer, places: np.ndarray, logp: Pointer, mass: np.ndarray) -> float:
    """Fill `mass`, laid out as the group is. Returns the log of what its convolution leaves out."""
    tilt, too_low, too_high, log_factor = 0.0, -math.inf, math.inf, 0.0
    for _ in range(_MOST_TILTS):
        log_factor, excess, variance = -tilt * group[0], -float(group[0]), 0.0
        for m in range(group[1]):
            place, candidates = places[m], group[places[m] - 1]
            largest, total, first, second = -math.inf, 0.0, 0.0, 0.0
            for k in range(candidates):
                largest = max(largest, logp[group[place + k]] + tilt * k)
            for k in range(candidates):
                value = mass[place + k] = math.exp(logp[group[place + k]] + tilt * k - largest)
                total, first, second = total + value, first + value * k, second + value * k * k
            for k in range(candidates):
                mass[place + k] /= total
            log_factor += largest + math.log(total)
            excess += first / total
            variance += second / total - (first / total) ** 2
        if not excess * excess > 100 * variance + 0.1:
            break
        too_low, too_high = (too_low, tilt) if excess > 0 else (tilt, too_high)
        if math.isinf(too_high - too_low):
            tilt = 2 * tilt - math.copysign(1.0, excess)
        else:
            tilt = (too_low + too_high) / 2
    return log_factor


@helper
def _running_totals(
    group: Pointer, places: np.ndarray, mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """partial[m, t], the mass of the first m members adding up to t, and for each m the first and
    last t from which the published total can be reached."""
    remainder, members = group[0], group[1]
    window = np.empty((members + 1, 2), dtype=np.int64)
    for m in range(members + 1):
        so_far, rest = (
            places[m] - places[0] - 2 * m,
            places[members] - places[m] - 2 * (members - m),
        )
        window[m, 0], window[m, 1] = max(remainder - rest, 0), min(so_far, remainder)
    partial = np.zeros((members + 1, remainder + 1))
    partial[0, 0] = 1.0
    for m in range(members):
        for k in range(group[places[m] - 1]):
            value = mass[places[m] + k]
            for t in _reach(window, m, k):
                partial[m + 1, t + k] += value * partial[m, t]
    return partial, window


@helper
def _reach(window: np.ndarray, m: int, k: int) -> range:
    """The running totals to which member m can add k."""
    first = max(window[m, 0], window[m + 1, 0] - k)
    return range(first, min(window[m, 1], window[m + 1, 1] - k) + 1)


@helper
def convolve(group: Pointer, logp: Pointer, weight: float, weights: Pointer) -> float:
    """The log probability of the total. Each cell's weight gains its probability given that."""
    remainder, members, places = group[0], group[1], _places(group)
    mass = np.empty(places[members])
    log_factor = _tilt(group, places, logp, mass)
    partial, window = _running_totals(group, places, mass)
    probability = partial[members, remainder]
    # Backwards, each row is overwritten by the mass of the later members making up the rest.
    partial[members, remainder] = weight / probability
    for m in range(members - 1, -1, -1):
        for k in range(group[places[m] - 1]):
            through = 0.0
            for t in _reach(window, m, k):
                through += partial[m, t] * partial[m + 1, t + k]
            weights[group[places[m] + k]] += through * mass[places[m] + k]
        for t in range(window[m, 0], window[m, 1] + 1):
            partial[m, t] = 0.0
        for k in range(group[places[m] - 1]):
            value = mass[places[m] + k]
            for t in _reach(window, m, k):
                partial[m, t] += value * partial[m + 1, t + k]
    return log_factor + math.log(probability)


def draw_given_total(group: Pointer, draws: int, cells: int, logp: Pointer, steps: Pointer) -> None:
    """Turn the uniform numbers in `steps` into how far each member lies above its lower bound."""
    members, places = group[1], _places(group)
    mass = np.empty(places[members])
    for draw in range(draws):
        _tilt(group, places, advance(logp, draw * cells), mass)
        partial, _ = _running_totals(group, places, mass)
        left = group[0]
        for m in range(members - 1, -1, -1):
            rest, chosen = steps[draw * members + m] * partial[m + 1, left], 0
            for k in range(min(group[places[m] - 1], left + 1)):
                share = mass[places[m] + k] * partial[m, left - k]
                if share > 0 and rest >= 0:
                    rest, chosen = rest - share, k
            steps[draw * members + m] = chosen
            left -= chosen
