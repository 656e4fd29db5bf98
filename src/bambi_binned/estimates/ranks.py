"""Each group's rank among the groups, draw by draw."""

import numpy as np
from scipy.stats import rankdata

from bambi_binned.estimates.arguments import interval_ends

COLUMNS = ("rank", "rank_lower", "rank_upper")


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
