"""Pearson's test of whether sums of residuals are as small as they should be.

The usual posterior predictive p-value rejects far less often than its level says, because the
fit has already moved towards the data. By the law of total variance that takes the posterior
variance of the sums out of their sampling variance. So the statistic is compared with its
distribution in new data less that part: the Bayesian form of "bins minus parameters". In a complex
survey that distribution comes from the design's bootstrap, as in Rao and Scott's test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import chdtrc


@dataclass(frozen=True)
class Residuals:
    """Sums of residuals as [group, kind], each divided by roughly its standard error.

    Attributes:
        observed: Their posterior mean.
        moved: Each draw's sums less that mean, as [draw, group, kind].
        covariance: For independent respondents of weight one, as [group, kind, kind].
        weight: The weight that makes `covariance` right for each group's own respondents.
        mean: For each group, the mean of the sum of squares if the parameters were known.
        variance: Its variance then.
        errors: In a complex survey, how each replicate changes the sums.
        leverage: There, the relative variance of each group's size: near 1 if it is one cluster.
        likelihood_weight: What a weight of one counts for in the likelihood, in each group.
        bias: The most by which the sums may be off under a right model.
    """

    observed: np.ndarray
    moved: np.ndarray
    covariance: np.ndarray
    weight: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    errors: np.ndarray | None
    leverage: np.ndarray | float
    likelihood_weight: np.ndarray
    bias: np.ndarray | float = 0.0


@dataclass(frozen=True)
class Discrepancy:
    """Pearson's statistic for each group, and its moments under a right model.

    Attributes:
        observed: The statistic.
        gain: With a share t of the bias taken out, it is observed - 2 t gain + t² bias.
        mean: What it should be on average.
        plain_mean: The same for independent respondents, with their chances taken as known.
        plain_variance: Its variance then.
        variance: The part of its own variance that has a formula.
        simulated: Draws of the other part, as [draw, group].
    """

    observed: np.ndarray
    gain: np.ndarray
    bias: np.ndarray
    mean: np.ndarray
    plain_mean: np.ndarray
    plain_variance: np.ndarray
    variance: np.ndarray
    simulated: np.ndarray

    @classmethod
    def of(cls, sums: Residuals, was_fitted: bool) -> "Discrepancy":
        """`was_fitted` says whether the draws have seen the answers."""
        moved = sums.moved
        posterior = np.einsum("dgj,dgk->gjk", moved, moved) / len(moved)
        bias = np.broadcast_to(sums.bias, sums.observed.shape)
        plain = cls(
            observed=(sums.observed**2).sum(axis=1),
            gain=(sums.observed * bias).sum(axis=1),
            bias=(bias**2).sum(axis=1),
            mean=sums.mean,
            plain_mean=sums.weight * trace(sums.covariance),
            plain_variance=sums.variance,
            variance=np.zeros(len(bias)),
            simulated=np.zeros((1, len(bias))),
        )
        if sums.errors is None and was_fitted:
            mean = sums.mean - trace(posterior)
            variance = sums.variance * mean / np.maximum(sums.mean, 1e-9)
            # What the fit absorbs is itself estimated, from few draws.
            variance += 2 * trace(posterior @ posterior) / len(moved)
            return replace(plain, mean=mean, variance=variance)
        if sums.errors is None:
            variance = sums.variance + 4 * trace(sums.covariance @ posterior)
            mean = sums.mean + trace(posterior)
            return replace(plain, mean=mean, variance=variance, simulated=(moved**2).sum(axis=-1))
        if not was_fitted:
            simulated = ((sums.errors + np.resize(moved, sums.errors.shape)) ** 2).sum(axis=-1)
            return replace(plain, mean=simulated.mean(axis=0), simulated=simulated)
        absorbed = sums.likelihood_weight[:, None, None] * posterior
        remaining, hidden = _after_fitting(sums.covariance, absorbed)
        simulated = (np.einsum("gjk,dgk->dgj", remaining, sums.errors) ** 2).sum(axis=-1)
        mean = simulated.mean(axis=0) + sums.leverage * sums.weight * hidden
        return replace(plain, mean=mean, simulated=simulated)

    @classmethod
    def joint(cls, parts: Sequence["Discrepancy"]) -> "Discrepancy":
        """All the groups of all the parts as one."""
        values = [[getattr(part, field.name) for part in parts] for field in fields(cls)]
        return cls(*(np.concatenate(x, axis=-1).sum(axis=-1, keepdims=True) for x in values))

    def chi_square(self) -> tuple[np.ndarray, np.ndarray]:
        """The degrees of freedom and the value of the scaled chi-square with these moments."""
        share = np.divide(self.gain, self.bias, out=np.zeros(len(self.bias)), where=self.bias > 0)
        share = share.clip(0, 1)
        observed = np.maximum(self.observed - 2 * share * self.gain + share**2 * self.bias, 0.0)
        # A statistic that cannot vary, as in a tiny group, is taken to be a plain chi-square.
        varies = (self.plain_variance > 1e-9) & (self.plain_mean > 1e-9)
        unit = np.divide(
            self.plain_variance, 2 * self.plain_mean, out=np.ones(len(varies)), where=varies
        )
        # A saturated model has nothing left to test, and its estimated freedom is only noise.
        mean = np.maximum(self.mean, np.where(varies, np.minimum(unit, self.plain_mean), 1.0))
        scale = np.maximum(unit, (self.variance + self.simulated.var(axis=0)) / (2 * mean))
        return mean / scale, observed / scale

    def p_values(self) -> np.ndarray:
        return chdtrc(*self.chi_square())


def trace(matrices: np.ndarray) -> np.ndarray:
    return np.trace(matrices, axis1=1, axis2=2)


def _after_fitting(covariance: np.ndarray, absorbed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices that shrink each group's errors to what a fit leaves of them.

    Also the mean square that this takes off twice, where a group's residuals are its errors.
    """
    variances, directions = np.linalg.eigh(covariance)
    is_real = variances > 1e-9
    deviations = np.sqrt(np.where(is_real, variances, 1.0))
    colour = directions * (deviations * is_real)[:, None]
    whiten = directions * (is_real / deviations)[:, None]
    shares, rotation = np.linalg.eigh(whiten.mT @ absorbed @ whiten)
    shares = shares.clip(0, 1)[:, None]
    colour = colour @ rotation
    whiten = whiten @ rotation
    hidden = (colour**2 * shares * (1 - shares)).sum(axis=(1, 2))
    return (colour * np.sqrt(1 - shares)) @ whiten.mT, hidden
