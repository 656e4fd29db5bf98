"""The Bayesian bootstrap of the total weight in each cell of a partition of the answers."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bambi_binned.survey.clusters import SEED, Clusters, membership

_VALUES_IN_RUN = 2000


@dataclass(frozen=True)
class ClusterBootstrap:
    """Whole clusters are resampled.

    Attributes:
        mass: The sum of the weights, as [cell, unit of resampling].
    """

    clusters: Clusters
    mass: sparse.csr_array

    def totals(self, draws: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """Total weights as [draw, cell], for these draws of the fit and all cells or some."""
        factors = self.clusters.replicates.take(self.clusters.replicate(draws), axis=1)
        mass = self.mass if cells is None else self.mass[cells]
        return np.ascontiguousarray((mass @ factors).T)


@dataclass(frozen=True)
class RespondentBootstrap:
    """Respondents are resampled within strata, at the cost of the cells and not of the people.

    Attributes:
        place: A sparse [cell, stratum], whose values are places in the arrays below.
        count: The number of respondents in a cell and stratum.
        mass: The sum of their weights.
        scatter: The variance of that sum at a fixed count, relative to its square.
        stratum_count: The number of respondents in each stratum, which the design fixes. It is
            infinite where nothing is fixed.
    """

    place: sparse.csr_array
    count: np.ndarray
    mass: np.ndarray
    scatter: np.ndarray
    stratum_count: np.ndarray

    def totals(self, draws: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """Total weights as [draw, cell], for these draws of the fit and all cells or some.

        The cells of one call are resampled jointly, and independently of other sets of cells.
        """
        place = self.place if cells is None else self.place[cells]
        stream = 0 if cells is None else int(cells[0])
        count, scatter = self.count[place.data], self.scatter[place.data]
        unequal = np.flatnonzero(scatter > 1e-9)
        strata, stratum = np.unique(place.indices, return_inverse=True)
        fixed = self.stratum_count[strata]
        is_fixed = np.isfinite(fixed)
        elsewhere = np.maximum(fixed - np.bincount(stratum, count), 0.0)[is_fixed]

        in_stratum = membership(stratum, len(strata)).T
        # Few cells are drawn for a run of draws at once, since a generator is slow to start.
        run = max(1, _VALUES_IN_RUN // max(len(count), 1))
        factors = np.empty((len(draws), len(count)))
        for number in np.unique(draws // run):
            rng = np.random.default_rng([SEED, stream, number])
            own = rng.standard_gamma(count, (run, len(count)))
            if is_fixed.any():
                drawn = (own @ in_stratum)[:, is_fixed]
                drawn += rng.standard_gamma(elsewhere, drawn.shape)
                scale = np.ones((run, len(strata)))
                scale[:, is_fixed] = fixed[is_fixed] / drawn
                own *= scale[:, stratum]
            if len(unequal):
                shape = 1 / scatter[unequal]
                own[:, unequal] *= rng.standard_gamma(shape, (run, len(shape))) / shape
            wanted = draws // run == number
            factors[wanted] = own[draws[wanted] % run]
        factors *= self.mass[place.data] / count
        pieces = np.diff(place.indptr)
        if (pieces == 1).all():
            return factors
        cell = np.repeat(np.arange(len(pieces)), pieces)
        return np.ascontiguousarray(factors @ membership(cell, len(pieces)).T)


type Bootstrap = ClusterBootstrap | RespondentBootstrap
