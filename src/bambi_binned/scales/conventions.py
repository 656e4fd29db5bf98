"""What a scale decides as a whole: its language, its decimal mark and its unit."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from bambi_binned.scales import units, words
from bambi_binned.scales.grammar import End, Statement, same_noun
from bambi_binned.scales.labels import Meaning, read_label
from bambi_binned.scales.text import Unreadable, fold, quote, refusal

_MILLION = "million"
_MOST_UNREADABLE = 50  # enough to refuse a column of free text without reading it all


@dataclass(frozen=True)
class Conventions:
    decimal_mark: str = "."
    unit: str | None = None  # of the bounds, as shown to the user
    measure: str | None = None  # the unit that labels are converted to, if they have one
    default_measure: str | None = None  # for labels that name none; None if several are in use
    m_means: str | None = None
    currencies: frozenset[str] = frozenset()
    noun: tuple[str, ...] = ()
    per: str | None = None

    @property
    def counts_things(self) -> bool:
        """Whether the labels name something that comes in whole numbers, or a plural."""
        is_plural = any(len(word) > 4 and word.endswith("s") for word in self.noun)
        return (is_plural or _is_counted(self.noun)) and not (self.currencies or self.measure)

    def settle(self, end: End) -> End:
        """The end with its unit spelled canonically, or turned into a multiplier."""
        if end.measure is None:
            return end
        if end.measure in words.MONEY_MULTIPLIERS and self.m_means == _MILLION:
            multiplier = end.multiplier * words.MONEY_MULTIPLIERS[end.measure]
            return replace(end, multiplier=multiplier, measure=None)
        if end.measure == "m":
            return replace(end, measure=self.m_means or "m")
        return replace(end, measure=units.MEASURES.get(end.measure, end.measure))

    def factor(self, measure: str | None) -> Fraction | None:
        """What converts a number in `measure` to the unit of the bounds."""
        if measure is None and self.default_measure is None:
            return Fraction(1) if self.measure is None else None
        return units.conversion(measure or self.default_measure, self.measure)

    def covers(self, statement: Statement) -> bool:
        """Whether a statement is about the same thing as the scale."""
        return (
            statement.currencies <= self.currencies
            and statement.per in (None, self.per)
            and (not statement.noun or same_noun(statement.noun, self.noun))
        )


def read_with_one_mark(
    texts: Mapping[str, str],
) -> tuple[str, dict[str, Meaning], dict[str, str]]:
    """The decimal mark, each label's meaning under it, and why the other labels have none."""
    meanings: dict[str, dict[str, Meaning]] = {".": {}, ",": {}}
    reasons: dict[str, dict[str, str]] = {".": {}, ",": {}}
    for mark in meanings:
        for label, text in texts.items():
            try:
                meanings[mark][label] = read_label(text, mark)
            except Unreadable as reason:
                reasons[mark][label] = str(reason)
                if len(reasons[mark]) == _MOST_UNREADABLE:
                    break
    mark = min(reasons, key=lambda mark: len(reasons[mark]))
    if not reasons["."] and not reasons[","] and meanings["."] != meanings[","]:
        mark = _choose_decimal_mark(texts, meanings)
    return mark, meanings[mark], reasons[mark]


def _choose_decimal_mark(texts: Mapping[str, str], meanings: dict[str, dict[str, Meaning]]) -> str:
    """Decide a scale in which every separator has three digits after it, as in "1.500"."""
    unclear = [label for label in texts if meanings["."][label] != meanings[","][label]]
    found = {mark for label in unclear for mark in re.findall(r"\d([.,])\d{3}", texts[label])}
    problem = f"In {quote(unclear[0])}, a separator could mark thousands or decimals"
    if len(found) != 1:
        raise refusal(f"{problem}: the scale uses both '.' and ','.", unclear)
    (as_decimal,) = found
    as_thousands = "," if as_decimal == "." else "."
    backwards = {mark: sum(map(_runs_backwards, meanings[mark].values())) for mark in meanings}
    if backwards[as_decimal] != backwards[as_thousands]:
        return min(backwards, key=backwards.__getitem__)

    statements = [each for each in meanings[as_decimal].values() if isinstance(each, Statement)]
    ends = [end for statement in statements for end in statement.ends]
    continental = bool(languages(texts) - {"english"})
    is_usual_grouping = continental == (as_decimal == ".")
    has_hundreds = any(end.step == 1 and end.value >= 100 for end in ends)
    # Fuel is priced to three decimals, and so are millions.
    is_plain_money = any(each.currencies for each in statements) and not (
        any(each.per not in (None, *units.TIME_UNITS) for each in statements)
        or any(end.step < 1 and (end.multiplier > 1 or end.measure) for end in ends)
    )
    if is_usual_grouping or has_hundreds or is_plain_money:
        return as_thousands
    raise refusal(f"{problem}, and nothing in the scale decides which.", unclear)


