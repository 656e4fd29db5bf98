"""The predictive check of each bin, as a picture."""

from typing import Any, Literal

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bambi_binned.api import read_spec
from bambi_binned.api.checks import ppc
from bambi_binned.checks.predictive import COLUMNS
from bambi_binned.checks.tally import PIT_LABELS
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.plots.figure import (
    FAINT,
    GRID,
    MISS,
    MODEL,
    OBSERVED,
    Grid,
    bars,
    by_phrase,
    check_panels,
    names_of,
    p_value_text,
    percent,
)
from bambi_binned.plots.ticks import label_bins

type View = Literal["shares", "counts", "residuals"]


def plot_ppc(
    model: bmb.Model,
    idata: xr.DataTree | None = None,
    by: By = None,
    *,
    data: pd.DataFrame | None = None,
    group: Literal["posterior", "prior"] = "posterior",
    cumulative: bool = False,
    pit: bool = False,
    draws: int | None = None,
    ci_prob: float = CI_PROB,
    random_seed: Any = None,
    view: View = "shares",
    max_groups: int = 20,
) -> Figure:
    """Draw the observed share of each bin against the predicted one, with a panel for each group.

    Bars are the answers. Points and lines are what the model expects of a new survey, in orange
    where the bar ends outside the interval. Chance alone does that to as many as one bin in ten,
    so look for a pattern, and at the overall test above the panels. Other arguments are those of
    `ppc`.

    Args:
        view: "counts" draws numbers in place of shares. "residuals" draws the observed share less
            the predicted one, which shows small misses in large samples.
        max_groups: With more groups than this, the worst-fitting ones are drawn, worst first.
    """
    if view not in ("shares", "counts", "residuals"):
        raise ValueError(
            f'view must be "shares", "counts" or "residuals", not {view!r}. '
            "For the other views pass cumulative=True or pit=True."
        )
    check_panels(max_groups)
    table = ppc(
        model,
        idata,
        by,
        data=data,
        group=group,
        cumulative=cumulative,
        pit=pit,
        draws=draws,
        ci_prob=ci_prob,
        random_seed=random_seed,
    )
    counted = "cells" if read_spec(model).law.latent.is_count else "answers"
    return draw_ppc(table, view, max_groups, counted)


def draw_ppc(table: pd.DataFrame, view: View, max_groups: int, counted: str) -> Figure:
    facts, table = table.attrs, pd.DataFrame(table)
    codes, labels = group_rows(table, [name for name in table if name not in COLUMNS])
    shown, selection = np.arange(len(labels)), ""
    if len(labels) > max_groups:
        shown = np.argsort(facts["group_p_values"], kind="stable")[:max_groups]
        selection = (
            f"Showing the {max_groups} worst-fitting of {len(labels):,} groups, worst first."
        )
    parts = [table[codes == code] for code in shown]
    scales = [tuple(part["bin"]) for part in parts]
    one_scale, is_pit = len(set(scales)) == 1, set(scales) == {PIT_LABELS}

    bins = max(map(len, scales))
    grid = Grid.of(len(parts), min(max(2.6, 0.2 * bins), 10.4 if len(parts) <= 2 else 5.2))
    totals = [x["observed"].iloc[-1] if facts["cumulative"] else x["observed"].sum() for x in parts]
    values = [_values(part, total, view) for part, total in zip(parts, totals, strict=True)]
    names, label_height, missed = names_of(labels.iloc[shown]), 0.0, False
    for place, (panel, own, scale) in enumerate(zip(grid.panels, values, scales, strict=True)):
        missed |= _draw_panel(panel, own, grid.width / len(scale))
        if view == "shares":
            panel.set_ylim(0, 1.04 * max(x.max() for x in values))
            panel.tick_params(labelleft=grid.is_left(place))
            panel.yaxis.set_major_formatter("{x:g}%")
        elif view == "counts":
            panel.set_ylim(bottom=0)
            panel.yaxis.set_major_formatter("{x:,.10g}")
        else:
            panel.axhline(0, color=FAINT, linewidth=0.6)
        panel.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=view == "counts"))
        if one_scale and not grid.is_bottom(place):
            panel.set_xticks([])
        elif is_pit:
            panel.set_xticks(np.arange(0, 11, 2) - 0.5, [f"{x / 10:g}" for x in range(0, 11, 2)])
        else:
            label_height = max(label_height, label_bins(panel, scale, grid.inner))
        if len(labels.columns):
            grid.name(place, names[place], f"n = {totals[place]:,.0f}")
    grid.grow(label_height * (1 if one_scale else grid.rows))

    what = {"shares": f"share of {counted}", "counts": counted, "residuals": "percentage points"}
    grid.label(
        "Probability integral transform (PIT), level if the model is right" if is_pit else "",
        (("cumulative " if facts["cumulative"] else "") + what[view]).capitalize(),
    )
    predicted = "predicted" if facts["group"] == "posterior" else "prior predicted"
    title = f"Observed {'less' if view == 'residuals' else 'and'} {predicted} {counted}"
    title += f" {'up to' if facts['cumulative'] else 'in'} each {'decile' if is_pit else 'bin'}"
    interval = f"{percent(facts['ci_prob'])} interval"
    legend: dict[str, Any] = {
        "Observed less predicted" if view == "residuals" else "Observed": Patch(color=OBSERVED),
        f"{predicted.capitalize()}, with {interval}": Line2D([], [], color=MODEL, marker="o", ms=4),
    }
    if missed:
        legend["Observed is outside it"] = Line2D([], [], color=MISS, marker="D", ms=4)
    test = f"Overall test of fit: {p_value_text(facts['p_value'])}."
    return grid.finish(title + by_phrase(labels.columns), [test, selection], legend)


def _values(part: pd.DataFrame, total: float, view: View) -> np.ndarray:
    """The observed, expected, lower and upper heights, along axis 0."""
    values = part[["observed", "expected", "lower", "upper"]].to_numpy(float).T
    if view == "counts":
        return values
    return 100 / total * (values - values[1] * (view == "residuals"))


def _draw_panel(panel: Axes, values: np.ndarray, room: float) -> bool:
    """Says whether any bin is outside its interval."""
    observed, expected, lower, upper = values
    x, slack = np.arange(len(observed)), 1e-9 * np.abs(values).max()
    outside = (observed < lower - slack) | (observed > upper + slack)
    bars(panel, x - 0.4, x + 0.4, observed)
    size = float(np.clip(18 * room, 2.5, 5))
    panel.vlines(x, lower, upper, np.where(outside, MISS, MODEL).tolist(), linewidth=size / 3)
    for own, color, marker in ((~outside, MODEL, "o"), (outside, MISS, "D")):
        panel.plot(
            x[own],
            expected[own],
            marker,
            color=color,
            ms=size,
            mew=0,
            clip_on=False,
            in_layout=False,
        )
    panel.set_xlim(-0.6, len(x) - 0.4)
    panel.grid(axis="y", color=GRID, linewidth=0.6)
    return bool(outside.any())
