"""The distribution of the people from whom a group was sampled."""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Protocol

import numpy as np

from bambi_binned.estimates.cells import Batch
from bambi_binned.estimates.components import Component, TruncatedComponent
from bambi_binned.estimates.count_mixture import MOST_RUNS, CountMixture
from bambi_binned.estimates.description import Description, Job
from bambi_binned.estimates.distribution import GroupDistribution
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.estimates.mixture import Mixture
from bambi_binned.estimates.statistics import GINI, MEAN, Statistic
from bambi_binned.estimates.tabulated import Tabulated
from bambi_binned.estimates.tabulation import mixed_probabilities
from bambi_binned.likelihood.law import FROM_LINK, Law
from bambi_binned.likelihood.simulation import positions, responsibilities

_QUADRATURE_NODES = 40
_EVENLY_SPACED_MEANS = 30
"""About how many cells `tabulation.with_fewer_cells` leaves a group."""


class Resampling(Protocol):
    def totals(self, draws: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """The masses of these cells as [draw, cell], for these draws of the fit."""


@dataclass(frozen=True)
class Population(Description):
    """Each cell has one pattern of predictors, and nothing is known of its values.

    Attributes:
        bootstrap: Resamples the cells' masses, if their mix is itself a sample.
    """

    law: Law
    pattern: np.ndarray
    bootstrap: Resampling | None

    def parameters_and_shares(self, job: Job) -> tuple[np.ndarray, np.ndarray]:
        """eta[draw, group, cell, parameter], and each cell's share as [draw, group, cell]."""
        cells = job.batch.cells
        eta = job.fitted.eta(self.pattern[cells], job.draws)
        mass = self.cells.mass[cells]
        if self.bootstrap is not None and cells.shape[1] > 1:
            mass = self.bootstrap.totals(job.fitted.numbers[job.draws], cells.ravel())
            mass = mass.reshape(eta.shape[:-1])
        return eta, np.broadcast_to(mass / mass.sum(axis=-1, keepdims=True), eta.shape[:-1])


@dataclass(frozen=True)
class ExactPopulation(Population):
    """Under a named family. `only_mu_varies` makes all cells share their quadrature."""

    only_mu_varies: bool

    def work(self, statistics: list[Statistic]) -> float:
        each = sum(statistic.work for statistic in statistics)
        if self.law.support or not self.only_mu_varies or self.law.latent.axis.kind == "logit":
            inversion = 2 if self.law.latent.shape.inverse else 20
            each += inversion * (4 + _QUADRATURE_NODES * _integrals(statistics))
        return len(self.cells) * self.law.components * each

    def values_held(self, batch: Batch, statistics: list[Statistic]) -> int:
        nodes = _QUADRATURE_NODES if _integrals(statistics) else 4
        return batch.cells.size * self.law.components * nodes

    def distributions(self, job: Job, by_component: bool) -> list[GroupDistribution]:
        eta, weight = self.parameters_and_shares(job)
        zero = weight * self.law.zero_share(eta)
        shares, latent = self.law.split(eta)
        support = positions(self.law, np.array(-np.inf), np.array(np.inf))
        if self.law.support:
            shares = responsibilities(self.law, shares, latent, *support)
        components = []
        for number in range(self.law.components):
            own = (weight - zero) * shares[..., number], latent.map(itemgetter((..., number)))
            components.append(
                TruncatedComponent(*own, *support) if self.law.support else Component(*own)
            )
        zero = zero.sum(axis=-1)
        if not by_component:
            return [Mixture(job.facts, components, zero)]

        alone: list[GroupDistribution] = []
        for component in components:
            total = component.weight.sum(axis=-1)
            facts = replace(job.facts, share=total / (1 - zero))
            normalised = replace(component, weight=component.weight / total[..., None])
            alone.append(Mixture(facts, [normalised], np.zeros_like(zero)))
        return alone


@dataclass(frozen=True)
class CountPopulation(Population):
    """Under a family of counts. A tail is a series of about `terms` times 20 terms.

    Attributes:
        trials: Those of each cell, or NaN.
        totals: The sums of the groups' true counts as [draw, group], if they are wanted.
    """

    terms: float
    trials: np.ndarray
    totals: np.ndarray | None = None

    def work(self, statistics: list[Statistic]) -> float:
        each = 5 * sum(statistic.work for statistic in statistics)
        return self.terms * len(self.cells) * (each + 4 * MOST_RUNS * _count_integrals(statistics))

    def values_held(self, batch: Batch, statistics: list[Statistic]) -> int:
        return batch.cells.size * (MOST_RUNS if _count_integrals(statistics) else 4)

    def distributions(self, job: Job, by_component: bool) -> list[GroupDistribution]:
        eta, weight = self.parameters_and_shares(job)
        trials = self.trials[job.batch.cells]
        latent = self.law.split(eta, trials)[1].map(itemgetter((..., 0)))
        mu = FROM_LINK[self.law.links["mu"]](eta[..., 0])
        mean = mu * trials if self.law.latent.shape.has_trials else mu
        total = None if self.totals is None else self.totals[job.draws][:, job.batch.groups]
        return [CountMixture(job.facts, weight, latent, mean, total)]


@dataclass(frozen=True)
class TabulatedPopulation(Population, Tabulated):
    """With a learned shape, whole numbers or published means, none of which has a closed form."""

    def work(self, statistics: list[Statistic]) -> float:
        sizes = np.bincount(self.cells.group)
        cells = np.minimum(sizes, _EVENLY_SPACED_MEANS) if self.law.knots else sizes
        return 2 * sizes.sum() + self.grid_work(int(cells.sum()) * self.law.components, statistics)

    def values_held(self, batch: Batch, statistics: list[Statistic]) -> int:
        return max(batch.cells.size, len(batch.groups) * self.grid.segments * self.law.components)

    def distributions(self, job: Job, by_component: bool) -> list[Histogram]:
        eta, weight = self.parameters_and_shares(job)
        zero = weight * self.law.zero_share(eta)
        masses = mixed_probabilities(job.fitted, eta, weight - zero, job.draws, self.grid.cuts)
        mass = masses.sum(axis=2)
        zero = zero.sum(axis=-1)
        if self.departures is not None:
            mass, zero = self.departures.apply(self.grid, job.batch.groups, job.draws, mass, zero)
        point_mass = zero[..., None][..., : len(self.grid.points)]
        return self.finished(job, mass, point_mass, masses if by_component else None)


def _integrals(statistics: list[Statistic]) -> int:
    """How many sets of quadrature nodes these statistics need."""
    return any(statistic.integrates for statistic in statistics) + (GINI in statistics)


def _count_integrals(statistics: list[Statistic]) -> int:
    """The mean of a count has a formula."""
    return _integrals([x for x in statistics if not (x is MEAN or x.is_total)])
