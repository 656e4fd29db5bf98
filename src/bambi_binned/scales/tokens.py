"""Split a folded label into numbers, relations, units and other words."""

import re
import unicodedata
from collections.abc import Iterable
from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

from bambi_binned.scales import units, words
from bambi_binned.scales.text import Unreadable

# Everything that belongs to one number; `read_numeral` decides whether it is well formed.
NUMERAL = (
    r"(?:[0-9]{1,3} )?[1-7]/[2348](?![0-9])"
    r"|[0-9]+(?:\.[0-9]+)?e[-+]?[0-9]{1,2}(?![0-9])"
    r"|(?:[0-9]{1,3}(?:[ '][0-9]{3}(?![0-9]))+|[0-9]+|\.[0-9]+)(?:[.,][0-9]+)*"
)
_MAX_LENGTH = 30
_WELL_FORMED = {
    mark: re.compile(
        r"(?P<whole>\d*"
        rf"|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"  # Indian: 12,34,567
        rf"(?:[{mark}](?P<decimals>\d+))?"
    )
    for mark, group in (".,", ",.")
}


def read_numeral(text: str, decimal_mark: str) -> tuple[Fraction, Fraction]:
    """Its value, and one unit of its last digit, or zero where it has no such digit."""
    if len(text) > _MAX_LENGTH:
        raise Unreadable("has a number with too many digits")
    if "/" in text:
        *whole, part = text.split()
        if Fraction(part) >= 1:
            raise Unreadable(f"has {text!r}, which may or may not be a fraction")
        return sum(map(int, whole)) + Fraction(part), Fraction(0)
    if "e" in text:
        return Fraction(text), Fraction(0)
    match = _WELL_FORMED[decimal_mark].fullmatch(text)
    if not match:
        raise Unreadable(f"has the number {text!r}, whose separators do not fit the scale")
    decimals = match["decimals"] or ""
    step = Fraction(1, 10 ** len(decimals))
    return int(re.sub(r"\D", "", match["whole"]) + decimals) * step, step


_YEAR = r"(?= ?(?:1[6-9]|20)\d\d(?![\d.,]))"
_CURRENCY = r"(?=€|(?:eur|euro|usd|chf|gbp|sek|nok|dkk|kr)(?![a-z]))"


def _run(match: re.Match[str]) -> str:
    """The range of "7, 8 or 9"."""
    numbers = list(map(int, re.findall(r"\d+", match[0])))
    is_run = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return f"{numbers[0]}-{numbers[-1]}" if is_run else match[0]


_REWRITES: list[tuple[str, Any]] = [
    (r"(?<=\d)_(?=\d)", "-"),
    (r"_", " "),
    # Units and currencies.
    (r"(?<![a-z])(m|km|ft)2(?![\d.,])", r"\1²"),
    (r"(?<=\d)[.,]-(?= ?[^\d ]| - |$)", ""),  # 500,- €
    (r"(?<![a-z\d])s/\.? ?(?=\d)", "soles "),
    (r"(?<=[a-z])\.(?=\d)", " "),  # Rs.500 is not half a rupee
    (r"(?<![a-z])a\$", "aud "),
    (rf"(?<![a-z])[kt] ?{_CURRENCY}", "k "),  # TEUR
    (rf"(?<![a-z])(m|mio|mrd|mds?){_CURRENCY}", r"\1 "),
    (r"(?<=\d) ?um(?![a-z])", " micron"),
    (r"(?<=\d) ?x(?![a-z])", " times"),
    (r"(?<=\d) ?in\.?(?=$| ?[-+]| or | to )", " inch"),
    (r"(\d ?h) ?([0-5]\d)(?![\d.,]| ?m)", r"\1 \2 min"),  # 1h30
    (r"(\d ?(?:'|ft) ?\d\d?) ?in\b", r"\1 inch"),
    (r"(?<![\d.,'])(\d ?' ?\d\d?)(?![\d.,]| ?(?:\"|''|in))", r"\1 inch"),  # 5'4
    # Ranges.
    (r"^([^<>]+)<= ?([a-z]+) ?(?=<)", r"\2 >= \1 "),  # 5 <= x < 10
    (r"^([^<>]+)< ?([a-z]+) ?(?=<)", r"\2 > \1 "),
    (r"^[a-z] ?(?=[<>])", ""),
    (r"^\d{1,3}(?:, \d{1,3})+,? (?:or|oder|ou|o) \d{1,3}(?![\d.,])", _run),
    (r"^(\d\d) ?/ ?(\d\d)(?= [a-z])", r"\1-\2"),  # 15/24 ans
    (r"^d[oa]s (?=\d)", ""),  # Portuguese "from", not Spanish "two"
    (r"^(?:none|never|zero|nothing),? or (?=less|under|up to)", ""),
    (r"^(?:\$?[01] ?(?:to|-) ?(.+)|((?:less|under) .+)) (?:or|including) loss$", r"up to \1\2"),
    (r"^([<>=]* ?)1 ?: ?(?=[1-9]\d*$)", r"\1"),  # the titre 1:40
    # Times and dates.
    (r"^y(\d[\d-]*)$", r"\1 years"),  # Eurostat's Y5-9
    (r"^within the (?:past|last) (?=day|week|month|year)", "less than 1 "),
    (r"^within the (?:past|last) ", "within "),
    (r"(?<=[a-z] )(?:past|last) 12 months$", "past year"),
    (r"^(1[6-9]|20)(\d\d) ?- ?(\d\d)$", r"\1\2-\1\3"),  # 1981-90
    (r"^(\d*[1-9])0'?s$", r"\g<1>0-\g<1>9"),  # 20s, 1950s
    (r"^(\d*[1-9]0)'?s(?= (?:or|and) (?:older|later)$)", r"\1"),
    # Before a number that is not a year these mean "ago" and "for".
    (rf"^(?:vor|pre-?){_YEAR}", "before "),
    (rf"^(?:nach|post-?){_YEAR}", "after "),
    (rf"^(?:since|seit|depuis){_YEAR}", "from "),
]


def _in_plain_terms(text: str) -> str:
    """Turns of phrase and shorthand, rewritten into what the grammar reads."""
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return re.sub(r"[a-z]+", lambda word: words.COMPOUNDS.get(word[0], word[0]), text)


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
    text = _in_plain_terms(text)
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
