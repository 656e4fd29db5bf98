"""Terms and priors that would give a wrong number if Bambi were left to itself."""

from math import inf, prod

import bambi as bmb
import numpy as np

from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import warn
from bambi_binned.spec.shape_terms import without_slashes

_RANGES = {"identity": (-inf, inf), "log": (0, inf), "logit": (0, 1)}
_FARTHEST_MEAN = 10.0
"""Of a predictor with a group slope, in its standard deviations. Adults' ages are at about 3."""


def check_terms(model: bmb.Model) -> None:
    for name, component in model.conditional_parameters.items():
        if len(offsets := list(component.offset_terms)) > 1:
            raise ValueError(
                f"The formula of {name} has the offsets {' and '.join(offsets)}, and Bambi "
                "predicts wrongly with more than one. Add them up in a single offset(a + b)."
            )
        for term in component.common_terms.values():
            # In `a / b`, formulae gives one variable two codings and remembers only the last.
            columns = prod(np.size(part.value[:1]) for part in term.term.components)
            if columns != np.size(term.data[:1]):
                raise ValueError(
                    f"Bambi mislabels the columns of {term.name!r} in this formula. Write out its "
                    "terms one by one, as in a + a:b for a / b."
                )


def check_names(model: bmb.Model) -> None:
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


def alias_slashes(model: bmb.Model) -> None:
    components = model.conditional_parameters.values()
    terms = [term for component in components for term in component.terms.values()]
    for term in (model.response_term, *terms):
        if "/" in term.name:
            term.alias = without_slashes(term.name)


def check_fixed_values(model: bmb.Model) -> None:
    for name, component in model.marginal_parameters.items():
        if isinstance(value := component.prior, int | float):
            bottom, top = _RANGES[model.family.law.links[name]]
            if not bottom < value < top:
                raise ValueError(
                    f"{name} cannot be fixed at {value}: it lies between {bottom} and {top}."
                )


def check_group_slopes(design: Design) -> None:
    """A group's slope and intercept are independent, so its line must pivot near zero.

    For a predictor far from zero, such as a calendar year, that leaves only slopes of zero.
    """
    for term in design.terms:
        if term.kind != "group" or term.is_added or not _is_far_from_zero(term):
            continue
        predictor = term.source.removeprefix(f"{term.parameter}_").partition("|")[0]
        name = predictor if len(term.variables) != 1 else next(iter(term.variables))
        message = (
            f"In the term {term.name!r}, {predictor} lies so far from zero that the groups' slopes "
            f"would collapse to zero. Write center({name}) in its place, or subtract a typical "
            "value."
        )
        if term.users_prior is None:
            raise ValueError(message)
        warn(message)


def _is_far_from_zero(term: Term) -> bool:
    for column in term.x.T:
        # A column of `year:sex` is zero for one sex.
        values = column[column != 0] if len(term.variables) > 1 else column
        if len(values) and np.ptp(values) and abs(values.mean()) > _FARTHEST_MEAN * values.std():
            return True
    return False
