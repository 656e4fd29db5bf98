"""Where people lie inside their bins, as real columns suggest from the bins' shares.

benchmarks/shape_prior.py fits the coefficients, and docs/inside-bins.md gives the method.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.special import expit, exprel, ndtr, ndtri

from bambi_binned.estimates.shape_prior import FITTED, ShapePrior
from bambi_binned.estimates.tails import OpenTail, tail_features
from bambi_binned.latent import Axis

_STEEPEST = 5.0
"""Of the log ratio of two densities. A neighbour that differs this much says nothing of a bin."""
_SMOOTH = 0.003
"""A squared log ratio below which neighbours count as equal."""
_HALF_A_HUMP = 0.2
"""A first bin from 0 with a larger share is unlikely to be flat down to 0."""
_END_BLEND_SD = 2.0
"""In log odds. An end bin has one neighbour, which cannot settle between the two shapes."""
_ROUGH = 0.3
"""One above which a neighbour counts less than the other."""


@dataclass(frozen=True)
class BinShapes:
    """One distribution for each draw, through the given shares at the knots.

    In each bin it blends two shapes. One is smooth in normal scores, which suits a bell, and goes
    on as an `OpenTail`. The other has a log-linear density in the user's units, which suits a flat
    or cut-off distribution. Random waves are added to the blend.

    Attributes:
        edges: Positions on the axis: the lower end, at least two knots, and the upper end.
        scores: `[draw, knot]`, the probits of the shares below the knots.
        noise: `[draw, noise_size(knots)]`, standard normal: two for the tails, two for the
            blends in the end bins, and the rest for the waves.
        pieces: For each bin, the number of parts into which the answers' own bounds cut it.
        is_money: Whether the unit is a currency. Such amounts reach further out.
    """

    axis: Axis
    edges: np.ndarray
    scores: np.ndarray
    noise: np.ndarray
    pieces: np.ndarray | int = 1
    is_money: bool = False
    prior: ShapePrior = FITTED

    @staticmethod
    def noise_size(knots: int) -> int:
        return 4 + 2 * (knots + 1)

    @property
    def knots(self) -> np.ndarray:
        return self.edges[1:-1]

    def scores_at(self, position: np.ndarray) -> np.ndarray:
        """The probits of the shares below these positions, as [draw, position]."""
        position = np.clip(position, self.edges[0], self.edges[-1])
        own = self.bin_of(position)
        smooth = self.smooth_share(position)
        part = smooth + self.tilt_weight[:, own] * (self.tilted_share(position) - smooth)
        first, second = self._waves[..., own]
        part += np.sin(np.pi * part) * (first + second * np.cos(np.pi * part)) / np.pi
        # A small share keeps its digits only if it is counted from its own end.
        below = self._below[:, own] + part * self.shares[:, own]
        above = self._above[:, own + 1] + (1 - part) * self.shares[:, own]
        return np.copysign(ndtri(np.minimum(below, above).clip(0)), below - above)

    def bin_of(self, position: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.knots, position, side="right")

    @cached_property
    def shares(self) -> np.ndarray:
        is_low = self._below[:, 1:] < 0.5
        return np.where(is_low, np.diff(self._below), -np.diff(self._above))

    def smooth_share(self, position: np.ndarray) -> np.ndarray:
        """The part of its bin that lies below each position, under the first shape."""
        own = self.bin_of(position)
        part = np.empty((len(self.scores), len(position)))
        is_first, is_last = own == 0, own == len(self.knots)
        inner = ~(is_first | is_last)
        part[:, is_first] = self._within_end(0, self.knots[0] - position[is_first])
        part[:, is_last] = 1 - self._within_end(1, position[is_last] - self.knots[-1])
        score = _monotone_cubic(self.knots, self.scores, position[inner])
        start = self.scores[:, own[inner] - 1]
        side = np.where(start < 0, 1, -1)
        part[:, inner] = (
            side * (ndtr(side * score) - ndtr(side * start)) / self.shares[:, own[inner]]
        )
        return part

    def tilted_share(self, position: np.ndarray) -> np.ndarray:
        """The same under the second shape, which an open bin lacks."""
        own = self.bin_of(position)
        with np.errstate(invalid="ignore"):
            offset = self.axis.backward(position) - self.axis.backward(self.edges)[own]
            fraction = np.nan_to_num(offset / self._widths[own]).clip(0, 1)
        tilt = np.average(self._tilts, axis=0, weights=1 / (self._tilts**2 + _ROUGH))
        return fraction * exprel(tilt[:, own] * fraction) / exprel(tilt)[:, own]

    @cached_property
    def features(self) -> np.ndarray:
        """`[draw, bin, feature]`: how badly each shape suits the bin and its neighbours."""
        bends = np.diff(np.log(np.diff(self.scores) / np.diff(self.knots))) ** 2
        bends = np.pad(bends, ((0, 0), (2, 2)), "edge" if bends.size else "constant")
        bend = (bends[:, :-1] + bends[:, 1:]) / 2 + _SMOOTH
        tilt = 1 / np.mean(1 / (self._tilts**2 + _SMOOTH), axis=0)
        kink = np.minimum(bend, np.diff(self._tilts, axis=0)[0] ** 2 + _SMOOTH)
        roughness = kink[:, 1:-1].mean(axis=1, keepdims=True)
        # An end bin is taken to be as wide as the next, and a linear axis as a narrow log one.
        width = np.pad(np.diff(self.knots), 1, "edge") if self.axis.kind == "log" else 0.1
        sizes = self.shares.clip(0.01), np.clip(width, 0.05, 2)
        features = np.broadcast_arrays(np.exp(1), bend, roughness, tilt, *sizes)
        return np.log(np.stack(features, axis=-1))

    @cached_property
    def end_features(self) -> np.ndarray:
        """`[draw, end, feature]`: the signs that a smooth density runs right up to the end."""
        cut_off = np.hstack([self._past_end(0), self._past_end(1)])
        unlike = np.abs(np.log(self._widths[[0, -1]] / self._widths[[1, -2]])).clip(max=_STEEPEST)
        tilt = self.features[:, [0, -1], 3]
        # A log axis lets people crowd towards zero, but not towards a ceiling.
        crowding = (self.shares[:, [0, -1]] / _HALF_A_HUMP - 1).clip(0)
        crowding[:, 0] *= self.axis.kind != "log"
        features = 1.0, tilt, tilt * np.exp(-unlike), unlike, np.sqrt(cut_off), crowding
        return np.stack(np.broadcast_arrays(*features), axis=-1)

    @cached_property
    def tilt_weight(self) -> np.ndarray:
        """`[draw, bin]`, that of the second shape."""
        log_odds = self.features @ self.prior.tilt
        log_odds[:, [0, -1]] = self.end_features @ self.prior.end_tilt
        log_odds[:, [0, -1]] += _END_BLEND_SD * self.noise[:, 2:4]
        weight = expit(log_odds) * np.isfinite(self._widths)
        if np.isinf(self.edges[0]):
            # A hump across the first edge, as in wages, also makes two bins equally dense.
            weight[:, 0] /= 1 + (self.shares[:, 0] / _HALF_A_HUMP) ** 6
        return weight

    @cached_property
    def _waves(self) -> np.ndarray:
        """`[harmonic, draw, bin]`. Their sizes add up to under 1, so the shares keep rising."""
        sd = np.exp(self.features @ self.prior.waves) / np.sqrt(self.pieces)
        # Small neighbours say little of a bin that holds most people.
        sd *= np.maximum(2 * self.shares, 1) ** 3
        # A tail varies by itself, but without waves all its draws would cross at one point.
        sd[:, [0, -1]] *= (1 + 3 * self.tilt_weight[:, [0, -1]]) / 4
        waves = sd * np.array(np.hsplit(self.noise[:, 4:], 2))
        return waves / np.hypot(1, np.abs(waves).sum(axis=0))

    @cached_property
    def _below(self) -> np.ndarray:
        return np.pad(ndtr(self.scores), ((0, 0), (1, 1)), constant_values=(0, 1))

    @cached_property
    def _above(self) -> np.ndarray:
        return np.pad(ndtr(-self.scores), ((0, 0), (1, 1)), constant_values=(1, 0))

    @cached_property
    def _widths(self) -> np.ndarray:
        return np.diff(self.axis.backward(self.edges))

    @cached_property
    def _tilts(self) -> np.ndarray:
        """`[side, draw, bin]`: the rise of the log density over a bin, as each neighbour has it."""
        widths = self._widths.clip(max=np.finfo(float).max / 4)
        steps = np.diff(np.log(self.shares) - np.log(widths))
        left_part = widths[:-1] / (widths[:-1] + widths[1:])
        is_open = np.isinf(self._widths)
        # The log of the density at an edge over the bin's mean density.
        ratios = np.full((2, *self.shares.shape), _STEEPEST)
        ratios[0, :, 1:] = np.where(is_open[:-1], _STEEPEST, -steps * (1 - left_part))
        ratios[1, :, :-1] = np.where(is_open[1:], _STEEPEST, steps * left_part)
        ratios = np.where(np.abs(ratios) < _STEEPEST, ratios, _STEEPEST)
        return (np.expm1(ratios) + ratios) * np.array([-1, 1])[:, None, None]

    @cached_property
    def _tails(self) -> list[OpenTail]:
        is_log = self.axis.kind == "log"
        mirrored = tail_features(-self.knots[::-1], -self.scores[:, ::-1], is_log, self.is_money)
        upright = tail_features(self.knots, self.scores, is_log, self.is_money)
        return [
            OpenTail.of(*mirrored, self.noise[:, :1], self.prior.lower_tail),
            OpenTail.of(*upright, self.noise[:, 1:2], self.prior.upper_tail),
        ]

    def _beyond(self, end: int, distance: np.ndarray) -> np.ndarray:
        """The part of an open tail that lies further than these distances from its knot."""
        depth = self.scores[:, -1:] if end else -self.scores[:, :1]
        return ndtr(-depth - self._tails[end].rise(distance)) / ndtr(-depth)

    def _past_end(self, end: int) -> np.ndarray:
        return self._beyond(end, np.diff(self.edges)[[-end]])

    def _within_end(self, end: int, distance: np.ndarray) -> np.ndarray:
        """`_beyond` for the tail that is cut off at the end."""
        lost = self._past_end(end)
        return (self._beyond(end, distance) - lost) / np.maximum(1 - lost, np.finfo(float).tiny)


def _monotone_cubic(knots: np.ndarray, heights: np.ndarray, position: np.ndarray) -> np.ndarray:
    """With the slopes of Fritsch and Butland, under which a heap does not spill from its bin."""
    widths = np.diff(knots)
    secants = np.diff(heights) / widths
    weight = (2 * widths[1:] + widths[:-1]) / (3 * (widths[1:] + widths[:-1]))
    inner = 1 / (weight / secants[:, :-1] + (1 - weight) / secants[:, 1:])
    slopes = np.column_stack([secants[:, 0], inner, secants[:, -1]])
    return CubicHermiteSpline(knots, heights, slopes, axis=1)(position)
