"""Clusters within strata, and their bootstrap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from scipy.special import ndtri, stdtrit

SEED = 1926
"""Replicates are part of the design, like published replicate weights, so they never change."""

_MOST_UNITS = 1000
_FEWEST_UNITS_IN_STRATUM = 30
# Primes, so that evenly spaced draws do not meet the same replicate twice.
_MANY_REPLICATES = 4001
_FEW_REPLICATES = 1009
_LEAST_CONCENTRATION = 0.02
_SEQUENCE_PER_ROW = 10


@dataclass(frozen=True)
class Clusters:
    """The clusters of a sample, taken to be drawn with replacement within their strata.

    Attributes:
        stratum: Each cluster's stratum, in ascending order and numbered from 0 without gaps.
    """

    stratum: np.ndarray

    def __len__(self) -> int:
        return len(self.stratum)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of clusters in each stratum."""
        return np.bincount(self.stratum)

    @property
    def freedom(self) -> int:
        """Clusters less strata. Strata of one cluster are compared with the whole sample."""
        return max(1, int(np.maximum(self.sizes - 1, 1).sum() - (self.sizes == 1).any()))

    @property
    def inflation(self) -> float:
        """The factor on a variance that makes a normal 90% interval as wide as Student's."""
        return float(stdtrit(self.freedom, 0.95) / ndtri(0.95)) ** 2

    def variance(self, totals: sparse.csr_array) -> np.ndarray:
        """The variance of each column's sum, from residual totals as [cluster, column].

        The cluster of a stratum that has no other is measured from 0, which is conservative.
        """
        in_stratum = membership(self.stratum)
        others = np.maximum(self.sizes - 1, 1)
        squares = (self.sizes / others) @ (in_stratum @ totals.power(2))
        centring = ((self.sizes > 1) / others) @ (in_stratum @ totals).power(2)
        return np.maximum(squares - centring, 0.0)

    @cached_property
    def unit(self) -> np.ndarray:
        """The unit in which each cluster is resampled. Very many clusters are dealt into fewer."""
        proportional = np.ceil(self.sizes * _MOST_UNITS / len(self)).astype(np.int64)
        units = np.minimum(self.sizes, np.maximum(proportional, _FEWEST_UNITS_IN_STRATUM))
        shuffled = np.lexsort((np.random.default_rng(SEED).random(len(self)), self.stratum))
        first_unit = np.cumsum(units) - units
        return first_unit[self.stratum] + shuffled % units[self.stratum]

    @cached_property
    def replicates(self) -> np.ndarray:
        """Bayesian bootstrap factors of mean 1 on the units' weights, as [unit, replicate]."""
        sizes = self._units_in_stratum
        count = _MANY_REPLICATES if sizes.sum() < _MOST_UNITS / 4 else _FEW_REPLICATES
        rng = np.random.default_rng(SEED)
        unit_size = np.repeat(sizes, sizes)
        factors = np.empty((len(unit_size), count))
        for size, first in zip(*np.unique(sizes, return_index=True), strict=True):
            units = np.flatnonzero(unit_size == size)
            concentration = self._concentration[first]
            own = _gamma_rows(rng, concentration, len(units), count).reshape(-1, size, count)
            if size > 1:
                own /= own.mean(axis=1, keepdims=True)
            # A domain that lies in one cluster must keep some weight.
            own += 1e-12
            factors[units] = own.reshape(-1, count)
        return factors

    def replicate(self, draws: np.ndarray) -> np.ndarray:
        """The replicate that goes with each of these draws of a fit."""
        return draws % self.replicates.shape[1]

    def errors(self, totals: sparse.csr_array | np.ndarray) -> np.ndarray:
        """How far each replicate moves the sums of totals[cluster, column].

        The variance of the result is `inflation` times `variance(totals)`.
        """
        sizes = self._units_in_stratum
        by_unit = membership(self.unit) @ totals
        errors = (by_unit.T @ self.replicates).T
        # Factors cannot be negative, so in a stratum of two or three they vary too little.
        wanted = self.inflation * sizes / np.maximum(sizes - 1, 1)
        reached = np.where(sizes == 1, 1.0, sizes / (sizes * self._concentration + 1))
        stratum = np.arange(len(sizes)).repeat(sizes)
        short = np.flatnonzero((wanted - reached > 0.01)[stratum])
        if len(short):
            stratum = stratum[short]
            noise = np.random.default_rng(SEED + 1).standard_normal((len(short), len(errors)))
            means = (membership(stratum) @ noise)[stratum] / sizes[stratum, None]
            noise -= means * (sizes[stratum, None] > 1)
            noise *= np.sqrt((wanted - reached)[stratum, None])
            errors += (by_unit[short].T @ noise).T
        return errors - errors.mean(axis=0)

    @cached_property
    def _units_in_stratum(self) -> np.ndarray:
        stratum = np.empty(self.unit.max() + 1, dtype=np.int64)
        stratum[self.unit] = self.stratum
        return np.bincount(stratum)

    @cached_property
    def _concentration(self) -> np.ndarray:
        """For each stratum, that of the Dirichlet whose variance is the design's."""
        sizes = self._units_in_stratum
        matched = np.maximum(((sizes - 1) / self.inflation - 1) / sizes, _LEAST_CONCENTRATION)
        return np.where(sizes == 1, 1.0, matched)


def _gamma_rows(rng: np.random.Generator, shape: float, rows: int, columns: int) -> np.ndarray:
    """Gamma draws that are independent within any row or column.

    The rows are windows on one sequence, since drawing them all would take longer than a fit.
    """
    length = min(rows * columns, _SEQUENCE_PER_ROW * rows + 20 * columns)
    sequence = rng.standard_gamma(shape, length) + np.finfo(float).tiny
    windows = sliding_window_view(sequence, columns)
    return windows[rng.choice(len(windows), rows, replace=False)]


def membership(group: np.ndarray, groups: int | None = None) -> sparse.csr_array:
    """The matrix [group, item] that adds up the items of each group."""
    shape = group.max(initial=-1) + 1 if groups is None else groups, len(group)
    return sparse.csr_array((np.ones(len(group)), (group, np.arange(len(group)))), shape)
