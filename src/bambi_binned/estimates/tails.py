"""The prior of an open tail: a regression on what the answers show, fitted to real columns.

Everything is written for the upper tail. The lower one is the upper tail of the mirror image.
"""

from dataclasses import dataclass

import numpy as np

_REACH = 0.6
"""In normal scores, that over which the spread and its trend are measured at an end."""
_TYPICAL_LOG_SPREAD = -0.7
_NARROW_LOG_SPREAD = -2.0
"""That of a quantity to which the log makes little difference."""
_CLEAR_BEND = 0.25
_TYPICAL_KNOTS = 6
_TYPICAL_ROUGHNESS = 0.4
_SMOOTH = 0.1
"""The roughness below which the bins follow one curve."""
_MOST_POWER = 2.0
"""With this power the tail is a Pareto's. Below it, every moment exists."""


def tail_features(
    knots: np.ndarray, scores: np.ndarray, is_log: bool, is_money: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The spread at the upper end, and the predictors of the tail as [draw, feature].

    `scores[draw, knot]` are the probits of the shares below the knots. A spread is a distance on
    the axis for each unit of score, which for a normal is its sd everywhere.
    """
    span = scores[:, -1] - scores[:, 0]
    steps = np.diff(scores)
    log_spreads = np.log(np.diff(knots) / steps)

    def spread(start: np.ndarray, reach: np.ndarray) -> np.ndarray:
        covered = np.diff(np.clip(scores, start[:, None], (start + reach)[:, None]))
        return (covered / steps) @ np.diff(knots) / reach

    outer = np.minimum(_REACH, span)
    overall = spread(scores[:, 0], span)
    at_end = spread(scores[:, -1] - outer, outer)
    bend = np.tanh(np.log(at_end / overall))
    far_bend = np.tanh(np.log(spread(scores[:, 0], outer) / overall))
    trend = np.tanh(_slope_near_end(scores, log_spreads))
    depth = np.clip(scores[:, -1], 0, 2.5) - 1
    log_spread = np.log(at_end) if is_log else np.full_like(span, _NARROW_LOG_SPREAD)
    width = np.tanh(log_spread - _TYPICAL_LOG_SPREAD)
    roughness = _roughness(log_spreads)
    rough = np.log((roughness + _SMOOTH) / (_TYPICAL_ROUGHNESS + _SMOOTH))
    smooth = np.exp(-roughness / _SMOOTH)
    # Quantities about as spread as incomes may turn Pareto in their last few percent.
    far_out = depth.clip(0, 0.75) * (1 - width**2)
    detail = np.log(min(len(knots) / _TYPICAL_KNOTS, 3))
    features = [np.ones_like(span), depth, width, width**2, log_spread.clip(0, 1.5)]
    features += [(1 - smooth) * x for x in (bend, abs(bend), depth * bend, far_bend, abs(far_bend))]
    features += [trend, rough, smooth, smooth * trend]
    features += [far_out * far_bend, far_out * detail, far_out * rough]
    is_bent = np.minimum(np.hypot(bend, far_bend) / _CLEAR_BEND, 1)
    features += [is_money * depth.clip(0, 0.75) * is_bent]
    return at_end, np.column_stack(features)


def _roughness(log_spreads: np.ndarray) -> np.ndarray:
    """From 0 to 1. A few bins may lie on a line by chance, and so count as more typical."""
    kinks = np.diff(log_spreads, 2)
    seen = (kinks**2).sum(axis=1) / max(kinks.shape[1], 1)
    typical = _TYPICAL_ROUGHNESS ** kinks.shape[1]
    return np.tanh(np.sqrt((1 - typical) * seen + typical * _TYPICAL_ROUGHNESS**2))


def _slope_near_end(scores: np.ndarray, of_bins: np.ndarray) -> np.ndarray:
    """Of a weighted line through the bins' values, shrunk where they cover few scores."""
    middle = (scores[:, 1:] + scores[:, :-1]) / 2
    weight = np.diff(scores) * np.exp(middle / _REACH)
    weight /= weight.sum(axis=1, keepdims=True)
    offset = middle - (weight * middle).sum(axis=1, keepdims=True)
    return (weight * offset * of_bins).sum(axis=1) / ((weight * offset**2).sum(axis=1) + 0.02)


@dataclass(frozen=True)
class OpenTail:
    """A rise r in normal score past the last knot is `spread * ((1 + r)**power - 1) / power` away.

    A power of 1 is a normal's tail, 2 an exponential's, and below 0 the tail ends.
    """

    spread: np.ndarray
    power: np.ndarray

    @classmethod
    def of(
        cls, spread: np.ndarray, features: np.ndarray, noise: np.ndarray, coefficients: np.ndarray
    ) -> "OpenTail":
        """The tails at standard normal `noise[draw, ...]`, under `coefficients[feature, 5]`."""
        centre, log_sd, skew, power, power_log_sd = (features @ coefficients).T[..., None]
        skewed = noise + np.tanh(skew) * (np.hypot(1, noise) - 1)
        spread = spread[:, None] * np.exp(centre + np.exp(log_sd) * skewed)
        return cls(spread, _MOST_POWER - np.logaddexp(0, power - np.exp(power_log_sd) * noise))

    def distance(self, rise: np.ndarray) -> np.ndarray:
        return self.spread * np.expm1(self.power * np.log1p(rise)) / self.power

    def rise(self, distance: np.ndarray) -> np.ndarray:
        """The inverse of `distance`, which is infinite past the end of the tail."""
        with np.errstate(divide="ignore", over="ignore"):
            grown = np.log1p(np.maximum(self.power * distance / self.spread, -1))
            return np.expm1(grown / self.power)
