"""Posterior distribution functions and densities, as tables for plots."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.distribution import GroupDistribution, Measured
from bambi_binned.estimates.estimand import Estimand
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.summary import summary_table
from bambi_binned.estimates.target import Target
from bambi_binned.latent import Axis
from bambi_binned.latent.axis import IDENTITY
from bambi_binned.spec import Spec


def curves(
    spec: Spec,
    idata: xr.DataTree,
    grid: Any,
    by: By = None,
    *,
    kind: Literal["cdf", "density", "axis_density"] = "cdf",
    window: float = 0.0,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Each group's curve at the values in `grid`, which are in the user's units.

    Args:
        kind: "cdf" is the share up to and including the value. "density" is per unit of the
            quantity, and "axis_density" per unit of the family's axis, such as the natural log.
            For counts both are the probability of the value. Densities leave out point masses.
        window: Average a density over this width of its axis around each value.
        by: As in `summarize`. With "component", curves are multiplied by the component's share of
            the group, so that they add up to the curve of those who are not at an exact zero.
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
    axis = spec.law.latent.axis
    if kind != "cdf" and (spec.law.latent.is_count or spec.response.whole):
        heights = [partial(_probability, value) for value in grid]
    elif kind == "cdf":
        heights = [partial(_cdf, value) for value in grid]
    elif window:
        along = axis if kind == "axis_density" else IDENTITY
        ends = np.add.outer(along.forward(grid), [-window / 2, window / 2])
        ends = ends.clip(*along.forward(np.array(spec.law.bounds())))
        heights = [partial(_mean_density, along, start, end) for start, end in ends]
    else:
        heights = [
            partial(_density, value, axis if kind == "axis_density" else None) for value in grid
        ]
    points = [Statistic(kind, height, work=2) for height in heights]
    target = Target(by, draws=draws, **options)
    estimand = Estimand.of(spec, idata, target, points, ("value", *COLUMNS), share_of_draws=0.5)
    table = summary_table(estimand, ci_prob).drop(columns="extrapolated")
    table.insert(estimand.labels.shape[1], "value", np.tile(grid, len(estimand.labels)))
    return table


def _cdf(value: float, group: GroupDistribution) -> Measured:
    return Measured(np.minimum(group.cdf(value), 1.0) * group.facts.share)


def _probability(value: float, group: GroupDistribution) -> Measured:
    """That of the whole number nearest to the value."""
    count = np.round(value)
    return Measured((group.cdf(count) - group.cdf(count - 1)) * group.facts.share)


def _mean_density(axis: Axis, start: float, end: float, group: GroupDistribution) -> Measured:
    """Between two positions on `axis`."""
    lower, upper = axis.backward(np.array([start, end]))
    return Measured((group.cdf(upper) - group.cdf(lower)) / (end - start) * group.facts.share)


def _density(value: float, axis: Axis | None, group: GroupDistribution) -> Measured:
    """For each unit of `axis`, or else of the quantity."""
    slope = np.exp(axis.log_slope(np.asarray(value))) if axis else 1.0
    density = group.density(value)
    return Measured(np.where(density > 0, density / slope, 0.0) * group.facts.share)
