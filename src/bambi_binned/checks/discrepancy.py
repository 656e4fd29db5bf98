"""One test of whether observed counts are as close to the expected ones as they should be.

The usual posterior predictive p-value rejects far less often than its level says, because the
fit has already moved towards the data. By the law of total variance that takes the posterior
variance of the expected counts out of the residuals' variance. So Pearson's statistic is compared
with its replicates less that part: the Bayesian form of "bins minus parameters".
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from bambi_binned.checks.tally import Tally

_PADDING = 0.5
"""Added to each expected count, so that one person in a rare bin cannot decide the test."""


@dataclass(frozen=True)
class Discrepancy:
    """Pearson's statistic for each group.

    Attributes:
        replicated: The statistic of new data, as [draw, group].
        absorbed: How much lower than theirs it should be on average.
    """

    observed: np.ndarray
    replicated: np.ndarray
    absorbed: np.ndarray

    @classmethod
    def of(cls, tally: Tally, was_fitted: bool) -> "Discrepancy":
        """`was_fitted` says whether the draws have seen the observed counts."""
        expected = tally.mean.mean(axis=0)
        weight = tally.squares / tally.total
        precision = 1 / (weight * (expected + _PADDING * weight))
        if was_fitted:
            residuals = tally.replicated - tally.mean
            absorbed = (tally.mean - tally.shift).var(axis=0) - tally.scatter
        else:
            residuals, absorbed = tally.replicated - tally.shift - expected, tally.scatter
        return cls(
            (precision * (tally.observed - expected) ** 2).sum(axis=-1),
            np.einsum("dgc,dgc,gc->dg", residuals, residuals, precision),
            (precision * absorbed).sum(axis=-1),
        )

    def p_values(self) -> np.ndarray:
        """From the scaled chi-square with the replicates' mean and variance."""
        mean, variance = self.replicated.mean(axis=0), self.replicated.var(axis=0, ddof=1)
        # Replicates that never vary, as in a tiny group, are taken to be a plain chi-square.
        varies = variance > 1e-9
        scale = np.divide(variance, 2 * mean, out=np.ones_like(mean), where=varies)
        freedom = (mean - self.absorbed) / scale
        # A saturated model has nothing left to test, and its estimated freedom is only noise.
        floor = np.minimum(1.0, np.where(varies, mean / scale, 1.0))
        return chdtrc(np.maximum(freedom, floor), self.observed / scale)


def joint_p_value(parts: Sequence[Discrepancy]) -> float:
    """The test of all the groups of all the parts together."""
    whole = Discrepancy(
        sum(part.observed.sum(keepdims=True) for part in parts),  # type: ignore[arg-type]
        sum(part.replicated.sum(axis=1, keepdims=True) for part in parts),  # type: ignore[arg-type]
        sum(part.absorbed.sum(keepdims=True) for part in parts),  # type: ignore[arg-type]
    )
    return float(whole.p_values()[0])
