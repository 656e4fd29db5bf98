"""Numbers and scales as people read them."""

import html
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from bambi_binned.scales.reading import Reading
from bambi_binned.scales.units import CURRENCIES, TIME_UNITS, canonical_unit

_TIME_SYMBOLS = {
    "millisecond": "ms",
    "second": "s",
    "minute": "min",
    "hour": "h",
    "day": "d",
    "week": "wk",
    "month": "mo",
    "year": "yr",
}
_SHORT_MULTIPLIERS = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")]


def format_value(value: float, unit: str | None) -> str:
    """Short text for an axis tick, such as "5 min", "$50k" or "30%", from a value in `unit`."""
    value, unit = float(value), canonical_unit(unit or None)
    if not math.isfinite(value):
        return str(value).replace("inf", "∞")
    if value < 0:
        return "-" + format_value(-value, unit)
    if unit in TIME_UNITS:
        handy = _handiest_time_unit(value, unit)
        return f"{_rounded(value * TIME_UNITS[unit] / TIME_UNITS[handy])} {_TIME_SYMBOLS[handy]}"
    if unit and unit in CURRENCIES.values():
        return f"{_abbreviated(value)} {unit}" if unit.isalpha() else unit + _abbreviated(value)
    number = _abbreviated(value) if value >= 1e6 else _rounded(value)
    if unit is not None and unit[0] in "%°":
        return number + unit
    # A long noun belongs in the axis title.
    return f"{number} {unit}" if unit and len(unit) <= 5 else number


def _handiest_time_unit(value: float, unit: str) -> str:
    """The largest unit in which the value is a short number: 2 h, but 90 min and 45 d."""
    if value == 0:
        return unit
    amounts = {name: value * TIME_UNITS[unit] / size for name, size in TIME_UNITS.items()}
    # Weeks and months are round only where the scale counts in them.
    names = [name for name in TIME_UNITS if name not in ("week", "month") or name == unit]
    if unit == "year":
        names.insert(-1, "month")
    for name in reversed(names):
        amount = amounts[name]
        is_whole = math.isclose(amount, round(amount), rel_tol=1e-3)
        if amount >= 2 or (amount > 0.999 and (is_whole or name == unit)):
            return name
    return names[0]


def _rounded(value: float) -> str:
    if value != 0 and not 1e-4 <= value < 1e15:
        return f"{value:.3g}"
    return f"{value:,.0f}" if value >= 100 else f"{abs(value):.3g}"


def _abbreviated(value: float) -> str:
    for size, letter in _SHORT_MULTIPLIERS:
        if size * 0.9995 <= value < 1e15:
            return _rounded(value / size) + letter
    return f"{value:.2f}" if 0.1 <= value < 100 and round(value, 2) % 1 else _rounded(value)


def edge_labels(edges: Sequence[float]) -> list[str]:
    """Labels for the bins between `edges`, with as few digits as keep the edges apart."""
    for digits in (6, 12, 17):
        texts = [_edge_text(edge, digits) for edge in edges]
        if len(set(texts)) == len(texts):
            break
    labels = [f"{low} to {high}" for low, high in pairwise(texts)]
    return [label.replace("-inf to", "under").replace("to inf", "or more") for label in labels]


def _edge_text(edge: float, digits: int) -> str:
    if edge.is_integer() and abs(edge) < 1e15:
        return f"{int(edge):,}"
    return f"{edge:,.{digits}g}"


def scale_rows(reading: Reading, order: Iterable[int]) -> list[tuple[str, ...]]:
    """A heading, then how each label was read. A count shows its first and last whole number."""
    rows: list[tuple[str, ...]] = [("label", "lower", "upper", "")]
    for position in order:
        label = reading.labels[position]
        if kind := reading.kinds[position]:
            rows.append((label, "", "", kind.value))
            continue
        lower, upper = reading.bounds[position] or (math.nan, math.nan)
        remark = "exactly zero" if lower == upper else ""
        if reading.recorded == "count" and lower < upper:
            lower, upper = np.floor(lower) + 1, np.floor(upper)
        rows.append((label, f"{lower:,.10g}", f"{upper:,.10g}", remark))
    return rows


def text_table(title: str, rows: list[tuple[str, ...]], notes: Sequence[str]) -> str:
    rows = [(" ".join(label.split()), *rest) for label, *rest in rows]
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    lines = [
        f"  {label:<{widths[0]}}  {lower:>{widths[1]}}  {upper:>{widths[2]}}  {remark}".rstrip()
        for label, lower, upper, remark in rows
    ]
    return "\n".join([title, *lines, *notes])


def html_table(title: str, rows: list[tuple[str, ...]], notes: Sequence[str]) -> str:
    def line(cells: tuple[str, ...], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

    return (
        f"<table><caption>{html.escape(title)}</caption><thead>{line(rows[0], 'th')}</thead>"
        f"<tbody>{''.join(line(row, 'td') for row in rows[1:])}</tbody></table>"
        + "".join(f"<p>{html.escape(note)}</p>" for note in notes)
    )
