"""The learned axis between and beyond its knots, where only the prior speaks.

The answers fix h at the knots and nowhere else. So each draw of the fit is completed by a draw from
the prior of the rest: a smooth curve through the knots with random ripples, and a random slope in
each tail. The constants were chosen on real populations (benchmarks/populations.py).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from bambi_binned.estimates.noise import Noise
from bambi_binned.latent.distribution import Distribution
from bambi_binned.latent.learned_axis import LearnedAxis, stretch_of

_NARROW_LOG_SD = 0.3
"""Quantities that vary less than this, such as scores and body weights, are more regular."""
_NARROW_IRREGULARITY = 0.67
"""Their ripples and long tails are this part of the others'. They have ceilings as often."""

_RIPPLE = 0.2
"""The sd of the mean log slope over one standard deviation of the quantity, in a typical one."""
_RIPPLE_EVIDENCE = 5
"""That guess counts as much as this many of the bins' own departures from a smooth curve."""
_NARROWEST_BIN = 0.15
"""In standard deviations. A narrower bin is no rougher inside than one this wide."""
_MOST_BINS = 9
_HARMONICS = 2

_TOP_SD = 0.35
"""Of the log slope beyond the last knot, around that of the last bin."""
_TOP_SKEW = 0.6
"""A tail is more often cut short, by a ceiling or a top code, than it is drawn out."""
_LONGEST_TOP = 2.3
"""In those sds. The mean grows so fast with a tail that a rare longer one would rule it."""
_BOTTOM_SD = 0.58
_BOTTOM_MEAN = -0.35
"""On a log axis, since widely spread quantities come nearer to zero than a lognormal does."""

_PILE_MEAN = 0.2
_PILE_SD = 0.22
"""Of the log power by which a bin piles up at a hard limit, for each unit of `_pile_evidence`."""
_MOST_PILE_EVIDENCE = 2.0

_USUAL_LOG_EXCESS = 0.46
"""The mean log excess over a high edge in skewed quantities: a Pareto index of about 2.2."""
_NARROW_LOG_EXCESS = 0.12
"""Quantities with much less, such as body weights, are of another kind and are left alone."""
_SHRINKAGE = 0.85
_CLEAR_CURVATURE = 0.14
"""The sd of the log slopes from which the answers clearly are not lognormal."""


