"""The compiled sum of many normals' probabilities of segments, for the flexible family."""

from bambi_binned.latent.elementary import exp
from bambi_binned.latent.shapes.normal import mills_ratio
from bambi_binned.latent.special import LOG_ROOT_TWO_PI
from bambi_binned.native import Integers, RealCube, RealMatrix, Reals, Record, entry, summing


class NormalSegments(Record):
    """Normals as [draw, cell], each given that it lies between the first and the last height.

    Attributes:
        heights: The rising ends of the segments, as [draw, node].
        top: For each draw, the height above which `top_sigma` takes the place of `sigma`.
        group: Where in `total` each cell is added.
        total: The weighted sums, as [draw, group, segment].
        z: Work space, one value a node, like `tail`.
        probability: Work space, one value a segment.
    """

    mu: RealMatrix
    sigma: RealMatrix
    top_sigma: RealMatrix
    weight: RealMatrix
    heights: RealMatrix
    top: Reals
    group: Integers
    total: RealCube
    z: Reals
    tail: Reals
    probability: Reals


@entry
def add_normals(job: NormalSegments) -> None:
    z = job.z
    probability = job.probability
    for draw in range(job.mu.shape[0]):
        heights = job.heights[draw]
        top = job.top[draw]
        for cell in range(job.mu.shape[1]):
            mu = job.mu[draw, cell]
            inverse = 1 / job.sigma[draw, cell]
            top_inverse = 1 / job.top_sigma[draw, cell]
            for node in range(len(z)):
                z[node] = (min(heights[node], top) - mu) * inverse
                z[node] += max(heights[node] - top, 0.0) * top_inverse
            factor = job.weight[draw, cell] / _relative_probabilities(z, job.tail, probability)
            total = job.total[draw, job.group[cell]]
            for segment in range(len(total)):
                total[segment] += factor * probability[segment]


@summing
def _relative_probabilities(z: Reals, tail: Reals, probability: Reals) -> float:
    """Fill in the probability between each two z, up to one factor. Returns their sum."""
    # Densities are taken relative to the largest, so that a far range does not underflow.
    nearest = max(z[0], -z[-1], 0.0)
    for node in range(len(z)):
        distance = min(abs(z[node]), nearest + 40.0)
        log_density = (nearest - distance) * (nearest + distance) / 2 - LOG_ROOT_TWO_PI
        tail[node] = exp(log_density) * mills_ratio(distance)
    total = 0.0
    for segment in range(len(probability)):
        straddles = (z[segment] < 0) & (z[segment + 1] >= 0)
        one_sided = abs(tail[segment + 1] - tail[segment])
        probability[segment] = 1 - tail[segment] - tail[segment + 1] if straddles else one_sided
        total += probability[segment]
    return total
