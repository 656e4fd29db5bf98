"""The coefficients of the prior inside the bins and beyond them.

benchmarks/shape_prior.py fits them to real columns and prints `FITTED`.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """Coefficients of the features in `tails.tail_features` and `bin_shapes.BinShapes`.

    Attributes:
        lower_tail, upper_tail: `[feature, 5]`, for the centre, log sd and skew of a tail's log
            spread, and for the centre and sd of its power.
        tilt, end_tilt: For the log odds of the log-linear shape, in inner bins and in end bins.
        waves: For the log sd of the waves.
    """

    lower_tail: np.ndarray
    upper_tail: np.ndarray
    tilt: np.ndarray
    end_tilt: np.ndarray
    waves: np.ndarray


FITTED = ShapePrior(
    lower_tail=np.array(
        [
            [0.13, -0.86, -0.35, 0.52, 0.52],
            [-0.05, 0.38, 0.0, 0.0, 0.0],
            [-0.01, -0.13, -0.17, 0.2, 0.0],
            [-0.24, -0.1, 0.0, 0.0, 0.0],
            [0.23, 0.04, 0.0, 0.0, 0.0],
            [0.3, -0.03, 0.0, 0.0, 0.0],
            [0.04, 0.15, 0.0, 0.0, 0.0],
            [0.11, -0.09, 0.0, 0.0, 0.0],
            [-0.24, 0.19, 0.0, 0.0, 0.0],
            [0.32, -0.08, 0.0, 0.0, 0.0],
        ]
    ),
    upper_tail=np.array(
        [
            [0.04, -0.89, -0.48, 1.02, 0.22],
            [-0.05, 0.23, 0.0, 0.0, 0.0],
            [-0.05, 0.03, -0.15, 0.04, 0.0],
            [-0.01, 0.01, 0.0, 0.0, 0.0],
            [0.35, -0.03, 0.0, 0.0, 0.0],
            [0.29, -0.02, 0.0, 0.0, 0.0],
            [-0.21, 0.19, 0.0, 0.0, 0.0],
            [0.2, -0.02, 0.0, 0.0, 0.0],
            [-0.15, 0.22, 0.0, 0.0, 0.0],
            [0.02, -0.08, 0.0, 0.0, 0.0],
        ]
    ),
    tilt=np.array([-1.62, 0.78, -0.65, -0.3, 0.25, -0.58]),
    end_tilt=np.array([0.56, -0.08, -0.98, -2.4, 0.35]),
    waves=np.array([-0.53, -0.01, 0.35, 0.02, -0.23, -0.23]),
)
