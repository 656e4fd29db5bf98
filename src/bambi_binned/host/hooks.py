"""Our changes to Bambi. None of them alters a model with another family."""

import copy
from collections.abc import Callable
from functools import cache, wraps
from inspect import signature
from typing import Any

import bambi as bmb
import xarray as xr
from bambi import transformations
from bambi.backend.terms import HSGPTerm
from bambi.interpret import effects
from bambi.interpret.utils import TargetInfo
from bambi.transformations import transformations_namespace
from formulae.terms import call_resolver

from bambi_binned.host.calls import FUNCTIONS, calls_ours, find_function, refuse_ours_as_predictors
from bambi_binned.host.family import HiddenFamily
from bambi_binned.host.frames import (
    choose_rows,
    code_again,
    with_answered_references,
    with_categorical_cols,
)
from bambi_binned.host.groups import index_groups
from bambi_binned.host.predictions import Predictions
from bambi_binned.host.priors import added_priors, check_shared_scale, keeping_its_mean
from bambi_binned.host.reading import (
    bind,
    give_default_priors,
    model_of,
    prepare_graph,
    read_spec,
    read_spec_to_fit,
)
from bambi_binned.host.smooths import build_smooth, get_distance, settle_smooths
from bambi_binned.host.validation import (
    alias_slashes,
    check_fixed_values,
    check_names,
    check_response_columns,
    check_terms,
)
from bambi_binned.spec.design import ROWS
from bambi_binned.spec.fingerprint import check_fingerprint, fingerprint
from bambi_binned.spec.messages import log, warn, without_notes
from bambi_binned.spec.posterior import UNADJUSTED, term_draws

_NO_POWER_SCALING = (
    "az.psense does not hold for draws that were adjusted for a sampling design. Use "
    "bb.prior_sensitivity(model, idata)."
)
_INSTEAD = (
    "For medians, means and shares in the scale's units, call bb.curve, bb.slopes or "
    "bb.contrast(..., adjust=True)."
)


@cache
def install() -> None:
    """Once. Whatever other packages have wrapped around these methods stays in place."""
    for name, response in FUNCTIONS.items():
        transformations_namespace.setdefault(name, response)
    with_a_fit = predict, compute_log_likelihood, compute_log_prior, r2_score
    for hook in (_set_family, _build_priors, build, __str__, fit, *with_a_fit):
        setattr(bmb.Model, hook.__name__, _wrap(getattr(bmb.Model, hook.__name__), hook))
    functions: list[tuple[Any, str, Callable[..., Any]]] = [
        (effects, "resolve_target", resolve_target),
        (bmb.models, "with_categorical_cols", with_categorical_cols),
        (call_resolver, "get_function_from_module", find_function),
        (HSGPTerm, "build", build_smooth),
        (transformations, "get_distance", get_distance),
    ]
    for module, name, function in functions:
        setattr(module, name, _wrap(getattr(module, name), function))