@dataclass(frozen=True)
class InterpolatedAxis:
    """Arrays have the draws along their first axis.

    Attributes:
        heights: h at each knot.
        slopes: h' at each knot.
        ripples: `[draw, stretch, harmonic]`, each between -1 and 1.
        bottom_slope: h' below the first knot.
        top_slope: h' above the last.
        shrinkage: How far a top tail is drawn towards the usual one, on the log scale.
        end_powers: `[draw, end]`. Below 1, the first or last stretch piles up at its outer knot.
    """

    knots: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray
    ripples: np.ndarray
    bottom_slope: np.ndarray
    top_slope: np.ndarray
    shrinkage: np.ndarray
    end_powers: np.ndarray

    @classmethod
    def draw(
        cls,
        axis: LearnedAxis,
        edges: np.ndarray,
        centre: float,
        sd: float,
        is_log: bool,
        limits: np.ndarray,
        random: Noise,
        sign: np.ndarray,
    ) -> "InterpolatedAxis":
        """Complete each draw of `axis`.

        `edges` are the positions of all the answers' bounds, and `limits` those of the ends of the
        support. `centre` and `sd` are the mean and sd of the quantity's heights over all rows.
        """
        knots = np.asarray(axis.knots)
        widths = np.diff(knots)
        log_slopes = np.log(axis.slopes)

        def noise(*shape: int) -> np.ndarray:
            # Opposite pairs keep the median of a few hundred draws on the smooth curve.
            return (random.standard_normal((len(sign), *shape)).T * sign).T

        is_wide = 1 / (1 + (_NARROW_LOG_SD / sd) ** 6) if is_log else 1.0
        irregularity = _NARROW_IRREGULARITY + (1 - _NARROW_IRREGULARITY) * is_wide
        roughness = _roughness(widths / sd, log_slopes, irregularity * _RIPPLE)
        variance = 2 / np.maximum(widths / sd, _NARROWEST_BIN)
        # Answers with bounds inside a stretch leave less of it to the prior.
        bins = np.diff(np.searchsorted(edges, knots))
        ripple_sd = np.outer(roughness, np.sqrt(variance / np.clip(bins, 1, _MOST_BINS)))
        ripples = np.tanh(ripple_sd[..., None] * noise(len(widths), _HARMONICS))

        bottom = irregularity * _BOTTOM_SD * noise() + _BOTTOM_MEAN * is_log * is_wide
        top = noise()
        drawn_out = _LONGEST_TOP * np.tanh(1.2 * top / _LONGEST_TOP)
        top = _TOP_SD * np.where(top > 0, top + _TOP_SKEW * top**2, irregularity * drawn_out)
        curvature = np.minimum(log_slopes.std(axis=1) / _CLEAR_CURVATURE, 1.0)
        shrinkage = _SHRINKAGE * (0.3 + 1.4 * ndtr(noise())) * curvature * is_log
        evidence = _pile_evidence(widths, (axis.heights - centre) / sd) * (knots[[0, -1]] == limits)
        return cls(
            knots,
            axis.heights,
            _slopes_at_knots(widths, axis.slopes),
            ripples,
            bottom_slope=axis.slopes[:, 0] * np.exp(bottom),
            top_slope=axis.slopes[:, -1] * np.exp(top),
            shrinkage=shrinkage,
            end_powers=np.exp(evidence * (_PILE_SD * noise(2) - _PILE_MEAN)),
        )

    def take(self, draws: slice | np.ndarray) -> "InterpolatedAxis":
        arrays = {name: x[draws] for name, x in vars(self).items() if name != "knots"}
        return replace(self, **arrays)

    def forward(self, position: np.ndarray) -> np.ndarray:
        """h at these positions, as [draw, position]."""
        inside = np.clip(position, self.knots[0], self.knots[-1])
        stretch = stretch_of(self.knots, inside)
        width = np.diff(self.knots)[stretch]
        u = (inside - self.knots[stretch]) / width
        if (self.end_powers != 1).any():
            u = np.where(stretch == 0, u ** self.end_powers[:, :1], u)
            u = np.where(stretch == len(self.knots) - 2, 1 - (1 - u) ** self.end_powers[:, 1:], u)
        for harmonic in range(_HARMONICS):
            frequency = np.pi * (harmonic + 1)
            u = u + self.ripples[:, stretch, harmonic] * np.sin(frequency * u) / frequency

        # The cubic with the heights and slopes of both ends.
        start = self.heights[:, stretch]
        rise = self.heights[:, stretch + 1] - start
        tilt = (1 - u) * self.slopes[:, stretch] - u * self.slopes[:, stretch + 1]
        height = start + rise * u**2 * (3 - 2 * u) + width * u * (1 - u) * tilt

        beyond = position - inside
        slope = np.where(beyond < 0, self.bottom_slope[:, None], self.top_slope[:, None])
        return height + slope * beyond

    def backward(self, height: np.ndarray) -> np.ndarray:
        """The positions of height[draw, value]."""
        steps = np.linspace(0, len(self.knots) - 1, 64 * (len(self.knots) - 1) + 1)
        positions = np.interp(steps, np.arange(len(self.knots)), self.knots)
        tables = zip(height, self.forward(positions), strict=True)
        inside = np.array([np.interp(own, table, positions) for own, table in tables])
        below = np.minimum(height - self.heights[:, :1], 0) / self.bottom_slope[:, None]
        above = np.maximum(height - self.heights[:, -1:], 0) / self.top_slope[:, None]
        return inside + below + above

    def tail_slopes(self, latent: Distribution) -> tuple[np.ndarray, np.ndarray]:
        """How fast the normal score of each [draw, row] rises with the height, in either tail.

        It goes on as at the outer knot. But a normal's tail thins with its distance from `mu`, and
        real tails vary less. So the mean log excess over the last knot is shrunk towards the usual.
        """
        power = np.exp(latent.b)

        def at(height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            z = (height - latent.location) / latent.scale
            # Far from its centre, a row's skew and tail weight say little.
            near = z.clip(-2, 2)
            slope = power * np.cosh(power * np.arcsinh(near) - latent.a) / np.hypot(1, near)
            return np.sinh(power * np.arcsinh(z) - latent.a), slope / latent.scale

        z, top = at(self.heights[:, -1:])
        z = np.maximum(z, 0.0)
        # Within 4% of a normal's mean excess over z, and far quicker.
        excess = 2 / (z + np.sqrt(z * z + 2 * np.pi)) / (top * self.slopes[:, -1:])
        is_skewed = 1 / (1 + np.square(np.square(_NARROW_LOG_EXCESS / excess)))
        # Where half of a row's people lie above the last knot, they are no tail.
        is_tail = np.tanh(0.85 * z)
        shrinkage = self.shrinkage[:, None] * is_skewed * is_tail
        return at(self.heights[:, :1])[1], top * (excess / _USUAL_LOG_EXCESS) ** shrinkage


def _roughness(widths: np.ndarray, log_slopes: np.ndarray, guess: float) -> np.ndarray:
    """The size of each draw's ripples, from how far each log slope is from its neighbours' mean."""
    departures = np.diff(log_slopes, 2) / 2
    variance = 1 / widths[1:-1] + (1 / widths[:-2] + 1 / widths[2:]) / 4
    squares = _RIPPLE_EVIDENCE * guess**2 + (departures**2 / variance).sum(axis=1)
    return np.sqrt(squares / (_RIPPLE_EVIDENCE + len(variance)))


def _pile_evidence(widths: np.ndarray, z: np.ndarray) -> np.ndarray:
    """How much denser each end stretch is than the next, in logs, as [draw, end].

    Percentages that crowd towards 0 or 100 usually keep doing so inside the last bin.
    """
    density = np.maximum(np.diff(ndtr(z)), np.finfo(float).tiny) / widths
    rise = np.log(density[:, [0, -1]]) - np.log(density[:, [1, -2]])
    return np.clip(rise, 0.0, _MOST_PILE_EVIDENCE)


def _slopes_at_knots(widths: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The weighted harmonic means of Fritsch and Butland, under which each cubic rises.

    A heap in one bin then does not spill into its neighbours.
    """
    weight = (2 * widths[1:] + widths[:-1]) / (3 * (widths[1:] + widths[:-1]))
    inner = 1 / (weight / slopes[:, :-1] + (1 - weight) / slopes[:, 1:])
    return np.column_stack([slopes[:, 0], inner, slopes[:, -1]])
