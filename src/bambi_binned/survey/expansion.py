"""A log posterior as a quadratic in the coefficients, laid end to end as one vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from bambi_binned.likelihood.law import FROM_LINK, TO_LINK
from bambi_binned.likelihood.merging import Merged
from bambi_binned.sampling.curvature import LogLikelihood
from bambi_binned.sampling.unknowns import Matrices, link_of, matrices_of, places_of
from bambi_binned.spec.design import Design


@dataclass(frozen=True)
class Coefficients:
    """All the terms of a design as one vector, on their link scales and with centred intercepts."""

    design: Design

    @cached_property
    def matrices(self) -> Matrices:
        return matrices_of(self.design)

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
        for term, place in places_of(self.design):
            values = vector[:, place].reshape(len(vector), term.levels, -1)
            draws[term.name] = FROM_LINK[link_of(self.design, term)](values)
        return draws

    def _move_intercepts(self, vector: np.ndarray, sign: float) -> None:
        moves = sparse.coo_array(self.matrices.to_reported - sparse.eye_array(vector.shape[1]))
        for intercept, slope, amount in zip(moves.row, moves.col, moves.data, strict=True):
            vector[:, intercept] += sign * amount * vector[:, slope]


@dataclass(frozen=True)
class Expansion:
    """The first two derivatives of a weighted log likelihood at one point.

    Attributes:
        scores: Of one respondent in each of the merged cells, as [cell, coefficient].
        curvature: Minus the Hessian of the weighted sum.
        of_eta: The same in eta, as [pattern, parameter, parameter].
    """

    scores: sparse.csr_array
    curvature: sparse.csr_array
    of_eta: np.ndarray

    @classmethod
    def at(cls, point: np.ndarray, coefficients: Coefficients, merged: Merged) -> Self:
        design, matrices = coefficients.design, coefficients.matrices
        eta = design.offset + np.column_stack([x @ point for x in matrices.x])
        d_eta, d_log_slopes = merged.scores(eta, matrices.to_log_slopes @ point)
        scores = sparse.csr_array(d_log_slopes) @ matrices.to_log_slopes
        for x, score in zip(matrices.x, d_eta.T, strict=True):
            scores += sparse.diags_array(score) @ x[merged.cells.pattern]
        found = LogLikelihood(design, merged, matrices.x, matrices.to_log_slopes).curvature(point)
        return cls(scores, sparse.csr_array(found.matrix), found.of_eta)


@dataclass(frozen=True)
class Precision:
    """A sparse precision matrix, with its coefficients eliminated in this `order`."""

    order: np.ndarray
    factor: SuperLU

    @classmethod
    def of(cls, curvature: sparse.csr_array, prior: np.ndarray, order: np.ndarray) -> Self:
        # Rounding must not make it singular, however flat a prior is.
        diagonal = prior + 1e-12 * np.abs(curvature.diagonal()) + 1e-100
        ordered = (curvature + sparse.diags_array(diagonal)).tocsr()[order][:, order].tocsc()
        return cls(order, splu(ordered, "NATURAL", 0.0, options={"SymmetricMode": True}))

    @cached_property
    def pivots(self) -> np.ndarray:
        """The precision of each coefficient given the later ones."""
        return self._upper.diagonal()

    @cached_property
    def root(self) -> sparse.csr_array:
        """It turns deviations of this precision into standard normals."""
        return sparse.diags_array(np.abs(self.pivots) ** -0.5) @ self._upper

    def solve(self, values: np.ndarray) -> np.ndarray:
        return self.factor.solve(values[self.order])[self._places]

    @cached_property
    def _places(self) -> np.ndarray:
        return np.argsort(self.order)

    @cached_property
    def _upper(self) -> sparse.csr_array:
        places = self.factor.perm_c[self._places]
        return sparse.csr_array(self.factor.U)[places][:, places]
