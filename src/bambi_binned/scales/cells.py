"""Columns of printed cells: counts such as "17", "<6" and "*", percentages, and lab results."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bambi_binned.scales.conventions import find_conventions
from bambi_binned.scales.damage import DATE_FIX, as_spreadsheet_date
from bambi_binned.scales.grammar import End, Statement, read_statement
from bambi_binned.scales.labels import Worded, read_label, with_minus_in_words
from bambi_binned.scales.spans import candidates
from bambi_binned.scales.text import (
    MAX_LABEL_LENGTH,
    Unreadable,
    as_printed,
    as_text,
    distinct_values,
    fold,
    last_digit,
    quote,
    some_rows,
    spelling_key,
)

type Markers = Mapping[Any, tuple[float, float]] | None

LARGEST_COUNT = 1e15
"""Whole numbers are exact as floats up to a little above this."""

EMPTY_CELL = (
    "is empty. An empty cell is never taken as zero: write 0 if it is one, drop the row if the "
    "count is unknown, or fill in the publisher's marker and pass markers=. If the file has a "
    "marker such as 'NA' or 'N/A' there, read it with keep_default_na=False"
)

PERCENT_SIGN = r"(?<=\d)\s*(?:[%\uff05]|per\s?cent)"

_RELATIONS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}

_PLAIN = {mark: re.compile(rf"-?\d+(?:[{mark}]\d+)?(?:e[-+]?\d\d?)?") for mark in ".,"}
# No separator of thousands looks like this.
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(?:0,\d+|\d+,(?:\d\d?|\d{4,}))(?![\d.,])")
_RESULT_FIX = "Write each cell as a value or a bound, such as 1.4, <0.5 or 3-5"


class PrintedCounts(NamedTuple):
    """The bounds of each cell, both included, and how hidden cells were read.

    `printed` marks the cells that are plain numbers, as opposed to ranges and markers.
    """

    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    notes: list[str]
    printed: NDArray[np.bool_]


def read_cells(
    column: pd.Series,
    markers: Markers = None,
    *,
    prints_zeros: bool = False,
) -> PrintedCounts:
    """Read a column of published counts.

    `markers` gives the range of each publisher's marker with both ends included, as in
    ``{"*": (1, 7)}``, and wins over any other reading. "<5" is 1 to 4 if the column prints
    zeros, or is known to through `prints_zeros`, and otherwise 0 to 4.
    """
    rows, distinct = distinct_values(column, str(column.name))
    bounds, marked, notes = _read_each(column, rows, distinct, markers, _read_cell)
    printed = ~marked & (bounds[:, 0] == bounds[:, 1])

    open_below = np.flatnonzero(bounds[:, 0] == -math.inf).tolist()
    prints_zeros |= bool((bounds == 0).all(axis=1).any())
    for index in open_below:
        upper = bounds[index, 1]
        bounds[index, 0] = lower = min(int(prints_zeros), upper)
        why = f", because the column prints {'zeros' if prints_zeros else 'no zeros'}"
        notes.append(
            f"{quote(distinct[index])} is read as {show_range(lower, upper)}{why * bool(upper)}."
        )
    return PrintedCounts(
        bounds[rows, 0], bounds[rows, 1], list(dict.fromkeys(notes)), printed[rows]
    )


def read_percentages(column: pd.Series, markers: Markers) -> PrintedCounts:
    """The unrounded percentages that each cell can stand for: "85-89" is 84.5 to 89.5."""
    rows, distinct = distinct_values(column, str(column.name))
    # As a number, 92.0 has lost the decimal that its neighbours show.
    given = [as_printed(x) for x in distinct if _is_percentage(x)]
    read = partial(_read_percentage, step=last_digit(np.array(given)))
    bounds, marked, notes = _read_each(column, rows, distinct, markers, read)
    bounds[marked] += (-0.5, 0.5)
    lower, upper = np.clip(bounds[rows], 0, 100).T
    return PrintedCounts(lower, upper, notes, np.zeros(len(rows), dtype=bool))


def _read_each(
    column: pd.Series,
    rows: np.ndarray,
    distinct: Sequence[Any],
    markers: Markers,
    read: Callable[[object], tuple[float, float]],
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The bounds of each distinct value, whether it is a marker, and a note on each marker."""
    if (rows < 0).any():
        raise _cell_error(column, rows < 0, "the cell", EMPTY_CELL)
    ranges = marker_ranges(markers)
    bounds = np.empty((len(distinct), 2))
    is_marker = np.zeros(len(distinct), dtype=bool)
    notes = []
    for index, value in enumerate(distinct):
        marked = ranges.get(_marker_key(value)) if ranges else None
        try:
            bounds[index] = marked or read(value)
        except Unreadable as reason:
            raise _cell_error(column, rows == index, quote(value), str(reason)) from None
        if marked:
            is_marker[index] = True
            notes.append(f"{quote(value)} is read as {show_range(*marked)}, as markers= says.")
    return bounds, is_marker, notes