def _wrap(original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def method(*arguments: Any, **keywords: Any) -> Any:
        return hook(original, *arguments, **keywords)

    return method


def _set_family(original: Callable[..., Any], model: bmb.Model, family: Any, link: Any) -> None:
    """Runs before the formulas are evaluated, while missing values can still be explained."""
    if not isinstance(family, HiddenFamily):
        return original(model, family, link)
    family = copy.copy(family)
    for name in ("spec", "as_first_coded"):  # It may be the family of another model.
        vars(family).pop(name, None)
    family.declare_parameters(model.formula.additionals_lhs)
    links = {"mu": link} if isinstance(link, str) else link or {}
    if any(family.law.links.get(name) != value for name, value in links.items()):
        raise ValueError(
            f"This family's links are fixed ({family.law.links}), so leave out link=. To model "
            'the quantity on another axis, choose another latent family, such as "normal".'
        )
    model.family = family
    model.data = choose_rows(model, family)
    return None


def _build_priors(original: Callable[..., Any], model: bmb.Model) -> None:
    """Runs once the designs exist, and again at each `set_priors`."""
    family = model.family
    refuse_ours_as_predictors(model)
    if not isinstance(family, HiddenFamily):
        if calls_ours(model):
            raise ValueError(
                f"The response {model.response_term.name} needs family=bb.Binned(...), "
                "bb.BinnedMixture(...) or bb.Suppressed(...)."
            )
        return original(model)
    is_new = not hasattr(family, "spec")
    if is_new:
        _read_new_model(model, family)
    _settle_priors(model)
    # Bambi now only checks the priors. It would set the user's again, and scale the others by the
    # coded answers.
    settled = copy.copy(model)
    settled.auto_scale = False
    settled._added_priors = {}
    original(settled)
    spec = read_spec(model)
    check_shared_scale(spec.design)
    if is_new:
        family.review(spec)
    return None


def _read_new_model(model: bmb.Model, family: HiddenFamily) -> None:
    shown, model.data = model.data, family.users_data
    del family.users_data
    check_response_columns(model.response_term.term.components[0], model.data)
    settle_smooths(model)
    check_terms(model)
    check_names(model)
    index_groups(model, family.frame)
    bind(model)
    alias_slashes(model)
    if (reordered := with_answered_references(model, shown)) is not None:
        code_again(model, reordered)
        settle_smooths(model)
        index_groups(model, family.frame)
        with without_notes():
            bind(model)
        alias_slashes(model)
        _settle_priors(family.as_first_coded)


def _settle_priors(model: bmb.Model) -> None:
    """The user's priors, and ours wherever they gave none or None."""
    model._set_priors(**model._added_priors)
    for name, prior in (model._added_priors.get("priors") or {}).items():
        if prior is None and name in model.marginal_parameters:
            model.marginal_parameters[name].prior = None
    check_fixed_values(model)
    give_default_priors(model)
    for component in model.conditional_parameters.values():
        for term in component.group_specific_terms.values():
            term.prior = keeping_its_mean(term.prior)


def build(original: Callable[..., Any], model: bmb.Model) -> None:
    """Bambi builds each term by itself, but some of our priors and terms need the others."""
    if isinstance(model.family, HiddenFamily):
        prepare_graph(model)
    original(model)


def __str__(original: Callable[..., Any], model: bmb.Model) -> str:
    """List the priors of the terms that Bambi does not know of, too."""
    text = original(model)
    if not isinstance(model.family, HiddenFamily):
        return text
    priors, rule, advice = text.partition("\n------")
    return priors + added_priors(read_spec(model).design) + rule + advice


def fit(original: Callable[..., Any], model: bmb.Model, *arguments: Any, **keywords: Any) -> Any:
    """Record which model a fit is of, as `bb.fit` does."""
    if not isinstance(model.family, HiddenFamily):
        return original(model, *arguments, **keywords)
    if str(keywords.get("inference_method")).lower() in ("numpyro", "blackjax"):
        raise NotImplementedError(
            "JAX cannot run this family's compiled likelihood. Use bb.fit(model), which is "
            'quicker, or inference_method="nutpie".'
        )
    spec = read_spec_to_fit(model)
    if any(term.name.endswith("_offset") for term in spec.design.terms):
        # Bambi would take it for a standardised group effect, drop it, and then miss it.
        keywords["omit_offsets"] = False
    result = original(model, *arguments, **keywords)
    if isinstance(result, xr.DataTree):
        result["posterior"].attrs.update(fingerprint(spec))
    return result


def predict(
    original: Callable[..., Any],
    model: bmb.Model,
    idata: xr.DataTree,
    *arguments: Any,
    **keywords: Any,
) -> Any:
    """`bmb.interpret` compares predictions only where the observed data have one labelled axis."""
    if not isinstance(model.family, HiddenFamily):
        return original(model, idata, *arguments, **keywords)
    if "posterior" not in getattr(idata, "children", ()):
        raise ValueError(
            "model.predict needs a whole fit, with its posterior group. To thin one and keep its "
            "groups, write idata.sel(draw=slice(None, None, 5))."
        )
    bound = signature(original).bind(model, idata, *arguments, **keywords)
    given = bound.arguments
    if given.get("data") is not None:  # Bambi would take a missing group for another row's.
        given["data"] = model.family.spec.checked_rows(given["data"])
    twin = _predicting(model, idata, given.get("include_group_specific", True))
    if any(term.smooth for term in twin.family.spec.design.terms):
        twin.family.spec.design_for(given.get("data"))  # Refuses rows beyond a smoother's reach.
    result = original(twin, *bound.args[1:], **bound.kwargs)
    is_copy_for_new_data = result is not None and given.get("data") is not None
    if is_copy_for_new_data and "observed_data" in result:
        observed = result["observed_data"].to_dataset()
        result["observed_data"] = observed.drop_vars(set(observed.coords) - {ROWS})
    return result


def compute_log_likelihood(
    original: Callable[..., Any],
    model: bmb.Model,
    idata: xr.DataTree,
    data: Any = None,
    inplace: bool = True,
) -> Any:
    """Leaving a fitted row out by importance sampling holds for the sampler's own draws only."""
    if isinstance(model.family, HiddenFamily):
        data = None if data is None else model.family.spec.checked_rows(data)
        model = _predicting(model, idata)
    if not (isinstance(model.family, Predictions) and data is None and UNADJUSTED in idata):
        return original(model, idata, data, inplace)
    warn(
        f"The log likelihood is that of the draws in {UNADJUSTED!r}, as az.loo needs. Its standard "
        f"error ignores the sampling design, which bb.loo's follows. {_NO_POWER_SCALING}"
    )
    sampled = xr.DataTree.from_dict({"posterior": idata[UNADJUSTED].to_dataset()})
    result = idata if inplace else idata.copy(deep=True)
    result["log_likelihood"] = original(model, sampled, None, False)["log_likelihood"].to_dataset()
    return None if inplace else result


def _predicting(model: bmb.Model, idata: xr.DataTree, with_groups: bool = True) -> bmb.Model:
    """A copy whose family is that of this fit. Bambi asks no more of it than `Predictions` has."""
    spec = read_spec(model, idata)
    check_fingerprint(spec, idata["posterior"].attrs)
    twin = copy.copy(model_of(model, idata))
    twin.family = Predictions(spec, with_groups)
    return twin


def compute_log_prior(
    original: Callable[..., Any], model: bmb.Model, idata: xr.DataTree, inplace: bool = True
) -> xr.DataTree | None:
    """Bambi scores the reported intercept under a prior that is on the centred one."""
    if not isinstance(model.family, HiddenFamily):
        return original(model, idata, inplace)
    if UNADJUSTED in idata:
        raise ValueError(_NO_POWER_SCALING)
    design = read_spec(model, idata).design
    posterior = idata["posterior"].to_dataset()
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


def r2_score(
    original: Callable[..., Any], model: bmb.Model, *arguments: Any, **keywords: Any
) -> Any:
    """Bambi would compare `mu` with the positions of the bins."""
    if isinstance(model.family, HiddenFamily):
        raise NotImplementedError(
            "r2_score needs each row's exact value, and this family knows only its bounds. To "
            "judge the model use bb.ppc, and to compare models bb.compare."
        )
    return original(model, *arguments, **keywords)


def resolve_target(
    original: Callable[[bmb.Model, str], TargetInfo], model: bmb.Model, target: str
) -> TargetInfo:
    """Every function of `bmb.interpret` starts here, with the quantity that it will average."""
    resolved = original(model, target)
    family = model.family
    if not isinstance(family, HiddenFamily) or family.law.latent.is_count:
        return resolved
    response = family.response
    axis = family.law.latent.axis
    if resolved.predict_kind == "response" and response.options and not response.is_table:
        warn(
            f"With target={target!r}, bmb.interpret averages the positions of the bins (0, 1, 2, "
            f"...), which is not the mean of {response.name!r}. {_INSTEAD}"
        )
    elif resolved.var_name == "mu" and not axis.is_linear:
        log.info(f"bmb.interpret reports the parameter mu, not the quantity itself. {_INSTEAD}")
    return resolved
