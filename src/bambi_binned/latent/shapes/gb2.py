"""The generalised beta of the second kind, whose log has the shape of logit(Beta(p, q))."""

import math
from dataclasses import replace

import numpy as np

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.native import Pointer, advance
from bambi_binned.latent.record import MU, SIGMA, Latent
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.shapes.burr import P, Q
from bambi_binned.latent.special import beta_density, incomplete_beta, prepare_beta


def prepare(k: Pointer) -> None:
    prepare_beta(math.exp(k[0]), math.exp(k[1]), advance(k, 2))


def tail(z: float, k: Pointer, out: Pointer) -> None:
    incomplete_beta(z, advance(k, 2), out)


def density(z: float, k: Pointer, out: Pointer) -> None:
    beta_density(z, advance(k, 2), out)


def tail_index(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(b)


SHAPE = Shape(tail, density, prepare, tail_index=tail_index)
FAMILIES = (Latent("gb2", SHAPE, LOG, (MU, SIGMA, P, replace(Q, role="b"))),)
