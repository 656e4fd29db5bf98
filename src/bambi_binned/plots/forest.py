"""Estimates with their intervals, one to a line."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.plots.figure import BLUE, DARK_GREY, LINE, Grid, Legend, UsersAxes, legend_key
from bambi_binned.plots.tables import meaning_of, statistic_axis, statistic_title
from bambi_binned.plots.text import NORMAL, SMALL, text_width, wrapped
from bambi_binned.plots.ticks import ValueAxis

MOST_NAMES = 60

_WIDEST_NAME = 2.6
"""In inches."""


class ForestPlot:
    """Panels that all have a line for each of the same names, from the top down."""

    def __init__(
        self,
        names: list[str],
        panels: int,
        interval: str = "interval",
        titled: bool = False,
        ax: Axes | None = None,
        each: int = 1,
    ) -> None:
        """A line has room for `each` intervals."""
        count = len(names)
        self.is_dense = count > MOST_NAMES
        named = np.linspace(0, count - 1, 25 if self.is_dense else count).round().astype(int)
        texts = [wrapped(names[line], _WIDEST_NAME) for line in named]
        spacing = max(1.25 if count <= 12 else 1.0, 0.8 * each) * LINE
        height = max(1.0, 0.5 + spacing * len(named)) + (0.2 if titled else 0)
        margin = max(map(text_width, texts)) + 0.1
        self.grid = Grid(panels, 2.1, height, margin) if ax is None else UsersAxes(ax, panels)
        self.legend: Legend = {f"Estimate, with {interval}": legend_key(BLUE)}
        padding = max(0.7, count / 80)
        for place, panel in enumerate(self.grid.panels):
            panel.set_ylim(count - 1 + padding, -padding)
            panel.set_yticks([])
            if self.grid.is_left(place):
                panel.set_yticks(named, texts)
            panel.tick_params(axis="y", length=2.5 if self.is_dense else 0)

    def draw_statistic(
        self, place: int, statistic: str, rows: pd.DataFrame, color: str | np.ndarray = BLUE
    ) -> None:
        """Draw rows of `summarize` or `contrast`, each on the line that its index gives."""
        axis, factor = statistic_axis(statistic, rows)
        scaled = rows.assign(**{name: factor * rows[name] for name in COLUMNS})
        title = statistic_title(statistic, rows.attrs)
        if "prob_greater" not in rows:
            as_expected = 1.0 if meaning_of(statistic, rows.attrs) == "smr" else None
            self.draw(place, scaled, axis, title, color, equal=as_expected)
            return
        kind = rows.attrs.get("kind") or _likely_kind(rows)
        if kind == "difference":
            self.draw(place, scaled, ValueAxis(unit=axis.unit), f"{title}, {kind}", color, equal=0)
        elif kind == "ratio":
            axis = ValueAxis("linear" if (rows["lower"] <= 0).any() else "log")
            self.draw(place, rows, axis, f"{title}, {kind}", color, equal=1)
        else:
            self.draw(place, rows, ValueAxis(), f"{title}, compared", color)

    def add_column(self, texts: pd.Series) -> None:
        """Write each text at the right of the line that its index gives."""
        for place, panel in enumerate(self.grid.panels):
            if self.grid.is_left(place + 1) or panel is self.grid.panels[-1]:
                column = panel.secondary_yaxis("right")
                column.set_yticks(texts.index, texts, size=SMALL, color=DARK_GREY)
                column.tick_params(length=0)
                column.spines["right"].set_visible(False)

    def draw(
        self,
        place: int,
        rows: pd.DataFrame,
        axis: ValueAxis,
        title: str,
        color: str | np.ndarray = BLUE,
        equal: float | None = None,
    ) -> None:
        """Draw each row's `estimate`, `lower` and `upper` on the line that its index gives.

        For comparisons, `equal` is the value at which there is no gap.
        """
        panel = self.grid.panels[place]
        values = rows[list(COLUMNS)].to_numpy(float).T
        estimate, lower, upper = values
        y = rows.index.to_numpy()
        low, high = axis_limits(values, axis)
        if equal is not None:
            low, high = axis_limits(np.column_stack([values, [equal] * len(values)]), axis)
            panel.axvline(equal, color=DARK_GREY, linewidth=0.8, zorder=1)
        axis.apply(panel, low, high, self.grid.axis_width)
        title = wrapped(axis.title(title), self.grid.axis_width, lines=2, size=NORMAL)
        panel.set_xlabel(title, fontsize=NORMAL)
        if not np.isfinite(values).any():
            panel.set_xticks([])

        size = float(np.clip(400 / len(y), 1.2, 3)) if self.is_dense else 4.5
        colors = np.broadcast_to(color, y.shape)
        lines = panel.hlines(y, lower.clip(low, high), upper.clip(low, high), list(colors))
        lines.set(linewidth=size / 3.3, alpha=np.clip(60 / len(y), 0.15, 1.0))

        def mark(
            chosen: np.ndarray,
            x: np.ndarray | float,
            marker: str,
            meaning: str = "",
            face: str = "",
        ) -> None:
            for own in np.unique(colors[chosen]):
                drawn = chosen & (colors == own)
                (points,) = panel.plot(np.broadcast_to(x, y.shape)[drawn], y[drawn], marker)
                points.set(color=own, mfc=face or own, ms=size, mew=size / 5)
                points.set(clip_on=False, in_layout=False)
                if meaning:
                    self.legend[meaning] = points

        finite = np.isfinite(estimate)
        in_tail = np.asarray(rows.get("extrapolated", 0.0)) > 0.5
        mark(finite & ~in_tail, estimate, "o")
        mark(finite & in_tail, estimate, "o", "Rests mostly on the tails past the edges", "white")
        mark(lower < low, low, "<", "Runs off the axis")
        mark(upper > high, high, ">", "Runs off the axis")
        self._note_missing(place, y[~finite], estimate[~finite])

    def _note_missing(self, place: int, lines: np.ndarray, estimates: np.ndarray) -> None:
        if self.is_dense and len(lines):
            self.grid.name(place, f"{len(lines):,} have no finite estimate")
            return
        panel = self.grid.panels[place]
        for line, estimate in zip(lines, estimates, strict=True):
            text = "undefined" if np.isnan(estimate) else "infinite"
            note = panel.text(0.95, line, text, transform=panel.get_yaxis_transform(), ha="right")
            note.set(va="center", size=SMALL, color=DARK_GREY)
            note.set_bbox({"fc": "white", "lw": 0, "pad": 1})


def _likely_kind(rows: pd.DataFrame) -> str | None:
    """A table that was saved and read again no longer says. Clear rises could be either kind."""
    if not (rows["lower"] > 0).all():
        return "difference"
    return "ratio" if (rows["prob_greater"] < 0.75).any() else None


def axis_limits(values: np.ndarray, axis: ValueAxis) -> tuple[float, float]:
    """Room for every estimate, and for every interval that would not squeeze the others.

    `values` are the estimates, the lower ends and the upper ends, along axis 0.
    """
    positions = axis.forward(values)
    is_finite = np.isfinite(positions)
    if not is_finite.any():
        return 1.0, 2.0
    low = positions[is_finite].min()
    high = positions[is_finite].max()
    if (bounded := is_finite.all(axis=0)).any():
        estimates = positions[0, is_finite[0]]
        usual_width = np.quantile(np.ptp(positions[:, bounded], axis=0), 0.5, method="lower")
        reach = 5 * (np.ptp(estimates) + usual_width) or np.inf
        low = max(low, estimates.min() - reach)
        high = min(high, estimates.max() + reach)
    margin = 0.06 * (high - low)
    if not margin:
        margin = 0.1 if axis.kind == "log" else 0.1 * abs(high) or 1.0
    return axis.backward(low - margin), axis.backward(high + margin)
