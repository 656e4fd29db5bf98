"""How a publisher rounds the counts that it prints."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_LARGEST_RANDOM_BASE = 1_000


@dataclass(frozen=True)
class Rounding:
    """To the nearest multiple of `base`, halves up, or at random to one of the two nearest.

    Random rounding is unbiased: a count `y` is printed as `p` with probability
    `1 - |y - p| / base`. A base of 1 leaves counts as they are.
    """

    base: int = 1
    is_random: bool = False

    @classmethod
    def of(cls, given: Any) -> "Rounding":
        """From `5`, `("random", 3)`, `"random 3"`, `"RR3"`, `{"nearest": 10}` and the like."""
        if given is None or isinstance(given, Rounding):
            return given or cls()
        parts = [x for pair in given.items() for x in pair] if isinstance(given, Mapping) else given
        text = " ".join(map(str, parts)) if isinstance(parts, tuple | list) else str(parts)
        text = re.sub(r"base|to|the|[\s_:=,]|(?<=[a-z])-", " ", text.lower()).strip()
        method = r"\s*(?:nearest|random|rr)?\s*"
        found = re.fullmatch(
            rf"(?:{method}([1-9]\d{{0,8}})(?:\.0)?|([1-9]\d{{0,8}}){method})", text
        )
        if not found:
            raise ValueError(
                f"rounding={given!r} is not understood. Write rounding=5 for the nearest 5, or "
                'rounding=("random", 3) for random rounding to base 3.'
            )
        base, is_random = int(found[1] or found[2]), "random" in text or "rr" in text
        if is_random and base > _LARGEST_RANDOM_BASE:
            raise ValueError(
                f"Random rounding takes a base of at most {_LARGEST_RANDOM_BASE:,}, not {base:,}."
            )
        return cls(base, is_random and base > 1)

    def __str__(self) -> str:
        return f"at random to base {self.base}" if self.is_random else f"to the nearest {self.base}"

    def counts_behind(self, printed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The smallest and largest count that can be printed as each value."""
        below, above = self.base // 2, (self.base - 1) // 2
        if self.is_random:
            below = above = self.base - 1
        return np.maximum(printed - below, 0.0), printed + above

    def apply(self, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        lift = rng.integers(self.base, size=counts.shape) if self.is_random else self.base // 2
        return (counts + lift) // self.base * self.base
