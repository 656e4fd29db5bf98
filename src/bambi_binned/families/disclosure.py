"""The publisher's rule: which counts a table hides, and how it rounds those that it prints."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

type Rule = int | str | tuple[str, int]
type Bounds = tuple[np.ndarray, np.ndarray]

_LARGEST_RANDOM_BASE = 1_000
_WORDS = {
    "nearest": "to the nearest",
    "random": "at random to base",
    "up": "up to a multiple of",
    "down": "down to a multiple of",
}
_FORMS = (
    'Write rounding=5 for the nearest 5, or a method and a base, as in ("random", 3), ("up", 5) '
    'or ("down", 10). A dict gives the rule from each count on, starting at 0, as in '
    '{0: ("random", 10), 10: ("random", 5)}.'
)


@dataclass(frozen=True)
class Stretch:
    """The counts from `start` to `end` are rounded to multiples of `base` by one method.

    Every method adds a whole number, the lift, and then rounds down. Random rounding draws the
    lift evenly, which makes it unbiased.
    """

    start: int
    end: float
    method: str
    base: int

    @property
    def least_lift(self) -> int:
        return {"nearest": self.base // 2, "up": self.base - 1}.get(self.method, 0)

    @property
    def most_lift(self) -> int:
        return self.base - 1 if self.method == "random" else self.least_lift

    @property
    def is_random(self) -> bool:
        return self.least_lift < self.most_lift

    def holds(self, counts: np.ndarray) -> np.ndarray:
        return (self.start <= counts) & (counts <= self.end)

    def counts_behind(self, printed: np.ndarray) -> Bounds:
        """The least and most that can be printed as each value, or inf and -inf if none can."""
        lower = np.maximum(printed - self.most_lift, self.start)
        upper = np.minimum(printed + self.base - 1 - self.least_lift, self.end)
        is_possible = (printed % self.base == 0) & (lower <= upper)
        return np.where(is_possible, lower, np.inf), np.where(is_possible, upper, -np.inf)

    def chance(self, counts: np.ndarray, printed: np.ndarray) -> np.ndarray:
        least = np.maximum(printed - counts, self.least_lift)
        most = np.minimum(printed - counts + self.base - 1, self.most_lift)
        share = np.maximum(most - least + 1, 0) / (self.most_lift - self.least_lift + 1)
        return np.where(self.holds(counts) & (printed % self.base == 0), share, 0.0)


@dataclass(frozen=True)
class Rounding:
    """A method and a base for each stretch of the true counts."""

    stretches: tuple[Stretch, ...]

    @classmethod
    def of(cls, given: "Rounding | Rule | Mapping[int, Rule] | None") -> "Rounding":
        """From one rule, or from a dict with the rule that holds from each count on."""
        if isinstance(given, Rounding):
            return given
        rules = given if isinstance(given, Mapping) else {0: 1 if given is None else given}
        if not all(isinstance(start, Integral) for start in rules) or min(rules, default=1) != 0:
            raise ValueError(f"rounding={given!r} is not understood. {_FORMS}")
        starts = sorted(rules)
        ends = [*(start - 1 for start in starts[1:]), np.inf]
        pairs = zip(starts, ends, strict=True)
        return cls(tuple(Stretch(int(start), end, *_read(rules[start])) for start, end in pairs))

    def __str__(self) -> str:
        rules = [f"{_WORDS[stretch.method]} {stretch.base}" for stretch in self.stretches]
        starts = ["", *(f" from {stretch.start:,} on" for stretch in self.stretches[1:])]
        return ", and ".join(rule + start for rule, start in zip(rules, starts, strict=True))

    @property
    def changes_counts(self) -> bool:
        return any(stretch.base > 1 for stretch in self.stretches)

    def counts_behind(self, printed: np.ndarray) -> Bounds:
        """The least and most that can be printed as each value, or inf and -inf if none can."""
        lower, upper = zip(*(own.counts_behind(printed) for own in self.stretches), strict=True)
        return np.min(lower, axis=0), np.max(upper, axis=0)

    def needs_chances(self, printed: np.ndarray) -> np.ndarray:
        """Whether any count in the range behind each value could be printed as another."""
        certain = np.zeros(printed.shape)
        for stretch in self.stretches:
            if not stretch.is_random:
                lower, upper = stretch.counts_behind(printed)
                certain += np.maximum(upper - lower + 1, 0)
        lower, upper = self.counts_behind(printed)
        return certain < upper - lower + 1

    def chance(self, counts: np.ndarray, printed: np.ndarray) -> np.ndarray:
        """The probability that each count is printed as this value."""
        return np.sum([stretch.chance(counts, printed) for stretch in self.stretches], axis=0)

    def apply(self, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        printed = np.array(counts, dtype=float)
        for stretch in self.stretches:
            own = stretch.holds(counts)
            lift = rng.integers(stretch.least_lift, stretch.most_lift + 1, own.sum())
            printed[own] = (counts[own] + lift) // stretch.base * stretch.base
        return printed


def _read(rule: Rule) -> tuple[str, int]:
    """The method and the base. "RR3" is what statistical offices call ("random", 3)."""
    text = " ".join(map(str, rule)) if isinstance(rule, tuple | list) else str(rule)
    text = text.strip().lower().replace("rr", "random")
    found = re.fullmatch(rf"({'|'.join(_WORDS)})?\s*([1-9]\d{{0,8}})(?:\.0)?", text)
    if not found:
        raise ValueError(f"The rule {rule!r} in rounding= is not understood. {_FORMS}")
    method = found[1] or "nearest"
    base = int(found[2])
    if method == "random" and base > _LARGEST_RANDOM_BASE:
        raise ValueError(
            f"Random rounding takes a base of at most {_LARGEST_RANDOM_BASE:,}, not {base:,}."
        )
    return method, base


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
