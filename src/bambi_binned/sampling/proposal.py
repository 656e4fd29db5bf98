"""What `resampling` proposes from: a learned mixture, on coordinates that suit every mode."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.density import Density, evaluate_each
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.unknowns import places_of, unknown_count
from bambi_binned.spec.budgets import blocks

_NU = 8.0
_EM_STEPS = 3
_EVEN_SHARE = 0.1
"""This much of the weight is spread evenly, so that a rarely visited region is still explored."""
_SPLIT = 0.6
"""How far each half of a split part moves, in standard deviations."""

_DIFFERENCE = 1e-6


@dataclass(frozen=True)
class Proposal:
    """A mixture of Student-t *parts* that learns to resemble a posterior."""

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


class MixtureCoordinates:
    """Coordinates in which all modes of a mixture have simple shapes.

    The data fix sums of the components' shares and gaps, so ridges that are curved on the link
    scale are nearly straight in the parameters themselves. Group effects are whitened in a way that
    suits every mode. A *point* holds all that is not a group effect, and `effects` the rest.
    """

    def __init__(self, mode: Approximation) -> None:
        problem = mode.problem
        is_effect = np.zeros(problem.size, dtype=bool)
        unknown = {}
        for term, place in places_of(problem.design, unknown_count):
            is_own = (problem.order >= place.start) & (problem.order < place.stop)
            is_effect |= is_own & (term.kind == "group")
            if term.kind == "scalar":
                unknown[term.parameter] = is_own.argmax()
        self.order = np.argsort(is_effect, kind="stable")
        self.engine = Engine(_with_effects_last(mode, self.order))
        self.is_effect = np.append(is_effect[self.order], [False] * len(mode.log_tau)).astype(bool)

        column = {name: np.argsort(self.order)[j] for name, j in unknown.items()}
        self.positive = [j for name, j in column.items() if name.startswith(("gap", "sigma"))]
        shares = [name for name in problem.design.links if name.startswith("share")]
        self.shares = [column[name] for name in shares] if set(shares) <= set(column) else []
        # A scalar's position is its value on the link scale, standardised.
        self.scalars = [*self.positive, *self.shares]
        self.centre = self.engine.around.mean[self.scalars]
        self.sd = self.engine.around.factor.pivots[self.scalars] ** -0.5

    def proposal_around(self, modes: list[Approximation]) -> Proposal:
        """One part for each mode, with its normal approximation."""
        centres = []
        scales = []
        for mode in modes:
            root = np.linalg.inv(mode.factor.upper_root().toarray())
            thetas = mode.mean + _DIFFERENCE * np.vstack([np.zeros(len(root)), root.T])
            points = self._points(
                np.array([self.engine.position_of(x[self.order]) for x in thetas])
            )
            slopes = (points[1:] - points[0]) / _DIFFERENCE
            is_tau = np.arange(points.shape[1]) >= points.shape[1] - len(mode.log_tau)
            centres.append(points[0])
            scales.append(slopes.T @ slopes + np.diag(is_tau))
        return Proposal(np.full(len(modes), 1 / len(modes)), np.array(centres), np.array(scales))

    @np.errstate(all="ignore")
    def evaluate(
        self, density: Density, points: np.ndarray, effects: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log posterior on these coordinates, and the draws of theta and tau."""
        linked = points.copy()
        linked[:, self.positive] = np.log(points[:, self.positive])
        log_jacobian = -linked[:, self.positive].sum(axis=1)
        rest = np.ones(len(points))
        for j in reversed(self.shares):
            linked[:, j] = logit(points[:, j] / rest)
            log_jacobian -= np.log(points[:, j] * (1 - points[:, j] / rest))
            rest -= points[:, j]
        linked[:, self.scalars] = (linked[:, self.scalars] - self.centre) / self.sd

        positions = np.empty((len(points), len(self.is_effect)))
        positions[:, ~self.is_effect] = linked
        positions[:, self.is_effect] = effects
        is_possible = np.isfinite(linked).all(axis=1)
        logp = np.full(len(points), -np.inf)
        draws = np.zeros((len(points), len(self.is_effect)))
        logp[is_possible], draws[is_possible] = evaluate_each(density, positions[is_possible])
        logp[is_possible] += log_jacobian[is_possible]
        return logp, draws

    def _points(self, positions: np.ndarray) -> np.ndarray:
        points = positions[:, ~self.is_effect]
        points[:, self.scalars] = self.centre + self.sd * points[:, self.scalars]
        points[:, self.positive] = np.exp(points[:, self.positive])
        rest = np.ones(len(points))
        for j in reversed(self.shares):
            points[:, j] = rest * expit(points[:, j])
            rest -= points[:, j]
        return points


def _with_effects_last(mode: Approximation, order: np.ndarray) -> Approximation:
    """An intercept then follows its group effects. How parameters depend on each other is left
    out, because it differs between modes."""
    problem = mode.problem.reordered(order)
    parameter = np.argmax([abs(x).sum(axis=0) for x in problem.x], axis=0)
    curvature = sparse.csr_array(mode.curvature).toarray()[np.ix_(order, order)]
    return replace(
        mode,
        problem=problem,
        theta=mode.mean[order],
        slope=(mode.prior_precision * mode.mean)[order],
        curvature=curvature * (parameter == parameter[:, None]),
    )
