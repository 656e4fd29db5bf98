"""Each row's value over its own number, such as an equivalence scale or a price index.

A group is split into *parts* that share a divisor. Their histograms are made as any others are,
and are then divided and added up.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from bambi_binned.estimates.distributions import Batch, Distributions, takes_values
from bambi_binned.estimates.groups import group_rows, matching_rows
from bambi_binned.estimates.histogram import GroupFacts, Histogram
from bambi_binned.estimates.population import Scenarios
from bambi_binned.estimates.respondents import is_truncated, row_values
from bambi_binned.estimates.target import Target
from bambi_binned.latent.axis import IDENTITY
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.columns import numbers, refuse_rows

RANGE = "__range_of_divisors__"

_MOST_PARTS = 32
_NARROWEST_RANGE = 0.08
"""On the log scale. To take these divisors as one loses a variance of 0.0005."""

_MOST_RANGES = 10
_MOST_NODES = 400
_FEWEST_RESPONDENTS = 100


def with_ranges(spec: Spec, target: Target, by: list[Hashable]) -> tuple[Spec, Target]:
    """Add the column `RANGE`, by which rows may depart from the formula.

    Larger households have larger incomes, whether or not the formula says so.
    """
    if spec.law.latent.is_count:
        raise ValueError('`divide_by` is for binned answers. For counts ask for the "rate".')
    if target.known_mean is not None or target.bin_means is not None:
        raise ValueError("`divide_by` cannot go with known_mean or bin_means. Leave out one.")
    name = target.divide_by
    if target.data is not None and not (isinstance(name, Hashable) and name in spec.frame):
        return spec, target
    fitted = divisors_of(spec.frame, target)
    if _follows_from(fitted, spec.frame, [x for x in by if x in spec.frame]):
        return spec, target
    ends = np.unique(fitted)
    if len(ends) > _MOST_RANGES:
        steps = np.linspace(0, 1, _MOST_RANGES + 1)[1:]
        ends = np.quantile(fitted, steps, method="inverted_cdf")

    def ranged(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{RANGE: np.searchsorted(ends[:-1], divisors_of(frame, target))})

    data = ranged(target.data) if isinstance(target.data, pd.DataFrame) else target.data
    return replace(spec, frame=ranged(spec.frame)), replace(target, data=data)


def with_own_bins(
    spec: Spec, target: Target, answers: Answers, group: np.ndarray
) -> Answers | None:
    """The answers, if respondents should stay in their own bins and be resampled there.

    Where the formula lacks the divisor, only they show how it goes with the value in each group.
    Groups with few respondents still rest on the model, as non-answers do.
    """
    frame = spec.frame
    is_plain = target.of == "population" and target.data is None and not spec.response.is_table
    if not is_plain or RANGE not in frame or is_truncated(answers):
        return None
    columns = sorted(spec.formulas.predictor_columns)
    is_known = frame.duplicated(columns).any() if columns else False
    is_known = is_known and _follows_from(divisors_of(frame, target), frame, [*columns])
    own = group[answers.row]
    is_large = (np.bincount(own, answers.frequency * answers.answered) >= _FEWEST_RESPONDENTS)[own]
    if is_known or np.average(is_large, weights=answers.frequency) < 0.5:
        return None
    lower = np.where(is_large, answers.lower, -np.inf)
    answers = replace(answers, lower=lower, upper=np.where(is_large, answers.upper, np.inf))
    return None if takes_values(spec, replace(target, of="sample"), answers) else answers


def divisors_of(frame: pd.DataFrame, target: Target) -> np.ndarray:
    column = row_values(frame, target.divide_by, "divide_by")
    values = numbers(column)
    problem = "cannot divide a value. `divide_by` needs a positive number in every row."
    refuse_rows(column, (values <= 0) | np.isinf(values), problem)
    return values


@dataclass(frozen=True)
class Parts:
    """The rows of one group that share a divisor.

    Attributes:
        of_row: Each row's part, before any scenario.
        group: Each part's group, and `divisor` its number. A scenario makes copies of both.
    """

    of_row: np.ndarray
    group: np.ndarray
    divisor: np.ndarray

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        answers: Answers,
        group: np.ndarray,
        target: Target,
        scenarios: Scenarios | None,
        by_bin: bool,
    ) -> Self:
        """Where divisors are many, those of a narrow range are one, which keeps the mean."""
        divisors = key = divisors_of(frame, target)
        copies = 1 if scenarios is None else len(scenarios.labels)
        if (
            scenarios is not None
            and (own := _moved(frame, divisors, target, scenarios)) is not None
        ):
            groups = group.max() + 1
            return cls(group, np.arange(groups * copies), np.tile(own, groups))
        if len(distinct_rows([group, key], len(key))[1]) > _MOST_PARTS * (group.max() + 1):
            key = np.round(np.log(key) / max(np.ptp(np.log(key)) / _MOST_PARTS, _NARROWEST_RANGE))
        bounds = np.zeros((2, len(frame)))
        if by_bin:
            bounds[:, answers.row] = answers.lower, answers.upper
        part = group_rows(pd.DataFrame(np.column_stack([group, key, *bounds])), [0, 1, 2, 3])[0]
        mass = np.bincount(answers.row, answers.mass, len(frame)) + 1e-100
        divisor = np.bincount(part, mass) / np.bincount(part, mass / divisors)
        of_part = group[np.unique(part, return_index=True)[1]]
        copied = (of_part[:, None] * copies + np.arange(copies)).ravel()
        return cls(part, copied, divisor.repeat(copies))


def _moved(
    frame: pd.DataFrame, divisors: np.ndarray, target: Target, scenarios: Scenarios
) -> np.ndarray | None:
    """The divisor under each scenario, if it goes with what they change, as prices with years."""
    ends = scenarios.first_and_last(frame)
    changed = [name for name in frame if not all(x[name].equals(frame[name]) for x in ends)]
    labels = scenarios.labels[scenarios.labels.columns.intersection(changed)]
    is_named = isinstance(target.divide_by, Hashable)
    if is_named and target.divide_by in labels:
        return divisors_of(labels, target)
    is_repeated = frame.duplicated(changed).any() if changed else False
    is_tied = is_repeated and np.ptp(divisors) and _follows_from(divisors, frame, changed)
    if not is_tied and not (is_named and target.divide_by in changed):
        return None
    if labels.columns.empty or ((row := matching_rows(labels, frame[[*labels]])) < 0).any():
        raise ValueError(
            f"`divide_by` goes with {changed[0]!r}, so it is known only at the values in the data. "
            "Use curve at those values, or summarize with `by`."
        )
    return divisors[row]


def _follows_from(values: np.ndarray, frame: pd.DataFrame, columns: list[Hashable]) -> bool:
    group, first = distinct_rows([pd.factorize(frame[x])[0] for x in columns], len(frame))
    return bool((values == values[first][group]).all())


@dataclass(frozen=True)
class DividedBatch:
    """A `Batch` of groups, from the `batches` that hold all their parts.

    Attributes:
        cuts: Values at which statistics ask for shares, which become nodes.
    """

    batches: list[Batch]
    parts: Parts
    cuts: list[float]

    @classmethod
    def all_of(cls, whole: Distributions, parts: Parts, cuts: list[float]) -> Iterator[Self]:
        last = np.zeros(parts.group.max() + 1, dtype=int)
        np.maximum.at(last, parts.group[whole.population.group], whole.population.group)
        batches: list[Batch] = []
        needed = 0
        for batch in whole.batches():
            batches.append(batch)
            needed = max(needed, last[parts.group[batch.groups]].max())
            if batch.groups[-1] == needed:
                yield cls(batches, parts, cuts)
                batches = []

    @cached_property
    def groups(self) -> np.ndarray:
        return np.unique(self.parts.group[self._own])

    @cached_property
    def _own(self) -> np.ndarray:
        return np.concatenate([batch.groups for batch in self.batches])

    def runs_of_draws(self) -> list[slice]:
        return blocks(self.batches[0].whole.population.fitted.size, 100 * len(self._own))

    def histograms(self, draws: slice) -> Iterator[tuple[list[int], list[Histogram]]]:
        found = [next(batch.histograms(draws)) for batch in self.batches]
        components = zip(*(histograms for _, histograms in found), strict=True)
        yield found[0][0], [self._added(own) for own in components]

    def _added(self, histograms: tuple[Histogram, ...]) -> Histogram:
        divisor = self.parts.divisor[self._own]
        group = np.searchsorted(self.groups, self.parts.group[self._own])
        members = np.equal.outer(group, np.arange(len(self.groups))).astype(float)

        def joined(name: str) -> np.ndarray:
            shapes = (x.mass.shape[:2] for x in histograms)
            values = (getattr(x.facts if hasattr(x.facts, name) else x, name) for x in histograms)
            return np.hstack([*map(np.broadcast_to, values, shapes)])

        everyone = joined("weight")
        weight = everyone * joined("share")
        total = weight @ members
        weight = weight / total[:, group]
        typical = np.exp(np.log(divisor) * weight[0] @ members)
        first = members.argmax(axis=0)
        means = np.hstack([x.mean() for x in histograms]) / divisor
        facts = GroupFacts(
            first_edge=joined("first_edge")[0, first] / typical,
            last_edge=joined("last_edge")[0, first] / typical,
            size=joined("size") @ members,
            weight=everyone @ members,
            share=total / (everyone @ members),
            mean=np.where(members.T, (weight * means)[:, None], 0).sum(axis=-1),
        )
        like = histograms[0]
        axis = like.axis if like.axis.kind == "log" else IDENTITY
        mass = np.concatenate([x.mass for x in histograms], axis=1) * weight[..., None]
        segments, transfer = self._transfer
        mass = (mass.reshape(len(mass), -1) @ transfer).reshape(len(mass), len(self.groups), -1)
        added = Histogram(facts, axis, mass, *segments[:, None])
        people = np.bincount(group, joined("people")[0])
        added = replace(added, people=people, luck=joined("luck")[:, first])
        if like.tail_index is None:
            return added
        index = joined("tail_index")
        return added.with_pareto_tails(np.where(members.T, index[:, None], np.inf).min(axis=-1))

    @cached_property
    def _transfer(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The new segments as in a `Histogram`, and the matrix [part and old, group and new]."""
        old = next(self.batches[0].histograms(slice(1)))[1][0]
        divisor = self.parts.divisor[self._own]
        group = np.searchsorted(self.groups, self.parts.group[self._own])
        if np.array_equal(group, np.arange(len(group))) and not old.whole:
            # With one divisor a group, as with a price index, the segments themselves serve.
            own = old.lower, old.centre, old.upper, old.bin_lower, old.bin_upper
            segments = np.array([x[0, :1] for x in own]) / divisor[:, None]
            return segments, sparse.eye_array(segments[0].size, format="csr")
        is_point = (old.lower == old.upper)[0, 0]
        margin = old.whole * ~is_point / 2
        lower = (old.lower[0, 0] - margin) / divisor[:, None]
        upper = (old.upper[0, 0] + margin) / divisor[:, None]
        # A point is a segment as narrow as can be.
        upper[:, is_point] = np.nextafter(upper[:, is_point], np.inf)
        nodes = np.union1d(lower[:, ~is_point], upper[:, ~is_point])
        nodes = np.append(nodes[:: 1 + len(nodes) // _MOST_NODES], nodes[-1:])
        cuts = np.clip(self.cuts, lower.min(), upper.max())
        nodes = np.union1d([*nodes, *cuts], [lower[:, is_point], upper[:, is_point]])

        count = len(is_point)
        entries = []
        for part, bounds in enumerate(np.stack([lower, upper], axis=-1)):
            rising = np.maximum.accumulate(bounds.ravel())
            place = np.interp(nodes, rising, (np.arange(2 * count) + 1) // 2)
            steps = np.union1d(place, np.arange(count + 1))
            new = np.searchsorted(place, steps[:-1], "right") - 1 + group[part] * (len(nodes) - 1)
            entries.append((np.diff(steps), part * count + steps[:-1].astype(int), new))
        share, *where = map(np.concatenate, zip(*entries, strict=True))
        shape = len(divisor) * count, len(self.groups) * (len(nodes) - 1)

        lower, upper = nodes[:-1], nodes[1:]
        upper = np.where(upper == np.nextafter(lower, np.inf), lower, upper)
        # Where the density thins, a segment's mean lies below its middle, and so do its pieces.
        middles = (old.lower + old.upper)[0, 0] / 2
        typical = np.median(divisor)
        centre = (lower + upper) / 2
        offsets = (old.centre[0, 0] - middles)[1:-1]
        centre += (lower < upper) * np.interp(centre * typical, middles[1:-1], offsets) / typical
        segments = np.array([lower, np.maximum.accumulate(centre), upper, lower, upper])
        segments[3, 0] = old.bin_lower[0, 0, 0] / divisor.max()
        segments[4, -1] = old.bin_upper[0, 0, -1] / divisor.min()
        return segments[:, None], sparse.csr_array((share, where), shape)
