"""The rows that a model uses, and what Bambi is shown of them."""

from collections.abc import Callable
from typing import Any

import bambi as bmb
import formulae
import numpy as np
import pandas as pd
from bambi.utils import listify
from pandas.api.types import is_numeric_dtype

from bambi_binned.host.calls import (
    column_roles,
    parts_of,
    plain_columns,
    refuse_bambi_response,
    refuse_unknown_options,
)
from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.groups import grouping_columns
from bambi_binned.host.predictors import check_columns, require_room_for_factors, review_predictors
from bambi_binned.spec.columns import holds_numbers, with_plain_numbers
from bambi_binned.spec.messages import log, some_rows

_NUMBERS = "bambi_binned_numbers"


def with_categorical_cols(
    original: Callable[..., pd.DataFrame], data: pd.DataFrame, columns: Any
) -> pd.DataFrame:
    """Bambi makes a factor of every column of dtype object. Note those that hold numbers."""
    copied = original(data, columns)
    objects = [name for name, column in data.items() if column.dtype == object]
    if names := [x for x in objects if x not in listify(columns) and holds_numbers(data[x])]:
        copied.attrs[_NUMBERS] = names
    return copied


def choose_rows(model: bmb.Model, family: HiddenFamily) -> pd.DataFrame:
    """Give the family its rows, and return the frame from which Bambi should build its designs.

    Left to itself, Bambi would drop rows formula by formula, and code a text response with a
    column for each distinct answer. So it sees complete rows only, with zeros for the answers
    and for the columns that name groups.
    """
    main = formulae.model_description(model.formula.main)
    others = [formulae.model_description(f.partition("~")[2]) for f in model.formula.additionals]
    terms = [term for formula in (main, *others) for term in formula.terms]
    if main.response is None:
        raise ValueError('The formula needs a response on its left, as in "bin ~ age".')
    check_columns([*terms, main.response.term], model.data)
    part = main.response.term.components[0]
    family.roles = {}
    if hasattr(part, "call"):
        refuse_bambi_response(part.call.callee)
        refuse_unknown_options(part.call)
        family.roles = column_roles(part.call)

    predictors = {name for term in terms for name in term.var_names}
    response = main.response.var_names
    for name in predictors.intersection(model.data.attrs.pop(_NUMBERS, ())):
        model.data[name] = pd.to_numeric(model.data[name].astype(object))
    family.users_data = model.data
    rows = _complete_rows(model, family, predictors, response)
    family.frame = with_plain_numbers(rows, predictors)
    review_predictors(terms, family.frame)
    options = part.call.kwargs if hasattr(part, "call") else ()
    family.suit_formula(options, not others and _is_saturated(main.terms, family.frame))

    plain = plain_columns(part)
    indexed = grouping_columns(terms) - (response - plain)
    require_room_for_factors(terms, family.frame, indexed)
    shown = family.frame.copy(deep=False)
    for column in (plain - predictors) | (indexed & set(shown.columns)):
        shown[column] = 0
    return shown


def _is_saturated(terms: list[Any], data: pd.DataFrame) -> bool:
    """Whether some term has an effect for each row, as `a:b` has in a table of a by b."""
    for term in terms:
        factors = {
            name
            for part, is_group in parts_of([term])
            for name in set(part.var_names) & set(data.columns)
            if is_group
            or getattr(getattr(part, "call", None), "callee", "") in ("C", "S", "T")
            or not (hasattr(part, "call") or is_numeric_dtype(data[name]))
        }
        if factors and not data.duplicated(list(factors)).any():
            return True
    return False


def _complete_rows(
    model: bmb.Model, family: HiddenFamily, predictors: set[str], response: set[str]
) -> pd.DataFrame:
    """Missing values in these columns are an error, unless `dropna` lets their rows be left out."""
    data = model.data
    is_incomplete = np.zeros(len(data), dtype=bool)
    for column in data.columns:
        if column not in predictors and column not in response:
            continue
        if data[column].ndim > 1:
            raise ValueError(f"The data have more than one column {column!r}. Rename or drop one.")
        if column not in predictors and family.may_be_missing(column):
            continue
        is_missing = data[column].isna().to_numpy()
        if not is_missing.any():
            continue
        rows = data.index[is_missing]
        if column in response and (why := family.explain_missing(column, rows, model.dropna)):
            raise ValueError(why)
        if not model.dropna or is_missing.all():
            fix = "" if model.dropna else ", or pass dropna=True to leave such rows out"
            raise ValueError(f"Column {column!r} is missing in {some_rows(rows)}. Fill it in{fix}.")
        is_incomplete |= is_missing
    if not is_incomplete.any():
        return data
    log.info(f"Leaving out {is_incomplete.sum():,} of {len(data):,} rows as incomplete.")
    return data[~is_incomplete]
