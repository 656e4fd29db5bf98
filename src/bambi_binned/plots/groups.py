"""The statistics of each group, as a forest plot."""

from collections.abc import Sequence
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from bambi_binned.api import read_spec
from bambi_binned.api.summaries import summarize
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import By, by_columns
from bambi_binned.estimates.summary import Numbers, Of
from bambi_binned.plots.figure import by_phrase, names_of
from bambi_binned.plots.forest import MOST_NAMES, Forest, statistic_title


def plot_groups(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    stats: str | Sequence[str] | None = None,
    *,
    quantiles: Numbers = None,
    above: Numbers = None,
    of: Of = "population",
    known_mean: Any = None,
    data: pd.DataFrame | None = None,
    weights: Any = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Any = None,
    sort: bool | None = None,
) -> Figure:
    """Draw the table of `summarize`, with a line for each group and a panel for each statistic.

    A hollow point rests mostly on what lies beyond the last stated edge. An arrowhead is an
    interval with no end. Past 60 groups all are drawn, but only some are named. Other arguments
    are those of `summarize`.

    Args:
        sort: Whether to order the groups by the first statistic. By default they are, unless they
            are few and have an order of their own: numbers, dates, ordered categories, or several
            columns.
    """
    table = summarize(
        model,
        idata,
        by,
        stats,
        quantiles=quantiles,
        above=above,
        of=of,
        known_mean=known_mean,
        data=data,
        weights=weights,
        ci_prob=ci_prob,
        draws=draws,
        random_seed=random_seed,
    )
    response = read_spec(model).response
    is_log = {"log": True, "count": None}.get(response.law.latent.axis.kind, False)
    return draw_groups(table, by_columns(by), response.unit, is_log, sort)


def draw_groups(
    table: pd.DataFrame, by: list[Any], unit: str | None, is_log: bool | None, sort: bool | None
) -> Figure:
    parts = dict(iter(table.groupby("statistic", sort=False)))
    statistic, first = next(iter(parts.items()))
    order, are_many = np.arange(len(first)), len(first) > MOST_NAMES
    if sort or (sort is None and (are_many or not _has_order(first[by]))):
        order = np.argsort(-first["estimate"].to_numpy(), kind="stable")
    forest = Forest(names_of(first[by].iloc[order]), len(parts), table.attrs["ci_prob"])
    for place, (name, part) in enumerate(parts.items()):
        forest.draw_statistic(place, name, part.iloc[order], unit, is_log)
    title = statistic_title(statistic, unit) if len(parts) == 1 else "Estimates"
    note = f"All {len(first):,} groups are drawn, and some are named." * are_many
    return forest.grid.finish(title + by_phrase(by), [note], forest.legend)


def _has_order(labels: pd.DataFrame) -> bool:
    if labels.shape[1] != 1:
        return True
    kind = labels.dtypes.iloc[0]
    return bool(kind.ordered) if isinstance(kind, pd.CategoricalDtype) else kind.kind not in "OU"
