"""From draws to an estimate and its interval."""

import numpy as np

from bambi_binned.estimates.arguments import interval_ends

COLUMNS = ("estimate", "lower", "upper")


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
