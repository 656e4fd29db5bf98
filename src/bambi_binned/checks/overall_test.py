"""The overall test of a predictive check, for one fit and one set of answers."""

from dataclasses import dataclass, replace

import numpy as np

from bambi_binned.checks.discrepancy import Discrepancy
from bambi_binned.checks.residuals import Resampling
from bambi_binned.checks.tally import Tally, tally
from bambi_binned.estimates.fitted import Fitted


@dataclass(frozen=True)
class OverallTest:
    """Measures tallies of one fit.

    Attributes:
        was_fitted: Whether the draws have seen the answers.
        resampling: The bootstrap of a complex survey.
    """

    fitted: Fitted
    was_fitted: bool
    resampling: Resampling | None

    def measure(self, counted: Tally) -> tuple[Discrepancy, Discrepancy]:
        """The discrepancy of each group, and that of all of them as one."""
        bias = self._bias(counted)
        each = Discrepancy.of(counted, self.was_fitted, bias, self.resampling)
        if len(counted.groups) == 1:
            return each, each
        bias = bias.sum(axis=0, keepdims=True)
        return each, Discrepancy.of(counted.pooled(), self.was_fitted, bias, self.resampling)

    def _bias(self, counted: Tally) -> np.ndarray:
        """The most by which unpooled coefficients can put the residuals off.

        Their estimates are spread more widely than the truth by their sampling error, and the
        posterior adds that spread again. So the bias is twice what the posterior's spread does.
        """
        share = _unpooled_share(self.fitted)
        if not (self.was_fitted and share):
            return np.zeros(counted.observed.shape)
        means = {name: x.mean(axis=0, keepdims=True) for name, x in self.fitted.draws.items()}
        one = {name: labels[:1] for name, labels in self.fitted.samples.items()}
        at_mean = replace(self.fitted, draws=means, samples=one)
        unspread = tally(at_mean, counted.respondents, counted.categories, np.random.default_rng(0))
        return 2 * share * (counted.residual - unspread.residual)


def _unpooled_share(fitted: Fitted) -> float:
    """The share of the common terms in the effective number of coefficients."""
    unpooled = 0.0
    pooled = 0.0
    for term in fitted.design.terms:
        draws = fitted.draws[term.name]
        if term.kind == "common":
            unpooled += draws[0].size
        elif term.kind == "group":
            pooled += ((draws.mean(axis=0) ** 2) / (draws**2).mean(axis=(0, 1))).sum()
    return unpooled / max(unpooled + pooled, 1.0)
