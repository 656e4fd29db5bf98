"""Observed counts beside counts replicated from a model, by group and category."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bambi_binned.checks.categories import Categories
from bambi_binned.checks.discrepancy import Residuals, trace
from bambi_binned.checks.pit import DECILES, class_shares, decile_shares, pit_average
from bambi_binned.checks.respondents import Resampling, Respondents
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.threads import in_threads
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.native import Flags, Integers, RealCube, RealMatrix, Reals, Record, entry
from bambi_binned.spec.budgets import blocks

PIT_LABELS = tuple(f"PIT {low:.1f}-{high:.1f}" for low, high in pairwise(DECILES))

_PADDING = 0.5
"""Added to each expected count, so that one respondent in a rare bin cannot decide the test."""

_DRAWS_AT_ONCE = 16


@dataclass(frozen=True)
class Tally:
    """Arrays are [group, category], after the draw where they have one.

    Attributes:
        categories: None for the deciles of the probability integral transform.
        observed: An answer that names no one category is placed at random, by its posterior.
        mean: For each draw, the counts that its parameters expect.
        replicated: For each draw, the counts of a new survey.
        shift: For each draw, how far it would move the observed counts. It is zero unless some
            answers were shared out.
        predicted: The posterior mean of each respondent's chances, as [cell, category].
        seen: The same given their answer.
        uncertainty: The posterior variance of `predicted` less that of `seen`, for each group.
    """

    respondents: Respondents
    categories: Categories | None
    observed: np.ndarray
    mean: np.ndarray
    replicated: np.ndarray
    shift: np.ndarray
    predicted: np.ndarray
    seen: np.ndarray
    uncertainty: np.ndarray

    @property
    def labels(self) -> tuple[str, ...]:
        return self.categories.labels if self.categories else PIT_LABELS

    @property
    def groups(self) -> np.ndarray:
        return self.respondents.group[self.respondents.starts()]

    @property
    def place(self) -> np.ndarray:
        """Each cell's place among the groups."""
        return np.searchsorted(self.groups, self.respondents.group)

    @property
    def total(self) -> np.ndarray:
        """Each group's sum of weights, as [group, 1]."""
        return self.respondents.sum(self.respondents.total)[:, None]

    @property
    def residual(self) -> np.ndarray:
        """Observed less expected counts, with nobody placed at random."""
        return self.respondents.sum((self.seen - self.predicted) * self.respondents.total[:, None])

    def pooled(self) -> "Tally":
        """All the groups as one."""
        names = "observed", "mean", "replicated", "shift", "uncertainty"
        sums = {name: getattr(self, name).sum(axis=-2, keepdims=True) for name in names}
        respondents = replace(self.respondents, group=np.zeros_like(self.respondents.group))
        return replace(self, respondents=respondents, **sums)

    def residuals(self, resampling: Resampling, bias: np.ndarray | float) -> Residuals:
        """What Pearson's test needs. `bias` is the most by which `residual` may be off."""
        cells = self.respondents
        expected = self.mean.mean(axis=0)
        weight = cells.sum(cells.squares) / self.total[:, 0]
        precision = 1 / (weight[:, None] * (expected + _PADDING * weight[:, None]))
        root = np.sqrt(precision)
        covariance = self._covariance() * root[:, :, None] * root[:, None, :]
        errors = resampling.errors(cells, self.place, self.seen - self.predicted)
        return Residuals(
            observed=root * self.residual,
            moved=root * (self.mean - self.shift - expected),
            covariance=covariance,
            weight=weight,
            mean=weight * (trace(covariance) - (precision * self.uncertainty).sum(axis=1)),
            variance=2 * weight**2 * trace(covariance @ covariance) + self._excess(precision),
            bias=root * bias,
            errors=None if errors is None else root * errors,
            leverage=resampling.leverage(cells, self.place),
            likelihood_weight=resampling.likelihood_weight(cells, self.place),
        )

    def widened(self, resampling: Resampling) -> "Tally":
        """With replicated counts that vary at least as much as the sampling design makes them."""
        errors = resampling.errors(self.respondents, self.place, self.seen - self.predicted)
        if errors is None:
            return self
        noise = self.replicated - self.mean
        independent = noise.var(axis=0)
        effect = errors.var(axis=0) / np.where(independent > 0, independent, np.inf)
        return replace(self, replicated=self.mean + noise * np.sqrt(np.maximum(effect, 1.0)))

    def _covariance(self) -> np.ndarray:
        """Of each group's residuals if respondents are independent.

        An answer that is shared out among categories varies less than one that names a category.
        """
        seen = self.seen
        predicted = self.predicted
        covariance = np.empty((*self.observed.shape, len(self.labels)))
        for k in range(len(self.labels)):
            products = seen * seen[:, [k]] - predicted * predicted[:, [k]]
            products[:, k] += predicted[:, k] - seen[:, k]
            covariance[:, k] = self.respondents.sum(products * self.respondents.total[:, None])
        return covariance

    def _excess(self, precision: np.ndarray) -> np.ndarray:
        """What small counts add to the variance of each group's Σ precision · residual²."""
        cells = self.respondents
        chance = self.predicted
        precision = precision[self.place]
        # One respondent's term, but for a constant, in each category that they may choose.
        term = precision * (1 - 2 * chance)
        variance = (chance * term**2).sum(axis=1) - (chance * term).sum(axis=1) ** 2
        weighted = precision * chance**2
        if_normal = 2 * ((weighted * term).sum(axis=1) + weighted.sum(axis=1) ** 2)
        # An answer that is spread over the categories adds less.
        spread = (1 - (self.seen**2).sum(axis=1)) / np.maximum(1 - (chance**2).sum(axis=1), 1e-12)
        excess = (variance - if_normal) * (1 - spread.clip(0, 1)) ** 2
        return cells.sum(excess * cells.squares**3 / cells.total**2)


