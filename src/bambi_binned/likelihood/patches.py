"""Cells that are too far out or too narrow for the passes over a block."""

import math

from bambi_binned.likelihood.records import Block, Component, Likelihood, Workspace
from bambi_binned.native import entry, helper

CANCELLATION = 1e-4
"""A difference this much smaller than its terms has lost too many digits."""

QUADRATURE_NODES = 3


@helper
def patch_range(data: Likelihood, block: Block, work: Workspace, part: Component, i: int) -> None:
    """Subtract the tails again, this time relative to the larger factor."""
    edges = part.points
    apart = (edges.side[i + 1] - edges.side[i]) / 2
    log_factor = 0.0 if apart else -math.inf
    for edge in range(i, i + 2):
        if edges.probability[edge] != 0 and not apart:
            log_factor = max(log_factor, edges.log_factor[edge])

    probability = apart
    terms = by_z = by_log_scale = by_a = by_b = by_upper = 0.0
    for edge in range(i, i + 2):
        if edges.probability[edge] == 0 or edges.log_factor[edge] == -math.inf:
            continue
        factor = math.exp(edges.log_factor[edge] - log_factor)
        terms += factor * edges.probability[edge]
        if edge > i:
            by_upper = factor * edges.density[edge]
            factor = -factor
        by_z += factor * edges.density[edge]
        by_log_scale += factor * edges.density[edge] * edges.z[edge]
        probability += factor * edges.side[edge] * edges.probability[edge]
        by_a += factor * edges.side[edge] * edges.by_a[edge]
        by_b += factor * edges.side[edge] * edges.by_b[edge]
    part.logp[i] = log_factor + math.log(probability)
    part.by_location[i] = by_z * part.inverse_scale[i] / probability
    part.by_upper[i] = by_upper * part.inverse_scale[i] / probability
    part.by_log_scale[i] = by_log_scale / probability
    part.by_a[i] = by_a / probability
    part.by_b[i] = by_b / probability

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
    if probability <= CANCELLATION * terms and width < 0.05 * max(1.0, room):
        # Gauss's rule with three nodes, for an interval or for a row of whole numbers.
        step = 1.0 if data.is_count else 0.0
        middle = edges.z[i] + (width - step) / 2
        reach = math.sqrt(3 - 7 * (step / width) ** 2) * width / math.sqrt(20)
        outer = width * 5 * (1 - (step / width) ** 2) / (18 - 42 * (step / width) ** 2)
        for node in range(QUADRATURE_NODES):
            work.nodes.z[node] = middle + (node - 1) * reach
            work.node_weight[node] = width - 2 * outer if node == 1 else outer
        data.sum_densities(data, work, part, i, QUADRATURE_NODES)
        part.by_upper[i] = math.exp(edges.log_factor[i + 1] - part.logp[i])
        part.by_upper[i] *= edges.density[i + 1] * part.inverse_scale[i]


@helper
def patch_run(data: Likelihood, block: Block, work: Workspace, part: Component, i: int) -> None:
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

    total = by_z = by_log_scale = by_a = by_b = 0.0
    for node in range(size):
        if work.node_weight[node] == 0 or nodes.log_density[node] == -math.inf:
            continue
        term = work.node_weight[node] * math.exp(nodes.log_density[node] - largest)
        total += term
        by_z += term * nodes.by_z[node]
        by_log_scale -= term * (nodes.by_z[node] * nodes.z[node] + 1)
        by_a += term * nodes.by_a[node]
        by_b += term * nodes.by_b[node]
    part.logp[i] = largest + math.log(total)
    part.by_location[i] = -by_z * part.inverse_scale[i] / total
    part.by_log_scale[i] = by_log_scale / total
    part.by_a[i] = by_a / total
    part.by_b[i] = by_b / total
