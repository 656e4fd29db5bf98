"""The sinh-arcsinh normal of Jones and Pewsey (2009): a normal with a skew and a tail weight.

`a` is the skew, and `b` the log of a power that is below 1 for heavy tails.
"""

import math

import numpy as np

from bambi_binned.latent.elementary import exp, log
from bambi_binned.latent.shape import Shape, ShapeParameters
from bambi_binned.latent.shapes import normal
from bambi_binned.latent.special import LOG_ROOT_TWO_PI
from bambi_binned.latent.values import LogDensity, Tail, split_factor
from bambi_binned.native import inline

_LARGEST_ANGLE = 300.0
"""Beyond this the square of its sinh overflows."""


@inline
def _asinh(z: float) -> float:
    return math.copysign(log(abs(z) + math.sqrt(z * z + 1)), z)


@inline
def _sinh_cosh(angle: float) -> tuple[float, float]:
    grown = exp(min(max(angle, -_LARGEST_ANGLE), _LARGEST_ANGLE))
    shrunk = 1 / grown
    return (grown - shrunk) / 2, (grown + shrunk) / 2


@inline
def normal_score(z: float, skew: float, power: float) -> float:
    """sinh(power * asinh(z) - skew), which is standard normal. `power` is exp(b)."""
    return _sinh_cosh(power * _asinh(z) - skew)[0]


def tail(z: float, constants: ShapeParameters) -> Tail:
    power = exp(constants.b)
    angle = power * _asinh(z)
    score, cosh = _sinh_cosh(angle - constants.a)
    log_factor, height = split_factor(-0.5 * score * score - LOG_ROOT_TWO_PI)
    side = math.copysign(1.0, score)
    probability = height * normal.mills_ratio(abs(score))
    d_angle = height * cosh
    density = d_angle * power / math.sqrt(z * z + 1)
    return Tail(side, probability, density, side * d_angle, -side * d_angle * angle, log_factor)


def density(z: float, constants: ShapeParameters) -> LogDensity:
    power = exp(constants.b)
    angle = power * _asinh(z)
    score, cosh = _sinh_cosh(angle - constants.a)
    root = math.sqrt(z * z + 1)
    value = -0.5 * score * score - LOG_ROOT_TWO_PI + constants.b + log(cosh / root)
    d_angle = score / cosh - score * cosh
    return LogDensity(value, (d_angle * power - z / root) / root, -d_angle, 1 + d_angle * angle)


def inverse(log_p: np.ndarray, upper: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sinh((np.arcsinh(normal.inverse(log_p, upper, a, b)) + a) * np.exp(-b))


SHAPE = Shape(tail, density, inverse=inverse, vectorised=True)
