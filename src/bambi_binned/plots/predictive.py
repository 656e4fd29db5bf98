"""The predictive check of each bin, as a picture."""

from typing import Any, Literal

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from bambi_binned.api.checks import ppc
from bambi_binned.checks.misfit import FEATURES
from bambi_binned.checks.tally import PIT_LABELS
from bambi_binned.estimates.groups import By, group_names, group_rows
from bambi_binned.plots.figure import (
    BLUE,
    DARK_GREY,
    GREY,
    LIGHT_GREY,
    VERMILION,
    WIDEST,
    Grid,
    Legend,
    bars,
    check_panels,
    legend_key,
)
from bambi_binned.plots.tables import interval_phrase, require_columns, table_to_draw
from bambi_binned.plots.text import NORMAL, by_phrase, names_of, p_value_text
from bambi_binned.plots.ticks import label_bins

type View = Literal["shares", "counts", "residuals"]

_HEIGHTS = ["observed", "expected", "lower", "upper"]


def plot_ppc(
    model: bmb.Model | pd.DataFrame,
    idata: xr.DataTree | None = None,
    by: By = None,
    *,
    view: View = "shares",
    max_groups: int = 20,
    ax: Axes | None = None,
    **options: object,
) -> Figure:
    """Draw the observed share of each bin against the predicted one, with a panel for each group.

    Bars are the answers. Points and lines are what the model expects of a new survey, in orange
    where the bar ends outside the interval. Chance alone does that to as many as one bin in ten,
    so look for a pattern, and at the overall test above the panels. If that finds a misfit along
    a predictor or a pair of them, a plot without `by` shows it in a second panel.

    Parameters
    ----------
    model : bambi.Model or pandas.DataFrame
        A model with one of this package's families. Or a table from `ppc`, or some of its rows.
    idata : xarray.DataTree, optional
        The model's fit.
    by : str or list of str, optional
        Columns whose values define the groups.
    view : {"shares", "counts", "residuals"}
        "residuals" draws the observed share less the predicted one, which shows small misses in
        large samples.
    max_groups : int
        With more groups than this, the worst-fitting ones are drawn, worst first.
    ax : matplotlib.axes.Axes, optional
        Where to draw the bins of one group.
    **options
        The other arguments of `ppc`, such as `data`, `cumulative` and `ci_prob`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> figure = bb.plot_ppc(model, bb.fit(model, progressbar=False))
    """
    if view not in ("shares", "counts", "residuals"):
        raise ValueError(
            f'view must be "shares", "counts" or "residuals", not {view!r}. '
            "For the other views pass cumulative=True or pit=True."
        )
    check_panels(max_groups)
    table = table_to_draw(ppc, model, idata, by=by, **options)
    fix = "plot_ppc takes a model and its fit, or rows of the table from bb.ppc."
    require_columns(table, ("bin", *_HEIGHTS), fix)
    check = table.attrs
    if "group_totals" not in check:
        raise ValueError(f"The table has lost its `attrs`, which hold the tests. {fix}")
    columns = check["by"]
    require_columns(table, columns, fix)
    table = pd.DataFrame(table)  # Without `attrs`, which pandas would copy at every step.
    group, labels = group_rows(table, columns)
    keys = group_names(labels)

    notes = [f"Overall test of fit: {p_value_text(check['p_value'])}.", check["misfit"]]
    shown = np.arange(len(labels))
    if len(labels) > max_groups:
        p_values = dict(zip(check["group_totals"], check["group_p_values"], strict=False))
        shown = np.argsort([p_values[key] for key in keys], kind="stable")[:max_groups]
        notes.append(
            f"Showing the {max_groups} worst-fitting of {len(labels):,} groups, worst first."
        )
    parts = [table[group == number] for number in shown]
    totals = [check["group_totals"][keys[number]] for number in shown]
    heights = [_heights(part, total, view) for part, total in zip(parts, totals, strict=True)]
    scales = [tuple(part["bin"]) for part in parts]

    profile = None if columns or ax is not None else check["profile"]
    widest = WIDEST if len(parts) <= 2 and not profile else WIDEST / 2
    width = widest if profile else np.clip(0.2 * max(map(len, scales)), 2.6, widest)
    grid = Grid.of(len(parts) + bool(profile), width, ax)
    tallest = max(own.max() for own in heights)
    any_outside = False
    for place, name in enumerate(names_of(labels.iloc[shown])):
        panel = grid.panels[place]
        any_outside |= _draw_bins(panel, heights[place], grid.width)
        _set_height_axis(panel, view, tallest, grid.is_left(place))
        if columns:
            grid.name(place, name, f"n = {check['group_respondents'][keys[shown[place]]]:,.0f}")
    label_height = _label_bins(grid, scales)

    is_pit = set(scales) == {PIT_LABELS}
    counted = check["counted"]
    y = {"shares": f"share of {counted}", "counts": counted, "residuals": "percentage points"}[view]
    x = "Probability integral transform (PIT), level if the model is right" if is_pit else ""
    y = f"Cumulative {y}" if check["cumulative"] else y.capitalize()
    if profile:
        grid.name(0, f"All {counted}")
        grid.panels[0].set_xlabel(x, fontsize=NORMAL)
        grid.panels[0].set_ylabel(y, fontsize=NORMAL)
        label_height = max(label_height, _draw_profile(grid, profile, check["ci_prob"]))
    else:
        grid.label(x, y)
    grid.grow(label_height)
    predicted = "predicted" if check["group"] == "posterior" else "prior predicted"
    title = f"Observed {'less' if view == 'residuals' else 'and'} {predicted} {counted}"
    title += f" {'up to' if check['cumulative'] else 'in'} each {'decile' if is_pit else 'bin'}"
    legend = _legend(
        view,
        f"{predicted.capitalize()}, with {interval_phrase(check)}",
        any_outside or bool(profile),
    )
    return grid.finish(title + by_phrase(columns), notes, legend)


