"""Straightening a curved ridge of the posterior.

Where the data barely tell a few parameters apart, as with the shapes of a GB2, the best values of
all the others trace a curve along them. Each coordinate is therefore shifted by a quadratic in
those few, of which only the later ones count, so that volume is kept.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement, product

import numpy as np

from bambi_binned.native import Integers, RealMatrix, Reals, Record, add_multiple, dot, entry, fill

type Gradient = Callable[[np.ndarray], np.ndarray]

_MOST_AXES = 4
_PROBE = 2.0
_LEAST_SHIFT = 0.5
"""A coordinate is an axis if a probe along it finds the ridge this many standard deviations off."""


class Ridge(Record):
    """One chain's copy. `follow` shifts `point`, and `pull_back` is its chain rule on `d_point`.

    Attributes:
        axes: The coordinates along which the ridge runs.
        factors: Their values before the shift, and then a 1.
        left: With `right`, the two factors of each term of the quadratic.
        shifts: The coefficients, as [term, coordinate].
    """

    follow: "Callable[[Ridge], None]"
    pull_back: "Callable[[Ridge], None]"
    axes: Integers
    left: Integers
    right: Integers
    shifts: RealMatrix
    factors: Reals
    d_factors: Reals
    point: Reals
    d_point: Reals

    @classmethod
    def of(cls, axes: Integers, shifts: RealMatrix, point: Reals, d_point: Reals) -> "Ridge":
        left, right = terms_of(len(axes))
        return cls(
            follow=_follow,
            pull_back=_pull_back,
            axes=axes,
            left=left,
            right=right,
            shifts=shifts,
            factors=np.ones(len(axes) + 1),
            d_factors=np.zeros(len(axes) + 1),
            point=point,
            d_point=d_point,
        )


def terms_of(count: int) -> np.ndarray:
    """The left and the right factor of each term. Factor number `count` is the 1."""
    pairs = list(combinations_with_replacement(range(count + 1), 2))[:-1]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2).T.copy()


def ridge_axes(gradient: Gradient, dimension: int, candidates: int) -> np.ndarray:
    """Those of the last coordinates that most move the best values of earlier ones."""
    at_centre = gradient(np.zeros(dimension))
    moves = np.zeros(dimension)
    for k in range(dimension - candidates, dimension):
        probe = _PROBE * (np.arange(dimension) == k)
        moves[k] = max(np.linalg.norm((gradient(x) - at_centre)[:k]) for x in (probe, -probe))
    largest = np.argsort(-np.nan_to_num(moves))[:_MOST_AXES]
    return np.sort(largest[moves[largest] > _LEAST_SHIFT])


def fit_shifts(gradient: Gradient, axes: np.ndarray, shifts: np.ndarray) -> None:
    """Change `shifts`, which `gradient` uses, so that the gradient across the ridge vanishes."""
    dimension = shifts.shape[1]
    signs = np.array([x for x in product((-1, 0, 1), repeat=len(axes)) if 0 < np.abs(x).sum() < 3])
    probes = np.zeros((len(signs), dimension))
    probes[:, axes] = _PROBE * signs / np.linalg.norm(signs, axis=1, keepdims=True)
    factors = np.column_stack([probes[:, axes], np.ones(len(probes))])
    left, right = terms_of(len(axes))
    terms = factors[:, left] * factors[:, right]
    # A coordinate's own ridge shows only once the earlier ones follow theirs.
    for number, rows in enumerate(np.split(np.arange(dimension), axes)[:-1]):
        is_later = left >= number
        used = ~signs[:, :number].any(axis=1)
        slopes = np.array([gradient(probe) for probe in probes[used]]) - gradient(0 * probes[0])
        solution = np.linalg.pinv(terms[used][:, is_later]) @ slopes[:, rows]
        shifts[np.ix_(is_later, rows)] += solution


@entry
def _follow(ridge: Ridge) -> None:
    for k in range(len(ridge.axes)):
        ridge.factors[k] = ridge.point[ridge.axes[k]]
    for term in range(len(ridge.shifts)):
        value = ridge.factors[ridge.left[term]] * ridge.factors[ridge.right[term]]
        add_multiple(ridge.point, value, ridge.shifts[term])


@entry
def _pull_back(ridge: Ridge) -> None:
    fill(ridge.d_factors, len(ridge.d_factors), 0.0)
    for term in range(len(ridge.shifts)):
        d_term = dot(ridge.shifts[term], ridge.d_point)
        ridge.d_factors[ridge.left[term]] += d_term * ridge.factors[ridge.right[term]]
        ridge.d_factors[ridge.right[term]] += d_term * ridge.factors[ridge.left[term]]
    for k in range(len(ridge.axes)):
        ridge.d_point[ridge.axes[k]] += ridge.d_factors[k]
