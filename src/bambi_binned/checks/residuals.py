"""How much the residuals of a tally would vary from sample to sample."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from bambi_binned.checks.tally import Tally
from bambi_binned.spec.budgets import blocks
from bambi_binned.survey.bootstrap import Bootstrap
from bambi_binned.survey.design import Survey


def independent_covariance(tally: Tally) -> np.ndarray:
    """Of each group's residuals if respondents are independent, as [group, category, category].

    An answer that is shared out among categories varies less than one that names a category.
    """
    respondents = tally.respondents
    predicted = tally.predicted
    seen = tally.seen
    covariance = np.empty((*tally.doubt.shape, len(tally.labels)))
    for k in range(len(tally.labels)):
        products = seen * seen[:, [k]] - predicted * predicted[:, [k]]
        products[:, k] += predicted[:, k] - seen[:, k]
        covariance[:, k] = respondents.sum(products * respondents.total[:, None])
    return covariance


def excess_variance(tally: Tally, precision: np.ndarray) -> np.ndarray:
    """What small counts add to the variance of each group's Σ precision · residual²."""
    respondents = tally.respondents
    chance = tally.predicted
    precision = precision[np.searchsorted(tally.groups, respondents.group)]
    # One respondent's term, but for a constant, in each category that they may choose.
    term = precision * (1 - 2 * chance)
    variance = (chance * term**2).sum(axis=1) - (chance * term).sum(axis=1) ** 2
    weighted = precision * chance**2
    if_normal = 2 * ((weighted * term).sum(axis=1) + weighted.sum(axis=1) ** 2)
    # An answer that is spread over the categories adds less.
    spread = (1 - (tally.seen**2).sum(axis=1)) / np.maximum(1 - (chance**2).sum(axis=1), 1e-12)
    excess = (variance - if_normal) * (1 - spread.clip(0, 1)) ** 2
    return respondents.sum(excess * respondents.squares**3 / respondents.total**2)


@dataclass(frozen=True)
class Resampling:
    """The sampling design's bootstrap of the cells in a check.

    Attributes:
        mass: Each cell's weight in the likelihood.
    """

    bootstrap: Bootstrap
    mass: np.ndarray

    @classmethod
    def of(cls, survey: Survey, number: np.ndarray) -> "Resampling":
        """`number` is each answer's cell, or -1."""
        mass = np.bincount(number[number >= 0], survey.answers.mass[number >= 0])
        return cls(survey.bootstrap(number), mass)

    def likelihood_weight(self, tally: Tally) -> float:
        """What a weight of 1 in the tally counts for in the likelihood."""
        return float(self.mass[tally.respondents.number].sum() / tally.respondents.total.sum())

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
        respondents = tally.respondents
        replicates, groups, categories = tally.mean.shape
        values = np.column_stack([tally.seen - tally.predicted, np.ones(len(respondents))])
        values *= respondents.total[:, None]
        group = np.searchsorted(tally.groups, respondents.group)
        columns = group[:, None] * (categories + 1) + np.arange(categories + 1)
        starts = np.arange(len(respondents) + 1) * (categories + 1)
        to_groups = sparse.csr_array((values.ravel(), columns.ravel(), starts))

        parts = []
        for block in blocks(replicates, len(respondents)):
            totals = self.bootstrap.totals(np.arange(replicates)[block], respondents.number)
            factors = totals / self.mass[respondents.number]
            parts.append((factors - 1) @ to_groups)
        errors = np.concatenate(parts).reshape(replicates, groups, categories + 1)
        leverage = errors[..., -1].var(axis=0) / tally.total[:, 0] ** 2
        return errors[..., :-1], np.minimum(leverage, 1.0)
