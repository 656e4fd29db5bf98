"""Choosing how the groups' distributions are worked out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bambi_binned.estimates.cells import Cells
from bambi_binned.estimates.description import Description
from bambi_binned.estimates.distribution import GroupFacts
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.grid import MOST_EDGES, Grid
from bambi_binned.estimates.groups import group_rows, matching_groups
from bambi_binned.estimates.population import (
    CountPopulation,
    ExactPopulation,
    Resampling,
    TabulatedPopulation,
)
from bambi_binned.estimates.published_means import PublishedMeans
from bambi_binned.estimates.respondents import as_seen, is_truncated, outer_bounds
from bambi_binned.estimates.sample import ImputedSample, TabulatedSample
from bambi_binned.estimates.standard import WithinStrata
from bambi_binned.estimates.target import Target
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.survey.design import Survey

_EDGES_FOR_VALUES = 40
"""Where the bounds are too many to be a scale, this many of their quantiles stand for them."""


def describe_population(
    fitted: Fitted,
    target: Target,
    answers: Answers,
    group: np.ndarray,
    labels: pd.DataFrame,
    means: PublishedMeans | None,
) -> Description:
    """`group` numbers the described rows, and `labels` has a row for each group."""
    spec = fitted.spec
    law = spec.law
    # A group in which nobody was counted still has a fitted distribution.
    is_empty = (np.bincount(group[answers.row], answers.mass) == 0)[group[answers.row]]
    if is_empty.any():
        answers = replace(
            answers,
            frequency=np.where(is_empty, 1.0, answers.frequency),
            weight=np.where(is_empty, 1.0, answers.weight),
        )
    keys = [fitted.design.pattern[answers.row]]
    if law.latent.shape.has_trials:
        keys.append(answers.trials)
    if target.standardize is not None:
        stratum = group_rows(fitted.frame, [*target.standardize])[0] * len(labels) + group
        keys.append(stratum[answers.row])
    cells = Cells.of(answers, group[answers.row], keys)
    pattern = keys[0][cells.first]

    bootstrap: Resampling | None = None
    if is_mix_sampled(spec, target):
        bootstrap = of_mix = Survey(answers).bootstrap(cells.of_entry, len(cells))
        if target.standardize is not None:
            bootstrap = WithinStrata(of_mix, stratum[answers.row[cells.first]], cells.mass)
    if law.latent.is_count:
        # The series for a tail lengthens with the root of the count.
        terms = max(1.0, np.sqrt(spec.answers.lower.clip(0)).mean() / 20)
        return CountPopulation(cells, law, pattern, bootstrap, terms, answers.trials[cells.first])
    if not (law.knots or spec.response.whole or means):
        varying = {t.parameter for t in fitted.design.terms if t.kind in ("common", "group")}
        return ExactPopulation(cells, law, pattern, bootstrap, varying <= {"mu"})

    bounds = _bounds(spec)
    if len(bounds) > MOST_EDGES:
        bounds = np.quantile(bounds, np.linspace(0, 1, _EDGES_FOR_VALUES), method="nearest")
    grid = Grid.of(fitted, bounds, np.zeros(int(law.has_zero)))
    departure_groups = _departure_groups(spec, labels)
    return TabulatedPopulation(
        cells,
        law,
        pattern,
        bootstrap,
        grid=grid,
        bounds=bounds,
        means=means,
        departure_groups=departure_groups,
    )


def is_mix_sampled(spec: Spec, target: Target) -> bool:
    """Whether the described rows' mix of predictors has a sampling error."""
    # The cells of a published table are all that there are.
    is_census = spec.law.latent.is_count and Survey(spec.answers).is_simple
    return (target.data is None or target.data_is_fitted) and not is_census


