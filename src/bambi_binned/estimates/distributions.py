"""Each group's histogram under each draw, a batch of groups at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bambi_binned.estimates import segments
from bambi_binned.estimates.cells import MergedAnswers
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.grid import Grid
from bambi_binned.estimates.hidden_values import draw_values
from bambi_binned.estimates.histogram import GroupFacts, Histogram
from bambi_binned.estimates.noise import Noise
from bambi_binned.estimates.population import Population, Scenarios
from bambi_binned.estimates.published_means import PublishedMeans
from bambi_binned.estimates.respondents import counted_answers, finite_bounds, wide_bin
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.tabulation import ForQuantiles, Spread, Tabulation
from bambi_binned.estimates.target import Target, splits_components
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import FROM_LINK
from bambi_binned.likelihood.simulation import responsibilities
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks, require_room
from bambi_binned.spec.response import MissingResponse

_MOST_EDGES = 300
"""More distinct bounds than this are values or their rounding, and not a scale."""


def population_of(
    fitted: Fit,
    answers: Answers,
    group: np.ndarray,
    target: Target,
    keys: Sequence[np.ndarray],
    scenarios: Scenarios | None,
) -> Population:
    """Where a sample's values are drawn one by one, each respondent is a cell."""
    if not takes_values(fitted.spec, target, answers):
        return Population.of(fitted, answers, group, keys, scenarios)
    answers = _with_hidden_apart(answers.take(answers.mass > 0))
    return Population.of_respondents(fitted, answers, group)


@dataclass(frozen=True)
class Distributions:
    """The groups of a population, with all that their histograms have in common.

    Attributes:
        grids: The grid from which some statistics, by their numbers, are read. Shares at given
            values need only those for nodes, and so are exact. None stands for a fine one.
        edges: Each group's first and last stated edge.
        values: For a sample that has no grid, each cell's value as [draw, cell].
        totals: The sums of published counts, the hidden ones among them, as [draw, group].
        quantiles: A quicker way, if nothing else is read from the fine grid.
        divisors: What each row's `values` are divided by.
    """

    population: Population
    target: Target
    grids: list[tuple[list[int], Tabulation | None]]
    edges: tuple[np.ndarray, np.ndarray]
    means: PublishedMeans | None
    values: np.ndarray | None
    totals: np.ndarray | None
    quantiles: ForQuantiles | None = None
    divisors: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        population: Population,
        target: Target,
        statistics: list[Statistic],
        edges: tuple[np.ndarray, np.ndarray],
        means: PublishedMeans | None,
    ) -> "Distributions":
        fitted = population.fitted
        spec = fitted.spec
        is_count = spec.law.latent.is_count
        answers = population.answers
        everything = list(range(len(statistics)))
        if takes_values(spec, target, answers):
            values = _hidden_values(fitted, answers.take(answers.lower < answers.upper))
            return cls(population, target, [(everything, None)], edges, means, values, None)

        is_plain = target.of == "population" and means is None
        has_exact_sums = is_count and np.isinf(edges[1]).all()
        is_coarse = [
            is_plain and (x.cuts is not None or (x.is_sum and has_exact_sums)) for x in statistics
        ]
        grids: list[tuple[list[int], Tabulation | None]] = []
        if coarse := [number for number in everything if is_coarse[number]]:
            cuts = [cut for number in coarse for cut in statistics[number].cuts or ()]
            grids.append((coarse, Tabulation(fitted, Grid.through(spec.response, cuts))))
        if fine := [number for number in everything if not is_coarse[number]]:
            # Counts differ so much in size that each group gets a grid of its own.
            own = None
            if not is_count:
                grid = _bins(spec, target, answers).refined(fitted, population.row, target.nodes)
                own = Tabulation(fitted, grid)
            grids.append((fine, own))
        totals = None
        if is_count and population.is_as_it_is and any(x.is_total for x in statistics):
            totals = _true_totals(population, target)
        quantiles = None
        levels = [statistics[number].levels for number in fine]
        is_whole_group = is_plain and not splits_components(spec.law, target.by)
        if is_whole_group and levels and all(levels) and (finest := grids[-1][1]) is not None:
            quantiles = ForQuantiles(finest, [p for own in levels for p in own or ()])
        return cls(population, target, grids, edges, means, None, totals, quantiles)

    @property
    def parts(self) -> int:
        law = self.population.fitted.spec.law
        return law.components if splits_components(law, self.target.by) else 1

    @cached_property
    def wide_bin(self) -> tuple[float, float] | None:
        return wide_bin(self.population.fitted.spec.response)

    def batches(self) -> Iterator["Batch"]:
        has_own_grids = self.values is None and any(grid is None for _, grid in self.grids)
        for cells in self.population.batches(1 if has_own_grids else 64):
            group = self.population.group[cells]
            yield Batch(self, cells, np.arange(group[0], group[-1] + 1), group - group[0])

    @cached_property
    def count_ranges(self) -> np.ndarray:
        """The least and the most count that each cell is likely to have, as [end, cell]."""
        population = self.population
        few = population.fitted.few
        eta = few.eta(few.design.pattern[population.row]).mean(axis=0)
        latent = few.spec.law.split(eta, population.exposure)[1].map(lambda x: x[:, 0])
        anywhere = latent.between(np.array(-np.inf), np.array(np.inf))
        rest = np.log([1e-9]), np.log1p([-1e-9])
        least, most = anywhere.quantile(*rest), anywhere.quantile(*rest[::-1])
        # Other draws reach further.
        return np.array(
            [np.floor(least - (most - least) / 4).clip(0), np.ceil(most + (most - least) / 2)]
        )

    @cached_property
    def answered(self) -> tuple[MergedAnswers, np.ndarray, np.ndarray]:
        """Those of each cell who gave one answer, its bounds, and their squared weights."""
        answers = self.population.answers
        alike = MergedAnswers.of(answers, self.population.of_entry, [answers.lower, answers.upper])
        bounds = np.array([answers.lower[alike.first], answers.upper[alike.first]])
        return alike, bounds, alike.sum(answers.mass * answers.weight)


