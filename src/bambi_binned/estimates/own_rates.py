"""The rate of each real cell of an overdispersed table, given its count.

The negative binomial is a Poisson whose rate is gamma around the formula's, and the beta-binomial
a binomial whose chance is beta. Both are conjugate. A group's rate is the sum over its cells' own,
so it agrees with its printed counts, and the parts of a table add up to the whole.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from bambi_binned.estimates.fit import Departure, Fit, Grouping
from bambi_binned.estimates.groups import matching_rows
from bambi_binned.estimates.hidden_values import draw_values
from bambi_binned.estimates.population import Population
from bambi_binned.estimates.respondents import has_exposure, is_truncated
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import FROM_LINK, TO_LINK
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.survey.design import Survey

_NO_DISPERSION = 15.0
"""Added to log alpha or log kappa. Given its own rate, a count is a plain Poisson or binomial."""

_LEAST = 1e-12
"""A gamma with a tiny shape underflows, and a rate of zero has no log."""


def has_own_rates(spec: Spec) -> bool:
    """Whether the rows are all the cells that there are. Those of a sample stand for others too."""
    answers = spec.answers
    if spec.law.latent.name not in ("negativebinomial", "betabinomial") or not has_exposure(spec):
        return False
    return answers.frequency.max() == 1 and Survey(answers).is_simple and not is_truncated(answers)


def with_own_rates(population: Population, rows: pd.DataFrame, by: list[Hashable]) -> Population:
    """`rows` are the population's before any scenario. Those that were not fitted are new cells.

    A scenario's rows are no real cells, but they keep what those of each group `by` have in common.
    """
    fitted = population.fitted
    own = fitted.own_rows()
    own = replace(own, departures=tuple(x.for_rows(own.frame) for x in own.departures))
    cells = own.spec.answers
    same = _same_cells(own.spec, rows)
    if not same.nnz:
        return population
    if not population.is_as_it_is:
        grouping = Grouping.of(own.frame, [name for name in own.frame if name in by])
        members = sparse.csr_array((cells.mass, (grouping.level, cells.row)))
        common = Departure(grouping, np.arange(grouping.size), _shifts(own, cells, members, 0.0))
        departures = *fitted.departures, common.for_rows(fitted.frame)
        return replace(population, fitted=replace(fitted, departures=departures))

    answers = population.answers
    entries = np.flatnonzero(population.of_entry >= 0)
    where = population.of_entry[entries], answers.row[entries]
    members = sparse.csr_array((answers.mass[entries], where), (len(population), len(rows))) @ same
    # A published total ties its cells together, so they are all drawn.
    is_used = (same.sum(axis=0) > 0) | (cells.group >= 0)
    shift = _shifts(own, cells.take(is_used), members[:, is_used], _NO_DISPERSION)
    return replace(population, own_shift=shift)


def _shifts(fitted: Fit, cells: Answers, members: sparse.csr_array, narrowing: float) -> np.ndarray:
    """What takes each set of `members` to its cells' own rates, as [draw, set, parameter]."""
    require_room(4 * fitted.size * len(cells), "The cells' own rates", "Ask for fewer `draws`.")
    drawn = _given_counts(fitted, cells)
    law = fitted.spec.law
    link = law.links["mu"]
    members = members * (cells.trials if law.latent.shape.has_trials else 1.0)
    size = members.sum(axis=1)
    has_cells = size > 0
    averaging = sparse.csr_array(members)[has_cells].T / size[has_cells]
    shift = np.zeros((fitted.size, len(size), len(law.links)))
    for draws in fitted.chunks(2 * len(cells)):
        expected = FROM_LINK[link](fitted.eta_of_rows(cells.row, draws)[..., 0])
        given, expected = (TO_LINK[link](x @ averaging) for x in (drawn[draws], expected))
        shift[draws, has_cells, 0] = given - expected
    shift[:, has_cells, 1] = narrowing
    return shift


def _same_cells(spec: Spec, rows: pd.DataFrame) -> sparse.csr_array:
    """As [row, fitted row], each row's share in those that it equals but for the count."""
    counts = {name for name, (_, role) in spec.formulas.roles.items() if role != "trials"}
    counts |= {column.name for column in spec.call.values}
    fitted = spec.frame[[name for name in spec.frame if name in rows and name not in counts]]
    if rows is spec.frame or rows[fitted.columns].astype(object).equals(fitted.astype(object)):
        return sparse.eye_array(len(rows), format="csr")
    twin = matching_rows(fitted, fitted)
    found = matching_rows(rows, fitted)
    matched = np.flatnonzero(found >= 0)
    share = spec.answers.frequency / np.maximum(np.bincount(twin, spec.answers.frequency), 1)[twin]
    to_twins = sparse.csr_array((share, (twin, np.arange(len(twin)))), (len(twin),) * 2)
    shape = len(rows), len(twin)
    return sparse.csr_array((np.ones(len(matched)), (matched, found[matched])), shape) @ to_twins


def _given_counts(fitted: Fit, cells: Answers) -> np.ndarray:
    """Each cell's own `mu`, as [draw, cell]. A draw has the same ones in every call."""
    values = draw_values(fitted, cells, fitted.seed)
    for draws in fitted.chunks(4 * len(cells)):
        eta = fitted.eta_of_rows(cells.row, draws)
        location, concentration, counts = eta[..., 0], np.exp(eta[..., 1]), values[draws]
        generators = [np.random.default_rng([fitted.seed, x]) for x in fitted.numbers[draws]]
        if fitted.spec.law.latent.shape.has_trials:
            successes = _gamma(generators, concentration * expit(location) + counts)
            failures = _gamma(generators, concentration * expit(-location) + cells.trials - counts)
            values[draws] = successes / (successes + np.maximum(failures, _LEAST * successes))
        else:
            rate = 1 + concentration * np.exp(-location)
            values[draws] = _gamma(generators, concentration + counts) / rate
    return values


def _gamma(generators: list[np.random.Generator], shapes: np.ndarray) -> np.ndarray:
    drawn = [rng.standard_gamma(own) for rng, own in zip(generators, shapes, strict=True)]
    return np.maximum(drawn, _LEAST)
