"""The fitted and the observed distribution of some groups, as tables for plots."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.checks.misfit import report_for_other_rows
from bambi_binned.estimates.curves import curves
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.estimates.observed import MOST_DRAWN_EDGES, observed_cdf, observed_histogram
from bambi_binned.estimates.respondents import counted_answers, is_truncated, row_values
from bambi_binned.estimates.statistic_names import choose_statistics
from bambi_binned.estimates.summary import summarize
from bambi_binned.estimates.target import COMPONENT, Target, data_columns
from bambi_binned.host.reading import read_spec
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.response import MissingResponse, Response

type Spacing = Literal["linear", "log", "log1p"]

_POINTS = 120
_MOST_LINEAR_COUNT = 60
_FIRST_BIN_RATIO = 8
_WINDOW = 0.08
"""The part of the axis over which a stepped density is averaged."""

_QUANTILES = ["q0.5", "q10", "q90", "q99.5"]
_TO_POSITION: dict[Spacing, Callable] = {"linear": np.asarray, "log": np.log, "log1p": np.log1p}
_TO_VALUE: dict[Spacing, Callable] = {"linear": np.asarray, "log": np.exp, "log1p": np.expm1}


@dataclass(frozen=True)
class ValueRange:
    """The values worth showing, and the axis on which they are evenly spaced."""

    spacing: Spacing
    low: float
    high: float


@dataclass(frozen=True)
class Distributions:
    """Each list has a table for each row of `labels`, or is empty if there is nothing to show.

    Attributes:
        groups: How many groups there are, of which `labels` names the largest.
        fitted: `value`, `estimate`, `lower` and `upper`. A density is per unit of position.
        components: The same for each `component` of a mixture's density.
        observed: Rows of `observed_cdf` or `observed_histogram`.
    """

    response: Response
    labels: pd.DataFrame
    groups: int
    values: ValueRange
    fitted: list[pd.DataFrame]
    components: list[pd.DataFrame]
    observed: list[pd.DataFrame]


def distributions(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By,
    kind: Literal["cdf", "density"],
    max_groups: int,
    ci_prob: float,
    **options: Any,
) -> Distributions:
    """`options` are the arguments of `summarize` that say whose distribution is meant."""
    spec = read_spec(model, idata)
    columns = data_columns(spec.law, by)
    # Every table must see the same effects for new groups.
    rng = np.random.default_rng(options.get("random_seed"))
    options["random_seed"] = int(rng.integers(2**63))
    data = options.get("data")
    options, groups = _largest_groups(spec, columns, max_groups, options)

    rough = replace(Target(columns, **options), draws=40)
    quantiles = summarize(spec, idata, rough, choose_statistics(spec, _QUANTILES))
    labels = quantiles[columns].iloc[:: len(_QUANTILES)]
    response = spec.response
    if is_divided := options.get("divide_by") is not None:
        # The scale's edges are no longer those of anyone's value.
        anything = Answers.of(np.array([-np.inf]), np.array([np.inf]))
        law = replace(spec.law, support=None)
        response = replace(response, law=law, answers=anything, options=None, whole=False)
    values = _value_range(response, quantiles)
    grid = _grid(response, values)
    height: Any = "axis_density" if kind == "density" and values.spacing == "log" else kind
    # These distributions are worked out in small steps, which would show as a saw's teeth.
    has_means = any(options.get(name) is not None for name in ("known_mean", "bin_means"))
    is_stepped = spec.law.knots or has_means or is_divided or options.get("of") == "sample"
    span = np.ptp(_TO_POSITION[values.spacing]([values.low, values.high]))
    window = _WINDOW * span if is_stepped else 0.0

    def of_each_group(by: list[str], options: dict[str, Any]) -> list[pd.DataFrame]:
        table = curves(
            spec, idata, grid, by, kind=height, window=window, ci_prob=ci_prob, **options
        )
        if kind == "density" and values.spacing == "log1p":
            width = np.log1p(table["value"] + 0.5) - np.log1p(table["value"] - 0.5)
            for name in ("estimate", "lower", "upper"):
                table[name] /= width
        return [table.iloc[rows] for rows in np.split(np.arange(len(table)), len(labels))]

    components = []
    if kind == "density" and spec.law.components > 1:
        components = of_each_group([*columns, COMPONENT], options | {"draws": 100})
    try:
        tabulate = observed_cdf if kind == "cdf" else observed_histogram
        answers = tabulate(spec, columns, data=options.get("data"), weights=options.get("weights"))
        observed = [answers[answers.index == group] for group in range(len(labels))]
    except MissingResponse:
        observed = []
    if is_divided or (is_truncated(spec.answers) and options.get("of") != "sample"):
        observed = []  # Beside the whole population's curve, they would look like a misfit.
    fitted = of_each_group(columns, options)
    report_for_other_rows(spec, idata, data)
    return Distributions(response, labels, groups, values, fitted, components, observed)


def is_discrete(response: Response) -> bool:
    return response.law.latent.is_count or response.whole


def _largest_groups(
    spec: Spec, by: list[str], most: int, options: dict[str, Any]
) -> tuple[dict[str, Any], int]:
    """The options for the rows of the largest groups only, and how many groups there are."""
    data = options.get("data")
    frame = spec.frame if data is None else data
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        return options, 0  # `summarize` explains what is wrong.
    group, labels = group_rows(frame, by)
    if len(labels) <= most:
        return options, len(labels)
    respondents = counted_answers(spec, data, options.get("weights"), needs_answers=False)
    sizes = np.bincount(group[respondents.row], respondents.mass)
    largest = np.argsort(-sizes, kind="stable")[:most]
    kept = np.isin(group, largest)
    of_kept_rows = {
        name: row_values(frame, options[name], name)[kept]
        for name in ("weights", "divide_by", "known_mean", "bin_means")
        if pd.api.types.is_list_like(options.get(name)) and not isinstance(options[name], dict)
    }
    return options | of_kept_rows | {"data": frame[kept], "data_is_fitted": data is None}, len(
        labels
    )


def _value_range(response: Response, quantiles: pd.DataFrame) -> ValueRange:
    """From the scale's edges, and each group's `_QUANTILES`."""
    law = response.law
    least = quantiles["estimate"].min()
    most = quantiles["estimate"].max()
    if is_discrete(response):
        most = max(most, 4.0)
        least = least if least > min(most / 4, 10) else min(least, 0)
        if response.whole:
            least = max(least, response.whole_range[0])
        return ValueRange(
            "log1p" if most > _MOST_LINEAR_COUNT and least >= 0 else "linear",
            least - 0.5,
            most + 0.5,
        )

    spacing: Spacing = "log" if law.latent.axis.kind == "log" else "linear"
    bulk = [quantiles.loc[quantiles["statistic"].isin(["q10", "q90"]), "estimate"]]
    # Bounds on each row are no scale, and their outliers need not be shown.
    if response.options or len(response.edges) <= MOST_DRAWN_EDGES:
        bins = response.options or response.answers
        widths = np.diff(response.edges)
        if len(widths) > 2 and widths.max() <= 2 * widths.min():
            spacing = "linear"
        # A full first bin from 0 reaches down without end on a log axis.
        if spacing == "log" and (first := response.edges[response.edges > 0][:1]).size:
            bulk[0] = bulk[0].clip(lower=first[0] / _FIRST_BIN_RATIO)
            least = max(least, first[0] / _FIRST_BIN_RATIO)
        bulk += [bins.lower, bins.upper]
    with np.errstate(divide="ignore", invalid="ignore"):
        positions = _TO_POSITION[spacing](np.concatenate(bulk))
        least, most = _TO_POSITION[spacing]([least, most])
    positions = positions[np.isfinite(positions)] if np.isfinite(positions).any() else np.zeros(1)
    span = np.ptp(positions) or 1.0
    # The open bins need some width, but a heavy tail must not squeeze the rest.
    low = np.clip(least, positions.min() - 0.8 * span, positions.min() - 0.1 * span)
    high = np.clip(most, positions.max() + 0.1 * span, positions.max() + 0.8 * span)
    low, high = np.clip(_TO_VALUE[spacing]([low, high]), *response.ends)
    return ValueRange(spacing, low, high)


def _grid(response: Response, values: ValueRange) -> np.ndarray:
    """Where the curves are worked out: evenly, and at both sides of any jump."""
    law = response.law
    to_position = _TO_POSITION[values.spacing]
    to_value = _TO_VALUE[values.spacing]
    steps = np.linspace(to_position(values.low), to_position(values.high), _POINTS + 1)
    if is_discrete(response):
        return np.unique(np.round(to_value(steps).clip(values.low + 0.5, values.high - 0.5)))
    jumps = list(response.ends)
    if law.has_zero:
        jumps.append(0.0)
    inside = [jump for jump in jumps if values.low < jump < values.high]
    sides = np.add.outer(to_position(inside), np.array([-1e-6, 1e-6]) * np.ptp(steps))
    middles = (steps[:-1] + steps[1:]) / 2
    return to_value(np.unique([*middles, *sides.ravel()]))
