"""Compiled loops over the segments of a grid. `tabulation` prepares their arrays."""

import math
from typing import Any

import numpy as np

from bambi_binned.estimates.noise import scrambled
from bambi_binned.latent.distribution import Distribution
from bambi_binned.latent.elementary import exp, expit, log
from bambi_binned.latent.shapes.normal import mills_ratio
from bambi_binned.latent.shapes.sinh_arcsinh import normal_score
from bambi_binned.latent.special import LOG_ROOT_TWO_PI
from bambi_binned.native import (
    Integers,
    RealCube,
    RealMatrix,
    Reals,
    Record,
    add_multiple,
    entry,
    helper,
    inline,
    sum_of,
)

_FARTHEST_SCORE = 40.0
"""Beyond it a normal's tail is 0 in a float."""

_OWN_TAIL = 0.4
"""The power to which a row keeps the length of its own tail, relative to everyone's."""

_MOST_LOG_RATIO = 0.8
"""Of a row's tail to everyone's, however far out its predictors lie."""

_DEEPEST_IN_TAIL = 3.0
"""In sds. The answers cannot show that a row lies any further beyond an outer knot."""

_NEARLY_NORMAL = 6.0
"""The variance from which a binomial count is drawn as a rounded normal."""


def mean_excess(z: Any) -> Any:
    """Within 4% of that of a standard normal over z, and far quicker."""
    size = np.abs(z)
    inwards = (size - z) / 2
    return inwards + 2 / (size + np.sqrt(size * size + 2 * np.pi)) / (1 + inwards * inwards)


_mean_excess = inline(mean_excess)
_scrambled = inline(scrambled)


def parameters_of(rows: Distribution) -> dict[str, np.ndarray]:
    """Those of sinh-arcsinh normals, as the records below take them."""
    given = {
        "location": rows.location,
        "scale": rows.scale,
        "skew": rows.a,
        "power": np.exp(rows.b),
    }
    return {name: np.ascontiguousarray(values) for name, values in given.items()}


class RowTails(Record):
    """The tails of sinh-arcsinh normals as [draw, row], beyond one outer knot.

    Attributes:
        height: The knot's, in each draw.
        usual: The `log_length` of everyone's tail, in each draw.
        side: 1 for the top, and -1 for the bottom.
        depth: A result: the outward normal score at the knot.
        log_length: The log of the mean height beyond the knot.
        slope: How far the score moves over the length of everyone's tail.
    """

    location: RealMatrix
    scale: RealMatrix
    skew: RealMatrix
    power: RealMatrix
    height: Reals
    usual: Reals
    side: float
    depth: RealMatrix
    log_length: RealMatrix
    slope: RealMatrix


@entry
def measure_tails(job: RowTails) -> None:
    side = job.side
    for draw in range(len(job.height)):
        height = job.height[draw]
        usual = job.usual[draw]
        location, scale = job.location[draw], job.scale[draw]
        skew, power = job.skew[draw], job.power[draw]
        depth, log_length, slope = job.depth[draw], job.log_length[draw], job.slope[draw]
        for row in range(len(depth)):
            z = (height - location[row]) / scale[row]
            depth[row] = max(side * normal_score(z, skew[row], power[row]), -_DEEPEST_IN_TAIL)
        for row in range(len(depth)):
            # Far from its centre, a row's skew and tail weight say little.
            z = min(max((height - location[row]) / scale[row], -2.0), 2.0)
            score = normal_score(z, skew[row], power[row])
            log_length[row] = scale[row] / power[row] * math.sqrt((1 + z * z) / (1 + score * score))
        for row in range(len(depth)):
            excess = _mean_excess(depth[row])
            log_length[row] = log(excess * log_length[row])
            tanh = 2 * expit(2 * _OWN_TAIL * (log_length[row] - usual) / _MOST_LOG_RATIO) - 1
            slope[row] = excess * exp(-_MOST_LOG_RATIO * tanh)


