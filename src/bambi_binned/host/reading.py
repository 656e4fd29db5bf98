"""Reading a Bambi model into a Spec."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import bambi as bmb
import numpy as np
import xarray as xr
from bambi.backend import terms as backend_terms
from bambi.backend.utils import noncentered_default_for
from bambi.terms import GroupSpecificTerm, HSGPTerm

from bambi_binned.host.backend import graph_of
from bambi_binned.host.family import BUILT_NAMES, family_of
from bambi_binned.host.formulas import BambiFormulas
from bambi_binned.host.priors import ExchangeablePrior, SharedScalePrior, from_bambi, to_bambi
from bambi_binned.host.smooths import smooth_term
from bambi_binned.spec import Spec
from bambi_binned.spec.coding import Component, Covariate, Factor
from bambi_binned.spec.degeneracy import check_degeneracy
from bambi_binned.spec.design import Design, Dims, Term
from bambi_binned.spec.fingerprint import release_of
from bambi_binned.spec.model import RELEASES, completed, merged_answers, read_response
from bambi_binned.spec.priors import Potential, Prior


def read_spec(model: bmb.Model, idata: Any = None) -> Spec:
    """The model as it is now, or as it was when it made the fit `idata`.

    Its rows were read when it was made. Only what a user can change since then is read here:
    names, priors, potentials and the PyMC graph.
    """
    model = model_of(model, idata)
    family = family_of(model)
    spec = _as_now(model, family.spec)
    if not isinstance(idata, xr.DataTree | xr.Dataset):
        return spec
    draws = _posterior_in(idata)
    if release := release_of(draws.attrs):
        return spec if release >= family.release else _as_now(model, family.spec_of(release))
    # `model.fit()` of 0.1 left no attributes, and xarray can drop them, so go by the variables.
    specs = (_as_now(model, family.spec_of(release)) for release in reversed(RELEASES))
    return next((x for x in specs if all(t.name in draws for t in x.design.terms)), spec)


def model_of(model: bmb.Model, idata: Any) -> bmb.Model:
    """Before 0.3 a factor's first level was its reference, even if it held no answers."""
    release = release_of(getattr(_posterior_in(idata), "attrs", {}))
    is_earlier = release is not None and release < (0, 3)
    return (is_earlier and family_of(model).as_first_coded) or model


def _posterior_in(idata: Any) -> Any:
    return idata["posterior"] if "posterior" in getattr(idata, "children", ()) else idata


def _as_now(model: bmb.Model, spec: Spec) -> Spec:
    sources = _sources(model)
    priors = {
        name: x.prior for name, x in model.marginal_parameters.items() if name in spec.law.links
    }
    fixed = {name: prior for name, prior in priors.items() if isinstance(prior, int | float)}
    design = spec.design.with_fixed(fixed)
    terms = tuple(
        _term_as_now(model, term, sources[term.source]) if term.source in sources else term
        for term in design.terms
    )
    return replace(
        spec,
        design=replace(design, terms=terms),
        response_name=model.response_term.alias or model.response_term.name,
        potentials=_potentials(model),
        graph_edits=_graph_edits(model),
    )


def read_spec_to_fit(model: bmb.Model) -> Spec:
    """`read_spec`, refusing a model whose fit would be wrong."""
    spec = read_spec(model)
    check_degeneracy(spec)
    return spec


def bind(model: bmb.Model) -> None:
    """Read a new model's response and predictors, and leave them with its family."""
    family = family_of(model)
    formulas = _formulas(model)
    call = formulas.call(family.frame)
    family.check_left_out(call, len(model.data) - len(family.frame))
    response = read_response(family, call)
    family.law = response.law
    response, design = completed(family, response, _design(model), response.law)
    spec = Spec(
        family=copy.copy(family),
        formulas=formulas,
        frame=family.frame,
        call=call,
        response=response,
        design=design,
        merged=merged_answers(response, design),
        response_name=model.response_term.name,
    )
    family.default_priors_given = {}
    family.spec = spec
    family.earlier_specs = {}


def give_default_priors(model: bmb.Model) -> None:
    """Give the family's prior to every term and parameter that has none."""
    family = family_of(model)
    sources = _sources(model)
    for term in family.spec.design.terms:
        source = sources.get(term.source)
        if source is None:
            continue
        # Bambi counts the intercept among the "common" terms, but it must not shrink to zero.
        is_level = term.kind == "intercept" and isinstance(source.prior, SharedScalePrior)
        if source.prior is None or is_level:
            source.prior = to_bambi(term.default_prior)
            family.default_priors_given[term.source] = source.prior


def prepare_graph(model: bmb.Model) -> None:
    """Tell the likelihood and each exchangeable prior today's names and priors of the terms."""
    spec = read_spec(model)
    family_of(model).build_from(spec)
    for source in _sources(model).values():
        if isinstance(source.prior, ExchangeablePrior):
            source.prior.design = spec.design
        elif isinstance(source, HSGPTerm):
            source.design = spec.design


