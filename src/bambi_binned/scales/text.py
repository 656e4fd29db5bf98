"""Text as people type it: spellings that mean the same, and errors that quote a label."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MAX_LABELS = 2_000
MAX_LABEL_LENGTH = 300

_PLAIN = str.maketrans(
    dict.fromkeys("‐‑‒–—―−﹘﹣－\x96\x97", "-")
    | dict.fromkeys("‘’‚′´`ʼ\x92", "'")
    | dict.fromkeys("“”„″", '"')
    | dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\u2060\ufeff\xad", "")
    | dict.fromkeys("≤≦⩽", "<=")
    | dict.fromkeys("≥≧⩾", ">=")
    | {"½": " 1/2", "¼": " 1/4", "¾": " 3/4", "⅓": " 1/3", "⅔": " 2/3", "º": "°", "〜": "~"}
)


def fold(text: str) -> str:
    """Lower case, without accents, with one kind of space, dash and apostrophe."""
    if not text.isascii():
        text = "".join(map(_plain_character, text.translate(_PLAIN)))
    return " ".join(text.casefold().replace("`", "'").split())


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "No":  # 10² is not 102
        return character
    if category == "Mn":
        return ""
    if category.startswith("L"):
        parts = unicodedata.normalize("NFKD", character)
        return "".join(part for part in parts if not unicodedata.combining(part))
    return unicodedata.normalize("NFKC", character)


def spelling_key(text: str) -> str:
    """Equal for two spellings of a label. Only a space between digits is significant."""
    return re.sub(r"(?<!\d) | (?!\d)", "", fold(text))


def nearest(text: str, labels: Iterable[str]) -> str:
    """The label that looks most like `text`."""
    matcher = difflib.SequenceMatcher(b=fold(text[:80]), autojunk=False)

    def likeness(label: str) -> float:
        matcher.set_seq1(fold(label[:80]))
        return matcher.ratio()

    return max(labels, key=likeness)


def quote(value: object) -> str:
    """A value as it appears in a message, cut short if it is long."""
    if not isinstance(value, str):
        return str(value)[:80]
    return repr(str(value) if len(value) <= 80 else value[:77] + "...")


def quote_all(values: Iterable[object], most: int = 6) -> str:
    shown = [quote(value) for value in values]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def some_rows(rows: pd.Index) -> str:
    """Such as "row 3 (and 2 more)"."""
    more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
    return f"row {first_of(rows)!r}{more}"


def first_of(values: Any) -> Any:
    """The first value, as a plain Python object that prints as the user wrote it."""
    return pd.Index(values[:1]).tolist()[0]


class Unreadable(ValueError):
    """One label is outside the grammar. The message continues a sentence about the label."""


def refusal(problem: str, labels: Iterable[str], unit: str | None = None) -> ValueError:
    """The error for `problem`, ending with the overrides that would settle it."""
    template = ", ".join(f"{label!r}: (lower, upper)" for label in list(labels)[:20])
    in_unit = f" (unit: {unit})" if unit else ""
    return ValueError(
        f"{problem}\nCorrect the labels, or give the bounds{in_unit} yourself: "
        f"Bins(labels, overrides={{{template}}}). "
        "Use float('inf') for an open end. In place of the pair, None marks a non-answer and "
        "'not applicable' people outside the population."
    )


def unreadable_labels(reasons: Mapping[str, str], unit: str | None = None) -> ValueError:
    lines = [f"The label {quote(label)} {reason}." for label, reason in reasons.items()]
    if len(lines) > 10:
        lines[10:] = ["More labels cannot be read either."]
    return refusal("\n".join(lines), reasons, unit)


def distinct_values(values: Any, column: str) -> tuple[NDArray[np.intp], list[Any]]:
    """Each row's position among the distinct values (-1 if missing), and those values."""
    if isinstance(values, list | tuple | range):
        values = pd.Series(list(values), dtype=object)
    if getattr(values, "ndim", None) != 1:
        raise ValueError(f"Expected one column of values for {column!r}.")
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = np.asarray(values)
    try:
        rows, distinct = pd.factorize(values)
    except TypeError as error:
        raise ValueError(f"Column {column!r} must hold one value in each row: {error}.") from None
    return rows, list(distinct)


def as_text(value: Any) -> str:
    """A label, code or answer as text. `read_csv` makes 12.0 of "12" beside an empty cell."""
    if not (isinstance(value, float | np.floating) and abs(float(value)) < 1e16):
        return str(value)
    return f"{value + 0:.0f}" if value % 1 == 0 else str(as_printed(value))


def as_printed(value: Any) -> float:
    """Stata and Parquet files hold 92.3 in single precision, which is 92.30000305175781."""
    short = float(f"{value:.6g}")
    return short if float(np.float32(short)) == float(value) else float(value)


def last_digit(values: np.ndarray) -> float:
    """One unit of the last decimal that these numbers were rounded to."""
    decimals = (n for n in range(12) if np.allclose(values, values.round(n), rtol=1e-12))
    return 10.0 ** -next(decimals, 12)
