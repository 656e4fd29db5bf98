"""The fitted distribution of the hidden quantity, drawn over the answers."""

from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bambi_binned.api import read_spec
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.estimand import COMPONENT
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.observed import observed_cdf, observed_histogram
from bambi_binned.estimates.summary import Of
from bambi_binned.plots.figure import (
    COMPONENTS,
    GRID,
    MODEL,
    OBSERVED,
    Grid,
    bars,
    by_phrase,
    percent,
)
from bambi_binned.plots.scene import Scene
from bambi_binned.scales import TIME_UNITS
from bambi_binned.spec.response import Response


def plot_cdf(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    *,
    of: Of = "population",
    known_mean: Any = None,
    data: pd.DataFrame | None = None,
    weights: Any = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Any = None,
    max_groups: int = 12,
) -> Figure:
    """Draw the fitted cumulative distribution over the observed share up to each bin edge.

    The points are all that the answers say. Between them, and beyond the outermost, the curve
    rests on the latent family. The band is the uncertainty of the curve, so points from a small
    group can lie outside it by chance: `plot_ppc` is the test. Other arguments are those of
    `summarize`.

    Args:
        max_groups: With more groups than this, the largest are drawn.
    """
    whose = {"of": of, "known_mean": known_mean, "data": data, "weights": weights}
    scene = Scene.of(
        read_spec(model), idata, by, max_groups, **whose, draws=draws, random_seed=random_seed
    )
    grid, legend = Grid.of(len(scene.names)), dict[str, Any]()
    for panel, curve in zip(grid.panels, scene.curves("cdf", ci_prob), strict=True):
        legend |= _draw_curve(panel, curve, ci_prob, steps=scene.ruler.whole)
        panel.set_ylim(0, 1.02)
        panel.set_yticks(np.linspace(0, 1, 5), [percent(x) for x in np.linspace(0, 1, 5)])
        panel.grid(axis="y", color=GRID, linewidth=0.6)
    for panel, seen in zip(grid.panels, scene.observed(observed_cdf), strict=False):
        value, least, most = seen[["value", "least", "most"]].to_numpy(float).T
        ink = panel.xaxis.label.get_color()
        known, size = np.isclose(least, most), 4 if len(seen) < 20 else 2.5
        if known.any():
            legend["Observed"] = panel.plot(value[known], most[known], "o", color=ink, ms=size)[0]
        if (vague := least + 1e-8 < most).any():
            lines = panel.vlines(value[vague], least[vague], most[vague], ink, linewidth=1)
            legend["Range that the answers allow"] = lines
    return _finish(scene, grid, "Cumulative distribution", "Share at or below", legend)


def plot_density(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    *,
    of: Of = "population",
    known_mean: Any = None,
    data: pd.DataFrame | None = None,
    weights: Any = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Any = None,
    max_groups: int = 12,
) -> Figure:
    """Draw the fitted density, and a mixture's components, over the histogram of the answers.

    Area is share, on the axis as it is drawn, so a wide bin has a low bar. An open-ended bin has
    no width of its own: its bar is hatched and spread to the side of the plot. Other arguments are
    those of `summarize`.

    Args:
        max_groups: With more groups than this, the largest are drawn.
    """
    whose = {"of": of, "known_mean": known_mean, "data": data, "weights": weights}
    scene = Scene.of(
        read_spec(model), idata, by, max_groups, **whose, draws=draws, random_seed=random_seed
    )
    grid, legend = Grid.of(len(scene.names)), dict[str, Any]()
    kind, top = "axis_density" if scene.ruler.kind == "log" else "density", 0.0
    for panel, curve in zip(grid.panels, scene.curves(kind, ci_prob), strict=True):
        if scene.ruler.kind == "log1p":
            width = np.log((curve["value"] + 1.5) / (curve["value"] + 0.5))
            curve = curve.assign(**{x: curve[x] / width for x in ("estimate", "lower", "upper")})
        legend |= _draw_curve(panel, curve, ci_prob)
        # A density can be infinite at an end of its range.
        peak = curve["estimate"].iloc[1:-1].max()
        top = np.nanmax([top, peak, min(curve["upper"].max(), 1.5 * peak)])
    if scene.response.law.components > 1:
        for panel, parts in zip(grid.panels, scene.curves(kind, ci_prob, True), strict=True):
            for color, (number, part) in zip(COMPONENTS, parts.groupby(COMPONENT), strict=False):
                lines = panel.plot(part["value"], part["estimate"], "--", color=color, lw=1.3)
                legend[f"Component {number}"] = lines[0]
    for panel, seen in zip(grid.panels, scene.observed(observed_histogram), strict=False):
        tallest, marks = _draw_histogram(panel, seen, scene)
        top, legend = max(top, tallest), marks | legend
    for panel in grid.panels:
        panel.set(ylim=(0, 1.05 * top or 1.0), yticks=[])
    note = "Answers of exactly zero are left out." * scene.response.law.has_zero
    return _finish(scene, grid, "Distribution", "Density (area is share)", legend, note)


