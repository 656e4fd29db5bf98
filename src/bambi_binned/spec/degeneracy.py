"""Models in which some parameter would collapse to zero, whatever the truth."""

import numpy as np

from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import warn
from bambi_binned.spec.model import Spec
from bambi_binned.spec.shape_terms import exact_ties

_FEWEST_TIES = 10
_SHARE_FOR_A_COMPONENT = 0.15
_SHARE_FOR_A_HEAVY_TAIL = 1 / 3
"""Of the respondents. Smaller heaps, as from rounding, leave the sampler an ordinary mode."""

_FARTHEST_MEAN = 10.0
"""Of a predictor with a group slope, in its standard deviations. Adults' ages are at about 3."""


def check_degeneracy(spec: Spec) -> None:
    """Refuse such a model. A prior of the user's may hold the parameter up, so then warn."""
    _check_group_slopes(spec.design)
    _check_ties(spec)
    _check_zeros(spec)


def _check_group_slopes(design: Design) -> None:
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


def _check_ties(spec: Spec) -> None:
    """An exact value counts by its density, which has no upper limit.

    A heap of equal ones can therefore pay for any misfit of the rest, if the rest have another
    component or a heavy tail to go to.
    """
    law = spec.law
    names = {own[1].name for own in law.component_parameters if len(own) > 1}
    terms = [t for t in spec.design.terms if t.parameter in names and not t.is_added]
    if law.latent.is_count or not terms:
        return
    ties = exact_ties(spec.response, spec.design, terms)
    heaps = ties[(ties.tied >= _FEWEST_TIES) & (ties.tied >= _collapsing_share(spec) * ties.alike)]
    if heaps.empty:
        return

    tied, alike, value = heaps.loc[heaps.tied.idxmax(), ["tied", "alike", "value"]]
    whose = (
        ""
        if terms[0].kind == "scalar" and len(terms) == 1
        else " with the same predictors of spread"
    )
    message = (
        f"{tied:,.0f} of {alike:,.0f} respondents{whose} are tied at exactly "
        f"{value:g}, and {terms[0].parameter} would collapse to zero on these ties. If the values "
        "were rounded, give each its range, as in interval(y - 0.5, y + 0.5)."
    )
    if not any(term.users_prior for term in terms):
        raise ValueError(message)
    warn(message)


def _check_zeros(spec: Spec) -> None:
    """Refuse a point mass at zero that no row can show, since the zeros are inside a range."""
    answers = spec.answers
    if spec.law.has_zero and not spec.law.is_zero(answers.lower, answers.upper).any():
        from_zero = answers.upper[answers.answered & (answers.lower <= 0) & (answers.upper > 0)]
        if spec.response.options is None and len(from_zero):
            raise ValueError(
                "zero=True is for rows whose bounds are both 0, and there is none. A range such as "
                f"0 to {from_zero.min():g} is taken to hold no zeros, so their share would come "
                "out as nil. Give the zeros rows of their own, or leave out zero=True."
            )


def _collapsing_share(spec: Spec) -> float:
    law = spec.law
    if law.components > 1 and not law.shared_dispersion:
        return _SHARE_FOR_A_COMPONENT
    if nu := spec.design.fixed.get("nu"):
        return nu / (1 + nu)
    return _SHARE_FOR_A_HEAVY_TAIL if "nu" in law.links else 1.0
