"""Words whose meaning depends on the language of the scale."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bambi_binned.scales import words
from bambi_binned.scales.refusals import refusal
from bambi_binned.scales.text import quote


class _Homonym(NamedTuple):
    """What to read in place of a word, by language or else by `unit=`. None is a refusal."""

    by_language: dict[str, str | None]
    by_unit: dict[str, str]
    otherwise: str | None
    meanings: str = ""


_HOMONYMS = {
    "mil": _Homonym(
        {"english": "million", "romance": "mil"},
        {"million": "million", "thousand": "mil"},
        None,
        "a thousand or a million",
    ),
    "j": _Homonym(
        {"german": "year", "romance": "day"},
        {"year": "year", "day": "day"},
        None,
        "days (jours) or years (Jahre)",
    ),
    "billion": _Homonym(
        {"english": "billion", "german": None, "romance": None},
        {},
        "billion",
        "a thousand million or a million million",
    ),
    "mn": _Homonym({"romance": "minute"}, {}, "m"),
}


def languages(texts: Mapping[str, str]) -> set[str]:
    """The groups of languages whose telltale words are in the labels."""
    used = {word for text in texts.values() for word in re.findall(r"[a-z]+", text)}
    found = {name for name, telltale in words.LANGUAGES.items() if used & telltale}
    # "A" is an English word too, so it counts only where nothing else tells.
    return found or ({"romance"} if "a" in used else set())


def without_homonyms(texts: Mapping[str, str], unit: str | None) -> dict[str, str]:
    """The folded labels, with each such word replaced by one that has a single meaning."""
    spoken, settled = languages(texts), dict(texts)
    for word, homonym in _HOMONYMS.items():
        pattern = re.compile(rf"(?:(?<=\d)|(?<=[^a-z(]))(?<![a-z]){word}(?![a-z])")
        if not (labels := [label for label, text in texts.items() if pattern.search(text)]):
            continue
        readings = {homonym.by_language[name] for name in spoken & homonym.by_language.keys()}
        if len(readings) != 1:
            fallback = None if readings else homonym.otherwise
            readings = {homonym.by_unit.get(unit or "", fallback)}
        if (reading := readings.pop()) is None:
            choices = " or ".join(f"unit={name!r}" for name in homonym.by_unit)
            advice = f" Say which with {choices}." if choices else ""
            problem = f"In {quote(labels[0])}, {word!r} could be {homonym.meanings}.{advice}"
            raise refusal(problem, labels)
        settled |= {label: pattern.sub(reading, settled[label]) for label in labels}
    return settled
