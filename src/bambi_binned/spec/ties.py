"""Tied exact values on which a scale parameter would shrink to zero.

An exact value counts by its density, which has no upper limit. A heap of equal ones can therefore
pay for any misfit of the rest, if the rest have another component or a heavy tail to go to.
"""

import numpy as np
import pandas as pd

from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec.messages import warn
from bambi_binned.spec.model import Spec

_FEWEST_TIES = 10
_SHARE_FOR_A_COMPONENT = 0.15
_SHARE_FOR_A_HEAVY_TAIL = 1 / 3
"""Of the respondents. Smaller heaps, as from rounding, leave the sampler an ordinary mode."""


def check_ties(spec: Spec) -> None:
    """Refuse such a model. A prior of the user's may hold the scale parameter up, so then warn."""
    law = spec.law
    answers = spec.answers
    names = {own[1].name for own in law.component_parameters if len(own) > 1}
    terms = [term for term in spec.design.terms if term.parameter in names]
    is_counted = answers.answered & ~law.is_zero(answers.lower, answers.upper)
    is_exact = is_counted & (answers.lower == answers.upper)
    is_exact &= ~np.isin(answers.lower, law.heaps)  # These count as ranges.
    if law.latent.is_count or not terms or not is_exact.any():
        return

    # Respondents whose scale parameters are the same, whatever the draw.
    keys = [column for term in terms for column in term.x.T]
    keys += [term.level for term in terms if term.level is not None]
    alike = distinct_rows(keys, spec.design.patterns)[0][spec.design.pattern[answers.row]]
    sizes = np.bincount(alike, answers.frequency * is_counted)
    frequency = pd.Series(answers.frequency[is_exact])
    ties = frequency.groupby([alike[is_exact], answers.lower[is_exact]]).sum()
    shares = ties / sizes[ties.index.get_level_values(0)]
    heaps = ties[(ties >= _FEWEST_TIES) & (shares >= _collapsing_share(spec))]
    if heaps.empty:
        return

    which, value = heaps.idxmax()
    whose = " with the same predictors of spread" if len(sizes) > 1 else ""
    message = (
        f"{heaps.max():,.0f} of {sizes[which]:,.0f} respondents{whose} are tied at exactly "
        f"{value:g}, and {terms[0].parameter} would collapse to zero on these ties. If the values "
        "were rounded, give each its range, as in interval(y - 0.5, y + 0.5)."
    )
    if not any(term.users_prior for term in terms):
        raise ValueError(message)
    warn(message)


def check_zeros(spec: Spec) -> None:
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
