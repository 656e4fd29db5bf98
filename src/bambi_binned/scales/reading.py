"""Read a list of labels as one scale."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from bambi_binned.scales.bounds import Recorded, recorded_bounds
from bambi_binned.scales.coherence import check_scale
from bambi_binned.scales.conventions import (
    Conventions,
    find_conventions,
    read_with_one_mark,
    without_homonyms,
)
from bambi_binned.scales.grammar import End, Statement, same_noun
from bambi_binned.scales.labels import (
    Meaning,
    Worded,
    is_heading,
    missing_thing,
    read_label,
    with_minus_in_words,
    without_bare_codes,
    without_code,
)
from bambi_binned.scales.spans import (
    NEGATIVE,
    ZERO,
    Candidates,
    Edge,
    Span,
    candidates,
    choose_spans,
)
from bambi_binned.scales.text import Unreadable, quote, quote_all, refusal, unreadable_labels
from bambi_binned.scales.units import MEASURES

type Overrides = Mapping[str, tuple[float, float] | Worded]


@dataclass(frozen=True)
class Reading:
    labels: tuple[str, ...]
    bounds: tuple[tuple[float, float] | None, ...]  # None for a label that states no amount
    kinds: tuple[Worded | None, ...]  # what such a label is instead
    recorded: Recorded
    spans: tuple[Span | None, ...]  # as printed
    conventions: Conventions
    warnings: tuple[str, ...]


def read_scale(
    labels: Sequence[str],
    unit: str | None,
    overrides: Overrides,
    recorded: Recorded | None,
    release: tuple[int, int] | None = None,
) -> Reading:
    """With the reading of an earlier `release`, if that is given for one of its fits."""
    plain = with_minus_in_words(without_bare_codes(list(map(without_code, labels))))
    texts = dict(zip(labels, plain, strict=True))
    try:
        return _read(texts, unit, overrides, recorded, release)
    except ValueError:
        headings = {label: Worded.TOTAL for label in labels if is_heading(texts[label], plain)}
        if not 0 < len(headings) <= len(labels) / 2:
            raise
    return _read(texts, unit, {**headings, **overrides}, recorded, release)


def _read(
    all_texts: Mapping[str, str],
    unit: str | None,
    overrides: Overrides,
    recorded: Recorded | None,
    release: tuple[int, int] | None,
) -> Reading:
    labels = tuple(all_texts)
    texts = {label: text for label, text in all_texts.items() if label not in overrides}
    texts = without_homonyms(texts, unit)
    mark, meanings, reasons = read_with_one_mark(texts)
    statements = _statements(meanings)
    overridden: list[Statement] = []
    for label in overrides:
        with suppress(Unreadable):
            overridden += _statements({label: read_label(all_texts[label], mark)}).values()
    try:
        conventions = find_conventions(statements, mark, unit, overridden)
    except ValueError:
        if reasons:  # the likelier cause, and the easier one to act on
            raise unreadable_labels(reasons, unit) from None
        raise

    options = {}
    for label in texts:
        meaning = meanings.get(label)
        if meaning in (Worded.ZERO, Worded.NEVER) or _lacks_the_noun(texts[label], conventions):
            options[label] = Candidates(ZERO)
            reasons.pop(label, None)
        elif meaning is Worded.NEGATIVE:
            options[label] = Candidates(NEGATIVE)
        elif label in statements:
            try:
                options[label] = candidates(statements[label], conventions)
            except Unreadable as reason:
                reasons[label] = str(reason)
    if reasons:
        raise unreadable_labels(reasons, conventions.unit)
    for label, given in overrides.items():
        if isinstance(given, Worded):
            meanings[label] = given
        else:
            options[label] = Candidates(_given(given))
    if not options:
        raise refusal(f"None of the labels is an answer: {quote_all(labels)}.", labels)

    spans = choose_spans(options, conventions.unit)
    _check_never(meanings, spans, conventions)
    if Worded.NEGATIVE in meanings.values():
        spans = {label: _not_below_zero(span) for label, span in spans.items()}
    recorded, exact_bounds = recorded_bounds(spans, recorded, conventions, release)
    bounds = {label: (float(low), float(high)) for label, (low, high) in exact_bounds.items()}
    kinds = {label: each for label, each in meanings.items() if isinstance(each, Worded)}
    if release == (0, 1):
        kinds = dict.fromkeys(kinds, Worded.NON_ANSWER)
    warnings = check_scale(bounds, spans, conventions.unit)
    return Reading(
        labels,
        tuple(map(bounds.get, labels)),
        tuple(None if label in bounds else kinds[label] for label in labels),
        recorded,
        tuple(map(spans.get, labels)),
        conventions,
        tuple(warnings),
    )


def _statements(meanings: Mapping[str, Meaning]) -> dict[str, Statement]:
    statements = {label: each for label, each in meanings.items() if isinstance(each, Statement)}
    signed = [label for label, each in statements.items() if each.plus_sign]
    negative = [label for label, each in statements.items() if any(e.value < 0 for e in each.ends)]
    if len(negative) == 1 and (top := _top_after_minus(negative[0], statements)):
        label = negative.pop()
        statements[label] = replace(statements[label], lower=None, upper=top)
    # Where nothing else has a sign, "+65" is "65+".
    if len(signed) == 1 and not negative and statements[signed[0]].is_single:
        statements[signed[0]] = replace(statements[signed[0]], upper=None)
    return statements


def _top_after_minus(label: str, statements: Mapping[str, Statement]) -> End | None:
    """The 18 of "-18 ans" before "18-25 ans". A bare "-9" is more often a code."""
    own, others = statements[label], [each for name, each in statements.items() if name != label]
    end = own.ends[0]
    if not own.is_single or not (end.measure or own.currencies or own.noun):
        return None
    starts = [each.ends[0].value for each in others if each.is_range and not each.plus_sign]
    is_next = bool(starts) and min(starts) == -end.value
    return replace(end, value=-end.value, included=False) if is_next else None


def _lacks_the_noun(text: str, conventions: Conventions) -> bool:
    """Whether the label is like "No cars" in a scale of cars."""
    thing = missing_thing(text)
    if thing is None:
        return False
    in_scale_unit = thing in MEASURES and conventions.factor(MEASURES[thing]) is not None
    return in_scale_unit or same_noun(tuple(thing.split()), conventions.noun)


def _given(pair: tuple[float, float]) -> Span:
    # Through text, so that 0.1 meets the 0.1 of a label.
    lower, upper = (end if math.isinf(end) else Fraction(repr(end)) for end in pair)
    return Span(Edge(lower, included=True), Edge(upper), exact=True, overridden=True)


def _not_below_zero(span: Span) -> Span:
    """Beside "Negative", "Under $10,000" starts at zero."""
    if span.lower.value == -math.inf and span.upper.value > 0 and not span.overridden:
        return replace(span, lower=Edge(Fraction(0)))
    return span


def _check_never(
    meanings: Mapping[str, Meaning], spans: Mapping[str, Span], conventions: Conventions
) -> None:
    """Refuse a "Never" that may lie beyond every bin, as for how long ago or at what age."""
    nevers = [label for label, meaning in meanings.items() if meaning is Worded.NEVER]
    if not nevers or conventions.per:
        return
    others = [span for span in spans.values() if not span.is_zero]
    measures = {edge.measure for span in others for edge in (span.lower, span.upper)}
    is_wait = measures & {"week", "month", "year"} or (conventions.measure and conventions.noun)
    first = min(others, key=lambda span: span.lower.value, default=None)
    if (
        is_wait
        or first is None
        or first.lower.value > 1
        or (not measures - {None} and first.upper.value > 12)
    ):
        raise refusal(
            f"{quote(nevers[0])} could mean zero, (0, 0), or later than every other option.",
            nevers,
            conventions.unit,
        )
