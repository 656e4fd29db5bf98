"""From draws to an estimate and its interval."""

import numpy as np
from scipy.stats import rankdata

from bambi_binned.estimates.arguments import interval_ends

COLUMNS = ("estimate", "lower", "upper")
RANK_COLUMNS = ("rank", "rank_lower", "rank_upper")


def median_and_interval(
    draws: np.ndarray, ci_prob: float, undefined_is_high: np.ndarray | bool = False
) -> np.ndarray:
    """The median and an equal-tailed interval along the last axis, on a new first axis.

    Infinite draws count as such. Undefined ones rank above all others where `undefined_is_high`,
    and otherwise half above and half below. The median is undefined if half of the draws are.
    """
    ordered = np.sort(draws, axis=-1)
    size = draws.shape[-1]
    undefined = np.isnan(ordered).sum(axis=-1, keepdims=True)
    place = np.array([0.5, *interval_ends(ci_prob)]) * (size - 1)
    place = place - np.where(undefined_is_high, 0, undefined / 2)
    low, high = (
        np.take_along_axis(ordered, np.maximum(end(place), 0).astype(np.intp), axis=-1)
        for end in (np.floor, np.ceil)
    )
    with np.errstate(invalid="ignore"):
        values = np.where(
            np.isinf(low), low, low + np.where(low == high, 0, high - low) * (place % 1)
        )
    values[place < 0] = np.nan
    values[2 * undefined[..., 0] >= size, 0] = np.nan
    return np.moveaxis(values, -1, 0)


def rank_intervals(values: np.ndarray, ci_prob: float) -> np.ndarray:
    """From values[statistic, group, draw], the ranks as [column, statistic, group].

    The highest group has rank 1, and tied groups share the best of their ranks. A group without a
    value comes last, and has no rank if that happens in half of the draws.
    """
    is_missing = np.isnan(values)
    ranks = rankdata(np.where(is_missing, np.inf, -values), method="min", axis=1)
    levels = [0.5, *interval_ends(ci_prob)]
    intervals = np.quantile(ranks, levels, axis=-1, method="inverted_cdf")
    return np.where(is_missing.mean(axis=-1) >= 0.5, np.nan, intervals)
