"""Expectations as sums over tanh-sinh nodes in probability.

The nodes crowd towards 0 and 1 so fast that a few dozen integrate even a tail whose mean barely
exists.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit, logit

from bambi_binned.estimates.distribution import Values, weighted_sum

STEP = 0.25
# How far the nodes run, in the rule's own variable: to tail probabilities of e^-19, e^-140 and
# e^-580. The last is as far as the square of a value with a finite variance fits in a float.
BOUNDED_REACH = 2.5
LIGHT_TAIL_REACH = 4.5
HEAVY_TAIL_REACH = 5.9


@dataclass(frozen=True)
class Rule:
    """Nodes as [cell, node], or as [1, node] if all cells have the same."""

    nodes: np.ndarray
    step: float

    @classmethod
    def of(cls, down: float, up: float, step: float, shifts: Values = 0.5) -> "Rule":
        """A shift, from 0 to 1, moves the nodes of a cell by that part of a step."""
        places = np.arange(-round(down / step), round(up / step))
        return cls(step * (places + np.reshape(shifts, (-1, 1))), step)

    def log_tails(self) -> tuple[np.ndarray, np.ndarray]:
        """The log probability below and above each node."""
        log_odds = np.pi * np.sinh(self.nodes)
        return log_expit(log_odds), log_expit(-log_odds)

    def weights(self) -> np.ndarray:
        weights = np.cosh(self.nodes) * np.exp(np.add(*self.log_tails()))
        return weights / weights.sum(axis=-1, keepdims=True)

    def cdf_error(self) -> np.ndarray:
        """By how much the weights, added up to the middle of each node, miss its probability."""
        weights = self.weights()
        return np.exp(self.log_tails()[0]) - (weights.cumsum(axis=-1) - weights / 2)

    def nodes_below(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """How many nodes lie below a point with these tails, with a fraction for the last."""
        log_odds = np.where(below < above, 1, -1) * logit(np.minimum(below, above))
        count = (np.arcsinh(log_odds / np.pi) - self.nodes[:, 0]) / self.step + 0.5
        return np.clip(count, 0, self.nodes.shape[1])


@dataclass(frozen=True)
class Quadrature:
    """A rule applied to each cell's distribution, whose values are `offset + factor * standard`.

    Attributes:
        weight: Each cell's share of its group, as [draw, group, cell] like `offset` and `factor`.
        standard: As [draw, group, cell, node]. Cells that differ only in location share it, so any
            axis but the last may have length 1.
    """

    weight: np.ndarray
    rule: Rule
    standard: np.ndarray
    offset: Values = 0.0
    factor: Values = 1.0

    def values(self) -> np.ndarray:
        values = np.expand_dims(self.factor, -1) * self.standard + np.expand_dims(self.offset, -1)
        return np.broadcast_to(values, (*self.weight.shape, values.shape[-1]))

    def cell_means(self, terms: Values) -> np.ndarray:
        """Each cell's mean of `terms`, which have a value for each node."""
        return (self.rule.weights() * terms).sum(axis=-1)

    def mean(self) -> np.ndarray:
        """What these cells add to their group's mean."""
        return weighted_sum(self.weight, self.offset + self.factor * self.cell_means(self.standard))

    def partial_mean(self, below: np.ndarray, above: np.ndarray) -> np.ndarray:
        """What values up to a point add to the mean, given each cell's tails there.

        The running sum over the nodes is corrected for its end (Euler and Maclaurin), and taken
        between two nodes from a cubic. That is good to about four digits.
        """
        terms = self.rule.weights() * self.standard
        terms = terms.reshape((1,) * (4 - terms.ndim) + terms.shape)
        running = terms.cumsum(axis=-1) - terms / 2 - np.gradient(terms, axis=-1) / 12
        place = np.clip(self.rule.nodes_below(below, above) - 0.5, 0, terms.shape[-1] - 1)
        node = np.minimum(place.astype(np.intp), terms.shape[-1] - 2)
        u = place - node

        def at(values: np.ndarray, node: np.ndarray) -> np.ndarray:
            return np.take_along_axis(values, node[..., None], axis=-1)[..., 0]

        start = at(running, node)
        rise = at(running, node + 1) - start
        tilt = (1 - u) * at(terms, node) - u * at(terms, node + 1)
        standard = start + rise * u**2 * (3 - 2 * u) + u * (1 - u) * tilt
        return weighted_sum(self.weight, self.offset * below + self.factor * standard)

    def outside(self, terms: Values, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """What `cell_means` gets from the `first` lowest nodes and those after the `last`."""
        terms = self.rule.weights() * terms
        terms = terms.reshape((1,) * (4 - terms.ndim) + terms.shape)
        count = terms.shape[-1]
        return _sum_of_first(terms, first) + _sum_of_first(terms[..., ::-1], count - last)


def _sum_of_first(terms: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The sum of the first `count` terms along the last axis, with a fraction of the last."""
    node = np.minimum(count.astype(np.intp), terms.shape[-1] - 1)[..., None]
    through = np.take_along_axis(terms.cumsum(axis=-1), node, axis=-1)
    own = np.take_along_axis(terms, node, axis=-1)
    return (through - (node + 1 - count[..., None]) * own)[..., 0]
