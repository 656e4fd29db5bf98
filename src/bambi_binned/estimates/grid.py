"""The segments on which a distribution is tabulated."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.histogram import GroupFacts, Histogram
from bambi_binned.likelihood.distinct import ragged_range
from bambi_binned.spec.response import Response

_LOG_REST = np.log([1e-7])
"""What lies beyond a fine grid, and is counted in its end segment."""

_SEGMENTS_IN_SD = 12
_COARSER_IF_LEARNED = 3.3
"""Under a learned shape, the prior inside a bin is far less sure than the grid is."""

_MOST_IN_BULK = 300
_FEWEST_IN_BIN = 4
_FEWEST_AT_END = 20
_WIDENING = 0.08
"""From one segment of a tail to the next."""

_WIDEST_LOG_SEGMENT = 0.16
_LONGEST_LOG_TAIL = 40.0
_MOST_WHOLE_NUMBERS = 150
_MOST_SINGLE_COUNTS = 2000
"""The probability of one count takes a tenth of the time that a run's does."""


@dataclass(frozen=True)
class Grid:
    """Its *columns* are the points and then the segments. Values are in the user's units.

    Attributes:
        nodes: The rising ends of the segments. The first and last segment also take in whatever
            lies beyond them. Whole numbers lie halfway between nodes.
        edges: The nodes that bound bins, after and before the ends of the support.
        points: The values that have a mass of their own.
    """

    response: Response
    nodes: np.ndarray
    edges: np.ndarray
    points: np.ndarray

    @classmethod
    def through(
        cls, response: Response, cuts: Iterable[float] = (), points: Iterable[float] = ()
    ) -> "Grid":
        """With no more nodes than it takes to give the shares on each side of these cuts."""
        law = response.law
        bottom, top = response.ends
        cuts = np.array([*cuts, *points], dtype=float)
        if response.is_discrete:
            cuts = np.concatenate([np.floor(cuts) + 0.5, np.ceil(cuts) - 0.5])
            bottom = -0.5 if law.latent.is_count else bottom
        if law.has_zero:
            points = [*points, 0.0]
            cuts = np.append(cuts, 0.0)
        nodes = np.unique([bottom, *cuts[(bottom < cuts) & (cuts < top)], top])
        # The way to the axis and back rounds an edge, and must not make a second one of it.
        knots = np.array(law.knots)
        is_new = ~np.isclose(knots[:, None], law.latent.axis.forward(nodes), 1e-13, 1e-13).any(1)
        values = law.latent.axis.backward(knots[is_new])
        nodes = np.union1d(nodes, values[(bottom < values) & (values < top)])
        return cls(response, nodes, nodes, np.unique(np.array(points, dtype=float)))

    def refined(self, fitted: Fit, rows: np.ndarray, nodes: Iterable[float] = ()) -> "Grid":
        """With narrow segments wherever these rows' distributions reach, and these `nodes`."""
        law = self.response.law
        axis = law.latent.axis
        # A stated end bounds no bin if the law opens it, but what lies beyond it is extrapolated.
        stated = np.union1d(self.edges, self.response.edges[[0, -1]].clip(*self.edges[[0, -1]]))
        edges = axis.forward(stated)
        spacing = _spaced_positions(fitted.few, rows, edges[np.isfinite(edges)])
        counted = np.interp(edges, spacing, np.arange(len(spacing)))
        fewest = _FEWEST_IN_BIN if len(edges) <= _MOST_IN_BULK / _FEWEST_IN_BIN else 1
        segments = np.maximum(np.ceil(np.diff(counted)), fewest).astype(int)
        if law.knots:  # Normal scores bend ever more sharply towards a stated end.
            is_closed = np.isfinite(edges[[0, -1]])
            segments[[0, -1]] = np.maximum(segments[[0, -1]], _FEWEST_AT_END * is_closed)
        bin, step = ragged_range(segments)
        places = counted[bin] + np.diff(counted)[bin] * step / segments[bin]
        positions = np.interp(places[step > 0], np.arange(len(spacing)), spacing)
        inner = np.append(axis.backward(positions), [*nodes])
        if self.response.whole:
            first = max(self.response.whole_range[0], self.edges[1] - _MOST_WHOLE_NUMBERS / 3)
            inner = np.floor([*inner, *first + np.arange(_MOST_WHOLE_NUMBERS)]) + 0.5
        ends = np.where(
            np.isinf(self.edges[[0, -1]]), axis.backward(spacing[[0, -1]]), self.edges[[0, -1]]
        )
        inner = np.union1d(stated, inner)
        inner = inner[(ends[0] < inner) & (inner < ends[1])]
        return Grid(self.response, np.union1d(inner, ends), self.edges, self.points)

    def with_counts(self, least: float, most: float) -> "Grid":
        """With every count between these, or if they are many, runs that lengthen as they rise."""
        if most - least < _MOST_SINGLE_COUNTS:
            return replace(self, nodes=np.arange(least, most + 2) - 0.5)
        steps = np.arange(_MOST_IN_BULK + 1)
        rising = np.linspace(np.cbrt(least), np.cbrt(most + 1), len(steps)) ** 3
        nodes = np.maximum(least + steps, rising.round()) - 0.5
        return Grid(self.response, nodes, self.edges, self.points)

    @property
    def columns(self) -> int:
        return len(self.points) + len(self.nodes) - 1

    @cached_property
    def positions(self) -> np.ndarray:
        """Those of the nodes on the family's axis, from one end of the support to the other."""
        values = np.concatenate([self.edges[:1], self.nodes[1:-1], self.edges[-1:]])
        latent = self.response.law.latent
        return latent.axis.forward(values + 0.5 * latent.is_count)

    def bin_of(self, value: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], value, "right")

    def columns_within(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first column that each answer reaches, and the one after its last."""
        inner = self.nodes[1:-1]
        first = len(self.points) + np.searchsorted(inner, lower, "right")
        last = len(self.points) + np.searchsorted(inner, upper, "left") + 1
        point = np.searchsorted(self.points, lower)
        is_unknown = np.isinf(lower) & np.isinf(upper)
        first = np.where(is_unknown, 0, np.where(lower == upper, point, first))
        return first, np.where(lower == upper, point + 1, last)

    def place_of(self, value: np.ndarray) -> np.ndarray:
        """The column of each value in a segment, and the part of it that lies below the value."""
        return len(self.points) + np.interp(value, self.nodes, np.arange(len(self.nodes)))

    def value_at(self, place: np.ndarray) -> np.ndarray:
        """The inverse of `place_of`, where a column may also be a point or a heap."""
        order, (lower, _, upper, *_) = self._segments
        segment = np.argsort(order)[np.minimum(place.astype(np.intp), self.columns - 1)]
        value = np.interp(place - len(self.points), np.arange(len(self.nodes)), self.nodes)
        return np.where((lower == upper)[segment], lower[segment], value)

    def in_order(self, mass: np.ndarray) -> np.ndarray:
        """From mass[draw, group, column, ...], the same with the points among the segments."""
        order = self._segments[0]
        return mass.take(order, axis=2) if (np.diff(order) < 0).any() else mass

    def histogram(self, facts: GroupFacts, mass: np.ndarray) -> Histogram:
        """From masses that are `in_order`."""
        axis = self.response.law.latent.axis
        histogram = Histogram(facts, axis, mass, *self._segments[1][:, None, None])
        return replace(histogram, whole=self.response.is_discrete)

    @cached_property
    @np.errstate(invalid="ignore")
    def _segments(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns in rising order, and their bounds, centres and bins as in a `Histogram`."""
        response = self.response
        lower = self.nodes[:-1]
        upper = self.nodes[1:]
        # Where segments widen the density thins, so their means lie below their middles.
        widening = np.gradient(upper - lower) if len(lower) > 1 else 0.0
        centre = (lower + upper) / 2 - np.nan_to_num(widening, posinf=0, neginf=0) / 6
        centre = np.nan_to_num(centre).clip(0.75 * lower + upper / 4, lower / 4 + 0.75 * upper)
        bin = self.bin_of(lower)
        segments = np.array([lower, centre, upper, self.edges[bin], self.edges[bin + 1]])
        if response.is_discrete:
            # A bound halfway between two numbers goes to the one inside its segment.
            segments[[0, 3]] = np.round(segments[[0, 3]] + 1e-6)
            segments[[2, 4]] = np.round(segments[[2, 4]] - 1e-6)
            segments = segments.clip(*response.whole_range)
            segments[1] = segments[1].clip(segments[0], segments[2])
        for heap in response.law.heaps:
            start, end = response.law.stretch_around(np.array(heap))
            segments[:, (start < centre) & (centre < end)] = heap
        segments = np.hstack([np.tile(self.points, (len(segments), 1)), segments])
        order = np.lexsort((segments[2], segments[0]))
        return order, segments[:, order]


def _spaced_positions(few: Fit, rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Positions that are even where most people lie, and ever further apart in the tails."""
    is_log = few.spec.law.latent.axis.kind == "log"
    patterns = few.design.pattern[rows]
    by_location = patterns[np.argsort(few.eta(patterns, slice(1))[0, :, 0])]
    eta = few.eta(by_location[np.linspace(0, len(rows) - 1, min(len(rows), 50), dtype=int)])
    start, end = few.central_range(eta, np.log([0.16]))
    sd = (end - start) / 2
    coarser = _COARSER_IF_LEARNED if few.spec.law.knots else 1.0
    step = np.quantile(sd, 0.05) / _SEGMENTS_IN_SD
    step = coarser * (min(step, 0.6 * _WIDEST_LOG_SEGMENT) if is_log else step)
    start = np.median(start - sd / 2, axis=0).min()
    end = np.median(end + sd / 2, axis=0).max()
    bulk = np.linspace(start, end, 1 + int(min(np.ceil((end - start) / step), _MOST_IN_BULK)))

    def tail(length: float, widest: float) -> np.ndarray:
        widths = (bulk[1] - bulk[0]) * (1 + coarser * _WIDENING) ** np.arange(1, 500)
        widths = np.minimum(widths, widest)
        return widths.cumsum()[: np.searchsorted(widths.cumsum(), length) + 1]

    may_be_long = few.spec.law.latent.shape.tail_index is not None
    low, high = few.central_range(eta, _LOG_REST * (2 if may_be_long else 1))
    # Whoever answered beyond the outer edges needs room there, however unlikely that was.
    low = min(np.quantile(low, 0.25, axis=0).min(), edges.min(initial=start) - 2 * sd.mean())
    high = max(np.quantile(high, 0.75, axis=0).max(), edges.max(initial=end) + 2 * sd.mean())
    length = high - end
    widest = np.inf
    if is_log:
        # A lognormal's variance comes from further out than its people do.
        length = min(length + 2 * np.median(sd, axis=0).max() ** 2, _LONGEST_LOG_TAIL)
        length = max(length, edges.max(initial=end) - end + 1)
        widest = max(coarser * _WIDEST_LOG_SEGMENT, bulk[1] - bulk[0])
    return np.concatenate(
        [start - tail(start - low, np.inf)[::-1], bulk, end + tail(length, widest)]
    )
