"""The statistics of each group, as a forest plot."""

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
from bambi_binned.plots.forest import MOST_NAMES, ForestPlot
from bambi_binned.plots.statistics import statistic_title
from bambi_binned.plots.tables import (
    columns_before,
    interval_phrase,
    is_ordered,
    require_columns,
    table_to_draw,
)
from bambi_binned.plots.text import by_phrase, names_of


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
    """Draw the table of `summarize`, with a line for each group and a panel for each statistic.

    A hollow point rests mostly on what lies beyond the last stated edge. An arrowhead is an
    interval with no end. Past 60 groups all are drawn, but only some are named.

    Args:
        model: A model, followed by its fit. Or a table from `summarize`, or some of its rows.
        sort: Whether to order the groups by the first statistic. By default they are, unless they
            have an order of their own: numbers, dates, ordered categories, or a few groups from
            several columns. False keeps the order of the table.
        ax: Where to draw a plot of one statistic.
        **options: The other arguments of `summarize`, such as `data` and `ci_prob`.

    Examples:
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
    fix = "plot_groups takes a model and its fit, or the table from bb.summarize."
    require_columns(table, ("statistic", *COLUMNS), fix)
    columns = columns_before(table, "statistic")
    if table.duplicated([*columns, "statistic"]).any():
        raise ValueError(
            "The table has several rows for one group and statistic. Put the columns that tell "
            "them apart before the column 'statistic'."
        )
    group = pd.factorize(group_rows(table, columns)[0])[0]
    labels = table[columns].iloc[np.unique(group, return_index=True)[1]]
    statistics = table["statistic"].unique()

    order = np.arange(len(labels))
    if sort or (sort is None and not _has_order(labels)):
        first = table.set_axis(group)[(table["statistic"] == statistics[0]).to_numpy()]
        order = np.argsort(-first["estimate"].reindex(order).to_numpy(), kind="stable")
    table = table.set_axis(np.argsort(order)[group]).sort_index(kind="stable")

    names = names_of(labels.iloc[order])
    forest = ForestPlot(names, len(statistics), interval_phrase(table.attrs), ax=ax)
    for place, statistic in enumerate(statistics):
        forest.draw_statistic(place, statistic, table[table["statistic"] == statistic])
    title = "Estimates"
    if len(statistics) == 1:
        title = statistic_title(statistics[0], table.attrs)
    notes = (
        [f"All {len(labels):,} groups are drawn, and some are named."] if forest.is_dense else []
    )
    return forest.grid.finish(title + by_phrase(columns), notes, forest.legend)


def _has_order(labels: pd.DataFrame) -> bool:
    if labels.shape[1] != 1 and len(labels) <= MOST_NAMES:
        return True
    return any(is_ordered(column.dropna()) for _, column in labels.items())
