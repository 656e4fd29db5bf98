"""From the sampled unknowns to the terms' coefficients.

They are the same, except that a term with the exchangeable prior is sampled as its effects.
"""

import math

from scipy import sparse

from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.effects import contributions, effect_shape

_ROUNDING_ERROR = 1e-12


def coefficient_count(term: Term) -> int:
    return term.levels * term.x.shape[1]


def unknown_count(term: Term) -> int:
    return math.prod(effect_shape(term)) if term.prior.is_exchangeable else coefficient_count(term)


def basis_of(design: Design) -> sparse.csr_array:
    """As [coefficient, unknown], with the terms laid end to end along both axes."""
    rows = []
    for target in design.terms:
        blocks = contributions(design, target)
        if not target.prior.is_exchangeable:
            blocks[target] = sparse.eye_array(coefficient_count(target), format="csr")
        shapes = {term: (coefficient_count(target), unknown_count(term)) for term in design.terms}
        rows.append([blocks.get(term, sparse.csr_array(shape)) for term, shape in shapes.items()])
    return sparse.block_array(rows, format="csr")


def in_basis(matrix: sparse.csr_array, basis: sparse.csr_array) -> sparse.csr_array:
    """Their product, without the entries that cancel. Effects are as sparse as group terms."""
    product = matrix @ basis
    return product.multiply(abs(product) > _ROUNDING_ERROR * (abs(matrix) @ abs(basis))).tocsr()
