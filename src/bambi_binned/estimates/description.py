"""What the ways of working out a group's distribution have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from bambi_binned.estimates.cells import Batch, Cells
from bambi_binned.estimates.distribution import GroupDistribution, GroupFacts
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.estimates.statistics import Statistic


@dataclass(frozen=True)
class Job:
    """Some groups under some draws: one piece of work, with random numbers of its own."""

    fitted: Fitted
    batch: Batch
    draws: slice
    facts: GroupFacts
    rng: np.random.Generator


@dataclass(frozen=True)
class Description(ABC):
    """A way from the draws of a fit to the distributions of the groups of `cells`."""

    cells: Cells
    most_draws: ClassVar[float] = np.inf
    """More would not be worth their time, however little work each is."""

    @abstractmethod
    def work(self, statistics: list[Statistic]) -> float:
        """Roughly what one draw costs, in evaluations of a tail."""

    @abstractmethod
    def values_held(self, batch: Batch, statistics: list[Statistic]) -> int:
        """The size of the largest array that one draw of this batch needs."""

    def prepared(self, fitted: Fitted, rng: np.random.Generator) -> "Description":
        """With whatever all the groups must draw together, once the draws to use are settled."""
        return self

    @abstractmethod
    def distributions(self, job: Job, by_component: bool) -> Sequence[GroupDistribution]:
        """The groups' distribution, or that of each of a mixture's components."""


def split_by_component(histogram: Histogram, fractions: np.ndarray) -> list[Histogram]:
    """`fractions[draw, group, component, segment]` says whose each segment's mass is."""
    masses = histogram.mass[:, :, None] * fractions
    totals = masses.sum(axis=-1)
    shares = totals / totals.sum(axis=-1, keepdims=True)
    return [
        replace(
            histogram,
            facts=replace(histogram.facts, share=shares[..., component]),
            mass=masses[:, :, component] / totals[..., component, None],
        )
        for component in range(fractions.shape[2])
    ]
