"""How each group's bin shares depart from those that the learned shape gives it.

Real groups differ in spread and shape, and not only in location. So a group's true shares are taken
to be Dirichlet around the model's, with one concentration that all the groups' residuals inform,
and are updated by the group's own answers. A small group keeps the model's shares; a large one that
clearly differs gets its own.
"""

from dataclasses import dataclass

import numpy as np

from bambi_binned.estimates.cells import Cells
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.grid import Grid
from bambi_binned.estimates.tabulation import mixed_probabilities
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec.budgets import require_room
from bambi_binned.survey.design import Survey

_CONCENTRATIONS = np.geomspace(5, 1e7, 43)
"""Equally likely before the answers are seen. The largest leave no room for departures."""

_PADDING = 0.5
"""Added to each expected count, so that one person in a rare bin cannot decide the fit."""


@dataclass(frozen=True)
class Departures:
    """Bins lie between `cuts` on the family's axis, and the last is the point mass at zero.

    Attributes:
        ratio: A group's share of a bin over the model's, as [draw, group, bin]. The last group
            stands for any that the model has not seen, and has no departure.
        group: For each group that is described, its place in `ratio`.
    """

    cuts: np.ndarray
    ratio: np.ndarray
    group: np.ndarray

    @classmethod
    def learn(
        cls, fitted: Fitted, row_group: np.ndarray, described: np.ndarray, rng: np.random.Generator
    ) -> "Departures":
        """From the model's own rows, each in its `row_group`."""
        law = fitted.spec.law
        answers = fitted.spec.answers
        groups = row_group.max() + 2
        cuts = np.unique([*law.latent.axis.forward(np.array(law.bounds())), *law.knots])
        what = f"The shapes of {groups - 1:,} groups"
        require_room(3 * fitted.size * groups * len(cuts), what, "Ask for fewer `draws`.")
        group = np.where(answers.answered, row_group[answers.row], -1)

        expected = _expected_shares(fitted, group, groups, cuts)
        observed, middle_bin = _observed_shares(fitted, group, cuts, expected.mean(axis=0))
        size = Survey(answers).effective_sizes(group, middle_bin, groups)[:, None]
        concentration, fitted_part = _draw_concentration(expected, observed, size, rng)

        prior_size = concentration[:, None, None]
        # The model's own uncertainty came from the same answers, and must not be averaged away.
        inflation = 1 + fitted_part * prior_size / (prior_size + size)
        shares = rng.standard_gamma((prior_size * expected + size * observed) / inflation)
        shares /= np.maximum(shares.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
        # A hundredth of a person keeps the ratio of two vanishing shares at 1.
        floor = 0.01 / (prior_size + size)
        return cls(cuts, (shares + floor) / (expected + floor), described)

    def smooth_ratio(self, grid: Grid, groups: np.ndarray, draws: slice) -> np.ndarray:
        """The ratio carried gradually from bin to bin, as [draw, group, segment]."""
        bounds = self.cuts.copy()
        if np.isinf(bounds[0]):
            bounds[0] = bounds[1] - (bounds[-2] - bounds[1]) / 3
        if np.isinf(bounds[-1]):
            bounds[-1] = bounds[-2] + (bounds[-2] - bounds[1]) / 3
        middles = (bounds[:-1] + bounds[1:]) / 2
        spread = [np.interp(grid.centres, middles, own) for own in np.eye(len(middles))]
        # Beyond a factor of 3, a ratio says more about one bin than about its neighbours.
        return np.clip(self.ratio[draws][:, self.group[groups], :-1], 1 / 3, 3) @ spread

    def apply(
        self, grid: Grid, groups: np.ndarray, draws: slice, mass: np.ndarray, zero: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The model's mass[draw, group, segment] and zero[draw, group], after the departures."""
        ratio = self.ratio[draws][:, self.group[groups]]
        starts = np.searchsorted(grid.centres, self.cuts)
        wanted = np.add.reduceat(mass, starts[:-1], axis=-1) * ratio[..., :-1]
        zero = zero * ratio[..., -1]
        total = wanted.sum(axis=-1) + zero

        mass = mass * self.smooth_ratio(grid, groups, draws)
        smoothed = np.add.reduceat(mass, starts[:-1], axis=-1) * total[..., None]
        mass *= np.where(smoothed > 0, wanted / smoothed, 0.0).repeat(np.diff(starts), axis=-1)
        return mass, zero / total


def _expected_shares(
    fitted: Fitted, group: np.ndarray, groups: int, cuts: np.ndarray
) -> np.ndarray:
    """The model's shares among those of each group who answered, as [draw, group, bin]."""
    answers = fitted.spec.answers.take(group >= 0)
    pattern = fitted.design.pattern[answers.row]
    cells = Cells.of(answers, group[group >= 0], [pattern])
    shares = np.zeros((fitted.size, groups, len(cuts)))
    for batch in cells.batches(most_cells=20_000, most_groups=groups):
        weight = cells.mass[batch.cells] / cells.mass[batch.cells].sum(axis=-1, keepdims=True)
        for draws in fitted.chunks(batch.cells.size):
            eta = fitted.eta(pattern[cells.first[batch.cells]], draws)
            zero = weight * fitted.spec.law.zero_share(eta)
            others = mixed_probabilities(fitted, eta, weight - zero, draws, cuts)
            shares[draws, batch.groups, :-1] = others[:, :, 0]
            shares[draws, batch.groups, -1] = zero.sum(axis=-1)
    return shares


def _observed_shares(
    fitted: Fitted, group: np.ndarray, cuts: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The answers' shares as [group, bin], and the bin that holds the middle of each entry.

    An answer that spans several bins is shared among them as the model expects.
    """
    answers = fitted.spec.answers
    cells = Cells.of(answers, group, [answers.lower, answers.upper])
    covered = _coverage(fitted, answers.take(cells.first), cuts)
    parts = covered * np.maximum(expected[cells.group], 1e-100)
    parts /= parts.sum(axis=-1, keepdims=True)
    counts = np.zeros(expected.shape)
    is_answer = cells.group >= 0
    np.add.at(counts, cells.group[is_answer], (parts * cells.mass[:, None])[is_answer])
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), np.finfo(float).tiny)
    # The point mass comes last here, and lowest in order of value.
    middle_bin = (np.count_nonzero(parts.cumsum(axis=-1) < 0.5, axis=-1) + 1) % len(cuts)
    return shares, np.where(group >= 0, middle_bin[cells.of_entry], -1)


def _coverage(fitted: Fitted, answers: Answers, cuts: np.ndarray) -> np.ndarray:
    """The part of each bin that each answer covers. An exact value covers the bin that holds it."""
    law = fitted.spec.law
    span = law.knots[-1] - law.knots[0]
    bounds = np.clip(cuts, law.knots[0] - span, law.knots[-1] + span)
    lower = np.clip(law.latent.axis.forward(answers.lower), bounds[0], bounds[-1])[:, None]
    upper = np.clip(law.latent.axis.forward(answers.upper), bounds[0], bounds[-1])[:, None]
    covered = np.diff(np.clip(bounds, lower, upper)) / np.diff(bounds)
    holds_it = np.searchsorted(bounds[1:-1], lower, side="right") == np.arange(len(bounds) - 1)
    covered = np.where(lower == upper, holds_it, covered)
    is_zero = law.is_zero(answers.lower, answers.upper)[:, None]
    return np.column_stack([covered * ~is_zero, is_zero])


def _draw_concentration(
    expected: np.ndarray, observed: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A concentration for each draw, and the part of each group's freedom that the fit used up.

    A group's Pearson statistic is a chi-square, times 1 + (size - 1) / (1 + concentration).
    """
    mean = expected.mean(axis=0)
    precision = size**2 / (size * mean + _PADDING)
    pearson = (precision * (observed - mean) ** 2).sum(axis=-1)
    freedom = (size * mean * (1 - mean) / (size * mean + _PADDING)).sum(axis=-1)
    used = np.minimum((precision * expected.var(axis=0)).sum(axis=-1), freedom)
    left = np.maximum(freedom - used, 0.05 * freedom)

    dispersion = 1 + np.maximum(size.T - 1, 0) / (1 + _CONCENTRATIONS[:, None])
    log_likelihood = -(left * np.log(dispersion) + pearson / dispersion).sum(axis=-1) / 2
    probability = np.exp(log_likelihood - log_likelihood.max())
    concentration = rng.choice(_CONCENTRATIONS, len(expected), p=probability / probability.sum())
    return concentration, (used / np.maximum(freedom, np.finfo(float).tiny))[:, None]
