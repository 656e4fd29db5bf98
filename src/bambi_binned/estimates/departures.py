"""How real groups depart from the formula, as far as their own answers show.

A *grouping* is a factor of the formula, or the columns by which a call splits its rows. A grouping
that the formula lacks first moves its groups' location and spread, as a group term would. Under a
learned shape, every grouping then moves its groups' shares of the bins towards those observed.
How far is learned from all the groups, so departures vanish where the formula fits. They are
attached to rows, and so reach every call.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import softmax

from bambi_binned.estimates.cells import MergedAnswers
from bambi_binned.estimates.fit import Departure, Fit
from bambi_binned.estimates.grid import Grid
from bambi_binned.estimates.groups import Grouping
from bambi_binned.estimates.noise import Noise
from bambi_binned.estimates.population import Population
from bambi_binned.estimates.respondents import is_truncated
from bambi_binned.estimates.tabulation import Spread, Tabulation
from bambi_binned.estimates.threads import in_threads
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.merging import merge
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks, require_room
from bambi_binned.spec.coding import Factor
from bambi_binned.survey.design import Survey

_PILOT_DRAWS = 64
"""From these the size of the departures is learned, whichever draws a call uses."""

_NEWTON_STEPS = 6

_SIZES = np.geomspace(3e-4, 3.0, 41)
"""What the sd of the departures may be, as a part of one person's."""

_SHIFT_PRIOR = {"mu": 0.5, "zero": 0.5, "spread": 0.15}
"""The mean of each exponential prior on the sd of shifts."""

_APART = 0.02
"""The chance that a group's departure has a size of its own, so that one can stand out."""

_NEGLIGIBLE = 0.1
"""A group's answers that would count for less are not worth their time."""


def with_departures(
    fitted: Fit, by: Sequence[Hashable], numbers: np.ndarray, needs_bins: bool = True
) -> Fit:
    """The draws with these `numbers`, and their departures, for a call that splits its rows `by`.

    Without `needs_bins`, each respondent's bin is known, and so its share does not matter.
    """
    spec = fitted.spec
    has_bins = needs_bins and bool(spec.law.knots) and not is_truncated(spec.answers)
    own = fitted.own_rows()
    factors = [Grouping.of(own.frame, columns) for columns in _factors(spec)]
    others = _other_groupings(own, factors, [name for name in own.frame if name in by])
    pilot = fitted.evenly_spaced(_PILOT_DRAWS)
    own = own.take(np.union1d(pilot, numbers))
    for grouping in factors if has_bins else ():
        own = _with(own, _bin_ratios(own, pilot, grouping))
    for grouping in others:
        own = _with(own, _shifts(own, pilot, grouping))
    for grouping in others if has_bins else ():
        own = _with(own, _bin_ratios(own, pilot, grouping))
    departures = tuple(x.for_rows(fitted.frame) for x in own.take(numbers).departures)
    return replace(fitted.take(numbers), departures=departures)


def _with(fitted: Fit, departure: Departure | None) -> Fit:
    return replace(fitted, departures=(*fitted.departures, departure)) if departure else fitted


def _factors(spec: Spec) -> list[list[Hashable]]:
    """For each term, the columns that it takes as categories. A dummy is one, however coded."""
    frame = spec.frame
    sizes = {name: frame[name].nunique() for name in spec.formulas.predictor_columns}
    found = set()
    for term in (term for term in spec.design.terms if not term.is_added):
        parts = term.components
        levels = max((part.size for part in parts if isinstance(part, Factor)), default=2)
        numbers = {x for part in parts if not isinstance(part, Factor) for x in part.variables}
        columns = term.variables & sizes.keys()
        categories = {x for x in columns if 1 < sizes[x] <= (2 if x in numbers else levels)}
        found.add(frozenset(term.grouping & sizes.keys() or categories))
    in_order = [[name for name in frame if name in columns] for columns in found if columns]
    places = frame.columns.get_indexer_for
    return sorted(
        in_order, key=lambda names: (len(names), sum(sizes[x] for x in names), [*places(names)])
    )


