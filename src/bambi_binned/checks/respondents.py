"""The respondents that a predictive check counts, merged where they are alike."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bambi_binned.likelihood.answers import LIMITS, Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.response import Response
from bambi_binned.survey.design import Survey

_REPLICATES = 100, 400
_REPLICATED_WEIGHTS = 10_000_000
"""Of a complex survey, within those bounds on the number of replicates."""


def response_in(spec: Spec, data: pd.DataFrame | None) -> Response:
    """The answers in held-out rows, or else the model's own."""
    if data is None:
        return spec.response
    response = spec.response_for(data)
    if not response.answers.answered.any():
        raise ValueError("`data` holds no answer to check: every row is a non-answer or is empty.")
    return response


@dataclass(frozen=True)
class Respondents:
    """The cells of a check: respondents of one group, pattern and answer, sorted by group.

    Attributes:
        row: One row of the data that is in each cell.
        number: Each cell's place among all of them, which a part of them keeps.
        total: The sum of their weights, which average one over all respondents.
        squares: The sum of their squared weights.
    """

    group: np.ndarray
    pattern: np.ndarray
    row: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    rounded: np.ndarray
    trials: np.ndarray
    seen_above: np.ndarray
    seen_below: np.ndarray
    number: np.ndarray
    total: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(
        cls, answers: Answers, group: np.ndarray, pattern: np.ndarray
    ) -> tuple["Respondents", "Resampling"]:
        """Those who answered. `group` and `pattern` have one value for each row of the data."""
        entries = np.flatnonzero(answers.answered)
        entries = entries[np.argsort(group[answers.row[entries]], kind="stable")]
        own = answers.take(entries)
        keys = [group[own.row], pattern[own.row], *own.defining_columns]
        cell, first = distinct_rows(keys, len(own))
        weight = own.weight * own.frequency.sum() / own.mass.sum()
        copied = "row", "lower", "upper", "rounded", *LIMITS
        respondents = cls(
            group=group[own.row[first]],
            pattern=pattern[own.row[first]],
            number=np.arange(len(first)),
            total=np.bincount(cell, own.frequency * weight),
            squares=np.bincount(cell, own.frequency * weight**2),
            **{name: getattr(own, name)[first] for name in copied},
        )
        cell_of_entry = np.full(len(answers), -1)
        cell_of_entry[entries] = cell
        masses = (np.bincount(cell, own.frequency * x) for x in (own.weight, own.fitted_weight))
        return respondents, Resampling(Survey(answers), cell_of_entry, *masses)

    def __len__(self) -> int:
        return len(self.group)

    def take(self, index: Any) -> "Respondents":
        return Respondents(*(getattr(self, field.name)[index] for field in fields(self)))

    def by_pattern(self) -> "Respondents":
        """The same respondents, whatever they answered."""
        return self._merged(self.circumstances)

    def by_group(self) -> "Respondents":
        return self._merged([self.group])

    @property
    def circumstances(self) -> list[np.ndarray]:
        """What respondents of one group share if they have the same chance of each answer."""
        return [self.group, self.pattern, *(getattr(self, name) for name in LIMITS)]

    @property
    def limits(self) -> dict[str, Any]:
        """Their trials and truncation as keywords, for those that anyone has."""
        limits = {name: getattr(self, name) for name in LIMITS}
        return {name: values for name, values in limits.items() if np.isfinite(values).any()}

    @property
    def longest_run(self) -> int:
        """The most counts that any randomly rounded answer can stand for, or 1."""
        return int((self.upper - self.lower)[~np.isnan(self.rounded)].max(initial=0)) + 1

    def starts(self) -> np.ndarray:
        """Where each group begins."""
        return np.flatnonzero(np.diff(self.group, prepend=-1))

    def sum(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Add up the values of each group's cells."""
        return np.add.reduceat(values, self.starts(), axis=axis)

    def draw(self, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Weighted counts, if each respondent chose at random by shares[..., cell, choice].

        Unequal weights become equal ones and one odd one with the same sum and sum of squares.
        That keeps the mean and variance exact, at a cost that does not grow with the respondents.
        """
        if np.array_equal(self.total, self.squares) and not (self.total % 1).any():
            return rng.multinomial(self.total.astype(np.int64), shares).astype(float)
        count = np.floor(self.total**2 / self.squares + 1e-9)
        spread = np.sqrt(((count + 1) * self.squares - self.total**2) / count)
        usual = (self.total + spread) / (count + 1)
        odd = np.maximum(self.total - count * usual, 0.0)
        many = rng.multinomial(count.astype(np.int64), shares)
        return usual[:, None] * many + odd[:, None] * rng.multinomial(1, shares)

    def _merged(self, keys: Iterable[np.ndarray]) -> "Respondents":
        number, first = distinct_rows(keys, len(self))
        total = np.bincount(number, self.total)
        squares = np.bincount(number, self.squares)
        merged = replace(self.take(first), total=total, squares=squares)
        return merged.take(np.argsort(merged.group, kind="stable"))


@dataclass(frozen=True)
class Resampling:
    """The sampling design's replicates of the cells in a check.

    Attributes:
        cell: The `number` of each answer's cell, or -1.
        mass: Each cell's sum of weights, and `fitted_mass` what it counts for in the likelihood.
    """

    survey: Survey
    cell: np.ndarray
    mass: np.ndarray
    fitted_mass: np.ndarray

    @cached_property
    def changes(self) -> np.ndarray:
        """The relative change in each cell's weight, as [cell, replicate]."""
        cells = len(self.mass)
        replicates = np.arange(np.clip(_REPLICATED_WEIGHTS // cells, *_REPLICATES))
        bootstrap = self.survey.bootstrap(self.cell, cells)
        changes = np.empty((cells, len(replicates)), dtype=np.float32)
        for block in blocks(len(replicates), cells):
            changes[:, block] = (bootstrap.totals(replicates[block]) / self.mass - 1).T
        return changes

    def errors(
        self, cells: Respondents, group: np.ndarray, values: np.ndarray
    ) -> np.ndarray | None:
        """The change in the groups' weighted sums of values[cell, kind], if the design is complex.

        The result is [replicate, group, kind].
        """
        if self.survey.is_simple:
            return None
        shape = group.max() + 1, len(self.mass)
        sums = [
            sparse.csc_array(((cells.total * x).astype(np.float32), (group, cells.number)), shape)
            for x in values.T
        ]
        return np.stack([(own @ self.changes).T for own in sums], axis=-1, dtype=float)

    def leverage(self, cells: Respondents, group: np.ndarray) -> np.ndarray | float:
        """The relative variance of each group's size."""
        sizes = self.errors(cells, group, np.ones((len(cells), 1)))
        if sizes is None:
            return 0.0
        return np.minimum(sizes[..., 0].var(axis=0) / np.bincount(group, cells.total) ** 2, 1.0)

    def likelihood_weight(self, cells: Respondents, group: np.ndarray) -> np.ndarray:
        """What a weight of one counts for in the likelihood, in each group."""
        return np.bincount(group, self.fitted_mass[cells.number]) / np.bincount(group, cells.total)