def tally(
    fitted: Fit,
    respondents: Respondents,
    categories: Categories | None,
    rng: np.random.Generator,
) -> Tally:
    """In these categories, or without any in deciles of the probability integral transform."""
    if categories is None:
        return _tally_deciles(fitted, respondents, rng)
    return _tally_categories(fitted, respondents, categories, rng)


def unpooled_bias(fitted: Fit, counted: Tally) -> np.ndarray:
    """The most by which unpooled coefficients can put the residuals of the fitted rows off.

    Their estimates are spread more widely than the truth by their sampling error, and the
    posterior adds that spread again. So the bias is twice what the posterior's spread does.
    """
    unpooled = 0.0
    pooled = 0.0
    for term in fitted.design.terms:
        draws = fitted.draws[term.name]
        if term.is_added:
            continue
        if term.kind == "common":
            unpooled += draws[0].size
        elif term.kind == "group":
            pooled += ((draws.mean(axis=0) ** 2) / (draws**2).mean(axis=(0, 1))).sum()
    if not unpooled:
        return np.zeros(counted.observed.shape)
    means = {name: x.mean(axis=0, keepdims=True) for name, x in fitted.draws.items()}
    one = {name: labels[:1] for name, labels in fitted.samples.items()}
    at_mean = replace(fitted, draws=means, samples=one)
    unspread = tally(at_mean, counted.respondents, counted.categories, np.random.default_rng(0))
    return 2 * unpooled / (unpooled + pooled) * (counted.residual - unspread.residual)


def _tally_categories(
    fitted: Fit, respondents: Respondents, categories: Categories, rng: np.random.Generator
) -> Tally:
    law = fitted.spec.law
    alike = respondents.by_pattern()
    lower = np.array(categories.lower)
    upper = np.array(categories.upper)
    mean, replicated, average, square = _predict(fitted, alike, lower, upper, rng)

    place = categories.place(respondents)
    straddles = (respondents.upper > upper[place]) & law.latent.is_count
    seen = np.eye(len(lower))[place] * ~straddles[:, None]
    result = Tally(
        respondents,
        categories,
        observed=respondents.sum(seen * respondents.total[:, None]),
        mean=mean,
        replicated=replicated,
        shift=np.zeros((1, *mean.shape[1:])),
        predicted=average[distinct_rows(respondents.circumstances, len(respondents))[0]],
        seen=seen,
        uncertainty=alike.sum((square - average**2) * alike.total[:, None]),
    )
    if not straddles.any():
        return result
    return _share_out(result, fitted, straddles, partial(class_shares, law, categories), rng)


def _tally_deciles(fitted: Fit, respondents: Respondents, rng: np.random.Generator) -> Tally:
    """The randomised probability integral transform is uniform under a right model."""
    groups = respondents.by_group()
    even = np.broadcast_to(np.diff(DECILES), (fitted.size, len(groups), len(PIT_LABELS)))
    nobody = np.zeros(even.shape[1:])
    result = Tally(
        respondents,
        categories=None,
        observed=nobody,
        mean=even * groups.total[:, None],
        replicated=groups.draw(even, rng),
        shift=nobody[None],
        predicted=np.broadcast_to(np.diff(DECILES), (len(respondents), len(PIT_LABELS))),
        seen=np.zeros((len(respondents), len(PIT_LABELS))),
        uncertainty=nobody,
    )
    everyone = np.ones(len(respondents), dtype=bool)
    shares = partial(pit_average, fitted.spec.law, decile_shares)
    return _share_out(result, fitted, everyone, shares, rng)


