"""Under a learned shape, what a regression on the hidden values themselves would find.

There `mu` lies on a learned axis and every term also moves the shape, so its coefficients mean
little. Instead each row's mean on the family's axis (its mean log) is regressed on the terms.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.grid import Grid
from bambi_binned.estimates.respondents import is_truncated
from bambi_binned.estimates.tabulation import Tabulation
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.regression.variance import Variances, variance
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.design import Design, Term, first_rows, level_carrier

_MOST_PATTERNS = 1000


@dataclass(frozen=True)
class Projection:
    """Coefficients by the name of a common term, as [draw, column].

    Attributes:
        effects: Those on the mean. For the term that carries the overall level, on the median.
        zero_effects: Those on the log odds of a point mass.
        group_factor: How far groups differ in their means, over how far they differ in `mu`.
    """

    effects: dict[str, np.ndarray]
    zero_effects: dict[str, np.ndarray]
    group_factor: np.ndarray
    variances: Variances

    @classmethod
    def of(cls, fitted: Fit, share: np.ndarray) -> "Projection":
        """`share` is that of the people in each pattern."""
        design = fitted.design
        plain = [t for t in design.terms if "|" not in t.source and "hsgp(" not in t.source]
        terms = [t for t in plain if t.parameter == "mu"]
        carrier = level_carrier(design, "mu")
        x = _matrix(design, terms)
        patterns, share = _some_patterns(x, share)
        rows = first_rows(design.pattern)[patterns]
        offset = design.offset * (np.arange(len(design.links)) > 0)
        typical = replace(design, terms=tuple(plain), offset=offset).eta(fitted.draws, patterns)
        eta = fitted.eta(patterns)
        # Each row in its own groups, but with everyone's average for the other predictors.
        averaged = eta - typical + (share @ typical)[:, None]

        tabulation = Tabulation(fitted, Grid.through(fitted.spec.response).refined(fitted, rows))
        mean, square, median = _positions(tabulation, rows, eta)
        of_groups = np.zeros_like(mean)
        if not np.allclose(eta, typical):
            of_groups = _positions(tabulation, rows, averaged)[0]
            median = _positions(tabulation, rows, typical)[2]

        # Only what `mu` leaves is regressed, so a column that these rows lack keeps its own.
        regressed = _regression(terms, x[patterns], share)
        on_mean = regressed(mean - of_groups - typical[..., 0])
        on_median = regressed(median - typical[..., 0])
        for name, missed in _what_the_formula_misses(fitted, terms).items():
            on_mean[name] += missed
        effects = {
            t.name: fitted.draws[t.name][:, 0] + (on_median if t is carrier else on_mean)[t.name]
            for t in terms
        }
        moves_zero = any(t.parameter == "zero" and t.is_added for t in plain)
        in_mu = variance(averaged[..., 0], share)
        ratio = np.divide(variance(of_groups, share), in_mu, np.ones(len(eta)), where=in_mu > 1e-20)
        variances = Variances(
            variance(mean - of_groups, share), variance(mean, share), (square - mean**2) @ share
        )
        on_zero = regressed(typical[..., -1]) if moves_zero else {}
        on_zero = {name: x for name, x in on_zero.items() if not carrier or name != carrier.name}
        return cls(effects, on_zero, np.sqrt(ratio), variances)


def _matrix(design: Design, terms: list[Term]) -> np.ndarray:
    """The design's columns of these terms, and then a constant if they hold none."""
    names = [term.name for term in terms]
    constant = np.ones((design.patterns, int(level_carrier(design, "mu") is None)))
    return np.hstack([*(term.x for term in design.terms if term.name in names), constant])


def _regression(
    terms: list[Term], x: np.ndarray, weight: np.ndarray
) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Weighted least squares, from values[draw, row] to each term's [draw, column]."""
    x = x * np.sqrt(weight)[:, None]
    size = np.linalg.norm(x, axis=0).clip(np.finfo(float).tiny)
    solver = (np.linalg.pinv(x / size) / size[:, None] * np.sqrt(weight)).T

    def regressed(values: np.ndarray) -> dict[str, np.ndarray]:
        parts = np.hsplit(values @ solver, np.cumsum([term.x.shape[1] for term in terms]))
        return {term.name: part for term, part in zip(terms, parts, strict=False)}

    return regressed


