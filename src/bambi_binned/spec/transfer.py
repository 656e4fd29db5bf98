"""Carrying formulas and priors over from one latent distribution to another."""

from dataclasses import replace

import numpy as np

from bambi_binned.likelihood.law import Law
from bambi_binned.spec.design import Design, Term


def transfer_design(design: Design, old: Law, new: Law) -> Design:
    """The design under a new law, without priors. A formula goes to its parameter's counterpart."""
    counterparts = _counterparts(old, new)
    terms: list[Term] = []
    offset = np.zeros((design.patterns, len(new.links)))
    sources = {}
    for column, parameter in enumerate(new.links):
        counterpart = counterparts.get(parameter, parameter)
        if counterpart not in design.sources:
            terms.append(Term.scalar(parameter, column, design.patterns))
            continue
        sources[parameter] = design.sources[counterpart]
        offset[:, column] = design.offset[:, list(design.links).index(counterpart)]
        own = [t for t in design.terms if t.parameter == counterpart and not t.is_added]
        terms += [_moved(term, parameter, column) for term in own]
    return Design(new.links, design.pattern, tuple(terms), offset, sources)


def transfer_priors(given: Design, old: Law, design: Design, new: Law) -> Design:
    """Give `design` those of the user's names, priors and fixed values that mean the same in it."""
    same_axis = old.latent.axis == new.latent.axis
    kept = {name for name in new.links if same_axis or name == "zero"}
    originals = {(term.parameter, term.source): term for term in given.terms if not term.is_added}
    terms = []
    for term in design.terms:
        if original := originals.get((term.parameter, term.source)):
            prior = original.users_prior if term.parameter in kept else None
            term = replace(term, name=original.name, dims=original.dims, users_prior=prior)
        terms.append(term)
    fixed = {name: x for name, x in given.fixed.items() if name in kept - design.sources.keys()}
    return replace(design, terms=tuple(terms)).with_fixed(fixed)


def left_behind(old: Design, new: Design) -> list[str]:
    """The user's formulas and priors that found no place in the new design."""
    carried = {term.source for term in new.terms if term.users_prior}
    formulas = [name for name, source in old.sources.items() if source not in new.sources.values()]
    priors = [term.name for term in old.terms if term.users_prior and term.source not in carried]
    priors += [name for name in old.fixed if name not in new.fixed]
    return [*(f"the formula of {x}" for x in formulas), *(f"the prior of {x}" for x in priors)]


def _moved(term: Term, parameter: str, column: int) -> Term:
    """The term as Bambi would name it in a formula for this parameter."""

    def renamed(name: str) -> str:
        return name.replace(f"{term.parameter}_", f"{parameter}_", 1)

    return replace(
        term,
        name=renamed(term.source) + ("_weights" if term.smooth else ""),
        parameter=parameter,
        column=column,
        dims={renamed(dim): labels for dim, labels in term.dims.items()},
        users_prior=None,
    )


def _counterparts(old: Law, new: Law) -> dict[str, str]:
    """For the dispersions of a new law that the old one lacks, those that do the same job."""
    return {
        ours[1].name: theirs[1].name
        for ours, theirs in zip(new.component_parameters, old.component_parameters, strict=False)
        if len(ours) > 1 and len(theirs) > 1 and ours[1].name not in old.links
    }
