"""How the respondents were sampled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.survey.bootstrap import Bootstrap, ClusterBootstrap, RespondentBootstrap
from bambi_binned.survey.clusters import Clusters, membership


@dataclass(frozen=True)
class Survey:
    """The sampling design of some answers, which may be a simple random sample.

    Arrays that its methods take have one value for each entry of the answers.
    """

    answers: Answers

    @property
    def is_clustered(self) -> bool:
        return bool(self.answers.cluster[0] >= 0)

    @cached_property
    def is_simple(self) -> bool:
        """Whether the likelihood alone says how precise a fit is."""
        answers = self.answers
        weight = answers.weight[answers.answered]
        return not (self.is_clustered or answers.stratum.max() > 0 or (weight != weight[:1]).any())

    @cached_property
    def clusters(self) -> Clusters:
        stratum = np.empty(self.cluster.max() + 1, dtype=np.int64)
        stratum[self.cluster] = self.stratum
        return Clusters(stratum)

    @cached_property
    def stratum(self) -> np.ndarray:
        """Each entry's stratum, numbered without gaps."""
        return _without_gaps(self.answers.stratum.clip(0))

    @cached_property
    def cluster(self) -> np.ndarray:
        """Each entry's place in `clusters`."""
        return _without_gaps(self.answers.cluster)

    @cached_property
    def stratum_count(self) -> np.ndarray:
        """The respondents of each stratum. Infinite for a lone one, who then varies freely."""
        count = np.bincount(self.stratum, self.answers.frequency)
        return np.where(count > 1, count, np.inf)

    def variance(self, residual: np.ndarray) -> float:
        """Of the sum over respondents of these weighted residuals, whose mean is 0."""
        frequency = self.answers.frequency
        if self.is_clustered:
            totals = np.bincount(self.cluster, frequency * residual)
            return float(self.clusters.variance(sparse.csr_array(totals[:, None]))[0])
        squares = np.bincount(self.stratum, frequency * residual**2)
        totals = np.bincount(self.stratum, frequency * residual)
        return float(_centred(squares, totals, self.stratum_count).sum())

    def bootstrap(self, cell: np.ndarray, cells: int | None = None) -> Bootstrap:
        """Prepare to resample the total weight of each cell. Entries in none have the cell -1."""
        answers = self.answers
        cells = cell.max() + 1 if cells is None else cells
        kept = (cell >= 0) & (answers.mass > 0)
        cell, mass = cell[kept], answers.mass[kept]
        if self.is_clustered:
            unit = self.clusters.unit
            where = cell, unit[self.cluster[kept]]
            by_unit = sparse.csr_array((mass, where), (cells, unit.max() + 1))
            return ClusterBootstrap(self.clusters, by_unit)

        strata = len(self.stratum_count)
        stratum = self.stratum[kept]
        piece, first = distinct_rows([cell * strata + stratum], len(cell))
        count = np.bincount(piece, answers.frequency[kept])
        total = np.bincount(piece, mass)
        scatter = np.bincount(piece, mass * answers.weight[kept]) / total**2 - 1 / count
        where = cell[first], stratum[first]
        place = sparse.csr_array((np.arange(len(first)), where), (cells, strata))
        # Shares of a single stratum are the same whether or not its size is fixed.
        fixed = self.stratum_count if strata > 1 else np.full(1, np.inf)
        return RespondentBootstrap(place, count, total, scatter, fixed)

    def effective_sizes(
        self, group: np.ndarray, bin: np.ndarray, groups: int | None = None
    ) -> np.ndarray:
        """For each group, the simple random sample that would tell as much about its shares.

        It matches the summed variance of the cumulative shares, on which quantiles and means
        depend. Bins are numbered from low to high. Entries with -1 as group or bin do not count.
        """
        answers = self.answers
        groups = group.max() + 1 if groups is None else groups
        kept = np.flatnonzero((group >= 0) & (bin >= 0) & (answers.mass > 0))
        group, bin = group[kept], bin[kept]
        if self.is_simple or not len(kept):
            return np.bincount(group, answers.frequency[kept], groups)

        bins = bin.max() + 1
        mass = answers.mass[kept]
        total = np.bincount(group, mass, groups)
        share = mass / total[group]
        squares = np.bincount(group, share * answers.weight[kept] / total[group], groups)
        shares = np.bincount(group * bins + bin, share, groups * bins).reshape(groups, bins)
        cumulative = shares.cumsum(axis=1)[:, :-1]
        one_person = (cumulative * (1 - cumulative)).sum(axis=1)

        measure = self._between_clusters if self.is_clustered else self._between_respondents
        variance, leverage = measure(kept, group, bin, share, cumulative)
        # What a few clusters cannot show is taken from independent respondents.
        variance += leverage * squares * one_person
        is_measured = one_person > 1e-12
        from_weights = np.divide(1.0, squares, out=np.zeros(groups), where=squares > 0)
        # A group whose strata decide its answers would seem to be known exactly.
        variance = np.maximum(variance, squares * one_person / 10)
        return np.divide(one_person, variance, out=from_weights, where=is_measured)

    def _between_clusters(
        self,
        kept: np.ndarray,
        group: np.ndarray,
        bin: np.ndarray,
        share: np.ndarray,
        cumulative: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The summed variance of each group's cumulative shares, and its clusters' leverage."""
        where, shape = (self.cluster[kept], group), (len(self.clusters), len(cumulative))
        variance = np.zeros(len(cumulative))
        for edge, below in enumerate(cumulative.T):
            residual = share * ((bin <= edge) - below[group])
            variance += self.clusters.variance(sparse.csr_array((residual, where), shape))
        leverage = sparse.csr_array((share, where), shape).power(2).sum(axis=0)
        return self.clusters.inflation * variance, leverage

    def _between_respondents(
        self,
        kept: np.ndarray,
        group: np.ndarray,
        bin: np.ndarray,
        share: np.ndarray,
        cumulative: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same where each respondent is a cluster."""
        groups = len(cumulative)
        stratum = self.stratum[kept]
        piece, first = distinct_rows([stratum, group], len(kept))
        in_piece = membership(piece)
        count = self.stratum_count[stratum[first]]
        frequency = self.answers.frequency[kept]
        variance = np.zeros(groups)
        for edge, below in enumerate(cumulative.T):
            residual = share * ((bin <= edge) - below[group])
            squares = in_piece @ (residual**2 / frequency)
            centred = _centred(squares, in_piece @ residual, count)
            variance += np.bincount(group[first], centred, groups)
        return variance, np.zeros(groups)


def _centred(squares: np.ndarray, totals: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The variance of a stratum's total, from the sums of its `count` values and their squares."""
    return (squares - totals**2 / count) / (1 - 1 / count)


def _without_gaps(codes: np.ndarray) -> np.ndarray:
    """Renumber codes from 0, in the same order."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
