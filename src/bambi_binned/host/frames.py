"""The rows that a model uses, and what Bambi is shown of them."""

import copy
from collections.abc import Callable
from typing import Any

import bambi as bmb
import formulae
import numpy as np
import pandas as pd
from bambi.utils import clean_formula_lhs, listify

from bambi_binned.host.calls import (
    column_roles,
    parse,
    parts_of,
    plain_columns,
    refuse_bambi_response,
    refuse_unknown_options,
)
from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.groups import grouping_columns
from bambi_binned.host.validation import (
    check_columns,
    is_saturated,
    require_room_for_factors,
    review_predictors,
)
from bambi_binned.scales.text import some_rows
from bambi_binned.spec.columns import holds_numbers, with_plain_numbers
from bambi_binned.spec.messages import log

_NUMBERS = "bambi_binned_numbers"


def with_categorical_cols(
    original: Callable[..., pd.DataFrame], data: pd.DataFrame, columns: Any
) -> pd.DataFrame:
    """Bambi makes a factor of every column of dtype object. Note those that hold numbers."""
    copied = original(data, columns)
    objects = {name for name, own in data.items() if own.dtype == object and holds_numbers(own)}
    if names := objects - set(listify(columns)):
        copied.attrs[_NUMBERS] = list(names)
    return copied


def choose_rows(model: bmb.Model, family: HiddenFamily) -> pd.DataFrame:
    """Give the family its rows, and return the frame from which Bambi should build its designs.

    Left to itself, Bambi would drop rows formula by formula, and code a text response with a
    column for each distinct answer. So it sees complete rows only, with zeros for the answers
    and for the columns that name groups.
    """
    left, terms = parse(model.formula)
    if left is None:
        raise ValueError('The formula needs a response on its left, as in "bin ~ age".')
    check_columns([*terms, left.term], model.data)
    part = left.term.components[0]
    family.roles = {}
    if hasattr(part, "call"):
        refuse_bambi_response(part.call.callee)
        refuse_unknown_options(part.call)
        family.roles = column_roles(part.call)

    predictors = {name for term in terms for name in term.var_names}
    response = left.var_names
    for name in predictors.intersection(model.data.attrs.pop(_NUMBERS, ())):
        model.data[name] = pd.to_numeric(model.data[name].astype(object))
    family.users_data = model.data
    rows = _complete_rows(model, family, predictors, response)
    family.frame = with_plain_numbers(rows, predictors)
    review_predictors(terms, family.frame)
    options = part.call.kwargs if hasattr(part, "call") else ()
    has_one_formula = not model.formula.additionals
    family.suit_formula(options, has_one_formula and is_saturated(terms, family.frame))

    plain = plain_columns(part)
    indexed = grouping_columns(terms) - (response - plain)
    require_room_for_factors(terms, family.frame, indexed)
    shown = family.frame.copy(deep=False)
    for column in (plain - predictors) | (indexed & set(shown.columns)):
        shown[column] = 0
    return shown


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


def with_answered_references(model: bmb.Model, shown: pd.DataFrame) -> pd.DataFrame | None:
    """The frame `shown` with empty levels last, or None if no reference level is empty.

    Against an empty one, such as a table's "All", no coefficient of the factor would be known.
    """
    answers = model.family.response.answers
    has_answers = np.bincount(answers.row, answers.answered, len(shown)) > 0
    terms = [x.term for own in model.conditional_parameters.values() for x in own.terms.values()]
    parts = [part for part, is_group in parts_of(terms) if not is_group]
    numbers = {name for part in parts if part.kind != "categoric" for name in part.var_names}
    reordered = {}
    for part in parts:
        levels = part.levels
        for name in set(part.var_names) & set(shown.columns) - numbers:
            answered = set(shown[name][has_answers].unique())
            if levels[0] not in answered and answered < set(levels):
                order = sorted(levels, key=lambda level: level not in answered)
                reordered[name] = pd.Categorical(shown[name], order, ordered=True)
    return shown.assign(**reordered) if reordered else None


def code_again(model: bmb.Model, shown: pd.DataFrame) -> None:
    """Give the model the terms that Bambi makes of `shown`, and keep the first for older fits."""
    first = copy.copy(model)
    first.family = copy.copy(model.family)
    model.family.as_first_coded = first
    model._components = dict(model._components)
    others = map(clean_formula_lhs, model.formula.additionals)
    formulas = [model.formula.main, *others]
    for name, formula in zip(["mu", *model.formula.additionals_lhs], formulas, strict=True):
        old = model.parameters[name]
        design = formulae.design_matrices(formula, shown, env=old.design.env)
        priors = {key: term.prior for key, term in old.terms.items() if term.kind != "offset"}
        model._components[name] = type(old)(name, design, priors, model, old.is_parent)
