"""Cells, and their layout as the points and blocks that `records` describes."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bambi_binned.likelihood.distinct import distinct_rows, ragged_range
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.methods import from_density, from_recurrence, from_tails
from bambi_binned.likelihood.records import AT_ZERO, NOT_ZERO, Block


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


BLOCK_CELLS = 256
"""With the arrays that its passes write, a block of this many cells fits the fastest cache."""

METHODS = (from_tails, from_density, from_recurrence)
TAILS, DENSITY, RECURRENCE = range(len(METHODS))


@dataclass(frozen=True)
class Layout:
    """The arrays of all blocks end to end, one value a point.

    Attributes:
        starts: The first point of each block, and then the number of points.
        methods: Each block's place in `METHODS`.
        point: The point at which each cell begins.
        bounds: With a learned axis, the distinct positions.
    """

    starts: np.ndarray
    methods: np.ndarray
    point: np.ndarray
    bounds: np.ndarray
    chances: np.ndarray
    longest_run: int
    columns: dict[str, np.ndarray]

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    def blocks(self) -> tuple[Block, ...]:
        ends = zip(self.methods, self.starts[:-1].tolist(), self.starts[1:].tolist(), strict=True)
        return tuple(
            Block(
                METHODS[method],
                first,
                last - first,
                **{name: values[first:last] for name, values in self.columns.items()},
            )
            for method, first, last in ends
        )


def lay_out(law: Law, cells: Cells) -> Layout:
    lower, upper, width = _on_axis(law, cells)
    method = _methods(law, cells, width)
    first_chance, chances = _chances(law, cells, width)
    longest_first = np.where(method == RECURRENCE, -width, 0.0)
    order = np.lexsort((upper, lower, cells.pattern, longest_first, method))
    method = method[order]

    place_in_method = np.arange(len(method)) - np.searchsorted(method, method)
    opens_block = place_in_method % BLOCK_CELLS == 0
    # A range adds a point for its upper edge, unless the next range begins there.
    has_end = method == TAILS
    cell, following = order[:-1], order[1:]
    has_end[:-1] &= (
        opens_block[1:]
        | (upper[cell] != lower[following])
        | (cells.pattern[cell] != cells.pattern[following])
        | (abs(cells.trials[cell] - cells.trials[following]) > 0)
    )
    owner, is_end = ragged_range(1 + has_end)
    owner = order[owner]
    first_points = np.flatnonzero(is_end == 0)
    point = np.empty_like(first_points)
    point[order] = first_points

    position = np.where(is_end, upper[owner], lower[owner])
    bounds = np.zeros(0)
    bound = np.zeros(0, dtype=np.intp)
    if law.knots:
        bounds, bound = np.unique(position, return_inverse=True)
    columns = {
        "is_cell": is_end == 0,
        "pattern": cells.pattern[owner].astype(np.uint32),
        "position": position,
        "bound": bound.astype(np.uint32),
        "width": width[owner],
        "trials": cells.trials[owner],
        "first_chance": first_chance[owner],
        "part": cells.part[owner],
    }
    starts = np.append(first_points[opens_block], len(owner))
    longest_run = int(-longest_first.min(initial=0))
    return Layout(starts, method[opens_block], point, bounds, chances, longest_run, columns)


def _on_axis(law: Law, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's edges and width. The point mass is the whole line, times its share."""
    lower, upper, width = law.on_axis(cells.lower, cells.upper)
    is_whole = cells.part == AT_ZERO
    is_empty = (cells.lower > cells.upper) | (lower == np.inf) | (upper == -np.inf)
    lower = np.select([is_whole, is_empty], [-np.inf, np.inf], lower)
    upper = np.where(is_whole | is_empty, np.inf, upper)
    width = np.where(is_whole | is_empty, np.inf, width)
    if law.latent.is_count:
        # Only a tail needs to know that no count lies below 0.
        lower = np.where(_methods(law, cells, width) == TAILS, lower, np.maximum(lower, 0.0))
    return lower, upper, width


def _methods(law: Law, cells: Cells, width: np.ndarray) -> np.ndarray:
    if not law.latent.is_count:
        return np.where(width == 0, DENSITY, TAILS)
    is_rounded = ~np.isnan(cells.printed) & np.isfinite(width)
    has_ratio = law.latent.shape.ratio is not None
    if is_rounded.any() and not has_ratio:
        raise ValueError(f"Random rounding needs the `ratio` of the {law.latent.name} shape.")
    is_short = (width <= law.latent.shape.longest_run) & has_ratio
    return np.select([is_rounded, width == 1, is_short], [RECURRENCE, DENSITY, RECURRENCE], TAILS)


def _chances(law: Law, cells: Cells, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each cell's weights begin in one table, and that table. Plain runs share its ones."""
    first_chance = np.zeros(len(cells), dtype=np.uint32)
    chances = np.ones(law.latent.shape.longest_run)
    rounded = np.flatnonzero(~np.isnan(cells.printed) & np.isfinite(width))
    if len(rounded):
        keys = np.maximum(cells.lower[rounded], 0), width[rounded], cells.printed[rounded]
        number, first = distinct_rows(keys, len(rounded))
        lowest, length, printed = (key[first] for key in keys)
        run, step = ragged_range(length.astype(np.int64))
        first_chance[rounded] = (len(chances) + np.cumsum(length) - length)[number]
        chances = np.append(chances, law.chance_of_printing(lowest[run] + step, printed[run]))
    return first_chance, chances
