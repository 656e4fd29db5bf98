"""What one label states, before the rest of the scale is taken into account."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction

from bambi_binned.scales import units, words
from bambi_binned.scales.text import Unreadable
from bambi_binned.scales.tokens import RELATIONS, Kind, Token, read_numeral, tokenize


@dataclass(frozen=True)
class End:
    """One printed end of a range. `value` and `step` do not include `multiplier`."""

    value: Fraction
    step: Fraction = Fraction(0)
    multiplier: int = 1
    measure: str | None = None  # as spelled, because "m" is not settled yet
    included: bool = True


@dataclass(frozen=True)
class Statement:
    """A range. A missing end is open, and a single number is both ends."""

    lower: End | None
    upper: End | None
    currencies: frozenset[str] = frozenset()
    noun: tuple[str, ...] = ()  # the words that are neither relation nor unit: "employees"
    leading_words: int = 0  # how many of them stand before the numbers
    per: str | None = None
    exact: bool = False  # interval notation, to which the gap rule does not apply
    plus_sign: bool = False

    @property
    def ends(self) -> list[End]:
        return [end for end in (self.lower, self.upper) if end]

    @property
    def is_single(self) -> bool:
        return self.lower == self.upper

    @property
    def is_zero(self) -> bool:
        return self.is_single and self.ends[0].value == 0

    @property
    def is_range(self) -> bool:
        return len(self.ends) == 2 and not self.is_single


# Shapes are written in the characters of `Kind`.
_SINGLE = re.compile(r"N")
_UPPER_ONLY = re.compile(r"[-≤]?[<≤]N|N&[<≤]|N≤")
_LOWER_ONLY = re.compile(r"≥?[>≥]N|≥?N&?[+≥]|≥?N&>")
_RANGE = re.compile(r"(?P<first>≥?[>≥]?)N(?:&?\+|&>)?(?P<second>[-&≤]{1,3}<?|<)N(?:&<)?")
_UPPER_FIRST = re.compile(r"(?P<second>[<≤])N&(?P<first>[>≥])N")


def read_statement(text: str, decimal_mark: str) -> Statement:
    """Read a folded label that holds one range and nothing else."""
    reader = _Reader(decimal_mark)
    reader.read(tokenize(text))
    lower, upper = _assign_ends(reader.shape, reader.ends)
    noun = max(map(tuple, reader.nouns), key=len)
    statement = Statement(
        lower,
        upper,
        currencies=frozenset(reader.currencies),
        noun=(*reader.leading_words, *noun),
        leading_words=len(reader.leading_words),
        per=reader.per,
        plus_sign=reader.plus_sign,
    )
    # In "meer dan 5" the unknown words are the relation.
    if reader.leading_words and statement.is_single:
        raise Unreadable(f"has words that are not understood: {' '.join(reader.leading_words)!r}")
    if not all(same_noun(tuple(own), noun) for own in reader.nouns if own):
        raise Unreadable("has different words after its two ends")
    return statement


def same_noun(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether two nouns differ at most as singular and plural do."""

    def same_word(one: str, other: str) -> bool:
        short, long = sorted((words.IRREGULAR_PLURALS.get(w, w) for w in (one, other)), key=len)
        endings = ("", "s", "es", "e", "n", "en", "er", "ern", "ren", "x")
        return long in [short + ending for ending in endings] or long == short[:-1] + "ies"

    return len(first) == len(second) and all(map(same_word, first, second))


def _assign_ends(shape: str, ends: list[End]) -> tuple[End | None, End | None]:
    if _SINGLE.fullmatch(shape):
        return ends[0], ends[0]
    if _UPPER_ONLY.fullmatch(shape):
        return None, replace(ends[0], included=not shape.endswith("<N"))
    if _LOWER_ONLY.fullmatch(shape):
        return replace(ends[0], included=not shape.endswith(">N")), None
    if match := _RANGE.fullmatch(shape):
        lower, upper = ends
    elif match := _UPPER_FIRST.fullmatch(shape):
        upper, lower = ends
    else:
        raise Unreadable("does not read as one range" if ends else "states no number")
    return (
        replace(lower, included=">" not in match["first"]),
        replace(upper, included="<" not in match["second"]),
    )


