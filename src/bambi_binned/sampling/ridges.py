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

_MOST_LOOSE = 4
_PROBE = 2.0
_LEAST_SHIFT = 0.5
"""A coordinate is loose if a probe along it finds the ridge this many standard deviations off."""


class Ridge(Record):
    """One chain's copy. `follow` shifts `point`, and `pull_back` is its chain rule on `by_point`.

    Attributes:
        loose: The coordinates along which the ridge runs.
        factors: Their values before the shift, and then a 1.
        left: With `right`, the two factors of each term of the quadratic.
        shifts: The coefficients, as [term, coordinate].
    """

    follow: "Callable[[Ridge], None]"
    pull_back: "Callable[[Ridge], None]"
    loose: Integers
    left: Integers
    right: Integers
    shifts: RealMatrix
    factors: Reals
    by_factors: Reals
    point: Reals
    by_point: Reals

    @classmethod
    def of(cls, loose: Integers, shifts: RealMatrix, point: Reals, by_point: Reals) -> "Ridge":
        left, right = terms_of(len(loose))
        return cls(
            follow=_follow,
            pull_back=_pull_back,
            loose=loose,
            left=left,
            right=right,
            shifts=shifts,
            factors=np.ones(len(loose) + 1),
            by_factors=np.zeros(len(loose) + 1),
            point=point,
            by_point=by_point,
        )


def terms_of(count: int) -> np.ndarray:
    """The left and the right factor of each term. Factor number `count` is the 1."""
    pairs = list(combinations_with_replacement(range(count + 1), 2))[:-1]
    return np.array(pairs, dtype=np.int64).reshape(-1, 2).T.copy()


def loose_coordinates(gradient: Gradient, dimension: int, candidates: int) -> np.ndarray:
    """Those of the last coordinates that most move the best values of earlier ones."""
    at_centre = gradient(np.zeros(dimension))
    moves = np.zeros(dimension)
    for k in range(dimension - candidates, dimension):
        probe = _PROBE * (np.arange(dimension) == k)
        moves[k] = max(np.linalg.norm((gradient(x) - at_centre)[:k]) for x in (probe, -probe))
    largest = np.argsort(-np.nan_to_num(moves))[:_MOST_LOOSE]
    return np.sort(largest[moves[largest] > _LEAST_SHIFT])


def fit_shifts(gradient: Gradient, loose: np.ndarray, shifts: np.ndarray) -> None:
    """Change `shifts`, which `gradient` uses, so that the gradient across the ridge vanishes."""
    dimension = shifts.shape[1]
    signs = np.array([x for x in product((-1, 0, 1), repeat=len(loose)) if 0 < np.abs(x).sum() < 3])
    probes = np.zeros((len(signs), dimension))
    probes[:, loose] = _PROBE * signs / np.linalg.norm(signs, axis=1, keepdims=True)
    factors = np.column_stack([probes[:, loose], np.ones(len(probes))])
    left, right = terms_of(len(loose))
    terms = factors[:, left] * factors[:, right]
    # A coordinate's own ridge shows only once the earlier ones follow theirs.
    for number, rows in enumerate(np.split(np.arange(dimension), loose)[:-1]):
        is_later = left >= number
        used = ~signs[:, :number].any(axis=1)
        slopes = np.array([gradient(probe) for probe in probes[used]]) - gradient(0 * probes[0])
        solution = np.linalg.pinv(terms[used][:, is_later]) @ slopes[:, rows]
        shifts[np.ix_(is_later, rows)] += solution


@entry
def _follow(ridge: Ridge) -> None:
    for k in range(len(ridge.loose)):
        ridge.factors[k] = ridge.point[ridge.loose[k]]
    for term in range(len(ridge.shifts)):
        value = ridge.factors[ridge.left[term]] * ridge.factors[ridge.right[term]]
        add_multiple(ridge.point, value, ridge.shifts[term])


@entry
def _pull_back(ridge: Ridge) -> None:
    fill(ridge.by_factors, len(ridge.by_factors), 0.0)
    for term in range(len(ridge.shifts)):
        by_term = dot(ridge.shifts[term], ridge.by_point)
        ridge.by_factors[ridge.left[term]] += by_term * ridge.factors[ridge.right[term]]
        ridge.by_factors[ridge.right[term]] += by_term * ridge.factors[ridge.left[term]]
    for k in range(len(ridge.loose)):
        ridge.by_point[ridge.loose[k]] += ridge.by_factors[k]
