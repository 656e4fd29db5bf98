"""From the stated numbers to the bounds of the values that each label stands for."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from typing import Literal

from bambi_binned.scales.conventions import Conventions
from bambi_binned.scales.spans import Edge, Number, Span
from bambi_binned.scales.text import quote, refusal
from bambi_binned.scales.units import CALENDAR_UNITS, TIME_UNITS

type Recorded = Literal["count", "nearest", "floor", "ceiling"]
type Spans = Mapping[str, Span]
type Bounds = dict[str, tuple[Number, Number]]

MEANINGS: dict[Recorded, str] = {
    "count": "exactly k",
    "nearest": "k, give or take half a step",
    "floor": "k up to the next",
    "ceiling": "the previous up to k",
}
_HALF = Fraction(1, 2)
# Where the edge lies on the way from one stated number to the next.
_EDGE = {"count": _HALF, "nearest": _HALF, "floor": Fraction(1), "ceiling": Fraction(0)}
_FEW = 10
# Zero is a value like any other before a label of at most this many steps, and else a point mass.
_MOST_STEPS_AFTER_ZERO = {"count": 2, "nearest": 2, "floor": _FEW, "ceiling": 0}


def usual_reading(
    spans: Spans, conventions: Conventions, release: tuple[int, int] | None
) -> Recorded:
    """The reading under which statistics agree with those of the stated numbers.

    Ranges of ages, money and measurements run up to the next label instead.
    """
    stated = {label: span for label, span in spans.items() if not (span.overridden or span.exact)}
    if series := _dilution_reading(stated, conventions):
        return series
    floored = close_gaps(spans)
    tops = {
        label: span.upper
        for label, span in stated.items()
        if span.upper.included and not span.is_zero
    }
    steps = {floored[label][1] - top.value for label, top in tops.items()} - {0}
    measures = {edge.measure for edge in _edges(stated) if edge.value}
    # Single inches are one series, even if they start at "Under 5 feet".
    is_series = steps == {1} and _are_single_values(stated) and release is None
    if len(steps) != 1 or (len(measures) > 1 and not is_series):
        return "floor"
    (step,) = steps

    closed = [span for span in stated.values() if span.is_closed and not span.is_zero]
    singles = [span.lower.value for span in closed if span.is_point]
    has_ranges = len(singles) < len(closed)
    has_zero = any(span.is_zero for span in stated.values())
    has_fraction = any(
        span.upper.value == step and not span.upper.included for span in spans.values()
    )
    is_age_or_money = conventions.currencies or conventions.measure in CALENDAR_UNITS
    if is_age_or_money and (has_ranges or has_fraction):
        return "floor"
    # Among ranges of bare numbers, a lone "20" is more often an age than a count.
    names_values = bool(singles) and (conventions.unit or not has_ranges or min(singles) <= _FEW)
    # Completed hours would start at 0, so "1-14 hours" counts them, as "0", "1-4" counts anything.
    firsts = [span.upper.value for span in closed if span.lower.value == 1]
    is_few = has_zero and min(firsts, default=math.inf) <= _FEW and conventions.unit != "%"
    is_count = conventions.counts_things or is_few or (firsts and conventions.measure in TIME_UNITS)
    if not (names_values or (is_count and step == 1 and not has_fraction)):
        return "floor"
    is_whole = step == 1 and all(edge.value % 1 == 0 for edge in _edges(stated))
    return "count" if is_whole and not (has_zero and has_fraction) else "nearest"


def _dilution_reading(spans: Spans, conventions: Conventions) -> Recorded | None:
    """In a geometric series, "<=1" marks inhibitory concentrations and "<10" titres."""
    values = _values(spans)
    if len(values) < 2 or values[0] <= 0 or not _are_single_values(spans):
        return None
    if conventions.counts_things or conventions.currencies or conventions.measure in TIME_UNITS:
        return None
    # Laboratories print 0.125 as 0.12, and a half of 0.03 as 0.016.
    ratios = [float(high / low) for low, high in pairwise(values)]
    if min(ratios) < 1.75 or max(ratios) > 1.25 * min(ratios):
        return None
    singles = {span.lower.value for span in spans.values() if span.is_point}
    for span in spans.values():
        if span.lower.value == -math.inf and span.upper.included:
            return "ceiling"
        if span.lower.value == -math.inf and span.upper.value in singles:
            return "floor"
    return None


def recorded_bounds(
    spans: Spans,
    recorded: Recorded | None,
    conventions: Conventions,
    release: tuple[int, int] | None,
) -> tuple[Recorded, Bounds]:
    """The reading, which is the usual one unless given, and each label's bounds under it."""
    if release == (0, 1):
        return "floor", close_gaps(spans)
    stated = {label: span for label, span in spans.items() if not span.overridden}
    is_series = recorded or _dilution_reading(stated, conventions)
    recorded = recorded or usual_reading(spans, conventions, release)
    if recorded == "count":
        bounds = _whole_bounds(spans)
    elif is_series and _are_single_values(stated) and _skips_steps(stated):
        bounds = close_gaps(spans) | _series_bounds(stated, _EDGE[recorded])
    elif recorded == "floor":
        bounds = close_gaps(spans)
    else:
        bounds = _rounded_bounds(spans, _EDGE[recorded])
    most_steps = 0 if conventions.currencies else _MOST_STEPS_AFTER_ZERO[recorded]
    return recorded, _with_exact_zero(spans, bounds, most_steps)


