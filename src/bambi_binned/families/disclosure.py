"""The publisher's rule: which counts a table hides, and what it prints for the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bambi_binned.families.rounding import Bounds, Rounding


@dataclass(frozen=True, eq=False)
class Disclosure:
    """Any count in one of these disjoint, rising ranges is hidden. The rest are rounded."""

    lower: np.ndarray
    upper: np.ndarray
    rounding: Rounding

    @classmethod
    def infer(
        cls,
        hidden: Bounds,
        printed: np.ndarray,
        declared: Sequence[tuple[float, float]],
        rounding: Rounding,
    ) -> "Disclosure":
        """The rule behind a table's hidden ranges and printed values.

        A range in which the table also prints a count is no part of it: those cells were hidden
        for another reason, such as to protect their neighbours. Nor is a one-off in mid-scale.
        """
        cells = pd.DataFrame({"lower": hidden[0], "upper": hidden[1]}).groupby(["lower", "upper"])
        uses = cells.size().to_dict()
        ranges = {(a, b) for (a, b), n in uses.items() if n > 1 or a <= 1 or b == np.inf}
        low, high = rounding.counts_behind(np.unique(printed))
        kept: list[tuple[float, float]] = []
        # Of ranges that overlap, such as "<5" and "<10", the first to end holds for all cells.
        for a, b in sorted(ranges.union(declared), key=lambda ends: ends[::-1]):
            prints_inside = ((a <= low) & (high <= b)).any()
            if not prints_inside and (not kept or kept[-1][1] < a):
                kept.append((a, b))
        lower, upper = np.array(kept, dtype=float).reshape(-1, 2).T
        return cls(lower, upper, rounding)

    @property
    def ranges(self) -> list[tuple[float, float]]:
        return list(zip(self.lower.tolist(), self.upper.tolist(), strict=True))

    def stretch(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whether each count is hidden, and the ends of its range or of its gap between ranges."""
        cuts = np.column_stack([self.lower, self.upper + 1]).ravel()
        place = np.searchsorted(cuts, counts, side="right")
        return place % 2 == 1, np.append(0.0, cuts)[place], np.append(cuts, np.inf)[place] - 1

    def counts_behind(self, printed: np.ndarray) -> Bounds:
        """As rounding has it, less the counts at either end that would have been hidden."""
        lower, upper = self.rounding.counts_behind(printed)
        while True:
            (low_hidden, _, end), (high_hidden, start, _) = map(self.stretch, (lower, upper))
            if not ((low_hidden | high_hidden) & (lower <= upper)).any():
                return lower, upper
            lower = np.where(low_hidden, end + 1, lower)
            upper = np.where(high_hidden, start - 1, upper)

    def publish(
        self, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The bounds that a reader would have for these counts, and what is printed, or NaN."""
        hidden, start, end = self.stretch(counts)
        printed = np.where(hidden, np.nan, self.rounding.apply(counts, rng))
        lower, upper = self.rounding.counts_behind(printed)
        lower = np.where(hidden, start, np.maximum(lower, start))
        upper = np.where(hidden, end, np.minimum(upper, end))
        return lower, upper, printed
