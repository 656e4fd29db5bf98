"""The groups that a call asks about, and the measuring of their statistics."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.cells import Batch
from bambi_binned.estimates.description import Description, Job
from bambi_binned.estimates.distribution import GroupFacts, Measured
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.groups import by_columns, group_rows
from bambi_binned.estimates.planning import describe_population, describe_sample, group_facts
from bambi_binned.estimates.population import CountPopulation
from bambi_binned.estimates.published_means import BinMeans, GroupMeans, PublishedMeans
from bambi_binned.estimates.respondents import counted_answers
from bambi_binned.estimates.standard import standardised, warn_if_not_modelled
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import COMPONENT, Target, data_columns, splits_components
from bambi_binned.estimates.threads import in_threads
from bambi_binned.estimates.totals import (
    estimates_sizes,
    require_no_total,
    require_sizes,
    resampled_sizes,
    true_totals,
)
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room

_CELLS_IN_BATCH = 2_000
_GROUPS_IN_BATCH = 64
_RESULTS_IN_BATCH = 2_000_000


@dataclass(frozen=True)
class Estimand:
    """Some groups, and the statistics wanted of each.

    Attributes:
        groups: The labels of the groups of rows.
        labels: The same, or with `by="component"` one row for each component of each group.
        sizes: The groups' numbers of people as [draw, group], where a survey estimates them.
        is_standardised: Whether every group has the mix of a standard population.
        seed: Of the random numbers that each job draws for itself.
    """

    fitted: Fitted
    statistics: list[Statistic]
    groups: pd.DataFrame
    labels: pd.DataFrame
    description: Description
    facts: GroupFacts
    sizes: np.ndarray | None
    means: PublishedMeans | None
    is_standardised: bool
    seed: int

    @classmethod
    def of(
        cls,
        spec: Spec,
        idata: xr.DataTree,
        target: Target,
        statistics: list[Statistic],
        reserved: Collection[str] = (),
        share_of_draws: float = 1.0,
    ) -> "Estimand":
        """`reserved` are the result's own column names, and `share_of_draws` scales the default."""
        rng = np.random.default_rng(target.random_seed)
        fitted = Fitted.of(spec, idata, target.data, random_seed=rng)
        if target.random_seed is None:
            rng = np.random.default_rng([fitted.seed, 1])
        group, groups, labels = _grouped(spec, fitted.frame, target, reserved)
        wants_total = any(statistic.is_total for statistic in statistics)
        if wants_total:
            require_sizes(spec, target)
        needs_answers = target.of == "sample" or target.bin_means is not None
        needs_answers |= target.data_is_fitted
        answers = counted_answers(spec, target.data, target.weights, needs_answers)
        if target.standardize is not None:
            require_no_total(statistics)
            answers = standardised(target.standardize, spec, target.data, answers, group, groups)
            if target.of == "population":
                warn_if_not_modelled(target.standardize, fitted.frame, fitted.design)

        means: PublishedMeans | None = None
        if target.known_mean is not None:
            means = GroupMeans.read(target.known_mean, fitted, answers, group, groups, target.of)
        if target.bin_means is not None:
            means = BinMeans.read(target.bin_means, fitted, answers, group)

        describe = describe_sample if target.of == "sample" else describe_population
        description = describe(fitted, target, answers, group, groups, means)
        work = description.work(statistics)
        fitted = fitted.within_budget(work, target.draws, share_of_draws, description.most_draws)
        description = description.prepared(fitted, rng)
        sizes = None
        if wants_total and estimates_sizes(spec, target):
            sizes = resampled_sizes(fitted, answers, group)
        elif wants_total and isinstance(description, CountPopulation):
            description = replace(description, totals=true_totals(fitted, target, group, rng))
        facts = group_facts(fitted, answers, group, groups)
        seed = int(rng.integers(2**63))
        return cls(
            fitted,
            statistics,
            groups,
            labels,
            description,
            facts,
            sizes,
            means,
            target.standardize is not None,
            seed,
        )

    def measure(self) -> Iterator[tuple[np.ndarray, Measured]]:
        """Rows of `labels`, with their statistics as [statistic, row, draw].

        Groups with nobody in them are left out.
        """
        parts = len(self.labels) // len(self.groups)
        each = self.fitted.size * parts * len(self.statistics)
        most_groups = min(_GROUPS_IN_BATCH, _RESULTS_IN_BATCH // each)
        for batch in self.description.cells.batches(_CELLS_IN_BATCH, most_groups):
            shape = len(self.statistics), len(batch.groups), parts, self.fitted.size
            results = Measured(np.empty(shape), np.empty(shape))
            chunks = self.fitted.chunks(self.description.values_held(batch, self.statistics))
            in_threads(partial(self._measure, batch, results), chunks)
            rows = (parts * batch.groups[:, None] + np.arange(parts)).ravel()
            flat = len(self.statistics), len(rows), self.fitted.size
            yield rows, Measured(*(np.reshape(x, flat) for x in results))
        if self.means is not None:
            self.means.review(self.groups)

    @np.errstate(all="ignore")
    def _measure(self, batch: Batch, results: Measured, draws: slice) -> None:
        """Fill in these draws of results[statistic, group, component, draw]."""
        rng = np.random.default_rng([self.seed, batch.groups[0], draws.start])
        facts = self.facts.take(batch.groups)
        if self.sizes is not None:
            facts = replace(facts, size=self.sizes[draws][:, batch.groups])
        job = Job(self.fitted, batch, draws, facts, rng)
        by_component = len(self.labels) > len(self.groups)
        for part, distribution in enumerate(self.description.distributions(job, by_component)):
            for number, statistic in enumerate(self.statistics):
                for result, values in zip(results, statistic.measure(distribution), strict=True):
                    np.asarray(result)[number, :, part, draws].T[:] = values

    def empty_draws(self) -> np.ndarray:
        """Room for the values, as [statistic, row, draw]."""
        shape = len(self.statistics), len(self.labels), self.fitted.size
        require_room(int(np.prod(shape)), "These draws", "Ask for fewer groups, or fewer `draws`.")
        return np.full(shape, np.nan)

    def all_draws(self) -> np.ndarray:
        """The values as [statistic, row, draw]."""
        values = self.empty_draws()
        for rows, measured in self.measure():
            values[:, rows] = measured.value
        return values


def _grouped(
    spec: Spec, frame: pd.DataFrame, target: Target, reserved: Collection[str]
) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
    """Each row's group, the groups' labels, and those again for each component if it is in `by`."""
    columns = data_columns(spec.law, target.by)
    if COMPONENT in columns and COMPONENT not in frame:
        raise ValueError('by="component" needs a model with the family bb.BinnedMixture.')
    group, groups = group_rows(frame, columns, reserved)
    if not splits_components(spec.law, target.by):
        return group, groups, groups
    components = np.arange(1, spec.law.components + 1)
    labels = groups.loc[groups.index.repeat(len(components))].reset_index(drop=True)
    place = by_columns(target.by).index(COMPONENT)
    labels.insert(place, COMPONENT, np.tile(components, len(groups)))
    return group, groups, labels