def _edges(spans: Spans) -> list[Edge]:
    edges = [edge for span in spans.values() for edge in (span.lower, span.upper)]
    return [edge for edge in edges if math.isfinite(edge.value)]


def _values(spans: Spans) -> list[Number]:
    return sorted({edge.value for edge in _edges(spans)})


def _are_single_values(spans: Spans) -> bool:
    closed = [span for span in spans.values() if span.is_closed]
    return bool(closed) and all(span.is_point for span in closed)


def _skips_steps(spans: Spans) -> bool:
    edges = sorted(_edges(spans), key=lambda edge: edge.value)
    return any(high.value - low.value > min(low.step, high.step) for low, high in pairwise(edges))


def _series_bounds(spans: Spans, place: Fraction) -> Bounds:
    """In "15, 30, 45" or "10, 20, 40", the step is the distance to the next value."""
    values = _values(spans)
    widens = len(values) > 2 and values[-1] - values[-2] > 1.5 * (values[-2] - values[-3])

    def continued(last: Number, before: Number) -> Number:
        return last * last / before if widens and values[0] > 0 else 2 * last - before

    grid = [continued(values[0], values[1]), *values, continued(values[-1], values[-2])]
    cuts = [low + place * (high - low) for low, high in pairwise(grid)]
    below = dict(zip(values, cuts, strict=False))
    above = dict(zip(values, cuts[1:], strict=True))
    return {
        label: (
            (below if span.lower.included else above).get(span.lower.value, -math.inf),
            (above if span.upper.included else below).get(span.upper.value, math.inf),
        )
        for label, span in spans.items()
    }


def _whole_bounds(spans: Spans) -> Bounds:
    """A count of k is k - 0.5 to k + 0.5 on the continuous axis."""
    least = _values(spans)[0]

    def in_ones(label: str, span: Span) -> Span:
        if span.overridden:
            return span
        if any(edge.value % 1 for edge in _edges({label: span})):
            raise refusal(f"{quote(label)} is not in whole numbers, as a count must be.", [label])
        lower, upper = (replace(edge, step=Fraction(1)) for edge in (span.lower, span.upper))
        if lower.value == least and not lower.included:  # "More than 0" starts at 1
            lower = replace(lower, value=least + 1, included=True)
        return Span(lower, upper)

    def below_next_whole(bound: Number) -> Number:
        return bound if math.isinf(bound) else math.ceil(bound) - _HALF

    whole = {label: in_ones(label, span) for label, span in spans.items()}
    return {
        label: (below_next_whole(lower), below_next_whole(upper))
        for label, (lower, upper) in close_gaps(whole, always=True).items()
    }


def _rounded_bounds(spans: Spans, place: Fraction) -> Bounds:
    """Move each edge of the floor reading back towards the stated number before it."""
    floored = close_gaps(spans, always=True)
    steps: dict[Number, Number] = {edge.value: edge.step for edge in _edges(spans)}
    for label, span in spans.items():
        if span.upper.included:
            steps[floored[label][1]] = floored[label][1] - span.upper.value
        elif span.upper.value == span.upper.step:  # "Less than 1" is never rounded
            steps[span.upper.value] = Fraction(0)
    for label, span in spans.items():
        if span.exact:
            steps |= dict.fromkeys(floored[label], Fraction(0))

    def moved(bound: Number) -> Number:
        return bound - (1 - place) * steps.get(bound, 0)

    return {label: (moved(lower), moved(upper)) for label, (lower, upper) in floored.items()}


