"""The prior of an open tail: a regression on what the answers show, fitted to real columns.

Everything is written for the upper tail. The lower one is the upper tail of the mirror image.
"""

from dataclasses import dataclass

import numpy as np

_NEAR = 0.25
_OUTER = 0.6
"""The reaches, in normal scores, over which the spread is measured at an end."""
_TYPICAL_LOG_SPREAD = -0.7
_NARROW = -0.85
"""The width of a quantity with a log sd of 0.14, to which the log makes little difference."""
_CLEAR_BEND = 0.25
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

    def spread(start: np.ndarray, reach: np.ndarray) -> np.ndarray:
        covered = np.diff(np.clip(scores, start[:, None], (start + reach)[:, None]))
        return (covered / np.diff(scores)) @ np.diff(knots) / reach

    near, outer = np.minimum(_NEAR, span), np.minimum(_OUTER, span)
    overall = spread(scores[:, 0], span)
    at_end = spread(scores[:, -1] - outer, outer)
    last_bend = np.tanh(np.log(spread(scores[:, -1] - near, near) / at_end))
    bend = np.tanh(np.log(at_end / overall))
    far_bend = np.tanh(np.log(spread(scores[:, 0], outer) / overall))
    depth = np.clip(scores[:, -1], 0, 2.5) - 1
    width = np.tanh(np.log(at_end) - _TYPICAL_LOG_SPREAD) if is_log else np.full_like(span, _NARROW)
    features = [np.ones_like(span), depth, width, width**2, last_bend, bend, np.abs(bend)]
    features += [far_bend, np.abs(far_bend), depth * bend, depth * far_bend]
    # Money turns Pareto in its last few percent, unless the answers are plainly lognormal.
    far_out = depth.clip(0, 0.75) * np.minimum(np.hypot(bend, far_bend) / _CLEAR_BEND, 1)
    features += [is_money * np.ones_like(span), is_money * far_out]
    return at_end, np.column_stack(features)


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
        centre, log_sd, skew, power, power_sd = (features @ coefficients).T[..., None]
        skewed = noise + np.tanh(skew) * (np.hypot(1, noise) - 1)
        spread = spread[:, None] * np.exp(centre + np.exp(log_sd) * skewed)
        return cls(spread, _MOST_POWER - np.logaddexp(0, power - power_sd * noise))

    def distance(self, rise: np.ndarray) -> np.ndarray:
        return self.spread * np.expm1(self.power * np.log1p(rise)) / self.power

    def rise(self, distance: np.ndarray) -> np.ndarray:
        """The inverse of `distance`, which is infinite past the end of the tail."""
        with np.errstate(divide="ignore", over="ignore"):
            grown = np.log1p(np.maximum(self.power * distance / self.spread, -1))
            return np.expm1(grown / self.power)
