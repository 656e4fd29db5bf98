"""The three ways to a cell's log probability and scores under one component.

Each is a few passes over a block that suit nearly every cell. The rare cells that they do not suit
are patched one by one afterwards.
"""

import math

from bambi_binned.latent.elementary import exp, log
from bambi_binned.latent.passes import Points
from bambi_binned.likelihood.patches import CANCELLATION, patch_range, patch_run
from bambi_binned.likelihood.records import Block, Component, Likelihood, Workspace
from bambi_binned.native import copy, entry, fill, helper, inline


@helper
def _standardise(data: Likelihood, block: Block, work: Workspace, part: Component) -> None:
    position = block.position
    if data.is_learned:
        position = work.axis.position
        for i in range(block.size):
            position[i] = work.axis.height[block.bound[i]]
    if part.scale_varies:
        for i in range(block.size):
            part.inverse_scale[i] = exp(-part.log_scale[i])
    else:
        fill(part.inverse_scale, block.size, math.exp(-part.log_scale[0]))
    for i in range(block.size):
        part.points.z[i] = (position[i] - part.location[i]) * part.inverse_scale[i]
    if data.is_count:
        copy(block.trials, part.points.trials, block.size)


@entry
def by_tails(data: Likelihood, block: Block, work: Workspace, part: Component) -> None:
    """A range is the difference of the tails at its edges."""
    _standardise(data, block, work, part)
    edges = part.points
    data.tails(edges, block.size)

    doubtful = 0
    for i in range(block.size - 1):
        probability = _difference(edges, i)
        part.logp[i] = probability
        doubtful += block.is_cell[i] & _is_doubtful(edges, i, probability)

    for i in range(block.size - 1):
        inverse = 1 / part.logp[i]
        lower = edges.density[i] * inverse
        upper = edges.density[i + 1] * inverse
        part.by_location[i] = (lower - upper) * part.inverse_scale[i]
        part.by_upper[i] = upper * part.inverse_scale[i]
        part.by_log_scale[i] = lower * _finite(edges.z[i]) - upper * _finite(edges.z[i + 1])
    if data.has_shape_parameters:
        for i in range(block.size - 1):
            inverse = 1 / part.logp[i]
            lower = edges.side[i] * inverse
            upper = edges.side[i + 1] * inverse
            part.by_a[i] = lower * edges.by_a[i] - upper * edges.by_a[i + 1]
            part.by_b[i] = lower * edges.by_b[i] - upper * edges.by_b[i + 1]
    for i in range(block.size - 1):
        part.logp[i] = log(part.logp[i])

    for i in range(block.size - 1 if doubtful else 0):
        if block.is_cell[i] and _is_doubtful(edges, i, _difference(edges, i)):
            patch_range(data, block, work, part, i)


@inline
def _difference(edges: Points, i: int) -> float:
    """The probability between edges i and i + 1. If their tails face apart, it is what is left."""
    apart = (edges.side[i + 1] - edges.side[i]) / 2
    return apart + (
        edges.side[i] * edges.probability[i] - edges.side[i + 1] * edges.probability[i + 1]
    )


@inline
def _is_doubtful(edges: Points, i: int, probability: float) -> bool:
    is_scaled = (edges.log_factor[i] != 0) | (edges.log_factor[i + 1] != 0)
    return is_scaled | (
        probability <= CANCELLATION * (edges.probability[i] + edges.probability[i + 1])
    )


@inline
def _finite(z: float) -> float:
    """An infinite edge stays put whatever the scale."""
    return z if abs(z) < math.inf else 0.0


@entry
def by_density(data: Likelihood, block: Block, work: Workspace, part: Component) -> None:
    """An exact value, or a single count."""
    _standardise(data, block, work, part)
    points = part.points
    data.densities(points, block.size)
    for i in range(block.size):
        part.logp[i] = points.log_density[i] - part.log_scale[i]
        part.by_location[i] = -points.by_z[i] * part.inverse_scale[i]
        part.by_log_scale[i] = -points.by_z[i] * points.z[i] - 1
    copy(points.by_a, part.by_a, block.size)
    copy(points.by_b, part.by_b, block.size)
    for i in range(block.size if data.is_learned else 0):
        part.logp[i] += work.axis.log_slope[data.knots.stretch[block.bound[i]]]


@entry
def by_recurrence(data: Likelihood, block: Block, work: Workspace, part: Component) -> None:
    """A run of counts follows from its first by the ratios of neighbours. Long runs come first."""
    points = part.points
    runs = part.runs
    copy(block.position, points.z, block.size)
    copy(block.trials, points.trials, block.size)
    data.densities(points, block.size)
    for i in range(block.size):
        runs.exp_a[i] = exp(points.a[i])
        runs.exp_b[i] = exp(points.b[i])
    fill(runs.by_a, block.size, 0.0)
    fill(runs.by_b, block.size, 0.0)
    fill(runs.chance, block.size, 1.0)

    begun = 0
    for step in range(int(block.width[0]) - 1, -1, -1):
        for i in range(begun if data.is_weighted else 0):
            runs.chance[i] = data.chances[block.first_chance[i] + step]
        data.extend_runs(runs, begun, step)
        while begun < block.size and block.width[begun] > step:
            runs.total[begun] = data.chances[block.first_chance[begun] + step]
            begun += 1

    doubtful = 0
    for i in range(block.size):
        inverse = 1 / runs.total[i]
        part.logp[i] = points.log_density[i] + log(runs.total[i])
        part.by_a[i] = points.by_a[i] + runs.by_a[i] * inverse
        part.by_b[i] = points.by_b[i] + runs.by_b[i] * inverse
        doubtful += not _is_in_range(runs.total[i])
    for i in range(block.size if doubtful else 0):
        if not _is_in_range(runs.total[i]):
            patch_run(data, block, work, part, i)


@inline
def _is_in_range(total: float) -> bool:
    return (total > 1e-250) & (total < 1e250)
