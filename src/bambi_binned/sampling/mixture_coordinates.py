"""Coordinates in which all modes of a mixture have simple shapes.

The data fix sums of the components' shares and gaps, so ridges that are curved on the link scale
are nearly straight in the parameters themselves. Group effects are whitened in a way that suits
every mode.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.density import Density, evaluate_each
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.proposal import Proposal
from bambi_binned.sampling.unknowns import places_of, unknown_count

_DIFFERENCE = 1e-6


class MixtureCoordinates:
    """A *point* holds all that is not a group effect, and `effects` the rest of a position."""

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
