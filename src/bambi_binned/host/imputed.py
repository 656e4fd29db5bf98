"""A Bambi model in which some predictors are imputed: reading it, and giving it other values."""

import copy
from collections.abc import Collection, Iterator
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from bambi.terms import GroupSpecificTerm, HSGPTerm

from bambi_binned.host.calls import CODINGS, FUNCTIONS, callee_of, parse, parts_of
from bambi_binned.host.family import HiddenFamily
from bambi_binned.scales.text import some_rows


def new_model(formula: bmb.Formula, data: pd.DataFrame, keywords: dict[str, Any]) -> bmb.Model:
    """Bambi looks up a formula's names where it is called, so this module must not define `log`."""
    return bmb.Model(formula, data, **keywords)


def check_roles(formula: bmb.Formula, hidden: Collection[str]) -> None:
    """Refuse a formula in which a hidden column is anything but a numeric predictor."""
    response, terms = parse(formula)
    if response is None:
        raise ValueError('The formula needs a response on its left, as in "vote ~ log(income)".')
    for name in hidden:
        if name in response.var_names:
            raise ValueError(
                f"{name!r} is in the response, which needs no imputing. Take it out of hidden=, "
                "and give its scale as family=bb.Binned(...)."
            )
        uses = [(part, is_group) for part, is_group in parts_of(terms) if name in part.var_names]
        if not uses:
            raise ValueError(f"hidden= names {name!r}, which the formula does not use.")
        for part, is_group in uses:
            callee = callee_of(part)
            if is_group or callee in CODINGS:
                raise ValueError(
                    f"The formula takes {name!r} as categories, but its hidden values are numbers. "
                    "For a category for each bin, use the column as it is in bmb.Model."
                )
            if callee == "hsgp":
                raise ValueError(
                    f"{part.name} holds only within the range of one set of values, and each "
                    f"imputation has its own. For a smooth curve write bs({name}, df=4)."
                )
            if callee in FUNCTIONS:
                raise ValueError(f"In place of {part.name}, write {name} as if it were exact.")


def rows_in_use(model: bmb.Model) -> pd.DataFrame:
    """The model's data without the rows that `dropna=True` leaves out."""
    if isinstance(model.family, HiddenFamily):
        return model.family.frame
    response, terms = parse(model.formula)
    used = response.var_names.union(*(term.var_names for term in terms))
    return model.data.dropna(subset=[name for name in model.data if name in used])


def terms_of(model: bmb.Model) -> Iterator[tuple[list[Any], pd.Series | None]]:
    """For each term, the variables and calls that it multiplies, and each row's group if any."""
    for component in model.conditional_parameters.values():
        for term in component.terms.values():
            groups = None
            if isinstance(term, GroupSpecificTerm):
                groups = pd.Series(term.group_index, name=term.term.factor.name)
            yield list(getattr(_predictor(term), "components", [])), groups


def hidden_coefficients(model: bmb.Model, hidden: Collection[str]) -> list[str]:
    """The names in a fit of the coefficients whose predictors are imputed."""
    return [
        term.alias or term.name
        for component in model.conditional_parameters.values()
        for term in component.common_terms.values()
        if not term.term.var_names.isdisjoint(hidden)
    ]


def _predictor(term: Any) -> Any:
    return term.term.expr if isinstance(term, GroupSpecificTerm) else term.term


def values_of(part: Any, data: pd.DataFrame) -> np.ndarray:
    """A variable, call or term as [row, column], with the knots and means of the model's data."""
    with np.errstate(all="ignore"):
        values = np.asarray(part.eval_new_data(data), dtype=float).reshape(len(data), -1)
    if (is_wrong := ~np.isfinite(values).all(axis=1)).any():
        raise ValueError(
            f"The term {part.name} is not finite in {some_rows(data.index[is_wrong])}. If the "
            "quantity can be zero or less, it has no log: leave it as it is, or add a constant."
        )
    return values


def with_values(model: bmb.Model, data: pd.DataFrame, hidden: Collection[str]) -> bmb.Model:
    """A copy of a model with one of Bambi's families, in which the hidden columns are `data`'s.

    A new model would scale its priors, `scale()` and splines anew, so its draws would not pool.
    """
    twin = copy.copy(model)
    twin.data = data
    twin.built = False
    twin._components = dict(model.parameters)
    for name, original in model.conditional_parameters.items():
        component = twin._components[name] = copy.copy(original)
        component.terms = {
            label: term
            if isinstance(term, HSGPTerm) or term.term.var_names.isdisjoint(hidden)
            else _term_with_values(term, data)
            for label, term in original.terms.items()
        }
    return twin


def _term_with_values(original: Any, data: pd.DataFrame) -> Any:
    term = copy.copy(original)
    values = values_of(_predictor(original), data)
    if isinstance(term, GroupSpecificTerm):
        term.data = original.term.eval_new_data(data)
        term.term = copy.copy(original.term)
        term.term.expr = copy.copy(original.term.expr)
        term.term.expr.data = values.reshape(original.predictor.shape)
    else:
        term.data = values.reshape(original.data.shape)
    return term


def reported_variables(model: bmb.Model) -> list[str]:
    """Those of a built model's graph that a fit holds: all but the parameters of each row."""
    graph = model.backend.model
    of_rows = model.conditional_parameters
    return [variable.name for variable in graph.unobserved_RVs if variable.name not in of_rows]


def as_bambi_fit(model: bmb.Model, idata: xr.DataTree) -> xr.DataTree:
    """Draws of a built model's graph as `model.fit()` gives them, with the intercept uncentred."""
    return model.backend._clean_results(idata, omit_offsets=True, include_response_params=False)