@dataclass(frozen=True)
class Batch:
    """Some `cells`, which are all those of some `groups`. `group` is each one's place in those."""

    whole: Distributions
    cells: slice
    groups: np.ndarray
    group: np.ndarray

    def runs_of_draws(self) -> list[slice]:
        without_grid = int(np.bincount(self.group).max()) + 100
        width = max(x.grid.columns if x else without_grid for _, x in self.whole.grids)
        draws = self.whole.population.fitted.size
        return blocks(draws, max(len(self.groups) * width, 2 * len(self.group)))

    def histograms(self, draws: slice) -> Iterator[tuple[list[int], list[Histogram]]]:
        """The numbers of some statistics, and the histogram of everyone or of each component."""
        whole = self.whole
        population = whole.population
        eta = population.eta(self.cells, draws)
        weight = population.weights(self.cells, draws)
        values = None if whole.values is None else self._values(draws)
        facts = self._facts(weight, eta, values, draws)
        if whole.target.weights is not None:
            weight = weight * population.exposure[self.cells]  # See `counted_answers`.
        weight = weight / self._sums(weight)[:, self.group]
        for numbers, tabulation in whole.grids:
            if values is not None:
                histogram, parts = self._of_values(facts, weight, eta, values)
            else:
                on_grid = partial(self._on_grid, facts=facts, weight=weight, eta=eta, draws=draws)
                tabulation = tabulation or self._count_tabulation
                if whole.quantiles is not None and tabulation is whole.quantiles.fine:
                    histogram, parts = whole.quantiles.tabulate(on_grid)
                else:
                    histogram, parts = on_grid(tabulation)
            if whole.means is not None:
                histogram = whole.means.met_by(histogram, self.groups, population.fitted, draws)
            found = [histogram] if whole.parts == 1 else _components(histogram, parts)
            if whole.means is not None and histogram.whole:
                found = [x.on_whole_numbers() for x in found]
            elif values is not None:
                found = [x.sorted() for x in found]
            elif whole.means is None and whole.target.of == "population":
                found = self._with_tails(found, eta)
            yield numbers, found

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """From [draw, cell] to [draw, group]."""
        return np.add.reduceat(values, self._starts, axis=1)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.group, prepend=-1))

    def _facts(
        self, weight: np.ndarray, eta: np.ndarray, values: np.ndarray | None, draws: slice
    ) -> GroupFacts:
        whole = self.whole
        population = whole.population
        spec = population.fitted.spec
        # Only survey weights estimate how many people there are.
        is_estimated = whole.target.weights is None and spec.call.options.keys() & {"weight", "moe"}
        size = self._sums(weight if is_estimated else population.mass[None, self.cells])
        first, last = (edge[self.groups] for edge in whole.edges)
        facts = GroupFacts(first, last, size, self._sums(weight), wide_bin=whole.wide_bin)
        if not spec.law.latent.is_count:
            return facts
        exposure = population.exposure[self.cells]
        if values is None:
            values = FROM_LINK[spec.law.links["mu"]](eta[..., 0])
            values = values * exposure if spec.law.latent.shape.has_trials else values
        total = self._sums(weight * values)
        rate = total / self._sums(weight * exposure)
        total = total * size / self._sums(weight)
        if whole.totals is not None:
            total = whole.totals[draws][:, self.groups]
        weight = weight if whole.target.weights is None else weight * exposure
        return replace(
            facts, mean=self._sums(weight * values) / self._sums(weight), total=total, rate=rate
        )

    def _on_grid(
        self,
        tabulation: Tabulation,
        facts: GroupFacts,
        weight: np.ndarray,
        eta: np.ndarray,
        draws: slice,
    ) -> tuple[Histogram, np.ndarray]:
        """Also gives each component's masses, as [draw, group, segment, component]."""
        population = self.whole.population
        grid = tabulation.grid
        rows = population.row[self.cells]
        if self.whole.target.of == "sample":
            mass = self._sample_masses(tabulation, rows, eta, draws)
        elif grid.columns == tabulation.fitted.spec.law.components == 1:
            mass = np.ones((len(eta), len(self.groups)))
        else:
            spread = Spread.of_groups(self.group, grid.columns)
            mass = tabulation.sums(
                spread, weight, rows, eta, draws, population.exposure[self.cells]
            )
        mass = grid.in_order(mass.reshape(len(eta), len(self.groups), grid.columns, -1))
        everyone = mass[..., 0] if mass.shape[-1] == 1 else mass.sum(axis=-1)
        histogram = grid.histogram(facts, everyone)
        if self.whole.target.of == "sample":
            fitted = population.fitted
            noise = Noise.of([fitted.seed, self.groups[0], 1], fitted.numbers[draws])
            luck = noise.standard_normal(everyone.shape[:2])
            histogram = replace(histogram, people=self._sample.people_of_groups, luck=luck)
        return histogram, mass

    def _sample_masses(
        self, tabulation: Tabulation, rows: np.ndarray, eta: np.ndarray, draws: slice
    ) -> np.ndarray:
        """Those of a group who gave one answer fall into its segments by a multinomial draw."""
        fitted = tabulation.fitted
        parts = fitted.spec.law.components
        sample = self._sample
        expected = tabulation.sums(sample.spread, sample.weight, rows, eta, draws)
        job = segments.Multinomials(
            expected.reshape(len(eta), -1),
            sample.start * parts,
            sample.people,
            sample.place * parts,
            keys=Noise.of([fitted.seed, self.groups[0]], fitted.numbers[draws]).keys.view(np.int64),
            mass=np.zeros((len(eta), len(self.groups) * tabulation.grid.columns * parts)),
            room=np.empty(tabulation.grid.columns * parts),
        )
        segments.draw_multinomials(job)
        return job.mass

    @cached_property
    def _sample(self) -> "_SetsOfAnswers":
        tabulation = self.whole.grids[0][1]
        assert tabulation is not None
        alike, bounds, squares = self.whole.answered
        own = slice(*np.searchsorted(alike.group, [self.cells.start, self.cells.stop]))
        cell = alike.group[own] - self.cells.start
        group = self.group[cell]
        mass = alike.mass[own]
        first, last = tabulation.grid.columns_within(*bounds[:, own])
        number, example = distinct_rows([group, first, last], len(cell))
        start = np.append(0, np.cumsum((last - first)[example]))
        # With unequal weights, this many people of equal weight vary as much.
        people = np.round(np.bincount(number, mass) ** 2 / np.bincount(number, squares[own]))
        return _SetsOfAnswers(
            Spread(cell, first, last, start[number], start[-1]),
            weight=mass / np.bincount(group, mass)[group],
            start=start,
            people=people,
            place=(group * tabulation.grid.columns + first)[example],
            people_of_groups=np.bincount(group[example], people),
        )

    @cached_property
    def _count_tabulation(self) -> Tabulation:
        fitted = self.whole.population.fitted
        least, most = self.whole.count_ranges[:, self.cells]
        grid = Grid.through(fitted.spec.response).with_counts(least.min(), most.max())
        return Tabulation(fitted, grid)

    def _values(self, draws: slice) -> np.ndarray:
        """Each respondent's value as [draw, cell]."""
        assert self.whole.values is not None
        drawn = self.whole.values[draws]
        lower, upper, hidden = self._bounds
        values = np.tile(lower, (len(drawn), 1))
        values[:, lower < upper] = drawn[:, hidden]
        return values

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray, slice]:
        """Those of the cells, and where the hidden ones are among all that are hidden."""
        answers = self.whole.population.answers
        is_hidden = answers.lower < answers.upper
        hidden = slice(
            *(np.count_nonzero(is_hidden[:x]) for x in (self.cells.start, self.cells.stop))
        )
        return answers.lower[self.cells], answers.upper[self.cells], hidden

    def _of_values(
        self, facts: GroupFacts, weight: np.ndarray, eta: np.ndarray, values: np.ndarray
    ) -> tuple[Histogram, np.ndarray]:
        """A point for each respondent, in any order. Smaller groups get empty ones too."""
        response = self.whole.population.fitted.spec.response
        law = response.law
        sizes = np.bincount(self.group)[:, None]
        place = np.arange(sizes.max())
        cell = self._starts[:, None] + np.minimum(place, sizes - 1)
        mass = np.broadcast_to(weight[:, cell] * (place < sizes), (len(values), *cell.shape))
        lower, upper = (x.clip(*response.ends)[None, cell] for x in self._bounds[:2])
        own = values[:, cell]
        is_whole = response.is_discrete
        if (divisors := self.whole.divisors) is not None:
            own = own / divisors[self.whole.population.row[self.cells]][cell]
            is_whole = False
        histogram = Histogram(facts, law.latent.axis, mass, own, own, own, lower, upper, is_whole)
        if self.whole.parts == 1:
            return histogram, mass[..., None]
        position = np.where(law.is_zero(values, values), 0.0, law.latent.axis.forward(values))
        chances = responsibilities(law, *law.split(eta), position, position)
        return histogram, mass[..., None] * chances[:, cell]

    def _with_tails(self, histograms: list[Histogram], eta: np.ndarray) -> list[Histogram]:
        """A named family's tail may be too heavy for any grid."""
        law = self.whole.population.fitted.spec.law
        if law.latent.shape.tail_index is None or law.knots:
            return histograms
        index = np.minimum.reduceat(law.split(eta)[1].tail_index(), self._starts, axis=1)
        index = index if len(histograms) > 1 else index.min(axis=-1, keepdims=True)
        return [x.with_pareto_tails(index[..., part]) for part, x in enumerate(histograms)]


