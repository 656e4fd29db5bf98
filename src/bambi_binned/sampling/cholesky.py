"""Gaussian elimination of a precision matrix with many groups and a dense border.

Unknowns that share no entry, such as the teams of one factor, are eliminated together in a
*stage*. What is left when no large stage remains is factored as a dense matrix.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from bambi_binned.spec.budgets import require_room

type Matrix = np.ndarray | sparse.csr_array

SMALL = 300
"""Up to this many unknowns, dense algebra is quicker than sparse."""
_DENSE_SHARE = 0.25
_LEAST_STAGE = 10
_LEAST_STAGE_SHARE = 0.02
_DENSE_COPIES = 10
_SIMULATIONS = 32


def elimination_order(links: sparse.csr_array) -> tuple[np.ndarray, list[int]]:
    """An order of the unknowns and the sizes of its stages. Earlier unknowns are preferred.

    Args:
        links: Positive wherever the matrix can have an entry, which includes the diagonal.
    """
    rest = np.arange(links.shape[0])
    stages = []
    while len(rest) > SMALL and links.nnz < _DENSE_SHARE * len(rest) ** 2:
        first_neighbour = np.minimum.reduceat(links.indices, links.indptr[:-1])
        is_free = first_neighbour == np.arange(len(rest))
        is_free[-1] = False
        if is_free.sum() < max(_LEAST_STAGE, _LEAST_STAGE_SHARE * len(rest)):
            break
        stages.append(rest[is_free])
        rest = rest[~is_free]
        cross = links[is_free][:, ~is_free]
        links = (links[~is_free][:, ~is_free] + cross.T @ cross).sign().tocsr()
    require_room(
        _DENSE_COPIES * len(rest) ** 2,
        f"Relating {len(rest):,} crossed effects to each other",
        "Drop one of the largest crossed terms, or merge its levels.",
    )
    return np.concatenate([*stages, rest]), [len(stage) for stage in stages]


@dataclass(frozen=True)
class Stage:
    """The rows of some unknowns when they are eliminated: the diagonal, and the later columns."""

    pivots: np.ndarray
    cross: sparse.csr_array


@dataclass(frozen=True)
class Factor:
    """A precision matrix after elimination.

    Attributes:
        root: The upper Cholesky factor of what the stages leave.
    """

    stages: list[Stage]
    root: np.ndarray

    @classmethod
    def of(cls, curvature: Matrix, prior_precision: np.ndarray, sizes: list[int]) -> "Factor":
        """Factor `curvature + diag(prior_precision)`, made positive definite if it is not."""
        stages = []
        for size in sizes:
            pivots = np.abs(curvature.diagonal()[:size]) + prior_precision[:size]
            cross = curvature[:size, size:]
            stages.append(Stage(pivots, cross))
            curvature = curvature[size:, size:] - cross.T @ (cross / pivots[:, None])
            prior_precision = prior_precision[size:]
        dense = curvature if isinstance(curvature, np.ndarray) else curvature.toarray()
        return cls(stages, _root(dense, prior_precision))

    @cached_property
    def pivots(self) -> np.ndarray:
        """The precision of each unknown given the later ones."""
        return np.concatenate([*(s.pivots for s in self.stages), self.root.diagonal() ** 2])

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.pivots).sum())

    @cached_property
    def cross_terms(self) -> sparse.csr_array:
        """Each unknown's row at its elimination, to the right of the diagonal."""
        size = len(self.pivots)
        dense = np.triu(self.root, 1) * self.root.diagonal()[:, None]
        padded = []
        for rows in [*(stage.cross for stage in self.stages), sparse.csr_array(dense)]:
            columns = rows.indices + (size - rows.shape[1])
            padded.append(
                sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], size))
            )
        return sparse.vstack(padded, format="csr").sorted_indices()

    def upper_root(self) -> sparse.csr_array:
        """The upper Cholesky factor of the whole matrix."""
        upper = self.cross_terms + sparse.diags_array(self.pivots)
        return (sparse.diags_array(self.pivots**-0.5) @ upper).tocsr()

    def solve(self, right: np.ndarray) -> np.ndarray:
        """The inverse of the matrix times a vector."""
        heads = []
        for stage in self.stages:
            head, rest = np.split(right, [len(stage.pivots)])
            heads.append(head)
            right = rest - (head / stage.pivots) @ stage.cross
        solution = linalg.cho_solve((self.root, False), right, check_finite=False)
        for stage, head in zip(self.stages[::-1], heads[::-1], strict=True):
            solution = np.append((head - stage.cross @ solution) / stage.pivots, solution)
        return solution

    def variances(self) -> np.ndarray:
        """The diagonal of the inverse. What a stage inherits from later unknowns is simulated."""
        inverse_root = linalg.lapack.dtrtri(self.root)[0]
        variances = np.einsum("ij,ij->i", inverse_root, inverse_root)
        if not self.stages:
            return variances
        rng = np.random.default_rng(0)
        draws = inverse_root @ rng.standard_normal((len(variances), _SIMULATIONS))
        for stage in self.stages[::-1]:
            means = -(stage.cross @ draws) / stage.pivots[:, None]
            variances = np.append(1 / stage.pivots + (means**2).mean(axis=1), variances)
            noise = rng.standard_normal(means.shape) / np.sqrt(stage.pivots[:, None])
            draws = np.concatenate([means + noise, draws])
        return variances


def _root(curvature: np.ndarray, prior_precision: np.ndarray) -> np.ndarray:
    # Rounding must not make it singular, however collinear the predictors are.
    diagonal = np.diag(prior_precision + 1e-12 * np.abs(curvature.diagonal()) + 1e-100)
    root, failure = linalg.lapack.dpotrf(curvature + diagonal)
    if not failure:
        return root
    # Far from a mode the curvature can be negative. Its size still says how far to step.
    unit = np.sqrt(np.abs(curvature.diagonal()) + diagonal.diagonal())
    values, vectors = np.linalg.eigh(curvature / unit / unit[:, None])
    vectors *= unit[:, None]
    return linalg.lapack.dpotrf(vectors * (np.abs(values) + 1e-10) @ vectors.T + diagonal)[0]