def _with_exact_zero(spans: Spans, bounds: Bounds, most_steps: int) -> Bounds:
    """No income is nothing at all, and "$1-$199" is then everything above it."""
    zero = next((label for label, span in spans.items() if span.is_zero), None)
    if zero is None:
        return bounds
    if bounds[zero][0] == bounds[zero][1]:  # another label reaches down to it
        return bounds | {zero: (0, 0)}
    later = [label for label in spans if label != zero and bounds[label][0] == bounds[zero][1]]
    if not later or _values(spans)[0] < 0:
        return bounds
    first = min((spans[label] for label in later), key=lambda span: span.upper.value)
    if first.overridden or first.upper.value <= most_steps * first.lower.value:
        return bounds
    return bounds | {label: (0, bounds[label][1]) for label in later} | {zero: (0, 0)}


# Questionnaires take 4 weeks, 30 days and 31 days all for a month.
_CALENDAR_SLACK = Fraction(1, 10)


def close_gaps(spans: Spans, always: bool = False) -> Bounds:
    """Each label's bounds by the gap rule: "18-24" before "25-34" runs up to 25.

    With `always`, included ends gain their step even if no two labels are one step apart.
    """
    following = _following(spans)
    uppers: dict[str, Number] = {}
    # For each printed unit: where two labels are one step apart, and that step.
    steps: dict[str | None, list[tuple[Number, Number]]] = {}
    for label, after in following.items():
        span = spans[label]
        step = _step_between(span, after)
        if step is None:
            continue
        uppers[label] = after.lower.value
        if step:
            measure = after.lower.measure if span.is_zero else span.upper.measure
            steps.setdefault(measure, []).append((span.upper.value, step))

    for label, span in spans.items():
        if label not in uppers:
            own = [(span.upper.value, span.upper.step)] if always else None
            found = steps.get(span.upper.measure, own)
            uppers[label] = _extended(span, following.get(label), found)

    # "More than 16" starts where the bin that holds 16 ends.
    moved = {
        span.upper.value: uppers[label]
        for label, span in spans.items()
        if span.upper.included and not span.is_zero
    }

    def lower(span: Span) -> Number:
        stays = span.lower.included or span.exact
        return span.lower.value if stays else moved.get(span.lower.value, span.lower.value)

    return {label: (lower(span), uppers[label]) for label, span in spans.items()}


def _following(spans: Spans) -> dict[str, Span]:
    """For each label, the first one to start at or after its end."""
    ordered = sorted(spans.values(), key=lambda span: (span.lower.value, not span.lower.included))
    starts = [span.lower.value for span in ordered]
    around_zero = [span for span in ordered if span.lower.value < 0 < span.upper.value]
    following = {}
    for label, span in spans.items():
        end = span.upper.value
        first = bisect_left(starts, end)
        later = ordered[first : bisect_right(starts, end) + 1]
        if span.is_zero:  # "Less than 1" follows "None"
            later = around_zero + later
        elif span.upper.measure in TIME_UNITS and 0 < end < math.inf:  # a month follows "31 days"
            near = ordered[bisect_left(starts, end * (1 - _CALENDAR_SLACK)) : first]
            later = [each for each in near if _across_calendar(span, each)] + later
        after = next((each for each in later if each is not span), None)
        if after is not None:
            following[label] = after
    return following


def _across_calendar(span: Span, after: Span) -> bool:
    if span.is_zero or after.lower.value <= 0:
        return False
    measures = {span.upper.measure, after.lower.measure}
    return bool(measures & CALENDAR_UNITS) and bool(measures & {"day", "week"})


def _step_between(span: Span, after: Span) -> Number | None:
    """The step that closes the gap to the next label: 0 if only rounding, None if there is none."""
    if span.exact or (after.exact and not after.overridden):
        return None
    upper, start = span.upper, after.lower
    gap = start.value - upper.value
    if _across_calendar(span, after):
        slack = float(start.value * _CALENDAR_SLACK)
        if upper.included and math.fabs(gap - upper.step) <= min(slack, math.fabs(gap)):
            return upper.step
        return 0 if math.fabs(gap) <= slack else None
    if gap <= 0:
        return None
    if span.is_zero:
        # "None" prints no digit, so it borrows that of the next label.
        return gap if gap in (upper.step, start.step) else None
    return gap if gap in (upper.step, min(upper.step, start.step)) else None


def _extended(
    span: Span, after: Span | None, steps: Sequence[tuple[Number, Number]] | None
) -> Number:
    """The upper end of a label that is not one step short of the next."""
    upper = span.upper
    if not steps or not upper.included or span.exact or (span.is_zero and not upper.step):
        return upper.value
    if span.is_zero and after and after.lower.value <= 0:
        return upper.value
    _, step = min(steps, key=lambda found: math.fabs(found[0] - upper.value))
    extended = upper.value + min(step, upper.step)
    if after is None or (after.lower.value == upper.value and not after.lower.included):
        return upper.value if after and after.exact else extended
    return min(extended, after.lower.value)