def describe_sample(
    fitted: Fitted,
    target: Target,
    answers: Answers,
    group: np.ndarray,
    labels: pd.DataFrame,
    means: PublishedMeans | None,
) -> Description:
    """The arguments are those of `describe_population`."""
    spec = fitted.spec
    law = spec.law
    is_exact = (answers.lower == answers.upper) & ~law.is_zero(answers.lower, answers.upper)
    bounds = np.union1d(_bounds(spec), _finite_bounds(answers))
    people = int(answers.frequency.sum())
    # An exact value of a mixture has no segment from which to take its components.
    needs_values = law.latent.is_count or (is_exact.any() and law.components > 1)
    if needs_values or len(bounds) > MOST_EDGES:
        require_room(10 * people, f"A value for each of {people:,}", 'Use of="population".')
        answers = answers.one_each()
        cells = Cells.of(answers, group[answers.row], [np.arange(len(answers))])
        return ImputedSample(cells, answers.take(cells.first), means)

    answers = as_seen(answers)
    keys = [fitted.design.pattern[answers.row], answers.lower, answers.upper]
    cells = Cells.of(answers, group[answers.row], keys)
    points = np.union1d(answers.lower[is_exact], np.zeros(int(law.has_zero)))
    return TabulatedSample(
        cells,
        answers.take(cells.first),
        cells.sum(answers.mass * answers.weight),
        grid=Grid.of(fitted, bounds, points),
        bounds=bounds,
        means=means,
        departure_groups=_departure_groups(spec, labels),
    )


def group_facts(
    fitted: Fitted, answers: Answers, group: np.ndarray, labels: pd.DataFrame
) -> GroupFacts:
    entry_group = group[answers.row]
    mass = np.bincount(entry_group, answers.mass, len(labels))
    exposure = np.ones(len(labels))
    if fitted.spec.law.latent.is_count:
        each = np.exp(fitted.design.offset[fitted.design.pattern[answers.row], 0])
        if fitted.spec.law.latent.shape.has_trials:
            each = answers.trials
        weight = answers.mass + (mass == 0)[entry_group]
        exposure = np.bincount(entry_group, weight * each) / np.bincount(entry_group, weight)
    return GroupFacts(*_stated_edges(fitted.spec, labels), mass, exposure, np.ones(len(labels)))


def _stated_edges(spec: Spec, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The first and last edge of each group's own scale."""
    law = spec.law
    answers = spec.answers
    if law.latent.is_count:
        highest_open = answers.lower[np.isinf(answers.upper)].max(initial=-np.inf)
        is_open = highest_open >= answers.upper[np.isfinite(answers.upper)].max(initial=0)
        last = highest_open if is_open else np.inf
        return np.full(len(labels), -np.inf), np.full(len(labels), last)

    edges = spec.response.edges
    if law.latent.axis.kind == "log" and not law.support and edges[-1] > 0:
        # On a log axis a bin that starts at zero is open.
        edges = edges[edges > 0]
    first = np.full(len(labels), edges[0])
    last = np.full(len(labels), edges[-1])
    if spec.response.options is not None:
        return first, last
    row_group, place = matching_groups(spec.frame, labels)
    seen = replace(answers, lower=np.where(answers.lower < edges[0], -np.inf, answers.lower))
    own_first, own_last = outer_bounds(seen, row_group[answers.row], row_group.max() + 2)
    return (
        np.where(np.isfinite(own_first[place]), own_first[place], first),
        np.where(np.isfinite(own_last[place]), own_last[place], last),
    )


def _bounds(spec: Spec) -> np.ndarray:
    """Every finite bound that the model's answers could have."""
    options = spec.response.options
    bounds = np.unique([options.lower, options.upper]) if options else _finite_bounds(spec.answers)
    return bounds[np.isfinite(bounds)]


def _finite_bounds(answers: Answers) -> np.ndarray:
    columns = answers.lower, answers.upper, answers.seen_above, answers.seen_below
    bounds = np.unique(np.concatenate([pd.unique(column) for column in columns]))
    return bounds[np.isfinite(bounds)]


def _departure_groups(spec: Spec, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """The groups of the model's rows that get departures, and which each described group is.

    A predictor that the model takes as a number forms no such groups, and truncated answers do not
    show the population's shares.
    """
    if not spec.law.knots or is_truncated(spec.answers):
        return None
    numeric = {
        name
        for term in spec.design.terms
        if term.kind == "common" and not np.isin(term.x, (-1, 0, 1)).all()
        for name in term.variables
        if name in spec.frame and spec.frame[name].dtype.kind in "iufM"
    }
    columns = [name for name in labels if name not in numeric]
    row_group, place = matching_groups(spec.frame, labels[columns])
    return (row_group, place) if row_group.any() else None
