"""What the compiled likelihood reads and writes.

Cells are laid out as a row of *points*, cut into *blocks* that fit the processor's cache. A range
takes two neighbouring points, its edges, and shares them with the ranges next to it. An exact
value or a run of counts takes one. A cell's weight, log probability and scores sit at its first
point. A name `d_x` is a derivative with respect to x.
"""

from collections.abc import Callable

from bambi_binned.latent.passes import Points, Runs
from bambi_binned.native import Flags, Indices, Integers, RealMatrix, Reals, Record, python_only

# Each is the sign with which the log odds of the point mass enter a cell's probability.
AT_ZERO = 1.0
NOT_ZERO = -1.0
SUPPORT = 0.0


class Block(Record):
    """Some points whose cells are all evaluated by one method.

    Attributes:
        method: Finds the log probability and the scores of each cell under one component.
        first: The number of its first point.
        is_cell: Whether a cell begins at the point.
        position: Where the point lies on the family's axis.
        bound: With a learned axis, the number of that position in `Knots.position`.
        width: The length of the cell on the axis, which for counts is how many it holds.
        first_chance: For a run, where the weights of its counts begin in `Likelihood.chances`.
        part: As in `Cells`.
    """

    method: "Callable[[Likelihood, Block, Workspace, Component], None]"
    first: int
    size: int
    is_cell: Flags
    pattern: Indices
    position: Reals
    bound: Indices
    width: Reals
    trials: Reals
    first_chance: Indices
    part: Reals


class Component(Record):
    """One component's parameters and results at the points of a block.

    The arrays are views of rows in the workspace, so nothing is copied. A parameter that the
    family lacks is 0, and its score goes to a row that nobody reads.

    Attributes:
        points: Holds the shape parameters, and the shape's results.
        logp: Each cell's log probability, of which the `d_` arrays are the derivatives.
        d_upper: The derivative in the position of the cell's upper edge.
    """

    location: Reals
    log_scale: Reals
    scale_varies: bool
    inverse_scale: Reals
    points: Points
    runs: Runs
    logp: Reals
    d_location: Reals
    d_log_scale: Reals
    d_a: Reals
    d_b: Reals
    d_upper: Reals


class Member(Record):
    """A component's place in a mixture.

    Attributes:
        mu: The component's own mu: that of the one before it plus `gap`.
        fraction: Its share of itself and all earlier components.
        log_share: The log of its share of the whole mixture.
        responsibility: The probability that a cell came from it.
        scores: The component's scores in the family's parameters, mu first.
        rows: The rows of `Workspace.scores` to which those belong.
        gap_row: The row of its gap, and `share_row` that of its share.
    """

    component: Component
    mu: Reals
    gap: Reals
    fraction: Reals
    log_share: Reals
    responsibility: Reals
    scores: RealMatrix
    rows: Indices
    gap_row: int
    share_row: int


class MixtureSums(Record):
    """Over the components, for each point of a block."""

    largest: Reals
    total: Reals


class Knots(Record):
    """The knots of a learned axis, and the distinct positions that it moves.

    Attributes:
        stretch: For each position, the stretch between knots whose line applies to it.
        first_anchor: With `last_anchor`, the numbers of the knots that stay in place.
    """

    knots: Reals
    position: Reals
    stretch: Indices
    first_anchor: int
    last_anchor: int


class AxisState(Record):
    """The learned axis h for the present log slopes.

    Attributes:
        slope: h' on each stretch, and `log_slope` its log.
        knot_height: h at the knot that begins each stretch.
        height: h at each of `Knots.position`.
        position: h at each point of a block.
    """

    slope: Reals
    log_slope: Reals
    knot_height: Reals
    height: Reals
    position: Reals
    d_log_slope: Reals
    d_knot_height: Reals
    d_height: Reals


class Group(Record):
    """Hidden counts that a published total ties together. See `totals`.

    Attributes:
        remainder: What they must add up to above their lower bounds.
        first_candidate: For each member and one more, where its values begin in `candidates`.
        candidates: Where each value that a member can take has its log probability.
        lowest: For m = 0, 1, ..., the lowest sum of the first m members that can reach the total.
        first_sum: Where the sums from `lowest[m]` to the highest such sum begin in a flat array.
    """

    remainder: int
    first_candidate: Integers
    candidates: Integers
    lowest: Integers
    first_sum: Integers


class Convolution(Record):
    """Room for the largest group: the mass of each candidate, and of each running sum."""

    mass: Reals
    sums: Reals
    rest: Reals


class Workspace(Record):
    """What one thread reads and writes.

    The caller fills `eta[parameter, pattern]` and `log_slopes`, and reads `d_eta` and
    `d_log_slopes`. A parameter that does not vary uses only its first pattern in both.

    Attributes:
        weight: What each point, and then each group, counts for in the likelihood.
        logp: The log probability of each point's cell, and then of each group's total.
        score_weight: What each point's scores count for in the gradient. Only totals make it
            differ from `weight`.
        values: `[parameter, point]`, eta at the points of a block.
        scores: `[parameter, point]`, the derivatives of their log probabilities.
        component: The only component, or the first of the `members`.
        nodes: Room for the densities that one cell adds up, with their `node_weight`.
    """

    eta: RealMatrix
    log_slopes: Reals
    d_eta: RealMatrix
    d_log_slopes: Reals
    weight: Reals
    logp: Reals
    score_weight: Reals
    values: RealMatrix
    scores: RealMatrix
    component: Component
    members: tuple[Member, ...]
    mixture: MixtureSums
    nodes: Points
    node_weight: Reals
    axis: AxisState
    convolution: Convolution


class Likelihood(Record):
    """The data and the law, which threads share. Functions that are not needed are left out.

    Attributes:
        evaluate: `data.evaluate(data, work)` returns the log likelihood, and fills in its gradient.
        workspace: In Python, `data.workspace()` makes the arrays for one more thread.
        varies: For each parameter, whether it differs between patterns.
        chances: The probability that each count of a run is printed as its cell was.
        is_weighted: Whether any of those is not 1.
        gaps_vary: Whether any gap of a mixture varies, and `shares_vary` whether any share does.
        zero_row: The row of the point mass among the parameters, or -1.
    """

    evaluate: "Callable[[Likelihood, Workspace], float]"
    sweep: "Callable[[Likelihood, Workspace, bool], float]"
    blocks: tuple[Block, ...]
    varies: Flags
    # The shape.
    tails: Callable[[Points, int], None]
    densities: Callable[[Points, int], None]
    extend_runs: Callable[[Runs, int, int], None]
    sum_densities: "Callable[[Likelihood, Workspace, Component, int, int], None]"
    is_count: bool
    has_shape_parameters: bool
    chances: Reals
    is_weighted: bool
    # The mixture.
    mix: "Callable[[Likelihood, Block, Workspace], None]"
    gaps_vary: bool
    shares_vary: bool
    # The point mass.
    add_point_mass: "Callable[[Likelihood, Block, Workspace], None]"
    zero_row: int
    # The learned axis.
    knots: Knots
    is_learned: bool
    place_axis: Callable[[Knots, Workspace], None]
    add_axis_scores: Callable[[Knots, Block, Workspace], None]
    axis_gradient: Callable[[Knots, Workspace], None]
    # Published totals.
    groups: tuple[Group, ...]
    add_totals: "Callable[[Likelihood, Workspace], None]"
    workspace: Callable[[], Workspace] = python_only()
