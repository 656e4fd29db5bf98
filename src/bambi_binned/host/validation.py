"""Columns and terms whose faults Bambi would miss, or report without their cause."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
from formulae.terms.call_resolver import LazyVariable
from pandas.api.types import is_numeric_dtype

from bambi_binned.host.calls import CODINGS, callee_of, parts_of, plain_columns
from bambi_binned.scales.text import nearest, quote, quote_all
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.messages import warn
from bambi_binned.spec.shape_terms import without_slashes

_NUMERAL = re.compile(r"[+-]?\d[\d\s.,']*")
_COPIES_OF_A_MATRIX = 3
_MANY_NUMERALS = 10
"""Fewer may well be the names of categories, such as 1, 2, 3 and "4 or more"."""

_RANGES = {"identity": (-np.inf, np.inf), "log": (0, np.inf), "logit": (0, 1)}


def check_columns(terms: Iterable[Any], data: pd.DataFrame) -> None:
    """Look at the columns of formulae's terms, the response's among them."""
    spaced = {str(name).strip() for name in data.columns}
    for part, _ in parts_of(terms):
        for name in sorted(set(part.var_names) - set(data.columns) - {""}):
            # Inside a call, a name may also be one of the user's variables.
            if not callee_of(part) or name in spaced:
                raise _no_column(name, data)


def check_response_columns(part: Any, data: pd.DataFrame) -> None:
    """Once formulae knows the user's variables: one may stand for a column of the response."""
    for name in sorted(plain_columns(part) - set(data.columns)):
        if not _stands_for_a_column(part.env.namespace.get(name), len(data)):
            raise _no_column(name, data)


def _no_column(name: str, data: pd.DataFrame) -> ValueError:
    columns = [str(column) for column in data.columns]
    return ValueError(
        f"The data have no column {name!r}; the nearest is {quote(nearest(name, columns))}, of "
        f"{quote_all(columns, 8)}. Correct the name, or check the separator and header row with "
        "which the file was read."
    )


def _stands_for_a_column(value: Any, rows: int) -> bool:
    """A stray `n = 2000` must not replace a misspelt column of the response. `inf` is meant."""
    if isinstance(value, float):
        return math.isinf(value)
    if isinstance(value, pd.Series):  # matched by its index, so it may have more rows
        return len(value) >= rows
    return isinstance(value, np.ndarray | pd.Categorical | list) and len(value) == rows


def review_predictors(terms: Iterable[Any], data: pd.DataFrame) -> None:
    """Bambi has already turned text into categories, so only the distinct values are read."""
    uses: dict[str, set[str]] = {}
    for part, is_group in parts_of(terms):
        use = "group" if is_group else callee_of(part) or "term"
        if use in ("bs", "poly") and any(isinstance(x, LazyVariable) for x in part.call.args[:1]):
            use = "term"  # of the column as it stands
        for name in set(part.var_names) & set(data.columns):
            uses.setdefault(name, set()).add(use)
    for name, used_as in sorted(uses.items()):
        if used_as & {"term", "center", "scale"}:
            _refuse_dates(name, data[name])
        if isinstance(dtype := data[name].dtype, pd.CategoricalDtype):
            texts = [value for value in dtype.categories if isinstance(value, str)]
            _warn_of_twins(name, texts)
            if used_as - {"group", *CODINGS}:
                _report_numbers_as_text(name, texts, "offset" in used_as)


def _refuse_dates(name: str, column: pd.Series) -> None:
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        raise ValueError(
            f"Column {name!r} holds dates or durations, which have no unit as a predictor. Make it "
            f"a number, such as the days since the first date, or for categories write C({name})."
        )


def _factors(terms: Iterable[Any], data: pd.DataFrame) -> set[str]:
    """The columns that these terms take as categories or groups."""
    return {
        name
        for part, is_group in parts_of(terms)
        for name in set(part.var_names) & set(data.columns)
        if is_group
        or callee_of(part) in CODINGS
        or not (callee_of(part) or is_numeric_dtype(data[name]))
    }


def is_saturated(terms: Iterable[Any], data: pd.DataFrame) -> bool:
    """Whether some term has an effect for each row, as `a:b` has in a table of a by b."""
    factors = (list(_factors([term], data)) for term in terms)
    return any(own and not data.duplicated(own).any() for own in factors)


def require_room_for_factors(terms: Iterable[Any], data: pd.DataFrame, indexed: set[str]) -> None:
    """formulae makes a column for each level of a factor, unless it is among the `indexed`."""
    for name in sorted(_factors(terms, data) - indexed):
        levels = data[name].nunique()
        require_room(
            _COPIES_OF_A_MATRIX * levels * len(data),
            f"A column for each of the {levels:,} levels of {name!r}",
            f"Use it only to name groups, as in (1|{name}).",
        )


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
    if is_offset and (hidden := [text for text in texts if not _NUMERAL.fullmatch(text.strip())]):
        raise ValueError(
            f"Column {name!r} has {quote(hidden[0])} in place of a number. A rate needs its "
            "population: leave out the rows that hide it, or fill it in from another source, and "
            "then make the column numeric with pd.to_numeric."
        )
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


def check_terms(model: bmb.Model) -> None:
    for name, component in model.conditional_parameters.items():
        if len(offsets := list(component.offset_terms)) > 1:
            raise ValueError(
                f"The formula of {name} has the offsets {' and '.join(offsets)}, and Bambi "
                "predicts wrongly with more than one. Add them up in a single offset(a + b)."
            )
        for term in component.common_terms.values():
            # In `a / b`, formulae gives one variable two codings and remembers only the last.
            columns = math.prod(np.size(part.value[:1]) for part in term.term.components)
            if columns != np.size(term.data[:1]):
                raise ValueError(
                    f"Bambi mislabels the columns of {term.name!r} in this formula. Write out its "
                    "terms one by one, as in a + a:b for a / b."
                )


def check_names(model: bmb.Model) -> None:
    """Parameters, terms and the response all become variables of one fit."""
    names = [*model.parameters, model.response_term.name]
    for component in model.conditional_parameters.values():
        for term in component.terms.values():
            names += [term.name] if term.kind != "offset" else []
    if len(set(names)) < len(names):
        name = max(names, key=names.count)
        raise ValueError(
            f"The name {name!r} would stand for two things in this model, whose parameters are "
            f"{', '.join(model.parameters)}. Rename the column {name!r}."
        )


def alias_slashes(model: bmb.Model) -> None:
    components = model.conditional_parameters.values()
    terms = [term for component in components for term in component.terms.values()]
    for term in (model.response_term, *terms):
        if "/" in term.name:
            term.alias = without_slashes(term.name)


def check_fixed_values(model: bmb.Model) -> None:
    for name, component in model.marginal_parameters.items():
        if isinstance(value := component.prior, int | float):
            bottom, top = _RANGES[model.family.law.links[name]]
            if not bottom < value < top:
                raise ValueError(
                    f"{name} cannot be fixed at {value}: it lies between {bottom} and {top}."
                )
