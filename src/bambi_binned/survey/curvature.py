"""The weighted likelihood near one point: the scores of its cells, and its curvature."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bambi_binned.likelihood.law import FROM_LINK, TO_LINK
from bambi_binned.sampling.unknowns import Matrices, link_of, matrices_of, places_of
from bambi_binned.spec import Spec
from bambi_binned.spec.design import Design

_STEP = 1e-3
"""Of finite differences, in units of the posterior's spread."""

_SLOPE_STEP = 1e-4


@dataclass(frozen=True)
class Coefficients:
    """All the terms of a design as one vector, on their link scales and with centred intercepts.

    Attributes:
        places: Where each term lies in the vector.
    """

    design: Design
    places: dict[str, slice]
    matrices: Matrices

    @classmethod
    def of(cls, design: Design) -> "Coefficients":
        places = {term.name: place for term, place in places_of(design)}
        return cls(design, places, matrices_of(design))

    def vector(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """[draw, coefficient], from each term's draws as [draw, level, column]."""
        parts = [
            TO_LINK[link_of(self.design, term)](draws[term.name]) for term in self.design.terms
        ]
        vector = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
        self._move_intercepts(vector, -1.0)
        return vector

    def terms(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        """The inverse of `vector`, which uses up its argument."""
        self._move_intercepts(vector, 1.0)
        draws = {}
        for term in self.design.terms:
            values = vector[:, self.places[term.name]].reshape(len(vector), term.levels, -1)
            draws[term.name] = FROM_LINK[link_of(self.design, term)](values)
        return draws

    def eta(self, point: np.ndarray) -> np.ndarray:
        """eta[pattern, parameter]."""
        return self.design.offset + np.column_stack([x @ point for x in self.matrices.x])

    def _move_intercepts(self, vector: np.ndarray, sign: float) -> None:
        moves = sparse.coo_array(self.matrices.to_reported - sparse.eye_array(vector.shape[1]))
        for intercept, slope, amount in zip(moves.row, moves.col, moves.data, strict=True):
            vector[:, intercept] += sign * amount * vector[:, slope]


@dataclass(frozen=True)
class Expansion:
    """The first two derivatives of the log likelihood by the coefficients.

    Attributes:
        scores: Of one respondent in each cell of the merged answers, as [cell, coefficient].
        curvature: Minus the Hessian of the weighted sum.
        information: What a unit of weight tells of each linear predictor, as [parameter, pattern].
    """

    scores: sparse.csr_array
    curvature: sparse.csr_array
    information: np.ndarray

    @classmethod
    def at(
        cls, spec: Spec, coefficients: Coefficients, point: np.ndarray, nearby: np.ndarray
    ) -> "Expansion":
        """`nearby` is a draw, whose distance from `point` sets the size of the steps."""
        merged, answers, matrices = spec.merged, spec.answers, coefficients.matrices
        eta = coefficients.eta(point)
        log_slopes = matrices.to_log_slopes @ point
        d_eta, d_log_slopes = merged.scores(eta, log_slopes)
        scores = sparse.csr_array(d_log_slopes) @ matrices.to_log_slopes
        for x, score in zip(matrices.x, d_eta.T, strict=True):
            scores += sparse.diags_array(score) @ x[merged.cells.pattern]

        def bend(eta_step: np.ndarray | float, slope_step: np.ndarray | float) -> list[np.ndarray]:
            """How far the gradients in eta and in the log slopes fall over one step."""
            before = merged.kernel.evaluate(eta - eta_step, log_slopes - slope_step, merged.weight)
            after = merged.kernel.evaluate(eta + eta_step, log_slopes + slope_step, merged.weight)
            falls = before.d_eta - after.d_eta, before.d_log_slopes - after.d_log_slopes
            return [fall / 2 for fall in falls]

        steps = _STEP * np.abs(coefficients.eta(nearby) - eta).mean(axis=0) + 1e-9
        own = np.empty(eta.shape[::-1])
        curvature = sparse.csr_array((len(point), len(point)))
        for j, step in enumerate(np.diag(steps)):
            in_eta = bend(step, 0.0)[0] / steps[j]
            own[j] = in_eta[:, j]
            for x, values in zip(matrices.x, in_eta.T, strict=True):
                curvature += x.T @ (sparse.diags_array(values) @ matrices.x[j])

        # The log slopes are shared by all patterns, so their part is a few dense columns.
        columns = np.zeros((len(point), len(log_slopes)))
        for k, step in enumerate(_SLOPE_STEP * np.eye(len(log_slopes))):
            in_eta, in_slopes = bend(0.0, step)
            columns[:, k] = matrices.to_log_slopes.T @ in_slopes / _SLOPE_STEP
            for x, values in zip(matrices.x, in_eta.T, strict=True):
                # Twice, for the mirror image that the mean with the transpose fills in.
                columns[:, k] += 2 * x.T @ values / _SLOPE_STEP
        curvature += sparse.csr_array(columns) @ matrices.to_log_slopes

        pattern = spec.design.pattern[answers.row]
        mass = np.bincount(pattern, answers.mass * answers.answered, len(eta))
        information = np.divide(own.clip(0), mass, out=np.zeros_like(own), where=mass > 0)
        return cls(scores, (curvature + curvature.T) / 2, information)
