"""Replicate weights, one set for each draw of a fit, from the sampling design or as published.

Sums of weights are linear in what happens to a few *units*: clusters, respondents or published
replicates. A matrix [sum, unit] holds each unit's part. Replicates belong to the design, so a
draw's number decides them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtri, ndtri, stdtrit

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows

type Matrix = np.ndarray | sparse.csr_array

_SEED = 1926
_REPLICATES = 4001
"""A prime, so that evenly spaced draws do not meet the same replicate twice."""

_MOST_UNITS = 1000
_FEWEST_UNITS_IN_STRATUM = 30
_LEAST_CONCENTRATION = 0.02
_MOST_STRETCH = 20.0


@dataclass(frozen=True)
class Resampled:
    """The Bayesian bootstrap of clusters, or else of respondents, within their strata.

    Very many are dealt at random into fewer units. A table's cell is a unit of its own.

    Attributes:
        unit: Each entry's unit.
        stratum: Each unit's stratum, numbered without gaps.
        size: How many clusters or respondents a unit holds.
        count: How many of those vary independently: 1, or the respondents in a table's cell.
    """

    unit: np.ndarray
    stratum: np.ndarray
    size: np.ndarray
    count: np.ndarray
    is_clustered: bool

    @classmethod
    def of(cls, answers: Answers) -> Self:
        if is_clustered := bool(answers.cluster[0] >= 0):
            member, first = distinct_rows([answers.cluster], len(answers))
            size = np.ones(len(first))
        else:
            member = first = np.arange(len(answers))
            size = answers.frequency
        stratum = distinct_rows([answers.stratum[first]], len(first))[0]
        place = np.where(size > 1, -1 - np.arange(len(size)), _dealt(stratum))
        unit, first = distinct_rows([stratum, place], len(place))
        count = np.maximum(size[first], 1)
        return cls(unit[member], stratum[first], np.bincount(unit, size), count, is_clustered)

    def by_unit(self, values: sparse.csr_array) -> sparse.csr_array:
        """From values[sum, entry]."""
        return values @ membership(self.unit).T.tocsr()

    def variance(self, parts: Matrix) -> np.ndarray:
        """Of each sum. A lone unit in its stratum is measured from 0, which is conservative."""
        counts = self._counts[self.stratum]
        factor = counts / np.maximum(counts - 1, 1) / self.count
        in_stratum = membership(self.stratum).T
        totals = parts @ in_stratum
        crossed = parts @ in_stratum.multiply((factor * self._share)[:, None])
        spread = np.bincount(self.stratum, factor * self._share**2)
        variance = parts**2 @ factor - 2 * (totals * crossed).sum(axis=1) + totals**2 @ spread
        return variance.clip(0)

    def freedom(self, group: np.ndarray, groups: int) -> np.ndarray:
        """Each group's clusters less its strata. It is infinite where no clusters are compared."""
        if not self.is_clustered:
            return np.full(groups, np.inf)
        touched = self.by_unit(membership(group, groups)).sign() @ membership(self.stratum).T
        clusters = touched.sum(axis=1)
        touched.data = np.minimum(touched.data, np.maximum(self._counts - 1, 1)[touched.indices])
        return np.where(clusters > 1, np.minimum(touched.sum(axis=1), clusters - 1), np.inf)

    @cached_property
    def whole_freedom(self) -> float:
        return float(self.freedom(np.zeros(len(self.unit), int), 1)[0])

    def totals(self, parts: Matrix, mass: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The sums under each draw's weights, as [sum, draw]."""
        is_dense = parts.size > parts.shape[0] * parts.shape[1] / 10
        return (sparse.csr_array(parts).toarray() if is_dense else parts) @ self._factors(draws)

    def deviations(self, draws: np.ndarray) -> np.ndarray:
        """As [unit, draw]. `parts @ deviations` has the `variance`, and is close to normal."""
        counts = self._counts
        reached = np.where(counts > 1, (counts - 1) / (counts * self._concentration + 1), 1)
        deviations = (self._factors(draws) - 1) / np.sqrt(reached)[self.stratum, None]
        if np.isfinite(freedom := self.whole_freedom):
            # The factors of few clusters are bounded, so only their direction is taken.
            squares = np.random.default_rng(_SEED).chisquare(freedom, _REPLICATES) / freedom
            deviations *= np.sqrt(squares[draws % _REPLICATES] / (deviations**2).mean(axis=0))
        return deviations

    def _factors(self, draws: np.ndarray) -> np.ndarray:
        """Of mean 1 on the units' weights, as [unit, draw]. Each stratum keeps its size."""
        sequence, start = self._gammas
        factors = sequence[start[:, None] + draws % _REPLICATES]
        means = self._to_means @ factors
        means[self._counts <= 1] = 1.0
        factors /= means[self.stratum] if len(means) > 1 else means
        # A domain that lies in one cluster must keep some weight.
        factors += 1e-12
        return factors

    @cached_property
    def _gammas(self) -> tuple[np.ndarray, np.ndarray]:
        """Gamma draws of mean 1, and where each unit's begin.

        Units of nearly one shape read windows on one sequence, since drawing each unit's own
        would take longer than a fit.
        """
        rng = np.random.default_rng(_SEED)
        digits, exponent = np.frexp(self.count * self._concentration[self.stratum])
        rounded = np.ldexp((32 * digits).round() / 32, exponent)
        shapes, kind = np.unique(rounded, return_inverse=True)
        sequences: list[np.ndarray] = []
        start = np.empty(len(kind), dtype=np.int64)
        for number, (shape, units) in enumerate(zip(shapes, np.bincount(kind), strict=True)):
            room = _REPLICATES + 10 * units
            start[kind == number] = sum(map(len, sequences)) + rng.choice(room, units, False)
            sequence = rng.standard_gamma(shape, room + _REPLICATES) + np.finfo(float).tiny
            sequences.append(sequence / sequence.mean())
        return np.concatenate(sequences), start

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self.stratum, self.count * (self.size > 0))

    @cached_property
    def _share(self) -> np.ndarray:
        """Each unit's part in its stratum's mean."""
        sizes = np.where(self._counts > 1, np.bincount(self.stratum, self.size), np.inf)
        return self.size / sizes[self.stratum]

    @cached_property
    def _to_means(self) -> sparse.csr_array:
        return membership(self.stratum, values=self._share)

    @cached_property
    def _concentration(self) -> np.ndarray:
        """For each stratum, that of the Dirichlet whose variance is the design's."""
        counts = np.maximum(self._counts, 1)
        matched = ((counts - 1) / inflation(self.whole_freedom) - 1) / counts
        return np.where(counts > 1, np.maximum(matched, _LEAST_CONCENTRATION), 1.0)


