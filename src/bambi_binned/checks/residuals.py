"""How much the residuals of a tally would vary from sample to sample."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bambi_binned.checks.tally import Tally
from bambi_binned.survey.bootstrap import Bootstrap
from bambi_binned.survey.design import Survey

_VALUES_AT_ONCE = 1_000_000


def independent_covariance(tally: Tally) -> np.ndarray:
    """Of each group's residuals if people are independent, as [group, category, category].

    An answer that is shared out among categories varies less than one that names a category.
    """
    people = tally.people
    predicted, seen = tally.predicted, tally.seen
    covariance = np.empty((*tally.doubt.shape, len(tally.labels)))
    for k in range(len(tally.labels)):
        products = seen * seen[:, [k]] - predicted * predicted[:, [k]]
        products[:, k] += predicted[:, k] - seen[:, k]
        covariance[:, k] = people.sum(products * people.total[:, None])
    return covariance


def excess_variance(tally: Tally, precision: np.ndarray) -> np.ndarray:
    """What small counts add to the variance of each group's Σ precision · residual²."""
    people, chance = tally.people, tally.predicted
    precision = precision[np.searchsorted(tally.groups, people.group)]
    # One person's term, but for a constant, in each category that they may choose.
    term = precision * (1 - 2 * chance)
    variance = (chance * term**2).sum(axis=1) - (chance * term).sum(axis=1) ** 2
    weighted = precision * chance**2
    if_normal = 2 * ((weighted * term).sum(axis=1) + weighted.sum(axis=1) ** 2)
    # An answer that is spread over the categories adds less.
    spread = (1 - (tally.seen**2).sum(axis=1)) / np.maximum(1 - (chance**2).sum(axis=1), 1e-12)
    excess = (variance - if_normal) * (1 - spread.clip(0, 1)) ** 2
    return people.sum(excess * people.squares**3 / people.total**2)


@dataclass(frozen=True)
class Resampling:
    """The sampling design's bootstrap of the sets of people in a check.

    Attributes:
        mass: Each set's weight in the likelihood.
    """

    bootstrap: Bootstrap
    mass: np.ndarray

    @classmethod
    def of(cls, survey: Survey, number: np.ndarray) -> "Resampling":
        """`number` is each entry's set, or -1."""
        mass = np.bincount(number[number >= 0], survey.answers.mass[number >= 0])
        return cls(survey.bootstrap(number), mass)

    def likelihood_weight(self, tally: Tally) -> float:
        """What a weight of 1 in the tally counts for in the likelihood."""
        return float(self.mass[tally.people.number].sum() / tally.people.total.sum())

    def widened(self, tally: Tally) -> Tally:
        """With replicated counts that vary at least as much as whole clusters make them."""
        noise = tally.replicated - tally.mean
        independent = noise.var(axis=0)
        clustered = self.errors(tally)[0].var(axis=0)
        effect = np.divide(
            clustered, independent, out=np.ones_like(clustered), where=independent > 0
        )
        return replace(tally, replicated=tally.mean + noise * np.sqrt(np.maximum(effect, 1.0)))

    def errors(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        """The change in the residuals as [replicate, group, category], and each group's leverage.

        The leverage is the relative variance of the group's size: near 1 if it is one cluster.
        """
        people = tally.people
        replicates, groups, categories = tally.mean.shape
        values = np.column_stack([tally.seen - tally.predicted, np.ones(len(people))])
        values *= people.total[:, None]
        group = np.searchsorted(tally.groups, people.group)
        columns = group[:, None] * (categories + 1) + np.arange(categories + 1)
        starts = np.arange(len(people) + 1) * (categories + 1)
        to_groups = sparse.csr_array((values.ravel(), columns.ravel(), starts))

        parts = []
        step = max(1, _VALUES_AT_ONCE // len(people))
        for some in np.split(np.arange(replicates), range(step, replicates, step)):
            factors = self.bootstrap.totals(some, people.number) / self.mass[people.number]
            parts.append((factors - 1) @ to_groups)
        errors = np.concatenate(parts).reshape(replicates, groups, categories + 1)
        leverage = errors[..., -1].var(axis=0) / tally.total[:, 0] ** 2
        return errors[..., :-1], np.minimum(leverage, 1.0)
