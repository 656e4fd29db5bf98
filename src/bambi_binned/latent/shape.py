"""A standard distribution, given by scalar functions that Numba compiles."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bambi_binned.latent.passes import Pass, Passes, Points
from bambi_binned.latent.values import LOWER, UPPER, LogDensity, Ratio, Tail

_POINTS_AT_ONCE = 16_384


class ShapeParameters(NamedTuple):
    """The constants of a shape that prepares none: its parameters on their link scale."""

    a: float
    b: float


def _keep_parameters(a: float, b: float) -> ShapeParameters:
    return ShapeParameters(a, b)


@dataclass(frozen=True)
class Shape:
    """A standard distribution, which a `Latent` gives a location, a scale and an axis.

    It may have two shape parameters, a and b, which its functions get on their link scale. The
    functions of z take one number at a time. Numba compiles them and `prepare`, so they may use
    `math` but not SciPy. If one raises, the error is printed and the probability is NaN.

    Parameters
    ----------
    tail : callable
        `tail(z, constants)` gives the smaller tail at z, as a `Tail`.
    density : callable
        `density(z, constants)` gives a `LogDensity`.
    prepare : callable, optional
        `prepare(a, b)` gives the `constants`, a number or a tuple. Without it they are
        `constants.a` and `constants.b`.
    inverse : callable, optional
        `inverse(log_p, upper, a, b)`, on NumPy arrays, gives the z at which the upper tail (or else
        the lower) is p, for p up to a half. Without it the tail is inverted numerically.
    tail_index : callable, optional
        `tail_index(a, b)`, on NumPy arrays: the hidden quantity's moments of this order and above
        are infinite when the scale is 1. Without it every moment is taken to exist.
    draw : callable, optional
        For counts only. `draw(rng, a, b)`, on NumPy arrays, gives random counts.
    ratio : callable, optional
        For counts only. `ratio(z, exp(a), exp(b), trials)` gives P(z + 1) / P(z) as a
        `bambi_binned.latent.values.Ratio`. It speeds up short ranges. Random rounding needs it.
    quick_tail : callable, optional
        Tried before a `tail` that loops. It has no loop, so that it can be vectorised, and gives a
        NaN probability where it is not exact.
    longest_run : int
        A range of more counts than this is found from its tails, and not by `ratio`.
    has_trials : bool
        Whether `prepare` and `draw` take the number of trials as a last argument.
    vectorised : bool
        Whether `prepare` is cheap enough to run at every point. The loop is then vectorised if
        the functions call only those of `bambi_binned.latent.elementary`.

    Examples
    --------
    >>> import math
    >>> import bambi_binned as bb
    >>> def tail(z, constants):
    ...     return bb.Tail(math.copysign(1.0, z), 0.5, 0.5, log_factor=-abs(z))
    >>> def density(z, constants):
    ...     return bb.LogDensity(-abs(z) - math.log(2), -math.copysign(1.0, z))
    >>> laplace = bb.Shape(tail, density)
    """

    tail: Callable[[float, Any], Tail]
    density: Callable[[float, Any], LogDensity]
    prepare: Callable[..., Any] = _keep_parameters
    inverse: Callable[..., np.ndarray] | None = None
    tail_index: Callable[..., Any] | None = None
    draw: Callable[..., np.ndarray] | None = None
    ratio: Callable[[float, float, float, float], Ratio] | None = None
    quick_tail: Callable[[float, Any], Tail] | None = None
    longest_run: int = 40
    has_trials: bool = False
    vectorised: bool = False

    def __post_init__(self) -> None:
        for name, result in ("tail", "Tail"), ("density", "LogDensity"):
            if len(inspect.signature(getattr(self, name)).parameters) != 2:
                raise TypeError(
                    f"A shape's `{name}` takes (z, constants) and returns a bb.{result}. "
                    'See "Adding a family" in the manual.'
                )

    @property
    def passes(self) -> Passes:
        functions = self.tail, self.density, self.prepare, self.ratio, self.quick_tail
        return _shared_passes(*functions, self.has_trials, self.vectorised)

    def tails(
        self, z: ArrayLike, a: ArrayLike, b: ArrayLike, trials: ArrayLike = np.nan
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """P(Z < z), P(Z >= z) and the density, on arrays that broadcast."""
        below, above, density = _apply(
            self.passes.tails, _both_tails, 3, z=z, a=a, b=b, trials=trials
        )
        return below, above, density

    def log_tails(
        self, z: ArrayLike, a: ArrayLike, b: ArrayLike, trials: ArrayLike = np.nan
    ) -> tuple[np.ndarray, np.ndarray]:
        """The logs of P(Z < z) and P(Z >= z), exact however far out z is."""
        below, above = _apply(self.passes.tails, _both_log_tails, 2, z=z, a=a, b=b, trials=trials)
        return below, above

    def log_density(
        self, z: ArrayLike, a: ArrayLike, b: ArrayLike, trials: ArrayLike = np.nan
    ) -> np.ndarray:
        """The log density, or for a count the log probability."""
        return _apply(self.passes.densities, _log_density, 1, z=z, a=a, b=b, trials=trials)[0]

    def quantile(
        self, log_p: ArrayLike, upper: ArrayLike, a: ArrayLike, b: ArrayLike
    ) -> np.ndarray:
        """Where the upper tail (or else the lower) has the log probability `log_p`."""
        if self.inverse is None:
            side = np.where(upper, UPPER, LOWER)
            return _apply(self.passes.quantiles, _z, 1, log_factor=log_p, side=side, a=a, b=b)[0]
        with np.errstate(divide="ignore", over="ignore"):
            z = self.inverse(log_p, upper, a, b)
        return np.broadcast_to(z, np.broadcast(z, a, b).shape)


# Copies of a shape, and families that share one, share its machine code.
_shared_passes = cache(Passes)


def _apply(
    run: Pass, read: Callable[[Points, int], Sequence[np.ndarray]], results: int, **given: Any
) -> list[np.ndarray]:
    """Run a pass over arrays that broadcast, a stretch at a time, and `read` its results."""
    inputs = [np.asarray(values, dtype=float) for values in given.values()]
    outputs = [np.empty(np.broadcast(*inputs).shape) for _ in range(results)]
    points = Points.of(min(outputs[0].size, _POINTS_AT_ONCE))
    access: Any = [["readonly"]] * len(inputs) + [["writeonly"]] * results
    stretches: Any = np.nditer(
        inputs + outputs,
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_flags=access,
        order="C",
        buffersize=_POINTS_AT_ONCE,
    )
    with stretches, np.errstate(divide="ignore", invalid="ignore"):
        for stretch in stretches:
            size = len(stretch[0])
            for name, values in zip(given, stretch, strict=False):
                getattr(points, name)[:size] = values
            run(points, size)
            for output, values in zip(stretch[len(inputs) :], read(points, size), strict=True):
                output[:] = values
    return outputs


def _both_tails(points: Points, size: int) -> list[np.ndarray]:
    small = points.probability[:size]
    density = points.density[:size]
    if points.log_factor[:size].any():
        factor = np.exp(points.log_factor[:size])
        small = np.where(factor == 0, 0.0, small * factor)
        density = np.where(factor == 0, 0.0, density * factor)
    side = points.side[:size]
    signed = side * small
    return [(side == UPPER) - signed, (side == LOWER) + signed, density]


def _both_log_tails(points: Points, size: int) -> list[np.ndarray]:
    small = points.log_factor[:size] + np.log(points.probability[:size])
    large = np.log1p(-np.exp(small))
    is_upper = points.side[:size] == UPPER
    return [np.where(is_upper, large, small), np.where(is_upper, small, large)]


def _log_density(points: Points, size: int) -> list[np.ndarray]:
    return [points.log_density[:size]]


def _z(points: Points, size: int) -> list[np.ndarray]:
    return [points.z[:size]]
