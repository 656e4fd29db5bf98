"""Axes in the user's units, with round ticks that never run into each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import Formatter, Locator, MaxNLocator, NullLocator

from bambi_binned.plots.figure import LIGHT_GREY
from bambi_binned.plots.text import SMALL, text_width, wrapped
from bambi_binned.scales import TIME_UNITS, format_value

_ROUND = (1, 2, 5, 3, 1.5, 7)
_ROUND_TIMES = (
    {"hour": [1], "minute": [1], "day": [1], "second": [1], "year": [1, 10, 100, 1000]},
    {"millisecond": [1, 10, 100], "day": [30, 7], "minute": [5, 15], "hour": [6], "second": [10]},
    {"day": [90, 3], "year": [3, 30], "second": [3], "millisecond": [3, 30, 300]},
    {"minute": [30, 2], "hour": [2, 12], "second": [30], "day": [14, 180], "year": [5, 50]},
    {"minute": [10, 3, 20, 45], "hour": [3, 4, 8], "second": [5, 2, 20], "day": [2, 60, 5]},
    {"year": [2, 20]},
)
"""The roundest first."""

_FIRST_YEAR = 1700
_LAST_YEAR = 2200
_NARROW = 4
"""A logarithmic axis that spans a smaller ratio than this has evenly stepped ticks."""


@dataclass(frozen=True)
class ValueAxis:
    """An axis in a unit. "log1p" is for counts, which start at zero; `whole` ticks only those."""

    kind: Literal["linear", "log", "log1p"] = "linear"
    unit: str | None = None
    whole: bool = False

    def forward(self, value: Any) -> Any:
        """The position of a number or of an array."""
        if self.kind == "linear":
            return value
        with np.errstate(divide="ignore"):
            if self.kind == "log1p":
                return np.log1p(np.maximum(value, -1.0))
            return np.log(np.maximum(value, 0.0))

    def backward(self, position: Any) -> Any:
        if self.kind == "linear":
            return position
        return np.expm1(position) if self.kind == "log1p" else np.exp(position)

    def apply(
        self, panel: Axes, low: float, high: float, inches: float, vertical: bool = False
    ) -> None:
        """Make this the panel's axis from `low` to `high`, with ticks that fit in `inches`."""
        axis = panel.yaxis if vertical else panel.xaxis
        set_scale = panel.set_yscale if vertical else panel.set_xscale
        set_limits = panel.set_ylim if vertical else panel.set_xlim
        if self.kind == "log":
            set_scale("log")
        elif self.kind == "log1p":
            set_scale("function", functions=(self.forward, self.backward))
        set_limits(low, high)
        axis.set_major_locator(_RoundTicks(self, inches / panel.figure.figure.get_figwidth()))
        axis.set_major_formatter(_UnitLabels(self))
        axis.set_minor_locator(NullLocator())
        axis.grid(color=LIGHT_GREY, linewidth=0.6)

    def title(self, name: str) -> str:
        """The name, with the unit unless the ticks show it."""
        details = []
        if self.unit and format_value(1, self.unit) == "1":
            details.append(self.unit)
        if self.kind != "linear":
            details.append("log scale")
        return f"{name} ({', '.join(details)})" if details else name

    def ticks(self, low: float, high: float, inches: float) -> list[float]:
        if not self._is_stepped(low, high):
            return self._spaced(self._round_values(low, high), low, high, inches)
        _, size = self._step_unit(low, high)
        fitting = []
        for steps, most in product(([1, 2, 5], [1, 3, 4]), range(9, 1, -1)):
            locator = MaxNLocator(most, steps=steps, integer=self.whole, min_n_ticks=1)
            even = size * np.asarray(locator.tick_values(low / size, high / size))
            values = even[(low <= even) & (even <= high)].tolist()
            if len(self._spaced(values, low, high, inches)) == len(values):
                fitting.append(values)
                if len(values) >= 3:
                    break
        return max(fitting, key=len, default=[])

    def labels(self, values: Sequence[float], low: float, high: float) -> list[str]:
        if self.unit in TIME_UNITS and self._is_stepped(low, high):
            name, size = self._step_unit(low, high)
            return [f"{x / size:,.10g} {format_value(1, name).split()[1]}" for x in values]
        if self.unit is None and _FIRST_YEAR < low < high < _LAST_YEAR:
            return [f"{x:.10g}" for x in values]
        short = [format_value(x, self.unit) for x in values]
        is_rounded = self._is_stepped(low, high) and not all(map(_is_short, values))
        if is_rounded or len(set(short)) < len(short):
            return [self._in_full(x) for x in values]
        return short

    def exact(self, value: float) -> str:
        return format_value(value, self.unit) if _is_short(value) else self._in_full(value)

    def _in_full(self, value: float) -> str:
        return format_value(1, self.unit).replace("1", f"{value:,.12g}", 1)

    def _is_stepped(self, low: float, high: float) -> bool:
        return self.kind == "linear" or self.forward(high) - self.forward(low) < math.log(_NARROW)

    def _step_unit(self, low: float, high: float) -> tuple[str | None, float]:
        """The one unit in which even steps are counted, and its size in the axis's."""
        if self.unit not in TIME_UNITS:
            return self.unit, 1.0
        seconds = max(abs(low), abs(high)) * TIME_UNITS[self.unit]
        names = [name for name in TIME_UNITS if name not in ("week", "month") or name == self.unit]
        name = next((x for x in reversed(names) if seconds >= 3 * TIME_UNITS[x]), names[0])
        if 1 <= seconds / TIME_UNITS[self.unit] <= 200:
            name = self.unit
        return name, TIME_UNITS[name] / TIME_UNITS[self.unit]

    def _round_values(self, low: float, high: float) -> list[float]:
        if self.unit in TIME_UNITS:
            times = [
                count * TIME_UNITS[name] / TIME_UNITS[self.unit]
                for tier in _ROUND_TIMES
                for name, counts in tier.items()
                for count in counts
            ]
            if sum(low <= x <= high for x in times) > 2:
                return times
        first = 0 if self.kind == "log1p" else math.floor(math.log10(low))
        powers = range(first, math.ceil(math.log10(high)) + 1)
        values = [digit * 10.0**power for digit in _ROUND for power in powers]
        return [0.0, *(x for x in values if x % 1 == 0)] if self.kind == "log1p" else values

    def _spaced(self, values: list[float], low: float, high: float, inches: float) -> list[float]:
        """As many of the values as have room for their labels, the earlier ones first."""
        values = [x for x in values if low <= x <= high]
        gap = max(map(text_width, self.labels(values, low, high)), default=0) + 0.12
        gap = max(gap, inches / 8) / inches * (self.forward(high) - self.forward(low))
        kept: list[float] = []
        for value in values:
            if all(abs(self.forward(value) - self.forward(other)) >= gap for other in kept):
                kept.append(value)
        return sorted(kept)


