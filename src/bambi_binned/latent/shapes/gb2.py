"""The generalised beta of the second kind, whose log has the shape of logit(Beta(p, q))."""

import math
from dataclasses import replace

import numpy as np

from bambi_binned.latent.axis import LOG
from bambi_binned.latent.incomplete_beta import (
    Beta,
    beta_density,
    beta_tail,
    prepare_beta,
    quick_beta_tail,
)
from bambi_binned.latent.record import MU, SIGMA, Latent
from bambi_binned.latent.shape import Shape
from bambi_binned.latent.shapes.burr import P, Q


def prepare(a: float, b: float) -> Beta:
    return prepare_beta(math.exp(a), math.exp(b))


def tail_index(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.exp(b)


SHAPE = Shape(beta_tail, beta_density, prepare, tail_index=tail_index, quick_tail=quick_beta_tail)
FAMILIES = (Latent("gb2", SHAPE, LOG, (MU, SIGMA, P, replace(Q, role="b"))),)
