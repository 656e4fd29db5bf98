"""Whether a model expects hidden cells to add up to what their published totals leave."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.simulation import draw_between

_PADDING = 0.25
"""Added to each variance, so that a sum that can hardly vary does not decide the test."""


def totals_p_value(fitted: Fitted, linked: Answers, rng: np.random.Generator) -> float:
    """Compare each group's sum with sums of counts drawn within the cells' published ranges.

    One test is of their direction, and one of their scatter. Both err towards large p-values
    where the fit has seen the totals.
    """
    _, first, group = np.unique(linked.group, return_index=True, return_inverse=True)
    to_groups = sparse.csr_array((np.ones(len(group)), (np.arange(len(group)), group)))
    replicated = np.empty((fitted.size, len(first)))
    for chunk in fitted.chunks(len(linked)):
        eta = fitted.eta(fitted.design.pattern[linked.row], chunk)
        bounds = linked.lower, linked.upper
        counts = draw_between(fitted.spec.law, eta, *bounds, rng, trials=linked.trials)
        replicated[chunk] = counts @ to_groups

    sums = np.vstack([linked.total[first], replicated])
    scores = (sums - replicated.mean(axis=0)) / np.sqrt(replicated.var(axis=0) + _PADDING)
    tests = scores.sum(axis=1) ** 2, (scores**2).sum(axis=1)
    return min(1.0, 2 * min(_upper_tail(test[0], test[1:]) for test in tests))


def _upper_tail(observed: float, replicated: np.ndarray) -> float:
    """From the scaled chi-square with the replicates' mean and variance."""
    mean = replicated.mean() + _PADDING
    scale = (replicated.var() + 2 * _PADDING) / (2 * mean)
    return float(chdtrc(mean / scale, observed / scale))