def _other_groupings(fitted: Fit, factors: list[Grouping], by: list[Hashable]) -> list[Grouping]:
    """The groupings of a call that no factor is: each column, and then all of them together."""
    spec = fitted.spec
    found: list[Grouping] = []
    for columns in [*([name] for name in by), *[by] * (len(by) > 1)]:
        grouping = Grouping.of(fitted.frame, columns)
        if grouping.size == 1 or any(map(grouping.is_same_as, (*factors, *found))):
            continue
        # A named continuous family is taken as true wherever its formula tells the groups apart.
        unknown = Grouping.of(fitted.frame, [x for x in columns if not _is_predictor(fitted, x)])
        is_free = spec.law.knots or spec.law.latent.is_count
        if is_free or not (unknown.size == 1 or any(map(unknown.follows_from, factors))):
            found.append(grouping)
    return found


def _is_predictor(fitted: Fit, column: Hashable) -> bool:
    """Whether the formula has this column, under its own name or in another coding."""
    own = Grouping.of(fitted.frame, [column])
    predictors = fitted.spec.formulas.predictor_columns
    return any(own.is_same_as(Grouping.of(fitted.frame, [name])) for name in predictors)


def _shifts(fitted: Fit, pilot: np.ndarray, grouping: Grouping) -> Departure:
    """A shift of each group's location, spread and point mass, by Laplace's approximation."""
    law = fitted.spec.law
    answers = fitted.spec.answers
    groups = grouping.size
    require_room(fitted.size * groups * len(law.links), f"{groups:,} groups", "Use fewer `draws`.")
    keys = [grouping.level, fitted.design.pattern, *(x.level for x in fitted.departures)]
    cell, rows = distinct_rows(keys, len(fitted.frame))
    group = grouping.level[rows]
    few = fitted.take(pilot).thinned(16)
    eta = few.eta_of_rows(rows, slice(None)).mean(axis=0)
    log_slopes = few.log_slopes()
    log_slopes = None if log_slopes is None else log_slopes.mean(axis=0)
    # The likelihood of a group is worth that of its effective sample.
    size = _effective_sizes(answers, grouping)
    mass = np.bincount(grouping.level[answers.row], answers.mass * answers.answered, groups)
    worth = size / np.maximum(mass, np.finfo(float).tiny)
    merged = merge(law, answers, cell, len(rows))

    def score(shift: np.ndarray, column: int) -> np.ndarray:
        d_eta = merged.evaluate(eta + shift[group], log_slopes)[1]
        return worth * np.bincount(group, d_eta[:, column], groups)

    def curvature(shift: np.ndarray, column: int, gradient: np.ndarray) -> np.ndarray:
        nudge = 1e-3 * units[column][0] * (np.arange(len(law.links)) == column)
        found = (gradient - score(shift + nudge, column)) / nudge[column]
        # A few answers can bend the wrong way, or not at all. A small count just says little.
        usual = 0.0 if law.latent.is_count else max(found.sum() / size.sum(), 1e-6)
        return np.maximum(found, 0.05 * size * usual + 1e-12)

    units = _shifted_parameters(few, eta)
    shift, common = np.zeros((2, groups, len(law.links)))
    information = np.ones_like(shift)
    prior = np.full_like(shift, np.inf)
    for step, column in product(range(_NEWTON_STEPS), units):
        unit, mean_size = units[column]
        gradient = score(shift, column)
        known = information[:, column] = curvature(shift, column, gradient)
        if step == 0:
            # What pulls all groups alike is the fit's to settle.
            share = known / known.sum()
            common[:, column] = share * score(0 * shift, column).sum()
            misfit = (gradient - common[:, column]) ** 2 / known
            own = _own_part(misfit, 1 - share, known * unit**2, _SIZES / np.exp(_SIZES / mean_size))
            prior[:, column] = known * (1 - own) / own
        gradient -= common[:, column] + prior[:, column] * shift[:, column]
        shift[:, column] += (gradient / (known + prior[:, column])).clip(-unit, unit)
    noise = Noise.of([fitted.seed, grouping.checksum], fitted.numbers)
    errors = noise.standard_normal((fitted.size, *shift.shape)) / np.sqrt(information + prior)
    # The fit already holds the error of everyone's mean.
    errors -= (errors * information).sum(axis=1, keepdims=True) / information.sum(axis=0)
    return Departure(grouping, np.arange(groups), shift=shift + errors * np.isfinite(prior))