def _runs_backwards(meaning: Meaning) -> bool:
    if not isinstance(meaning, Statement) or not meaning.is_range:
        return False
    lower, upper = meaning.ends
    comparable = lower.multiplier == upper.multiplier and lower.measure in (None, upper.measure)
    return comparable and lower.value > upper.value


def find_conventions(
    statements: Mapping[str, Statement],
    decimal_mark: str,
    unit: str | None,
    overridden: list[Statement],
) -> Conventions:
    """Settle the unit, and refuse a scale whose labels measure different things."""
    currencies = _agreed_currencies(statements)
    unit_is_currency = unit in units.CURRENCIES.values()
    conventions = Conventions(
        decimal_mark,
        currencies=currencies or frozenset([unit] if unit and unit_is_currency else []),
        per=_agreed_rate(statements),
        noun=_agreed_noun(statements, unit),
    )
    conventions = replace(conventions, m_means=_meaning_of_m(statements, conventions, unit))
    ends = {label: list(map(conventions.settle, each.ends)) for label, each in statements.items()}
    is_multiplied = any(end.multiplier > 1 for own in ends.values() for end in own)
    if unit and fold(unit) in words.MULTIPLIERS and (is_multiplied or currencies):
        unit = None

    measures = {end.measure: label for label, own in ends.items() for end in own if end.measure}
    if not measures:
        own_unit = _with_noun(_currency_name(currencies), conventions, statements)
        drops_words = conventions.noun and unit_is_currency
        if unit and currencies and (drops_words or not _same_currency(unit, currencies)):
            raise ValueError(f"The labels are in {own_unit}, which cannot be converted to {unit}.")
        measure = unit if unit in units.MEASURES.values() else None
        return replace(conventions, unit=unit or own_unit, measure=measure, default_measure=measure)

    first = next(iter(measures))
    for measure, label in measures.items():
        if currencies or not units.conversion(measure, first):
            other = _currency_name(currencies) or first
            raise refusal(f"{quote(label)} is in {measure}, but the scale is in {other}.", [label])
    if unit and not units.conversion(first, unit) and not unit.startswith(f"{first}/"):
        raise ValueError(f"The labels are in {first}, which cannot be converted to {unit}.")
    # Overriding the one label in minutes must not turn the scale, and the override, into hours.
    in_use = {conventions.settle(end).measure for each in overridden for end in each.ends}
    smallest = min(
        [*measures, *filter(None, in_use)],
        key=lambda each: units.conversion(each, first) or math.inf,
    )
    measure = unit if unit and units.conversion(first, unit) else smallest
    is_rate = conventions.per and measure not in (*units.TIME_UNITS, "%")
    own_unit = f"{measure}/{conventions.per}" if is_rate else measure
    return replace(
        conventions,
        unit=unit or _with_noun(own_unit, conventions, statements),
        measure=measure,
        default_measure=first if len(measures) == 1 else None,
    )


def _agreed_currencies(statements: Mapping[str, Statement]) -> frozenset[str]:
    seen: frozenset[str] = frozenset()
    for label, statement in statements.items():
        seen |= statement.currencies
        is_sign_and_name = len(seen) == 2 and any(
            sign in seen and seen & names for sign, names in units.SHARED_SIGNS.items()
        )
        if len(seen) > 1 and not is_sign_and_name:
            raise refusal(
                f"With {quote(label)} the scale mixes currencies: {', '.join(sorted(seen))}.",
                [label],
            )
    return seen


def _currency_name(currencies: frozenset[str]) -> str | None:
    name = min(currencies, key=len, default=None)
    return "$" if name == "US$" else name


def _same_currency(unit: str, currencies: frozenset[str]) -> bool:
    """Whether `unit=` only renames the labels' currency."""
    if unit not in (*units.CURRENCIES.values(), *units.MEASURES.values()):
        return True
    return any(
        unit == each
        or unit in units.SHARED_SIGNS.get(each, ())
        or each in units.SHARED_SIGNS.get(unit, ())
        for each in currencies
    )


def _agreed_rate(statements: Mapping[str, Statement]) -> str | None:
    rates = {each.per: label for label, each in statements.items() if each.per}
    if len(rates) > 1:
        (first, first_label), (second, second_label), *_ = rates.items()
        raise refusal(
            f"{quote(first_label)} is per {first}, but {quote(second_label)} is per {second}.",
            [label for label, each in statements.items() if each.per not in (None, first)],
            f"per {first}",
        )
    return next(iter(rates), None)


