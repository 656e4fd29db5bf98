"""Lines with bands, one for each group: a statistic along a predictor, and the Lorenz curve."""

from collections.abc import Hashable

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from bambi_binned.api.predictors import curve
from bambi_binned.api.shares import lorenz
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.statistic_names import Stats
from bambi_binned.plots.figure import DARK_GREY, LIGHT_GREY, Grid, Legend, check_panels, group_style
from bambi_binned.plots.forest import axis_limits
from bambi_binned.plots.tables import (
    columns_before,
    interval_phrase,
    is_ordered,
    require_columns,
    statistic_axis,
    statistic_title,
    table_to_draw,
)
from bambi_binned.plots.text import NORMAL, by_phrase, names_of, wrapped
from bambi_binned.plots.ticks import ValueAxis, label_bins

_FEWEST_OBSERVED = 5
"""The statistic of fewer answers than this is not drawn, unless no point has more."""

_AXIS_HEIGHT = 3.5
"""The room that a vertical axis is taken to have for its ticks, in inches."""


def plot_curve(
    model: bmb.Model | pd.DataFrame,
    idata: xr.DataTree | None = None,
    predictor: Hashable = None,
    by: By = None,
    stats: Stats = None,
    *,
    observed: bool = True,
    max_groups: int = 7,
    ax: Axes | None = None,
    **options: object,
) -> Figure:
    """Draw the table of `curve`, with a line for each group and a panel for each statistic.

    The points are the observed figures, larger where they rest on more answers. They keep each
    respondent's other predictors, so they leave the line where those go with this one.

    Parameters
    ----------
    model : bambi.Model or pandas.DataFrame
        A model with one of this package's families. Or rows of a table from `curve`.
    idata : xarray.DataTree, optional
        The model's fit.
    predictor : str, optional
        The column to go along. A model needs it.
    by : str or list of str, optional
        Columns that form the groups.
    stats : str, callable, list or dict, optional
        Statistics such as "median", "mean", "gini" and "above 60", as in `summarize`.
    observed : bool
        Whether to draw the points.
    max_groups : int
        With more groups than this, the largest are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw a plot of one statistic.
    **options
        The other arguments of `curve`, such as `values`, `adjust` and `ci_prob`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> scale = ["Under 20", "20-50", "50 or more"]
    >>> rows = pd.DataFrame({"pay": scale * 2, "n": [30, 50, 20, 15, 45, 40]})
    >>> rows["age"] = [30] * 3 + [50] * 3
    >>> model = bmb.Model("binned(pay, count=n) ~ age", rows, family=bb.Binned(scale))
    >>> figure = bb.plot_curve(model, bb.fit(model, progressbar=False), "age")
    """
    check_panels(max_groups)
    table = table_to_draw(curve, model, idata, predictor=predictor, by=by, stats=stats, **options)
    fix = "plot_curve takes a model, its fit and a predictor, or the table from bb.curve."
    require_columns(table, ("statistic", *COLUMNS, "observed", "n"), fix)
    if not columns_before(table, "statistic"):
        raise ValueError(f"The table has lost the column of its predictor. {fix}")
    *columns, predictor = columns_before(table, "statistic")
    table, names, notes = _largest_groups(table, columns, table["n"], max_groups)
    is_drawn = observed & (table["n"] >= min(_FEWEST_OBSERVED, table["n"].max()))
    table = table.assign(observed=table["observed"].where(is_drawn))
    statistics = table["statistic"].unique()

    grid = Grid.of(len(statistics), width=3.4, ax=ax)
    legend: Legend = {}
    label_height = 0.0
    for panel, statistic in zip(grid.panels, statistics, strict=True):
        rows = table[table["statistic"] == statistic]
        axis, factor = statistic_axis(statistic, rows)
        rows = rows.assign(**{name: factor * rows[name] for name in (*COLUMNS, "observed")})
        x, label_height = _predictor_axis(panel, rows[predictor], grid.axis_width)
        if is_ordered(rows[predictor]) and rows[predictor].nunique() > 1:
            legend |= _draw_lines(panel, x, rows, names)
        else:
            x = x + 0.6 * ((rows.index.to_numpy() + 0.5) / len(names) - 0.5)
            legend |= _draw_intervals(panel, x, rows, names)
        _draw_observed(panel, x, rows)
        axis.apply(panel, *_value_limits(rows, axis), _AXIS_HEIGHT, vertical=True)
        title = axis.title(statistic_title(statistic, table.attrs))
        panel.set_ylabel(wrapped(title, 2.2, lines=2, size=NORMAL), fontsize=NORMAL)
        panel.set_xlabel(wrapped(predictor, grid.axis_width, size=NORMAL), fontsize=NORMAL)
    grid.grow(label_height * grid.rows)
    if table["observed"].notna().any():
        key = Line2D([], [], color=DARK_GREY, marker="o", ms=4, alpha=0.6, linestyle="")
        legend["Observed" if table.attrs.get("standardized") else "Observed, not adjusted"] = key
    mix = "all the rows" if table.attrs.get("adjust") or not columns else "each group"
    notes.insert(0, f"With {interval_phrase(table.attrs)}s. Other predictors are those of {mix}.")
    what = statistic_title(statistics[0], table.attrs) if len(statistics) == 1 else "Estimates"
    return grid.finish(f"{what} along {predictor}{by_phrase(columns)}", notes, legend)


