"""How a term's columns are made of its variables, and from effects to coefficients.

A term's *effects* are one number for each combination of its factors' levels and its numeric
columns, so no level is a reference. They are more than the term has coefficients: the effects of
`a:b` also add to the coefficients of `a`, of `b` and of the intercept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Factor:
    """A categorical variable in a term, with its coding as `contrasts[level, column]`."""

    name: str
    contrasts: np.ndarray

    @property
    def size(self) -> int:
        return len(self.contrasts)

    @property
    def spans_intercept(self) -> bool:
        return self.contrasts.shape[1] == self.size

    @cached_property
    def inverse(self) -> sparse.csr_array:
        """From a value for each level to a constant, in the first row, and the coefficients."""
        if self.spans_intercept:
            return sparse.csr_array(np.vstack([np.zeros(self.size), np.linalg.inv(self.contrasts)]))
        with_constant = np.column_stack([np.ones(self.size), self.contrasts])
        return sparse.csr_array(np.linalg.inv(with_constant))


@dataclass(frozen=True, eq=False)
class Covariate:
    """A numeric variable in a term, as `values[row, column]`, and the names in its formula."""

    name: str
    values: np.ndarray
    variables: frozenset[str]

    @property
    def size(self) -> int:
        return self.values.shape[1]


type Component = Factor | Covariate


def constant_parts(
    source: Sequence[Component], model: Sequence[Sequence[Component]]
) -> dict[str, sparse.csr_array]:
    """For each variable of a term, the row that gives what its effects add to a term without it.

    A factor passes on its reference level, or whatever else its coding leaves to the intercept.
    A covariate is centred, if the model has the term that makes up for it.
    """
    terms = [{part.name for part in components} for components in model]
    factors = [part for components in model for part in components if isinstance(part, Factor)]
    reduced = {factor.name: factor for factor in factors if not factor.spans_intercept}
    rows = {}
    for part in source:
        others = {other.name for other in source} - {part.name}
        if isinstance(part, Factor):
            rows[part.name] = reduced.get(part.name, part).inverse[:1]
        elif not others or others in terms:
            rows[part.name] = sparse.csr_array(-part.values.mean(axis=0, keepdims=True))
        else:
            rows[part.name] = sparse.csr_array((1, part.size))
    return rows


def to_coefficients(
    source: Sequence[Component],
    target: Sequence[Component],
    constants: Mapping[str, sparse.csr_array],
) -> sparse.csr_array | None:
    """The matrix from the effects of `source` to the coefficients of `target`, unless it is zero.

    It is a Kronecker product with one block for each variable of either term.
    """
    sizes = {part.name: part.size for part in source}
    blocks = {}
    for part in target:
        if part.name in sizes:
            if isinstance(part, Factor):
                blocks[part.name] = part.inverse[1:]
            else:
                blocks[part.name] = sparse.eye_array(part.size)
        elif isinstance(part, Factor) and part.spans_intercept:
            blocks[part.name] = part.inverse[1:] @ np.ones((part.size, 1))
        else:
            return None
    blocks |= {name: constants[name] for name in sizes if name not in blocks}
    product = reduce(lambda a, b: sparse.kron(a, b, "csr"), blocks.values(), sparse.eye_array(1))
    # The product's columns run over the variables in the target's order.
    names = [name for name in blocks if name in sizes]
    columns = np.arange(product.shape[1]).reshape([sizes[name] for name in names])
    in_order = columns.transpose([names.index(name) for name in sizes]).ravel()
    return sparse.csr_array(product)[:, in_order] if product.nnz else None
