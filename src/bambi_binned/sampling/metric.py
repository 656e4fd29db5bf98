"""The scaling of the sampler's coordinates, which warm-up learns."""

import numpy as np

from bambi_binned.native import RealMatrix, Reals, Record, add_multiple, dot, fill, used_once

_PRIOR_DRAWS = 5
"""What the metric so far counts for against new draws."""


class Metric(Record):
    """A linear map of positions: the first coordinates are only scaled, and the last are mixed."""

    scaling: Reals
    mixing: RealMatrix

    def position_of(self, whitened: np.ndarray) -> np.ndarray:
        scaled, mixed = np.split(whitened, [len(self.scaling)])
        return np.append(scaled / self.scaling, np.linalg.solve(self.mixing, mixed))

    def adapt(self, positions: np.ndarray, gradients: np.ndarray, moved: list[np.ndarray]) -> None:
        """Change, in place, so that the positions and the gradients would vary alike.

        That is exact for a normal posterior, however few the draws [draw, coordinate]. The
        positions in `moved` are changed with it, so that they stand for the same points.
        """
        scaled = len(self.scaling)
        of_positions, of_gradients = (
            len(x) * x[:, :scaled].var(axis=0) + _PRIOR_DRAWS for x in (positions, gradients)
        )
        scaling = (of_positions / of_gradients) ** 0.25

        # The covariance is the geometric mean of the positions' and the inverse of the gradients'.
        last = positions[:, scaled:]
        prior_draws = _PRIOR_DRAWS + len(self.mixing) / 2
        root = np.linalg.cholesky(_scatter(last, prior_draws))
        values, vectors = np.linalg.eigh(
            root.T @ _scatter(gradients[:, scaled:], prior_draws) @ root
        )
        factor = root @ vectors * np.clip(values, 1e-12 * values.max(), None) ** -0.25
        # Along a curved ridge the gradients vary more than its length suggests.
        values, vectors = np.linalg.eigh(_scatter(np.linalg.solve(factor, last.T).T, 0) / len(last))
        by_chance = (1 + np.sqrt(len(values) / len(last))) ** 2
        factor = factor @ vectors * np.sqrt(np.maximum(values / by_chance, 1))
        # Of its square roots, the symmetric one turns the coordinates least.
        left, singular, _ = np.linalg.svd(factor)
        mixing = left * singular @ left.T

        self.scaling[:] *= scaling
        self.mixing[:] = self.mixing @ mixing
        for position in moved:
            position[:] = Metric(scaling, mixing).position_of(position)


def _scatter(values: np.ndarray, prior_draws: float) -> np.ndarray:
    deviations = values - values.mean(axis=0)
    return deviations.T @ deviations + prior_draws * np.eye(values.shape[1])


@used_once
def apply(metric: Metric, position: Reals, whitened: Reals) -> None:
    scaled = len(metric.scaling)
    for j in range(scaled):
        whitened[j] = metric.scaling[j] * position[j]
    last = position[scaled:]
    for j in range(len(last)):
        whitened[scaled + j] = dot(metric.mixing[j], last)


@used_once
def apply_transposed(metric: Metric, d_whitened: Reals, gradient: Reals) -> None:
    scaled = len(metric.scaling)
    for j in range(scaled):
        gradient[j] = metric.scaling[j] * d_whitened[j]
    last = gradient[scaled:]
    fill(last, len(last), 0.0)
    for j in range(len(last)):
        add_multiple(last, d_whitened[scaled + j], metric.mixing[j])
