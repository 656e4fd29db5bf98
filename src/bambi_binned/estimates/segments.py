"""Compiled loops over the segments of a grid. `tabulation` prepares their arrays."""

import math

import numpy as np

from bambi_binned.estimates.noise import scrambled
from bambi_binned.latent.elementary import exp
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

DEEPEST_IN_TAIL = 3.0
"""In sds. The answers cannot show that a row lies any further beyond an outer knot."""

_NEARLY_NORMAL = 6.0
"""The variance from which a binomial count is drawn as a rounded normal."""

_scrambled = inline(scrambled)


class Normals(Record):
    """Sinh-arcsinh normals as [draw, row], and the ends of the segments as [draw, node].

    Attributes:
        heights: Each node's height, or that of the outer knot beyond which it lies.
        beyond: How far beyond that knot it lies, in typical lengths of the tail.
        bottom_slope: How fast a row's normal score goes on below the first knot.
        probability: The result, as [draw, row, segment].
        z: Work space, one value a node, like `tail`.
    """

    location: RealMatrix
    scale: RealMatrix
    skew: RealMatrix
    power: RealMatrix
    bottom_slope: RealMatrix
    top_slope: RealMatrix
    heights: RealMatrix
    beyond: RealMatrix
    probability: RealCube
    z: Reals
    tail: Reals


@entry
def tabulate_normals(job: Normals) -> None:
    z = job.z
    tail = job.tail
    for draw in range(job.location.shape[0]):
        heights = job.heights[draw]
        beyond = job.beyond[draw]
        for row in range(job.location.shape[1]):
            location = job.location[draw, row]
            inverse = 1 / job.scale[draw, row]
            skew = job.skew[draw, row]
            power = job.power[draw, row]
            bottom_slope = job.bottom_slope[draw, row]
            top_slope = job.top_slope[draw, row]
            for node in range(len(z)):
                z[node] = (heights[node] - location) * inverse
            if skew != 0 or power != 1:
                for node in range(len(z)):
                    z[node] = normal_score(z[node], skew, power)
            for node in range(len(z)):
                below = min(z[node], DEEPEST_IN_TAIL) + beyond[node] * bottom_slope
                above = max(z[node], -DEEPEST_IN_TAIL) + beyond[node] * top_slope
                z[node] = below if beyond[node] < 0 else above if beyond[node] > 0 else z[node]
            for node in range(len(z)):
                distance = min(abs(z[node]), _FARTHEST_SCORE)
                density = exp(-distance * distance / 2 - LOG_ROOT_TWO_PI)
                tail[node] = density * mills_ratio(distance)
            probability = job.probability[draw, row]
            for segment in range(len(probability)):
                straddles = (z[segment] < 0) & (z[segment + 1] >= 0)
                two_sided = abs(1 - tail[segment] - tail[segment + 1])
                one_sided = abs(tail[segment + 1] - tail[segment])
                probability[segment] = two_sided if straddles else one_sided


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
