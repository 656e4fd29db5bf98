"""Estimates with their intervals, one to a line."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from bambi_binned.plots.figure import (
    FAINT,
    MODEL,
    NORMAL,
    SMALL,
    Grid,
    percent,
    text_width,
    wrapped,
)
from bambi_binned.plots.ticks import Ruler

MOST_NAMES = 60
_LINE, _WIDEST_NAME = 0.19, 2.6
_WIDE = 30
"""Values that span this ratio get a logarithmic axis, where the family does not decide."""


class Forest:
    """Panels that all have a line for each of the same names, from the top down."""

    def __init__(self, names: list[str], panels: int, ci_prob: float, titled: bool = False) -> None:
        count, self.is_dense = len(names), len(names) > MOST_NAMES
        named = np.linspace(0, count - 1, 25 if self.is_dense else count).round().astype(int)
        texts = [wrapped(names[i], _WIDEST_NAME) for i in named]
        height = max(1.0, 0.5 + _LINE * len(named) * (1.25 if count <= 12 else 1)) + 0.2 * titled
        self.grid = Grid(panels, 2.1, height, margin=max(map(text_width, texts)) + 0.1)
        key = Line2D([], [], color=MODEL, marker="o", ms=4)
        self.legend: dict[str, Any] = {f"Estimate, with {percent(ci_prob)} interval": key}
        room = max(0.7, count / 80)
        for place, panel in enumerate(self.grid.panels):
            panel.set_ylim(count - 1 + room, -room)
            panel.set_yticks([])
            if self.grid.is_left(place):
                panel.set_yticks(named, texts)
            panel.tick_params(axis="y", length=2.5 * self.is_dense)

    def draw_statistic(
        self,
        place: int,
        statistic: str,
        table: pd.DataFrame,
        unit: str | None,
        is_log: bool | None = None,
    ) -> None:
        """Draw rows of `summarize`."""
        values = table[["estimate", "lower", "upper"]].to_numpy(float).T
        if statistic == "share" or statistic.startswith("above "):
            ruler, values = Ruler(unit="%"), 100 * values
        elif statistic in ("gini", "theil"):
            ruler = Ruler()
        else:
            finite = values[np.isfinite(values)]
            least, most = finite.min(initial=np.inf), finite.max(initial=0)
            is_log = most > _WIDE * least if is_log is None else is_log
            ruler = Ruler("log" if is_log and least > 0 else "linear", unit)
        title = statistic_title(statistic, unit)
        self.draw(place, values, ruler, title, table["extrapolated"].to_numpy() > 0.5)

    def draw(
        self,
        place: int,
        values: np.ndarray,
        ruler: Ruler,
        title: str,
        hollow: Any = False,
        color: str = MODEL,
    ) -> None:
        """`values` are the estimates, lower ends and upper ends, along axis 0."""
        panel, (low, high) = self.grid.panels[place], _limits(values, ruler)
        ruler.apply(panel, low, high, self.grid.inner)
        title = wrapped(ruler.title(title), self.grid.inner, 2, NORMAL)
        panel.set_xlabel(title, fontsize=NORMAL)
        if not np.isfinite(values).any():
            panel.set_xticks([])
        (estimate, lower, upper), y = values, np.arange(values.shape[1])
        size = float(np.clip(400 / len(y), 1.2, 3)) if self.is_dense else 4.5
        left, right = np.clip(values[1:], low, high)
        lines = panel.hlines(y, left, right, color, linewidth=size / 3.3)
        lines.set_alpha(min(1.0, max(0.15, 60 / len(y))))

        shown = np.isfinite(estimate)
        marks: list[tuple[np.ndarray, Any, str, str | None]] = [
            (shown & ~np.asarray(hollow), estimate, "o", None),
            (shown & hollow, estimate, "o", "Rests mostly on the tail past the last edge"),
            (lower < low, low, "<", "Runs off the axis"),
            (upper > high, high, ">", "Runs off the axis"),
        ]
        for own, x, marker, meaning in marks:
            if own.any():
                (points,) = panel.plot(np.broadcast_to(x, y.shape)[own], y[own], marker)
                face = "white" if meaning and marker == "o" else color
                points.set(color=color, mfc=face, ms=size, mew=size / 5, clip_on=False)
                points.set_in_layout(False)
                self.legend |= {meaning: points} if meaning else {}
        if self.is_dense and not shown.all():
            self.grid.name(place, f"{(~shown).sum():,} have no finite estimate")
            return
        for row in y[~shown]:
            text = "undefined" if np.isnan(estimate[row]) else "infinite"
            note = panel.text(0.95, row, text, transform=panel.get_yaxis_transform(), ha="right")
            note.set(va="center", size=SMALL, color=FAINT, bbox={"fc": "white", "lw": 0, "pad": 1})


def statistic_title(statistic: str, unit: str | None) -> str:
    if statistic.startswith("above "):
        return f"Share above {Ruler(unit=unit).exact(float(statistic.removeprefix('above ')))}"
    if statistic.startswith("q"):
        return f"{statistic[1:]}% quantile"
    named = {"sd": "Standard deviation", "gini": "Gini coefficient", "theil": "Theil index"}
    return named.get(statistic, statistic.capitalize())


def _limits(values: np.ndarray, ruler: Ruler) -> tuple[float, float]:
    """Every estimate, and every interval that would not squeeze the others."""
    places = ruler.forward(values)
    finite = places[np.isfinite(places)]
    if not len(finite):
        return 1.0, 2.0
    low, high = finite.min(), finite.max()
    if (bounded := np.isfinite(places).all(axis=0)).any():
        points, widths = places[0, np.isfinite(places[0])], np.ptp(places[:, bounded], axis=0)
        reach = 5 * (np.ptp(points) + np.quantile(widths, 0.5, method="lower")) or np.inf
        low, high = max(low, points.min() - reach), min(high, points.max() + reach)
    margin = 0.06 * (high - low) or (0.1 if ruler.kind == "log" else 0.1 * abs(high) or 1.0)
    return ruler.backward(low - margin), ruler.backward(high + margin)