@dataclass(frozen=True)
class Published:
    """Replicate weights that came with the data. A draw is a normal combination of them all.

    Attributes:
        row: Each entry's row of `changes`, which is `Answers.replicates`.
    """

    row: np.ndarray
    changes: np.ndarray

    def by_unit(self, values: sparse.csr_array) -> Matrix:
        by_row = values @ membership(self.row, len(self.changes)).T.tocsr()
        return by_row.astype(self.changes.dtype) @ self.changes

    def variance(self, parts: Matrix) -> np.ndarray:
        return np.einsum("ij,ij->i", parts, parts).astype(float)

    def freedom(self, group: np.ndarray, groups: int) -> np.ndarray:
        """In how many independent ways the replicates move each group, by Satterthwaite's rule."""
        members = membership(group, groups)
        freedom = np.full(groups, np.inf)
        for number, entries in enumerate(np.split(members.indices, members.indptr[1:-1])):
            changes = self.changes[self.row[entries[:: 1 + len(entries) // _MOST_UNITS]]]
            if (products := changes.T @ changes).any():
                freedom[number] = np.round(np.trace(products) ** 2 / (products**2).sum())
        return freedom

    @cached_property
    def whole_freedom(self) -> float:
        return float(self.freedom(np.zeros(len(self.row), int), 1)[0])

    def totals(self, parts: Matrix, mass: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """A normal change could make a small sum negative, so each is a squared normal instead.

        It has the same mean and variance, and is linear in the change where that is small.
        """
        spread = np.sqrt(self.variance(parts)) + 1e-30
        variance = inflation(self.whole_freedom) * (spread / np.maximum(mass, 1e-30)) ** 2
        kept = np.sqrt(1 - np.minimum(variance, 1.5) / 2)
        roots = (parts @ self.deviations(draws)) * (np.sqrt(mass * (1 - kept)) / spread)[:, None]
        roots += np.sqrt(mass * kept)[:, None]
        return np.square(roots, out=roots)

    def deviations(self, draws: np.ndarray) -> np.ndarray:
        return self._normals[draws % _REPLICATES].T

    @cached_property
    def _normals(self) -> np.ndarray:
        shape = _REPLICATES, self.changes.shape[1]
        return np.random.default_rng(_SEED).standard_normal(shape, np.float32)


type Replication = Resampled | Published


@dataclass(frozen=True)
class Bootstrap:
    """The total weight of each cell of a partition of the answers, under the replicates."""

    replication: Replication
    parts: Matrix
    mass: np.ndarray

    def totals(self, draws: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """As [draw, cell], for these draws of the fit and all cells or some."""
        if cells is None:
            return self.replication.totals(self.parts, self.mass, draws).T
        return self.replication.totals(self.parts[cells], self.mass[cells], draws).T


def inflation(freedom: np.ndarray | float) -> np.ndarray:
    """The factor on a variance that makes a normal 90% interval as wide as Student's."""
    return (stdtrit(np.minimum(freedom, 1e9), 0.95) / ndtri(0.95)) ** 2


def stretch(freedom: float, draws: np.ndarray) -> np.ndarray:
    """The factor that turns each draw's normal errors into Student's t."""
    if np.isinf(freedom):
        return np.ones(len(draws))
    evenly_spread = (draws + 0.5) * (5**0.5 - 1) / 2 % 1
    return np.minimum(np.sqrt(freedom / chdtri(freedom, evenly_spread)), _MOST_STRETCH)


def membership(
    group: np.ndarray, groups: int | None = None, values: np.ndarray | float = 1.0
) -> sparse.csr_array:
    """The matrix [group, item] that adds up `values` in each group. Items in none have -1."""
    items = np.flatnonzero(group >= 0)
    shape = group.max(initial=-1) + 1 if groups is None else groups, len(group)
    own = np.broadcast_to(values, len(group))[items]
    return sparse.csr_array((own, (group[items], items)), shape)


def _dealt(stratum: np.ndarray) -> np.ndarray:
    """The unit within its stratum into which each cluster or respondent is dealt."""
    sizes = np.bincount(stratum)
    units = np.maximum(-(-sizes * _MOST_UNITS // len(stratum)), _FEWEST_UNITS_IN_STRATUM)
    shuffled = np.random.default_rng(_SEED).permutation(len(stratum))
    rank = np.empty_like(shuffled)
    rank[shuffled[np.argsort(stratum[shuffled], kind="stable")]] = np.arange(len(stratum))
    return rank % units[stratum]
