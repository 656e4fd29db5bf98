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
        merged, answers, x = spec.merged, spec.answers, coefficients.matrices.x
        eta = coefficients.eta(point)
        steps = _STEP * np.abs(coefficients.eta(nearby) - eta).mean(axis=0) + 1e-12
        counted = merged.unit >= 0
        pattern = np.zeros(len(merged.weight), dtype=np.int64)
        pattern[merged.unit[counted]] = spec.design.pattern[answers.row[counted]]
        mass = np.bincount(spec.design.pattern[answers.row], answers.mass * counted, len(eta))

        scores = sparse.csr_array((len(pattern), len(point)))
        curvature = sparse.csr_array((len(point), len(point)))
        information = np.zeros(eta.shape[::-1])
        for j, step in enumerate(np.diag(steps)):
            both = np.array([eta + step, eta - step])
            score = np.subtract(*merged.pointwise(both)) / (2 * steps[j])
            scores += sparse.diags_array(score) @ x[j][pattern]
            bend = -np.subtract(*merged.evaluate(both)[1]) / (2 * steps[j])
            np.divide(bend[:, j].clip(0), mass, out=information[j], where=mass > 0)
            for k, other in enumerate(x):
                curvature += other.T @ sparse.diags_array(bend[:, k]) @ x[j]
        return cls(scores, (curvature + curvature.T) / 2, information)
