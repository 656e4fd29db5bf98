"""The groups that a call asks about, and the measuring of their distributions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.blend import Blend
from bambi_binned.estimates.cells import EXACT, NOTHING, Batch, Cells, hidden_counts
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.groups import By, by_columns, group_rows
from bambi_binned.estimates.hidden import draw_values
from bambi_binned.estimates.intervals import median_and_interval
from bambi_binned.estimates.known_mean import KnownMeans
from bambi_binned.estimates.pieces import COUNT_ATOMS
from bambi_binned.estimates.respondents import counted_answers
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.threads import in_threads
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.response import Response

COMPONENT = "component"

_PIECES_AT_ONCE, _ATOMS_PER_PIECE = 60_000, 40
_RESULTS_AT_ONCE = 2_000_000


def splits_components(spec: Spec, by: By) -> bool:
    """In a mixture "component" means its components, even if the data have such a column."""
    return spec.law.components > 1 and COMPONENT in by_columns(by)


@dataclass(frozen=True)
class Estimand:
    """Some groups, and the statistics wanted of each.

    Attributes:
        groups: The labels of the groups of rows.
        labels: The same, or with `by="component"` one row for each component of each group.
    """

    fitted: Fitted
    statistics: Sequence[Statistic]
    groups: pd.DataFrame
    labels: pd.DataFrame
    cells: Cells
    known: KnownMeans | None

    @classmethod
    def of(
        cls,
        spec: Spec,
        idata: xr.DataTree,
        by: By,
        statistics: Sequence[Statistic],
        reserved: Collection[str] = (),
        *,
        of: str = "population",
        known_mean: Any = None,
        data: pd.DataFrame | None = None,
        weights: Any = None,
        draws: int | None = None,
        random_seed: Any = None,
        haste: int = 1,
    ) -> "Estimand":
        rng = np.random.default_rng(random_seed)
        fitted = Fitted.of(spec, idata, data, random_seed=rng)
        law, names, splits = fitted.spec.law, by_columns(by), splits_components(spec, by)
        if COMPONENT in names and not splits and COMPONENT not in fitted.frame:
            raise ValueError('by="component" needs a model with the family bb.BinnedMixture.')
        columns = [name for name in names if not (splits and name == COMPONENT)]
        group, groups = group_rows(fitted.frame, columns, reserved)
        labels = groups
        if splits:
            numbers = np.tile(np.arange(1, law.components + 1), len(groups))
            labels = groups.loc[groups.index.repeat(law.components)].reset_index(drop=True)
            labels.insert(names.index(COMPONENT), COMPONENT, numbers)
        known = None
        if known_mean is not None:
            known = KnownMeans.read(known_mean, fitted.spec.response, fitted.frame, group)

        answers = counted_answers(spec, fitted.frame, data, of, weights)
        if of == "population":
            # A group in which nobody was counted still has a fitted distribution.
            is_empty = np.bincount(group, answers.weight) == 0
            answers = replace(answers, weight=answers.weight + is_empty[group])
        elif law.latent.is_count:
            require_room(10 * int(answers.frequency.sum()), "So many cells", 'Use of="population".')
            answers = answers.one_each()
        cells = Cells.of(law, answers, group, fitted.design.pattern)
        fitted = fitted.within_budget(
            _work(fitted, cells, statistics, known is not None), draws, haste
        )
        return cls(
            fitted, statistics, groups, labels, _with_drawn(cells, fitted, answers, rng), known
        )

    def measure(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows of `labels`, with their values and extrapolated shares as [2, statistic, row, draw].

        Groups with nobody in them are left out.
        """
        fitted, cells, parts = self.fitted, self.cells, len(self.labels) // len(self.groups)
        pieces = _PIECES_AT_ONCE // fitted.spec.law.components
        if self.known or any(statistic.integrates for statistic in self.statistics):
            pieces = (
                5 * pieces // (COUNT_ATOMS if fitted.spec.law.latent.is_count else _ATOMS_PER_PIECE)
            )
        most_groups = _RESULTS_AT_ONCE // (fitted.size * parts * len(self.statistics))
        exposure = np.ones(len(self.groups))
        if fitted.spec.law.latent.is_count:
            offset = fitted.design.offset[cells.pattern, 0]
            exposure = np.bincount(cells.group, cells.share * np.exp(offset), len(self.groups))
        corrections = np.zeros(len(self.groups))
        for batch in cells.batches(pieces // 4, most_groups):
            results, by_draw = self._measure(batch, pieces, parts, exposure[batch.groups])
            if self.known:
                corrections[batch.groups] = median_and_interval(by_draw.T, CI_PROB)[0]
                self.known.check(corrections[batch.groups], batch.groups, self.groups)
            rows = (parts * batch.groups[:, None] + np.arange(parts)).ravel()
            yield rows, results.reshape(2, len(self.statistics), len(rows), fitted.size)
        if self.known:
            self.known.warn(corrections, self.groups)

    def _measure(
        self, batch: Batch, pieces: int, parts: int, exposure: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        fitted, edge = self.fitted, last_edge(self.fitted.spec.response)
        results = np.empty((2, len(self.statistics), len(batch.groups), parts, fitted.size))
        corrections = np.zeros((fitted.size, len(batch.groups)))

        @np.errstate(all="ignore")
        def measure(draws: slice) -> None:
            blend = Blend(fitted.spec.law.latent.axis, batch.blocks(fitted, draws), edge, exposure)
            if self.known:
                blend, corrections[draws] = self.known.pin(blend, batch.groups)
            for part in range(parts):
                own = blend.component(part) if parts > 1 else blend
                for number, statistic in enumerate(self.statistics):
                    for result, values in zip(results, statistic.measure(own), strict=True):
                        result[number, :, part, draws] = np.transpose(values)

        in_threads(measure, fitted.chunks(batch.width, pieces))
        return results, corrections

    def all_draws(self) -> np.ndarray:
        """The values as [statistic, row, draw]."""
        shape = len(self.statistics), len(self.labels), self.fitted.size
        require_room(int(np.prod(shape)), "These draws", "Ask for fewer groups, or fewer `draws`.")
        values = np.full(shape, np.nan)
        for rows, results in self.measure():
            values[:, rows] = results[0]
        return values


def last_edge(response: Response) -> float:
    """The position beyond which the answers say nothing about the shape."""
    if not response.law.latent.is_count:
        return float(response.law.latent.axis.forward(response.edges[-1]))
    lower, upper = response.answers.lower, response.answers.upper
    highest_open = lower[np.isinf(upper)].max(initial=-np.inf)
    return highest_open if highest_open >= upper[np.isfinite(upper)].max(initial=0) else np.inf


def _with_drawn(cells: Cells, fitted: Fitted, answers: Answers, rng: np.random.Generator) -> Cells:
    """Hidden counts are drawn all together, since a total can tie the cells of several groups."""
    if not (hidden := hidden_counts(fitted.spec.law, answers)).any():
        return cells
    require_room(fitted.size * int(hidden.sum()), "These hidden counts", "Ask for fewer `draws`.")
    return replace(
        cells, drawn=draw_values(fitted, answers.take(hidden), np.arange(fitted.size), rng)
    )


def _work(fitted: Fitted, cells: Cells, statistics: Sequence[Statistic], pinned: bool) -> float:
    """Roughly what one draw costs, in evaluations of a tail."""
    law, sizes = fitted.spec.law, cells.sizes.sum(axis=0)
    each = float(sum(statistic.work for statistic in statistics))
    exact, other = sizes[EXACT], law.components * (sizes.sum() - sizes[EXACT])
    integrals = any(s.integrates for s in statistics) + any(s.name == "gini" for s in statistics)
    if law.latent.is_count:
        # The series for a tail lengthens with the root of the count.
        terms = max(1.0, np.sqrt(fitted.spec.response.answers.lower.clip(0)).mean() / 20)
        return terms * other * (5 * each + 4 * COUNT_ATOMS * integrals) + exact * each / 5
    varies = any(t.kind not in ("scalar", "intercept") and t.column for t in fitted.design.terms)
    is_sliced = pinned or law.support or sizes[NOTHING] < sizes.sum()
    if is_sliced or varies or law.latent.axis.kind == "logit":
        inversion = 2 if law.latent.shape.inverse else 20
        each += inversion * (4 + _ATOMS_PER_PIECE * (integrals + 2 * pinned))
    return other * each + exact * sum(statistic.work for statistic in statistics) / 5
