"""The distribution of the respondents' own values.

Their answers are known. Each draw gives every respondent a value within their answer, so intervals
allow for where people fall inside a bin as well as for the shape there.
"""

from dataclasses import dataclass, replace

import numpy as np

from bambi_binned.estimates.cells import Batch
from bambi_binned.estimates.description import Description, Job, split_by_component
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.hidden_values import draw_values
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.estimates.published_means import PublishedMeans
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.tabulated import Tabulated
from bambi_binned.estimates.tabulation import summed_probabilities
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.simulation import responsibilities
from bambi_binned.spec.budgets import require_room


@dataclass(frozen=True)
class TabulatedSample(Tabulated):
    """Those of a group who gave one answer are spread over its segments by a multinomial draw.

    Attributes:
        answers: One entry for each cell.
        squares: The sum of each cell's squared weights.
    """

    answers: Answers
    squares: np.ndarray

    def work(self, statistics: list[Statistic]) -> float:
        segments = self.grid.node_of(self.answers.upper) - self.grid.node_of(self.answers.lower)
        groups = self.cells.group[-1] + 1
        return self.grid_work(segments.sum() / self.grid.segments + 2 * groups, statistics)

    def values_held(self, batch: Batch, statistics: list[Statistic]) -> int:
        # Each answer is a step of its own, so steps must be large to repay their overhead.
        return max(len(batch.groups) * self.grid.segments, batch.cells.size) // 4

    def distributions(self, job: Job, by_component: bool) -> list[Histogram]:
        cells = job.batch.cells
        shape = len(job.fitted.numbers[job.draws]), len(cells)
        masses = np.zeros((*shape, job.fitted.spec.law.components, self.grid.segments))
        point_mass = np.zeros((*shape, len(self.grid.points)))
        smooth = np.ones((1, len(cells), self.grid.segments))
        if self.departures is not None:
            smooth = self.departures.smooth_ratio(self.grid, job.batch.groups, job.draws)

        answers = self.answers.take(cells.ravel())
        bounds, kind = np.unique([answers.lower, answers.upper], axis=1, return_inverse=True)
        for number, (lower, upper) in enumerate(bounds.T):
            place = np.flatnonzero(kind == number)
            groups, group = np.unique(place // cells.shape[1], return_inverse=True)
            own = cells.ravel()[place]
            if lower == upper:
                point = np.searchsorted(self.grid.points, lower)
                point_mass[:, groups, point] += np.bincount(group, self.cells.mass[own])
                continue
            segments = slice(*self.grid.node_of(np.array([lower, upper])))
            drawn, zero = self._draw(job, own, group, segments, smooth[:, groups, segments])
            masses[:, groups, :, segments] += drawn
            point_mass[:, groups] += zero[..., None] * (self.grid.points == 0)

        total = self.cells.mass[cells].sum(axis=-1, keepdims=True)
        mass = masses.sum(axis=2) / total
        return self.finished(job, mass, point_mass / total, masses if by_component else None)

    def _draw(
        self, job: Job, cells: np.ndarray, group: np.ndarray, segments: slice, smooth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where the respondents of cells with one answer fall, by their `group`.

        Returns their mass as [draw, group, component, segment], and that at zero.
        """
        law = job.fitted.spec.law
        answers = self.answers.take(cells)
        eta = job.fitted.eta(job.fitted.design.pattern[answers.row], job.draws)
        mass = self.cells.mass[cells]
        zero = mass * law.zero_share(eta) * (np.isinf(answers.lower) & np.isinf(answers.upper))
        cuts = self.grid.cuts[segments.start : segments.stop + 1]
        expected = summed_probabilities(job.fitted, eta, mass - zero, group, job.draws, cuts)
        expected *= smooth[:, :, None]
        zero = np.add.reduceat(zero, np.flatnonzero(np.diff(group, prepend=-1)), axis=1)
        odds = np.concatenate([expected.reshape(*zero.shape, -1), zero[..., None]], axis=-1)

        # With unequal weights, this many people of equal weight vary as much.
        total = np.bincount(group, mass)
        people = np.round(total**2 / np.bincount(group, self.squares[cells])).astype(np.int64)
        # NumPy gives the last choice whatever rounding leaves, so that must not be the far tail.
        counts = job.rng.multinomial(people, (odds / odds.sum(axis=-1, keepdims=True))[..., ::-1])
        drawn = counts[..., ::-1] * (total / people)[:, None]
        return drawn[..., :-1].reshape(expected.shape), drawn[..., -1]


@dataclass(frozen=True)
class ImputedSample(Description):
    """Each respondent is a cell and gets a value: for counts, and for bounds that are no scale.

    Attributes:
        answers: One entry for each cell.
        imputed: The values of the cells that are not exact, as [draw, cell].
    """

    answers: Answers
    means: PublishedMeans | None
    imputed: np.ndarray | None = None

    @property
    def _is_hidden(self) -> np.ndarray:
        return self.answers.lower < self.answers.upper

    def work(self, statistics: list[Statistic]) -> float:
        each = 5 + len(statistics) / 2 + 15 * (self.means is not None)
        return len(self.cells) * each + 10 * np.count_nonzero(self._is_hidden)

    def values_held(self, batch: Batch, statistics: list[Statistic]) -> int:
        return batch.cells.size

    def prepared(self, fitted: Fitted, rng: np.random.Generator) -> Description:
        # All together, since a published total can tie the cells of several groups.
        hidden = self.answers.take(self._is_hidden)
        require_room(fitted.size * len(hidden), "These hidden values", "Ask for fewer `draws`.")
        return replace(self, imputed=draw_values(fitted, hidden, np.arange(fitted.size), rng))

    def distributions(self, job: Job, by_component: bool) -> list[Histogram]:
        assert self.imputed is not None
        response = job.fitted.spec.response
        cells = job.batch.cells
        imputed = self.imputed[job.draws]
        lower = self.answers.lower[cells]
        values = np.repeat(lower[None], len(imputed), axis=0)
        is_hidden = self._is_hidden[cells]
        values[:, is_hidden] = imputed[:, (self._is_hidden.cumsum() - 1)[cells[is_hidden]]]

        share = self.cells.mass[cells] / self.cells.mass[cells].sum(axis=-1, keepdims=True)
        points = Histogram.of_points(job.facts, np.broadcast_to(share, values.shape), values)
        points = replace(points, whole=response.whole or response.law.latent.is_count)
        if self.means is not None:
            bin_lower = np.maximum(lower, response.law.bounds()[0])
            bin_upper = np.minimum(self.answers.upper[cells], response.law.bounds()[1])
            points = replace(points, bin_lower=bin_lower[None], bin_upper=bin_upper[None])
            points = self.means.met_by(points, job)
        parts = [points]
        if by_component:
            parts = split_by_component(points, self._responsibilities(job, values))
        if response.whole and self.means is not None:
            return [part.on_whole_numbers() for part in parts]
        return [part.sorted() for part in parts]

    def _responsibilities(self, job: Job, values: np.ndarray) -> np.ndarray:
        """Each component's probability given each value, as [draw, group, component, cell]."""
        law = job.fitted.spec.law
        pattern = job.fitted.design.pattern[self.answers.row[job.batch.cells]]
        is_zero = law.is_zero(values, values)
        position = np.where(is_zero, 0.0, law.latent.axis.forward(values))
        shares, latent = law.split(job.fitted.eta(pattern, job.draws))
        probability = responsibilities(law, shares, latent, position, position)
        return (probability * ~is_zero[..., None]).swapaxes(-1, -2)