def _shifted_parameters(fitted: Fit, eta: np.ndarray) -> dict[int, tuple[float, float]]:
    """For each column of eta that groups may shift: one person's sd, and the prior's mean."""
    law = fitted.spec.law
    if law.latent.is_count:
        return {0: (1.0, _SHIFT_PRIOR["mu"])}
    start, end = fitted.central_range(np.tile(eta[:200], (fitted.size, 1, 1)), np.log([0.16]))
    found = {0: (float(np.median(end - start)) / 2, _SHIFT_PRIOR["mu"])}
    free = [name for name in law.links if name not in fitted.design.fixed]
    if law.components == 1 and len(law.latent.parameters) > 1 and [*law.links][1] in free:
        found[1] = 1.0, _SHIFT_PRIOR["spread"]
    if "zero" in free:
        found[len(law.links) - 1] = 1.0, _SHIFT_PRIOR["zero"]
    return found


def _bin_ratios(fitted: Fit, pilot: np.ndarray, grouping: Grouping) -> Departure | None:
    """Each group's shares are Dirichlet around the model's, and are updated by its answers."""
    answers = fitted.spec.answers
    answers = answers.take(answers.answered)
    grid = Grid.through(fitted.spec.response)
    population = Population.of(fitted, answers, grouping.level)
    answering, shares = _bin_shares(replace(population, fitted=fitted.take(pilot)), grid)
    expected = shares.mean(axis=0)
    observed = _observed_shares(answers, grouping.level, answering, expected, grid)
    size = _effective_sizes(fitted.spec.answers, grouping)[answering, None]

    # Half a person is added to each count, so that one in a rare bin cannot decide the size.
    precision = size**2 / (size * expected + 0.5)
    pearson = (precision * (observed - expected) ** 2).sum(axis=-1)
    freedom = (precision / size * expected * (1 - expected)).sum(axis=-1)
    left = np.maximum(freedom - (precision * shares.var(axis=0)).sum(axis=-1), 0.05 * freedom)
    own = _own_part(pearson, left, np.maximum(size[:, 0] - 1, 0), 1.0 * (_SIZES < 0.5))
    if not (departs := own > _NEGLIGIBLE).any():
        return None

    place = np.full(grouping.size, -1)
    place[answering[departs]] = np.arange(departs.sum())
    own, size, expected, observed = (x[departs] for x in (own[:, None], size, expected, observed))
    what = f"The shapes of {len(own):,} groups"
    require_room(3 * fitted.size * expected.size, what, "Ask for fewer `draws`.")
    population = population.only(place[population.group] >= 0)
    shares = _bin_shares(population, grid)[1]
    centre = (1 - own) * expected + own * observed + 1e-30
    variance = np.log1p(own / (size * centre))
    wanted = np.empty(shares.shape)

    def draw(draws: slice) -> None:
        # The model's error came from the same answers, so the two variances add up to no more.
        of_model = np.sqrt(1 - own) * (shares[draws] - expected) / np.maximum(centre, expected)
        noise = Noise.of([fitted.seed, grouping.checksum, 1], fitted.numbers[draws])
        of_group = np.sqrt(variance) * noise.standard_normal(of_model.shape) - variance / 2
        wanted[draws] = centre * (1 + of_model) * np.exp(of_group)

    in_threads(draw, fitted.chunks(centre.size))
    ratio = wanted / (shares + 1e-30)
    departure = Departure(grouping, place, ratio=ratio)
    if len(population) == len(own):
        return departure
    # Each row's shares must add up to 1, which undoes a little of their change.
    shares = _bin_shares(replace(population, fitted=_with(fitted, departure)), grid)[1]
    wanted /= wanted.sum(axis=-1, keepdims=True)
    return replace(departure, ratio=ratio * (wanted + 1e-30) / (shares + 1e-30))


