"""The functions that a formula's response can call, and what they were called with."""

from collections.abc import Callable, Iterable, Iterator
from inspect import signature
from itertools import chain, repeat
from typing import Any

import bambi as bmb
import formulae
import numpy as np
import pandas as pd
from bambi.transformations import transformations_namespace
from formulae.categorical import CategoricalBox
from formulae.terms.call_resolver import LazyVariable
from formulae.terms.call_utils import CallVarsExtractor
from formulae.utils import flatten_list

from bambi_binned.spec.replicates import Replicates
from bambi_binned.spec.response import Call, MissingResponse

_VALUES = ("bin", "lower", "upper", "cells")
"""The arguments that hold the answers. The others are options."""

CODINGS = ("C", "S", "T")
"""The functions of formulae that make categories."""


class _Placeholder(np.ndarray):
    """The numbers that formulae insists on, carrying the arguments that the family will read."""

    function: str
    values: list[Any]
    options: dict[str, Any]


def _placeholder(function: str, arguments: dict[str, Any]) -> np.ndarray:
    given = {name: unboxed(value) for name, value in arguments.items() if value is not None}
    if not isinstance(given.get("replicates"), Replicates | None):
        raise ValueError(
            "replicates= needs the weights with their method. Write reps = bb.Replicates(frame, "
            '"brr") before the model, and replicates=reps in its formula.'
        )
    size = max(map(np.size, given.values()))
    # Not constant, so that on the right of a formula it gets our message and not Bambi's.
    result = (np.arange(size) % 2.0).view(_Placeholder)
    result.function = function
    result.values = [value for name, value in given.items() if name in _VALUES]
    result.options = {name: value for name, value in given.items() if name not in _VALUES}
    return result


def binned(
    bin: Any,
    count: Any = None,
    weight: Any = None,
    *,
    cluster: Any = None,
    strata: Any = None,
    replicates: Replicates | None = None,
    moe: Any = None,
    share: Any = None,
    size: Any = None,
) -> np.ndarray:
    return _placeholder("binned", locals())


def interval(
    lower: Any,
    upper: Any = None,
    count: Any = None,
    weight: Any = None,
    total: Any = None,
    within: Any = None,
    *,
    cluster: Any = None,
    strata: Any = None,
    replicates: Replicates | None = None,
    moe: Any = None,
    share: Any = None,
    size: Any = None,
    seen_above: Any = None,
    seen_below: Any = None,
    trials: Any = None,
) -> np.ndarray:
    return _placeholder("interval", locals())


def suppressed(
    cells: Any,
    total: Any = None,
    within: Any = None,
    *,
    trials: Any = None,
    percent: bool | None = None,
    seen_above: Any = None,
    seen_below: Any = None,
) -> np.ndarray:
    return _placeholder("suppressed", locals())


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "binned": binned,
    "interval": interval,
    "suppressed": suppressed,
}
_BAMBI_RESPONSES = ("censored", "truncated", "constrained", "weighted")


def find_function(original: Callable[[str, Any], Any], name: str, variables: Any) -> Any:
    """A user's table called `counts` cannot be called, so it must not hide the function."""
    found = original(name, variables)
    return found if callable(found) else transformations_namespace.get(name, found)


def calls_ours(model: bmb.Model) -> bool:
    part = model.response_term.term.components[0]
    return isinstance(part._intermediate_data, _Placeholder)


def refuse_ours_as_predictors(model: bmb.Model) -> None:
    for component in model.conditional_parameters.values():
        for part, _ in parts_of(term.term for term in component.terms.values()):
            if isinstance(part._intermediate_data, _Placeholder):
                raise ValueError(
                    f"{part.name} is on the right of the formula, but only the response can be "
                    "known by its bounds here. For the slope of the hidden quantity, use "
                    "bb.fit_imputed. For a category for each bin, use the column by itself."
                )


def parse(formula: bmb.Formula) -> tuple[Any, list[Any]]:
    """The response, and the terms of every parameter."""
    main = formulae.model_description(formula.main)
    others = [formulae.model_description(text.partition("~")[2]) for text in formula.additionals]
    return main.response, [term for parsed in (main, *others) for term in parsed.terms]


def callee_of(part: Any) -> str:
    """The function that a part of a term calls, or "" for a plain variable."""
    return part.call.callee if hasattr(part, "call") else ""


