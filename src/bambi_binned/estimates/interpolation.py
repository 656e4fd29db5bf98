"""The learned axis between and beyond its knots, where only the prior speaks.

The answers fix h at the knots and nowhere else. Each draw is completed so that the respondents
together take a shape from `BinShapes`, and each row keeps its place among them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from bambi_binned.estimates.bin_shapes import BinShapes
from bambi_binned.estimates.segments import RowTails, mean_excess, measure_tails, parameters_of
from bambi_binned.latent.axis import LOG, Axis
from bambi_binned.latent.distribution import Distribution
from bambi_binned.latent.learned_axis import LearnedAxis, stretch_of
from bambi_binned.scales.units import CURRENCIES
from bambi_binned.spec.response import Response

_FEW_LOSSES = 0.2
_FARTHEST_SCORE = 7.0
_LONGEST_RISE = 100.0


@dataclass(frozen=True)
class InterpolatedAxis:
    """Arrays have the draws along their first axis.

    Attributes:
        rows: The distributions of some rows as [draw, row], which stand for all the respondents.
        weights: Each of those rows' share of them.
        noise: That of `BinShapes`.
    """

    response: Response
    axis: LearnedAxis
    rows: Distribution
    weights: np.ndarray
    noise: np.ndarray

    def forward(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """h up to the outer knots, and the rest in typical tail lengths, as [draw, position]."""
        knots = np.asarray(self.axis.knots)
        heights = self.axis.heights
        nearest = np.abs(position[:, None] - knots).argmin(axis=1)
        inside = heights[:, nearest]
        beyond = np.zeros(inside.shape)
        is_between = ~np.isclose(position, knots[nearest], 1e-13, 1e-13)
        bottom, top = self._base.forward(np.array(self.response.ends))
        for end, is_past in enumerate([position <= bottom, position >= top]):
            inside[:, is_past] = heights[:, [-end]]
            beyond[:, is_past] = 0 if self._is_cut[end] else (2 * end - 1) * _LONGEST_RISE
            is_between &= ~is_past
        if is_between.any():
            inside[:, is_between], beyond[:, is_between] = self._between(position[is_between])
        return inside, beyond

    def tail_slopes(
        self, rows: Distribution, draws: slice | np.ndarray | list[int]
    ) -> list[np.ndarray]:
        """How far the normal score of each [draw, row] moves over a typical length of each tail.

        A normal's tail thins with its distance from `mu`, and real tails vary less than that.
        """
        heights = self.axis.heights[draws]
        usual = enumerate(self._usual_log_lengths)
        return [_tails_of(rows, heights, end, length[draws]).slope for end, length in usual]

    @property
    def _base(self) -> Axis:
        return self.response.law.latent.axis

    @property
    def _is_cut(self) -> np.ndarray:
        """Whether the law is truncated at its first knot, and at its last."""
        return np.isfinite(self._base.forward(np.array(self.response.law.bounds())))

    def _between(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at_knots = self._scores
        score = self._scores_at(self._base.backward(position))
        within = score.clip(at_knots[:, :1], at_knots[:, -1:])
        stretch = stretch_of(self.axis.knots, position)
        part = (within - at_knots[:, stretch]) / np.diff(at_knots)[:, stretch]
        inside = self.axis.heights[:, stretch] + part * np.diff(self.axis.heights)[:, stretch]
        rise = (score - within).clip(-_LONGEST_RISE, _LONGEST_RISE)
        lengths = mean_excess(-at_knots[:, :1]), mean_excess(at_knots[:, -1:])
        return inside, rise / np.where(rise < 0, *lengths)

    @cached_property
    def _scores(self) -> np.ndarray:
        """The probits of everyone's shares below the knots, before any truncation."""
        rows = self.rows.map(lambda x: x[:, None])
        below = ndtr(_normal_scores(rows, self.axis.heights[..., None])) @ self.weights
        return _rising_probits(below)

    @cached_property
    def _usual_log_lengths(self) -> list[np.ndarray]:
        """For each tail and draw, the mean over those who are in it."""
        heights = self.axis.heights
        tails = (_tails_of(self.rows, heights, end, np.zeros(len(heights))) for end in (0, 1))
        return [
            np.average(tail.log_length, 1, ndtr(-tail.depth.clip(max=30)) * self.weights)
            for tail in tails
        ]

    def _scores_at(self, value: np.ndarray) -> np.ndarray:
        """`_scores` at other values, which are in the user's units."""
        knots = np.asarray(self.axis.knots)
        bottom, top = self._base.forward(np.array(self.response.ends))
        inner = knots[(bottom < knots) & (knots < top)]
        if len(inner) == 1:
            halfway = (inner + np.array([max(bottom, knots[0]), min(top, knots[-1])])) / 2
            inner = np.union1d(inner, halfway)
        mixing = np.array([np.interp(inner, knots, own) for own in np.eye(len(knots))])
        scores = self._scores @ mixing
        if not self._is_cut.any():
            return self._shaped(self._base.backward(inner), scores, value)
        first, last = np.where(self._is_cut, ndtr(self._scores[:, [0, -1]]), [0, 1]).T[..., None]
        scores = _rising_probits((ndtr(scores) - first) / (last - first))
        below = ndtr(self._shaped(self._base.backward(inner), scores, value))
        return ndtri(first + below * (last - first))

    def _shaped(self, knots: np.ndarray, scores: np.ndarray, value: np.ndarray) -> np.ndarray:
        """The prior is that of positive quantities wherever it can be, whatever the law's axis."""
        bottom, top = self.response.ends

        def on(axis: Axis, kept: np.ndarray, value: np.ndarray) -> np.ndarray:
            edges = np.array([bottom, *knots[kept], top])
            bounds = np.diff(np.searchsorted(self.response.edges, edges * (1 + 1e-12), "right"))
            shapes = BinShapes(
                axis,
                axis.forward(edges),
                scores[:, kept],
                self.noise[:, : BinShapes.noise_size(kept.sum())],
                pieces=bounds.clip(1, 9),
                is_money=self.response.unit in CURRENCIES.values(),
            )
            return shapes.scores_at(axis.forward(value))

        is_positive = knots > 0
        if bottom >= 0:
            return on(LOG, is_positive, value)
        found = on(self._base, np.isfinite(knots), value)
        answers = self.response.answers
        losses = np.average(answers.upper <= 0, weights=answers.mass * answers.answered)
        if losses < _FEW_LOSSES and is_positive.sum() > 2:
            is_high = value > knots[is_positive][1]
            found[:, is_high] = on(LOG, is_positive, value[is_high])
        return found


def _normal_scores(rows: Distribution, height: np.ndarray) -> np.ndarray:
    z = (height - rows.location) / rows.scale
    return np.sinh(np.exp(rows.b) * np.arcsinh(z) - rows.a) if rows.a.any() or rows.b.any() else z


def _tails_of(rows: Distribution, heights: np.ndarray, end: int, usual: np.ndarray) -> RowTails:
    results = {name: np.empty(rows.a.shape) for name in ("depth", "log_length", "slope")}
    knot = {"height": heights[:, -end].copy(), "usual": usual.copy()}
    job = RowTails(side=2.0 * end - 1, **parameters_of(rows), **knot, **results)
    measure_tails(job)
    return job


def _rising_probits(below: np.ndarray) -> np.ndarray:
    """Even a bin that is too far out for a float keeps a share."""
    scores = ndtri(below.clip(0, 1)).clip(-_FARTHEST_SCORE, _FARTHEST_SCORE)
    return np.maximum.accumulate(scores, axis=1) + 1e-7 * np.arange(scores.shape[1])
