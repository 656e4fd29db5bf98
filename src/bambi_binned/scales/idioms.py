"""Turns of phrase and shorthand, rewritten into what the grammar reads."""

import re
from typing import Any

from bambi_binned.scales import words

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
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _REWRITES]


def in_plain_terms(text: str) -> str:
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return re.sub(r"[a-z]+", lambda word: words.COMPOUNDS.get(word[0], word[0]), text)
