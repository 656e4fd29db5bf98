"""Our changes to Bambi. None of them alters a model with another family."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any

import bambi as bmb
import formulae
import numpy as np
import pandas as pd
import xarray as xr
from bambi.transformations import transformations_namespace

from bambi_binned.host.calls import FUNCTIONS, calls_ours, column_roles, refuse_bambi_response
from bambi_binned.host.design import read_design, set_prior
from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.posterior import term_draws
from bambi_binned.host.shared_scale import check_shared_scale


def install() -> None:
    for name, function in FUNCTIONS.items():
        transformations_namespace.setdefault(name, function)
    for hook in (_set_family, _build_priors, compute_log_prior):
        original = getattr(bmb.Model, hook.__name__)
        setattr(bmb.Model, hook.__name__, _wrap(getattr(original, "__wrapped__", original), hook))


def _wrap(original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return hook(original, *arguments, **keywords)

    return method


def _set_family(original: Callable[..., Any], model: bmb.Model, family: Any, link: Any) -> None:
    """Runs before the formulas are evaluated, while missing values can still be explained."""
    if not isinstance(family, HiddenFamily):
        return original(model, family, link)
    links = {"mu": link} if isinstance(link, str) else link or {}
    if any(family.law.links.get(name) != value for name, value in links.items()):
        raise ValueError(
            f"This family's links are fixed ({family.law.links}), so leave out link=. To model "
            'the quantity on another axis, choose another latent family, such as "normal".'
        )
    model.family = family = copy.copy(family)
    vars(family).pop("design", None)
    family.roles = {}
    # Bambi would drop rows formula by formula. It sees the complete rows until it has its designs.
    family.frame, family.users_data = _complete_rows(model), model.data
    model.data = _for_bambi(model, family)
    return None


def _for_bambi(model: bmb.Model, family: HiddenFamily) -> pd.DataFrame:
    """The family's frame, with zeros for what Bambi cannot read and only the family needs to."""
    frame = family.frame
    blank = [name for name in _totals(family) if name in frame and frame[name].hasnans]
    bare = model.formula.main.partition("~")[0].strip(" `")
    if family.law.latent.is_count and bare in frame and frame[bare].dtype.kind == "O":
        blank.append(bare)  # Bambi would sort its mix of numbers and text into categories.
    return frame.assign(**dict.fromkeys(blank, 0)) if blank else frame


def _totals(family: HiddenFamily) -> set[str]:
    return {name for name, (_, role) in family.roles.items() if role == "total"}


def _complete_rows(model: bmb.Model) -> pd.DataFrame:
    main = formulae.model_description(model.formula.main)
    others = [formulae.model_description(f.partition("~")[2]) for f in model.formula.additionals]
    response = main.response.var_names if main.response else set()
    if main.response and hasattr(part := main.response.term.components[0], "call"):
        refuse_bambi_response(part.call.callee)
        model.family.roles = column_roles(part.call)
    used = (response - _totals(model.family)).union(
        *(term.var_names for term in main.terms), *(other.var_names for other in others)
    )
    data, incomplete = model.data, np.zeros(len(model.data), dtype=bool)
    for column in (name for name in data.columns if name in used):
        missing = data[column].isna().to_numpy()
        if not missing.any():
            continue
        rows = data.index[missing]
        if column in response and (why := model.family.explain_missing(column, rows, model.dropna)):
            raise ValueError(why)
        if not model.dropna:
            raise ValueError(
                f"Column {column!r} is missing in {len(rows):,} rows, the first being row "
                f"{rows[0]!r}. Fill them in, or pass dropna=True to leave those rows out."
            )
        incomplete |= missing
    if incomplete.any():
        bmb.models._log.info("Leaving out %s of %s rows as incomplete.", incomplete.sum(), len(data))
        return data[~incomplete]
    return data


def _build_priors(original: Callable[..., Any], model: bmb.Model) -> None:
    """Runs once the designs exist, and again at each `set_priors`."""
    family = model.family
    if not isinstance(family, HiddenFamily):
        if calls_ours(model):
            raise ValueError(
                f"The response {model.response_term.name} needs family=bb.Binned(...), "
                "bb.BinnedMixture(...) or bb.Suppressed(...)."
            )
        return original(model)
    is_new = not hasattr(family, "design")
    if is_new:
        model.data = family.users_data
        del family.users_data
        _check_terms(model)
        family.bind(model)
        if "/" in (name := model.response_term.name):
            model.response_term.alias = name.replace("/", " or ")
    model._set_priors(**model._added_priors)
    set_prior(model, family.default_prior)
    check_shared_scale(read_design(model))
    # Bambi now only checks the priors: its scaler would look at the coded answers.
    auto_scale, model.auto_scale = model.auto_scale, False
    try:
        original(model)
    finally:
        model.auto_scale = auto_scale
    if is_new:
        family.review()
    return None


def _check_terms(model: bmb.Model) -> None:
    for name, component in model.conditional_parameters.items():
        if len(offsets := list(component.offset_terms)) > 1:
            raise ValueError(
                f"The formula of {name} has the offsets {' and '.join(offsets)}, and Bambi "
                "predicts wrongly with more than one. Add them up in a single offset(a + b)."
            )
        if component.hsgp_terms:
            raise ValueError(
                "hsgp() cannot be used with this family. Use a spline, such as bs(x, df=6)."
            )


def compute_log_prior(
    original: Callable[..., Any], model: bmb.Model, idata: xr.DataTree, inplace: bool = True
) -> xr.DataTree | None:
    """Bambi scores the reported intercept under a prior that is on the centred one."""
    if not isinstance(model.family, HiddenFamily):
        return original(model, idata, inplace)
    design, posterior = read_design(model), idata["posterior"].to_dataset()
    draws = term_draws(design, posterior)
    for term in design.terms:
        if term.kind == "intercept":
            intercept = posterior[term.name].transpose("chain", "draw")
            centred = draws[term.name][:, 0, 0] + design.centring(term, draws)
            posterior[term.name] = intercept.copy(data=centred.reshape(intercept.shape))
    scored = xr.DataTree.from_dict({"posterior": posterior})
    original(model, scored, True)
    result = idata if inplace else idata.copy(deep=True)
    result["log_prior"] = scored["log_prior"].to_dataset()
    return None if inplace else result
