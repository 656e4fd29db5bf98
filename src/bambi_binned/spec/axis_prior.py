"""The prior of a learned axis: a Gaussian process on its log slope, around a straight line.

Saved fits hold coefficients of this basis, so its form and constants must not change.
"""

import numpy as np

from bambi_binned.spec.design import Term
from bambi_binned.spec.priors import Prior

AXIS_TERM = "axis_shape"

_CORRELATION_LENGTH = 2.0
"""In standard deviations of the knots."""
_ROUGHNESS = 0.075
"""The variance of a stretch's own part, times its width. It lets a narrow bin hold a heap."""
_NARROWEST_STRETCH = 0.01
_POINTS_IN_STRETCH = 8
_AMPLITUDE = Prior.of("Gamma", alpha=2.0, beta=5.0)


def axis_term(knots: tuple[float, ...]) -> Term:
    """Independent normal coefficients, whose one standard deviation is learned."""
    covariance = _covariance(np.array(knots))
    # Only differences between log slopes matter. Unlike eigenvectors, this factor is unique.
    differences = np.diff(np.eye(len(covariance)), axis=0)
    steps = np.linalg.cholesky(differences @ covariance @ differences.T)
    basis = np.insert(steps.cumsum(axis=0), 0, 0.0, axis=0)
    prior = Prior.shared_scale(_AMPLITUDE)
    return Term.axis(AXIS_TERM, basis - basis.mean(axis=0), prior)


def _covariance(knots: np.ndarray) -> np.ndarray:
    """That of the mean log slopes of the stretches, at an amplitude of 1."""
    standardised = knots / knots.std()
    widths = np.diff(standardised)
    within = (np.arange(_POINTS_IN_STRETCH) + 0.5) / _POINTS_IN_STRETCH
    points = standardised[:-1, None] + widths[:, None] * within
    distance = np.abs(points[:, :, None, None] - points)
    smooth = np.exp(-distance / _CORRELATION_LENGTH).mean(axis=(1, 3))
    return smooth + np.diag(_ROUGHNESS / np.maximum(widths, _NARROWEST_STRETCH))
