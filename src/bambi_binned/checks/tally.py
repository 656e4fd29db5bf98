"""Observed counts beside counts replicated from a model, by group and category."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from bambi_binned.checks.allocation import DECILES, class_shares, decile_shares
from bambi_binned.checks.categories import Categories
from bambi_binned.checks.replication import replicate
from bambi_binned.checks.respondents import Respondents
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.likelihood.distinct import distinct_rows

PIT_LABELS = tuple(f"PIT {low:.1f}-{high:.1f}" for low, high in pairwise(DECILES))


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
        doubt: The posterior variance of `predicted` less that of `seen`, summed over respondents.
    """

    respondents: Respondents
    categories: Categories | None
    observed: np.ndarray
    mean: np.ndarray
    replicated: np.ndarray
    shift: np.ndarray
    predicted: np.ndarray
    seen: np.ndarray
    doubt: np.ndarray

    @property
    def labels(self) -> tuple[str, ...]:
        return self.categories.labels if self.categories else PIT_LABELS

    @property
    def groups(self) -> np.ndarray:
        return self.respondents.group[self.respondents.starts()]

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
        names = "observed", "mean", "replicated", "shift", "doubt"
        sums = {name: getattr(self, name).sum(axis=-2, keepdims=True) for name in names}
        respondents = replace(self.respondents, group=np.zeros_like(self.respondents.group))
        return replace(self, respondents=respondents, **sums)


def tally(
    fitted: Fitted,
    respondents: Respondents,
    categories: Categories | None,
    rng: np.random.Generator,
) -> Tally:
    """In these categories, or without any in deciles of the probability integral transform."""
    if categories is None:
        return _tally_deciles(fitted, respondents, rng)
    return _tally_categories(fitted, respondents, categories, rng)


def _tally_categories(
    fitted: Fitted, respondents: Respondents, categories: Categories, rng: np.random.Generator
) -> Tally:
    law = fitted.spec.law
    alike = respondents.by_pattern()
    lower = np.array(categories.lower)
    upper = np.array(categories.upper)
    mean, replicated, average, square = replicate(fitted, alike, lower, upper, rng)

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
        doubt=alike.sum((square - average**2) * alike.total[:, None]),
    )
    if not straddles.any():
        return result
    return _share_out(result, fitted, straddles, partial(class_shares, law, categories), rng)


def _tally_deciles(fitted: Fitted, respondents: Respondents, rng: np.random.Generator) -> Tally:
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
        doubt=nobody,
    )
    everyone = np.ones(len(respondents), dtype=bool)
    return _share_out(result, fitted, everyone, partial(decile_shares, fitted.spec.law), rng)


def _share_out(
    result: Tally,
    fitted: Fitted,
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
    doubt = result.doubt.copy()
    seen[which] = average / average.sum(axis=1, keepdims=True)
    observed[groups] += respondents.sum(respondents.draw(seen[which], rng))
    doubt[groups] -= respondents.sum((square - average**2) * respondents.total[:, None])
    shift -= shift.mean(axis=0)
    return replace(result, observed=observed, shift=shift, seen=seen, doubt=doubt)
