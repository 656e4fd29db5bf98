"""Find the label that each answer, or each column of a wide table, stands for."""

import math
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bambi_binned.scales.damage import DATE_FIX, READ_AS_NAN, as_spreadsheet_date, is_date_serial
from bambi_binned.scales.grammar import Statement
from bambi_binned.scales.labels import read_interval, read_label, without_code
from bambi_binned.scales.reading import Reading
from bambi_binned.scales.spans import Span, candidates
from bambi_binned.scales.text import (
    MAX_LABEL_LENGTH,
    Unreadable,
    as_text,
    distinct_values,
    fold,
    nearest,
    quote,
    quote_all,
    spelling_key,
)

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_MISSING_AS_TEXT = ("", "nan", "<na>")
_MOST_REPORTED = 5


class Matcher:
    """Matches answers to the labels of one scale: by spelling, by code or by stated bounds."""

    def __init__(self, reading: Reading, codes: Mapping[str, int]) -> None:
        self.reading = reading
        self.labels = reading.labels
        self.codes = {_without_padding(code): position for code, position in codes.items()}
        self.by_spelling = {spelling_key(label): index for index, label in enumerate(self.labels)}
        for key, index in list(self.by_spelling.items()):
            self.by_spelling.setdefault(_without_padding(key), index)

    def position(self, value: object) -> int | None:
        by_label = self._by_label(value)
        return self._by_code(value) if by_label is None else by_label

    def lies_outside(self, text: str) -> bool:
        """Whether the text states a range of the scale's kind that none of its bins reaches."""
        said, spans = self._stated(without_code(text[:MAX_LABEL_LENGTH]))
        if not said or said.is_single or said.currencies != self.reading.conventions.currencies:
            return False
        return not any(
            own.lower.value < spans[-1].upper.value and spans[-1].lower.value < own.upper.value
            for own in filter(None, self.reading.spans)
        )

    def _stated(self, text: str) -> tuple[Statement | None, list[Span]]:
        """What the text states in the scale's terms, if anything, and the ranges that may be."""
        conventions = self.reading.conventions
        with suppress(Unreadable):
            said = read_label(text, conventions.decimal_mark)
            if isinstance(said, Statement) and conventions.covers(said):
                options = candidates(said, conventions)
                return said, [span for span in (options.literal, options.shared) if span]
        return None, []

    def code(self, values: Any, column: str) -> NDArray[np.intp]:
        rows, distinct = distinct_values(values, column)
        counts = np.bincount(rows + 1, minlength=len(distinct) + 1)[1:]
        by_count = np.argsort(-counts, kind="stable")
        answered = [index for index in by_count if not self._is_blank(distinct[index])]
        # Row -1, a missing answer, takes the extra last entry.
        positions = np.full(len(distinct) + 1, self.by_spelling.get("nan", -1), dtype=np.intp)
        if n_missing := len(rows) - int(counts[answered].sum()):
            is_kept = positions[-1] >= 0 and not self.reading.bounds[positions[-1]]
            if not is_kept or self.swallowed(distinct):
                raise ValueError(self.explain_missing(column, n_missing, distinct))
        values = [distinct[index] for index in answered]
        positions[answered] = self._positions(values, counts[answered], column)
        return positions[rows]

    def swallowed(self, answers: Collection[Any] = (), *, real: bool = True) -> tuple[str, ...]:
        """The real or other options that `read_csv` makes NaN, unless `answers` rule that out."""
        texts = {answer for answer in answers if isinstance(answer, str)}
        are_codes = (
            len(answers) and not texts and (self.codes or None in map(self.position, answers))
        )
        if are_codes or texts & READ_AS_NAN.difference(_MISSING_AS_TEXT):
            return ()
        return tuple(
            label
            for label, bounds in zip(self.labels, self.reading.bounds, strict=True)
            if label.strip() in READ_AS_NAN and (bounds is not None) == real
        )

    def explain_missing(self, column: str, n_missing: int, answers: Collection[Any]) -> str:
        plural = "" if n_missing == 1 else "s"
        problem = f"Column {column!r} has {n_missing:,} missing answer{plural} (NaN or empty)."
        real = self.swallowed(answers)
        if swallowed := real + self.swallowed(answers, real=False):
            problem += (
                f" pandas.read_csv turns the option {quote_all(swallowed)} into NaN: read the file "
                "with keep_default_na=False."
            )
        if None in self.reading.bounds or self.codes:
            problem += (
                " From an SPSS file, pyreadstat gives NaN for the options that are declared "
                "missing, unless you pass user_missing=True."
            )
        if real:
            return f"{problem} Dropping these rows would drop real answers."
        return (
            f"{problem} Drop rows without an answer with data.dropna(subset=[{column!r}]) (blank "
            "text must be replaced by NaN first), or add 'nan' to the labels to keep them as "
            "non-answers."
        )

    def _is_blank(self, value: object) -> bool:
        text = value.strip().lower() if isinstance(value, str) else None
        return text in _MISSING_AS_TEXT and text not in self.by_spelling

    def _positions(self, values: list[Any], counts: NDArray[np.intp], column: str) -> list[Any]:
        unknown = (index for index, value in enumerate(values) if self.position(value) is None)
        if first := {index: counts[index] for index in islice(unknown, _MOST_REPORTED + 1)}:
            raise ValueError(self._explain_unknown(values, first, column))

        # Where labels are numbers too, 2 may be a code or a label: the whole column decides.
        by_label, by_code = list(map(self._by_label, values)), list(map(self._by_code, values))
        has_text = any(isinstance(value, str) for value in values)
        if None not in by_code and (None in by_label or not has_text):
            return by_code
        if None in by_code and None not in by_label:
            return by_label
        for value, as_label, as_code in zip(values, by_label, by_code, strict=True):
            if as_code is not None and as_label not in (None, as_code):
                raise ValueError(
                    f"In column {column!r}, {quote(value)} is both a label and the code of "
                    f"{quote(self.labels[as_code])}. Pass codes as numbers, or give the scale "
                    "as a list if the column holds labels."
                )
        return list(map(self.position, values))

    def _by_code(self, value: object) -> int | None:
        return self.codes.get(_without_padding(spelling_key(as_text(value)[:MAX_LABEL_LENGTH])))

    def _by_label(self, value: object) -> int | None:
        text = " ".join(as_text(value).split())
        if len(text) > MAX_LABEL_LENGTH:
            return None
        key = spelling_key(text)
        if key in self.by_spelling:
            return self.by_spelling[key]
        if _NUMBER.fullmatch(key):  # possibly a code, so it matches only a bare number
            return self.by_spelling.get(_without_padding(key))
        try:
            found = self._by_bounds(without_code(text))
        except Unreadable:
            return None
        return found.pop() if len(found) == 1 else None

    def _by_bounds(self, text: str) -> set[int]:
        if interval := read_interval(text):
            lower = float(interval.lower.value) if interval.lower else -math.inf
            upper = float(interval.upper.value) if interval.upper else math.inf
            return self._by_interval(lower, upper)
        spans = self._stated(text)[1]
        return {
            position
            for position, own in enumerate(self.reading.spans)
            if own and any(_states_the_same(span, own) for span in spans)
        }

    def _by_interval(self, lower: float, upper: float) -> set[int]:
        bins = {index: pair for index, pair in enumerate(self.reading.bounds) if pair}
        if exact := {index for index, pair in bins.items() if pair == (lower, upper)}:
            return exact
        lowest = min(low for low, high in bins.values() if low < high or len(bins) == 1)
        return {
            index
            for index, (low, high) in bins.items()
            if low < high
            and _prints_as(high, upper)
            and (_prints_as(low, lower) or (low == lowest and _is_nudged(low, lower)))
        }

    def _explain_unknown(self, values: list[Any], unknown: Mapping[int, int], column: str) -> str:
        lines = [f"Column {column!r} has answers that are not in the scale."]
        texts = [as_text(values[index]) for index in unknown]
        dates = [as_spreadsheet_date(text[:MAX_LABEL_LENGTH]) for text in texts]
        for (index, count), text, date in zip(unknown.items(), texts, dates, strict=True):
            rows = f"{count:,} row{'' if count == 1 else 's'}"
            detail = date or f"is nearest to the label {quote(nearest(text, self.labels))}"
            lines.append(f"  {quote(values[index])} ({rows}) {detail}.")
        if len(unknown) > _MOST_REPORTED:
            lines[-1] = "  There are more."
        return "\n".join([*lines, f"{DATE_FIX}." if any(dates) else self._advice(texts, values)])

    def _advice(self, texts: list[str], values: list[Any]) -> str:
        if any(re.search("[\ufffd]|Ã.|Â.|â€|â‚", text) for text in texts):
            return "The text looks wrongly decoded: try read_csv with encoding='utf-8' or 'cp1252'."
        if not all(_NUMBER.fullmatch(fold(text)) for text in texts):
            return (
                "Correct these answers, or add them to the labels; overrides={label: None} marks "
                "one as a non-answer."
            )
        numbers = [float(fold(text)) for text in texts]
        if all(map(is_date_serial, numbers)) and any(
            self._by_label(v) is not None for v in values[:99]
        ):
            return f"These look like serial numbers of dates made by a spreadsheet. {DATE_FIX}."
        if self.codes:
            return f"The scale's codes are {quote_all(self.codes, 12)}. Add these to the mapping."
        if all(number.is_integer() for number in numbers) and len(values) <= len(self.labels) + 10:
            example = ", ".join(f"{n}: {label!r}" for n, label in enumerate(self.labels[:2], 1))
            return (
                "These look like integer codes in place of labels. Give the scale as a mapping "
                f"from code to label: Bins({{{example}, ...}})."
            )
        return (
            "These look like measured values. Bin them with pd.cut or, if they are integer codes, "
            "give the scale as a mapping from code to label."
        )