def _cell_error(column: pd.Series, wrong: np.ndarray, cell: str, problem: str) -> ValueError:
    rows = some_rows(column.index[wrong])
    return ValueError(f"In column {column.name!r}, {cell} in {rows} {problem}.")


def show_range(lower: float, upper: float) -> str:
    if upper == math.inf:
        return f"{lower:,.0f} or more"
    return f"{lower:,.0f}" if lower == upper else f"{lower:,.0f} to {upper:,.0f}"


def _marker_key(value: object) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", spelling_key(as_text(value)))


def marker_ranges(markers: Any) -> dict[str, tuple[float, float]]:
    """The checked range of each marker, under a key that ignores case and spaces."""
    if markers is None:
        return {}
    if not isinstance(markers, Mapping):
        raise ValueError("markers= must be a dict from marker to range, such as {'*': (1, 7)}.")
    ranges: dict[str, tuple[float, float]] = {}
    for marker, pair in markers.items():
        try:
            lower, upper = map(float, () if isinstance(pair, str) else pair)
        except (TypeError, ValueError, OverflowError):
            lower = upper = math.nan
        if not (0 <= lower <= upper and lower.is_integer() and upper == np.floor(upper)):
            raise ValueError(
                f"markers= gives {quote(pair)} for {quote(marker)}. Give the smallest and largest "
                "count it stands for, such as (1, 7) or (300, float('inf'))."
            )
        if ranges.setdefault(_marker_key(marker), (lower, upper)) != (lower, upper):
            raise ValueError(f"markers= gives two ranges for {quote(marker)}.")
    return ranges


def _read_cell(value: object) -> tuple[float, float]:
    """The bounds of one cell, with -inf below where the column decides between 0 and 1."""
    if isinstance(value, bool | np.bool_):
        raise Unreadable("is not a count")
    if isinstance(value, Real):
        count = _whole(float(value), value)
        return count, count
    text = fold(str(value))
    if not text or text == "nan":
        raise Unreadable(EMPTY_CELL)
    if re.fullmatch(r"[0-9]{1,15}", text):
        return float(text), float(text)
    if len(text) > MAX_LABEL_LENGTH:
        raise Unreadable("is too long to be a count")
    if date := as_spreadsheet_date(text):
        raise Unreadable(f"{date}. {DATE_FIX}")
    if re.search(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,])", text):
        raise Unreadable(
            "could have a decimal point or a thousands separator. If it is the second, read the "
            "file with thousands='.' or remove the points"
        )
    if re.fullmatch(r"\d+,\d\d?", text):  # a decimal comma
        text = text.replace(",", ".")
    statement = _statement(text)
    if statement is None and re.search(r"\d", text):
        raise Unreadable(
            "is not a plain count or range. Remove any footnote mark or remark, or give the counts "
            "that it stands for, both ends included: "
            f"markers={{{str(value).strip()!r}: (low, high)}}"
        )
    if statement is None:
        raise Unreadable(
            "is not a count. As a marker of a hidden cell it means 0-4, 1-5, 1-7 or 1-9, depending "
            "on the publisher. Look up the range in the table's notes and pass it, both ends "
            f"included, as in markers={{{str(value).strip()!r}: (1, 9)}}"
        )
    lower, upper = -math.inf, math.inf
    if statement.lower:
        lower = _whole(float(statement.lower.value), value) + (not statement.lower.included)
    if statement.upper:
        upper = _whole(float(statement.upper.value), value) - (not statement.upper.included)
    if upper < max(lower, 0):
        raise Unreadable("includes no count. Correct it, or give its range with markers=")
    return lower, upper


