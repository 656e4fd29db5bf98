"""Posterior distribution functions and densities, as tables for plots."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB, interval_ends
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.histogram import Histogram, Measured
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.references import estimand_of
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.summary import summary_table
from bambi_binned.estimates.target import Target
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
        draws: The most draws to use. By default as in `summarize`.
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
    along = spec.law.latent.axis if kind == "axis_density" else IDENTITY
    ends = np.column_stack([np.full(len(grid), -np.inf), grid])
    widths = np.ones(len(grid))
    is_plain = options.get("divide_by") is None
    is_discrete = is_plain and spec.response.is_discrete
    if kind != "cdf" and is_discrete:
        ends = np.add.outer(grid.round(), [-1, 0])
    elif kind != "cdf":
        window = window or 1e-5 * (np.ptp(spec.response.edges) if along.is_linear else 1)
        limits = along.forward(np.array(spec.response.ends if is_plain else (along.bottom, np.inf)))
        positions = np.add.outer(along.forward(grid), [-window / 2, window / 2]).clip(*limits)
        ends = along.backward(positions)
        with np.errstate(invalid="ignore"):
            widths = np.where(ends[:, 0] < ends[:, 1], positions[:, 1] - positions[:, 0], np.inf)
    without_zero = kind != "cdf" and spec.law.has_zero and not is_discrete
    points = [
        Statistic(kind, partial(_height, low, high, width, without_zero), cuts=(low, high))
        for (low, high), width in zip(ends, widths, strict=True)
    ]
    target = Target(by, draws=draws, **options)
    estimand = estimand_of(spec, idata, target, points, ("value", *COLUMNS))
    table = summary_table(estimand, pd.DataFrame({"value": grid}), ci_prob)
    return table.drop(columns=["extrapolated", "respondents"])


def _height(
    lower: float, upper: float, width: float, without_zero: bool, group: Histogram
) -> Measured:
    share = np.minimum(group.cdf(upper), 1.0) - group.cdf(lower)
    if without_zero and lower < 0 <= upper:
        share = share - group.cdf(0.0) + group.share_below(0.0)
    return Measured(share / width * group.facts.share)
