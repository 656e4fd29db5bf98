"""The statistics of each group, as a forest plot."""

from collections.abc import Hashable

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bambi_binned.api.summaries import summarize
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.statistic_names import Stats
from bambi_binned.plots.figure import COLORS, legend_key
from bambi_binned.plots.forest import MOST_NAMES, ForestPlot
from bambi_binned.plots.tables import (
    columns_before,
    interval_phrase,
    is_ordered,
    require_columns,
    statistic_title,
    table_to_draw,
)
from bambi_binned.plots.text import by_phrase, names_of
from bambi_binned.regression.contrasts import OVERALL

_LEVEL = "__color__"


def plot_groups(
    model: bmb.Model | pd.DataFrame,
    idata: xr.DataTree | None = None,
    by: By = None,
    stats: Stats = None,
    *,
    sort: bool | None = None,
    ax: Axes | None = None,
    **options: object,
) -> Figure:
    """Draw a table of groups, with a line for each group and a panel for each statistic.

    Each line ends with its number of respondents. If two columns name the groups, the one with few
    values gives the colours. A hollow point rests mostly on what lies beyond the last stated edge.
    An arrowhead is an interval with no end. Past 60 groups all are drawn, but only some are named.

    Parameters
    ----------
    model : bambi.Model or pandas.DataFrame
        A model, or a table from `summarize` or `contrast`, or some of its rows.
    idata : xarray.DataTree, optional
        The model's fit.
    by : str or list of str, optional
        Columns that form the groups.
    stats : str, callable, list or dict, optional
        Statistics such as "median", "mean", "gini" and "above 60", as in `summarize`.
    sort : bool, optional
        Whether to order the groups by the first statistic. By default they are, unless they have
        an order of their own: numbers, dates, ordered categories, or a few groups from several
        columns. False keeps the order of the table.
    ax : matplotlib.axes.Axes, optional
        Where to draw a plot of one statistic.
    **options
        The other arguments of `summarize`, such as `adjust`, `divide_by` and `ci_prob`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> scale = ["Under 20", "20-50", "50 or more"]
    >>> rows = pd.DataFrame({"pay": scale * 2, "n": [30, 50, 20, 15, 45, 40]})
    >>> rows["site"] = ["north"] * 3 + ["south"] * 3
    >>> model = bmb.Model("binned(pay, count=n) ~ site", rows, family=bb.Binned(scale))
    >>> idata = bb.fit(model, progressbar=False)
    >>> table = bb.summarize(model, idata, by="site", stats=["median", "mean"])
    >>> figure = bb.plot_groups(table[table["statistic"] == "median"])
    """
    table = table_to_draw(summarize, model, idata, by=by, stats=stats, **options)
    fix = "plot_groups takes a model and its fit, or a table from bb.summarize or bb.contrast."
    require_columns(table, ("statistic", *COLUMNS), fix)
    columns = columns_before(table, "statistic")
    if table.duplicated([*columns, "statistic"]).any():
        raise ValueError(
            "The table has several rows for one group and statistic. Put the columns that tell "
            "them apart before the column 'statistic'."
        )
    columns, versus = _without_reference(table, columns)
    colored, across = _layout(table, columns)
    line = pd.factorize(group_rows(table, across)[0])[0]
    labels = table[across].iloc[np.unique(line, return_index=True)[1]]
    statistics = table["statistic"].unique()

    order = np.arange(len(labels))
    if sort or (sort is None and not _has_order(labels)):
        first = table["estimate"].where(table["statistic"] == statistics[0]).groupby(line).mean()
        order = np.argsort(-first.to_numpy(), kind="stable")
    level, levels = group_rows(table, colored)
    each = len(levels) if len(across) < len(columns) else 1
    place = np.argsort(order)[line] + (0.8 * ((level + 0.5) / each - 0.5) if each > 1 else 0)
    table = table.set_axis(place).assign(**{_LEVEL: level}).sort_index(kind="stable")

    names = names_of(labels.iloc[order])
    forest = ForestPlot(names, len(statistics), interval_phrase(table.attrs), ax=ax, each=each)
    colors = np.array(COLORS)
    if colored:
        forest.legend = dict(zip(names_of(levels), map(legend_key, COLORS), strict=False))
    for number, statistic in enumerate(statistics):
        rows = table[table["statistic"] == statistic]
        forest.draw_statistic(number, statistic, rows, colors[rows[_LEVEL]])
    notes = [f"With {interval_phrase(table.attrs)}s."] if colored else []
    if table.attrs.get("adjust"):
        notes.append("Every group has the same mix of the other predictors.")
    if forest.is_dense:
        notes.append(f"All {len(labels):,} groups are drawn, and some are named.")
    elif "respondents" in table and "exposure" not in table.attrs:
        respondents = table["respondents"].groupby(level=0).first().dropna()
        forest.add_column(respondents.map("n = {:,.0f}".format))
    title = statistic_title(statistics[0], table.attrs) if len(statistics) == 1 else "Estimates"
    return forest.grid.finish(title + versus + by_phrase(columns), notes, forest.legend)


def _without_reference(table: pd.DataFrame, columns: list[Hashable]) -> tuple[list[Hashable], str]:
    """A contrast's one reference belongs in the title, and not on every line."""
    versus = [name for name in columns if str(name).endswith("_versus")]
    if "prob_greater" not in table or len(reference := table[versus].drop_duplicates()) > 1:
        return columns, ""
    name = " and ".join(map(str, dict.fromkeys(reference.iloc[0])))
    others = [column for column in columns if column not in versus]
    return others, f" against {'everyone' if name == OVERALL else name}"


def _layout(table: pd.DataFrame, columns: list[Hashable]) -> tuple[list[Hashable], list[Hashable]]:
    """The column that gives the colours, if any, and those that name the lines."""
    if len(columns) != 2 or any(str(name).endswith("_versus") for name in columns):
        return [], columns
    sizes = table[columns].nunique(dropna=False)
    few, many = columns if sizes.iloc[0] < sizes.iloc[1] else columns[::-1]
    if not 1 < sizes[few] <= len(COLORS):
        return [], columns
    # Teams within departments keep a line each, and sites that each have both sexes share one.
    is_nested = len(table[columns].drop_duplicates()) < 1.5 * sizes[many]
    return [few], columns if is_nested or sizes[few] * sizes[many] > 2 * MOST_NAMES else [many]


def _has_order(labels: pd.DataFrame) -> bool:
    if labels.shape[1] != 1 and len(labels) <= MOST_NAMES:
        return True
    return any(is_ordered(column.dropna()) for _, column in labels.items())
