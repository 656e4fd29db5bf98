"""The three ways to a cell's log probability and scores under one component.

Each is a few passes over a block that suit nearly every cell. The rare cells that they do not suit
are patched one by one afterwards.
"""

import math

from bambi_binned.latent.elementary import exp, log
from bambi_binned.latent.passes import Points
from bambi_binned.likelihood.records import Block, Component, Likelihood, Workspace
from bambi_binned.native import copy, entry, fill, helper, inline

_CANCELLATION = 1e-4
"""A difference this much smaller than its terms has lost too many digits."""

QUADRATURE_NODES = 3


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
def from_tails(data: Likelihood, block: Block, work: Workspace, part: Component) -> None:
    """A range is the difference of the tails at its edges."""
    _standardise(data, block, work, part)
    edges = part.points
    data.tails(edges, block.size)

    inexact = 0
    for i in range(block.size - 1):
        probability = _difference(edges, i)
        part.logp[i] = probability
        inexact += block.is_cell[i] & _is_inexact(edges, i, probability)

    for i in range(block.size - 1):
        inverse = 1 / part.logp[i]
        lower = edges.density[i] * inverse
        upper = edges.density[i + 1] * inverse
        part.d_location[i] = (lower - upper) * part.inverse_scale[i]
        part.d_upper[i] = upper * part.inverse_scale[i]
        part.d_log_scale[i] = lower * _finite(edges.z[i]) - upper * _finite(edges.z[i + 1])
    if data.has_shape_parameters:
        for i in range(block.size - 1):
            inverse = 1 / part.logp[i]
            lower = edges.side[i] * inverse
            upper = edges.side[i + 1] * inverse
            part.d_a[i] = lower * edges.d_a[i] - upper * edges.d_a[i + 1]
            part.d_b[i] = lower * edges.d_b[i] - upper * edges.d_b[i + 1]
    for i in range(block.size - 1):
        part.logp[i] = log(part.logp[i])

    for i in range(block.size - 1 if inexact else 0):
        if block.is_cell[i] and _is_inexact(edges, i, _difference(edges, i)):
            _patch_range(data, block, work, part, i)


@inline
def _difference(edges: Points, i: int) -> float:
    """The probability between edges i and i + 1. If their tails face apart, it is what is left."""
    apart = (edges.side[i + 1] - edges.side[i]) / 2
    return apart + (
        edges.side[i] * edges.probability[i] - edges.side[i + 1] * edges.probability[i + 1]
    )


@inline
def _is_inexact(edges: Points, i: int, probability: float) -> bool:
    is_scaled = (edges.log_factor[i] != 0) | (edges.log_factor[i + 1] != 0)
    return is_scaled | (
        probability <= _CANCELLATION * (edges.probability[i] + edges.probability[i + 1])
    )


@inline
def _finite(z: float) -> float:
    """An infinite edge stays put whatever the scale."""
    return z if abs(z) < math.inf else 0.0


@entry
def from_density(data: Likelihood, block: Block, work: Workspace, part: Component) -> None:
    """An exact value, or a single count."""
    _standardise(data, block, work, part)
    points = part.points
    data.densities(points, block.size)
    for i in range(block.size):
        part.logp[i] = points.log_density[i] - part.log_scale[i]
        part.d_location[i] = -points.d_z[i] * part.inverse_scale[i]
        part.d_log_scale[i] = -points.d_z[i] * points.z[i] - 1
    copy(points.d_a, part.d_a, block.size)
    copy(points.d_b, part.d_b, block.size)
    for i in range(block.size if data.is_learned else 0):
        part.logp[i] += work.axis.log_slope[data.knots.stretch[block.bound[i]]]


@entry
def from_recurrence(data: Likelihood, block: Block, work: Workspace, part: Component) -> None:
    """A run of counts follows from its first by the ratios of neighbours. Long runs come first."""
    points = part.points
    runs = part.runs
    copy(block.position, points.z, block.size)
    copy(block.trials, points.trials, block.size)
    data.densities(points, block.size)
    for i in range(block.size):
        runs.exp_a[i] = exp(points.a[i])
        runs.exp_b[i] = exp(points.b[i])
    fill(runs.d_a, block.size, 0.0)
    fill(runs.d_b, block.size, 0.0)
    fill(runs.chance, block.size, 1.0)

    begun = 0
    for step in range(int(block.width[0]) - 1, -1, -1):
        for i in range(begun if data.is_weighted else 0):
            runs.chance[i] = data.chances[block.first_chance[i] + step]
        data.extend_runs(runs, begun, step)
        while begun < block.size and block.width[begun] > step:
            runs.total[begun] = data.chances[block.first_chance[begun] + step]
            begun += 1

    inexact = 0
    for i in range(block.size):
        inverse = 1 / runs.total[i]
        part.logp[i] = points.log_density[i] + log(runs.total[i])
        part.d_a[i] = points.d_a[i] + runs.d_a[i] * inverse
        part.d_b[i] = points.d_b[i] + runs.d_b[i] * inverse
        inexact += not _is_in_range(runs.total[i])
    for i in range(block.size if inexact else 0):
        if not _is_in_range(runs.total[i]):
            _patch_run(data, block, work, part, i)


