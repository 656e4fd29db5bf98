"""How far the ranks of simulation-based calibration are from uniform, and what chance allows."""

import numpy as np
import pandas as pd
from scipy.stats import binom, poisson

from bambi_binned.estimates.arguments import interval_ends


def rank_departures(result: pd.DataFrame, ci_prob: float) -> pd.DataFrame:
    """The share of ranks up to each point, less the uniform share.

    Returns:
        A column for each row of `result`, by position, and the ends `lower` and `upper` of a band
        that holds all of them with probability `ci_prob`. The index runs from 0 to 1.
    """
    interval_ends(ci_prob)
    simulations = len(result["ranks"].iloc[0])
    steps = int(result["draws"].iloc[0]) + 1
    counts = [np.bincount(np.add(ranks, 1), minlength=steps + 1) for ranks in result["ranks"]]
    uniform = np.arange(steps + 1) / steps
    table = pd.DataFrame(np.cumsum(counts, axis=1).T, index=uniform)
    probability = 1 - (1 - ci_prob) / len(result)
    table[["lower", "upper"]] = simultaneous_band(simulations, steps, probability).T
    return (table / simulations).sub(uniform, axis="index")


def simultaneous_band(count: int, steps: int, probability: float) -> np.ndarray:
    """Limits that the running count of uniform ranks keeps within, as [2, steps + 1].

    They are binomial intervals, at the narrowest level that gives this probability jointly
    (Säilynoja, Bürkner and Vehtari's method). ArviZ simulates that level, which is too coarse for
    the small tails of many panels.
    """
    shares = np.arange(steps + 1) / steps

    def band(tail: float) -> np.ndarray:
        return binom.ppf([[tail], [1 - tail]], count, shares).astype(int)

    small_enough = (1 - probability) / (2 * steps)
    too_large = 0.5
    for _ in range(14):
        tail = np.sqrt(small_enough * too_large)
        if _probability_inside(band(tail), count) >= probability:
            small_enough = tail
        else:
            too_large = tail
    return band(small_enough)


def _probability_inside(band: np.ndarray, count: int) -> float:
    """Uniform counts are independent Poisson ones, given their total."""
    lower, upper = band
    largest_step = (upper[1:] - lower[:-1]).max()
    arrivals = poisson.pmf(np.arange(largest_step + 1), count / (len(lower) - 1))
    chances = np.ones(1)
    for start, low, high in zip(lower, lower[1:], upper[1:], strict=False):
        chances = np.convolve(chances, arrivals)[low - start : high - start + 1]
    return chances[0] / poisson.pmf(count, count)
