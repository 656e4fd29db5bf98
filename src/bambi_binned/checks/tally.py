"""Observed counts beside counts replicated from a model, by group and category."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from bambi_binned.checks.allocation import DECILES, class_shares, decile_shares
from bambi_binned.checks.categories import Categories
from bambi_binned.checks.people import People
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
        predicted: The posterior mean of each person's chances, as [set of people, category].
        seen: The same given their answer.
        doubt: The posterior variance of `predicted` less that of `seen`, summed over people.
    """

    people: People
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
        return self.people.group[self.people.starts()]

    @property
    def total(self) -> np.ndarray:
        """Each group's sum of weights, as [group, 1]."""
        return self.people.sum(self.people.total)[:, None]

    @property
    def residual(self) -> np.ndarray:
        """Observed less expected counts, with nobody placed at random."""
        return self.people.sum((self.seen - self.predicted) * self.people.total[:, None])

    def pooled(self) -> "Tally":
        """All the groups as one."""
        names = "observed", "mean", "replicated", "shift", "doubt"
        sums = {name: getattr(self, name).sum(axis=-2, keepdims=True) for name in names}
        people = replace(self.people, group=np.zeros_like(self.people.group))
        return replace(self, people=people, **sums)


def tally(
    fitted: Fitted, people: People, categories: Categories | None, rng: np.random.Generator
) -> Tally:
    """In these categories, or without any in deciles of the probability integral transform."""
    if categories is None:
        return _tally_deciles(fitted, people, rng)
    return _tally_categories(fitted, people, categories, rng)


def _tally_categories(
    fitted: Fitted, people: People, categories: Categories, rng: np.random.Generator
) -> Tally:
    law, alike = fitted.spec.law, people.by_pattern()
    lower, upper = np.array(categories.lower), np.array(categories.upper)
    mean, replicated = np.empty((2, fitted.size, len(alike.starts()), len(lower)))
    average, square = np.zeros((2, len(alike), len(lower)))
    own, first = distinct_rows([alike.pattern, *alike.limits.values()], len(alike))
    distinct = alike.take(first)
    for chunk in fitted.chunks(len(alike) * len(lower)):
        eta = fitted.eta(distinct.pattern, chunk)
        shares = law.probabilities(lower, upper, eta, fitted.log_slopes(chunk), **distinct.limits)
        shares = (shares / shares.sum(axis=-1, keepdims=True))[:, own]
        mean[chunk] = alike.sum(shares * alike.total[:, None], axis=1)
        replicated[chunk] = alike.sum(alike.draw(shares, rng), axis=1)
        average += shares.sum(axis=0) / fitted.size
        square += np.einsum("dsc,dsc->sc", shares, shares) / fitted.size

    place = categories.place(people)
    straddles = (people.upper > upper[place]) & law.latent.is_count
    seen = np.eye(len(lower))[place] * ~straddles[:, None]
    result = Tally(
        people,
        categories,
        observed=people.sum(seen * people.total[:, None]),
        mean=mean,
        replicated=replicated,
        shift=np.zeros((1, *mean.shape[1:])),
        predicted=average[distinct_rows(people.circumstances, len(people))[0]],
        seen=seen,
        doubt=alike.sum((square - average**2) * alike.total[:, None]),
    )
    if not straddles.any():
        return result
    return _share_out(result, fitted, straddles, partial(class_shares, law, categories), rng)


def _tally_deciles(fitted: Fitted, people: People, rng: np.random.Generator) -> Tally:
    """The randomised probability integral transform is uniform under a right model."""
    groups = people.by_group()
    even = np.broadcast_to(np.diff(DECILES), (fitted.size, len(groups), len(PIT_LABELS)))
    nobody = np.zeros(even.shape[1:])
    result = Tally(
        people,
        categories=None,
        observed=nobody,
        mean=even * groups.total[:, None],
        replicated=groups.draw(even, rng),
        shift=nobody[None],
        predicted=np.broadcast_to(np.diff(DECILES), (len(people), len(PIT_LABELS))),
        seen=np.zeros((len(people), len(PIT_LABELS))),
        doubt=nobody,
    )
    everyone = np.ones(len(people), dtype=bool)
    return _share_out(result, fitted, everyone, partial(decile_shares, fitted.spec.law), rng)


def _share_out(
    result: Tally,
    fitted: Fitted,
    which: np.ndarray,
    shares_of: Callable[[People, np.ndarray, np.ndarray | None], np.ndarray],
    rng: np.random.Generator,
) -> Tally:
    """Add these sets of people to the observed counts, as the posterior would place them."""
    people = result.people.take(which)
    groups = np.searchsorted(result.groups, people.group[people.starts()])
    shift = np.zeros(result.mean.shape)
    average, square = np.zeros((2, len(people), len(result.labels)))
    for chunk in fitted.chunks(average.size * people.longest_run):
        shares = shares_of(people, fitted.eta(people.pattern, chunk), fitted.log_slopes(chunk))
        shift[chunk, groups] = people.sum(shares * people.total[:, None], axis=1)
        average += shares.sum(axis=0) / fitted.size
        square += np.einsum("dsc,dsc->sc", shares, shares) / fitted.size
    observed, seen, doubt = result.observed.copy(), result.seen.copy(), result.doubt.copy()
    seen[which] = average / average.sum(axis=1, keepdims=True)
    observed[groups] += people.sum(people.draw(seen[which], rng))
    doubt[groups] -= people.sum((square - average**2) * people.total[:, None])
    shift -= shift.mean(axis=0)
    return replace(result, observed=observed, shift=shift, seen=seen, doubt=doubt)
