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

PIT_LABELS = tuple(f"PIT {low:.1f}-{high:.1f}" for low, high in pairwise(DECILES))


@dataclass(frozen=True)
class Tally:
    """Arrays are [group, category], after the draw where they have one.

    Attributes:
        groups: The groups' numbers.
        mean: For each draw, the counts that its parameters expect.
        replicated: For each draw, the counts of a new survey.
        shift: For each draw, how far it would move the observed counts. It is zero unless some
            answers were shared out at random.
        scatter: The part of the variance of `shift` that this sharing out has in it already.
        total: Each group's sum of weights, as [group, 1].
        squares: Its sum of squared weights.
    """

    groups: np.ndarray
    labels: tuple[str, ...]
    observed: np.ndarray
    mean: np.ndarray
    replicated: np.ndarray
    shift: np.ndarray
    scatter: np.ndarray
    total: np.ndarray
    squares: np.ndarray

    def pooled(self) -> "Tally":
        """All the groups as one."""
        names = "observed", "mean", "replicated", "shift", "scatter", "total", "squares"
        sums = {name: getattr(self, name).sum(axis=-2, keepdims=True) for name in names}
        return replace(self, groups=self.groups[:1], **sums)


def tally_categories(
    fitted: Fitted, people: People, categories: Categories, rng: np.random.Generator
) -> Tally:
    law, alike = fitted.spec.law, people.by_pattern()
    lower, upper = np.array(categories.lower), np.array(categories.upper)
    mean, replicated = np.empty((2, fitted.size, len(alike.starts()), len(lower)))
    patterns, own = np.unique(alike.pattern, return_inverse=True)
    for chunk in fitted.chunks(len(alike) * len(lower)):
        shares = law.probabilities(lower, upper, fitted.eta(patterns, chunk))
        shares = (shares / shares.sum(axis=-1, keepdims=True))[:, own]
        mean[chunk] = alike.sum(shares * alike.total[:, None], axis=1)
        replicated[chunk] = alike.sum(alike.draw(shares, rng), axis=1)

    tally, place = (
        _unobserved(people, categories.labels, mean, replicated),
        categories.place(people),
    )
    straddles = (people.upper > upper[place]) & law.latent.is_count
    clear = people.take(~straddles)
    cell = np.searchsorted(tally.groups, clear.group), place[~straddles]
    np.add.at(tally.observed, cell, clear.total)
    if not straddles.any():
        return tally
    return _share_out(
        tally, fitted, people.take(straddles), partial(class_shares, law, categories), rng
    )


def tally_deciles(fitted: Fitted, people: People, rng: np.random.Generator) -> Tally:
    """The randomised probability integral transform, which is uniform under a right model."""
    groups = replace(people, pattern=people.group).by_pattern()
    even = np.broadcast_to(np.diff(DECILES), (fitted.size, len(groups), len(PIT_LABELS)))
    tally = _unobserved(people, PIT_LABELS, even * groups.total[:, None], groups.draw(even, rng))
    return _share_out(tally, fitted, people, partial(decile_shares, fitted.spec.law), rng)


def _unobserved(
    people: People, labels: tuple[str, ...], mean: np.ndarray, replicated: np.ndarray
) -> Tally:
    observed, scatter = np.zeros((2, *mean.shape[1:]))
    groups, shift = people.group[people.starts()], np.zeros((1, *observed.shape))
    sizes = people.sum(people.total)[:, None], people.sum(people.squares)[:, None]
    return Tally(groups, labels, observed, mean, replicated, shift, scatter, *sizes)


def _share_out(
    tally: Tally,
    fitted: Fitted,
    people: People,
    shares_of: Callable[[People, np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> Tally:
    """Add these people to the observed counts, each as a draw of their own would place them."""
    groups = np.searchsorted(tally.groups, people.group[people.starts()])
    shift, (observed, scatter) = np.zeros_like(tally.mean), np.zeros((2, *tally.observed.shape))
    average, square = np.zeros((2, len(people), len(tally.labels)))
    for chunk in fitted.chunks(average.size * max(1, fitted.spec.law.base)):
        shares = shares_of(people, fitted.eta(people.pattern, chunk))
        shift[chunk, groups] = people.sum(shares * people.total[:, None], axis=1)
        average += shares.sum(axis=0) / fitted.size
        square += np.einsum("dsc,dsc->sc", shares, shares) / fitted.size
    scatter[groups] = people.sum((square - average**2) * people.squares[:, None])
    observed[groups] = people.sum(people.draw(average / average.sum(axis=1, keepdims=True), rng))
    shift -= shift.mean(axis=0)
    return replace(tally, observed=tally.observed + observed, shift=shift, scatter=scatter)