class _Reader:
    """Attaches signs, multipliers and units to their numbers, which leaves the label's shape."""

    def __init__(self, decimal_mark: str) -> None:
        self.decimal_mark = decimal_mark
        self.shape = ""
        self.ends: list[End] = []
        self.nouns: list[list[str]] = []
        self.currencies: set[str] = set()
        self.leading_words: list[str] = []
        self.per: str | None = None
        self.sign = 1
        self.plus_sign = False

    def read(self, tokens: list[Token]) -> None:
        tokens = [token for token in tokens if token.kind is not Kind.FILLER]
        if not any(token.kind is Kind.NUMBER for token in tokens):
            raise Unreadable("states no number")
        if tokens[-1].text in ("<", ">", "<=", ">="):
            raise Unreadable("ends in a sign that people use for both 'more' and 'less'")
        while tokens:
            token = tokens.pop(0)
            if token.kind is Kind.NUMBER:
                self._number(token.text, tokens)
            elif token.kind is Kind.HALF_MORE and self.shape.endswith("N"):
                self._half_more(tokens)
            elif token.kind in RELATIONS:
                self.shape += token.kind
            elif token.kind is Kind.CURRENCY:
                self.currencies.add(units.CURRENCIES.get(token.text, token.text))
            elif token == (Kind.SYMBOL, "minus") and self.sign == 1:
                self.sign = -1
            elif token == (Kind.SYMBOL, "plus"):
                self.plus_sign = True
            elif token.kind is Kind.PERIOD:
                self._rate(units.PERIODS[token.text])
            elif token.kind is Kind.PER and tokens and self.ends:
                self._rate(self._denominator(tokens))
            elif token.kind is Kind.WORD and not self.ends:
                self.leading_words.append(token.text)
            elif token.kind in (Kind.WORD, Kind.MEASURE, Kind.MULTIPLIER) and self.ends:
                self._suffix(token)
            else:
                raise Unreadable(f"has {token.text!r} where it is not understood")
        if self.sign == -1:
            raise Unreadable("has a dash that belongs to no number")

    def _number(self, text: str, rest: list[Token]) -> None:
        if text in words.FRACTIONS:
            if not rest or rest[0].kind not in (Kind.MEASURE, Kind.MULTIPLIER, Kind.WORD):
                raise Unreadable(f"does not say {text} of what")
            numeral = End(Fraction(words.FRACTIONS[text]))
        elif text in words.NUMBERS:
            numeral = End(Fraction(words.NUMBERS[text]), Fraction(1))
        else:
            numeral = End(*read_numeral(text, self.decimal_mark))
        if self.shape.endswith("N") and rest and self._continue_amount(numeral, rest[0].text):
            rest.pop(0)
            return
        self.ends.append(End(self.sign * numeral.value, numeral.step))
        self.nouns.append([])
        self.shape += Kind.NUMBER
        self.sign = 1

    def _half_more(self, rest: list[Token]) -> None:
        """Tell "an hour and a half" from "between 10 minutes and a half hour"."""
        end = self.ends[-1]
        has_own_unit = rest and rest[0].kind in (Kind.MEASURE, Kind.MULTIPLIER)
        if has_own_unit and (end.measure or end.multiplier > 1 or end.value == 0):
            rest[:0] = Token(Kind.AND, "and"), Token(Kind.NUMBER, "half")
        else:
            self.ends[-1] = replace(end, value=end.value + Fraction(1, 2), step=Fraction(0))

    def _continue_amount(self, numeral: End, measure: str) -> bool:
        """Add the "30 min" of "1 h 30 min" to the hour."""
        end = self.ends[-1]
        larger = units.MEASURES.get(end.measure or "")
        if measure == "m" and larger in ("hour", "year"):
            measure = "minute" if larger == "hour" else "month"
        factor = units.conversion(larger, units.MEASURES.get(measure, measure))
        if not factor or factor <= 1 or numeral.value >= factor or end.value < 0:
            return False
        self.ends[-1] = End(end.value * factor + numeral.value, numeral.step, measure=measure)
        return True

    def _suffix(self, token: Token) -> None:
        end, noun = self.ends[-1], self.nouns[-1]
        is_first = end.measure is None and not noun and self.per is None
        if token.kind is Kind.MULTIPLIER:
            if end.multiplier != 1 or not is_first:
                raise Unreadable(f"has {token.text!r} where it is not understood")
            self.ends[-1] = replace(end, multiplier=words.MULTIPLIERS[token.text])
        elif is_first and (token.kind is Kind.MEASURE or token.text in words.MONEY_MULTIPLIERS):
            self.ends[-1] = replace(end, measure=token.text)
        elif token.text not in self.leading_words:
            noun.append(units.MEASURES.get(token.text, token.text))

    @staticmethod
    def _denominator(tokens: list[Token]) -> str:
        token = tokens.pop(0)
        if token.kind is Kind.NUMBER and not re.fullmatch(r"10[0., ]+", token.text):
            raise Unreadable("does not read as one range")
        if token.kind in RELATIONS:
            raise Unreadable("offers two answers at once")
        return units.MEASURES.get(token.text, token.text)

    def _rate(self, per: str) -> None:
        # "$500 per person per month" has two; "$5/h to $10/h" has one, twice.
        parts = self.per.split("/") if self.per else []
        self.per = "/".join(dict.fromkeys([*parts, per]))
