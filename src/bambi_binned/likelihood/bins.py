"""The probabilities of the same bins under many sets of parameters."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import BLOCK_CELLS
from bambi_binned.likelihood.merging import Merged, merge


def bin_probabilities(
    law: Law,
    lower: np.ndarray,
    upper: np.ndarray,
    eta: np.ndarray,
    log_slopes: np.ndarray | None = None,
    trials: ArrayLike = np.nan,
    seen_above: ArrayLike = -np.inf,
    seen_below: ArrayLike = np.inf,
) -> np.ndarray:
    """The probability of each of the same bins under each eta, along a new last axis.

    The leading axes of `log_slopes[..., K]` are the first of eta's. Trials and limits broadcast
    against the last of eta's leading axes.
    """
    per_row = {"trials": trials, "seen_above": seen_above, "seen_below": seen_below}
    leading = eta.shape[:-1]
    # The kernel evaluates some patterns under one draw after another. They must share the log
    # slopes, and from draw to draw they must keep their data.
    draw_axes = np.ndim(log_slopes) - 1 if law.knots and log_slopes is not None else 0
    data_axes = max(map(np.ndim, per_row.values()))
    if data_axes and draw_axes + data_axes > len(leading):
        raise ValueError("Trials and limits cannot differ between draws of a learned axis.")
    split = len(leading) - data_axes if data_axes else draw_axes
    draws = math.prod(leading[:split])
    rows = math.prod(leading[split:])
    if not draws * rows * len(lower):
        return np.empty((*leading, len(lower)))
    slopes = law.slopes_for(leading[:split], log_slopes).reshape(draws, law.stretches)
    eta = eta.reshape(draws, rows, -1)

    # Rows without data of their own are taken a block at a time.
    batches = 1 if data_axes else math.ceil(rows / max(1, BLOCK_CELLS // len(lower)))
    patterns = math.ceil(rows / batches)
    if padding := batches * patterns - rows:
        eta = np.pad(eta, [(0, 0), (0, padding), (0, 0)])
    if data_axes:
        data = {name: np.broadcast_to(x, leading[split:]).ravel() for name, x in per_row.items()}
        merged = _merge_bins(law, lower, upper, patterns, **data)
    else:
        scalars = {name: float(np.asarray(x)) for name, x in per_row.items() if not np.isnan(x)}
        merged = _remembered_bins(law, tuple(lower), tuple(upper), patterns, **scalars)
    logp = merged.pointwise(eta.reshape(draws, batches, patterns, -1), slopes)

    if not np.array_equal(merged.unit, np.arange(logp.shape[-1])):
        # A bin that is the whole line has no unit, and gets this last column.
        logp = np.pad(logp, [(0, 0), (0, 0), (0, 1)]).take(merged.unit, axis=-1)
    probability = np.exp(logp, out=logp).reshape(draws, -1, len(lower))
    return probability[:, :rows].reshape(*leading, len(lower))


def _merge_bins(
    law: Law, lower: ArrayLike, upper: ArrayLike, patterns: int, **per_pattern: ArrayLike
) -> Merged:
    bins = np.size(lower)
    data = {name: np.broadcast_to(x, patterns).repeat(bins) for name, x in per_pattern.items()}
    answers = Answers.of(np.tile(lower, patterns), np.tile(upper, patterns), **data)
    return merge(law, answers, np.arange(patterns).repeat(bins), patterns)


# Callers ask about the same bins for one run of draws after another.
_remembered_bins = lru_cache(maxsize=8)(_merge_bins)
