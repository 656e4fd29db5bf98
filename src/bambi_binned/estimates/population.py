"""Whom an estimate describes: rows, their weights, and replicates of those weights."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from bambi_binned.estimates.cells import MergedAnswers
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.groups import group_rows
from bambi_binned.estimates.representatives import Centring, clusters_of_cells, typical_parameters
from bambi_binned.estimates.respondents import entry_exposure
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec.budgets import require_room
from bambi_binned.survey.design import Survey

_MOST_CELLS = 1000, 4000
"""Past so many in all, fewer rows stand for the others. The more respondents, the more it takes."""

_FEWEST_CELLS = 32
_BATCH = 1000
_MORE_FOR_COUNTS = 40
"""A rate needs no grid, so it can afford this many times more."""


@dataclass(frozen=True)
class Scenarios:
    """Changes to the predictors of everyone, which split each group into a part for each label.

    Attributes:
        change: From rows, and the number of a change for each, to the rows so changed.
        label: The row of `labels` to which each change belongs.
        share: The part of that label's people who get it.
    """

    labels: pd.DataFrame
    change: Callable[[pd.DataFrame, np.ndarray], pd.DataFrame]
    label: np.ndarray
    share: np.ndarray

    def first_and_last(self, rows: pd.DataFrame) -> list[pd.DataFrame]:
        return [self.change(rows, np.full(len(rows), x)) for x in (0, len(self.label) - 1)]


@dataclass(frozen=True)
class Population:
    """Its *cells* are the respondents of one group who have the same distribution.

    Attributes:
        fitted: The draws for the rows.
        answers: The respondents, and `of_entry` the cell of each before any scenario, or -1.
        row: Each cell's row in `fitted.frame`.
        group: Its group, in rising order.
        mass: The sum of its weights.
        exposure: What each of its counts is out of, or 1.
        source: The cell of `of_entry` that it is, or is a copy of.
        factors: Replicates, as what each source's mass is multiplied by, in [draw, source].
        centring: Needed where some rows stand for others.
        is_as_it_is: Whether no scenario has changed the rows.
        own_shift: What `own_rates` adds to the eta of counts, as [draw, source, parameter].
    """

    fitted: Fit
    answers: Answers
    of_entry: np.ndarray
    row: np.ndarray
    group: np.ndarray
    mass: np.ndarray
    exposure: np.ndarray
    source: np.ndarray
    factors: np.ndarray | None = None
    centring: Centring | None = None
    is_as_it_is: bool = True
    own_shift: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        fitted: Fit,
        answers: Answers,
        group: np.ndarray,
        keys: Sequence[np.ndarray] = (),
        scenarios: Scenarios | None = None,
    ) -> "Population":
        """`group` numbers the rows of `fitted`. Rows that differ in `keys` have cells apart."""
        spec = fitted.spec
        exposure = entry_exposure(spec, fitted.design, answers)
        most = int(np.clip(4 * np.sqrt(spec.answers.frequency.sum()), *_MOST_CELLS))
        most *= _MORE_FOR_COUNTS if spec.law.latent.is_count else 1
        patterns = [fitted.design.pattern]
        if scenarios is not None:
            # Rows that differ only in what the scenarios replace are alike.
            columns = sorted(spec.formulas.predictor_columns)
            patterns = [group_rows(x, columns)[0] for x in scenarios.first_and_last(fitted.frame)]
            most = most * 3 // (2 + len(scenarios.label))
        of_entries = [x[answers.row] for x in (*patterns, *keys)]
        cells = MergedAnswers.of(answers, group[answers.row], [*of_entries, answers.trials])
        whole = cls(
            fitted,
            answers,
            cells.of_entry,
            row=answers.row[cells.first],
            group=cells.group,
            mass=cells.mass,
            exposure=exposure[cells.first],
            source=np.arange(len(cells)),
        )
        fewer = whole._represented(most, scenarios)
        return fewer if scenarios is None else fewer._under(scenarios)

    @classmethod
    def of_respondents(cls, fitted: Fit, answers: Answers, group: np.ndarray) -> "Population":
        """Each entry is a cell."""
        answers = answers.take(np.argsort(group[answers.row], kind="stable"))
        each = np.arange(len(answers))
        exposure = entry_exposure(fitted.spec, fitted.design, answers)
        rows = answers.row
        return cls(fitted, answers, each, rows, group[rows], answers.mass, exposure, each)

    def __len__(self) -> int:
        return len(self.row)

    def only(self, is_kept: np.ndarray) -> "Population":
        """Some of the cells."""
        names = "row", "group", "mass", "exposure", "source"
        return replace(self, **{name: getattr(self, name)[is_kept] for name in names})

    def resampled(self, stratum: np.ndarray | None = None) -> "Population":
        """With the sampling design's replicates, in which each `stratum` keeps its mass."""
        answers = self.answers
        sources = self.source.max() + 1
        mass = np.bincount(self.of_entry + 1, answers.mass)[1:]
        totals = Survey(answers).bootstrap(self.of_entry, sources).totals(self.fitted.numbers)
        if stratum is not None:
            own = np.empty(sources + 1, dtype=int)
            own[self.of_entry] = stratum[answers.row]
            members = sparse.csr_array((np.ones(sources), (np.arange(sources), own[:-1])))
            drawn = (totals @ members)[:, own[:-1]]
            fixed = (mass @ members)[own[:-1]]
            # A stratum whose clusters were all left out keeps its cells as they are.
            unchanged = np.tile(mass, (len(totals), 1))
            totals = np.divide(totals * fixed, drawn, out=unchanged, where=drawn > 0)
        return replace(self, factors=np.divide(totals, mass, order="C"))

    def batches(self, most_groups: int) -> Iterator[slice]:
        """Runs of cells that hold whole groups, numbered without a gap."""
        starts = np.flatnonzero(np.diff(self.group, prepend=-1))
        groups = self.group[starts]
        is_apart = (np.diff(groups, prepend=0) > 1) | (np.diff(starts, append=len(self)) > _BATCH)
        keys = [groups // most_groups, is_apart.cumsum(), starts // _BATCH]
        run, _ = distinct_rows(keys, len(starts))
        ends = [*starts[np.diff(run, prepend=-1) > 0], len(self)]
        yield from map(slice, ends[:-1], ends[1:])

    def eta(self, cells: slice, draws: slice) -> np.ndarray:
        """eta[draw, cell, parameter]."""
        eta = self.fitted.eta_of_rows(self.row[cells], draws)
        if self.own_shift is not None:
            eta += self.own_shift[draws].take(self.source[cells], axis=1)
        if self.centring is not None:
            eta += self.centring.shifts(self.fitted.numbers[draws], self.group[cells])
        return eta

    def weights(self, cells: slice, draws: slice) -> np.ndarray:
        """The cells' masses as [draw, cell], or as [1, cell] if they have no sampling error."""
        if self.factors is None:
            return self.mass[None, cells]
        return self.mass[cells] * self.factors[draws].take(self.source[cells], axis=1)

    def _represented(self, most: int, scenarios: Scenarios | None) -> "Population":
        """About `most` cells. Each stands for those of its group that are most like it."""
        sizes = np.bincount(self.group)
        allowed = np.maximum(most * sizes // len(self), _FEWEST_CELLS)
        if (sizes <= allowed).all():
            return self
        fitted = self.fitted
        first = last = fitted
        rows = self.row
        if scenarios is not None:
            first, last = map(fitted.for_rows, scenarios.first_and_last(fitted.frame.iloc[rows]))
            rows = np.arange(len(rows))
        points = typical_parameters(first, rows)
        if scenarios is not None:
            half_change = (typical_parameters(last, rows) - points) / 2
            # However small a change is, as for a slope, its differences between rows matter.
            size = np.clip(np.abs(half_change[0]).mean(), 1e-8, 1)
            points = np.vstack([points + half_change, half_change / size])
        people = self.mass * self.exposure
        cluster, middle = clusters_of_cells(self.group, allowed, people, points)
        standing = np.bincount(cluster, people)
        # What each row has in all, less what it has as a representative.
        lost = people - np.bincount(middle, standing, len(self))
        lost /= np.bincount(self.group, people)[self.group].clip(np.finfo(float).tiny)
        lost_by_pattern = sparse.csr_array(
            (lost, (self.group, first.design.pattern[rows])), (len(sizes), first.design.patterns)
        )
        exposure = self.exposure[middle]
        mass = np.bincount(cluster, self.mass)
        return replace(
            self,
            of_entry=np.append(cluster, -1)[self.of_entry],
            row=self.row[middle],
            group=self.group[middle],
            mass=np.divide(standing, exposure, out=mass, where=exposure > 0),
            exposure=exposure,
            source=np.arange(len(middle)),
            centring=Centring(first.whole or first, lost_by_pattern),
        )

    def _under(self, scenarios: Scenarios) -> "Population":
        """A copy of every cell for each change."""
        changes = len(scenarios.label)
        what = f"{changes:,} copies of {len(self):,} different rows"
        require_room(50 * changes * len(self), what, "Ask for fewer values or groups.")
        source, change = np.divmod(np.arange(len(self) * changes), changes)
        group = self.group[source] * len(scenarios.labels) + scenarios.label[change]
        order = np.argsort(group, kind="stable")
        source, change, group = source[order], change[order], group[order]
        rows = self.fitted.frame.iloc[self.row[source]].reset_index(drop=True)
        fitted = self.fitted.for_rows(scenarios.change(rows, change))
        _require_terms_by_row(self.fitted, fitted.frame, self.row)
        answers = Answers.of(np.zeros(len(rows)), np.zeros(len(rows)), trials=self.exposure[source])
        exposure = entry_exposure(fitted.spec, fitted.design, answers)
        return replace(
            self,
            fitted=fitted,
            row=np.arange(len(rows)),
            group=group,
            mass=self.mass[source] * scenarios.share[change],
            exposure=exposure,
            source=source,
            is_as_it_is=False,
            centring=self.centring and replace(self.centring, copies=len(scenarios.labels)),
        )


def _require_terms_by_row(fitted: Fit, copies: pd.DataFrame, rows: np.ndarray) -> None:
    """A term such as `I(x - x.mean())` would take its mean from the copies."""
    rows = rows[:: 1 + len(rows) // 200]
    some = [fitted.frame.iloc[rows], copies.iloc[:: 1 + len(copies) // 200]]
    alone = fitted.design
    together = fitted.spec.design_for(pd.concat(some))
    for term, other in zip(alone.terms, together.terms, strict=True):
        if term.kind not in ("common", "group"):
            continue
        if not np.allclose(term.x[alone.pattern[rows]], other.x[together.pattern[: len(rows)]]):
            raise ValueError(
                f"The term {term.name!r} depends on all the rows at once, so it cannot be worked "
                "out for other values. Use center() or scale(), or write the number in the formula."
            )
