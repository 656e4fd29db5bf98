"""How much the answers say about each pattern's parameters."""

from dataclasses import replace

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
    symmetric = (blocks + blocks.mT) / 2
    return _semi_definite(np.where(np.isfinite(symmetric), symmetric, 0.0))


def spread_slopes(law: Law, eta: np.ndarray) -> np.ndarray:
    """How fast the log of the components' interquartile range grows with each part of one eta."""
    if law.latent.is_count:
        return np.zeros(len(eta))
    shares, parts = law.split(eta + _STEP * np.eye(len(eta) + 1, len(eta), -1))
    centred, quarter = replace(parts, location=np.zeros(1)), np.log([0.25])
    spread = np.log(centred.quantile(quarter, True) - centred.quantile(quarter, False))
    return np.nan_to_num((spread[1:] - spread[0]) @ shares[0] / _STEP, posinf=0.0, neginf=0.0)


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