def _agreed_noun(statements: Mapping[str, Statement], unit: str | None) -> tuple[str, ...]:
    """A word that is not understood is harmless only if every label has it in the same place."""
    worded = [each for each in statements.values() if each.noun]
    nouns = [each.noun for each in worded]
    noun = max(nouns, key=lambda own: (nouns.count(own), len("".join(own))), default=())
    rate = _agreed_rate(statements)
    has_measure = any(end.measure for each in statements.values() for end in each.ends)
    is_named = same_noun(noun, tuple(fold(unit or "").split()))
    is_understood = noun == ("ago",) or is_named or (_is_counted(noun) and not has_measure)
    rate_is_understood = not rate or all(
        part in units.MEASURES.values() or _is_counted((part,)) for part in rate.split("/")
    )

    def differs(each: Statement) -> bool:
        if not each.noun:
            return not (is_understood or not noun or _continues(each, worded))
        return not same_noun(each.noun, noun) or each.leading_words != worded[0].leading_words

    amounts = {label: each for label, each in statements.items() if not each.is_zero}
    # The words after a lone number may be its relation, as in the Dutch "5 of meer".
    is_lone = len(amounts) == 1 and len(worded) == 1 and worded[0].is_single and not is_understood
    if is_lone or any(map(differs, amounts.values())):
        by_oddness = sorted(amounts.items(), key=lambda item: not differs(item[1]))
        odd = {label: " ".join(each.noun) for label, each in by_oddness if each.noun}
    elif not rate_is_understood and not all(each.per for each in amounts.values()):
        odd = {label: each.per for label, each in amounts.items() if each.per}
    else:
        odd = {}
    for label, text in odd.items():
        raise refusal(
            f"{quote(label)} has words that are not understood and that other labels do not "
            f"share: {text!r}. They may be a unit or a multiplier, or mean 'or more'.",
            odd,
        )
    return noun


def _continues(bare: Statement, worded: list[Statement]) -> bool:
    """Whether it is an open end that carries on from their numbers, as "6+" from "3-5 packs"."""
    end, *other = bare.ends
    if other or bare.currencies or end.measure or (len(worded) == 1 and not worded[0].is_range):
        return False
    theirs = [own for each in worded for own in each.ends]
    outermost = (max if bare.lower else min)(own.value for own in theirs)
    is_plain = all(own.multiplier == 1 for own in (end, *theirs))
    return is_plain and abs(end.value - outermost) <= end.step


def _is_counted(noun: tuple[str, ...]) -> bool:
    return any(same_noun(noun, (word,)) for word in words.COUNTED)


def _with_noun(unit: str | None, conventions: Conventions, labels: Iterable[str]) -> str | None:
    """Words that are not understood stay in the unit, as they were spelled: "tys. zł"."""
    if conventions.noun in ((), ("ago",)):
        return unit
    pattern = re.compile(r"[^\W\d]+(?:\.(?= ))?")
    spelled = {fold(word).rstrip("."): word for label in labels for word in pattern.findall(label)}
    noun = " ".join(spelled.get(word, word) for word in conventions.noun)
    if unit:
        return f"{noun} {unit}" if conventions.currencies else f"{unit} {noun}"
    return f"{noun}/{conventions.per}" if conventions.per else noun


def _meaning_of_m(
    statements: Mapping[str, Statement], conventions: Conventions, unit: str | None
) -> str | None:
    ends = [end for statement in statements.values() for end in statement.ends]
    # Beside "1Cr", the "L" of "50L" is a lakh and not a litre.
    multiplied = [end for end in ends if end.multiplier >= 100_000]
    if conventions.currencies or (multiplied and not any(end.measure for end in multiplied)):
        return _MILLION
    labels = [
        label for label, each in statements.items() if any(end.measure == "m" for end in each.ends)
    ]
    if not labels:
        return None
    neighbours = {units.MEASURES.get(end.measure or "") for end in ends if end.measure != "m"}
    for hints in (neighbours, {unit}):
        meanings = {
            meaning
            for meaning, company in [
                ("minute", {"second", "minute", "hour"}),
                ("month", {"week", "month", "year"}),
                ("m", {"mm", "cm", "m", "km"}),
            ]
            if hints & company
        }
        if len(meanings) == 1:
            return meanings.pop()
    counts_things = unit is not None and unit not in units.MEASURES.values()
    if counts_things or any(end.multiplier > 1 or end.measure == "b" for end in ends):
        return _MILLION
    raise refusal(
        f"In {quote(labels[0])}, 'm' could be minutes, months, metres or millions. Say which with "
        "unit='minute', unit='month', unit='metre' or unit='million'.",
        labels,
    )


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
