"""The compiled likelihood: log probabilities of cells, and the gradient of their weighted sum.

A *pattern* is one set of parameter values, `eta[pattern, parameter]`, on the link scale. Its
*cells* are the rows `start[pattern]` to `start[pattern + 1]` of a table whose columns are lower
bound, upper bound, width and kind, on the family's axis. Neighbouring cells share the work at
their common edge. `Law.layout` says which parameter plays which part.
"""

import math
from typing import Any

from numba import types

from bambi_binned.latent.native import (
    INTEGERS,
    REALS,
    Pointer,
    advance,
    caller,
    compiled,
    helper,
    stack,
)
from bambi_binned.latent.shape import call_shape, refresh, tail_at

MOST_COMPONENTS = 6

# Kinds of cell. A range of width 0 is an exact value. A randomly rounded count keeps its
# published value in place of the width. The support is the range that truncation divides by.
RANGE, ZERO, SUPPORT, RANDOMLY_ROUNDED = 0.0, 1.0, 2.0, 3.0

# The head of a layout. Each component then has the columns of its four roles, gap and share.
PREPARE, TAIL, DENSITY, PARAMETERS, COMPONENTS, IS_COUNT, BASE, MU_ROLE, ZERO_COLUMN, HEAD = range(
    10
)
_GAP, _SHARE, _PER_COMPONENT = 4, 5, 6

# The scratch space of a component. Its result is c, then p and its four derivatives over exp(c).
_CONSTANTS, _EDGES, _RESULT, _SUMS = 0, 12, 26, 32
_LOCATION, _LOG_SCALE, _INVERSE_SCALE, _STEP, _FRACTION, _WEIGHT, _CLAIM, _STATE = range(36, 44)

_SHORT_RANGE = 12
_GAUSS_NODES = (0.06943184420297371, 0.33000947820757187, 0.6699905217924281, 0.9305681557970263)
_GAUSS_WEIGHTS = (0.17392742256872692, 0.3260725774312731, 0.3260725774312731, 0.17392742256872692)

# layout, draws, patterns, start, cells, eta, weight, then the results: logp and gradient.
SIGNATURE = types.float64(INTEGERS, types.int64, types.int64, INTEGERS, *[REALS] * 5)
call_kernel = caller(SIGNATURE)


def kernel() -> Any:
    return compiled(_kernel, SIGNATURE)


@helper
def _sum_density(layout: Pointer, state: Pointer, cell: Pointer) -> None:
    """An exact value, a short range of counts, or a bin so narrow that its tails cancel."""
    result, node = advance(state, _RESULT), stack(4)
    inverse_scale = state[_INVERSE_SCALE]
    first, width = (cell[0] - state[_LOCATION]) * inverse_scale, cell[2] * inverse_scale
    nodes = 1 if width == 0 else 4
    if layout[IS_COUNT]:
        first = max(first, 0.0)
        nodes = int(cell[1] - first)
    result[0] = -math.inf
    for j in range(1, 6):
        result[j] = 0.0
    for i in range(nodes):
        if layout[IS_COUNT]:
            z, weight = first + i, 1.0
            if cell[3] == RANDOMLY_ROUNDED:
                weight -= abs(z - cell[2]) / layout[BASE]
        elif nodes == 1:
            z, weight = first, inverse_scale
        else:
            z, weight = first + width * _GAUSS_NODES[i], width * _GAUSS_WEIGHTS[i]
        call_shape(layout[DENSITY], (z, state, node))
        if node[0] == -math.inf:
            continue
        if node[0] > result[0]:
            shrink = math.exp(result[0] - node[0]) if i else 0.0
            result[0] = node[0]
            for j in range(1, 6):
                result[j] *= shrink
        else:
            weight *= math.exp(node[0] - result[0])
        result[1] += weight
        result[2] -= weight * node[1] * inverse_scale
        result[3] -= weight * (node[1] * z + 1)
        result[4] += weight * node[2]
        result[5] += weight * node[3]