def _own_part(
    misfit: np.ndarray, freedom: np.ndarray, information: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """How far each group's answers outweigh the model, on average over the `prior` on `_SIZES`.

    A group's `misfit` is a chi-square, times 1 + its information * the departures' variance.
    """
    dispersion = 1 + information[:, None] * _SIZES**2
    log_likelihood = -(freedom[:, None] * np.log(dispersion) + misfit[:, None] / dispersion) / 2
    with np.errstate(divide="ignore"):
        log_prior = np.log(prior / prior.sum())
    alone = np.logaddexp.reduce(log_likelihood + log_prior, axis=1, keepdims=True)
    either = np.logaddexp(log_likelihood + np.log1p(-_APART), alone + np.log(_APART))
    from_others = softmax(log_prior + either.sum(axis=0) - either, axis=1)
    with np.errstate(divide="ignore"):
        log_prior = np.log((1 - _APART) * from_others + _APART * np.exp(log_prior))
    return (softmax(log_prior + log_likelihood, axis=1) * (1 - 1 / dispersion)).sum(axis=1) + 1e-12


def _bin_shares(population: Population, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The groups that have anyone, and their shares as [draw, group, bin]."""
    fitted = population.fitted
    groups, group = np.unique(population.group, return_inverse=True)
    weight = population.mass / np.bincount(group, population.mass)[group]
    spread = Spread.of_groups(group, grid.columns)
    tabulation = Tabulation(fitted, grid)
    shares = np.empty((fitted.size, len(groups), grid.columns))

    def tabulate(draws: slice) -> None:
        eta = population.eta(slice(None), draws)
        sums = tabulation.sums(spread, weight, population.row, eta, draws)
        shares[draws] = sums.reshape(-1, *shares.shape[1:])

    in_threads(tabulate, blocks(fitted.size, 2 * len(population)))
    return groups, shares


def _observed_shares(
    answers: Answers, level: np.ndarray, groups: np.ndarray, expected: np.ndarray, grid: Grid
) -> np.ndarray:
    """As [group, bin]. An answer that spans several bins is shared as the model expects."""
    cells = MergedAnswers.of(
        answers, np.searchsorted(groups, level[answers.row]), [answers.lower, answers.upper]
    )
    lower = answers.lower[cells.first, None]
    upper = answers.upper[cells.first, None]
    law = grid.response.law
    span = law.knots[-1] - law.knots[0]
    reach = law.knots[0] - span, law.knots[-1] + span
    ends = grid.positions.clip(*reach)
    low, high = (law.latent.axis.forward(x).clip(ends[0], ends[-1]) for x in (lower, upper))
    covered = np.diff(np.clip(ends, low, high)) / np.diff(ends)
    holds_it = np.searchsorted(ends[1:-1], low, side="right") == np.arange(len(ends) - 1)
    is_zero = law.is_zero(lower, upper)
    covered = np.where(low == high, holds_it, covered) * ~is_zero
    covered = np.hstack([is_zero, covered]) if law.has_zero else covered
    parts = covered * (expected[cells.group] + 1e-100)
    parts *= cells.mass[:, None] / parts.sum(axis=-1, keepdims=True)
    counts = np.add.reduceat(parts, np.flatnonzero(np.diff(cells.group, prepend=-1)))
    return counts / counts.sum(axis=-1, keepdims=True)


def _effective_sizes(answers: Answers, grouping: Grouping) -> np.ndarray:
    """The simple random sample that would tell as much of each group."""
    group = np.where(answers.answered, grouping.level[answers.row], -1)
    rank, distinct = pd.factorize(answers.lower, sort=True)
    return Survey(answers).effective_sizes(
        group, rank * min(len(distinct), 16) // len(distinct), grouping.size
    )
