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
            spread, and for the centre and log sd of its power.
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
            [0.07, -0.76, -0.29, 0.47, -0.28],
            [0.0, 0.49, 0.01, 0.32, -0.29],
            [-0.04, -0.06, -0.22, -0.21, -0.29],
            [-0.05, -0.36, -0.09, -0.01, -0.22],
            [-0.14, 0.17, -0.16, 1.6, -0.03],
            [-0.23, -0.04, -0.04, 0.61, -0.1],
            [0.11, 0.15, 0.0, 0.43, 0.07],
            [0.54, -0.15, -0.0, 0.09, -0.27],
            [0.33, -0.09, 0.07, -0.33, -0.33],
            [-0.06, -0.06, -0.09, 0.14, 0.32],
            [0.65, -0.17, 0.03, -0.54, -0.3],
            [-0.13, 0.45, -0.33, 0.6, 0.16],
            [-0.59, -0.95, 0.21, -0.74, -0.63],
            [0.41, 0.08, 0.12, -0.78, -0.13],
            [-0.16, -0.19, -0.05, 0.56, -0.08],
            [0.12, -0.35, 0.02, -0.11, -0.11],
            [0.13, 0.14, -0.12, 0.33, -0.15],
            [0.9, 1.0, 0.0, 0.0, 0.0],
        ]
    ),
    upper_tail=np.array(
        [
            [0.02, -0.74, -0.62, 0.59, -2.53],
            [-0.04, 0.4, 0.23, -0.25, -0.59],
            [0.09, -0.2, -0.26, 0.36, 0.96],
            [0.07, 0.1, -0.24, 0.24, 0.93],
            [-0.07, -0.61, 0.0, 0.65, -0.51],
            [-0.5, -0.05, 0.15, 0.91, -0.11],
            [-0.59, 0.34, -0.27, 1.46, 1.5],
            [-0.19, 0.68, 0.02, 0.36, 0.51],
            [0.15, 0.0, -0.13, 0.38, -0.32],
            [0.15, 0.2, -0.22, 0.87, 1.36],
            [0.62, -0.23, 0.05, -0.44, -0.44],
            [-0.18, 0.99, -0.15, 0.61, -0.59],
            [-0.22, -0.28, 0.3, 0.62, -1.61],
            [0.09, -0.52, -0.07, -2.4, 0.11],
            [0.28, 0.16, 0.06, 0.19, 0.0],
            [0.32, -0.08, -0.17, 0.12, 0.14],
            [0.21, -0.31, 0.06, 0.01, -0.15],
            [0.1, 0.6, 0.0, -0.3, 0.0],
        ]
    ),
    tilt=np.array([-1.95, 0.94, -0.8, -0.23, -0.07, -0.56]),
    end_tilt=np.array([-0.2, 0.05, -0.99, -2.23, 1.26, 0.77]),
    waves=np.array([-0.53, -0.03, 0.4, 0.03, -0.25, -0.24]),
)
