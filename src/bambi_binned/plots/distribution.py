"""The fitted distribution of the hidden quantity, drawn over the answers."""

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bambi_binned.api.distributions import Distributions, distributions, is_discrete
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import By
from bambi_binned.plots.figure import (
    BLUE,
    COLORS,
    GREY,
    LIGHT_GREY,
    Grid,
    Legend,
    bars,
    check_panels,
)
from bambi_binned.plots.text import by_phrase, names_of, percent
from bambi_binned.plots.ticks import ValueAxis
from bambi_binned.scales import TIME_UNITS
from bambi_binned.spec.response import Response


def plot_cdf(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    *,
    ci_prob: float = CI_PROB,
    max_groups: int = 12,
    ax: Axes | None = None,
    **options: object,
) -> Figure:
    """Draw the fitted cumulative distribution over the observed share up to each bin edge.

    The points are all that the answers say. Between them, and beyond the outermost, the curve
    rests on the latent family. The band is the uncertainty of the curve, so points from a small
    group can lie outside it by chance: `plot_ppc` is the test.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    by : str or list of str, optional
        Columns that form the groups, each of which has a panel.
    ci_prob : float
        The probability of the band, at each value.
    max_groups : int
        With more groups than this, the largest are drawn. To choose them yourself, pass their
        rows as `data`.
    ax : matplotlib.axes.Axes, optional
        Where to draw a plot of one group.
    **options
        `of`, `known_mean`, `bin_means`, `data`, `weights`, `divide_by`, `draws` and
        `random_seed`, as in `summarize`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> figure = bb.plot_cdf(model, bb.fit(model, progressbar=False))
    """
    check_panels(max_groups)
    tables = distributions(model, idata, by, "cdf", max_groups, ci_prob, **options)
    grid = Grid.of(len(tables.labels), ax=ax)
    legend: Legend = {}
    quarters = np.linspace(0, 1, 5)
    for panel, curve in zip(grid.panels, tables.fitted, strict=True):
        legend |= _draw_curve(panel, curve, ci_prob, steps=is_discrete(tables.response))
        panel.set_ylim(0, 1.02)
        panel.set_yticks(quarters, [percent(share) for share in quarters])
        panel.grid(axis="y", color=LIGHT_GREY, linewidth=0.6)
    for panel, observed in zip(grid.panels, tables.observed, strict=False):
        legend |= _draw_observed_shares(panel, observed)
    notes = _division_notes(options.get("divide_by"))
    return _finish(tables, grid, "Cumulative distribution", "Share at or below", legend, notes)


def plot_density(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    *,
    ci_prob: float = CI_PROB,
    max_groups: int = 12,
    ax: Axes | None = None,
    **options: object,
) -> Figure:
    """Draw the fitted density, and a mixture's components, over the histogram of the answers.

    Area is share, on the axis as it is drawn, so a wide bin has a low bar. An open-ended bin has
    no width of its own: its bar is hatched and spread to the side of the plot. The density of a
    learned shape is averaged over a twelfth of the axis.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    by : str or list of str, optional
        Columns that form the groups, each of which has a panel.
    ci_prob : float
        The probability of the band, at each value.
    max_groups : int
        With more groups than this, the largest are drawn. To choose them yourself, pass their
        rows as `data`.
    ax : matplotlib.axes.Axes, optional
        Where to draw a plot of one group.
    **options
        `of`, `known_mean`, `bin_means`, `data`, `weights`, `divide_by`, `draws` and
        `random_seed`, as in `summarize`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> figure = bb.plot_density(model, bb.fit(model, progressbar=False))
    """
    check_panels(max_groups)
    tables = distributions(model, idata, by, "density", max_groups, ci_prob, **options)
    grid = Grid.of(len(tables.labels), ax=ax)
    legend: Legend = {}
    heights = [0.0]
    for panel, observed in zip(grid.panels, tables.observed, strict=False):
        tallest_bar, keys = _draw_histogram(panel, observed, tables)
        heights.append(tallest_bar)
        legend |= keys
    for panel, curve in zip(grid.panels, tables.fitted, strict=True):
        legend |= _draw_curve(panel, curve, ci_prob)
        # A density can be infinite at an end of its range.
        peak = curve["estimate"].iloc[1:-1].max()
        heights += [peak, min(curve["upper"].max(), 1.5 * peak)]
    for panel, components in zip(grid.panels, tables.components, strict=False):
        for color, (number, own) in zip(COLORS[1:], components.groupby("component"), strict=False):
            (line,) = panel.plot(own["value"], own["estimate"], "--", color=color, lw=1.3)
            legend[f"Component {number}"] = line
    for panel in grid.panels:
        panel.set(ylim=(0, 1.05 * np.nanmax(heights) or 1.0), yticks=[])
    notes = ["Answers of exactly zero are left out."] if tables.response.law.has_zero else []
    notes += _division_notes(options.get("divide_by"))
    return _finish(tables, grid, "Distribution", "Density (area is share)", legend, notes)