class Normals(Record):
    """Sinh-arcsinh normals as [draw, row], and the ends of the segments as [draw, node].

    Attributes:
        heights: Each node's height, or that of the outer knot beyond which it lies.
        beyond: How far beyond that knot it lies, in typical lengths of the tail.
        bottom_slope: How fast a row's normal score goes on below the first knot.
        probability: The result, as [draw, row, segment].
        room: Work space, as five rows with a value for each of the rows above.
    """

    location: RealMatrix
    scale: RealMatrix
    skew: RealMatrix
    power: RealMatrix
    bottom_slope: RealMatrix
    top_slope: RealMatrix
    heights: RealMatrix
    beyond: RealMatrix
    is_skewed: bool
    probability: RealCube
    room: RealMatrix


@entry
def tabulate_normals(job: Normals) -> None:
    """The rows are the inner loop, since they are many and so keep the vectors full."""
    score, z, tail, last_z, last_tail = (
        job.room[0],
        job.room[1],
        job.room[2],
        job.room[3],
        job.room[4],
    )
    for draw in range(job.location.shape[0]):
        location, scale = job.location[draw], job.scale[draw]
        skew, power = job.skew[draw], job.power[draw]
        heights = job.heights[draw]
        for node in range(len(heights)):
            # The nodes of a tail share one height.
            if node == 0 or heights[node] != heights[node - 1]:
                height = heights[node]
                for row in range(len(z)):
                    score[row] = (height - location[row]) / scale[row]
                for row in range(len(z) if job.is_skewed else 0):
                    score[row] = normal_score(score[row], skew[row], power[row])
            beyond = job.beyond[draw, node]
            slope = job.bottom_slope[draw] if beyond < 0 else job.top_slope[draw]
            most = _DEEPEST_IN_TAIL if beyond < 0 else math.inf
            least = -_DEEPEST_IN_TAIL if beyond > 0 else -math.inf
            for row in range(len(z)):
                z[row] = min(max(score[row], least), most) + beyond * slope[row]
            for row in range(len(z)):
                distance = min(abs(z[row]), _FARTHEST_SCORE)
                tail[row] = exp(-distance * distance / 2 - LOG_ROOT_TWO_PI) * mills_ratio(distance)
            for row in range(len(z) if node > 0 else 0):
                straddles = (last_z[row] < 0) & (z[row] >= 0)
                one_side = 1 - last_tail[row] if straddles else last_tail[row]
                job.probability[draw, row, node - 1] = abs(one_side - tail[row])
            z, last_z = last_z, z
            tail, last_tail = last_tail, tail


class Answered(Record):
    """People of whom the range of columns, from `first` up to `last`, is known.

    Attributes:
        row: Each entry's row in `probability`, which is [draw, row, column].
        first: For each entry, like `last`.
    """

    probability: RealCube
    row: Integers
    first: Integers
    last: Integers


@helper
def _chances(people: Answered, draw: int, entry: int, room: Reals) -> float:
    """Copy the probabilities of an entry's columns into `room`. Returns their sum."""
    row = people.probability[draw, people.row[entry]]
    own = row[people.first[entry] : people.last[entry]]
    for column in range(len(own)):
        room[column] = own[column]
    total = sum_of(own)
    if total > 1e-290:
        return total
    # Too far out for a float, a value lies at the end that is nearer to the distribution.
    room[0 if sum_of(row[: people.first[entry]]) > 0.5 else len(own) - 1] = 1.0
    return 1.0


class Pool(Record):
    """Each entry's `weight[draw, entry]` is spread over `total[draw]`, from its `start` on."""

    people: Answered
    weight: RealMatrix
    start: Integers
    total: RealMatrix
    room: Reals


@entry
def pool(job: Pool) -> None:
    people = job.people
    for draw in range(job.total.shape[0]):
        for number in range(len(job.start)):
            factor = job.weight[draw, number] / _chances(people, draw, number, job.room)
            length = people.last[number] - people.first[number]
            add_multiple(job.total[draw, job.start[number] :], factor, job.room[:length])