def _without_padding(key: str) -> str:
    """Give "1" for "01" and for "1.0". "1.000" may be a thousand, and stays."""
    match = re.fullmatch(r"(-?)(\d+)(?:\.00?)?", key)
    return match[1] + (match[2].lstrip("0") or "0") if match else key


def _states_the_same(answer: Span, label: Span) -> bool:
    if label.exact:
        return answer.printed[::2] == label.printed[::2]
    return answer.printed == label.printed


def _prints_as(edge: float, printed: float) -> bool:
    """`pd.cut` rounds edges to three decimals, or below 1 to three significant digits."""
    return printed in (edge, round(edge, 3) if abs(edge) >= 1 else float(f"{edge:.3g}"))


def _is_nudged(first: float, second: float) -> bool:
    """`include_lowest=True` moves the lowest edge down by 0.001, or by its `precision=`."""
    distances = [abs(first - second), abs(round(first, 3) - second)]
    return any(
        math.isclose(distance, 10.0**-digits, rel_tol=1e-3)
        for distance in distances
        for digits in range(2, 10)
    )


def _label_columns(table: pd.DataFrame, matcher: Matcher) -> dict[int, Any]:
    """The column of each label that has one, by position in the scale and in its order."""
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"Expected a DataFrame, not {type(table).__name__}.")
    found: dict[int, Any] = {}
    others = []
    for name in table.columns:
        position = matcher.position(name)
        if position is None:
            others.append(str(name))
        elif position in found:
            raise ValueError(
                f"The columns {quote(found[position])} and {quote(name)} both match the label "
                f"{quote(matcher.labels[position])}. Drop one, or add them up."
            )
        else:
            found[position] = name
    missing = [
        label
        for position, label in enumerate(matcher.labels)
        if position not in found and matcher.reading.bounds[position] is not None
    ]
    if missing:
        raise ValueError(_explain_missing_columns(missing, others))
    if beyond := [name for name in others if matcher.lies_outside(name)]:
        raise ValueError(
            f"The column {quote(beyond[0])} reads as an answer that the scale does not have, so "
            "its counts would be lost. Add it to the labels, or else drop or rename the column."
        )
    return dict(sorted(found.items()))


