"""How the respondents were sampled."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bambi_binned.likelihood.answers import Answers
from bambi_binned.survey.bootstrap import (
    Bootstrap,
    Published,
    Replication,
    Resampled,
    inflation,
    membership,
)

_LEAST_DESIGN_EFFECT = 0.1


@dataclass(frozen=True)
class Survey:
    """The sampling design of some answers, which may be a simple random sample.

    Arrays that its methods take have one value for each entry of the answers. An entry in no cell
    or group has -1.
    """

    answers: Answers

    @property
    def is_clustered(self) -> bool:
        """Whether respondents vary together, as they do under published replicates too."""
        return bool(self.answers.cluster[0] >= 0)

    @cached_property
    def is_simple(self) -> bool:
        """Whether the likelihood alone says how precise a fit is."""
        answers = self.answers
        weight = answers.weight[answers.answered]
        return not (self.is_clustered or answers.stratum.max() > 0 or (weight != weight[:1]).any())

    @cached_property
    def replication(self) -> Replication:
        if self.answers.replicates.size:
            return Published(self.answers.cluster, self.answers.replicates)
        return Resampled.of(self.answers)

    def bootstrap(self, cell: np.ndarray, cells: int | None = None) -> Bootstrap:
        """Prepare to replicate the total weight of each cell."""
        mass = membership(cell, cells, self.answers.mass)
        return Bootstrap(self.replication, self.replication.by_unit(mass), mass.sum(axis=1))

    def freedom(self, group: np.ndarray, groups: int) -> np.ndarray:
        """The degrees of freedom of each group's variance."""
        return self.replication.freedom(np.where(self.answers.mass > 0, group, -1), groups)

    def effective_sizes(
        self, group: np.ndarray, bin: np.ndarray, groups: int | None = None
    ) -> np.ndarray:
        """For each group, the simple random sample that would tell as much about its shares.

        It matches the summed variance of the cumulative shares, on which quantiles and means
        depend. Bins are numbered from low to high. Entries with -1 as their bin do not count.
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
        variance = self.variances(residuals, group, groups, inflation(self.freedom(group, groups)))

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
        factor: np.ndarray | float = 1.0,
    ) -> np.ndarray:
        """The variance of each group's sum of weighted residuals, added over kinds of residual.

        Args:
            residuals: Each has one respondent's value, for the entries that are in a group.
            factor: On the variance between the replicates.
        """
        replication = self.replication
        kept = group >= 0
        frequency = self.answers.frequency[kept]
        # What a group's few clusters cannot show is taken from independent respondents.
        sizes = self.bootstrap(group, groups)
        leverage = replication.variance(sizes.parts) / np.maximum(sizes.mass**2, 1e-300)
        leverage = np.minimum(leverage, 1.0) * self.is_clustered
        variance = np.zeros(groups)
        values = np.zeros(len(group))
        for residual in residuals:
            values[kept] = frequency * residual
            parts = replication.by_unit(membership(group, groups, values))
            variance += factor * replication.variance(parts)
            variance += leverage * np.bincount(group[kept], frequency * residual**2, groups)
        return variance