class _SetsOfAnswers(NamedTuple):
    """Those of a group who gave one answer, as `Tabulation.sums` and `Multinomials` take them."""

    spread: Spread
    weight: np.ndarray
    start: np.ndarray
    people: np.ndarray
    place: np.ndarray
    people_of_groups: np.ndarray


def _components(histogram: Histogram, mass: np.ndarray) -> list[Histogram]:
    """From mass[draw, group, segment, component]. The point mass at zero belongs to none."""
    mass = mass * ((histogram.bin_lower != 0) | (histogram.bin_upper != 0))[..., None]
    totals = mass.sum(axis=-2)
    facts = histogram.facts
    return [
        replace(
            histogram,
            facts=replace(facts, share=total / totals.sum(axis=-1), size=facts.size * total),
            mass=own / total[..., None],
        )
        for own, total in zip(np.moveaxis(mass, -1, 0), np.moveaxis(totals, -1, 0), strict=True)
    ]


def takes_values(spec: Spec, target: Target, answers: Answers) -> bool:
    """Whether each respondent needs a value, because the answers fit no grid."""
    if target.of != "sample":
        return False
    law = spec.law
    is_exact = (answers.lower == answers.upper) & ~law.is_zero(answers.lower, answers.upper)
    # An exact value of a mixture has no segment from which to take its components.
    is_mixed = is_exact.any() and law.components > 1
    return law.latent.is_count or is_mixed or len(finite_bounds(answers)) > _MOST_EDGES