def plot_lorenz(
    model: bmb.Model | pd.DataFrame,
    idata: xr.DataTree | None = None,
    by: By = None,
    *,
    max_groups: int = 7,
    ax: Axes | None = None,
    **options: object,
) -> Figure:
    """Draw the share of the total that the lowest part of the people hold, for each group.

    The further a curve sags below the diagonal, the more unequal the group.

    Parameters
    ----------
    model : bambi.Model or pandas.DataFrame
        A model with one of this package's families. Or rows of a table from `lorenz`.
    idata : xarray.DataTree, optional
        The model's fit.
    by : str or list of str, optional
        Columns whose values define the groups.
    max_groups : int
        With more groups than this, the largest are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw.
    **options
        The other arguments of `lorenz`, such as `bin_means` and `ci_prob`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> figure = bb.plot_lorenz(model, bb.fit(model, progressbar=False))
    """
    check_panels(max_groups)
    table = table_to_draw(lorenz, model, idata, by=by, **options)
    fix = "plot_lorenz takes a model and its fit, or the table from bb.lorenz."
    require_columns(table, ("bottom", *COLUMNS), fix)
    columns = columns_before(table, "bottom")
    table, names, notes = _largest_groups(table, columns, table.get("respondents"), max_groups)

    grid = Grid.of(1, ax=ax)
    grid.grow(1.5)
    (panel,) = grid.panels
    legend = _draw_lines(panel, table["bottom"].to_numpy(), table, names)
    (legend["Equality"],) = panel.plot([0, 1], [0, 1], color=DARK_GREY, linewidth=0.8)
    panel.set(xlim=(0, 1), ylim=(min(0, table["lower"].min()), 1))
    panel.grid(color=LIGHT_GREY, linewidth=0.6)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    grid.label("Share of the people, from the lowest up", "Share of the total")
    notes.insert(0, f"With {interval_phrase(table.attrs)}s.")
    return grid.finish("Lorenz curve" + by_phrase(columns), notes, legend)


def _largest_groups(
    table: pd.DataFrame, columns: list[Hashable], sizes: pd.Series | None, most: int
) -> tuple[pd.DataFrame, list[str], list[str]]:
    """The rows to draw, indexed by the number of their group; the groups' names; and a note."""
    group, labels = group_rows(table, columns)
    people = np.zeros(len(labels)) if sizes is None else np.bincount(group, sizes)
    shown = np.sort(np.argsort(-people, kind="stable")[:most])
    kept = np.isin(group, shown)
    rows = table[kept].set_axis(np.searchsorted(shown, group[kept]))
    names = names_of(labels.iloc[shown]) if columns else ["Estimate"]
    which = f"first {most}" if not np.ptp(people) else f"{most} largest"
    notes = [] if kept.all() else [f"Showing the {which} of {len(labels):,} groups."]
    return rows, names, notes


def _predictor_axis(panel: Axes, column: pd.Series, inches: float) -> tuple[np.ndarray, float]:
    """Set up the horizontal axis. Gives the rows' positions, and the height of slanted labels."""
    kind = pd.api.types.infer_dtype(column)
    if kind in ("period", "datetime64", "datetime", "date") and column.nunique() > 1:
        dates = column.dt.to_timestamp() if kind == "period" else pd.to_datetime(column)
        locator = AutoDateLocator(minticks=3, maxticks=max(5, int(1.5 * inches)))
        panel.xaxis.set_major_locator(locator)
        panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        return dates.dt.tz_localize(None).to_numpy(), 0.0
    if column.dtype.kind in "iuf" and column.nunique() > 1:
        margin = 0.03 * (column.max() - column.min())
        axis = ValueAxis(whole=bool((column % 1 == 0).all()))
        axis.apply(panel, column.min() - margin, column.max() + margin, inches)
        return column.to_numpy(float), 0.0
    place, levels = pd.factorize(column, sort=is_ordered(column))
    panel.set_xlim(-0.5, len(levels) - 0.5)
    return place, label_bins(panel, levels.astype(str).tolist(), inches)


def _draw_lines(panel: Axes, x: np.ndarray, rows: pd.DataFrame, names: list[str]) -> Legend:
    legend: Legend = {}
    for number in np.unique(rows.index):
        own = np.flatnonzero(rows.index == number)
        own = own[np.argsort(x[own], kind="stable")]
        estimate, lower, upper = rows[list(COLUMNS)].to_numpy(float)[own].T
        style = group_style(number)
        band = panel.fill_between(x[own], lower, upper)
        band.set(color=style["color"], alpha=0.2, linewidth=0)
        (line,) = panel.plot(x[own], estimate, linewidth=1.5)
        line.update(style)
        legend[names[number]] = (band, line)
    return legend


def _draw_intervals(panel: Axes, x: np.ndarray, rows: pd.DataFrame, names: list[str]) -> Legend:
    """For levels with no order, between which a line would mean nothing."""
    legend: Legend = {}
    for number in np.unique(rows.index):
        own = rows.index == number
        color = group_style(number)["color"]
        panel.vlines(x[own], rows["lower"][own], rows["upper"][own], color)
        (legend[names[number]],) = panel.plot(
            x[own], rows["estimate"][own], "_", color=color, ms=12
        )
    return legend


def _draw_observed(panel: Axes, x: np.ndarray, rows: pd.DataFrame) -> None:
    area = 6 + 30 * rows["n"] / max(rows["n"].max(), 1)
    colors = [group_style(number)["color"] for number in rows.index]
    panel.scatter(x, rows["observed"], area, colors, alpha=0.6, linewidths=0)


def _value_limits(rows: pd.DataFrame, axis: ValueAxis) -> tuple[float, float]:
    """Room for the lines and their bands, and for the observed figures."""
    fitted = rows[list(COLUMNS)].to_numpy(float).T
    observed = np.full((len(COLUMNS), len(rows)), np.nan)
    observed[0] = rows["observed"]
    return axis_limits(np.hstack([fitted, observed]), axis)
