"""How far the answers move with the latent family, or with the priors."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bambi_binned.checks.latent_choice import STACKED
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import group_rows
from bambi_binned.plots.figure import (
    FAINT,
    MISS,
    MODEL,
    NORMAL,
    by_phrase,
    check_panels,
    names_of,
    require_columns,
)
from bambi_binned.plots.forest import MOST_NAMES, Forest
from bambi_binned.plots.ticks import Ruler

_COLUMNS = ("latent", "statistic", "estimate", "lower", "upper", "elpd_diff", "dse", "weight")
_LEVEL = 0.05


def plot_sensitivity(result: pd.DataFrame, *, max_groups: int = 6) -> Figure:
    """Draw each estimate under each latent family, beside how well the families predict.

    An estimate that moves between families which predict about equally well is not settled by the
    data. For the table of `prior_sensitivity`, draw each quantity's response to priors and data.

    Args:
        result: The table from `sensitivity` or from `prior_sensitivity`.
        max_groups: With more groups than this, those whose estimates move most are drawn.
    """
    check_panels(max_groups)
    fix = "plot_sensitivity takes the table from bb.sensitivity or bb.prior_sensitivity."
    if isinstance(result, pd.DataFrame) and "diagnosis" in result and "latent" not in result:
        require_columns(result, ("quantity", "prior", "likelihood"), fix)
        return _draw_priors(result)
    require_columns(result, (*_COLUMNS, "p_value", "converged"), fix)
    return _draw_families(result, max_groups)


def _draw_families(table: pd.DataFrame, max_groups: int) -> Figure:
    by = [name for name in table.columns[: list(table).index("statistic")] if name != "latent"]
    codes, labels = group_rows(table, by)
    fits = table.drop_duplicates("latent").set_index("latent")
    shown = np.arange(len(labels))
    if len(labels) > max_groups:
        shown = np.argsort(-_movement(table, codes), kind="stable")[:max_groups]
    parts = [
        (name, statistic, part.set_index("latent").reindex(fits.index))
        for code, name in zip(shown, names_of(labels.iloc[shown]), strict=True)
        for statistic, part in table[codes == code].groupby("statistic", sort=False)
    ]
    names = [str(x) + ("" if x == STACKED else f" ({w:.0%})") for x, w in fits["weight"].items()]
    forest = Forest(names, len(parts) + 1, table.attrs.get("ci_prob", CI_PROB), titled=bool(by))
    for place, (name, statistic, part) in enumerate(parts):
        forest.draw_statistic(place, str(statistic), part, table.attrs.get("unit"))
        if by:
            forest.grid.name(place, name)
    loss, error = -fits["elpd_diff"].abs().to_numpy(), fits["dse"].to_numpy()
    values = np.array([loss, loss - 2 * error, loss + 2 * error])[:, fits.index != STACKED]
    forest.draw(
        len(parts), values, Ruler(), "Predictive fit (elpd) less the best, ± 2 s.e.", color=FAINT
    )
    if STACKED in fits.index:
        for panel in forest.grid.panels:
            panel.axhline(len(fits) - 1.5, color=FAINT, linewidth=0.5, linestyle=":")

    own = fits[fits.index != STACKED]
    flagged = {
        "Rejected by the per-bin check": own.index[own["p_value"] < _LEVEL],
        "Not converged": own.index[~own["converged"].astype(bool)],
        "Failed to fit": table.attrs.get("errors", ()),
    }
    notes = ["Percentages are the families' weights in the stacked average."]
    notes += [f"{what}: {', '.join(map(str, x))}." for what, x in flagged.items() if len(x)]
    if len(shown) < len(labels):
        notes.append(f"Showing the {len(shown)} of {len(labels):,} groups that move most.")
    return forest.grid.finish("Estimates under each family" + by_phrase(by), notes, forest.legend)


def _movement(table: pd.DataFrame, codes: np.ndarray) -> np.ndarray:
    """For each group, the widest range of a statistic's estimates, in widths of its intervals."""
    keys = [codes, table["statistic"].to_numpy()]
    estimates, widths = (
        x.groupby(keys) for x in (table["estimate"], table["upper"] - table["lower"])
    )
    return ((estimates.max() - estimates.min()) / widths.min()).groupby(level=0).max().to_numpy()


def _draw_priors(table: pd.DataFrame) -> Figure:
    shown = table.nlargest(MOST_NAMES, "prior") if len(table) > MOST_NAMES else table
    forest = Forest([str(name) for name in shown["quantity"]], 1, CI_PROB)
    panel, rows, legend = forest.grid.panels[0], np.arange(len(shown)), dict[str, Any]()
    for column, color, marker in (("likelihood", MODEL, "o"), ("prior", MISS, "D")):
        marks = panel.plot(shown[column], rows, marker, color=color, ms=4, clip_on=False)
        legend[f"To the {column}"] = marks[0]
    threshold = panel.axvline(_LEVEL, color=FAINT, linewidth=0.8, linestyle="--")
    legend[f"Above {_LEVEL}, the prior matters"] = threshold
    most = np.nanmax([_LEVEL, *shown["prior"], *shown["likelihood"]])
    Ruler().apply(panel, 0, 1.1 * most, forest.grid.inner)
    panel.set_xlabel("Sensitivity to power scaling", fontsize=NORMAL)
    note = f"Showing the {len(shown)} most sensitive of {len(table):,} quantities."
    return forest.grid.finish(
        "Sensitivity to the priors", [note * (len(shown) < len(table))], legend
    )