def _is_percentage(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 100


def _read_percentage(value: object, step: float) -> tuple[float, float]:
    """`step` is the last digit of a cell that is a number. Text shows its own."""
    if _is_percentage(value):
        return as_printed(value) - step / 2, as_printed(value) + step / 2
    text = re.sub(PERCENT_SIGN, "", fold(str(value))).strip()
    if not text or text == "nan":
        raise Unreadable(EMPTY_CELL)
    if date := as_spreadsheet_date(text):
        raise Unreadable(f"{date}. {DATE_FIX}")
    text = re.sub(r"(?<=\d),(?=\d\d?(?!\d))", ".", text)
    is_negative = re.match(r"-\s*\d", text)
    statement = None if is_negative or len(text) > MAX_LABEL_LENGTH else _statement(text)
    if statement is None or not all(0 <= end.value <= 100 for end in statement.ends):
        raise Unreadable(
            "is not a percentage from 0 to 100, or a range of them. If it is a marker, give the "
            f"percentages that it stands for, as in markers={{{str(value).strip()!r}: (0, 100)}}"
        )
    # "<5" may have been decided before or after rounding, and so reaches up to 5.
    lower, upper = -math.inf, math.inf
    if end := statement.lower:
        lower = float(end.value - end.included * end.step / 2)
    if end := statement.upper:
        upper = float(end.value + end.included * end.step / 2)
    if upper < lower:
        raise Unreadable("has its ends the wrong way round. Correct it")
    return lower, upper


def _statement(text: str) -> Statement | None:
    """The range in a cell, unless it has a unit, a footnote mark or a word such as "about"."""
    text = re.sub(r"^(ge|gt|le|lt)\s*(?=\d)", lambda found: _RELATIONS[found[1]], text)
    if "*" in text or re.search(
        r"^[.+]|about|around|approx|roughly|\bca\b|circa|environ|etwa", text
    ):
        return None
    for decimal_mark in ".," if re.search(r"\d\.\d{3}\.\d{3}", text) else ".":
        try:
            statement = read_statement(text, decimal_mark)
        except Unreadable:
            continue
        is_plain = all(
            end == End(end.value, end.step, included=end.included) for end in statement.ends
        )
        if is_plain and not (statement.noun or statement.per or statement.currencies):
            return statement
    return None


def _whole(number: float, value: object) -> float:
    if number < 0:
        raise Unreadable(
            "is negative. If it is the publisher's code for a hidden cell, give its range, as in "
            f"markers={{{quote(value)}: (1, 9)}}"
        )
    if not number.is_integer():
        raise Unreadable(
            "is not a whole number. Give counts and not rates or weighted estimates, or for "
            "percentages write percent=True. If the point separates thousands, read the file with "
            "thousands='.'"
        )
    if number > LARGEST_COUNT:
        raise Unreadable(f"is too large to be a count, of which the largest is {LARGEST_COUNT:.0e}")
    return number


def read_results(
    column: pd.Series, unit: str | None
) -> tuple[NDArray[np.float64], NDArray[np.float64], str | None]:
    """Each cell's lower and upper bound as they stand, and their unit.

    A value has equal bounds, and a non-answer is the whole line.
    """
    rows, distinct = distinct_values(column, str(column.name))
    texts = with_minus_in_words([fold(str(value)) for value in distinct])
    has_commas = any(text[0] not in "([" and _DECIMAL_COMMA.search(text) for text in texts if text)
    mark = "," if has_commas else "."
    bounds = np.tile([-np.inf, np.inf], (len(texts) + 1, 1))
    statements: dict[str, Statement] = {}
    plain: list[int] = []
    index = 0
    try:
        for index, text in enumerate(texts):
            if _PLAIN[mark].fullmatch(text):
                bounds[index] = float(text.replace(",", "."))
                plain.append(index)
            elif statement := _read_result(text, mark):
                statements[str(distinct[index])] = statement
        conventions = find_conventions(statements, mark, unit, [])
        for index, value in enumerate(distinct):
            if statement := statements.get(str(value)):
                options = candidates(statement, conventions)
                span = options.literal if options.by_zeros else options.shared or options.literal
                bounds[index] = span.lower.value, span.upper.value
        if plain:
            index = plain[0]
            factor = conventions.factor(None)
            if factor is None or conventions.noun:
                raise Unreadable("lacks the unit or the words that other cells have")
            bounds[plain] *= float(factor)
    except Unreadable as reason:
        problem = f"{reason}. {_RESULT_FIX}"
        raise _cell_error(column, rows == index, quote(distinct[index]), problem) from None
    except ValueError as error:
        problem = str(error).partition("\n")[0]
        raise ValueError(f"In column {column.name!r}: {problem} {_RESULT_FIX}.") from None
    return bounds[rows, 0], bounds[rows, 1], conventions.unit


def _read_result(text: str, decimal_mark: str) -> Statement | None:
    if len(text) > MAX_LABEL_LENGTH:
        raise Unreadable("is too long to be a result")
    if re.fullmatch(r"[^-]*\d[^-]*-", text):
        raise Unreadable("ends in a dash, which people use for both 'or less' and 'or more'")
    meaning = read_label(text, decimal_mark)
    if isinstance(meaning, Statement):
        return meaning
    if meaning not in (Worded.NON_ANSWER, Worded.NOT_APPLICABLE):
        raise Unreadable("states no number")
    return None
