"""What a statistic may ask of the hidden quantity's distribution in a group."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

type Values = np.ndarray | float
"""One number, or an array that broadcasts to [draw, group]."""

NEGLIGIBLE_SHARE = 1e-4
"""Up to this share of negative values, the Theil index counts them as zeros."""


class Measured(NamedTuple):
    """A statistic, and how much of it, from 0 to 1, rests on values outside the stated edges."""

    value: np.ndarray
    extrapolated: Values = 0.0


@dataclass(frozen=True)
class GroupFacts:
    """What statistics need to know of each group, beside its distribution.

    Attributes:
        first_edge: The answers say nothing about the shape below this value.
        last_edge: Nor above this one.
        size: How many people, or cells of a table, the group stands for. Where a survey only
            estimates that, a job has it as [draw, group].
        exposure: For counts, the mean exposure of its cells.
        share: If the group is one component of a mixture, its share of all the components.
    """

    first_edge: np.ndarray
    last_edge: np.ndarray
    size: np.ndarray
    exposure: np.ndarray
    share: np.ndarray

    def take(self, groups: np.ndarray) -> "GroupFacts":
        return GroupFacts(**{name: values[groups] for name, values in vars(self).items()})


@dataclass(frozen=True)
class GroupDistribution(ABC):
    """The distributions of some groups under some draws, in the user's units.

    Every method gives an array of [draw, group].
    """

    facts: GroupFacts

    @abstractmethod
    def tails(self, value: Values) -> tuple[np.ndarray, np.ndarray]:
        """The shares up to and above a value."""

    @abstractmethod
    def density(self, value: Values) -> np.ndarray:
        """For each unit of the quantity, without any point mass."""

    @abstractmethod
    def quantile(self, p: float) -> np.ndarray:
        """The value that has the share `p` up to it."""

    @abstractmethod
    def partial_mean(self, value: Values) -> np.ndarray:
        """What the values up to this one add to the mean."""

    @abstractmethod
    def measure_mean(self) -> Measured: ...

    @abstractmethod
    def measure_sd(self) -> Measured: ...

    @abstractmethod
    def measure_gini(self) -> Measured: ...

    @abstractmethod
    def measure_theil(self) -> Measured: ...

    def cdf(self, value: Values) -> np.ndarray:
        return self.tails(value)[0]

    def sf(self, value: Values) -> np.ndarray:
        return self.tails(value)[1]

    def share_below(self, value: Values) -> np.ndarray:
        """Unlike `cdf`, without those who have exactly this value."""
        return self.cdf(np.nextafter(value, -np.inf))

    def mean(self) -> np.ndarray:
        return self.measure_mean().value

    def measure_total(self) -> Measured:
        mean = self.measure_mean()
        return Measured(mean.value * self.facts.size, mean.extrapolated)

    def is_extrapolated(self, value: Values) -> np.ndarray:
        """Whether a value lies outside the group's stated edges. Exactly 0 is a stated answer."""
        is_outside = (value < self.facts.first_edge) | (value > self.facts.last_edge)
        # The share up to and including 0 is found as that below the very next float.
        return is_outside & (np.abs(value) >= np.finfo(float).tiny)


def share_of(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """0 of nothing. Rounding cannot take it past 0 or 1."""
    return np.where(whole > 0, np.clip(part / whole, 0, 1), 0.0)


def weighted_sum(weight: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Along the last axis. Much faster than `sum` where that axis is short."""
    return np.einsum("...k,...k->...", weight, values)
