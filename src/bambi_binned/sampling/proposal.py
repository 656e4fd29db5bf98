"""A mixture of multivariate Student-t distributions that learns to resemble a posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bambi_binned.spec.budgets import blocks

_NU = 8.0
_EM_STEPS = 3
_EVEN_SHARE = 0.1
"""This much of the weight is spread evenly, so that a rarely visited region is still explored."""
_SPLIT = 0.6
"""How far each half of a split part moves, in standard deviations."""


@dataclass(frozen=True)
class Proposal:
    """Its *parts* have these weights, centres and scale matrices."""

    weights: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """As [draw, coordinate], in random order."""
        points = rng.standard_normal((count, self.centres.shape[1]))
        points /= np.sqrt(rng.chisquare(_NU, (count, 1)) / _NU)
        by_part = np.split(points, rng.multinomial(count, self.weights).cumsum()[:-1])
        for own, centre, root in zip(by_part, self.centres, self._roots, strict=True):
            own[:] = centre + own @ root.T
        return points[rng.permutation(count)]

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        parts = blocks(len(points), 2 * len(self.weights))
        return np.log(np.hstack([self._densities(_products(points[x])).sum(axis=0) for x in parts]))

    def refitted(self, points: np.ndarray, mass: np.ndarray) -> "Proposal":
        """After a few steps of EM, on points that each count for `mass` independent draws."""
        size = points.shape[1]
        rows, columns = np.triu_indices(size + 1)
        products = _products(points)
        new = self
        for _ in range(_EM_STEPS):
            claims = new._densities(products)
            claims *= mass / claims.sum(axis=0)
            # The moments of a point with a 1 appended hold the count, the sum and the squares.
            moments = np.empty((len(claims), size + 1, size + 1))
            moments[:, rows, columns] = moments[:, columns, rows] = claims @ products.T
            counts = moments[:, -1, -1].copy()
            moments += size * new._moments()  # A part with few points keeps its old shape.
            moments /= moments[:, -1:, -1:].copy()
            centres = moments[:, -1, :-1]
            scales = moments[:, :-1, :-1] - centres[:, :, None] * centres[:, None]
            weights = counts + _EVEN_SHARE * counts.mean()
            new = Proposal(weights / weights.sum(), centres, scales)
        return new

    def split(self, count: int) -> "Proposal":
        """With the `count` heaviest parts each cut in two across its longest axis."""
        heavy = np.argsort(-self.weights)[:count]
        unit = np.exp(np.log(self.scales.diagonal(axis1=1, axis2=2)).mean(axis=0) / 2)
        values, vectors = np.linalg.eigh(self.scales[heavy] / unit / unit[:, None])
        moves = np.zeros_like(self.centres)
        moves[heavy] = _SPLIT * unit * vectors[..., -1] * np.sqrt(values[:, -1:])
        weights = self.weights.copy()
        weights[heavy] /= 2
        scales = self.scales - moves[:, :, None] * moves[:, None]
        return Proposal(
            np.concatenate([weights, weights[heavy]]),
            np.concatenate([self.centres - moves, (self.centres + moves)[heavy]]),
            np.concatenate([scales, scales[heavy]]),
        )

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.linalg.cholesky(self.scales)

    def _moments(self) -> np.ndarray:
        extended = np.pad(self.centres, [(0, 0), (0, 1)], constant_values=1.0)
        return (
            np.pad(self.scales, [(0, 0), (0, 1), (0, 1)]) + extended[..., None] * extended[:, None]
        )

    @cached_property
    def _quadratics(self) -> np.ndarray:
        """Times `_products`, gives 1 + (squared Mahalanobis distance) / nu for each part."""
        size = self.centres.shape[1]
        # The inverse of the moments is the quadratic form of 1 + the squared distance.
        forms = np.linalg.inv(self._moments()) / _NU
        forms[:, -1, -1] += 1 - 1 / _NU
        return (forms * (2 - np.eye(size + 1)))[:, *np.triu_indices(size + 1)]

    def _densities(self, products: np.ndarray) -> np.ndarray:
        """Of each part, times its weight, as [part, point]."""
        heights = np.log(self.weights) - np.log(self._roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        values = np.log(self._quadratics @ products)
        values *= -(_NU + self.centres.shape[1]) / 2
        values += (heights - heights.max())[:, None]
        return np.exp(values, out=values)


def _products(points: np.ndarray) -> np.ndarray:
    """Those of all pairs of coordinates, with a 1 appended to each point, as [pair, point]."""
    extended = np.vstack([points.T, np.ones(len(points))])
    return np.concatenate([extended[k] * extended[k:] for k in range(len(extended))])