@inline
def _is_in_range(total: float) -> bool:
    return (total > 1e-250) & (total < 1e250)


@helper
def _patch_range(data: Likelihood, block: Block, work: Workspace, part: Component, i: int) -> None:
    """Subtract the tails again, this time relative to the larger factor."""
    edges = part.points
    apart = (edges.side[i + 1] - edges.side[i]) / 2
    log_factor = 0.0 if apart else -math.inf
    for edge in range(i, i + 2):
        if edges.probability[edge] != 0 and not apart:
            log_factor = max(log_factor, edges.log_factor[edge])

    probability = apart
    terms = d_z = d_log_scale = d_a = d_b = d_upper = 0.0
    for edge in range(i, i + 2):
        if edges.probability[edge] == 0 or edges.log_factor[edge] == -math.inf:
            continue
        factor = math.exp(edges.log_factor[edge] - log_factor)
        terms += factor * edges.probability[edge]
        if edge > i:
            d_upper = factor * edges.density[edge]
            factor = -factor
        d_z += factor * edges.density[edge]
        d_log_scale += factor * edges.density[edge] * edges.z[edge]
        probability += factor * edges.side[edge] * edges.probability[edge]
        d_a += factor * edges.side[edge] * edges.d_a[edge]
        d_b += factor * edges.side[edge] * edges.d_b[edge]
    part.logp[i] = log_factor + math.log(probability)
    part.d_location[i] = d_z * part.inverse_scale[i] / probability
    part.d_upper[i] = d_upper * part.inverse_scale[i] / probability
    part.d_log_scale[i] = d_log_scale / probability
    part.d_a[i] = d_a / probability
    part.d_b[i] = d_b / probability

    width = block.width[i]
    if data.is_learned:
        stretch = data.knots.stretch[block.bound[i]]
        is_straight = stretch == data.knots.stretch[block.bound[i + 1]]
        moved = work.axis.position[i + 1] - work.axis.position[i]
        width = width * work.axis.slope[stretch] if is_straight else moved
    width *= part.inverse_scale[i]
    # A heavy tail is smooth over a stretch that grows with the distance from its end.
    room = abs(edges.z[i])
    if edges.trials[i] - edges.z[i + 1] < room:
        room = edges.trials[i] - edges.z[i + 1]
    if probability <= _CANCELLATION * terms and width < 0.05 * max(1.0, room):
        # Gauss's rule with three nodes, for an interval or for a row of whole numbers.
        step = 1.0 if data.is_count else 0.0
        middle = edges.z[i] + (width - step) / 2
        reach = math.sqrt(3 - 7 * (step / width) ** 2) * width / math.sqrt(20)
        outer = width * 5 * (1 - (step / width) ** 2) / (18 - 42 * (step / width) ** 2)
        for node in range(QUADRATURE_NODES):
            work.nodes.z[node] = middle + (node - 1) * reach
            work.node_weight[node] = width - 2 * outer if node == 1 else outer
        data.sum_densities(data, work, part, i, QUADRATURE_NODES)
        part.d_upper[i] = math.exp(edges.log_factor[i + 1] - part.logp[i])
        part.d_upper[i] *= edges.density[i + 1] * part.inverse_scale[i]


@helper
def _patch_run(data: Likelihood, block: Block, work: Workspace, part: Component, i: int) -> None:
    """Add up a run whose counts differ in probability by more than a float can hold."""
    length = int(block.width[i])
    for step in range(length):
        work.nodes.z[step] = block.position[i] + step
        work.node_weight[step] = data.chances[block.first_chance[i] + step]
    data.sum_densities(data, work, part, i, length)


@entry
def sum_densities(data: Likelihood, work: Workspace, part: Component, i: int, size: int) -> None:
    """Make cell i the weighted sum of the densities at the first `size` nodes."""
    nodes = work.nodes
    for node in range(size):
        nodes.a[node] = part.points.a[i]
        nodes.b[node] = part.points.b[i]
        nodes.trials[node] = part.points.trials[i]
    data.densities(nodes, size)
    largest = -math.inf
    for node in range(size):
        if work.node_weight[node] > 0:
            largest = max(largest, nodes.log_density[node])

    total = d_z = d_log_scale = d_a = d_b = 0.0
    for node in range(size):
        if work.node_weight[node] == 0 or nodes.log_density[node] == -math.inf:
            continue
        term = work.node_weight[node] * math.exp(nodes.log_density[node] - largest)
        total += term
        d_z += term * nodes.d_z[node]
        d_log_scale -= term * (nodes.d_z[node] * nodes.z[node] + 1)
        d_a += term * nodes.d_a[node]
        d_b += term * nodes.d_b[node]
    part.logp[i] = largest + math.log(total)
    part.d_location[i] = -d_z * part.inverse_scale[i] / total
    part.d_log_scale[i] = d_log_scale / total
    part.d_a[i] = d_a / total
    part.d_b[i] = d_b / total