def _share_out(
    result: Tally,
    fitted: Fit,
    which: np.ndarray,
    shares_of: Callable[[Respondents, np.ndarray, np.ndarray | None], np.ndarray],
    rng: np.random.Generator,
) -> Tally:
    """Add these sets of respondents to the observed counts, as the posterior would place them."""
    respondents = result.respondents.take(which)
    groups = np.searchsorted(result.groups, respondents.group[respondents.starts()])
    shift = np.zeros(result.mean.shape)
    average, square = np.zeros((2, len(respondents), len(result.labels)))
    for chunk in fitted.chunks(average.size * respondents.longest_run):
        shares = shares_of(
            respondents, fitted.eta(respondents.pattern, chunk), fitted.log_slopes(chunk)
        )
        shift[chunk, groups] = respondents.sum(shares * respondents.total[:, None], axis=1)
        average += shares.sum(axis=0) / fitted.size
        square += np.einsum("dsc,dsc->sc", shares, shares) / fitted.size
    observed = result.observed.copy()
    seen = result.seen.copy()
    uncertainty = result.uncertainty.copy()
    seen[which] = average / average.sum(axis=1, keepdims=True)
    observed[groups] += respondents.sum(respondents.draw(seen[which], rng))
    uncertainty[groups] -= respondents.sum((square - average**2) * respondents.total[:, None])
    shift -= shift.mean(axis=0)
    return replace(result, observed=observed, shift=shift, seen=seen, uncertainty=uncertainty)


class _Predicted(NamedTuple):
    """Weighted counts as [draw, group, category], and chances as [cell, category].

    Attributes:
        average: The mean of a cell's chances over the draws, and `square` that of their squares.
    """

    expected: np.ndarray
    replicated: np.ndarray
    average: np.ndarray
    square: np.ndarray


def _predict(
    fitted: Fit,
    cells: Respondents,
    lower: np.ndarray,
    upper: np.ndarray,
    rng: np.random.Generator,
) -> _Predicted:
    """What each draw expects in the categories with these bounds, and a new survey under it."""
    runs = blocks(len(cells), _DRAWS_AT_ONCE * len(lower))
    streams = rng.spawn(len(runs))
    parts: dict[int, _Predicted] = {}

    def predict_run(number: int) -> None:
        parts[number] = _predict_run(
            fitted, cells.take(runs[number]), lower, upper, streams[number]
        )

    in_threads(predict_run, range(len(runs)))
    starts = cells.starts()
    expected, replicated = np.zeros((2, fitted.size, len(starts), len(lower)))
    average, square = np.empty((2, len(cells), len(lower)))
    for number, run in enumerate(runs):
        part = parts.pop(number)
        first = np.searchsorted(starts, run.start, side="right") - 1
        groups = slice(first, first + part.expected.shape[1])
        expected[:, groups] += part.expected
        replicated[:, groups] += part.replicated
        average[run] = part.average
        square[run] = part.square
    return _Predicted(expected, replicated, average, square)


def _predict_run(
    fitted: Fit,
    cells: Respondents,
    lower: np.ndarray,
    upper: np.ndarray,
    rng: np.random.Generator,
) -> _Predicted:
    group = np.unique(cells.group, return_inverse=True)[1]
    expected, replicated = np.zeros((2, fitted.size, group[-1] + 1, len(lower)))
    average, square = np.zeros((2, len(cells), len(lower)))
    own, first = distinct_rows([cells.pattern, *cells.limits.values()], len(cells))
    distinct = cells.take(first)
    is_alone = cells.total**2 <= cells.squares * (1 + 1e-9)
    others = cells.take(~is_alone)
    their_groups = np.unique(group[~is_alone])

    for draws in blocks(fitted.size, len(cells) * len(lower)):
        eta = fitted.eta(distinct.pattern, draws)
        slopes = fitted.log_slopes(draws)
        chances = bin_probabilities(fitted.spec.law, lower, upper, eta, slopes, **distinct.limits)
        work = _Sums(
            chances=np.ascontiguousarray(chances),
            own=own,
            group=group,
            weight=cells.total,
            is_alone=is_alone,
            uniform=rng.random((len(eta), len(cells))),
            expected=expected[draws],
            replicated=replicated[draws],
            average=average,
            square=square,
        )
        _add_up(work)
        if len(others):
            counts = others.draw(work.chances[:, own[~is_alone]], rng)
            replicated[draws, their_groups] += others.sum(counts, axis=1)
    return _Predicted(expected, replicated, average / fitted.size, square / fitted.size)


class _Sums(Record):
    """A cell's chances are `chances[draw, own[cell]]`. It is alone if it holds one respondent."""

    chances: RealCube
    own: Integers
    group: Integers
    weight: Reals
    is_alone: Flags
    uniform: RealMatrix
    expected: RealCube
    replicated: RealCube
    average: RealMatrix
    square: RealMatrix


@entry
def _add_up(work: _Sums) -> None:
    """Make the chances add up to 1, add them to the sums, and let each lone respondent answer."""
    draws, _, categories = work.chances.shape
    for draw in range(draws):
        for cell in range(len(work.own)):
            chances = work.chances[draw, work.own[cell]]
            expected = work.expected[draw, work.group[cell]]
            weight = work.weight[cell]
            uniform = work.uniform[draw, cell]
            total = 0.0
            for category in range(categories):
                total += chances[category]
            inverse = 1 / total
            so_far = 0.0
            answer = 0
            for category in range(categories):
                chance = chances[category] * inverse
                chances[category] = chance
                expected[category] += weight * chance
                work.average[cell, category] += chance
                work.square[cell, category] += chance * chance
                so_far += chance
                answer += so_far <= uniform
            if work.is_alone[cell]:
                work.replicated[draw, work.group[cell], min(answer, categories - 1)] += weight