def _is_short(value: float) -> bool:
    """Whether the three digits of `format_value` are enough."""
    return math.isclose(value, float(f"{value:.3g}"), rel_tol=1e-12)


class _RoundTicks(Locator):
    """It goes by the panel's planned share of the page, so that the layout cannot change it."""

    def __init__(self, value_axis: ValueAxis, share: float) -> None:
        self.value_axis = value_axis
        self.share = share

    def __call__(self) -> Sequence[float]:
        axis = cast(Axis, self.axis)
        low, high = sorted(axis.get_view_interval())
        return self.value_axis.ticks(low, high, self.share * axis.figure.figure.get_figwidth())


class _UnitLabels(Formatter):
    def __init__(self, value_axis: ValueAxis) -> None:
        self.value_axis = value_axis

    def __call__(self, x: float, pos: int | None = None) -> str:
        return format_value(x, self.value_axis.unit)

    def format_ticks(self, values: list[float]) -> list[str]:
        axis = cast(Axis, self.axis)
        return self.value_axis.labels(values, *sorted(axis.get_view_interval()))


def label_bins(panel: Axes, labels: Sequence[str], inches: float) -> float:
    """Put labels under positions 0, 1, ...: level if they fit, else slanted. Gives their height."""
    room = inches / len(labels)
    line = 1.25 * SMALL / 72
    level = [wrapped(label, 0.87 * room, lines=3) for label in labels]
    if room > 0.2 and all(a.split() == b.split() for a, b in zip(level, labels, strict=True)):
        panel.set_xticks(range(len(labels)), level)
        return line * max(text.count("\n") + 1 for text in level)
    step = math.ceil(1.45 * line / room)
    texts = [wrapped(label, 2.5, lines=2 if room > 3 * line else 1) for label in labels[::step]]
    longest = max(map(text_width, texts))
    # Slanted text reaches to the left, where a narrow panel has no room for it.
    angle = 45 if longest < max(0.9, inches / 3) else 90
    ticks = range(0, len(labels), step)
    panel.set_xticks(ticks, texts, rotation=angle, ha="right", va="center", rotation_mode="anchor")
    return longest * math.sin(math.radians(angle))
