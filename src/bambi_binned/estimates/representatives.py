"""A few rows that stand for many, so that continuous predictors cost little."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from bambi_binned.estimates.fit import Fit
from bambi_binned.spec.design import Term

type _Lost = tuple[np.ndarray, list[tuple[Term, np.ndarray, sparse.csr_array]]]
"""The lost offset, and for each term the coefficients that matter and their lost predictors."""


def typical_location(fitted: Fit, rows: np.ndarray) -> np.ndarray:
    """A row of counts weighs as much as its exposure, so only its rate is left to match."""
    patterns = fitted.design.pattern[rows]
    location = fitted.few.eta(patterns)[..., 0].mean(axis=0)
    return location - fitted.spec.law.latent.is_count * fitted.design.offset[patterns, 0]


def runs_of_cells(
    group: np.ndarray,
    allowed: np.ndarray,
    mass: np.ndarray,
    location: np.ndarray,
    change: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's run, and the middle cell of each run. A group gets about `allowed` runs.

    Half of them go by mass, and half by distance, so that far rows are not lost in a crowd. Cells
    whose location a scenario would `change` by unlike amounts are in different runs.
    """
    band = np.zeros(len(group))
    if np.ptp(change) > 1e-9:
        rank = pd.Series(change.round(9)).groupby(group).rank(pct=True, method="min").to_numpy()
        band = np.floor(rank * np.sqrt(allowed[group]) / 2)
    order = np.lexsort((location, band, group))
    group, band, mass, location = group[order], band[order], mass[order], location[order]
    is_start = (np.diff(group, prepend=-1) > 0) | (np.diff(band, prepend=-1) != 0)
    distance = np.where(is_start, 0.0, np.diff(location, prepend=0.0))
    step = np.mean([x / (np.bincount(group, x)[group] + 1e-300) for x in (mass, distance)], axis=0)
    is_start |= np.diff(np.floor(np.cumsum(step * allowed[group])), prepend=-1) > 0
    is_start |= (np.bincount(group, minlength=len(allowed)) <= allowed)[group]

    run = is_start.cumsum() - 1
    first = np.flatnonzero(is_start)
    last = np.append(first[1:], len(run)) - 1
    cumulative = mass.cumsum()
    middle = np.searchsorted(cumulative, cumulative[last] - np.bincount(run, mass) / 2)
    return run[np.argsort(order)], order[middle.clip(first, last)]


@dataclass(frozen=True, eq=False)
class Centring:
    """What gives a group's representatives the mean eta of all its rows, in every draw.

    Attributes:
        fitted: With all the draws.
        lost: The share that a pattern has, less what it has as a representative: [group, pattern].
        copies: How many groups in a row the scenarios make of each.
    """

    fitted: Fit
    lost: sparse.csr_array
    copies: int = 1
    _known: dict[tuple[int, int], _Lost] = field(default_factory=dict)

    def shifts(self, numbers: np.ndarray, group: np.ndarray) -> np.ndarray:
        """For cells of these rising groups, as [draw, cell, parameter]."""
        group = group // self.copies
        if (key := (group[0], group[-1] + 1)) not in self._known:
            self._known[key] = _lost_predictors(self.fitted, self.lost[slice(*key)])
        offset, terms = self._known[key]
        total = np.tile(offset, (len(numbers), 1, 1))
        for term, used, matrix in terms:
            draws = self.fitted.draws[term.name].reshape(self.fitted.size, -1)
            total[..., term.column] += draws[np.ix_(numbers, used)] @ matrix.T
        return total[:, group - group[0]]


def _lost_predictors(fitted: Fit, lost: sparse.csr_array) -> _Lost:
    design = fitted.design
    patterns = np.unique(lost.indices)
    lost = lost[:, patterns]
    terms = []
    for term in (term for term in design.terms if term.kind in ("common", "group")):
        width = term.x.shape[1]
        level = 0 * patterns if term.level is None else term.level[patterns]
        used, column = np.unique(level[:, None] * width + np.arange(width), return_inverse=True)
        where = np.arange(len(patterns)).repeat(width), column.ravel()
        x = sparse.csr_array((term.x[patterns].ravel(), where), (len(patterns), len(used)))
        terms.append((term, used, lost @ x))
    # A count's exposure is a weight, and no part of its location.
    return lost @ design.offset[patterns] * (not fitted.spec.law.latent.is_count), terms
