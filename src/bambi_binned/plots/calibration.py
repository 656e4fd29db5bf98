"""The ranks of simulation-based calibration, against what chance allows."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import binom, poisson

from bambi_binned.estimates.arguments import interval_ends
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

    Parameters
    ----------
    result : pandas.DataFrame
        The table from `sbc`, or some of its rows.
    ci_prob : float
        Under a correct computation, the least probability that all the lines stay inside the band.
    max_panels : int
        With more quantities than this, the least uniform are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw a plot of one quantity.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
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
    excess = _less_uniform(result, ci_prob)
    notes = [
        f"{result['passed'].sum()} of {len(result)} quantities passed in "
        f"{len(first['ranks']):,} simulations.",
        f"Unconverged fits: {first['unconverged']}. Failed fits, left out: {first['failed']}.",
    ]
    shown = result.reset_index(drop=True)
    if len(shown) > max_panels:
        shown = shown.nsmallest(max_panels, "p_value")
        notes.append(f"Showing the {len(shown)} least uniform.")
    reach = 1.08 * excess[["lower", "upper", *shown.index]].abs().to_numpy().max()

    grid = Grid.of(len(shown), ax=ax)
    legend: Legend = {}
    x = excess.index
    for place, (number, row) in enumerate(shown.iterrows()):
        panel = grid.panels[place]
        band = panel.fill_between(x, excess["lower"], excess["upper"])
        band.set(color=GREY, alpha=0.6, linewidth=0)
        color = BLUE if row["passed"] else VERMILION
        (line,) = panel.plot(x, excess[number], color=color, lw=1.2)
        legend[f"{percent(ci_prob)} band, for all panels at once"] = band
        legend["Passed" if row["passed"] else "Not uniform"] = line
        panel.set(xlim=(0, 1), ylim=(-reach, reach))
        panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True))
        panel.tick_params(labelleft=grid.is_left(place), labelbottom=grid.is_bottom(place))
        grid.name(place, row["quantity"], p_value_text(row["p_value"]))
    grid.label("Rank of the true value among the draws", "Cumulative share, less uniform")
    return grid.finish("Simulation-based calibration", notes, legend)


def _less_uniform(result: pd.DataFrame, ci_prob: float) -> pd.DataFrame:
    """The share of ranks up to each point, less the uniform share.

    Returns:
        A column for each row of `result`, by position, and the ends `lower` and `upper` of a band
        that holds all of them with probability `ci_prob`. The index runs from 0 to 1.
    """
    interval_ends(ci_prob)
    simulations = len(result["ranks"].iloc[0])
    steps = int(result["draws"].iloc[0]) + 1
    counts = [np.bincount(np.add(ranks, 1), minlength=steps + 1) for ranks in result["ranks"]]
    uniform = np.arange(steps + 1) / steps
    table = pd.DataFrame(np.cumsum(counts, axis=1).T, index=uniform)
    probability = 1 - (1 - ci_prob) / len(result)
    table[["lower", "upper"]] = simultaneous_band(simulations, steps, probability).T
    return (table / simulations).sub(uniform, axis="index")


def simultaneous_band(count: int, steps: int, probability: float) -> np.ndarray:
    """Limits that the running count of uniform ranks keeps within, as [2, steps + 1].

    They are binomial intervals, at the narrowest level that gives this probability jointly
    (Säilynoja, Bürkner and Vehtari's method). ArviZ simulates that level, which is too coarse for
    the small tails of many panels.
    """
    shares = np.arange(steps + 1) / steps

    def band(tail: float) -> np.ndarray:
        return binom.ppf([[tail], [1 - tail]], count, shares).astype(int)

    small_enough = (1 - probability) / (2 * steps)
    too_large = 0.5
    for _ in range(14):
        tail = np.sqrt(small_enough * too_large)
        if _probability_inside(band(tail), count) >= probability:
            small_enough = tail
        else:
            too_large = tail
    return band(small_enough)


def _probability_inside(band: np.ndarray, count: int) -> float:
    """Uniform counts are independent Poisson ones, given their total."""
    lower, upper = band
    largest_step = (upper[1:] - lower[:-1]).max()
    arrivals = poisson.pmf(np.arange(largest_step + 1), count / (len(lower) - 1))
    chances = np.ones(1)
    for start, low, high in zip(lower, lower[1:], upper[1:], strict=False):
        chances = np.convolve(chances, arrivals)[low - start : high - start + 1]
    return chances[0] / poisson.pmf(count, count)
