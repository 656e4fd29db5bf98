"""The kinds of piece that a group's distribution is blended from.

Every array is [draw, group, piece], and positions are on the family's axis.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bambi_binned.estimates.quadrature import BOUNDED, HEAVY, LIGHT, STEP, Atoms, Rule
from bambi_binned.latent import Axis
from bambi_binned.latent.distribution import Distribution, Slice

type Tails = tuple[np.ndarray, np.ndarray, np.ndarray]

COUNT_ATOMS = 200
_PHASES = 13
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True)
class Pieces(ABC):
    """Distributions of one kind, from one component of a mixture (or from none: -1)."""

    weight: np.ndarray
    component: int

    @abstractmethod
    def tails(self, position: np.ndarray) -> Tails:
        """The probability up to a position, that above it, and the density."""

    @abstractmethod
    def quantile(self, p: Any) -> np.ndarray:
        """The position of each piece's own quantile."""

    @abstractmethod
    def atoms(self, edge: float, step: float = STEP, stagger: int | None = None) -> Atoms:
        """`stagger` gives each piece other nodes, counting the pieces from that number."""

    def diverges(self, order: int) -> tuple[Any, Any]:
        """For each [draw, group], whether this moment is infinite downwards, and upwards."""
        return False, False


@dataclass(frozen=True)
class Points(Pieces):
    """Exact values, and the point mass at zero."""

    axis: Axis
    value: np.ndarray

    @cached_property
    def position(self) -> np.ndarray:
        return self.value if self.axis.is_linear else self.axis.forward(self.value)

    def tails(self, position: np.ndarray) -> Tails:
        below = (self.position <= position).astype(float)
        return below, 1 - below, np.zeros(below.shape[-1])

    def quantile(self, p: Any) -> np.ndarray:
        return np.broadcast_to(self.position, self.weight.shape)

    def atoms(self, edge: float, step: float = STEP, stagger: int | None = None) -> Atoms:
        return Atoms(self.weight, self.value[..., None], np.ones(1), self.tails(np.array(edge))[0])


@dataclass(frozen=True)
class Whole(Pieces):
    """The latent family, with nothing known of the value."""

    whole: Distribution

    @property
    def axis(self) -> Axis:
        return self.whole.latent.axis

    @property
    def bounds(self) -> tuple[Any, Any]:
        return -np.inf, np.inf

    @cached_property
    def shared(self) -> Distribution:
        """The same, with the axes along which a parameter is constant cut to length 1."""
        return self.whole.map(_collapsed)

    def tails(self, position: np.ndarray) -> Tails:
        return self.whole.tails(position)

    def quantile(self, p: Any) -> np.ndarray:
        position = self.shared.quantile(np.log(np.minimum(p, 1 - p)), p > 0.5)
        return np.broadcast_to(position, self.weight.shape)

    def diverges(self, order: int) -> tuple[Any, Any]:
        if self.whole.latent.shape.tail_index is None or self.axis.kind == "logit":
            return False, False
        heavy = (self.whole.tail_index() <= order) & (self.weight > 0)
        down, up = ((heavy & np.isinf(end)).any(axis=-1) for end in self.bounds)
        return down & (self.axis.kind == "identity"), up

    def rule(self, step: float, stagger: int | None = None, pieces: int = 1) -> Rule:
        kind, is_heavy = self.axis.kind, self.whole.latent.shape.tail_index is not None
        far = (
            BOUNDED
            if kind == "logit"
            else HEAVY
            if is_heavy
            else LIGHT
            if kind == "log"
            else BOUNDED
        )
        down = far if kind == "identity" and np.isinf(self.bounds[0]).any() else BOUNDED
        up = far if np.isinf(self.bounds[1]).any() else BOUNDED
        phases = 0.5 if stagger is None else (stagger + np.arange(pieces)) * _GOLDEN % 1
        return Rule.of(down, up, step, phases)

    def atoms(self, edge: float, step: float = STEP, stagger: int | None = None) -> Atoms:
        standard, count, moved = self.shared, self.weight.shape[-1], {}
        if self.axis.kind != "logit":
            shift = standard.location
            moved = {"factor": np.exp(shift)} if self.axis.kind == "log" else {"offset": shift}
            standard = replace(standard, location=np.zeros((1, 1, 1)))
        is_shared = (
            np.broadcast(standard.location, standard.scale, standard.a, standard.b).shape[-1] == 1
        )
        if is_shared and stagger is None:
            step = min(step, STEP / 2)
        rule = self.rule(step, stagger, min(count, _PHASES) if is_shared else count)
        below, above = rule.log_shares()
        positions = standard.map(_with_nodes).quantile(np.minimum(below, above), above < below)
        unit = self.axis.backward(positions)
        if 1 < len(rule.nodes) < count:
            turn = np.arange(count) % len(rule.nodes)
            rule, unit = replace(rule, nodes=rule.nodes[turn]), unit[..., turn, :]
        place = rule.place(*self.tails(np.array(edge))[:2])
        return Atoms(self.weight, unit, rule.masses(), place, lag=rule.lag(), **moved)

    def cut(self, position: np.ndarray) -> tuple["Sliced", "Sliced"]:
        """The same distribution in two blocks, below and above a position."""
        lower, upper = self.bounds
        middle = np.clip(position, lower, upper)
        below, above, _ = self.tails(position)
        return (
            Sliced(self.weight * below, self.component, self.whole, lower, middle),
            Sliced(self.weight * above, self.component, self.whole, middle, upper),
        )


