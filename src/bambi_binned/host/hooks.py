"""Our changes to Bambi. None of them alters a model with another family."""

import copy
from collections.abc import Callable
from functools import wraps
from math import inf
from typing import Any

import bambi as bmb
import xarray as xr
from bambi.transformations import transformations_namespace

from bambi_binned.host.calls import FUNCTIONS, calls_ours
from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.frames import choose_rows
from bambi_binned.host.priors import check_shared_scale
from bambi_binned.host.reading import bind, give_default_priors, read_spec
from bambi_binned.spec.design import ROWS
from bambi_binned.spec.posterior import term_draws

_RANGES = {"identity": (-inf, inf), "log": (0, inf), "logit": (0, 1)}


def install() -> None:
    for name, function in FUNCTIONS.items():
        transformations_namespace.setdefault(name, function)
    for hook in (_set_family, _build_priors, predict, compute_log_prior):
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
    vars(family).pop("spec", None)
    model.data = choose_rows(model, family)
    return None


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
    is_new = not hasattr(family, "spec")
    if is_new:
        model.data = family.users_data
        del family.users_data
        _check_terms(model)
        _check_names(model)
        bind(model)
        if "/" in (name := model.response_term.name):
            model.response_term.alias = name.replace(" / ", " over ").replace("/", " or ")
    model._set_priors(**model._added_priors)
    _check_fixed_values(model)
    give_default_priors(model)
    # Bambi now only checks the priors: its scaler would look at the coded answers.
    auto_scale, added = model.auto_scale, model._added_priors
    model.auto_scale, model._added_priors = False, {}
    try:
        original(model)
    finally:
        model.auto_scale, model._added_priors = auto_scale, added
    spec = read_spec(model)
    check_shared_scale(spec.design)
    if is_new:
        family.review(spec)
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


def _check_names(model: bmb.Model) -> None:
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


def _check_fixed_values(model: bmb.Model) -> None:
    for name, component in model.marginal_parameters.items():
        if isinstance(value := component.prior, int | float):
            bottom, top = _RANGES[model.family.law.links[name]]
            if not bottom < value < top:
                raise ValueError(
                    f"{name} cannot be fixed at {value}: it lies between {bottom} and {top}."
                )


def predict(
    original: Callable[..., Any], model: bmb.Model, *arguments: Any, **keywords: Any
) -> Any:
    """`bmb.interpret` compares predictions only where the observed data have one labelled axis."""
    result = original(model, *arguments, **keywords)
    is_copy_for_new_data = result is not None and keywords.get("data") is not None
    if (
        isinstance(model.family, HiddenFamily)
        and is_copy_for_new_data
        and "observed_data" in result
    ):
        observed = result["observed_data"].to_dataset()
        result["observed_data"] = observed.drop_vars(set(observed.coords) - {ROWS})
    return result


def compute_log_prior(
    original: Callable[..., Any], model: bmb.Model, idata: xr.DataTree, inplace: bool = True
) -> xr.DataTree | None:
    """Bambi scores the reported intercept under a prior that is on the centred one."""
    if not isinstance(model.family, HiddenFamily):
        return original(model, idata, inplace)
    design, posterior = read_spec(model).design, idata["posterior"].to_dataset()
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
