"""The gap rule: "18-24" before "25-34" runs up to 25."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from fractions import Fraction

from bambi_binned.scales.spans import Number, Span
from bambi_binned.scales.units import CALENDAR_UNITS, TIME_UNITS

# Questionnaires take 4 weeks, 30 days and 31 days all for a month.
_CALENDAR_SLACK = Fraction(1, 10)


def close_gaps(spans: Mapping[str, Span], always: bool = False) -> dict[str, tuple[Number, Number]]:
    """Each label's bounds once the whole-number gaps between labels are closed.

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


def _following(spans: Mapping[str, Span]) -> dict[str, Span]:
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
