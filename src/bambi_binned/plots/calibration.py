"""The ranks of simulation-based calibration, against what chance allows."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bambi_binned.checks.rank_band import rank_departures
from bambi_binned.plots.figure import BLUE, GREY, VERMILION, Grid, Legend, check_panels
from bambi_binned.plots.tables import require_columns
from bambi_binned.plots.text import p_value_text, percent

_COLUMNS = ("quantity", "p_value", "passed", "unconverged", "failed", "draws", "ranks")


def plot_sbc(
    result: pd.DataFrame, *, ci_prob: float = 0.95, max_panels: int = 20, ax: Axes | None = None
) -> Figure:
    """Draw how far each quantity's ranks are from uniform, with a simultaneous band.

    Each line is the share of ranks up to a point, less the uniform share. A hill means that the
    posterior lies too high and a valley too low. A hill and then a valley mean that it is too
    narrow, and the reverse too wide.

    Args:
        result: The table from `sbc`, or some of its rows.
        ci_prob: Under a correct computation, the least probability that all the lines together
            stay inside the band from end to end.
        max_panels: With more quantities than this, the least uniform are drawn.
        ax: Where to draw a plot of one quantity.

    Examples:
        >>> import bambi as bmb, pandas as pd, bambi_binned as bb
        >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
        >>> family = bb.Binned(rows["pay"], "lognormal")
        >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=family)
        >>> figure = bb.plot_sbc(bb.sbc(model, simulations=10, progressbar=False))
    """
    require_columns(result, _COLUMNS, "plot_sbc takes the table that bb.sbc(model) returns.")
    check_panels(max_panels, "max_panels")
    first = result.iloc[0]
    if not isinstance(first["ranks"], tuple | list | np.ndarray):
        raise ValueError("Each row of `ranks` must hold all its ranks. Pass what bb.sbc returned.")
    departures = rank_departures(result, ci_prob)
    notes = [
        f"{result['passed'].sum()} of {len(result)} quantities passed in "
        f"{len(first['ranks']):,} simulations.",
        f"Unconverged fits: {first['unconverged']}. Failed fits, left out: {first['failed']}.",
    ]
    shown = result.reset_index(drop=True)
    if len(shown) > max_panels:
        shown = shown.nsmallest(max_panels, "p_value")
        notes.append(f"Showing the {len(shown)} least uniform.")
    reach = 1.08 * departures[["lower", "upper", *shown.index]].abs().to_numpy().max()

    grid = Grid.of(len(shown), ax=ax)
    legend: Legend = {}
    x = departures.index
    for place, (number, row) in enumerate(shown.iterrows()):
        panel = grid.panels[place]
        band = panel.fill_between(x, departures["lower"], departures["upper"])
        band.set(color=GREY, alpha=0.6, linewidth=0)
        color = BLUE if row["passed"] else VERMILION
        (line,) = panel.plot(x, departures[number], color=color, lw=1.2)
        legend[f"{percent(ci_prob)} band, for all panels at once"] = band
        legend["Passed" if row["passed"] else "Not uniform"] = line
        panel.set(xlim=(0, 1), ylim=(-reach, reach))
        panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True))
        panel.tick_params(labelleft=grid.is_left(place), labelbottom=grid.is_bottom(place))
        grid.name(place, row["quantity"], p_value_text(row["p_value"]))
    grid.label("Rank of the true value among the draws", "Cumulative share, less uniform")
    return grid.finish("Simulation-based calibration", notes, legend)
