"""A laboratory's column of values and bounds: "1.4", "<0.5", "3-5"."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bambi_binned.scales.conventions import find_conventions
from bambi_binned.scales.grammar import Statement
from bambi_binned.scales.labels import Worded, read_label, with_minus_in_words
from bambi_binned.scales.spans import candidates
from bambi_binned.scales.text import MAX_LABEL_LENGTH, Unreadable, distinct_values, fold, quote

_PLAIN = {mark: re.compile(rf"-?\d+(?:[{mark}]\d+)?(?:e[-+]?\d\d?)?") for mark in ".,"}
# No separator of thousands looks like this.
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(?:0,\d+|\d+,(?:\d\d?|\d{4,}))(?![\d.,])")
_FIX = "Write each cell as a value or a bound, such as 1.4, <0.5 or 3-5"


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
            elif statement := _read_cell(text, mark):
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
        row = column.index[np.argmax(rows == index)]
        cell = f"{quote(distinct[index])} in row {quote(row)}"
        raise ValueError(f"In column {column.name!r}, {cell} {reason}. {_FIX}.") from None
    except ValueError as error:
        problem = str(error).partition("\n")[0]
        raise ValueError(f"In column {column.name!r}: {problem} {_FIX}.") from None
    return bounds[rows, 0], bounds[rows, 1], conventions.unit


def _read_cell(text: str, decimal_mark: str) -> Statement | None:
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
