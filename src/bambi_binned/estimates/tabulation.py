"""From rows and draws to masses on a grid."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bambi_binned.estimates import segments
from bambi_binned.estimates.fit import Fit, Index
from bambi_binned.estimates.grid import Grid
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.latent.distribution import Distribution
from bambi_binned.latent.shapes import normal
from bambi_binned.spec.budgets import blocks


@dataclass(frozen=True)
class Spread:
    """Entries whose weights are spread over ranges of a grid's columns, and added up.

    Attributes:
        row: Each entry's place among the rows that are tabulated.
        first: Its first column, and `last` the one after its last.
        start: Where its first column lies among the `size` sums.
    """

    row: np.ndarray
    first: np.ndarray
    last: np.ndarray
    start: np.ndarray
    size: int

    @classmethod
    def of_groups(cls, group: np.ndarray, columns: int) -> "Spread":
        """Rows of which nothing is known. Each group has a sum for every column."""
        rows = np.arange(len(group))
        return cls(rows, 0 * rows, 0 * rows + columns, group * columns, (group[-1] + 1) * columns)


@dataclass(frozen=True)
class Tabulation:
    """A fit on a grid. Under a mixture each column is split into its components.

    Attributes:
        finer: One that has all these nodes and more, and whose work on them is used again.
    """

    fitted: Fit
    grid: Grid
    finer: "Tabulation | None" = None

    def fine_only_in(self, bins: Collection[int]) -> "Tabulation":
        """Each other bin becomes one segment."""
        grid = self.grid
        is_kept = np.isin(grid.bin_of(grid.nodes), [*bins])
        is_kept |= np.isin(grid.nodes, [*grid.edges, *grid.nodes[[0, -1]]])
        return Tabulation(self.fitted, replace(grid, nodes=grid.nodes[is_kept]), self)

    def sums(
        self,
        spread: Spread,
        weight: np.ndarray,
        rows: np.ndarray,
        eta: np.ndarray,
        draws: slice,
        trials: np.ndarray | None = None,
    ) -> np.ndarray:
        """From weight[draw, entry] and eta[draw, row, parameter], the sums as [draw, sum, part]."""
        parts = self.fitted.spec.law.components
        total = np.zeros((len(eta), spread.size * parts))
        weight = np.ascontiguousarray(np.broadcast_to(weight, (len(eta), len(spread.row))), float)
        numbers = np.arange(self.fitted.size)[draws]
        room = np.empty(self.grid.columns * parts)
        for some in blocks(len(eta), len(rows) * len(room)):
            probability = self.probabilities(rows, eta[some], numbers[some], trials)
            people = segments.Answered(
                probability, spread.row, spread.first * parts, spread.last * parts
            )
            segments.pool(
                segments.Pool(people, weight[some].copy(), spread.start * parts, total[some], room)
            )
        return total.reshape(len(eta), -1, parts)

    def probabilities(
        self, rows: np.ndarray, eta: np.ndarray, draws: Index, trials: np.ndarray | None = None
    ) -> np.ndarray:
        """Those of each column and component, as [draw, row, column], up to a factor a row."""
        law = self.fitted.spec.law
        grid = self.grid
        shares, latent = law.split(eta, trials)
        if law.knots or law.latent.shape is normal.SHAPE:
            found = self._of_normals(latent.map(lambda x: x.reshape(len(eta), -1)), draws)
            found = found.reshape(*shares.shape, -1)
        elif law.latent.is_count and (np.diff(grid.nodes) == 1).all():
            found = np.exp(latent.map(lambda x: x[..., None]).log_density(grid.nodes[1:] - 0.5))
        else:
            below, above, _ = latent.map(lambda x: x[..., None]).tails(grid.positions)
            # A difference keeps its digits on the side with the smaller tail.
            found = np.abs(np.where(below[..., :-1] > 0.5, np.diff(above), np.diff(below)))
        if law.components > 1:
            found = (found * shares[..., None]).swapaxes(-1, -2)
        found = np.ascontiguousarray(found).reshape(*eta.shape[:2], -1)
        if len(grid.points):
            at_points = np.zeros((*eta.shape[:2], len(grid.points) * law.components))
            if law.has_zero:
                odds = np.exp(eta[..., -1]) * found.sum(axis=-1)
                at_points[..., np.searchsorted(grid.points, 0.0) * law.components] = odds
            found = np.concatenate([at_points, found], axis=-1)
        if (ratio := self.fitted.bin_ratios(rows, draws)) is not None:
            found *= ratio.take(self._bin, axis=-1)
        return found

    def _of_normals(self, latent: Distribution, draws: Index) -> np.ndarray:
        heights, beyond = (x[draws] for x in self._heights)
        bottom_slope = top_slope = np.ones(latent.scale.shape)
        if (axis := self.fitted.interpolated_axis) is not None and self._has_nodes_in_tails:
            bottom_slope, top_slope = axis.tail_slopes(latent, draws)
        nodes = heights.shape[1]
        job = segments.Normals(
            **segments.parameters_of(latent),
            bottom_slope=bottom_slope,
            top_slope=top_slope,
            heights=heights.copy(),
            beyond=beyond.copy(),
            is_skewed=bool(latent.a.any() or latent.b.any()),
            probability=np.empty((*latent.scale.shape, nodes - 1)),
            room=np.empty((5, latent.scale.shape[1])),
        )
        segments.tabulate_normals(job)
        return job.probability

    @cached_property
    def _heights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's height up to the outer knots, and the rest, as [draw, node]."""
        if self.finer is not None:
            kept = np.searchsorted(self.finer.grid.nodes, self.grid.nodes)
            heights, beyond = self.finer._heights
            return heights[:, kept], beyond[:, kept]
        positions = self.grid.positions
        if (axis := self.fitted.interpolated_axis) is None:
            shape = self.fitted.size, len(positions)
            return np.broadcast_to(positions, shape), np.broadcast_to(0.0, shape)
        return axis.forward(positions)

    @cached_property
    def _has_nodes_in_tails(self) -> bool:
        inner = self.grid.positions[1:-1]
        knots = self.fitted.spec.law.knots
        return bool(((inner < knots[0] - 1e-12) | (inner > knots[-1] + 1e-12)).any())

    @cached_property
    def _bin(self) -> np.ndarray:
        """For each column, its column on the grid that has only the knots for nodes."""
        grid = self.grid
        bins = Grid.through(grid.response)
        middles = (grid.nodes[:-1] + grid.nodes[1:]) / 2
        of_segments = len(bins.points) + np.searchsorted(bins.nodes[1:-1], middles)
        return np.append(np.zeros(len(grid.points), dtype=int), of_segments)


class ForQuantiles:
    """A quantile needs narrow segments only in its own bin.

    Each call starts from the bins that the first call needed. That one must run alone, since
    rounding depends on the grid, and would otherwise depend on the order of threads.
    """

    def __init__(self, fine: Tabulation, levels: list[float]) -> None:
        self.fine = fine
        self.levels = levels
        self.first: tuple[set[int], Tabulation] | None = None

    def tabulate(
        self, on_grid: Callable[[Tabulation], tuple[Histogram, np.ndarray]]
    ) -> tuple[Histogram, np.ndarray]:
        """What `on_grid` gives on a grid that serves as well as the fine one."""
        bins, tabulation = self.first or (set(), self.fine.fine_only_in([]))
        histogram, parts = on_grid(tabulation)
        reached = np.unique([histogram.segment_reaching(p) for p in self.levels])
        needed = bins.union(tabulation.grid.bin_of(histogram.centre[0, 0, reached]))
        if needed == bins:
            return histogram, parts
        tabulation = self.fine.fine_only_in(needed)
        self.first = self.first or (needed, tabulation)
        return on_grid(tabulation)
