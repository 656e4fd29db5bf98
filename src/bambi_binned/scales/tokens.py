"""Split a folded label into numbers, relations, units and other words."""

import re
import unicodedata
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from bambi_binned.scales import units, words
from bambi_binned.scales.idioms import in_plain_terms
from bambi_binned.scales.numerals import NUMERAL


class Kind(StrEnum):
    """Each value is one character, so that the shape of a label is a short string."""

    NUMBER = "N"
    HALF_MORE = "h"
    BELOW = "<"
    AT_MOST = "≤"
    ABOVE = ">"
    AT_LEAST = "≥"
    ONWARDS = "+"
    TO = "-"
    AND = "&"
    PER = "/"
    ARTICLE = "a"
    MULTIPLIER = "k"
    MEASURE = "u"
    CURRENCY = "$"
    PERIOD = "p"
    FILLER = "_"
    REVERSING = "!"
    WORD = "w"
    SYMBOL = "?"


RELATIONS = frozenset(map(Kind, "<≤>≥+-&"))


class Token(NamedTuple):
    kind: Kind
    text: str


_PIECE = re.compile(rf"{NUMERAL}|[^\W\d_]+|\.\.\.?|[<>]=|=[<>]|\S")
_TABLES: dict[Kind, Iterable[str]] = {
    Kind.FILLER: words.FILLERS | set(".,*"),
    Kind.REVERSING: words.REVERSING,
    Kind.MEASURE: units.MEASURES,
    Kind.CURRENCY: set(units.CURRENCIES) - {"a$", "s/"},  # as in "de $5 a $10" and "s/km"
    Kind.PERIOD: units.PERIODS,
    Kind.MULTIPLIER: words.MULTIPLIERS,
    Kind.NUMBER: {*words.FRACTIONS, *words.NUMBERS},
    Kind.HALF_MORE: words.AND_A_HALF,
    Kind.BELOW: words.BELOW | words.BUT_BELOW,
    Kind.AT_MOST: words.AT_MOST,
    Kind.ABOVE: words.ABOVE,
    Kind.AT_LEAST: words.AT_LEAST,
    Kind.ONWARDS: words.ONWARDS,
    Kind.TO: words.TO,
    Kind.AND: words.AND,
    Kind.PER: words.PER,
    Kind.ARTICLE: words.ARTICLES,
}
_PHRASES = {
    tuple(_PIECE.findall(phrase)): Token(kind, phrase)
    for kind, table in _TABLES.items()
    for phrase in table
}
_LONGEST_PHRASE = max(map(len, _PHRASES))

# A hyphen that only joins words: "under-18", "65-plus", "5-year".
_JOINS_TO = frozenset({Kind.ONWARDS, Kind.AND, Kind.MEASURE, Kind.WORD, Kind.FILLER})
_AFTER_A_UNIT = frozenset({None, Kind.TO, Kind.ONWARDS, Kind.AND})


def tokenize(text: str) -> list[Token]:
    text = in_plain_terms(text)
    pieces = list(_PIECE.finditer(text))
    texts = [piece[0] for piece in pieces]
    tokens: list[Token] = []
    position = 0
    while position < len(pieces):
        token, length = _longest_phrase(texts, position)
        if token.text == "-":
            token = _read_dash(text, pieces[position].start(), tokens)
        tokens.append(token)
        position += length
    return _settle_by_neighbours(tokens)


def _longest_phrase(pieces: list[str], start: int) -> tuple[Token, int]:
    for length in range(min(_LONGEST_PHRASE, len(pieces) - start), 0, -1):
        token = _PHRASES.get(tuple(pieces[start : start + length]))
        if token:
            return token, length
    piece = pieces[start]
    if piece[-1] in "0123456789":
        return Token(Kind.NUMBER, piece), 1
    if unicodedata.category(piece[0]) == "Sc":
        return Token(Kind.CURRENCY, piece), 1
    return Token(Kind.WORD if piece[0].isalpha() else Kind.SYMBOL, piece), 1


def _after_amount(tokens: list[Token]) -> bool:
    """Whether the tokens end in an amount, such as "5 hours" or "5 or more"."""
    for index in reversed(range(len(tokens))):
        token = tokens[index]
        if token.kind in (Kind.NUMBER, Kind.ONWARDS):
            return True
        if token.kind in RELATIONS:
            is_suffix = token.kind is Kind.ABOVE or token.text in ("less", "fewer")
            return is_suffix and index > 0 and tokens[index - 1].kind is Kind.AND
    return False


def _read_dash(text: str, index: int, before: list[Token]) -> Token:
    """A dash joins two ends, joins two words, or is a minus sign."""
    if _after_amount(before):
        return Token(Kind.TO, "-")
    if text[:index][-1:].isalpha():
        return Token(Kind.FILLER, "-")
    is_sign = text[index + 1 : index + 2] not in ("", " ")
    return Token(Kind.SYMBOL, "minus" if is_sign else "-")


def _settle_by_neighbours(tokens: list[Token]) -> list[Token]:
    settled: list[Token] = []
    numbers = [index for index, token in enumerate(tokens) if token.kind is Kind.NUMBER]
    for index, token in enumerate(tokens):
        following = tokens[index + 1].kind if index + 1 < len(tokens) else None
        after_amount = _after_amount(settled)
        number_follows = bool(numbers) and index < numbers[-1]
        if settled and settled[-1].kind is Kind.PER and token.text == "an":
            token = Token(Kind.MEASURE, "year")
        elif token.kind is Kind.ARTICLE:
            # "Less than a pack" holds a number, but "A little" does not.
            if following in (Kind.MEASURE, Kind.MULTIPLIER) or (following is Kind.WORD and settled):
                token = Token(Kind.PER, "a") if after_amount else Token(Kind.NUMBER, "one")
            elif token.text == "an":  # French for a year
                token = Token(Kind.MEASURE, "year")
            else:
                token = Token(Kind.TO if after_amount else Kind.FILLER, "a")
        elif token.text in words.ALSO_MEDIUM and following in (None, Kind.NUMBER):
            token = Token(Kind.WORD, token.text)
        elif token.text in words.NEEDS_NO_ONE and not after_amount:
            settled.append(Token(Kind.NUMBER, "one"))
        elif token.text == "y" and after_amount and following in _AFTER_A_UNIT:
            token = Token(Kind.MEASURE, "year")
        elif token.text == "+" and not after_amount and following is not None:
            token = Token(Kind.SYMBOL, "plus")
        elif token == (Kind.TO, "-") and following in _JOINS_TO and not number_follows:
            continue
        settled.append(token)
    return settled
