"""The respondents that a predictive check counts, merged where they are alike."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.estimates.cells import Cells
from bambi_binned.likelihood.answers import LIMITS, Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec import Spec
from bambi_binned.spec.response import Response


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
        number: Each cell's place among all of them, which a part of them keeps.
        total: The sum of their weights, which average one over all respondents.
        squares: The sum of their squared weights.
    """

    group: np.ndarray
    pattern: np.ndarray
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
    ) -> tuple["Respondents", np.ndarray]:
        """Those who answered, and the `number` of each answer's cell or -1.

        `group` and `pattern` have one value for each row of the data.
        """
        answered = replace(answers, weight=answers.weight * answers.answered)
        weight = answered.weight * (answers.frequency @ answers.answered) / answered.mass.sum()
        own_pattern = pattern[answers.row]
        cells = Cells.of(answered, group[answers.row], [own_pattern, *answers.defining_columns])
        first = answers.take(cells.first)
        respondents = cls(
            group=cells.group,
            pattern=own_pattern[cells.first],
            lower=first.lower,
            upper=first.upper,
            rounded=first.rounded,
            trials=first.trials,
            seen_above=first.seen_above,
            seen_below=first.seen_below,
            number=np.arange(len(cells)),
            total=cells.sum(answers.frequency * weight),
            squares=cells.sum(answers.frequency * weight**2),
        )
        return respondents, cells.of_entry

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
