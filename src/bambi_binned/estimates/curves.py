"""Posterior distribution functions and densities, as tables for plots."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.blend import Blend
from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.moments import Measured
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.summary import summary_table
from bambi_binned.spec import Spec


def curves(
    spec: Spec,
    idata: xr.DataTree,
    grid: Any,
    by: By = None,
    *,
    kind: Literal["cdf", "density", "axis_density"] = "cdf",
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Each group's curve at the values in `grid`, which are in the user's units.

    Args:
        kind: "cdf" is the share up to and including the value. "density" is per unit of the
            quantity, and "axis_density" per unit of the family's axis, such as the natural log.
            For counts both are the probability of the value. Densities leave out point masses.
        by: As in `summarize`. With "component", curves are multiplied by the component's share of
            the group, so that they add up to the group's curve (less any mass at zero).
        draws: The most draws to use. By default half of what `summarize` would allow.
        **options: `of`, `known_mean`, `data`, `weights` and `random_seed`, as in `summarize`.

    Returns:
        One row for each group and value: the `by` columns, `value`, `estimate`, `lower`, `upper`.
    """
    interval_ends(ci_prob)
    grid = np.asarray(grid, dtype=float)
    if grid.ndim != 1 or not len(grid) or not np.isfinite(grid).all():
        raise ValueError("`grid` must be a list of finite numbers in the scale's units.")
    if kind not in ("cdf", "density", "axis_density"):
        raise ValueError(f'`kind` must be "cdf", "density" or "axis_density", not {kind!r}.')
    points = [Statistic(kind, partial(_height, kind, value), 2) for value in grid]
    reserved = ("value", *COLUMNS)
    estimand = Estimand.of(spec, idata, by, points, reserved, draws=draws, haste=2, **options)
    table = summary_table(estimand, ci_prob, extrapolated=False)
    table.insert(estimand.labels.shape[1], "value", np.tile(grid, len(estimand.labels)))
    return table


def _height(kind: str, value: float, blend: Blend) -> Measured:
    axis, position = blend.axis, blend.position(value)
    below, _, height = blend.tails(position)
    if kind == "cdf":
        height = np.minimum(below, 1.0) * (value >= axis.bottom)
    elif axis.kind == "count":
        height = below - blend.tails(position - 1)[0]
    elif kind == "density" or axis.is_linear:
        slope = np.exp(axis.log_slope(np.asarray(value / blend.multiplier))) / blend.multiplier
        height = np.where(height > 0, height * slope, 0.0)
    return height * blend.mass, 0.0
