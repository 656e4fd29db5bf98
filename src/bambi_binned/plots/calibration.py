"""The ranks of simulation-based calibration, against what chance allows."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.stats import binom, poisson

from bambi_binned.estimates.arguments import interval_ends
from bambi_binned.plots.figure import (
    MISS,
    MODEL,
    OBSERVED,
    Grid,
    check_panels,
    p_value_text,
    percent,
    require_columns,
)

_COLUMNS = ("quantity", "p_value", "passed", "unconverged", "failed", "draws", "ranks")


def plot_sbc(result: pd.DataFrame, *, ci_prob: float = 0.95, max_panels: int = 20) -> Figure:
    """Draw how far each quantity's ranks are from uniform, with a simultaneous band.

    Each line is the share of ranks up to a point, less the uniform share. A hill means that the
    posterior lies too high and a valley too low. A hill and then a valley mean that it is too
    narrow, and the reverse too wide.

    Args:
        result: The table from `sbc`, or some of its rows.
        ci_prob: Under a correct computation, the least probability that all the lines together
            stay inside the band from end to end.
        max_panels: With more quantities than this, the least uniform are drawn.
    """
    require_columns(result, _COLUMNS, "plot_sbc takes the table that bb.sbc(model) returns.")
    interval_ends(ci_prob)
    check_panels(max_panels, "max_panels")
    if not isinstance(ranks := result["ranks"].iloc[0], tuple | list | np.ndarray):
        raise ValueError("Each row of `ranks` must hold all its ranks. Pass what bb.sbc returned.")
    shown = result.nsmallest(max_panels, "p_value") if len(result) > max_panels else result
    first, count = result.iloc[0], len(ranks)
    steps = int(first["draws"]) + 1
    x = np.arange(steps + 1) / steps
    band = simultaneous_band(count, steps, 1 - (1 - ci_prob) / len(result)) / count - x
    lines = [
        np.bincount(np.add(own, 1), minlength=steps + 1).cumsum() / count - x
        for own in shown["ranks"]
    ]
    reach = 1.08 * max(np.abs(band).max(), np.abs(lines).max())

    grid, legend = Grid.of(len(shown)), dict[str, Any]()
    for place, (panel, row) in enumerate(zip(grid.panels, shown.to_dict("records"), strict=True)):
        shade = panel.fill_between(x, *band, color=OBSERVED, alpha=0.6, linewidth=0)
        (line,) = panel.plot(x, lines[place], color=MODEL if row["passed"] else MISS, lw=1.2)
        legend[f"{percent(ci_prob)} band, for all panels at once"] = shade
        legend["Passed" if row["passed"] else "Not uniform"] = line
        panel.set(xlim=(0, 1), ylim=(-reach, reach))
        panel.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        panel.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], symmetric=True))
        panel.tick_params(labelleft=grid.is_left(place), labelbottom=grid.is_bottom(place))
        grid.name(place, row["quantity"], p_value_text(row["p_value"]))
    grid.label("Rank of the true value among the draws", "Cumulative share, less uniform")
    notes = [
        f"{result['passed'].sum()} of {len(result)} quantities passed in {count:,} simulations.",
        f"Unconverged fits: {first['unconverged']}. Failed fits, left out: {first['failed']}.",
        f"Showing the {len(shown)} least uniform." * (len(shown) < len(result)),
    ]
    return grid.finish("Simulation-based calibration", notes, legend)


def simultaneous_band(count: int, steps: int, probability: float) -> np.ndarray:
    """Limits that the running count of uniform ranks keeps within, as [2, steps + 1].

    They are binomial intervals, at the narrowest level that gives this probability jointly
    (Säilynoja, Bürkner and Vehtari's method). ArviZ simulates that level, which is too coarse for
    the small tails of many panels.
    """
    shares = np.arange(steps + 1) / steps

    def band(tail: float) -> np.ndarray:
        return binom.ppf([[tail], [1 - tail]], count, shares).astype(int)

    wide, narrow = (1 - probability) / (2 * steps), 0.5
    for _ in range(14):
        tail = np.sqrt(wide * narrow)
        wide, narrow = (tail, narrow) if _inside(band(tail)) >= probability else (wide, tail)
    return band(wide)


def _inside(band: np.ndarray) -> float:
    """Uniform counts are independent Poisson ones, given their total."""
    count, steps = band[0, -1], band.shape[1] - 1
    arrivals = poisson.pmf(np.arange((band[1, 1:] - band[0, :-1]).max() + 1), count / steps)
    chances, start = np.ones(1), 0
    for low, high in band.T[1:]:
        chances, start = np.convolve(chances, arrivals)[low - start : high - start + 1], low
    return chances[0] / poisson.pmf(count, count)