def _bins(spec: Spec, target: Target, answers: Answers) -> Grid:
    """With a node at every bound that the answers could have."""
    bounds = finite_bounds(spec.response.options or spec.answers)
    if len(bounds) > _MOST_EDGES:
        bounds = np.quantile(bounds, np.linspace(0, 1, 40), method="nearest")
    if target.of == "population":
        return Grid.through(spec.response, bounds)
    exact = answers.lower[answers.lower == answers.upper]
    return Grid.through(spec.response, np.union1d(bounds, finite_bounds(answers)), np.unique(exact))


def _with_hidden_apart(answers: Answers) -> Answers:
    """An entry for each respondent whose value is hidden."""
    is_hidden = answers.lower < answers.upper
    each = np.where(is_hidden, answers.frequency, 1)
    require_room(
        10 * int(each.sum()), f"A value for each of {each.sum():,.0f}", 'Use of="population".'
    )
    apart = replace(answers, frequency=np.where(is_hidden, 1.0, answers.frequency))
    return apart.take(np.repeat(np.arange(len(answers)), each.astype(np.int64)))


def _hidden_values(fitted: Fit, hidden: Answers) -> np.ndarray:
    """All at once, since a published total can tie the cells of several groups."""
    require_room(fitted.size * len(hidden), "These hidden values", "Ask for fewer `draws`.")
    return draw_values(fitted, hidden, fitted.seed)


def _true_totals(population: Population, target: Target) -> np.ndarray | None:
    """The printed counts and draws of the hidden ones, unless the rows are not published ones."""
    fitted = population.fitted
    answers = None
    if target.weights is None:
        with suppress(MissingResponse):
            answers = _with_hidden_apart(counted_answers(fitted.spec, target.data, None, True))
    if answers is None:
        return None
    group = np.full(len(fitted.frame), -1)
    group[population.answers.row] = np.append(population.group, -1)[population.of_entry]
    answers = answers.take(group[answers.row] >= 0)
    is_hidden = answers.lower < answers.upper
    where = np.arange(len(answers)), group[answers.row]
    to_groups = sparse.csr_array((answers.mass, where), (len(answers), group.max() + 1))
    printed = answers.lower[~is_hidden] @ to_groups[~is_hidden]
    return printed + _hidden_values(fitted, answers.take(is_hidden)) @ to_groups[is_hidden]