def _kernel(
    layout: Pointer,
    draws: int,
    patterns: int,
    start: Pointer,
    cells: Pointer,
    all_eta: Pointer,
    weights: Pointer,
    logp: Pointer,
    all_gradient: Pointer,
) -> float:
    size, components, zero_column = layout[PARAMETERS], layout[COMPONENTS], layout[ZERO_COLUMN]
    states, roles = stack(258), stack(4)
    for c in range(components):
        states[c * _STATE + _CONSTANTS] = states[c * _STATE + _LOG_SCALE] = math.nan
    total, log_zero, log_rest, zero_share = 0.0, 0.0, 0.0, 0.0

    for draw in range(draws):
        for pattern in range(patterns):
            place = (draw * patterns + pattern) * size
            eta, gradient = advance(all_eta, place), advance(all_gradient, place)
            for j in range(size):
                gradient[j] = 0.0
            if zero_column >= 0:
                odds = eta[zero_column]
                log_sum = math.log1p(math.exp(-abs(odds)))
                log_zero, log_rest = min(odds, 0.0) - log_sum, min(-odds, 0.0) - log_sum
                zero_share = math.exp(log_zero)

            shift = 0.0
            for c in range(components):
                state = advance(states, c * _STATE)
                columns = advance(layout, HEAD + c * _PER_COMPONENT)
                for j in range(4):
                    roles[j] = eta[columns[j]] if columns[j] >= 0 else 0.0
                    state[_SUMS + j] = 0.0
                state[_WEIGHT], state[_CLAIM] = 1.0, 0.0
                if c:
                    state[_STEP] = math.exp(eta[columns[_GAP]])
                    shift += state[_STEP]
                    roles[layout[MU_ROLE]] += shift
                    odds = math.exp(eta[columns[_SHARE]])
                    state[_WEIGHT] = state[_FRACTION] = 1 / (1 + 1 / odds)
                    for earlier in range(c):
                        states[earlier * _STATE + _WEIGHT] /= 1 + odds
                state[_LOCATION] = roles[0]
                if roles[1] != state[_LOG_SCALE]:
                    state[_LOG_SCALE], state[_INVERSE_SCALE] = roles[1], math.exp(-roles[1])
                refresh(layout[PREPARE], state, roles[2], roles[3])

            # `flip` says which of a component's two edge slots holds the latest upper edge.
            latest, flip = math.nan, 0
            for index in range(start[pattern], start[pattern + 1]):
                cell, weight = advance(cells, 4 * index), weights[index]
                if cell[3] == ZERO:
                    logp[draw * start[patterns] + index] = log_zero
                    total += weight * log_zero
                    gradient[zero_column] += weight * (1 - zero_share)
                    continue
                by_density = cell[2] == 0 or cell[3] == RANDOMLY_ROUNDED
                by_density |= layout[IS_COUNT] != 0 and cell[2] <= _SHORT_RANGE
                largest = -math.inf
                for c in range(components):
                    state = advance(states, c * _STATE)
                    result = advance(state, _RESULT)
                    if by_density or not _subtract_tails(layout, state, cell, latest, flip):
                        _sum_density(layout, state, cell)
                    largest = max(largest, result[0])
                if not by_density:
                    latest, flip = cell[1], 7 - flip

                probability = 0.0
                for c in range(components):
                    state = advance(states, c * _STATE)
                    scale = state[_RESULT]
                    # From here on the first slot of a result is its factor in the mixture.
                    factor = 1.0 if scale == largest else math.exp(scale - largest)
                    state[_RESULT] = factor * state[_WEIGHT]
                    probability += state[_RESULT] * state[_RESULT + 1]
                value = largest + math.log(probability)
                if zero_column >= 0 and cell[3] != SUPPORT:
                    value += log_rest
                    gradient[zero_column] -= weight * zero_share
                logp[draw * start[patterns] + index] = value
                if weight == 0:
                    continue
                total += weight * value
                weight /= probability
                for c in range(components):
                    state = advance(states, c * _STATE)
                    factor = weight * state[_RESULT]
                    if factor != 0:
                        state[_CLAIM] += factor * state[_RESULT + 1]
                        for j in range(4):
                            state[_SUMS + j] += factor * state[_RESULT + 2 + j]

            claimed = 0.0
            for c in range(components):
                state = advance(states, c * _STATE)
                columns = advance(layout, HEAD + c * _PER_COMPONENT)
                for j in range(4):
                    if columns[j] >= 0:
                        gradient[columns[j]] += state[_SUMS + j]
                claimed += state[_CLAIM]
                if c:
                    gradient[columns[_SHARE]] += state[_CLAIM] - claimed * state[_FRACTION]
                    for later in range(c, components):
                        slope = states[later * _STATE + _SUMS + layout[MU_ROLE]]
                        gradient[columns[_GAP]] += state[_STEP] * slope
    return total


@helper
def _subtract_tails(
    layout: Pointer, state: Pointer, cell: Pointer, latest: float, flip: int
) -> bool:
    """A range as the difference of its tails. False if that difference has lost its digits."""
    lower, upper = advance(state, _EDGES + flip), advance(state, _EDGES + 7 - flip)
    result, inverse_scale = advance(state, _RESULT), state[_INVERSE_SCALE]
    for end in range(1 if cell[0] == latest else 0, 2):
        edge = upper if end else lower
        z = (cell[end] - state[_LOCATION]) * inverse_scale
        tail_at(layout[TAIL], z, state, edge)
        edge[6] = 0.0 if math.isinf(z) else z

    straddles = lower[0] != upper[0]
    result[0] = scale = 0.0 if straddles else max(lower[1], upper[1])
    probability, dlocation, dscale, da, db = 1.0 if straddles else 0.0, 0.0, 0.0, 0.0, 0.0
    for end in range(2):
        edge = upper if end else lower
        if edge[1] == -math.inf:
            continue
        factor = -1.0 if end else 1.0
        if edge[1] != scale:
            factor *= math.exp(edge[1] - scale)
        dlocation += factor * edge[3]
        dscale += factor * edge[3] * edge[6]
        factor *= edge[0]
        probability += factor * edge[2]
        da += factor * edge[4]
        db += factor * edge[5]
    result[1], result[2], result[3] = probability, dlocation * inverse_scale, dscale
    result[4], result[5] = da, db
    larger = 1.0 if straddles else (lower[2] if lower[1] == scale else upper[2])
    # A heavy tail is smooth over a stretch that grows with the distance from the centre.
    is_narrow = cell[2] * inverse_scale < 0.05 * max(1.0, abs(lower[6]))
    return not (probability < 1e-4 * larger and is_narrow)
