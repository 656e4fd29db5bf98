"""Whether the bins, as read, make one scale. Most misreadings show up here."""

import math
from collections.abc import Mapping
from itertools import pairwise

from bambi_binned.scales.damage import DATE_FIX, is_date_serial
from bambi_binned.scales.spans import Span
from bambi_binned.scales.text import quote, refusal

type Bounds = Mapping[str, tuple[float, float]]


def check_scale(bounds: Bounds, spans: Mapping[str, Span], unit: str | None) -> list[str]:
    """Refuse bins that contradict each other, and return warnings about the rest."""
    read = {label: pair for label, pair in bounds.items() if not spans[label].overridden}
    _check_serial_dates(read, spans)
    _check_widths(read, unit)
    _check_overlaps(read, bounds, unit)
    return _gap_warnings(bounds, spans, unit)


def _check_serial_dates(bounds: Bounds, spans: Mapping[str, Span]) -> None:
    serials = [
        label for label in bounds if spans[label].is_point and is_date_serial(bounds[label][0])
    ]
    others = [end for label, pair in bounds.items() if label not in serials for end in pair]
    if serials and others and all(end < 5_000 for end in others if math.isfinite(end)):
        raise refusal(
            f"{quote(serials[0])} looks like the serial number of a date that a spreadsheet made "
            f"from a range. {DATE_FIX}.",
            serials,
        )


def _check_widths(bounds: Bounds, unit: str | None) -> None:
    empty = [
        label for label, (low, high) in bounds.items() if low >= high and (low, high) != (0, 0)
    ]
    if empty:
        raise refusal(
            f"{quote(empty[0])} has no width, and its neighbours do not say which values it "
            "stands for. Say so with recorded='nearest', 'floor', 'ceiling' or 'count'. If these "
            "numbers are the edges of bins, use Bins.from_edges.",
            empty,
            unit,
        )


def _check_overlaps(read: Bounds, everything: Bounds, unit: str | None) -> None:
    seen: dict[tuple[float, float], str] = {}
    for label, pair in read.items():
        if seen.setdefault(pair, label) != label:
            raise refusal(
                f"{quote(seen[pair])} and {quote(label)} state the same range.", [label], unit
            )
    wide = {label: pair for label, pair in read.items() if pair[0] < pair[1]}
    ordered = sorted(wide, key=wide.__getitem__)
    if all(wide[first][1] <= wide[second][0] for first, second in pairwise(ordered)):
        return
    tops_by_start: dict[float, list[float]] = {}
    for low, high in everything.values():
        if low < high:
            tops_by_start.setdefault(low, []).append(high)
    fine = [label for label in ordered if not _is_union(wide[label], tops_by_start)]
    for first, second in pairwise(fine):
        if wide[first][1] > wide[second][0]:
            cumulative = wide[first][0] == wide[second][0] == -math.inf or (
                wide[first][1] == wide[second][1] == math.inf
            )
            hint = " If each option begins where another ends, say so." if cumulative else ""
            raise refusal(
                f"{quote(first)} and {quote(second)} overlap: they read as {_show(wide[first])} "
                f"and {_show(wide[second])}.{hint}",
                [first, second],
                unit,
            )


def _is_union(pair: tuple[float, float], tops_by_start: dict[float, list[float]]) -> bool:
    """Whether finer bins fill this one exactly, as under a fallback such as "Under $20,000"."""
    low, high = pair
    position, pieces = low, 0
    if low == -math.inf and min(tops_by_start[low]) == high:
        position = min((start for start in tops_by_start if start > low), default=high)
    while position < high and position in tops_by_start:
        position = min(tops_by_start[position])
        pieces += 1
    return position == high and pieces > 1


def _gap_warnings(bounds: Bounds, spans: Mapping[str, Span], unit: str | None) -> list[str]:
    ordered = sorted(bounds, key=bounds.__getitem__)
    warnings = []
    before = ordered[0]
    for label in ordered[1:]:
        reached, start = bounds[before][1], bounds[label][0]
        neighbours = f"{quote(before)} and {quote(label)}"
        follows_zero = bounds[before] == (0, 0) and start <= spans[label].lower.step
        is_given = spans[before].overridden and spans[label].overridden
        if start > reached and not (is_given or follows_zero):
            for each in (before, label):
                # A lone number apart from the rest is often a code, or "-18" for "under 18".
                if spans[each].is_point and not spans[each].is_zero:
                    raise refusal(
                        f"{quote(each)} is a single number with a gap beside it, between "
                        f"{neighbours}, so the values it stands for are unclear. In a series of "
                        "single numbers, recorded='nearest', 'floor' or 'ceiling' says.",
                        [each],
                        unit,
                    )
            warnings.append(
                f"No label covers {_show((reached, start))}, between {neighbours}. The gap is "
                "kept. Add the missing option, or move the ends with overrides=."
            )
        elif _skips_a_value(spans[before], reached):
            warnings.append(
                f"Neither of {neighbours} includes {float(spans[before].upper.value):,.10g}; it "
                "is counted in the first. Use overrides= to read them otherwise."
            )
        if bounds[label][1] >= reached:
            before = label
    return warnings


def _skips_a_value(span: Span, upper: float) -> bool:
    """As "Under 5" does before "6-10". Among thousands, one unit is not worth a warning."""
    stated = float(span.upper.value)
    # Where numbers are rounded to the nearest, the bin ends half a step earlier.
    is_step = any(math.isclose(upper - stated, span.upper.step / parts) for parts in (1, 2))
    return not span.upper.included and is_step and upper - stated > abs(stated) / 100


def _show(pair: tuple[float, float]) -> str:
    return f"{pair[0]:,.10g} to {pair[1]:,.10g}"
