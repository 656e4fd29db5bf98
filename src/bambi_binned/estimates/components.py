"""One component of the latent distribution, for every cell of some groups.

Arrays are [draw, group, cell], and positions are on the family's axis.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bambi_binned.estimates.distribution import Values
from bambi_binned.estimates.quadrature import (
    BOUNDED_REACH,
    HEAVY_TAIL_REACH,
    LIGHT_TAIL_REACH,
    STEP,
    Quadrature,
    Rule,
)
from bambi_binned.latent import Axis
from bambi_binned.latent.distribution import Distribution, Slice

_MOST_SHIFTS = 13
"""Cells that share their standard values take turns with this many sets of nodes."""

_GOLDEN_RATIO = 0.6180339887498949
"""Its multiples spread evenly from 0 to 1, however many there are."""


@dataclass(frozen=True)
class Component:
    """`weight` is the share of its group that each cell has in this component."""

    weight: np.ndarray
    latent: Distribution

    @property
    def axis(self) -> Axis:
        return self.latent.latent.axis

    @property
    def bounds(self) -> tuple[Values, Values]:
        return -np.inf, np.inf

    def tails(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities below and above a position, and the density there."""
        return self.latent.tails(position)

    def quantile(self, p: np.ndarray) -> np.ndarray:
        """The position of each cell's own quantile."""
        position = self._compact.quantile(np.log(np.minimum(p, 1 - p)), p > 0.5)
        return np.broadcast_to(position, self.weight.shape)

    def diverges(self, order: int) -> tuple[np.ndarray, np.ndarray]:
        """For each [draw, group], whether this moment is infinite downwards, and upwards."""
        is_heavy = (self.latent.tail_index() <= order) & (self.weight > 0)
        is_heavy &= self.axis.kind != "logit"
        lower, upper = self.bounds
        down = (is_heavy & np.isinf(lower)).any(axis=-1) & (self.axis.kind == "identity")
        return down, (is_heavy & np.isinf(upper)).any(axis=-1)

    def up_to(self, position: np.ndarray) -> "TruncatedComponent":
        """The part of this component that lies up to a position."""
        lower, upper = self.bounds
        weight = self.weight * self.tails(position)[0]
        return TruncatedComponent(weight, self.latent, lower, np.clip(position, lower, upper))

    def quadrature(self, step: float = STEP, first_shift: int | None = None) -> Quadrature:
        """With `first_shift` each cell gets other nodes, counting the cells from that number."""
        standard = self._compact
        moved = {}
        if self.axis.kind != "logit":
            location = standard.location
            moved = (
                {"factor": np.exp(location)} if self.axis.kind == "log" else {"offset": location}
            )
            standard = replace(standard, location=np.zeros((1, 1, 1)))
        parameters = np.broadcast(standard.location, standard.scale, standard.a, standard.b)
        is_shared = parameters.shape[-1] == 1
        if is_shared and first_shift is None:
            step = min(step, STEP / 2)
        cells = self.weight.shape[-1]
        rule = self._rule(step, first_shift, min(cells, _MOST_SHIFTS) if is_shared else cells)
        below, above = rule.log_tails()
        positions = standard.map(_with_nodes).quantile(np.minimum(below, above), above < below)
        values = self.axis.backward(positions)
        if 1 < len(rule.nodes) < cells:
            turn = np.arange(cells) % len(rule.nodes)
            rule = replace(rule, nodes=rule.nodes[turn])
            values = values[..., turn, :]
        return Quadrature(self.weight, rule, values, **moved)

    def _rule(self, step: float, first_shift: int | None, cells: int) -> Rule:
        reach = BOUNDED_REACH
        if self.axis.kind != "logit" and self.latent.latent.shape.tail_index is not None:
            reach = HEAVY_TAIL_REACH
        elif self.axis.kind == "log":
            reach = LIGHT_TAIL_REACH
        lower, upper = self.bounds
        down = reach if self.axis.kind == "identity" and np.isinf(lower).any() else BOUNDED_REACH
        up = reach if np.isinf(upper).any() else BOUNDED_REACH
        if first_shift is None:
            return Rule.of(down, up, step)
        return Rule.of(down, up, step, (first_shift + np.arange(cells)) * _GOLDEN_RATIO % 1)

    @cached_property
    def _compact(self) -> Distribution:
        """The same, with the axes along which a parameter is constant cut to length 1."""
        return self.latent.map(_without_constant_axes)


@dataclass(frozen=True)
class TruncatedComponent(Component):
    """A component, given that the value lies between two positions."""

    lower: Values
    upper: Values

    @property
    def bounds(self) -> tuple[Values, Values]:
        return self.lower, self.upper

    @cached_property
    def _truncated(self) -> Slice:
        truncated = self.latent.between(self.lower, self.upper)
        return truncated.map(lambda x: np.ascontiguousarray(np.broadcast_to(x, self.weight.shape)))

    def tails(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        position = np.broadcast_to(position, self.weight.shape)
        below = (position >= self.upper).astype(float)
        density = np.zeros(self.weight.shape)
        inside = np.flatnonzero((position > self.lower) & (position < self.upper))
        if len(inside):
            cells = self._truncated.map(lambda x: x.take(inside))
            point = position.take(inside)
            below.put(inside, np.clip(cells.share_below(point), 0, 1))
            density.put(inside, np.exp(cells.whole.log_density(point) - cells.log_mass()))
        return below, 1 - below, density

    def quantile(self, p: np.ndarray) -> np.ndarray:
        return self._truncated.quantile(np.log(p), np.log1p(-p))

    def quadrature(self, step: float = STEP, first_shift: int | None = None) -> Quadrature:
        rule = self._rule(step, first_shift, self.weight.shape[-1])
        positions = self._truncated.map(_with_nodes).quantile(*rule.log_tails())
        return Quadrature(self.weight, rule, self.axis.backward(positions))


def _with_nodes(values: np.ndarray) -> np.ndarray:
    return values[..., None]


def _without_constant_axes(values: np.ndarray) -> np.ndarray:
    for first in (values[:1, :1, :1], values[:, :1, :1], values[:, :, :1]):
        if (values[-1] == first[-1]).all() and (values == first).all():
            return first
    return values
