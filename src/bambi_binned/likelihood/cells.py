"""Cells: the distinct things whose probability the likelihood needs."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

# Each is the sign with which the log odds of the point mass enter a cell's probability.
AT_ZERO = 1.0
NOT_ZERO = -1.0
SUPPORT = 0.0


@dataclass(frozen=True)
class Cells:
    """Ranges in the user's units. Counts include both ends, and equal bounds are an exact value.

    Attributes:
        pattern: Which set of parameter values applies.
        lower: A range whose lower bound is above its upper bound is empty.
        part: `AT_ZERO` for the point mass, `SUPPORT` for a range by which truncation divides,
            and otherwise `NOT_ZERO`.
        printed: What was published for a randomly rounded count, or NaN.
        trials: The number of trials behind a binomial count, or NaN.
    """

    pattern: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    part: np.ndarray
    printed: np.ndarray
    trials: np.ndarray

    @classmethod
    def of(cls, pattern: np.ndarray, lower: Any, upper: Any, **given: Any) -> "Cells":
        values = {"part": NOT_ZERO, "printed": np.nan, "trials": np.nan} | given
        values |= {"lower": lower, "upper": upper}
        columns = {
            name: np.broadcast_to(np.asarray(value, dtype=float), len(pattern))
            for name, value in values.items()
        }
        return cls(pattern, **columns)

    def __len__(self) -> int:
        return len(self.pattern)

    @property
    def columns(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    def take(self, index: np.ndarray) -> "Cells":
        return Cells(*(column[index] for column in self.columns))

    def followed_by(self, others: "Cells") -> "Cells":
        return Cells(*map(np.concatenate, zip(self.columns, others.columns, strict=True)))
