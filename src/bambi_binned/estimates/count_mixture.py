"""A group's distribution of counts: the mixture of its cells' distributions."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bambi_binned.estimates.distribution import GroupDistribution, Measured, Values, weighted_sum
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.latent.distribution import Distribution

MOST_RUNS = 200
"""A cell with more likely counts than this is integrated in runs of counts."""

_LOW_TAIL = 1e-9
_HIGH_TAIL = 1e-12


@dataclass(frozen=True)
class CountMixture(GroupDistribution):
    """Each cell's share of its group, distribution and mean, as [draw, group, cell].

    Attributes:
        true_total: The sum of each group's true counts as [draw, group], if they were published.
    """

    weight: np.ndarray
    latent: Distribution
    cell_mean: np.ndarray
    true_total: np.ndarray | None = None

    def tails(self, value: Values) -> tuple[np.ndarray, np.ndarray]:
        next_count = np.expand_dims(np.floor(value) + 1, -1)
        below, above, _ = self.latent.tails(self.latent.latent.axis.forward(next_count))
        return weighted_sum(self.weight, below), weighted_sum(self.weight, above)

    def density(self, value: Values) -> np.ndarray:
        """Counts have point masses only."""
        return np.zeros(self.weight.shape[:-1])

    def quantile(self, p: float) -> np.ndarray:
        low = np.full(self.weight.shape[:-1], -1.0)
        high = np.full(low.shape, np.inf)
        while (high - low > 1).any():
            middle = np.where(np.isinf(high), 4 * low + 7, (low + high + 1) // 2)
            falls_short = self.cdf(middle) < p * (1 - 1e-13)
            low = np.where(falls_short, middle, low)
            high = np.where(falls_short, high, middle)
        return high

    def mean(self) -> np.ndarray:
        return weighted_sum(self.weight, self.cell_mean)

    def measure_mean(self) -> Measured:
        if np.isinf(self.facts.last_edge).all():
            return Measured(self.mean())
        return Measured(self.mean(), self._histogram.measure_mean().extrapolated)

    def measure_total(self) -> Measured:
        expected = super().measure_total()
        return expected if self.true_total is None else expected._replace(value=self.true_total)

    def partial_mean(self, value: Values) -> np.ndarray:
        return self._histogram.partial_mean(value)

    def measure_sd(self) -> Measured:
        return self._histogram.measure_sd()

    def measure_gini(self) -> Measured:
        return self._histogram.measure_gini()

    def measure_theil(self) -> Measured:
        return self._histogram.measure_theil()

    @cached_property
    def _histogram(self) -> Histogram:
        """Every likely count, or where those are many, runs of them that lengthen as they rise."""
        latent = self.latent.map(lambda x: x[..., None])
        whole_range = latent.between(np.array(-np.inf), np.array(np.inf))
        low = whole_range.quantile(np.log([_LOW_TAIL]), np.log1p([-_LOW_TAIL]))
        high = whole_range.quantile(np.log1p([-_HIGH_TAIL]), np.log([_HIGH_TAIL])) + 1
        steps = np.arange(min(MOST_RUNS, (high - low).max()) + 1)
        rising = (np.cbrt(low) + (np.cbrt(high) - np.cbrt(low)) * steps / steps[-1]) ** 3
        cuts = np.maximum(low + steps, np.round(rising))
        mass = np.diff(latent.tails(latent.latent.axis.forward(cuts))[0], axis=-1)
        values = (cuts[..., :-1] + cuts[..., 1:] - 1) / 2
        # Within a long run the mass leans to one side, which the known mean makes up for.
        factor = self.cell_mean / np.maximum(weighted_sum(mass, values), np.finfo(float).tiny)
        is_single = np.diff(cuts, axis=-1) == 1
        values = np.where(is_single, values, values * np.minimum(factor, 2.0)[..., None])
        flat = (*self.weight.shape[:2], -1)
        mass = (mass * self.weight[..., None]).reshape(flat)
        points = Histogram.of_points(self.facts, mass, values.reshape(flat))
        return replace(points.sorted(), whole=True)
