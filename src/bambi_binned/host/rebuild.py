"""The same formulas and rows under another family."""

import copy
from collections.abc import Mapping
from typing import Any

import bambi as bmb
from bambi.model_components import ConstantComponent, DistributionalComponent

from bambi_binned.host.design import _sources
from bambi_binned.host.family import HiddenFamily, family_of
from bambi_binned.host.messages import without_notes
from bambi_binned.likelihood.law import Law


def with_family(model: bmb.Model, family: HiddenFamily) -> tuple[bmb.Model, list[str]]:
    """A copy with this family, and the user's formulas and priors that have no place in it.

    The predictors are not evaluated again, so nothing depends on the caller's variables. A formula
    for the dispersion serves the new family's. A prior of the user's carries over to a parameter
    of the same name on the same axis, and the others are the new family's defaults.
    """
    old, family = family_of(model), copy.copy(family)
    family.__dict__.pop("design", None)
    family.frame, family.users_data, family.roles = old.frame, model.data, old.roles
    new = copy.copy(model)
    new.family, new.backend, new.built, new._added_priors = family, None, False, {}
    new._response_component = copy.copy(model._response_component)

    source_of = _counterparts(family.law, old.law)
    new._components = {}
    for name in family.law.links:
        if source := model.conditional_parameters.get(source_of.get(name)):
            component = DistributionalComponent(name, source.design, {}, new, name == "mu")
        else:
            component = ConstantComponent(name, None, new)
        new._components[name] = component
    if isinstance(model.noncentered, Mapping):
        chosen = model.noncentered
        new.noncentered = {name: chosen[x] for name, x in source_of.items() if x in chosen}

    kept = source_of.values()
    lost = [f"the formula of {name}" for name in model.conditional_parameters if name not in kept]
    places = {_key(*place): place[1] for place in _sources(new)}
    same_axis = family.law.latent.axis == old.law.latent.axis
    for term, (parameter, source) in zip(old.design.terms, _sources(model), strict=True):
        if str(source.prior) == str(old.default_prior(term)):
            continue
        if (same_axis or parameter == "zero") and (place := places.get(_key(parameter, source))):
            place.prior = copy.deepcopy(source.prior)
        else:
            lost.append(f"the prior of {term.name}")
    with without_notes():
        new._build_priors()
    return new, lost


def _key(parameter: str, source: Any) -> tuple[str, str]:
    return parameter, source.name


def _counterparts(new: Law, old: Law) -> dict[str, str]:
    """For the parameters of a new law, those of the old one that do the same job."""
    pairs = {name: name for name in new.links if name in old.links}
    for ours, theirs in zip(new.component_parameters, old.component_parameters, strict=False):
        if len(ours) > 1 and len(theirs) > 1:
            pairs.setdefault(ours[1].name, theirs[1].name)
    return pairs
