"""The segments on which a distribution is tabulated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bambi_binned.estimates.distribution import GroupFacts
from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.histogram import Histogram
from bambi_binned.latent import Axis
from bambi_binned.spec.response import Response

MOST_EDGES = 300
"""More distinct bounds than this are values or their rounding, and not a scale."""

_SEGMENTS_PER_SD = 12
_WIDEST_LOG_SEGMENT = 0.05
_INNER_SEGMENTS = 100
"""At least about this many lie between the outer edges, and at most three times as many."""
_TAIL_GROWTH = 0.1
_WIDEST_LOG_TAIL_SEGMENT = 0.25
_NAMED_REFINEMENT = 4.0
"""A named family's grid is this much finer, since no doubt about the shape hides its error."""
_LONGEST_LOG_TAIL = 30.0
_LEFT_OUT = np.log([1e-12])
"""The log probability that lies beyond the grid, and is counted in its end segment."""
_MOST_WHOLE_NUMBERS = 150


@dataclass(frozen=True)
class Grid:
    """Segments between rising nodes on the family's axis, and point masses.

    Attributes:
        edges: The nodes that bound bins. The first and last are the ends of the support, and stand
            for the first and last node even where they are infinite.
        points: The values that have a mass of their own, in the user's units.
    """

    axis: Axis
    nodes: np.ndarray
    edges: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, fitted: Fitted, edges: np.ndarray, points: np.ndarray) -> "Grid":
        """Fine enough for these rows' distributions, with a node at each edge and point."""
        law = fitted.spec.law
        axis = law.latent.axis
        bottom, top = axis.forward(np.array(law.bounds()))
        stated = axis.forward(np.concatenate([edges, points]))
        stated = np.unique([*stated[(bottom < stated) & (stated < top)], bottom, top])
        sd, low, high = _spread_and_range(fitted)
        inner = stated[np.isfinite(stated)]
        inner = inner if len(inner) else np.array([(low + high) / 2])

        step = sd / _SEGMENTS_PER_SD
        if axis.kind == "log":
            step = min(step, _WIDEST_LOG_SEGMENT)
        refinement = 1.0 if law.knots else _NAMED_REFINEMENT
        nodes = [_subdivided(inner, step, refinement), _halves(fitted.spec.response, bottom, top)]
        if np.isinf(bottom):
            nodes.append(inner[0] - _tail(max(inner[0] - low, 4 * sd), step, np.inf, refinement))
        if np.isinf(top):
            length = max(high - inner[-1], 4 * sd)
            widest = np.inf
            if axis.kind == "log":
                length = min(length, _LONGEST_LOG_TAIL)
                widest = _WIDEST_LOG_TAIL_SEGMENT
            nodes.append(inner[-1] + _tail(length, step, widest, refinement))
        return cls(axis, np.unique(np.concatenate(nodes)), stated, points)

    @property
    def segments(self) -> int:
        return len(self.nodes) - 1

    @cached_property
    def cuts(self) -> np.ndarray:
        """The nodes, with the ends of the support in place of the first and last."""
        return np.concatenate([self.edges[:1], self.nodes[1:-1], self.edges[-1:]])

    @cached_property
    def centres(self) -> np.ndarray:
        return (self.nodes[:-1] + self.nodes[1:]) / 2

    def node_of(self, value: np.ndarray) -> np.ndarray:
        """The node at each edge, which is given in the user's units."""
        return np.minimum(np.searchsorted(self.cuts, self.axis.forward(value)), self.segments)

    def histogram(
        self, facts: GroupFacts, mass: np.ndarray, point_mass: np.ndarray, values: np.ndarray
    ) -> Histogram:
        """From mass[draw, group, segment] and point_mass[draw, group, point].

        `values` are bounds in the user's units, which the way to the axis and back would round.
        """
        ends = self._in_units(self.nodes, values)
        edges = self._in_units(self.edges, values)
        in_bin = np.searchsorted(self.edges, self.centres) - 1
        place = np.searchsorted(ends, self.points)

        def with_points(segments: np.ndarray) -> np.ndarray:
            return np.insert(segments, place, self.points)[None, None]

        return Histogram(
            facts,
            np.insert(mass, place, point_mass, axis=-1) if len(place) else mass,
            lower=with_points(ends[:-1]),
            centre=with_points(self.axis.backward(self.centres)),
            upper=with_points(ends[1:]),
            bin_lower=with_points(edges[in_bin]),
            bin_upper=with_points(edges[in_bin + 1]),
        )

    def _in_units(self, positions: np.ndarray, exact: np.ndarray) -> np.ndarray:
        values = self.axis.backward(positions).copy()
        exact = np.concatenate([exact, self.points])
        _, at_node, of_exact = np.intersect1d(positions, self.axis.forward(exact), False, True)
        values[at_node] = exact[of_exact]
        return values


def _spread_and_range(fitted: Fitted) -> tuple[float, float, float]:
    """A component's typical sd on the axis, and the positions between which everyone lies."""
    few = fitted.thinned(8)
    by_location = np.argsort(few.eta(draws=slice(1))[0, :, 0])
    patterns = by_location[np.linspace(0, len(by_location) - 1, 50, dtype=int)]
    _, latent = few.spec.law.split(few.eta(patterns))
    quarter = np.log([0.25])
    spread = latent.quantile(quarter, True) - latent.quantile(quarter, False)
    low = latent.quantile(_LEFT_OUT, False)
    high = latent.quantile(_LEFT_OUT, True)
    if (axis := few.learned_axis) is not None:
        low = axis.backward(low)
        high = axis.backward(high)
    sd = np.quantile(spread, 0.25) / 1.35
    return float(sd), float(np.median(low, axis=0).min()), float(np.median(high, axis=0).max())


def _subdivided(edges: np.ndarray, step: float, refinement: float) -> np.ndarray:
    """The edges, with evenly spaced nodes between each two."""
    widths = np.diff(edges)
    fewest = np.clip(_INNER_SEGMENTS // max(len(widths), 1), 2, 12)
    step = max(step, widths.sum() / (2 * _INNER_SEGMENTS))
    counts = np.maximum(np.ceil(min(refinement, 2) * widths / step), fewest).astype(int)
    bins = zip(edges[:-1], edges[1:], counts, strict=True)
    return np.concatenate([edges, *(np.linspace(*own, endpoint=False) for own in bins)])


def _tail(length: float, step: float, widest: float, refinement: float) -> np.ndarray:
    """Distances from an outer edge, ever further apart, up to `length`."""
    widths = step * (1 + _TAIL_GROWTH / refinement) ** np.arange(1500)
    distances = np.minimum(widths, widest).cumsum() / refinement
    return distances[: np.searchsorted(distances, length) + 1]


def _halves(response: Response, bottom: float, top: float) -> np.ndarray:
    """For a count, the positions at which it steps from one small whole number to the next."""
    if not response.whole:
        return np.empty(0)
    first = np.floor(max(response.whole_range[0], response.edges[0] - _MOST_WHOLE_NUMBERS / 3))
    halves = response.law.latent.axis.forward(first + 0.5 + np.arange(_MOST_WHOLE_NUMBERS))
    return halves[(bottom < halves) & (halves < top)]
