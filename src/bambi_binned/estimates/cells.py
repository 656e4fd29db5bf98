"""Respondents merged where they are alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows


@dataclass(frozen=True)
class MergedAnswers:
    """Sets of respondents of one group who agree in all that matters to an estimate.

    Attributes:
        first: One entry of the answers for each cell.
        of_entry: The cell of each entry, or -1 for one without weight.
        group: Each cell's group, in rising order.
        mass: The sum of its respondents' weights.
    """

    first: np.ndarray
    of_entry: np.ndarray
    group: np.ndarray
    mass: np.ndarray

    @classmethod
    def of(cls, answers: Answers, group: np.ndarray, keys: Sequence[np.ndarray]) -> "MergedAnswers":
        """`group` and each of the `keys` have a value for every entry of the answers."""
        number, first = distinct_rows([group, *keys], len(answers))
        mass = np.bincount(number, answers.mass)
        kept = np.flatnonzero(mass > 0)
        kept = kept[np.argsort(group[first[kept]], kind="stable")]
        renumbered = np.full(len(first), -1)
        renumbered[kept] = np.arange(len(kept))
        return cls(first[kept], renumbered[number], group[first[kept]], mass[kept])

    def __len__(self) -> int:
        return len(self.first)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Add up a value of each entry within its cell."""
        return np.bincount(self.of_entry + 1, values, len(self) + 1)[1:]
