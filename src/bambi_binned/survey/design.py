"""How the respondents were sampled."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.survey.bootstrap import Bootstrap, ClusterBootstrap, RespondentBootstrap
from bambi_binned.survey.clusters import Clusters

_LEAST_DESIGN_EFFECT = 0.1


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
        group = np.where((bin >= 0) & (answers.mass > 0), group, -1)
        kept = group >= 0
        own, bin = group[kept], bin[kept]
        if self.is_simple or not kept.any():
            return np.bincount(own, answers.frequency[kept], groups)

        bins = bin.max() + 1
        each = answers.weight[kept] / np.bincount(own, answers.mass[kept], groups)[own]
        share = each * answers.frequency[kept]
        shares = np.bincount(own * bins + bin, share, groups * bins).reshape(groups, bins)
        cumulative = shares.cumsum(axis=1)[:, :-1]
        one_person = (cumulative * (1 - cumulative)).sum(axis=1)
        residuals = (each * ((bin <= k) - below[own]) for k, below in enumerate(cumulative.T))
        inflation = self.clusters.inflation if self.is_clustered else 1.0
        variance = self.variances(residuals, group, groups, inflation)

        squares = np.bincount(own, share * each, groups)
        from_weights = np.divide(1.0, squares, out=np.zeros(groups), where=squares > 0)
        # A group whose strata decide its answers would seem to be known exactly.
        variance = np.maximum(variance, _LEAST_DESIGN_EFFECT * squares * one_person)
        return np.divide(one_person, variance, out=from_weights, where=one_person > 1e-12)

    def variances(
        self,
        residuals: Iterable[np.ndarray],
        group: np.ndarray,
        groups: int,
        inflation: float = 1.0,
    ) -> np.ndarray:
        """The variance of each group's sum of weighted residuals, added over kinds of residual.

        Args:
            residuals: Each has one respondent's value, for the entries whose group is not -1.
            inflation: A factor on the variance between clusters.
        """
        kept = group >= 0
        group, frequency = group[kept], self.answers.frequency[kept]
        variance = np.zeros(groups)
        if self.is_clustered:
            where, shape = (self.cluster[kept], group), (len(self.clusters), groups)
            mass = self.answers.mass[kept]
            share = mass / np.bincount(group, mass)[group]
            # What a group's few clusters cannot show is taken from independent respondents.
            leverage = sparse.csr_array((share, where), shape).power(2).sum(axis=0)
            for residual in residuals:
                totals = sparse.csr_array((frequency * residual, where), shape)
                variance += inflation * self.clusters.variance(totals)
                variance += leverage * np.bincount(group, frequency * residual**2, groups)
            return variance
        piece, first = distinct_rows([self.stratum[kept], group], len(group))
        count = self.stratum_count[self.stratum[kept][first]]
        for residual in residuals:
            totals = np.bincount(piece, frequency * residual)
            squares = np.bincount(piece, frequency * residual**2)
            centred = (squares - totals**2 / count) / (1 - 1 / count)
            variance += np.bincount(group[first], centred, groups)
        return variance.clip(0)


def _without_gaps(codes: np.ndarray) -> np.ndarray:
    """Renumber codes from 0, in the same order."""
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]