@dataclass(frozen=True)
class Sliced(Whole):
    """The latent family, given that the value lies between two positions."""

    lower: Any
    upper: Any

    @property
    def bounds(self) -> tuple[Any, Any]:
        return self.lower, self.upper

    @cached_property
    def slice(self) -> Slice:
        sliced = self.whole.between(self.lower, self.upper)
        return sliced.map(lambda x: np.ascontiguousarray(np.broadcast_to(x, self.weight.shape)))

    def tails(self, position: np.ndarray) -> Tails:
        position = np.broadcast_to(position, self.weight.shape)
        below, density = (position >= self.upper).astype(float), np.zeros(self.weight.shape)
        inside = np.flatnonzero((position > self.lower) & (position < self.upper))
        if len(inside):
            part, point = self.slice.map(lambda x: x.take(inside)), position.take(inside)
            below.put(inside, np.clip(part.share_below(point), 0, 1))
            density.put(inside, np.exp(part.whole.log_density(point) - part.log_mass()))
        return below, 1 - below, density

    def quantile(self, p: Any) -> np.ndarray:
        return self.slice.quantile(np.log(p), np.log1p(-p))

    def positions(self, rule: Rule) -> np.ndarray:
        return self.slice.map(_with_nodes).quantile(*rule.log_shares())

    def atoms(self, edge: float, step: float = STEP, stagger: int | None = None) -> Atoms:
        rule = self.rule(step, stagger, self.weight.shape[-1])
        place = rule.place(*self.tails(np.array(edge))[:2])
        values = self.axis.backward(self.positions(rule))
        return Atoms(self.weight, values, rule.masses(), place, lag=rule.lag())


@dataclass(frozen=True)
class Counts(Whole):
    """A family of counts. Positions are the counts themselves."""

    mean: np.ndarray

    def tails(self, position: np.ndarray) -> Tails:
        return self.whole.tails(self.axis.forward(np.floor(position) + 1))

    def atoms(self, edge: float, step: float = STEP, stagger: int | None = None) -> Atoms:
        """Every likely count, or where those are many, runs of them that lengthen as they rise."""
        whole = self.whole.map(_with_nodes)
        rare, common = np.log([1e-9, 1e-12]), np.log1p([-1e-9, -1e-12])
        ends = whole.between(np.array(-np.inf), np.array(np.inf)).quantile(
            np.array([rare[0], common[1]]), np.array([common[0], rare[1]])
        )
        low, high = ends[..., :1], ends[..., 1:] + 1
        places = np.arange(min(COUNT_ATOMS, (high - low).max()) + 1)
        rise = (np.cbrt(low) + (np.cbrt(high) - np.cbrt(low)) * places / places[-1]) ** 3
        cuts = np.maximum(low + places, np.round(rise))
        masses = np.diff(whole.tails(self.axis.forward(cuts))[0], axis=-1)
        values = (cuts[..., :-1] + cuts[..., 1:] - 1) / 2
        # Within a long run the mass leans to one side, which the known mean makes up for.
        factor = self.mean / np.maximum((masses * values).sum(axis=-1), np.finfo(float).tiny)
        place = (values <= edge).sum(axis=-1)
        return Atoms(self.weight, values, masses, place, factor=np.minimum(factor, 2.0))


def _with_nodes(values: np.ndarray) -> np.ndarray:
    return values[..., None]


def _collapsed(values: np.ndarray) -> np.ndarray:
    for first in (values[:1, :1, :1], values[:, :1, :1], values[:, :, :1]):
        if (values[-1] == first[-1]).all() and (values == first).all():
            return first
    return values
