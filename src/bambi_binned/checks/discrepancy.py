"""One test of whether observed counts are as close to the expected ones as they should be.

The usual posterior predictive p-value rejects far less often than its level says, because the
fit has already moved towards the data. By the law of total variance that takes the posterior
variance of the expected counts out of the residuals' variance. So Pearson's statistic is compared
with its distribution in new data less that part: the Bayesian form of "bins minus parameters".
In a complex survey that distribution comes from the design's bootstrap, as in Rao and Scott's test.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.special import chdtrc

from bambi_binned.checks.residuals import Resampling, excess_variance, independent_covariance
from bambi_binned.checks.tally import Tally

_PADDING = 0.5
"""Added to each expected count, so that one respondent in a rare bin cannot decide the test."""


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
    def of(
        cls, tally: Tally, was_fitted: bool, bias: np.ndarray, resampling: Resampling | None
    ) -> "Discrepancy":
        """`was_fitted` says whether the draws have seen the observed counts.

        `bias` is the most by which the residuals may be off under a right model.
        """
        weight = tally.respondents.sum(tally.respondents.squares)[:, None] / tally.total
        precision = 1 / (weight * (tally.mean.mean(axis=0) + _PADDING * weight))
        root = np.sqrt(precision)
        residual = root * tally.residual
        bias = root * bias
        moved = root * (tally.mean - tally.shift - tally.mean.mean(axis=0))
        posterior = np.einsum("dgj,dgk->gjk", moved, moved) / len(moved)
        covariance = independent_covariance(tally) * root[:, :, None] * root[:, None, :]

        plain_mean = weight[:, 0] * _trace(covariance)
        unfitted = plain_mean - weight[:, 0] * (precision * tally.doubt).sum(axis=1)
        plain_variance = 2 * weight[:, 0] ** 2 * _trace(covariance @ covariance)
        plain_variance += excess_variance(tally, precision)
        plain = cls(
            observed=(residual**2).sum(axis=1),
            gain=(residual * bias).sum(axis=1),
            bias=(bias**2).sum(axis=1),
            mean=unfitted,
            plain_mean=plain_mean,
            plain_variance=plain_variance,
            variance=np.zeros(len(root)),
            simulated=np.zeros(moved.shape[:2]),
        )
        if resampling is None and was_fitted:
            return replace(plain, mean=unfitted - _trace(posterior))
        if resampling is None:
            variance = plain_variance + 4 * _trace(covariance @ posterior)
            mean = unfitted + _trace(posterior)
            return replace(plain, mean=mean, variance=variance, simulated=(moved**2).sum(axis=-1))

        errors, leverage = resampling.errors(tally)
        errors = root * errors
        if not was_fitted:
            simulated = ((errors + moved) ** 2).sum(axis=-1)
            return replace(plain, mean=simulated.mean(axis=0), simulated=simulated)
        absorbed = resampling.likelihood_weight(tally) * posterior
        remaining, hidden = _after_fitting(covariance, absorbed)
        simulated = (np.einsum("gjk,dgk->dgj", remaining, errors) ** 2).sum(axis=-1)
        mean = simulated.mean(axis=0) + leverage * weight[:, 0] * hidden
        return replace(plain, mean=mean, simulated=simulated)

    def p_values(self) -> np.ndarray:
        """From the scaled chi-square with these moments."""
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
        return chdtrc(mean / scale, observed / scale)


def joint_p_value(parts: Sequence[Discrepancy]) -> float:
    """The test of all the groups of all the parts together."""
    sums = (
        np.sum([getattr(part, field.name).sum(axis=-1, keepdims=True) for part in parts], axis=0)
        for field in fields(Discrepancy)
    )
    return float(Discrepancy(*sums).p_values()[0])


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


def _trace(matrices: np.ndarray) -> np.ndarray:
    return np.trace(matrices, axis1=1, axis2=2)