def _what_the_formula_misses(fitted: Fit, terms: list[Term]) -> dict[str, np.ndarray]:
    """The regression of how far each fitted answer lies from the mean that the model gives it.

    It is next to nothing where the formula is right, but not where a straight line cuts a curve.
    """
    spec = fitted.spec
    answers = spec.answers
    answers = answers.take(answers.answered & ~spec.law.is_zero(answers.lower, answers.upper))
    if is_truncated(answers) or not len(answers):
        return {}
    pattern = spec.design.pattern[answers.row]
    cell, first = distinct_rows([pattern, answers.lower, answers.upper], len(answers))
    mass = np.bincount(cell, answers.mass)
    rows, pattern = answers.row[first], pattern[first]
    bounds = spec.law.latent.axis.forward(np.array([answers.lower, answers.upper])[:, first, None])
    few = fitted.few.own_rows()
    grid = Grid.through(spec.response).refined(few, rows)
    tabulation = Tabulation(few, grid)
    nodes = _node_positions(grid)
    centres = (nodes[:-1] + nodes[1:]) / 2
    residual = np.empty(len(rows))
    for some in blocks(len(rows), few.size * grid.columns):
        found = tabulation.probabilities(rows[some], few.eta(pattern[some]), slice(None))
        found = found[..., len(grid.points) :].mean(axis=0) + 1e-300
        lower, upper = bounds[:, some]
        # An answer that holds no segment's centre lies at its own middle.
        inside = found * ((lower <= centres) & (centres <= upper))
        total = inside.sum(axis=1)
        middle = bounds[:, some, 0].clip(nodes[0], nodes[-1]).mean(axis=0)
        given = np.divide(inside @ centres, total, out=middle, where=total > 0)
        residual[some] = given - found @ centres / found.sum(axis=1)
    return _regression(terms, _matrix(spec.design, terms)[pattern], mass)(residual[None])


def _node_positions(grid: Grid) -> np.ndarray:
    nodes = grid.response.law.latent.axis.forward(grid.nodes)
    return np.where(np.isneginf(nodes), 2 * nodes[1] - nodes[2], nodes)


def _some_patterns(x: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A systematic sample and its shares. It favours unusual rows, which decide a regression."""
    most = max(_MOST_PATTERNS, 4 * x.shape[1])
    if np.count_nonzero(share) <= most:
        return np.flatnonzero(share), share[share > 0]
    squares = (x - share @ x) ** 2
    leverage = 1 + (squares / (share @ squares + 1e-12 * (share @ x**2) + 1e-300)).mean(axis=1)
    order = np.lexsort(x.T)
    cumulative = np.cumsum((share * leverage)[order])
    steps = (np.arange(most) + 0.5) / most * cumulative[-1]
    patterns, times = np.unique(order[np.searchsorted(cumulative, steps)], return_counts=True)
    weight = times / leverage[patterns]
    return patterns, weight / weight.sum()


def _positions(tabulation: Tabulation, rows: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Each row's mean, mean square and median on the axis, as [3, draw, row]. Zeros stay out."""
    fitted, grid = tabulation.fitted, tabulation.grid
    nodes = _node_positions(grid)
    centres = (nodes[:-1] + nodes[1:]) / 2
    found = np.empty((3, *eta.shape[:2]))
    for draws in fitted.chunks(len(rows) * grid.columns):
        mass = tabulation.probabilities(rows, eta[draws], draws)[..., len(grid.points) :]
        total = mass.sum(axis=-1)
        found[0, draws] = mass @ centres / total
        found[1, draws] = mass @ centres**2 / total
        excess = mass.cumsum(axis=-1) - total[..., None] / 2
        middle = (excess >= 0).argmax(axis=-1)[..., None]
        above = np.take_along_axis(excess, middle, -1) / np.take_along_axis(mass, middle, -1)
        found[2, draws] = (nodes[middle + 1] - above * np.diff(nodes)[middle])[..., 0]
    return found
