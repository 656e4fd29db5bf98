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
            [0.1, -0.86, -0.25, 0.41, 0.57],
            [-0.04, 0.37, 0.0, 0.05, 0.0],
            [-0.02, -0.14, -0.18, 0.23, 0.0],
            [-0.25, -0.14, 0.0, 0.0, 0.0],
            [0.34, 0.02, 0.0, 0.0, 0.0],
            [0.35, -0.12, 0.0, 0.0, 0.0],
            [-0.03, 0.07, 0.0, 0.0, 0.0],
            [0.15, -0.16, 0.0, 0.0, 0.0],
            [-0.17, 0.25, 0.0, 0.0, 0.0],
            [0.29, -0.11, 0.0, 0.0, 0.0],
            [0.02, 0.06, 0.0, 0.0, 0.0],
            [0.09, -0.12, 0.0, -0.15, 0.0],
            [1.1, 0.0, 0.0, 0.0, 0.0],
        ]
    ),
    upper_tail=np.array(
        [
            [0.03, -0.89, -0.42, 1.07, 0.24],
            [0.01, 0.24, 0.0, 0.04, 0.0],
            [-0.06, 0.03, -0.12, 0.07, 0.0],
            [-0.02, 0.01, 0.0, 0.0, 0.0],
            [0.33, -0.01, 0.0, 0.0, 0.0],
            [0.31, -0.01, 0.0, 0.0, 0.0],
            [-0.21, 0.2, 0.0, 0.0, 0.0],
            [0.21, -0.06, 0.0, 0.0, 0.0],
            [-0.05, 0.21, 0.0, 0.0, 0.0],
            [0.15, -0.06, 0.0, 0.0, 0.0],
            [0.12, 0.07, 0.0, 0.0, 0.0],
            [0.13, -0.19, 0.0, -0.1, 0.0],
            [0.0, 0.0, 0.0, -2.8, 0.0],
        ]
    ),
    tilt=np.array([-1.62, 0.99, -0.72, -0.29, 0.05, -0.57]),
    end_tilt=np.array([0.11, -0.14, -1.39, -1.46, 0.29]),
    waves=np.array([-0.46, -0.02, 0.37, 0.02, -0.17, -0.27]),
)
