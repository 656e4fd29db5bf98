"""Respondents merged where they are alike, and turned into the blends of their groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.pieces import Counts, Pieces, Points, Sliced, Whole
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.simulation import positions, responsibilities

# What is known of a value. Closed ranges stand apart from open ones as they need fewer atoms.
NOTHING, CLOSED, OPEN, EXACT, DRAWN = _KINDS = range(5)


@dataclass(frozen=True)
class Cells:
    """Distinct combinations of group, predictors and answer, sorted by group and then by kind.

    Attributes:
        share: Each cell's share of its group.
        sizes: How many cells there are, as [group, kind].
        drawn: Plausible values of hidden counts, as [draw, count].
        column: Each cell's place in `drawn`, if it is of that kind.
    """

    group: np.ndarray
    pattern: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    share: np.ndarray
    sizes: np.ndarray
    column: np.ndarray
    drawn: np.ndarray | None = None

    @classmethod
    def of(cls, law: Law, answers: Answers, group: np.ndarray, pattern: np.ndarray) -> "Cells":
        """`group` and `pattern` have one value for each row of the data."""
        lower, upper, groups = answers.lower, answers.upper, group.max() + 1
        group, pattern = group[answers.row], pattern[answers.row]
        keys = [group, pattern, lower, upper]
        hidden = hidden_counts(law, answers)
        column = np.where(hidden, hidden.cumsum() - 1, -1)
        number, first = distinct_rows([*keys, *([column] if hidden.any() else [])], len(answers))
        mass = np.bincount(number, answers.mass)
        first, mass = first[mass > 0], mass[mass > 0]
        group, pattern, lower, upper, column = (x[first] for x in (*keys, column))
        cases = [
            column >= 0,
            lower == upper,
            np.isinf(lower) & np.isinf(upper),
            np.isinf(upper - lower),
        ]
        kind = np.select(cases, [DRAWN, EXACT, NOTHING, OPEN], CLOSED)
        share, key = mass / np.bincount(group, mass)[group], group * len(_KINDS) + kind
        sizes = np.bincount(key, minlength=groups * len(_KINDS)).reshape(groups, -1)
        order = np.argsort(key, kind="stable")
        group, pattern, lower, upper, share, column = (
            x[order] for x in (group, pattern, lower, upper, share, column)
        )
        return cls(group, pattern, lower, upper, share, sizes, column)

    def batches(self, most_cells: int, most_groups: int) -> Iterator["Batch"]:
        """Groups that have as many cells of each kind are worked on together."""
        starts = (self.sizes.cumsum() - self.sizes.ravel()).reshape(self.sizes.shape)
        number, first = distinct_rows(self.sizes.T, len(self.sizes))
        alike = np.split(np.argsort(number, kind="stable"), np.bincount(number).cumsum()[:-1])
        for sizes, groups in zip(self.sizes[first], alike, strict=True):
            if not sizes.any():
                continue
            step = max(1, min(most_cells // sizes.sum(), most_groups))
            for some in np.split(groups, range(step, len(groups), step)):
                places = {k: starts[some, k, None] + np.arange(n) for k, n in enumerate(sizes) if n}
                yield Batch(self, some, places)


@dataclass(frozen=True)
class Batch:
    """Some groups. `places` holds their cells of each kind, as [group, cell]."""

    cells: Cells
    groups: np.ndarray
    places: dict[int, np.ndarray]

    @property
    def width(self) -> int:
        return sum(place.size for place in self.places.values())

    def blocks(self, fitted: Fitted, draws: slice) -> list[Pieces]:
        cells, law, blocks = self.cells, fitted.spec.law, list[Pieces]()
        count = len(range(fitted.size)[draws])
        for kind, place in self.places.items():
            share = np.broadcast_to(cells.share[place], (count, *place.shape))
            lower, upper = cells.lower[place], cells.upper[place]
            if kind == EXACT and law.components == 1:
                blocks.append(Points(share, -1, law.latent.axis, lower[None]))
            elif kind == DRAWN:
                assert cells.drawn is not None
                values = cells.drawn[draws].take(cells.column[place], axis=1)
                blocks.append(Points(share, -1, law.latent.axis, values))
            else:
                eta = fitted.eta(cells.pattern[place].ravel(), draws).reshape(*share.shape, -1)
                blocks += _latent_blocks(law, eta, share, lower, upper, kind)
        return blocks


def hidden_counts(law: Law, answers: Answers) -> np.ndarray:
    """The counts of which something is known, but not everything."""
    return (answers.lower < answers.upper) & np.isfinite(answers.lower) & law.latent.is_count


def _latent_blocks(
    law: Law,
    eta: np.ndarray,
    weight: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    kind: int,
) -> Iterator[Pieces]:
    (shares, parts), axis = law.split(eta), law.latent.axis
    if law.has_zero and kind in (NOTHING, EXACT):
        zeros = weight * (law.zero_share(eta) if kind == NOTHING else lower == 0)
        yield Points(zeros.sum(axis=-1, keepdims=True), -1, axis, np.zeros((1, 1, 1)))
        weight = weight - zeros
    is_whole, bounds = kind == NOTHING and not law.support, positions(law, lower, upper)
    if not is_whole:
        shares = responsibilities(law, shares, parts, *bounds)
    for c in range(law.components):
        own, part = weight * shares[..., c], parts.map(itemgetter((..., c)))
        if kind == EXACT:
            yield Points(own, c, axis, lower[None])
        elif law.latent.is_count:
            yield Counts(own, c, part, np.exp(eta[..., 0]))
        else:
            yield Whole(own, c, part) if is_whole else Sliced(own, c, part, *bounds)
