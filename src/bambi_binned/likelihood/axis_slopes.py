"""The learned axis in compiled code: from log slopes to heights, and derivatives back.

`latent.learned_axis` defines h, and is the twin against which this is tested.
"""

import math

from bambi_binned.likelihood.records import Block, Knots, Workspace
from bambi_binned.native import entry, fill


@entry
def place_axis(data: Knots, work: Workspace) -> None:
    """Find h at every distinct position, and clear the sums of derivatives."""
    axis = work.axis
    knots = data.knots
    stretches = len(work.log_slopes)
    first, last = data.first_anchor, data.last_anchor
    largest = -math.inf
    for k in range(stretches):
        largest = max(largest, work.log_slopes[k])
    axis.knot_height[0] = 0.0
    for k in range(stretches):
        axis.slope[k] = math.exp(work.log_slopes[k] - largest)
        axis.knot_height[k + 1] = axis.knot_height[k] + axis.slope[k] * (knots[k + 1] - knots[k])
    origin = axis.knot_height[first]
    factor = (knots[last] - knots[first]) / (axis.knot_height[last] - origin)
    shift = math.log(factor) - largest

    for k in range(stretches):
        axis.slope[k] *= factor
        axis.log_slope[k] = work.log_slopes[k] + shift
        axis.knot_height[k] = knots[first] + factor * (axis.knot_height[k] - origin)
    for bound in range(len(data.position)):
        k = data.stretch[bound]
        axis.height[bound] = axis.knot_height[k] + axis.slope[k] * (data.position[bound] - knots[k])

    fill(axis.d_height, len(data.position), 0.0)
    fill(axis.d_log_slope, stretches, 0.0)
    fill(axis.d_knot_height, stretches + 1, 0.0)


@entry
def add_axis_scores(data: Knots, block: Block, work: Workspace) -> None:
    """Moving both edges of a cell is the same as moving the location the other way."""
    axis = work.axis
    part = work.component
    weight = work.score_weight[block.first :]
    for i in range(block.size):
        if weight[i] == 0:
            continue
        d_lower = -part.d_location[i]
        if block.width[i] == 0:
            axis.d_log_slope[data.stretch[block.bound[i]]] += weight[i]
        else:
            axis.d_height[block.bound[i + 1]] += weight[i] * part.d_upper[i]
            d_lower -= part.d_upper[i]
        axis.d_height[block.bound[i]] += weight[i] * d_lower


@entry
def axis_gradient(data: Knots, work: Workspace) -> None:
    """Go back through `place_axis`."""
    axis = work.axis
    knots = data.knots
    stretches = len(work.log_slopes)
    first, last = data.first_anchor, data.last_anchor
    for bound in range(len(data.position)):
        k = data.stretch[bound]
        beyond = data.position[bound] - knots[k]
        if math.isfinite(beyond):
            axis.d_knot_height[k] += axis.d_height[bound]
            axis.d_knot_height[first] -= axis.d_height[bound]
            axis.d_log_slope[k] += axis.d_height[bound] * axis.slope[k] * beyond

    d_later_knots = 0.0
    d_shift = 0.0
    for k in range(stretches - 1, -1, -1):
        axis.d_log_slope[k] += d_later_knots * axis.slope[k] * (knots[k + 1] - knots[k])
        d_later_knots += axis.d_knot_height[k]
        d_shift += axis.d_log_slope[k]
    for k in range(stretches):
        share = axis.slope[k] * (knots[k + 1] - knots[k]) / (knots[last] - knots[first])
        work.d_log_slopes[k] = axis.d_log_slope[k] - (d_shift * share if first <= k < last else 0.0)