def _division_notes(divisor: object) -> list[str]:
    name = divisor if isinstance(divisor, str) else "its divisor"
    return [] if divisor is None else [f"Each value is divided by {name}."]


def _draw_curve(panel: Axes, curve: pd.DataFrame, ci_prob: float, steps: bool = False) -> Legend:
    x = curve["value"]
    band = panel.fill_between(x, curve["lower"], curve["upper"], step="post" if steps else None)
    band.set(color=BLUE, alpha=0.25, linewidth=0)
    (line,) = panel.plot(x, curve["estimate"], color=BLUE, linewidth=1.5)
    line.set_drawstyle("steps-post" if steps else "default")
    return {f"Fitted, with {percent(ci_prob)} interval": (band, line)}


def _draw_observed_shares(panel: Axes, observed: pd.DataFrame) -> Legend:
    legend: Legend = {}
    color = panel.xaxis.label.get_color()
    is_known = np.isclose(observed["least"], observed["most"])
    if len(known := observed[is_known]):
        size = 4 if len(observed) < 20 else 2.5
        (legend["Observed"],) = panel.plot(known["value"], known["most"], "o", color=color, ms=size)
    if len(vague := observed[~is_known]):
        lines = panel.vlines(vague["value"], vague["least"], vague["most"], color, linewidth=1)
        legend["Range that the answers allow"] = lines
    return legend


def _draw_histogram(
    panel: Axes, observed: pd.DataFrame, tables: Distributions
) -> tuple[float, Legend]:
    """Gives the height of the tallest bar, and the entries for the legend."""
    axis = _value_axis(tables)
    observed = observed.assign(**observed[["left", "right"]].clip(*tables.response.ends))
    open_below = np.isinf(axis.forward(observed["left"].to_numpy()))
    open_above = np.isinf(axis.forward(observed["right"].to_numpy()))
    left = np.where(open_below, tables.values.low, observed["left"])
    if tables.response.whole:
        left = np.maximum(left, tables.response.whole_range[0] - 0.5)
    right = np.where(open_above, tables.values.high, observed["right"])
    width = axis.forward(right) - axis.forward(left)
    share = observed["share"].to_numpy()
    is_drawn = (width > 0) & (share > 0)
    is_open = open_below | open_above
    height = np.divide(share, width, out=np.zeros_like(share), where=is_drawn)
    kinds = [
        ("Observed", is_drawn & ~is_open, {"facecolor": GREY, "edgecolor": "white"}),
        ("Open-ended bin", is_drawn & is_open, {"fc": "none", "ec": GREY, "hatch": "////"}),
    ]
    legend: Legend = {}
    for label, chosen, style in kinds:
        if chosen.any():
            shapes = bars(panel, left[chosen], right[chosen], height[chosen])
            shapes.update(style | {"linewidth": 0.6, "zorder": 0.8})
            legend[label] = shapes
    return height.max(initial=0), legend


def _value_axis(tables: Distributions) -> ValueAxis:
    response = tables.response
    return ValueAxis(tables.values.spacing, response.unit, whole=is_discrete(response))


def _quantity(response: Response) -> str:
    """The name of the response's column, unless it says nothing of what was measured."""
    if response.name.lower() not in ("bin", "bins", "answer", "value", "label", "n", "count"):
        return response.name
    if response.law.latent.is_count:
        return "Count"
    return "Time" if response.unit in TIME_UNITS else "Value"


def _finish(
    tables: Distributions, grid: Grid, title: str, y: str, legend: Legend, notes: list[str]
) -> Figure:
    axis = _value_axis(tables)
    for place, name in enumerate(names_of(tables.labels)):
        panel = grid.panels[place]
        axis.apply(panel, tables.values.low, tables.values.high, grid.axis_width)
        panel.tick_params(labelleft=grid.is_left(place), labelbottom=grid.is_bottom(place))
        if len(tables.labels.columns):
            grid.name(place, name)
    grid.label(axis.title(_quantity(tables.response)), y)
    law = tables.response.law
    components = f", {law.components} components" if law.components > 1 else ""
    notes = [f"Latent family: {law.latent.name}{components}.", *notes]
    if tables.groups > len(tables.labels):
        notes.append(f"Showing the {len(tables.labels)} largest of {tables.groups:,} groups.")
    return grid.finish(title + by_phrase(tables.labels.columns), notes, legend)
