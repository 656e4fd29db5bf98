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
            [-0.01, -0.49, -0.33, 0.17, 0.27],
            [0.07, 0.31, -0.02, 0.41, -0.02],
            [0.03, -0.05, -0.21, 0.02, 0.02],
            [0.1, -0.33, -0.06, 0.31, 0.0],
            [-0.29, 0.1, -0.14, 1.28, 0.02],
            [-0.21, 0.0, 0.0, 0.37, 0.01],
            [-0.01, 0.22, 0.03, 0.22, 0.02],
            [0.5, -0.19, -0.02, 0.05, 0.0],
            [0.22, -0.09, 0.11, -0.31, -0.03],
            [-0.13, 0.04, -0.1, 0.05, 0.04],
            [0.67, -0.29, 0.06, -0.24, -0.01],
            [-0.19, 0.23, -0.1, 0.38, 0.08],
            [-0.36, -1.14, 0.1, -0.17, -0.1],
            [-0.32, -0.43, 0.06, -0.07, -0.03],
            [-0.16, -0.2, -0.03, 0.27, -0.01],
            [0.03, -0.67, 0.08, -0.16, -0.03],
            [0.14, 0.03, -0.06, 0.32, 0.01],
            [1.1, 0.0, 0.0, 0.0, 0.0],
        ]
    ),
    upper_tail=np.array(
        [
            [-0.06, -0.73, -0.51, 0.19, -0.03],
            [0.04, 0.24, 0.33, 0.25, -0.04],
            [0.1, 0.02, -0.53, 0.4, 0.14],
            [0.14, 0.2, -0.27, 0.66, 0.13],
            [0.0, -0.47, -0.13, 0.86, 0.05],
            [-0.77, -0.14, 0.38, 0.42, 0.0],
            [-0.75, 0.47, -0.3, 0.9, 0.07],
            [-0.23, 0.73, -0.12, 0.17, 0.01],
            [0.13, -0.05, -0.17, 0.12, 0.0],
            [0.04, 0.34, -0.29, 0.49, 0.07],
            [0.71, -0.31, 0.11, -0.21, 0.02],
            [-0.22, 0.47, 0.21, 0.25, -0.03],
            [-0.07, -0.49, 0.45, 0.86, -0.06],
            [0.66, 0.28, -0.12, -0.78, 0.03],
            [0.19, 0.14, 0.12, 0.1, 0.02],
            [0.32, -0.15, -0.3, 0.14, 0.06],
            [0.13, 0.01, 0.3, 0.09, -0.08],
            [0.1, 0.6, 0.0, -0.15, 0.0],
        ]
    ),
    tilt=np.array([-1.87, 0.84, -0.68, -0.24, -0.03, -0.53]),
    end_tilt=np.array([-0.08, 0.23, -1.48, -2.36, 1.41]),
    waves=np.array([-0.42, 0.0, 0.39, 0.03, -0.21, -0.28]),
)
