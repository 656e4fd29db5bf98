"""The one computation: from a call's keywords to the draws of each group's statistics."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import draws_to_use
from bambi_binned.estimates.departures import with_departures
from bambi_binned.estimates.distributions import Batch, Distributions, population_of, takes_values
from bambi_binned.estimates.division import (
    RANGE,
    DividedBatch,
    Parts,
    divisors_of,
    with_own_bins,
    with_ranges,
)
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.groups import by_columns, group_rows
from bambi_binned.estimates.histogram import Measured
from bambi_binned.estimates.own_rates import has_own_rates, with_own_rates
from bambi_binned.estimates.population import Scenarios
from bambi_binned.estimates.published_means import BinMeans, GroupMeans, PublishedMeans
from bambi_binned.estimates.respondents import (
    as_seen,
    count_respondents,
    counted_answers,
    has_exposure,
    has_unsure_bins,
    is_truncated,
    stated_edges,
)
from bambi_binned.estimates.standard import standardised, warn_if_not_modelled
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import COMPONENT, Target, data_columns, splits_components
from bambi_binned.estimates.threads import in_threads
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.survey.design import Survey


@dataclass(frozen=True)
class Estimand:
    """Some groups, and the statistics wanted of each.

    Attributes:
        labels: A row for each group, or with `by="component"` for each component of each group.
        respondents: How many gave an answer, for each row of `labels`.
        parts: With `divide_by`, the parts of the groups, which are what `distributions` describes.
        lines: By a statistic's number, what it takes from other people, as [row, draw].
    """

    target: Target
    statistics: list[Statistic]
    labels: pd.DataFrame
    respondents: np.ndarray
    distributions: Distributions
    parts: Parts | None = None
    lines: dict[int, Measured] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        spec: Spec,
        idata: xr.DataTree,
        target: Target,
        statistics: list[Statistic],
        reserved: Collection[str] = (),
        scenarios: Scenarios | None = None,
        apart: Sequence[Hashable] = (),
    ) -> "Estimand":
        """`reserved` are the result's own column names. `estimand_of` adds any `lines`.

        The groups of the columns `apart` keep their departures, as if they were in `by`.
        """
        columns = data_columns(spec.law, target.by)
        if target.divide_by is not None:
            spec, target = with_ranges(spec, target, [*columns, *apart])
        fitted = Fit.of(spec, idata, target.data, random_seed=target.random_seed)
        if COMPONENT in columns and COMPONENT not in fitted.frame:
            raise ValueError('by="component" needs a model with the family bb.BinnedMixture.')
        group, labels = group_rows(fitted.frame, columns, reserved)
        if any(statistic.is_total for statistic in statistics):
            _require_sizes(spec, target)
        answers = _described(fitted, target, group, labels)
        if scenarios is not None:
            # A group that lies wholly outside the population has nobody to change.
            inside = np.unique(group[answers.row])
            group, labels = np.searchsorted(inside, group), labels.iloc[inside]
        means = _published_means(fitted, target, answers, group, labels)
        keys = [group_rows(fitted.frame, name)[0] for name in apart if scenarios is None]
        stratum = None
        if target.standardize is not None:
            stratum = group_rows(fitted.frame, [*columns, *target.standardize])[0]
            keys.append(stratum)
        parts = None
        tabulated = target
        if target.divide_by is not None and not takes_values(spec, target, answers):
            if scenarios is None and (seen := with_own_bins(spec, target, answers, group)):
                answers, tabulated = seen, replace(target, of="sample")
            parts = Parts.of(
                fitted.frame, answers, group, target, scenarios, tabulated is not target
            )
            group = parts.of_row
        own_rates = target.of == "population" and has_own_rates(spec)
        if own_rates and scenarios is None:
            keys.append(np.arange(len(fitted.frame)))
        population = population_of(fitted, answers, group, target, keys, scenarios)

        # However few rows are described, the departures take a quick pass over all the fitted ones.
        cells = max(len(population), len(spec.design.offset) // 32 if spec.law.knots else 0)
        numbers = fitted.evenly_spaced(draws_to_use(target.draws, cells))
        needs_bins = tabulated.of == "population" or has_unsure_bins(spec, answers)
        drawn = with_departures(population.fitted, [*columns, *apart, RANGE], numbers, needs_bins)
        population = replace(population, fitted=drawn)
        if own_rates:
            population = with_own_rates(population, fitted.frame, [*columns, *apart])
        if _is_mix_sampled(spec, target):
            population = population.resampled(stratum)

        if scenarios is not None:
            labels = labels.merge(scenarios.labels, how="cross")
        first, last = stated_edges(spec, labels)
        if parts is None:
            distributions = Distributions.of(population, target, statistics, (first, last), means)
        else:
            fine = [replace(statistic, cuts=None, levels=None) for statistic in statistics]
            edges = first[parts.group], last[parts.group]
            distributions = Distributions.of(population, tabulated, fine, edges, None)
        if target.divide_by is not None:
            distributions = replace(distributions, divisors=divisors_of(fitted.frame, target))
        # Other rows rest on the fitted respondents who have their labels.
        is_own = target.of == "sample" or not set(labels) <= set(spec.frame)
        respondents = count_respondents(spec, target.data if is_own else None, labels)
        if splits_components(spec.law, target.by):
            components = pd.DataFrame({COMPONENT: np.arange(spec.law.components) + 1})
            order = [*by_columns(target.by), *labels.columns.difference(columns, sort=False)]
            labels = labels.merge(components, how="cross")[order]
            respondents = respondents.repeat(len(components))
        return cls(target, statistics, labels, respondents, distributions, parts)

    @property
    def fitted(self) -> Fit:
        return self.distributions.population.fitted

    def attrs(self, ci_prob: float) -> dict[Hashable, Any]:
        """What a table says of itself."""
        spec = self.fitted.spec
        latent = spec.law.latent
        attrs: dict[Hashable, Any] = {
            "draws": self.fitted.size,
            "ci_prob": ci_prob,
            "unit": spec.response.unit,
            "axis": latent.axis.kind,
            "standardized": self.target.standardize is not None,
        }
        if meanings := {x.name: x.meaning for x in self.statistics if x.meaning}:
            attrs["meanings"] = meanings
        if not self.distributions.population.is_as_it_is:
            attrs["adjust"] = True
        if (divisor := self.target.divide_by) is not None:
            name = divisor if isinstance(divisor, Hashable) else getattr(divisor, "name", None)
            attrs["divide_by"] = str(name or "a divisor")
        if latent.is_count:
            exposure = "offset" if has_exposure(spec) else None
            attrs["per"] = next((x.per for x in self.statistics if x.per), 1.0)
            if probabilities := [x.name for x in self.statistics if x.is_probability]:
                attrs["probabilities"] = probabilities
            attrs["exposure"] = "trials" if latent.shape.has_trials else exposure
        return attrs

    def measure(self) -> Iterator[tuple[np.ndarray, Measured]]:
        """Rows of `labels`, with their statistics as [statistic, row, draw].

        Groups with nobody in them are left out.
        """
        distributions = self.distributions
        parts = distributions.parts
        batches: Iterator[Batch | DividedBatch] = distributions.batches()
        if self.parts is not None:
            cuts = [cut for statistic in self.statistics for cut in statistic.cuts or ()]
            batches = DividedBatch.all_of(distributions, self.parts, cuts)
        for batch in batches:
            shape = len(self.statistics), len(batch.groups), parts, self.fitted.size
            values, extrapolated = results = np.empty((2, *shape))
            runs = batch.runs_of_draws()
            if distributions.quantiles and not distributions.quantiles.first:
                self._measure(batch, results, runs.pop(0))
            in_threads(partial(self._measure, batch, results), runs)
            rows = (parts * batch.groups[:, None] + np.arange(parts)).ravel()
            flat = len(self.statistics), len(rows), self.fitted.size
            yield rows, Measured(values.reshape(flat), extrapolated.reshape(flat))
        if distributions.means is not None:
            columns = data_columns(self.fitted.spec.law, self.target.by)
            distributions.means.review(self.labels[columns].iloc[::parts])

    @np.errstate(all="ignore")
    def _measure(self, batch: Batch | DividedBatch, results: np.ndarray, draws: slice) -> None:
        """Fill in these draws of results[:, statistic, group, component, draw]."""
        for numbers, histograms in batch.histograms(draws):
            for part, histogram in enumerate(histograms):
                for number in numbers:
                    own = histogram
                    if number in self.lines:
                        rows = len(histograms) * batch.groups + part
                        line = Measured(*(np.asarray(x)[rows, draws].T for x in self.lines[number]))
                        own = replace(histogram, facts=replace(histogram.facts, line=line))
                    measured = self.statistics[number].measure(own)
                    for result, values in zip(results, measured, strict=True):
                        result[number, :, part, draws].T[:] = values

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

    def all_measured(self) -> np.ndarray:
        """As [value or extrapolated, statistic, row, draw]."""
        found = np.stack([self.empty_draws()] * 2)
        for rows, measured in self.measure():
            found[:, :, rows] = np.array(measured)
        return found


def _described(fitted: Fit, target: Target, group: np.ndarray, labels: pd.DataFrame) -> Answers:
    """The respondents, each weighted by the number of people that they stand for."""
    spec = fitted.spec
    needs_answers = target.of == "sample" or target.bin_means is not None or target.data_is_fitted
    answers = counted_answers(spec, target.data, target.weights, needs_answers)
    if target.standardize is not None:
        answers = standardised(target.standardize, fitted, answers, group, labels)
    if target.of == "sample":
        return as_seen(answers)
    if target.standardize is not None:
        warn_if_not_modelled(target.standardize, fitted.frame, fitted.design)
    # A group in which nobody was counted still has a fitted distribution, but next to no size.
    is_empty = (np.bincount(group[answers.row], answers.mass) == 0)[group[answers.row]]
    if not is_empty.any():
        return answers
    frequency = np.where(is_empty, 1.0, answers.frequency)
    return replace(answers, frequency=frequency, weight=np.where(is_empty, 1e-100, answers.weight))


def _published_means(
    fitted: Fit, target: Target, answers: Answers, group: np.ndarray, labels: pd.DataFrame
) -> PublishedMeans | None:
    if target.known_mean is not None:
        return GroupMeans.read(target.known_mean, fitted, answers, group, labels, target.of)
    if target.bin_means is not None:
        return BinMeans.read(target.bin_means, fitted, answers, group)
    return None


def _is_mix_sampled(spec: Spec, target: Target) -> bool:
    """Whether the described rows' mix of predictors has a sampling error."""
    # The cells of a published table are all that there are.
    is_census = spec.law.latent.is_count and Survey(spec.answers).is_simple
    is_own = target.data is None or target.data_is_fitted
    return is_own and target.of == "population" and not is_census


def _require_sizes(spec: Spec, target: Target) -> None:
    """Refuse a total where the rows do not say how many people there are."""
    if target.standardize is not None:
        raise ValueError(
            '"total" is the sum over a group as it is, so it cannot be standardised. Ask for it '
            "in a call without standardize=."
        )
    if target.weights is not None:
        return
    given = spec.call.options
    if "share" in given and "size" not in given:
        raise ValueError('A "total" needs the number of people. Give size= beside share=.')
    is_about_unseen = target.of == "population" and not spec.law.latent.is_count
    if is_about_unseen and target.data is None and is_truncated(spec.answers):
        raise ValueError(
            'A "total" needs the number of people, but truncated rows count only those who were '
            'seen. Use of="sample" for their total, or give everyone in `data` or `weights`.'
        )
