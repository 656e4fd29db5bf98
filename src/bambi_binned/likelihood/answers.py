"""The one record that every form of response becomes."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Answers:
    """One entry for each row of the data, or for each row and bin of a wide table.

    Attributes:
        row: The entry's row in the data.
        lower: Its bounds in the user's units. A non-answer is the whole line.
        upper: Included for counts. Equal bounds are an exact value.
        frequency: How many respondents the entry stands for.
        weight: The survey weight of each, scaled to the effective sample size.
        option: Its position in the scale, or -1 where there is no scale.
        rounded: The published value of a randomly rounded count, or NaN.
        group: Which entries are tied by one published total, or -1.
        total: What the entries of that group add up to.
    """

    row: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    frequency: np.ndarray
    weight: np.ndarray
    option: np.ndarray
    rounded: np.ndarray
    group: np.ndarray
    total: np.ndarray

    @classmethod
    def of(cls, lower: np.ndarray, upper: np.ndarray, **given: Any) -> "Answers":
        """Fields left out or given as scalars take no memory."""
        defaults = {"frequency": 1.0, "weight": 1.0, "option": -1, "group": -1}
        values: dict[str, Any] = defaults | {
            "rounded": np.nan,
            "total": np.nan,
            "row": np.arange(len(lower)),
        }
        values |= given | {"lower": lower, "upper": upper}
        return cls(**{name: np.broadcast_to(value, len(lower)) for name, value in values.items()})

    def __len__(self) -> int:
        return len(self.row)

    def take(self, index: Any) -> "Answers":
        return Answers(*(getattr(self, field.name)[index] for field in fields(self)))

    def one_each(self) -> "Answers":
        """An entry for every respondent."""
        each = np.repeat(np.arange(len(self)), self.frequency.astype(np.int64))
        return replace(self.take(each), frequency=np.ones(len(each)))

    @property
    def answered(self) -> np.ndarray:
        """The entries that say something about the hidden quantity."""
        return (np.isfinite(self.lower) | np.isfinite(self.upper)) & (self.mass > 0)

    @property
    def mass(self) -> np.ndarray:
        return self.frequency * self.weight

    def with_survey_weights(self, weight: np.ndarray) -> "Answers":
        """Scale the weights so that those who answered add up to Kish's effective sample size."""
        counted = self.frequency * self.answered
        relative = weight / weight.max()
        kish = (counted @ relative) / (counted @ relative**2) if counted @ relative > 0 else 1.0
        return replace(self, weight=relative * kish)
