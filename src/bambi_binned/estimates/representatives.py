"""A few rows that stand for many, so that continuous predictors cost little."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from bambi_binned.estimates.fit import Fit
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec.design import Term

type _Lost = tuple[np.ndarray, list[tuple[Term, np.ndarray, sparse.csr_array]]]
"""The lost offset, and for each term the coefficients that matter and their lost predictors."""


def typical_parameters(fitted: Fit, rows: np.ndarray) -> np.ndarray:
    """eta as [parameter, row], with the location in units of the scale parameter."""
    law = fitted.spec.law
    patterns = fitted.design.pattern[rows]
    eta = fitted.few.eta(patterns).mean(axis=0)
    eta[:, 0] /= np.median(law.split(eta)[1].scale)
    # A row of counts weighs as much as its exposure, so only its rate is left to match.
    eta[:, 0] -= law.latent.is_count * fitted.design.offset[patterns, 0]
    return eta.T


def clusters_of_cells(
    group: np.ndarray, allowed: np.ndarray, mass: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's cluster, and the most central cell of each. A group gets up to `allowed`.

    This is divisive clustering of `points[coordinate, cell]`: in each round, those clusters of a
    group that have the largest sums of squares are cut in two along their widest coordinate.
    """
    is_small = (np.bincount(group, minlength=len(allowed)) <= allowed)[group]
    cells = np.arange(len(group))
    cluster, example = distinct_rows([group, np.where(is_small, cells, -1)], len(cells))
    owner = group[example]
    mass = mass + np.finfo(float).tiny
    # Cells at one point may yet depart from the formula differently, so one cannot stand for all.
    tie = pd.Series(cells).groupby(distinct_rows([group, *points], len(cells))[0]).cumcount()
    points = np.vstack([points, 1e-9 * tie.to_numpy()])
    while True:
        centres = np.array([np.bincount(cluster, mass * x) for x in points])
        offsets = points - (centres / np.bincount(cluster, mass))[:, cluster]
        squares = np.array([np.bincount(cluster, mass * x**2) for x in offsets])
        is_above = offsets[squares.argmax(axis=0)[cluster], cells] > 0
        above = np.bincount(cluster, is_above)
        gain = squares.max(axis=0) * ((above > 0) & (above < np.bincount(cluster)))
        count = np.bincount(owner, minlength=len(allowed))
        cuts = np.minimum(allowed - count, (count + 1) // 2)
        rank = pd.Series(-gain).groupby(owner).rank(method="first").to_numpy()
        is_cut = (gain > 0) & (rank <= cuts[owner])
        if not is_cut.any():
            break
        new = len(owner) + is_cut.cumsum() - 1
        cluster = np.where(is_cut[cluster] & is_above, new[cluster], cluster)
        owner = np.append(owner, owner[is_cut])
    cluster = distinct_rows([cluster], len(cells))[0]
    return cluster, pd.Series((offsets**2).sum(axis=0)).groupby(cluster).idxmin().to_numpy()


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
