"""The one record that every form of response becomes."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

_DEFAULTS = {
    "frequency": 1.0,
    "weight": 1.0,
    "option": -1,
    "rounded": np.nan,
    "group": -1,
    "total": np.nan,
    "seen_above": -np.inf,
    "seen_below": np.inf,
    "trials": np.nan,
    "cluster": -1,
    "stratum": -1,
    "weight_unit": 1.0,
    "group_scale": 1.0,
}

LIMITS = ("trials", "seen_above", "seen_below")
"""The fields that decide which answers a respondent could have given."""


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
        seen_above: The entry could be seen only above this value, or for counts from it on.
        seen_below: And only below this value, or for counts up to it.
        trials: The number of trials behind a binomial count, or NaN.
        cluster: The number of its cluster in the sampling design, its row of `replicates`, or -1.
        stratum: The number of its stratum, or -1.
        weight_unit: The factor that gives `weight` back the unit in which it was stated.
        group_scale: The factor on `weight` in the likelihood, by `with_weights_within`.
        replicates: The relative change that each published replicate makes to a weight, as
            [row, replicate], scaled so that the squared changes of a sum add up to its variance.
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
    seen_above: np.ndarray
    seen_below: np.ndarray
    trials: np.ndarray
    cluster: np.ndarray
    stratum: np.ndarray
    weight_unit: np.ndarray
    group_scale: np.ndarray
    replicates: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def of(cls, lower: np.ndarray, upper: np.ndarray, **given: Any) -> "Answers":
        """Fields left out or given as scalars take no memory."""
        values: dict[str, Any] = _DEFAULTS | {"row": np.arange(len(lower))}
        values |= given | {"lower": lower, "upper": upper}
        return cls(**{name: np.broadcast_to(value, len(lower)) for name, value in values.items()})

    def __len__(self) -> int:
        return len(self.row)

    def take(self, index: Any) -> "Answers":
        row = self.row[index]
        names = [field.name for field in fields(self) if field.name != "replicates"]
        return replace(self, **{x: _take(getattr(self, x), index, row.shape) for x in names})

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

    @property
    def fitted_weight(self) -> np.ndarray:
        return self.weight * self.group_scale

    @property
    def defining_columns(self) -> list[np.ndarray]:
        """Answers of one pattern that agree in these have the same probability."""
        return [self.lower, self.upper, self.rounded, self.trials, self.seen_above, self.seen_below]

    def with_survey_weights(self, weight: np.ndarray) -> "Answers":
        """Scale the weights so that those who answered add up to Kish's effective sample size."""
        counted = self.frequency * self.answered
        relative = weight / weight.max()
        kish = (counted @ relative) / (counted @ relative**2) if counted @ relative > 0 else 1.0
        unit = np.broadcast_to(weight.max() / kish, len(self))
        return replace(self, weight=relative * kish, weight_unit=unit)

    def with_weights_within(self, groupings: list[np.ndarray]) -> "Answers":
        """In the likelihood, let each group of entries count as its own effective sample.

        A group with small weights would otherwise be pooled as if it had few respondents.
        """
        scale = np.ones(len(self))
        for group in sorted(groupings, key=np.max):
            weight = self.weight * scale
            mass = self.frequency * self.answered * weight
            total, squares = np.bincount(group, mass), np.bincount(group, mass * weight)
            scale *= np.divide(total, squares, out=np.ones(len(total)), where=squares > 0)[group]
        return self if np.allclose(scale, 1) else replace(self, group_scale=scale)


def _take(column: np.ndarray, index: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A column that holds one value throughout goes on taking no memory."""
    is_constant = len(column) > 1 and column.strides == (0,)
    return np.broadcast_to(column[0], shape) if is_constant else column[index]
