"""Columns of numbers in a response, and errors that name the row at fault."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bambi_binned.scales.cells import LARGEST_COUNT, read_cells
from bambi_binned.scales.text import first_of, some_rows


def refuse_rows(column: pd.Series, wrong: np.ndarray, problem: str) -> None:
    """Raise for the first wrong row, if any. `problem` ends the sentence and gives the fix."""
    if wrong.any():
        value = first_of(column.array[wrong])
        rows = some_rows(column.index[wrong])
        raise ValueError(f"In column {column.name!r}, {value!r} in {rows} {problem}")


def numbers(column: pd.Series) -> np.ndarray:
    """A copy of the column as floats, with nothing missing."""
    if column.dtype.kind in "mM":
        raise ValueError(
            f"Column {column.name!r} holds times or dates, which have no unit as numbers. Divide "
            "the durations by one, such as pd.Timedelta(minutes=1)."
        )
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True, na_value=np.nan)
    refuse_rows(
        column,
        np.isnan(values),
        "is not a number. Write it as a plain number; for separators, read_csv takes "
        "thousands= and decimal=.",
    )
    return values


def holds_numbers(column: pd.Series) -> bool:
    """Whatever its dtype: a database gives decimals, and a transposed table gives objects."""
    kind = pd.api.types.infer_dtype(column)
    return kind in ("integer", "floating", "mixed-integer-float", "decimal")


def with_plain_numbers(data: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """With NumPy's types in place of nullable, Arrow and object ones. Nothing may be missing."""
    plain = {}
    for name in set(names) & set(data.columns):
        column = data[name]
        is_extension = pd.api.types.is_extension_array_dtype(column)
        if (is_extension and column.dtype.kind in "biuf") or (
            (is_extension or column.dtype == object) and holds_numbers(column)
        ):
            plain[name] = pd.to_numeric(np.asarray(column))
    return data.assign(**plain) if plain else data


def frequencies(column: pd.Series) -> np.ndarray:
    """How many respondents each row stands for."""
    values = numbers(without_separators(column))
    refuse_rows(column, values < 0, "is negative, so it is not a count. Use 0 or more.")
    refuse_rows(column, values > LARGEST_COUNT, f"is not a count. Use at most {LARGEST_COUNT:g}.")
    # Counts worked out from shares can be a rounding error away from whole.
    whole = values.round()
    refuse_rows(
        column,
        np.abs(values - whole) > 1e-12 * whole,
        "is not a whole number. Counts are numbers of respondents. For percentages write "
        "binned(bin, share=pct), and for the survey weights of single respondents "
        "binned(bin, weight=w).",
    )
    return whole


def without_separators(column: pd.Series) -> pd.Series:
    """In a count, "2,000" is two thousand, but "2.000" may be that or two."""
    if column.dtype.kind in "biufmM":
        return column
    text = column.astype(str).str.strip()
    refuse_rows(
        column,
        text.str.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+").to_numpy(bool, na_value=False),
        "could have a decimal point or a thousands separator. If it is the second, read the file "
        "with thousands='.' or remove the points.",
    )
    is_grouped = text.str.fullmatch("[1-9]\\d{0,2}(?:[, '\xa0\u202f]\\d{3})+")
    return column.astype(object).mask(is_grouped, text.str.replace(r"\D", "", regex=True))


def read_trials(column: pd.Series) -> np.ndarray:
    """The denominators of binomial counts."""
    problem = (
        "is not a number of trials. A row needs its denominator: leave out those that hide it."
    )
    if not pd.api.types.is_numeric_dtype(column):
        refuse_rows(column, ~column.astype(str).str.contains(r"\d").to_numpy(bool), problem)
    cells = read_cells(column)
    refuse_rows(column, ~cells.printed, problem)
    return cells.lower