def _explain_missing_columns(missing: list[str], others: list[str]) -> str:
    problem = f"The table has no column for {quote_all(missing)}."
    for name in others:
        if date := as_spreadsheet_date(name):
            return f"{problem} The column {quote(name)} {date}. {DATE_FIX}."
    if others:
        problem += f" The nearest unused column is {quote(nearest(missing[0], others))}."
    return f"{problem} Rename the column, or add one of zeros if nobody gave that answer."


def counts_term(table: pd.DataFrame, matcher: Matcher) -> str:
    names = list(_label_columns(table, matcher).values())
    for name in names:
        if not isinstance(name, str) or "`" in name:
            raise ValueError(
                f"A formula cannot name the column {quote(name)}. Give it a name of text without "
                "a backtick; table.rename(columns=str) turns numbers into text."
            )
    return f"counts({', '.join(f'`{name}`' for name in names)})"


def melt(table: pd.DataFrame, matcher: Matcher, order: list[int]) -> pd.DataFrame:
    """One row for each row of `table` and each label. `order` sorts the categories."""
    columns = _label_columns(table, matcher)
    others = table.drop(columns=list(columns.values()))
    if any(name is not None for name in table.index.names):  # the groups of a crosstab
        others = others.reset_index(drop=bool(set(table.index.names) & set(others.columns)))
    for name in ("bin", "count"):
        if name in others.columns:
            raise ValueError(f"The table already has a column {name!r}. Rename it first.")
    long = others.iloc[np.repeat(np.arange(len(table)), len(columns))].reset_index(drop=True)
    long["bin"] = pd.Categorical(
        [matcher.labels[position] for position in columns] * len(table),
        categories=[matcher.labels[position] for position in order],
        ordered=True,
    )
    long["count"] = table[list(columns.values())].to_numpy().ravel()
    return long.rename_axis(columns=None)
