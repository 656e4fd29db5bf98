"""How much the answers say about each pattern's parameters."""

import numpy as np

from bambi_binned.likelihood.merging import Merged

_STEP = 1e-5


def pattern_curvature(merged: Merged, eta: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Minus the log likelihood's Hessian, as [pattern, parameter, parameter], made semi-definite.

    Patterns are independent, so one finite difference serves them all.
    """
    steps = np.full(eta.shape, _STEP)
    steps[:, 0] *= merged.law.split(eta)[1].scale.min(axis=-1)
    blocks = np.empty((*eta.shape, eta.shape[1]))
    for column in range(eta.shape[1]):
        moved = eta.copy()
        moved[:, column] += steps[:, column]
        blocks[:, column] = (slope - merged.evaluate(moved)[1]) / steps[:, [column]]
    return _semi_definite(np.nan_to_num(blocks + blocks.mT, posinf=0.0, neginf=0.0) / 2)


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
    undo = unit[:, None] * _power(scaled.sum(axis=0), 0.5) @ _power(mended.sum(axis=0), -0.5)
    return undo @ mended @ undo.T


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * (np.abs(values) + 1e-12) ** exponent) @ vectors.T
