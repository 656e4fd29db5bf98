"""Distributions as weighted atoms, from which any moment is a sum.

The atoms are tanh-sinh nodes in probability. They crowd towards 0 and 1 so fast that a few dozen
integrate even a tail whose mean barely exists.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_expit, logit

STEP = 0.25
# How far the nodes run, in the rule's own variable: to tail probabilities of e^-19, e^-140 and
# e^-580. The last is as far as the square of a value with a finite variance fits in a float.
BOUNDED, LIGHT, HEAVY = 2.5, 4.5, 5.9


@dataclass(frozen=True)
class Rule:
    """Nodes as [piece, node], or as [1, node] if all pieces have the same."""

    nodes: np.ndarray
    step: float

    @classmethod
    def of(cls, down: float, up: float, step: float, phases: Any = 0.5) -> "Rule":
        """A phase, from 0 to 1, shifts the nodes of a piece by that part of a step."""
        places = np.arange(-round(down / step), round(up / step))
        return cls(step * (places + np.reshape(phases, (-1, 1))), step)

    def log_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """The log probability below and above each node."""
        odds = np.pi * np.sinh(self.nodes)
        return log_expit(odds), log_expit(-odds)

    def masses(self) -> np.ndarray:
        masses = np.cosh(self.nodes) * np.exp(np.add(*self.log_shares()))
        return masses / masses.sum(axis=-1, keepdims=True)

    def lag(self) -> np.ndarray:
        """By how much the masses, added up to the middle of each atom, miss its probability."""
        masses = self.masses()
        return np.exp(self.log_shares()[0]) - (masses.cumsum(axis=-1) - masses / 2)

    def place(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """How many atoms lie below a point with these tails, with a fraction for the last."""
        odds = np.where(below < above, 1, -1) * logit(np.minimum(below, above))
        place = (np.arcsinh(odds / np.pi) - self.nodes[:, 0]) / self.step + 0.5
        return np.clip(place, 0, self.nodes.shape[1])


@dataclass(frozen=True)
class Atoms:
    """The values `offset + factor * unit`. Pieces that differ only by those two share `unit`.

    Attributes:
        weight: Of each piece, as [draw, group, piece], like `offset` and `factor`.
        unit: As [draw, group, piece, atom]. Any axis but the last may have length 1.
        masses: Of each atom within its piece.
        place: How many atoms of each piece lie within the last stated edge.
        lag: See `Rule.lag`. It is 0 where the atoms are the distribution itself.
    """

    weight: np.ndarray
    unit: np.ndarray
    masses: np.ndarray
    place: np.ndarray
    offset: Any = 0.0
    factor: Any = 1.0
    lag: Any = 0.0

    def values(self) -> np.ndarray:
        values = np.expand_dims(self.factor, -1) * self.unit + np.expand_dims(self.offset, -1)
        return np.broadcast_to(values, (*self.weight.shape, values.shape[-1]))

    def expect(self, terms: Any) -> np.ndarray:
        """Each piece's mean of `terms`, and its part from beyond the edge, on a new axis 0."""
        terms = self.masses * terms
        count = terms.shape[-1]
        terms = terms.reshape((1,) * (4 - terms.ndim) + terms.shape)
        from_here = terms[..., ::-1].cumsum(axis=-1)[..., ::-1]
        place = np.broadcast_to(self.place, self.weight.shape)
        last = np.minimum(place.astype(np.intp), count - 1)
        flat = last + count * np.arange(terms.size // count).reshape(terms.shape[:-1])
        beyond = from_here.ravel()[flat] - (place - last) * terms.ravel()[flat]
        return np.stack([np.broadcast_to(from_here[..., 0], beyond.shape), beyond])

    def total(self, per_piece: np.ndarray) -> np.ndarray:
        return weighted_sum(self.weight, per_piece)


def weighted_sum(weight: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Along the last axis. Much faster than `sum` where that axis is short."""
    return np.einsum("...k,...k->...", weight, values)
