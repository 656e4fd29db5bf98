"""How far the answers move with the latent family, or with the priors."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bambi_binned.checks.latent_choice import STACKED
from bambi_binned.estimates.groups import group_rows
from bambi_binned.plots.figure import BLUE, DARK_GREY, VERMILION, Legend, check_panels
from bambi_binned.plots.forest import MOST_NAMES, ForestPlot
from bambi_binned.plots.tables import columns_before, interval_phrase, require_columns
from bambi_binned.plots.text import NORMAL, by_phrase, names_of
from bambi_binned.plots.ticks import ValueAxis

_COLUMNS = ("latent", "statistic", "estimate", "lower", "upper", "elpd_diff", "dse", "weight")
_LEVEL = 0.05


def plot_sensitivity(
    result: pd.DataFrame, *, max_groups: int = 6, ax: Axes | None = None
) -> Figure:
    """Draw each estimate under each latent family, beside how well the families predict.

    An estimate that moves between families which predict about equally well is not settled by the
    data. For the table of `prior_sensitivity`, draw each quantity's response to priors and data.

    Parameters
    ----------
    result : pandas.DataFrame
        The table from `sensitivity` or from `prior_sensitivity`, or some of its rows.
    max_groups : int
        With more groups than this, those whose estimates move most are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw the table of `prior_sensitivity`, which has one panel.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> figure = bb.plot_sensitivity(bb.sensitivity(model, ["weibull"], progressbar=False))
    """
    check_panels(max_groups)
    fix = "plot_sensitivity takes the table from bb.sensitivity or bb.prior_sensitivity."
    if isinstance(result, pd.DataFrame) and "diagnosis" in result and "latent" not in result:
        require_columns(result, ("quantity", "prior", "likelihood"), fix)
        return _draw_priors(result, ax)
    require_columns(result, (*_COLUMNS, "p_value", "converged"), fix)
    return _draw_families(result, max_groups, ax)


def _draw_families(table: pd.DataFrame, max_groups: int, ax: Axes | None) -> Figure:
    by = [name for name in columns_before(table, "statistic") if name != "latent"]
    group, labels = group_rows(table, by)
    fits = table.drop_duplicates("latent").reset_index(drop=True)
    table = table.set_axis(pd.Index(fits["latent"]).get_indexer(table["latent"]))
    notes = ["Percentages are the families' weights in the stacked average.", *_caveats(fits)]
    shown = np.arange(len(labels))
    if len(labels) > max_groups:
        shown = np.argsort(-_movement(table, group), kind="stable")[:max_groups]
        notes.append(f"Showing the {len(shown)} of {len(labels):,} groups that move most.")
    parts = [
        (name, statistic, rows)
        for number, name in zip(shown, names_of(labels.iloc[shown]), strict=True)
        for statistic, rows in table[group == number].groupby("statistic", sort=False)
    ]
    names = [
        STACKED if fit.latent == STACKED else f"{fit.latent} ({fit.weight:.0%})"
        for fit in fits.itertuples()
    ]
    forest = ForestPlot(names, len(parts) + 1, interval_phrase(table.attrs), titled=bool(by), ax=ax)
    for place, (name, statistic, rows) in enumerate(parts):
        forest.draw_statistic(place, str(statistic), rows)
        if by:
            forest.grid.name(place, name)

    families = fits[fits["latent"] != STACKED]
    loss = -families["elpd_diff"].abs()
    error = 2 * families["dse"]
    losses = pd.DataFrame({"estimate": loss, "lower": loss - error, "upper": loss + error})
    if len(losses):
        title = "Predictive fit (elpd) less the best, ± 2 s.e."
        forest.draw(len(parts), losses, ValueAxis(), title, DARK_GREY)
    if len(families) < len(fits):
        for panel in forest.grid.panels:
            panel.axhline(len(fits) - 1.5, color=DARK_GREY, linewidth=0.5, linestyle=":")
    return forest.grid.finish("Estimates under each family" + by_phrase(by), notes, forest.legend)


def _caveats(fits: pd.DataFrame) -> list[str]:
    """A sentence for each reason not to trust some family's fit."""
    families = fits[fits["latent"] != STACKED].set_index("latent")
    reasons = {
        "Rejected by the predictive check": families.index[families["p_value"] < _LEVEL],
        "Not converged": families.index[~families["converged"].astype(bool)],
        "Failed to fit": fits.attrs.get("errors", ()),
    }
    return [f"{why}: {', '.join(map(str, names))}." for why, names in reasons.items() if len(names)]


def _movement(table: pd.DataFrame, group: np.ndarray) -> np.ndarray:
    """For each group, the widest range of a statistic's estimates, in widths of its intervals."""
    keys = [group, table["statistic"].to_numpy()]
    estimates = table["estimate"].groupby(keys)
    widths = (table["upper"] - table["lower"]).groupby(keys)
    movement = (estimates.max() - estimates.min()) / widths.min()
    return movement.groupby(level=0).max().to_numpy()


def _draw_priors(table: pd.DataFrame, ax: Axes | None) -> Figure:
    shown = table
    notes = []
    if len(table) > MOST_NAMES:
        shown = table.nlargest(MOST_NAMES, "prior")
        notes.append(f"Showing the {len(shown)} most sensitive of {len(table):,} quantities.")
    grid = ForestPlot([str(name) for name in shown["quantity"]], panels=1, ax=ax).grid
    (panel,) = grid.panels
    legend: Legend = {}
    for column, color, marker in (("likelihood", BLUE, "o"), ("prior", VERMILION, "D")):
        (points,) = panel.plot(shown[column], np.arange(len(shown)), marker)
        points.set(color=color, ms=4, clip_on=False)
        legend[f"To the {column}"] = points
    threshold = panel.axvline(_LEVEL, color=DARK_GREY, linewidth=0.8, linestyle="--")
    legend[f"Above {_LEVEL}, the prior matters"] = threshold
    most = np.nanmax([_LEVEL, *shown["prior"], *shown["likelihood"]])
    ValueAxis().apply(panel, 0, 1.1 * most, grid.axis_width)
    panel.set_xlabel("Sensitivity to power scaling", fontsize=NORMAL)
    return grid.finish("Sensitivity to the priors", notes, legend)
