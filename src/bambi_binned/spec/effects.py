"""The exchangeable prior, which is on a term's effects and so has no reference level."""

import numpy as np
from scipy import sparse

from bambi_binned.spec.coding import Component, Factor, constant_parts, to_coefficients
from bambi_binned.spec.design import Design, Term

_MOST_SCALED_LEVELS = 20
"""The multipliers of more levels than this would trade off with `sigma`, and sample slowly."""


def gets_multipliers(part: Component) -> bool:
    return isinstance(part, Factor) and part.size <= _MOST_SCALED_LEVELS


def effect_shape(term: Term) -> tuple[int, ...]:
    """The effects have an axis for each variable, and are laid out flat."""
    return tuple(part.size for part in term.components)


def level_places(term: Term) -> np.ndarray:
    """The multipliers of each effect's scale, as [factor, effect], if the levels have any.

    The multipliers are numbered through the levels of the first factor, then of the second.
    """
    shape = effect_shape(term)
    indices = np.indices(shape).reshape(len(shape), -1)
    if "level_scale" not in term.prior.args:
        return indices[:0]
    is_scaled = np.array([gets_multipliers(part) for part in term.components])
    sizes = np.array(shape)[is_scaled]
    return indices[is_scaled] + (sizes.cumsum() - sizes)[:, None]


def contributions(design: Design, target: Term) -> dict[Term, sparse.csr_array]:
    """The matrices that turn the effects of exchangeable terms into this term's coefficients.

    A term with another prior gets nothing, so that its prior is on the coefficients as reported.
    """
    if not (target.prior.is_exchangeable or target.kind == "intercept"):
        return {}
    terms = [t for t in design.terms if t.parameter == target.parameter and t.kind == "common"]
    model = [term.components for term in terms]
    found = {}
    for source in terms:
        if source.prior.is_exchangeable:
            constants = constant_parts(source.components, model)
            matrix = to_coefficients(source.components, target.components, constants)
            if matrix is not None:
                found[source] = matrix
    return found