class RunningSums(Record):
    """Each row of `sums` starts at 0, and so has one more column than `values`."""

    values: RealMatrix
    sums: RealMatrix


@entry
def accumulate(job: RunningSums) -> None:
    """Three times as quick as `np.cumsum` along short rows."""
    for row in range(job.values.shape[0]):
        values, sums = job.values[row], job.sums[row]
        total = sums[0] = 0.0
        for column in range(len(values)):
            total += values[column]
            sums[column + 1] = total


class Choice(Record):
    """One random place in each entry's range: a column and a fraction of it.

    Attributes:
        first_part: The part of the first column that lies below the range.
        last_part: The part of the last column that lies above it.
        place: Uniform numbers as [draw, entry], which the places replace.
    """

    people: Answered
    first_part: Reals
    last_part: Reals
    place: RealMatrix
    room: Reals


@entry
def choose_places(job: Choice) -> None:
    people = job.people
    room = job.room
    for draw in range(job.place.shape[0]):
        for number in range(job.place.shape[1]):
            total = _chances(people, draw, number, room)
            end = people.last[number] - people.first[number] - 1
            low = job.first_part[number] * room[0]
            high = total - job.last_part[number] * room[end]
            wanted = low + (high - low) * job.place[draw, number]
            column = 0
            while column < end and wanted > room[column]:
                wanted -= room[column]
                column += 1
            part = wanted / room[column] if wanted < room[column] else 0.5
            job.place[draw, number] = people.first[number] + column + part


class Multinomials(Record):
    """Sets of people, each with the expected masses `expected[draw, start[set] : start[set + 1]]`.

    Attributes:
        place: Where each set's masses begin in `mass[draw]`, to which they are added.
        keys: For each draw, the bits of the key to its random numbers.
        room: Work space, one value a column.
    """

    expected: RealMatrix
    start: Integers
    people: Reals
    place: Integers
    keys: Integers
    mass: RealMatrix
    room: Reals


@entry
def draw_multinomials(job: Multinomials) -> None:
    up_to = job.room
    for draw in range(len(job.keys)):
        key = np.uint64(job.keys[draw])
        for number in range(len(job.people)):
            expected = job.expected[draw, job.start[number] : job.start[number + 1]]
            mass = job.mass[draw, job.place[number] :]
            total = 0.0
            for column in range(len(expected)):
                total += expected[column]
                up_to[column] = total
            left = job.people[number]
            each = total / left
            for column in range(len(expected) - 1, -1, -1):
                if left == 0 or up_to[column] == 0:
                    break
                bits = _scrambled(key, np.uint64(job.start[number] + column))
                count = _binomial(left, expected[column] / up_to[column], bits)
                mass[column] += each * count
                left -= count


@inline
def _binomial(trials: float, p: float, bits: np.uint64) -> float:
    rare = min(p, 1 - p)
    variance = trials * rare * (1 - rare)
    if variance > _NEARLY_NORMAL:
        # The sum of four uniform numbers, of 16 bits each, stands for a normal one.
        total = 2.0
        for piece in range(4):
            total += (bits >> np.uint64(16 * piece)) & np.uint64(0xFFFF)
        normal = (total / 2**16 - 2) * math.sqrt(3)
        count = min(max(np.rint(trials * rare + normal * math.sqrt(variance)), 0.0), trials)
        return count if p <= 0.5 else trials - count
    uniform = (bits >> np.uint64(11)) / 2**53
    count = 0.0
    # Below this bound on the chance of no event, the chance itself is not needed.
    if uniform > 1 - trials * rare:
        chance = math.exp(trials * math.log1p(-rare))
        odds = rare / (1 - rare)
        while uniform > chance > 0 and count < trials:
            uniform -= chance
            count += 1
            chance *= odds * (trials - count + 1) / count
    return count if p <= 0.5 else trials - count
