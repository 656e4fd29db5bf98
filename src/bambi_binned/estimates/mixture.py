"""A group's distribution under a named family: the exact mixture of its cells' distributions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from bambi_binned.estimates.components import Component
from bambi_binned.estimates.distribution import (
    NEGLIGIBLE_SHARE,
    GroupDistribution,
    Measured,
    Values,
    share_of,
    weighted_sum,
)
from bambi_binned.estimates.histogram import half_mean_difference, theil_terms
from bambi_binned.estimates.quadrature import STEP, Quadrature
from bambi_binned.estimates.roots import solve
from bambi_binned.latent import Axis

_FEW_CELLS = 8
"""Up to this many, a partial mean can afford new nodes for each cell."""


@dataclass(frozen=True)
class Mixture(GroupDistribution):
    """`zero` is the share of exact zeros. With it the components' weights add up to 1."""

    components: list[Component]
    zero: np.ndarray

    @property
    def axis(self) -> Axis:
        return self.components[0].axis

    def _position(self, value: Values) -> np.ndarray:
        return self.axis.forward(np.asarray(value, dtype=float))

    def _continuous_tails(self, position: np.ndarray) -> np.ndarray:
        """The shares below and above a position and the density on the axis, along axis 0."""
        result = np.zeros((3, *self.zero.shape))
        for component in self.components:
            for total, values in zip(result, component.tails(position[..., None]), strict=True):
                total += weighted_sum(component.weight, values)
        return result

    def tails(self, value: Values) -> tuple[np.ndarray, np.ndarray]:
        below, above, _ = self._continuous_tails(self._position(value))
        return below + self.zero * (value >= 0), above + self.zero * (value < 0)

    def density(self, value: Values) -> np.ndarray:
        on_axis = self._continuous_tails(self._position(value))[2]
        slope = np.exp(self.axis.log_slope(np.asarray(value, dtype=float)))
        return np.where(on_axis > 0, on_axis * slope, 0.0)

    def quantile(self, p: float) -> np.ndarray:
        if not self.zero.any():
            return self._continuous_quantile(np.full((1, 1), p))
        negative = self.share_below(0.0)
        is_zero = (negative < p) & (p <= negative + self.zero + 1e-13)
        among_others = (p - self.zero * (negative < p)) / (1 - self.zero)
        value = self._continuous_quantile(np.where(is_zero, 0.5, among_others))
        return np.where(is_zero, 0.0, value)

    def _continuous_quantile(self, p: np.ndarray) -> np.ndarray:
        """It lies between the lowest and the highest of the cells' own quantiles."""
        own = np.concatenate([x.quantile(p[..., None]) for x in self.components], axis=-1)
        weight = np.concatenate([x.weight for x in self.components], axis=-1)
        low = _extreme(np.minimum, own)
        high = _extreme(np.maximum, own)
        start = np.clip(weighted_sum(weight, own) / (1 - self.zero), low, high)

        def log_odds_ratio(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            below, above, density = self._continuous_tails(position)
            return np.log(below * (1 - p) / (above * p)), density / below + density / above

        return self.axis.backward(solve(log_odds_ratio, start, low, high))

    def partial_mean(self, value: Values) -> np.ndarray:
        position = np.broadcast_to(self._position(value), self.zero.shape)[..., None]
        if self.components[0].weight.shape[-1] <= _FEW_CELLS:
            total = sum(x.up_to(position).quadrature().mean() for x in self.components)
        else:
            pairs = zip(self.components, self._fine_quadratures, strict=True)
            total = sum(nodes.partial_mean(*x.tails(position)[:2]) for x, nodes in pairs)
        total = np.where(position[..., 0] == -np.inf, 0.0, total)
        return np.where(self._diverges(1)[0], -np.inf, total)

    def _diverges(self, order: int) -> np.ndarray:
        """Whether this moment is infinite downwards, and upwards, along axis 0."""
        return np.any([component.diverges(order) for component in self.components], axis=0)

    @cached_property
    def _quadratures(self) -> list[Quadrature]:
        return [component.quadrature() for component in self.components]

    @cached_property
    def _fine_quadratures(self) -> list[Quadrature]:
        return [component.quadrature(STEP / 2) for component in self.components]

    @cached_property
    def _finite_mean(self) -> np.ndarray:
        """The mean, wherever it exists."""
        return np.sum([quadrature.mean() for quadrature in self._quadratures], axis=0)

    @cached_property
    def _edge_nodes(self) -> list[list[np.ndarray]]:
        """For each component, how many nodes lie below the first and the last stated edge."""
        edges = self._position(np.array([self.facts.first_edge, self.facts.last_edge]))
        return [
            [quadrature.rule.nodes_below(*component.tails(edge[:, None])[:2]) for edge in edges]
            for component, quadrature in zip(self.components, self._quadratures, strict=True)
        ]

    def _expectation(self, terms: Iterator[tuple[Values, np.ndarray]], at_zero: Values) -> Measured:
        """The mean of a function that is never negative.

        `terms` gives for each component a factor for each cell, and the function over that factor
        at each node.
        """
        total = self.zero * at_zero
        outside = np.zeros(self.zero.shape)
        parts = zip(self._quadratures, self._edge_nodes, terms, strict=True)
        for quadrature, (first, last), (factor, values) in parts:
            weight = quadrature.weight * factor
            total = total + weighted_sum(weight, quadrature.cell_means(values))
            outside += weighted_sum(weight, quadrature.outside(values, first, last))
        return Measured(total, share_of(outside, total))

    def mean(self) -> np.ndarray:
        down, up = self._diverges(1)
        return np.select([up & down, up, down], [np.nan, np.inf, -np.inf], self._finite_mean)

    def measure_mean(self) -> Measured:
        # Values of opposite signs would cancel, and leave no whole to take a share of.
        sizes = (
            (1.0, np.abs(x.values())) if self.axis.is_linear else (x.factor, x.standard)
            for x in self._quadratures
        )
        extrapolated = self._expectation(sizes, 0.0).extrapolated
        return Measured(self.mean(), np.where(self._diverges(1).any(axis=0), 1.0, extrapolated))

    def measure_sd(self) -> Measured:
        mean = self._finite_mean
        squares = ((1.0, (x.values() - mean[..., None, None]) ** 2) for x in self._quadratures)
        variance = self._expectation(squares, mean**2)
        is_infinite = self._diverges(2).any(axis=0)
        sd = np.where(is_infinite, np.inf, np.sqrt(variance.value))
        return Measured(sd, np.where(is_infinite, 1.0, variance.extrapolated))

    def measure_theil(self) -> Measured:
        mean = self._finite_mean[..., None, None]
        terms = ((1.0, theil_terms(x.values() / mean)) for x in self._quadratures)
        index = self._expectation(terms, 1.0)
        is_infinite = self._diverges(1)[1]
        value = np.where(is_infinite, np.inf, index.value)
        if self.axis.is_linear:
            value[self.share_below(0.0) > NEGLIGIBLE_SHARE] = np.nan
        return Measured(value, np.where(is_infinite, 1.0, index.extrapolated))

    def measure_gini(self) -> Measured:
        """Half the mean difference between two people, over the mean."""
        cells = self.components[0].weight.shape[-1]
        step = _gini_step(cells * len(self.components))
        rules = [x.quadrature(step, cells * number) for number, x in enumerate(self.components)]
        masses = [_flat(x.weight[..., None] * x.rule.weights()) for x in rules]
        mass = np.concatenate([*masses, self.zero[..., None]], axis=-1)
        values = [_flat(x.values()) for x in rules]
        value = np.concatenate([*values, np.zeros((*self.zero.shape, 1))], axis=-1)
        order = value.argsort(axis=-1)
        order += value.shape[-1] * np.arange(self.zero.size).reshape(*self.zero.shape, 1)
        mass = mass.take(order)
        value = value.take(order)

        difference = half_mean_difference(mass, value)
        # Nodes hide the differences within themselves. For a cell against itself those are known.
        hidden = sum(
            weighted_sum(2 * x.weight**2, x.factor * x.cell_means(x.rule.cdf_error() * x.standard))
            for x in rules
        )
        mean = weighted_sum(mass, value)
        is_infinite = self._diverges(1).any(axis=0)
        index = np.where(is_infinite | (mean <= 0), np.nan, (difference + hidden) / mean)
        among_stated = half_mean_difference(self._within_edges(mass, value), value)
        extrapolated = share_of(difference - among_stated, difference)
        return Measured(index, np.where(is_infinite, 1.0, extrapolated))

    def _within_edges(self, mass: np.ndarray, value: np.ndarray) -> np.ndarray:
        """The part of each sorted node's mass that lies within the stated edges."""
        first = self.share_below(self.facts.first_edge)[..., None]
        last = self.cdf(self.facts.last_edge)[..., None]
        through = np.clip(mass.cumsum(axis=-1), first, last)
        return np.where(value == 0, mass, np.diff(through, axis=-1, prepend=first))


def _gini_step(cells: int) -> float:
    """The error comes from cells that overlap. It falls with the step and with their number."""
    return STEP / (4 if 1 < cells <= 4 else 2 if cells <= 40 else 1 if cells <= 2000 else 0.5)


def _flat(values: np.ndarray) -> np.ndarray:
    """From [draw, group, cell, node] to [draw, group, node of any cell]."""
    return values.reshape(*values.shape[:2], -1)


def _extreme(pick: np.ufunc, values: np.ndarray) -> np.ndarray:
    """NumPy is slow to reduce a short last axis."""
    if values.shape[-1] > 16:
        return pick.reduce(values, axis=-1)
    return reduce(pick, np.moveaxis(values, -1, 0))
