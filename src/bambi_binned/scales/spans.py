"""Statements as numbers in the scale's unit, with what is written once applied to both ends."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from bambi_binned.scales.conventions import Conventions
from bambi_binned.scales.grammar import End, Statement
from bambi_binned.scales.text import Unreadable, quote, refusal

type Number = Fraction | float  # a float only when infinite


@dataclass(frozen=True)
class Edge:
    value: Number
    step: Fraction = Fraction(0)
    included: bool = False
    measure: str | None = None  # as printed, since the gap rule goes by printed units


@dataclass(frozen=True)
class Span:
    lower: Edge
    upper: Edge
    exact: bool = False
    overridden: bool = False

    @property
    def is_point(self) -> bool:
        return self.lower.value == self.upper.value

    @property
    def is_closed(self) -> bool:
        return math.isfinite(self.upper.value - self.lower.value)

    @property
    def is_zero(self) -> bool:
        return self.is_point and self.lower.value == 0

    @property
    def printed(self) -> tuple[float, bool, float, bool]:
        """Equal for two spellings of one range."""
        lower, upper = self.lower, self.upper
        return float(lower.value), lower.included, float(upper.value), upper.included


ZERO = Span(Edge(Fraction(0), included=True), Edge(Fraction(0), included=True))
NEGATIVE = Span(Edge(-math.inf), Edge(Fraction(0)), exact=True)


@dataclass(frozen=True)
class Candidates:
    """A label such as "10-20k" as it stands, and with the multiplier on both ends."""

    literal: Span
    shared: Span | None = None
    by_zeros: bool = False  # the multiplier is the ",000" of "10-20,000"


def candidates(statement: Statement, conventions: Conventions) -> Candidates:
    lower = conventions.settle(statement.lower) if statement.lower else None
    upper = conventions.settle(statement.upper) if statement.upper else None

    def span(lower: End | None, upper: End | None) -> Span:
        return Span(
            _edge(lower, conventions) if lower else Edge(-math.inf),
            _edge(upper, conventions) if upper else Edge(math.inf),
            statement.exact,
        )

    if lower is None or upper is None:
        return Candidates(span(lower, upper))
    lower = replace(lower, measure=lower.measure or upper.measure)
    upper = replace(upper, measure=upper.measure or lower.measure)
    if upper.multiplier == 1 < lower.multiplier and lower.value < upper.value < 1000:  # $10k-20
        upper = replace(upper, multiplier=lower.multiplier)
    literal = span(lower, upper)
    if literal.lower.value > literal.upper.value:
        raise Unreadable("runs backwards: its upper end is below its lower end")
    if literal.is_point and not (lower.included and upper.included):
        raise Unreadable("is empty: its ends are equal, perhaps from being printed to few digits")

    if lower.multiplier > 1 or lower.value == 0 or lower.measure != upper.measure:
        return Candidates(literal)
    by_zeros = upper.multiplier == 1
    if by_zeros and (statement.exact or not 0 < lower.value < 1000 or upper.value < 2000):
        return Candidates(literal)
    shared = span(replace(lower, multiplier=1000 if by_zeros else upper.multiplier), upper)
    if shared.lower.value >= shared.upper.value:
        return Candidates(literal)
    return Candidates(literal, shared, by_zeros)


def _edge(end: End, conventions: Conventions) -> Edge:
    factor = conventions.factor(end.measure)
    if factor is None and end.value != 0:
        raise Unreadable("names no unit, and the scale uses several")
    size = (factor or 0) * end.multiplier
    measure = end.measure or conventions.default_measure
    return Edge(end.value * size, end.step * size, end.included, measure)


def choose_spans(options: Mapping[str, Candidates], unit: str | None) -> dict[str, Span]:
    """Share a multiplier where the neighbouring labels bear that out."""
    tops = [(float(each.literal.upper.value), each.literal) for each in options.values()]

    def meets(span: Span) -> list[Span]:
        start, step = float(span.lower.value), float(span.lower.step) * (1 + 1e-9)
        return [
            other for top, other in tops if 0 <= start - top <= step and other.upper != span.upper
        ]

    def zeros_are_shared(each: Candidates) -> bool:
        return bool(each.shared and meets(each.shared) and not meets(each.literal))

    shares_zeros = any(each.by_zeros and zeros_are_shared(each) for each in options.values())
    shares_words = sum(bool(each.shared) and not each.by_zeros for each in options.values())

    def choose(label: str, each: Candidates) -> Span:
        if each.shared is None or (each.by_zeros and not shares_zeros):
            return each.literal
        below = meets(each.literal)
        if any(not other.is_zero for other in meets(each.shared)) and not (each.by_zeros and below):
            return each.shared
        if below and (each.by_zeros or all(other.is_zero for other in below)):  # $0, $1-10k
            return each.literal
        # With nothing below it, the 1 of "$1-10k" is a thousand only in a scale of that style.
        may_be_one = each.literal.lower.value == 1 and (each.by_zeros or shares_words == 1)
        if not below and not may_be_one:
            return each.shared
        raise refusal(
            f"{quote(label)} could start at {float(each.literal.lower.value):,.10g} or at "
            f"{float(each.shared.lower.value):,.10g}.",
            [label],
            unit,
        )

    return {label: choose(label, each) for label, each in options.items()}
