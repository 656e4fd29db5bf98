"""What surrounds the range in a label: codes, names, brackets, and answers given in words."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import Enum
from fractions import Fraction

from bambi_binned.scales import words
from bambi_binned.scales.damage import DATE_FIX, as_spreadsheet_date
from bambi_binned.scales.grammar import End, Statement, read_statement
from bambi_binned.scales.text import Unreadable, fold
from bambi_binned.scales.tokens import Kind, tokenize


class Worded(Enum):
    """Answers that state no number."""

    NON_ANSWER = "non-answer"
    NOT_APPLICABLE = "not applicable"
    TOTAL = "total"
    ZERO = "zero"
    NEVER = "never"
    NEGATIVE = "negative"


type Meaning = Statement | Worded

_MARKED_CODE = re.compile(
    r"(?:[(\[](?:-?\d{1,3}|[a-z])[)\]] ?"  # (01)
    r"|-?\d{1,3}(?:[.:](?![\d.-])| ?[)=](?![<>])|_(?!to_|or_|and_|plus|\d+$)) ?"  # 1.  1)  1_
    r"|[a-z](?:[.:] |\) ?|_))"  # a.
    r"(?=\S)"
)
_AMOUNT = r"[$€£]?\d[\d.,]* ?[%km€]?"
_LOSS = rf"[$€£]?\({_AMOUNT}\)"
_WITH_LOSSES = re.compile(
    rf"{_LOSS} ?(?:-|to) ?(?:{_LOSS}|{_AMOUNT})|{_LOSS} (?:or|and) (?:less|below|lower|under)"
    rf"|(?:less than|below|under|<) ?{_LOSS}"
)
_BARE_CODE = re.compile(r"(-?\d{1,3})(?: ?- ?| )(\S.*)")
_FLOAT = r"[-+]?(?:(?:\d{1,25}(?:\.\d{0,25})?|\.\d{1,25})(?:e[-+]?\d{1,2})?|inf(?:inity)?|∞)"
_INTERVAL = re.compile(rf"([\[(\]]) ?({_FLOAT}|) ?[,;] ?({_FLOAT}|) ?([\])\[])")
_BRACKETED = re.compile(r"([\[(\]])([^\[\]()]+)([\])\[])([^\d\[\]()]*)")
_ASIDE = re.compile(r"([^()\[\]]*)[(\[]([^()\[\]]*)[)\]]([^()\[\]]*)")
_NON_ANSWER, _NOT_APPLICABLE, _TOTAL = (
    re.compile(r"(?<![a-z])(?:{})(?![a-z])".format("|".join(map(re.escape, sorted(phrases)))))
    for phrases in (words.NON_ANSWER_PHRASES, words.NOT_APPLICABLE_PHRASES, words.TOTALS)
)
_WITHOUT = re.compile(
    r"(?:{})(?: |(?<='))(.+)".format("|".join(sorted(words.WITHOUT, key=len, reverse=True)))
)
_NO_TOTAL = frozenset({Kind.NUMBER, Kind.REVERSING})  # "Total loss"


def without_code(label: str) -> str:
    """The folded label without a marked code in front, such as "3." or "(03)"."""
    text = fold(label)
    if text in words.NON_ANSWERS:
        return text
    for _ in range(3):
        if _WITH_LOSSES.fullmatch(text):  # Accountants put negative amounts in brackets.
            return re.sub(r"([$€£]?)\((.+?)\)", r"-\1\2", text)
        if match := _MARKED_CODE.match(text):
            text = text[match.end() :]
    return text


def without_bare_codes(texts: Sequence[str]) -> list[str]:
    """Drop codes as in "2 - $10,000 to $14,999", which only the whole scale tells from ranges."""
    answers = [text for text in texts if not _is_non_answer(text)]
    matches = [match for text in answers if (match := _BARE_CODE.fullmatch(text))]
    if len(matches) < max(len(answers), 2) or all(map(_try_reading, answers)):
        return list(texts)
    codes = sorted(int(match[1]) for match in matches)
    rests = {match[0]: match[2] for match in matches}
    meanings = [_try_reading(rest) for rest in rests.values()]
    consecutive = codes == list(range(codes[0], codes[0] + len(codes)))
    # In "1-2", "2-3", "3-4+" the first numbers are consecutive too, but no range remains.
    range_remains = any(
        isinstance(meaning, Statement) and (meaning.is_range or meaning.lower is None)
        for meaning in meanings
    )
    if consecutive and range_remains:
        return [rests.get(text, text) for text in texts]
    return list(texts)


def _try_reading(text: str, decimal_marks: str = ".,") -> Meaning | None:
    for mark in decimal_marks:
        try:
            return read_label(text, mark)
        except Unreadable:
            continue
    return None


def read_label(text: str, decimal_mark: str) -> Meaning:
    """Read a folded label from which the code has been taken."""
    if date := as_spreadsheet_date(text):
        raise Unreadable(f"{date}. {DATE_FIX}")
    if worded := _read_worded(text):
        return worded
    if interval := read_interval(text):
        return interval
    if match := _BRACKETED.fullmatch(text):
        return _read_bracketed(match, decimal_mark)
    if match := _ASIDE.fullmatch(text):
        return _read_with_aside(match[1].strip(), match[2].strip(), match[3].strip(), decimal_mark)
    if len(parts := re.split(": | = ", text)) == 2:
        return _read_with_aside(parts[0], parts[1], "", decimal_mark)
    return read_statement(_without_name(text), decimal_mark)


def _is_non_answer(text: str) -> bool:
    # A code may stay on a non-answer: "99 Refused", "Missing (-9)".
    rest = re.sub(r"^-?\d{1,7} (?:- )?| \(-?\d{1,7}\)$", "", text)
    if text in words.NON_ANSWERS or rest in ("na", "nan"):
        return True
    if re.search(r"\d", rest) or not (_NON_ANSWER.search(rest) or _NOT_APPLICABLE.search(rest)):
        return False
    kinds = _kinds(rest)  # "Not sure, but more than one" is an answer
    return not (Kind.NUMBER in kinds and kinds & {Kind.BELOW, Kind.ABOVE})


def _read_worded(text: str) -> Worded | None:
    if _TOTAL.match(text) and not _kinds(re.sub(r"(19|20)\d\d", "", text)) & _NO_TOTAL:
        return Worded.TOTAL
    if not _is_non_answer(text):
        return _read_amount(text)
    for part in re.split(r" ?[/,;] ?| (?:or|oder|ou|o) ", text):
        if _read_amount(part) or part in words.COUNTLESS:
            raise Unreadable(f"joins the answer {part!r} to a non-answer")
    is_mixed = _NON_ANSWER.search(text) or text in words.NON_ANSWERS
    return (
        Worded.NON_ANSWER if is_mixed or not _NOT_APPLICABLE.search(text) else Worded.NOT_APPLICABLE
    )


def is_heading(text: str, scale: Collection[str]) -> bool:
    """Whether a label that fits no range of the scale heads a table, or its rows with an amount."""
    if total := _TOTAL.match(text):
        return not words.REVERSING & set(text[total.end() :].split()[:1])
    first, *kind = text.split() or [""]
    lacked = {thing.split()[-1] for thing in map(missing_thing, scale) if thing}
    is_amount = bool(kind) and kind[-1] in words.AMOUNTS | lacked
    return first in words.WITH and is_amount and not _kinds(" ".join(kind)) & _NO_TOTAL


def with_minus_in_words(texts: Sequence[str]) -> list[str]:
    """Beside "3,500+", "100-" is 100 or less. Without it, some mean 100 or more."""
    if not any(text.endswith("+") for text in texts):
        return list(texts)
    return [re.sub(r"^([^-]*\d[^-]*)-$", r"\1 or less", text) for text in texts]


def _read_amount(text: str) -> Worded | None:
    text = text.rstrip(".")
    *kind, thing = (missing_thing(text) or "?").split()
    if text in words.ZEROS or (thing in words.AMOUNTS and words.UNSTATED.isdisjoint(kind)):
        return Worded.ZERO
    if text in words.NEVER:
        return Worded.NEVER
    return Worded.NEGATIVE if text in words.NEGATIVES else None


def missing_thing(text: str) -> str | None:
    """The "cars" of "no cars"."""
    match = _WITHOUT.fullmatch(text)
    return match[1] if match else None


def read_interval(text: str) -> Statement | None:
    """Interval notation as pandas and R print it, in which a comma never groups digits."""
    match = _INTERVAL.fullmatch(text)
    if not match:
        return None
    opening, left, right, closing = match.groups()

    def end(number: str, included: bool, is_lower: bool) -> End | None:
        if not number or "inf" in number or "∞" in number:
            if number and number.startswith("-") != is_lower:
                raise Unreadable("runs backwards")
            return None
        step = 0 if "e" in number else Fraction(1, 10 ** len(number.partition(".")[2]))
        return End(Fraction(number), Fraction(step), included=included)

    lower, upper = end(left, opening == "[", True), end(right, closing == "]", False)
    if lower is None and upper is None:
        raise Unreadable("has no finite end")
    return Statement(lower, upper, exact=opening + closing != "[]")


def _read_bracketed(match: re.Match[str], decimal_mark: str) -> Meaning:
    """Read "[10-20)", "]1,5 ; 2,5]", "(0,5] min", or a label that is merely in brackets."""
    opening, inside, closing, unit = match.groups()
    separator = "[,;]" if inside.count(",") == 1 and not re.search(r"[-;]", inside[1:]) else ";|, "
    meaning = read_label(re.sub(separator, " to ", inside).strip() + unit, decimal_mark)
    if opening + closing in ("()", "[]") or not isinstance(meaning, Statement):
        return meaning
    if not (meaning.lower and meaning.upper and meaning.is_range):
        raise Unreadable("does not read as one range")
    return replace(
        meaning,
        lower=replace(meaning.lower, included=opening == "["),
        upper=replace(meaning.upper, included=closing == "]"),
        exact=True,
    )


def _kinds(text: str) -> set[Kind]:
    return {token.kind for token in tokenize(text)} - {Kind.FILLER}


def _without_name(text: str) -> str:
    """The "0-5" of "Low - 0-5" and of "0-5 - low"."""
    head, _, rest = text.partition(" - ")
    if rest and _kinds(head) == {Kind.WORD}:
        return rest
    rest, _, tail = text.rpartition(" - ")
    return rest if rest and _kinds(tail) == {Kind.WORD} else text


def _read_with_aside(head: str, aside: str, tail: str, decimal_mark: str) -> Meaning:
    """A label in two parts, either of which may be a name, a remark or the range."""
    main, aside = f"{head} {tail}".strip(), re.sub(r"(?<![\d.,])(?<!\d )'?000'?s?$", "k", aside)
    outer = _try_reading(main, decimal_mark) if main else None
    if not re.search(r"\d", aside):
        if re.fullmatch(
            r"e?[sn]?|(in|ex)cl.*|(before|after) [a-z ]+", aside
        ):  # hour(s), (including loss), (before tax)
            return read_label(main, decimal_mark)
        if isinstance(outer, Worded):
            return outer
        if outer and _kinds(aside) & _QUALIFYING:
            return read_statement(f"{head} {aside} {tail}", decimal_mark)
        if outer or Kind.NUMBER not in _kinds(aside):
            return read_label(main, decimal_mark) if main else read_label(aside, decimal_mark)
    if outer is None:
        is_name = not re.search(r"\d", main) or re.fullmatch(r"[a-z ]+\d\d?", main)
        if not is_name or (Kind.REVERSING in _kinds(main) and not _is_zero(aside, decimal_mark)):
            raise Unreadable("does not read as one range")
        return read_label(aside, decimal_mark)
    inner = _try_reading(aside, decimal_mark)
    if inner is None and _try_reading(aside):
        return read_label(aside, decimal_mark)  # raises: its separators rule this mark out
    if not isinstance(inner, Statement) or inner.is_single:
        return outer
    if outer is Worded.NEGATIVE and any(end.value > 0 for end in inner.ends):
        raise Unreadable("gives a loss as a positive number")
    if isinstance(outer, Worded):
        return inner
    if outer.is_single:
        if re.fullmatch(r"\d\d?", main):  # a code
            return inner
        raise Unreadable("states both a single value and a range")
    return inner if _narrows(inner, outer) else outer


# In an aside, these change what the numbers mean: "10-20 (thousands)", "5% (loss)".
_QUALIFYING = frozenset(map(Kind, "ku$p!<>+"))


def _is_zero(text: str, decimal_mark: str) -> bool:
    meaning = _try_reading(text, decimal_mark)
    return isinstance(meaning, Statement) and all(end.value == 0 for end in meaning.ends)


def _narrows(inner: Statement, outer: Statement) -> bool:
    """Whether the aside adds an end, as in "Under 15 (10 to 14)", and is in the same unit."""
    if outer.is_range or not inner.is_range:
        return False
    (stated,) = outer.ends
    repeated = inner.ends[0 if outer.lower else 1]
    distance = abs(stated.value * stated.multiplier - repeated.value * repeated.multiplier)
    return distance <= repeated.step * repeated.multiplier
