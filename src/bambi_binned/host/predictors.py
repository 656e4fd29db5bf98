"""Damage to the formula's columns that Bambi would miss, or report without its cause."""

import inspect
import math
import re
import unicodedata
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
from formulae.categorical import ENCODINGS
from formulae.transforms import TRANSFORMS

from bambi_binned.host.calls import plain_columns
from bambi_binned.scales.text import nearest, quote, quote_all
from bambi_binned.spec.messages import warn

_NUMERAL = re.compile(r"[+-]?\d[\d\s.,']*")
_MANY_NUMERALS = 10
"""Fewer may well be the names of categories, such as 1, 2, 3 and "4 or more"."""


def check_columns(terms: Iterable[Any], data: pd.DataFrame) -> None:
    """Look at the columns of formulae's terms, the response's among them."""
    columns, variables = [str(name) for name in data.columns], _formula_variables()
    for part, _ in _parts(terms):
        if hasattr(part, "call") and not callable(variables.get(name := part.call.callee, len)):
            raise ValueError(
                f"Your variable {name!r} hides the function {name}() that the formula calls. "
                "Give the variable another name."
            )
        for name in sorted(set(part.var_names) - set(data.columns) - {""}):
            # Inside a call, a name may also be one of the user's variables.
            is_variable = hasattr(part, "call") and name in variables
            if is_variable and name in plain_columns(part):
                is_variable = _stands_for_a_column(variables[name], len(data))
            if not is_variable:
                raise ValueError(
                    f"The data have no column {name!r}; the nearest is "
                    f"{quote(nearest(name, columns))}, of {quote_all(columns, 8)}. Correct the "
                    "name, or check the separator and header row with which the file was read."
                )


def _stands_for_a_column(value: Any, rows: int) -> bool:
    """A stray `n = 2000` must not replace a misspelt column of the response. `inf` is meant."""
    if isinstance(value, float):
        return math.isinf(value)
    return isinstance(value, np.ndarray | pd.Series | pd.Categorical | list) and len(value) == rows


def _formula_variables() -> Mapping[str, Any]:
    """What formulae will see while this model is built: the user's variables hide Bambi's."""
    frame: Any = inspect.currentframe()
    while frame.f_code is not bmb.Model.__init__.__code__:
        frame = frame.f_back
    theirs, bambis = frame.f_back, frame.f_locals["additional_namespace"]
    return ChainMap(TRANSFORMS, ENCODINGS, theirs.f_locals, theirs.f_globals, bambis)


def review_predictors(terms: Iterable[Any], data: pd.DataFrame) -> None:
    """Bambi has already turned text into categories, so only the distinct values are read."""
    uses: dict[str, set[str]] = {}
    for part, is_group in _parts(terms):
        use = "group" if is_group else part.call.callee if hasattr(part, "call") else "term"
        for name in set(part.var_names) & set(data.columns):
            uses.setdefault(name, set()).add(use)
    for name, used_as in sorted(uses.items()):
        if isinstance(dtype := data[name].dtype, pd.CategoricalDtype):
            texts = [value for value in dtype.categories if isinstance(value, str)]
            _warn_of_twins(name, texts)
            if used_as - {"group", "C"}:
                _report_numbers_as_text(name, texts, "offset" in used_as)


def _parts(terms: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
    """Each variable or call in the terms, and whether it names groups."""
    for term in terms:
        sides = (
            [(term.expr, False), (term.factor, True)]
            if hasattr(term, "factor")
            else [(term, False)]
        )
        for side, is_group in sides:
            yield from ((part, is_group) for part in getattr(side, "components", ()))


def _warn_of_twins(name: str, texts: list[str]) -> None:
    seen: dict[str, str] = {}
    for text in texts:
        key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")
        if seen.setdefault(key, text) != text:
            warn(
                f"In column {name!r}, {quote(seen[key])} and {quote(text)} count as different "
                "groups, but differ only in case, spaces or the like. If they are the same, spell "
                f"them alike, as data[{name!r}].str.strip().str.lower() does."
            )
            return


def _report_numbers_as_text(name: str, texts: list[str], is_offset: bool) -> None:
    numerals = sum(bool(_NUMERAL.fullmatch(text.strip())) for text in texts)
    if numerals <= len(texts) / 2 or (numerals < _MANY_NUMERALS and not is_offset):
        return
    unread = pd.isna(pd.to_numeric(texts, errors="coerce"))
    problem = (
        f"Column {name!r} holds numbers as text, such as {quote(texts[unread.argmax()])}. Make "
        "them numbers; for separators, read_csv takes thousands= and decimal=."
    )
    if is_offset:
        raise ValueError(problem)
    if unread.any():
        warn(f"{problem} As it stands each value is a category; if that is meant, write C({name}).")