def _draw_curve(
    panel: Axes, curve: pd.DataFrame, ci_prob: float, steps: bool = False
) -> dict[str, Any]:
    x, style = curve["value"], "steps-post" if steps else "default"
    band = panel.fill_between(x, curve["lower"], curve["upper"], step="post" if steps else None)
    band.set(color=MODEL, alpha=0.25, linewidth=0)
    (line,) = panel.plot(x, curve["estimate"], color=MODEL, linewidth=1.5, drawstyle=style)
    return {f"Fitted, with {percent(ci_prob)} interval": (band, line)}


def _draw_histogram(panel: Axes, seen: pd.DataFrame, scene: Scene) -> tuple[float, dict[str, Any]]:
    """Gives the height of the tallest bar, and the entries for the legend."""
    left, right, share = seen[["left", "right", "share"]].to_numpy(float).T
    is_low, is_high = (np.isinf(scene.ruler.forward(end)) for end in (left, right))
    left, right = np.where(is_low, scene.low, left), np.where(is_high, scene.high, right)
    width = scene.ruler.forward(right) - scene.ruler.forward(left)
    drawn, is_open, legend = (width > 0) & (share > 0), is_low | is_high, {}
    height = np.divide(share, width, out=np.zeros_like(share), where=drawn)
    styles: dict[str, Any] = {
        "Observed": (~is_open, {"facecolor": OBSERVED, "edgecolor": "white"}),
        "Open-ended bin": (is_open, {"facecolor": "none", "edgecolor": OBSERVED, "hatch": "////"}),
    }
    for label, (own, style) in styles.items():
        if (own := own & drawn).any():
            shapes = bars(panel, left[own], right[own], height[own])
            shapes.set(**style, linewidth=0.6, zorder=0.8)
            legend[label] = shapes
    return height.max(initial=0), legend


def _quantity(response: Response) -> str:
    """The name of the response's column, unless it says nothing of what was measured."""
    if response.name.lower() not in ("bin", "bins", "answer", "value", "label", "n", "count"):
        return response.name
    if response.law.latent.is_count:
        return "Count"
    return "Time" if response.unit in TIME_UNITS else "Value"


def _finish(
    scene: Scene, grid: Grid, title: str, y: str, legend: dict[str, Any], note: str = ""
) -> Figure:
    for place, panel in enumerate(grid.panels):
        scene.ruler.apply(panel, scene.low, scene.high, grid.inner)
        panel.tick_params(labelleft=grid.is_left(place), labelbottom=grid.is_bottom(place))
        if scene.by:
            grid.name(place, scene.names[place])
    law = scene.response.law
    grid.label(scene.ruler.title(_quantity(scene.response)), y)
    family = law.latent.name + f", {law.components} components" * (law.components > 1)
    notes = [f"Latent family: {family}.", scene.note, note]
    return grid.finish(title + by_phrase(scene.by), notes, legend)