def parts_of(terms: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
    """Each variable or call in the terms, and whether it names groups."""
    for term in terms:
        sides = (
            [(term.expr, False), (term.factor, True)]
            if hasattr(term, "factor")
            else [(term, False)]
        )
        for side, is_group in sides:
            yield from ((part, is_group) for part in getattr(side, "components", ()))


def refuse_bambi_response(callee: str) -> None:
    if callee in _BAMBI_RESPONSES:
        raise ValueError(
            f"{callee}() cannot be used with this family. Write interval(lower, upper) for bounds "
            "on each row (-inf or inf for an open end), binned(bin, weight=w) for survey weights, "
            "or interval(lower, upper, seen_above=a, seen_below=b) for truncation."
        )


def refuse_unknown_options(call: Any) -> None:
    if call.callee not in FUNCTIONS:
        return
    known = list(signature(FUNCTIONS[call.callee]).parameters)
    for name in call.kwargs:
        if name in known:
            continue
        fix = f"It takes {', '.join(known)}."
        if name in signature(interval).parameters:
            fix = "Give each row's bounds as interval(lower, upper), which takes it."
        raise ValueError(f"{call.callee}() has no argument {name}=. {fix}")


def column_roles(call: Any) -> dict[str, tuple[str, str]]:
    """For each column that is an argument: the function, and "value" or the option's name."""
    function = "counts" if call.callee == "c" else call.callee
    by_position = signature(FUNCTIONS[function]).parameters if function in FUNCTIONS else ["value"]
    arguments = [*zip(chain(by_position, repeat("option")), call.args, strict=False)]
    visitor = CallVarsExtractor(call)
    return {
        column: (function, "value" if name in _VALUES else name)
        for name, argument in [*arguments, *call.kwargs.items()]
        for column in flatten_list([argument.accept(visitor)])
    }


def plain_columns(part: Any) -> set[str]:
    """The columns that a response passes to the family as they are, and uses in no other way."""
    if not hasattr(part, "call"):
        return {part.name}
    if part.call.callee not in (*FUNCTIONS, "counts", "c"):
        return set()
    options = (x for name, x in part.call.kwargs.items() if name != "replicates")
    arguments = [*part.call.args, *options]
    visitor = CallVarsExtractor(part.call)
    inside = [x.accept(visitor) for x in arguments if not isinstance(x, LazyVariable)]
    return {x.name for x in arguments if isinstance(x, LazyVariable)} - set(flatten_list(inside))


def unboxed(value: Any) -> Any:
    """The column inside `C(column)`."""
    return value.data if isinstance(value, CategoricalBox) else value


def _by_index(value: pd.Series, rows: pd.Index, name: str) -> pd.Series:
    """A Series from outside the data is matched to its rows as pandas would match it."""
    if not (value.index.is_unique and rows.isin(value.index).all()):
        raise ValueError(
            f"The index of the Series {name!r} does not match that of the data. Make it a column "
            "of the data, or pass its .to_numpy() to match the rows by position."
        )
    return value.reindex(rows)


def read_call(part: Any, data: pd.DataFrame) -> Call:
    """Evaluate the stored response, since Bambi cannot parse its name again if it has backticks."""

    def series(value: Any, text: Any) -> pd.Series:
        if isinstance(value, pd.Series) and not value.index.equals(data.index):
            value = _by_index(value, data.index, str(text))
        return pd.Series(getattr(value, "array", value), data.index, name=str(text), copy=False)

    try:
        if not hasattr(part, "call"):
            return Call("", [series(data[part.name], part.name)], {})
        call = part.call
        if call.callee in ("counts", "c"):
            return Call("counts", [series(x.eval(data, part.env), x) for x in call.args], {})
        result = call.eval(data, part.env)
    except KeyError as error:
        raise MissingResponse(
            f"The data have no column {error.args[0]!r}, which the response uses. Add it."
        ) from None
    if not isinstance(result, _Placeholder):
        return Call("", [series(unboxed(result), call)], {})

    def named(value: Any, fallback: str) -> pd.Series:
        return series(value, getattr(value, "name", None) or fallback)

    replicates = result.options.pop("replicates", None)
    options = {name: named(value, name) for name, value in result.options.items()}
    values = [named(value, str(call)) for value in result.values]
    return Call(result.function, values, options, replicates=replicates)
