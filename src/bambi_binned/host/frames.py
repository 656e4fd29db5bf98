"""The rows that a model uses, and what Bambi is shown of them."""

import bambi as bmb
import formulae
import numpy as np
import pandas as pd

from bambi_binned.host.calls import column_roles, plain_columns, refuse_bambi_response
from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.groups import grouping_columns
from bambi_binned.host.predictors import check_columns, require_room_for_factors, review_predictors
from bambi_binned.spec.messages import log, some_rows


def choose_rows(model: bmb.Model, family: HiddenFamily) -> pd.DataFrame:
    """Give the family its rows, and return the frame from which Bambi should build its designs.

    Left to itself, Bambi would drop rows formula by formula, and code a text response with a
    column for each distinct answer. So it sees complete rows only, with zeros for the answers
    and for the columns that name groups.
    """
    main = formulae.model_description(model.formula.main)
    others = [formulae.model_description(f.partition("~")[2]) for f in model.formula.additionals]
    terms = [term for formula in (main, *others) for term in formula.terms]
    predictors = set().union(*(term.var_names for term in terms))
    check_columns([*terms, main.response and main.response.term], model.data)
    response, plain, family.roles = set(), set(), {}
    if main.response:
        part = main.response.term.components[0]
        if hasattr(part, "call"):
            refuse_bambi_response(part.call.callee)
            family.roles = column_roles(part.call)
        response, plain = main.response.var_names, plain_columns(part)

    data = family.users_data = model.data
    needed = predictors | {name for name in response if not family.may_be_missing(name)}
    incomplete = np.zeros(len(data), dtype=bool)
    for column in (name for name in data.columns if name in needed | response):
        if data[column].ndim > 1:
            raise ValueError(f"The data have more than one column {column!r}. Rename or drop one.")
        if column in needed and (missing := data[column].isna().to_numpy()).any():
            rows = data.index[missing]
            if column in response and (why := family.explain_missing(column, rows, model.dropna)):
                raise ValueError(why)
            if not model.dropna or missing.all():
                fix = ", or pass dropna=True to leave such rows out" if not model.dropna else ""
                raise ValueError(
                    f"Column {column!r} is missing in {some_rows(rows)}. Fill it in{fix}."
                )
            incomplete |= missing
    if incomplete.any():
        log.info(f"Leaving out {incomplete.sum():,} of {len(data):,} rows as incomplete.")
    family.frame = data[~incomplete] if incomplete.any() else data

    review_predictors(terms, family.frame)

    indexed = grouping_columns(terms) - (response - plain)
    require_room_for_factors(terms, family.frame, indexed)

    shown = family.frame.copy(deep=False)
    for column in (plain - predictors) | (indexed & set(data.columns)):
        shown[column] = 0
    return shown