def _sources(model: bmb.Model) -> dict[str, Any]:
    """Bambi's parameters with no formula, and its terms with a coefficient, by name."""
    sources = dict(model.marginal_parameters)
    for component in model.conditional_parameters.values():
        sources |= {term.name: term for term in component.terms.values() if term.kind != "offset"}
    return sources


def _formulas(model: bmb.Model) -> BambiFormulas:
    return BambiFormulas(
        text=" ".join(model.formula.get_all_formulas()),
        columns=frozenset(model.data.columns),
        roles=family_of(model).roles,
        response=model.response_term.term.components[0],
        terms={name: x.term for name, x in _sources(model).items() if hasattr(x, "term")},
        offsets={
            name: offset.term
            for name, component in model.conditional_parameters.items()
            for offset in component.offset_terms.values()
        },
    )


def _design(model: bmb.Model) -> Design:
    """From the matrices that Bambi has already made of the model's own rows."""
    family = family_of(model)
    terms: list[Term] = []
    offsets: dict[str, np.ndarray | float] = {}
    links = {name: link.name for name, link in family.link.items()}
    for column, parameter in enumerate(links):
        scalar = Term.scalar(parameter, column, len(family.frame))
        if parameter in model.marginal_parameters:
            terms.append(scalar)
            continue
        component = model.parameters[parameter]
        is_centred = bool(model.center_predictors and component.intercept_term)
        offsets[parameter] = 0.0
        for source in component.terms.values():
            if isinstance(source, HSGPTerm):
                terms.append(smooth_term(scalar, source))
            elif source.kind == "offset":
                offsets[parameter] = np.ravel(source.data).astype(float)
            else:
                terms.append(_term(scalar, source, is_centred))
    return Design.of_rows(links, terms, offsets, family.frame.index)


def _term(scalar: Term, source: Any, is_centred: bool) -> Term:
    """One of Bambi's terms, row by row, in the formula of the parameter of `scalar`."""
    term = replace(scalar, name=source.name, source=source.name, dims=_dims(source))
    if isinstance(source, GroupSpecificTerm):
        x = np.asarray(source.predictor).reshape(len(term.x), -1)
        variables = frozenset(source.term.expr.var_names) - {""}
        grouping = frozenset(source.term.factor.var_names)
        term = replace(term, kind="group", x=x, variables=variables, grouping=grouping)
        return replace(term, level=source.group_index, levels=len(source.groups))
    if source.kind == "intercept":
        return replace(term, kind="intercept")
    x = np.asarray(source.term.data).reshape(len(term.x), -1)
    mean = x.mean(axis=0) if is_centred else None
    variables = frozenset(source.term.var_names) - {""}
    parts = tuple(map(_component, source.term.components))
    return replace(term, kind="common", x=x, mean=mean, variables=variables, components=parts)


def _component(part: Any) -> Component:
    """A factor whose coding cannot tell all its levels apart counts as numeric."""
    if part.contrast_matrix is not None:
        contrasts = part.contrast_matrix.matrix
        if contrasts.shape[1] >= len(contrasts) - 1:
            return Factor(part.name, contrasts)
    values = np.asarray(part.value).reshape(len(part.value), -1)
    return Covariate(part.name, values, frozenset(part.var_names) - {""})


def _dims(source: Any) -> Dims:
    if isinstance(source, GroupSpecificTerm):
        return backend_terms.GroupSpecificTerm(source, True).coords
    return backend_terms.CommonTerm(source).coords if hasattr(source, "term") else {}


def _term_as_now(model: bmb.Model, term: Term, source: Any) -> Term:
    """The term with what `set_alias` and `set_priors` have done to it."""
    prior: Prior = from_bambi(source.prior, noncentered_default_for(model, term.parameter))
    was_given = source.prior is family_of(model).default_priors_given.get(term.source)
    # A prior that we gave can still have been edited in place.
    if was_given and prior.same_as(term.default_prior):
        term = replace(term, default_prior=prior)
    else:
        term = replace(term, users_prior=prior)
    if term.smooth:
        name = f"{source.alias or source.name}_weights"
        return replace(term, name=name, dims=term.smooth.dims(name)["weights"])
    aliases = dict(getattr(source, "hyperprior_alias", {}))
    return replace(term, name=source.alias or source.name, dims=_dims(source), aliases=aliases)


def _potentials(model: bmb.Model) -> tuple[Potential, ...]:
    parameters = {x.alias or name: name for name, x in model.conditional_parameters.items()}
    potentials = []
    for given, function in model.potentials or ():
        names: Sequence[str] = given if isinstance(given, list | tuple) else [given]
        potentials.append(Potential(tuple(parameters.get(x, x) for x in names), function))
    return tuple(potentials)


def _graph_edits(model: bmb.Model) -> tuple[str, ...]:
    """The variables of the model's PyMC graph that Bambi did not put there."""
    if (graph := graph_of(model)) is None:
        return ()
    if not hasattr(graph, BUILT_NAMES):
        # `pm.do` and `pm.observe` make a new graph, in which any variable may differ.
        return tuple(graph.named_vars)
    potentials = {f"pot_{number}" for number in range(len(model.potentials or ()))}
    known = getattr(graph, BUILT_NAMES) | potentials
    return tuple(name for name in graph.named_vars if name not in known)
