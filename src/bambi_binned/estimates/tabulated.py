"""Distributions that are worked out on a grid."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bambi_binned.estimates.departures import Departures
from bambi_binned.estimates.description import Description, Job, split_by_component
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.grid import Grid
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.estimates.published_means import PublishedMeans
from bambi_binned.estimates.statistics import Statistic


@dataclass(frozen=True, kw_only=True)
class Tabulated(Description):
    """The steps that follow once the masses on the grid are known.

    Attributes:
        bounds: The bounds of the answers, in the user's units.
        departure_groups: Where groups have departures of their own: the group of each of the
            model's rows, and which of those each described group is, or -1.
    """

    grid: Grid
    bounds: np.ndarray
    means: PublishedMeans | None
    departure_groups: tuple[np.ndarray, np.ndarray] | None
    departures: Departures | None = None
    most_draws: ClassVar[float] = 1000

    def grid_work(self, cells: float, statistics: list[Statistic]) -> float:
        """The work of a draw, if this many cells are each evaluated on the whole grid."""
        passes = 2 + sum(1 + 2 * statistic.integrates for statistic in statistics) / 2
        passes += 15 * (self.means is not None)
        return self.grid.segments * (2 * cells + passes * (self.cells.group[-1] + 1))

    def prepared(self, fitted: Fitted, rng: np.random.Generator) -> Description:
        if self.departure_groups is None:
            return self
        return replace(
            self, departures=Departures.learn(fitted.own_rows(), *self.departure_groups, rng)
        )

    def finished(
        self, job: Job, mass: np.ndarray, point_mass: np.ndarray, component_mass: np.ndarray | None
    ) -> list[Histogram]:
        """The distribution with these masses, once it is rounded and meets any published means.

        Given `component_mass[draw, group, component, segment]`, that of each component.
        """
        histogram = self.grid.histogram(job.facts, mass, point_mass, self.bounds)
        is_point = (histogram.lower == histogram.upper)[0, 0]
        response = job.fitted.spec.response
        if response.whole:
            histogram = histogram.rounded(*response.whole_range)
        if self.means is not None:
            histogram = self.means.met_by(histogram, job)
        parts = [histogram]
        if component_mass is not None:
            # The point mass at zero belongs to no component.
            fractions = np.zeros((*component_mass.shape[:-1], len(is_point)))
            total = component_mass.sum(axis=2, keepdims=True)
            fractions[..., ~is_point] = np.nan_to_num(component_mass / total)
            parts = split_by_component(histogram, fractions)
        if response.whole and self.means is not None:
            return [part.on_whole_numbers() for part in parts]
        return parts
