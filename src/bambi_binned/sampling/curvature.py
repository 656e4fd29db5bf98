"""How much the answers say about each pattern's parameters."""

import numpy as np

from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import Merged

_STEP = 1e-5
_POWERS = np.reshape([0.5, -0.5], (2, 1, 1))


def pattern_curvature(merged: Merged, eta: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Minus the log likelihood's Hessian, as [pattern, parameter, parameter], made semi-definite.

    Patterns are independent, so one finite difference serves them all.
    """
    steps = np.full(eta.shape, _STEP)
    steps[:, 0] *= merged.law.split(eta)[1].scale.min(axis=-1)
    moved = eta + np.eye(eta.shape[1])[:, None] * steps
    blocks = (slope - merged.evaluate(moved)[1]).swapaxes(0, 1) / steps[..., None]
    return _semi_definite(np.where(np.isfinite(blocks + blocks.mT), blocks + blocks.mT, 0.0) / 2)


def spread_slopes(law: Law, eta: np.ndarray) -> np.ndarray:
    """About how fast the log of a narrow distribution's spread grows with each part of eta."""
    slopes, shares, names = np.zeros(eta.shape), law.split(eta)[0], list(law.links)
    for share, parameters in zip(shares.T, law.component_parameters, strict=True):
        for own in parameters:
            # A shape that sets the dispersion is a precision, as the gamma's is.
            rate = 1.0 if own.role == "scale" else -0.5 if own.match else 0.0
            slopes[:, names.index(own.name)] += rate * share
    return slopes


def _semi_definite(blocks: np.ndarray) -> np.ndarray:
    """Mend each block, then undo what that did to their sum.

    One answer's block is seldom definite. Mending thousands would inflate the sum, and blur the
    weakly informed directions that matter most.
    """
    unit = np.sqrt(np.abs(blocks.diagonal(axis1=1, axis2=2)).sum(axis=0))
    unit[unit == 0] = 1.0
    scaled = blocks / unit / unit[:, None]
    values, vectors = np.linalg.eigh(scaled)
    mended = (vectors * np.abs(values)[:, None]) @ vectors.mT
    values, vectors = np.linalg.eigh([scaled.sum(axis=0), mended.sum(axis=0)])
    root, inverse_root = vectors * (np.abs(values[:, None]) + 1e-12) ** _POWERS @ vectors.mT
    undo = unit[:, None] * root @ inverse_root
    return undo @ mended @ undo.T
