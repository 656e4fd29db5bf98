"""A latent family with arrays for its parameters: probabilities, quantiles and draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bambi_binned.latent.record import Latent


@dataclass(frozen=True)
class Distribution:
    """Parameters broadcast against each other. Positions are on the family's axis."""

    latent: Latent
    location: np.ndarray
    scale: np.ndarray
    a: np.ndarray
    b: np.ndarray
    trials: np.ndarray | None = None

    def map(self, function: Any) -> "Distribution":
        """Index or reshape every parameter alike."""
        arrays = self.location, self.scale, *self._shape_arguments
        return Distribution(self.latent, *map(function, arrays))

    @property
    def _shape_arguments(self) -> tuple[np.ndarray, ...]:
        if self.trials is None and self.latent.shape.has_trials:
            raise ValueError(f"The {self.latent.name} family needs the number of trials.")
        return (self.a, self.b) if self.trials is None else (self.a, self.b, self.trials)

    def draw_count(self, rng: np.random.Generator) -> np.ndarray:
        """A random count, from the shape's own generator."""
        assert self.latent.shape.draw
        return self.latent.shape.draw(rng, *self._shape_arguments).astype(float)

    def tails(self, position: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probabilities below and above a position, and the density there."""
        z = (position - self.location) / self.scale
        below, above, density = self.latent.shape.tails(z, *self._shape_arguments)
        return below, above, density / self.scale

    def log_tails(self, position: Any) -> tuple[np.ndarray, np.ndarray]:
        z = (position - self.location) / self.scale
        return self.latent.shape.log_tails(z, *self._shape_arguments)

    def log_density(self, position: Any) -> np.ndarray:
        z = (position - self.location) / self.scale
        return self.latent.shape.log_density(z, *self._shape_arguments) - np.log(self.scale)

    def quantile(self, log_p: Any, upper: Any) -> np.ndarray:
        """The position with log probability `log_p` above it (or else below it)."""
        return self.location + self.scale * self.latent.shape.quantile(log_p, upper, self.a, self.b)

    def tail_index(self) -> np.ndarray:
        """Moments of this order and above do not exist."""
        index = self.latent.shape.tail_index
        value = np.inf if index is None else index(self.a, self.b)
        return value / (self.scale if self.latent.axis.kind == "log" else np.ones_like(self.scale))

    def between(self, lower: Any, upper: Any) -> "Slice":
        return Slice(self, lower, upper, *self.log_tails(lower), *self.log_tails(upper))


@dataclass(frozen=True)
class Slice:
    """A distribution given that it lies from `lower` up to `upper`, however unlikely that is."""

    whole: Distribution
    lower: np.ndarray
    upper: np.ndarray
    log_below_lower: np.ndarray
    log_above_lower: np.ndarray
    log_below_upper: np.ndarray
    log_above_upper: np.ndarray

    @property
    def _ends(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which side has the smaller tails, and their logs at the inner and the outer end."""
        high = self.log_above_lower < self.log_below_upper
        inner = np.where(high, self.log_above_lower, self.log_below_upper)
        return high, inner, np.where(high, self.log_above_upper, self.log_below_lower)

    def log_mass(self) -> np.ndarray:
        _, inner, outer = self._ends
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(outer < inner, inner + np.log(-np.expm1(outer - inner)), -np.inf)

    def share_below(self, position: Any) -> np.ndarray:
        high, inner, outer = self._ends
        below, above = self.whole.log_tails(np.clip(position, self.lower, self.upper))
        with np.errstate(invalid="ignore", divide="ignore"):
            inward = np.expm1(np.where(high, above, below) - inner) / np.expm1(outer - inner)
        share = np.where(high, inward, 1 - inward)
        # A point, or a slice too thin for its tails to differ, is a step.
        return np.where(outer < inner, share, position >= self.upper)

    def quantile(self, log_below: Any, log_above: Any) -> np.ndarray:
        """The position with these log shares of the slice below and above it."""
        below = _log_add(self.log_below_lower + log_above, self.log_below_upper + log_below)
        above = _log_add(self.log_above_lower + log_above, self.log_above_upper + log_below)
        log_p, upper = np.minimum(below, above), above < below
        if self.whole.latent.is_count:
            return self._count_quantile(log_p, upper)
        # Only rounding can leave the slice.
        return np.clip(self.whole.quantile(log_p, upper), self.lower, self.upper)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        share = rng.uniform(np.finfo(float).tiny, 1, self.log_below_lower.shape)
        return self.quantile(np.log(share), np.log1p(-share))

    def _count_quantile(self, log_p: np.ndarray, upper: np.ndarray) -> np.ndarray:
        low = np.broadcast_to(np.maximum(self.lower, 0), log_p.shape)
        high = np.broadcast_to(self.upper, log_p.shape)
        while (high - low > 1).any():
            middle = np.where(np.isinf(high), 2 * low + 1, np.ceil((low + high) / 2))
            below, above = self.whole.log_tails(middle)
            reached = np.where(upper, above >= log_p, below <= log_p) & (middle < high)
            low, high = np.where(reached, middle, low), np.where(reached, high, middle)
        return low


def _log_add(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`np.logaddexp`, from functions that NumPy vectorises."""
    larger = np.maximum(x, y)
    with np.errstate(invalid="ignore"):
        return larger + np.log1p(np.exp(np.fmin(np.minimum(x, y) - larger, 0.0)))
