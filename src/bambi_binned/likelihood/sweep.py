"""The compiled likelihood from the top: one sweep over the blocks, and the sums after it."""

from bambi_binned.latent.elementary import expit, softplus
from bambi_binned.likelihood.records import SUPPORT, Block, Likelihood, Workspace
from bambi_binned.native import (
    Indices,
    Integers,
    RealCube,
    RealMatrix,
    Reals,
    Record,
    copy,
    entry,
    fill,
    helper,
    summing,
)


@entry
def evaluate(data: Likelihood, work: Workspace) -> float:
    """The log likelihood. Its gradient is left in the workspace."""
    if len(data.groups):
        data.sweep(data, work, False)
        data.add_totals(data, work)
    total = data.sweep(data, work, True)
    for group in range(len(work.logp) - len(data.groups), len(work.logp)):
        if work.weight[group] != 0:
            total += work.weight[group] * work.logp[group]
    return total


@entry
def sweep(data: Likelihood, work: Workspace, with_gradient: bool) -> float:
    """Find the log probability of every cell, and return their weighted sum."""
    total = 0.0
    parameters, patterns = work.eta.shape
    for row in range(parameters if with_gradient else 0):
        fill(work.d_eta[row], patterns if data.varies[row] else min(patterns, 1), 0.0)
    if data.is_learned:
        data.place_axis(data.knots, work)

    for number in range(len(data.blocks)):
        block = data.blocks[number]
        for row in range(parameters):
            if data.varies[row]:
                _gather(work.eta[row], block.pattern, work.values[row])
            elif number == 0:
                fill(work.values[row], work.values.shape[1], work.eta[row, 0])

        if len(work.members):
            data.mix(data, block, work)
        else:
            block.method(data, block, work, work.component)
        if data.zero_row >= 0:
            data.add_point_mass(data, block, work)
        total += _weighted_sum(work.weight[block.first :], work.component.logp, block.size)
        copy(work.component.logp, work.logp[block.first :], block.size)
        if not with_gradient:
            continue

        weight = work.score_weight[block.first :]
        for row in range(parameters):
            if data.varies[row]:
                _scatter(weight, work.scores[row], block.pattern, work.d_eta[row])
            else:
                work.d_eta[row, 0] += _weighted_sum(weight, work.scores[row], block.size)
        if data.is_learned:
            data.add_axis_scores(data.knots, block, work)

    if data.is_learned and with_gradient:
        data.axis_gradient(data.knots, work)
    return total


@helper
def _gather(source: Reals, index: Indices, target: Reals) -> None:
    for i in range(len(index)):
        target[i] = source[index[i]]


@helper
def _scatter(weight: Reals, values: Reals, index: Indices, totals: Reals) -> None:
    for i in range(len(index)):
        if weight[i] != 0:
            totals[index[i]] += weight[i] * values[i]


@summing
def _weighted_sum(weight: Reals, values: Reals, size: int) -> float:
    """A value with no weight may be anything, even NaN."""
    total = 0.0
    for i in range(size):
        term = weight[i] * values[i]
        total += term if weight[i] != 0 else 0.0
    return total


@entry
def add_point_mass(data: Likelihood, block: Block, work: Workspace) -> None:
    """Multiply each cell by the share of zeros, or by the share of the rest."""
    log_odds = work.values[data.zero_row]
    score = work.scores[data.zero_row]
    logp = work.component.logp
    for i in range(block.size):
        sign = block.part[i]
        log_share = -softplus(-sign * log_odds[i])
        logp[i] += 0.0 if sign == SUPPORT else log_share
        score[i] = sign * expit(-sign * log_odds[i])


class Draws(Record):
    """Many sets of parameters and their results, laid out as NumPy code has them.

    Attributes:
        eta: `[draw, pattern, parameter]`, and likewise `d_eta` unless it is empty.
        place: Where each unit is in `Workspace.logp`.
        logp: `[draw, unit]`.
    """

    eta: RealCube
    log_slopes: RealMatrix
    place: Integers
    logp: RealMatrix
    d_eta: RealCube
    d_log_slopes: RealMatrix


@entry
def evaluate_draws(data: Likelihood, work: Workspace, draws: Draws) -> None:
    parameters, patterns = work.eta.shape
    with_gradient = len(draws.d_eta) > 0
    for draw in range(len(draws.eta)):
        for row in range(parameters):
            for pattern in range(patterns):
                work.eta[row, pattern] = draws.eta[draw, pattern, row]
        copy(draws.log_slopes[draw], work.log_slopes, len(work.log_slopes))
        if with_gradient:
            data.evaluate(data, work)
            for row in range(parameters):
                for pattern in range(patterns):
                    draws.d_eta[draw, pattern, row] = work.d_eta[row, pattern]
            copy(work.d_log_slopes, draws.d_log_slopes[draw], len(work.log_slopes))
        else:
            data.sweep(data, work, False)
            if len(data.groups):
                data.add_totals(data, work)
        for unit in range(len(draws.place)):
            draws.logp[draw, unit] = work.logp[draws.place[unit]]