def _heights(rows: pd.DataFrame, total: float, view: View) -> np.ndarray:
    """The observed, expected, lower and upper heights, along axis 0."""
    heights = rows[_HEIGHTS].to_numpy(float).T
    if view == "residuals":
        heights = heights - rows["expected"].to_numpy()
    return heights if view == "counts" else 100 * heights / total


def _draw_bins(panel: Axes, heights: np.ndarray, inches: float) -> bool:
    """Says whether any bin is outside its interval."""
    observed, expected, lower, upper = heights
    x = np.arange(len(observed))
    tolerance = 1e-9 * np.abs(heights).max()
    outside = (observed < lower - tolerance) | (observed > upper + tolerance)
    bars(panel, x - 0.4, x + 0.4, observed)
    size = float(np.clip(18 * inches / len(x), 2.5, 5))
    panel.vlines(x, lower, upper, np.where(outside, VERMILION, BLUE).tolist(), linewidth=size / 3)
    for chosen, color, marker in ((~outside, BLUE, "o"), (outside, VERMILION, "D")):
        (points,) = panel.plot(x[chosen], expected[chosen], marker)
        points.set(color=color, ms=size, mew=0, clip_on=False, in_layout=False)
    panel.set_xlim(-0.6, len(x) - 0.4)
    return bool(outside.any())


def _set_height_axis(panel: Axes, view: View, tallest: float, is_left: bool) -> None:
    if view == "shares":
        panel.set_ylim(0, 1.04 * tallest)
        panel.tick_params(labelleft=is_left)
        panel.yaxis.set_major_formatter("{x:g}%")
    elif view == "counts":
        panel.set_ylim(bottom=0)
        panel.yaxis.set_major_formatter("{x:,.10g}")
    else:
        panel.axhline(0, color=DARK_GREY, linewidth=0.6)
    panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=view == "counts"))
    panel.grid(axis="y", color=LIGHT_GREY, linewidth=0.6)


def _draw_profile(grid: Grid, profile: dict[str, Any], ci_prob: float) -> float:
    """The mean residuals of the worst misfit, in the last panel. Gives its labels' height."""
    panel = grid.panels[-1]
    reach = ndtri((1 + ci_prob) / 2) * np.array(profile["error"])
    _draw_bins(panel, np.array([profile["residual"], 0 * reach, -reach, reach]), grid.width)
    _set_height_axis(panel, "residuals", 0.0, is_left=True)
    columns = ", ".join(profile["columns"])
    drawn = len(profile["labels"])
    detail = f"the worst {drawn} of {profile['groups']:,}" if drawn < profile["groups"] else ""
    grid.name(-1, f"Above zero, values {FEATURES[profile['feature']][1]} than predicted", detail)
    panel.set_xlabel(columns, fontsize=NORMAL)
    panel.set_ylabel("Mean residual (standard deviations)", fontsize=NORMAL)
    return label_bins(panel, [", ".join(x) for x in profile["labels"]], grid.axis_width)


def _label_bins(grid: Grid, scales: list[tuple[str, ...]]) -> float:
    """Panels that all have one scale name its bins in the bottom row only. Gives their height."""
    is_shared = len(set(scales)) == 1
    height = 0.0
    for place, (panel, scale) in enumerate(zip(grid.panels, scales, strict=False)):
        if is_shared and not grid.is_bottom(place):
            panel.set_xticks([])
        elif is_shared and scale == PIT_LABELS:
            deciles = np.arange(0, 11, 2)
            panel.set_xticks(deciles - 0.5, [f"{decile / 10:g}" for decile in deciles])
        else:
            height = max(height, label_bins(panel, scale, grid.axis_width))
    return height if is_shared else height * grid.rows


def _legend(view: View, predicted: str, any_outside: bool) -> Legend:
    observed = "Observed less predicted" if view == "residuals" else "Observed"
    legend: Legend = {
        observed: Patch(color=GREY),
        predicted: legend_key(BLUE),
    }
    if any_outside:
        legend["Observed is outside it"] = legend_key(VERMILION, "D")
    return legend
