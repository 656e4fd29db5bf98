"""A standard distribution, given by two scalar functions that Numba compiles.

Both take `(z, k, out)`. `k[0]` and `k[1]` are the shape parameters a and b on their link scale,
and `k[2:12]` is whatever `prepare(k)` worked out from them.

`tail` reports the smaller tail T at z, scaled so that nothing underflows:

    out[0]  UPPER or LOWER      out[2]  T / exp(c)          out[4]  dT/da / exp(c)
    out[1]  c, best left 0      out[3]  density / exp(c)    out[5]  dT/db / exp(c)

`density` reports the log density and its derivatives in z, a and b in `out[0:4]`.
For a count, the lower tail is P(Y < z) and the density is P(Y = z).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from bambi_binned.latent.native import (
    INTEGERS,
    REALS,
    Pointer,
    caller,
    compiled,
    helper,
    run,
    stack,
)

UPPER, LOWER = 1.0, -1.0
UNDERFLOW = -500.0
"""Below this log probability a tail must be reported with a scale."""

PREPARE = types.void(REALS)
EVALUATE = types.void(types.float64, REALS, REALS)
_MAP = types.void(INTEGERS, types.int64, REALS, REALS, REALS, REALS)
call_prepare = caller(PREPARE)
call_shape = caller(EVALUATE)


@helper
def report(
    out: Pointer, side: float, c: float, tail: float, density: float, da: float, db: float
) -> None:
    """Fill in the result of a `tail` function."""
    out[0], out[1], out[2], out[3], out[4], out[5] = side, c, tail, density, da, db


@helper
def split_scale(log_value: float) -> tuple[float, float]:
    """A number as (c, number / exp(c)), where c is 0 unless the number would underflow."""
    if log_value < UNDERFLOW:
        return log_value, 1.0
    return 0.0, math.exp(log_value)


def _nothing(k: Pointer) -> None:
    pass


@dataclass(frozen=True)
class Shape:
    """The functions of one standard distribution; the module's text gives their contract.

    Attributes:
        tail: The smaller tail and its derivatives.
        density: The log density and its derivatives.
        prepare: Works out constants once for each value of the shape parameters.
        inverse: `(log_p, upper, a, b)` on arrays: where the upper or lower tail is p, for p up to
            a half. Without it the tail is inverted numerically.
        tail_index: `(a, b)` on arrays: moments of this order and above are infinite when the
            scale is 1. Without it every moment exists.
        draw: `(rng, a, b)` on arrays. Only counts need it.
    """

    tail: Callable[..., None]
    density: Callable[..., None]
    prepare: Callable[..., None] = _nothing
    inverse: Callable[..., np.ndarray] | None = None
    tail_index: Callable[..., Any] | None = None
    draw: Callable[..., np.ndarray] | None = None

    def addresses(self) -> list[int]:
        return [
            compiled(self.prepare, PREPARE).address,
            compiled(self.tail, EVALUATE).address,
            compiled(self.density, EVALUATE).address,
        ]

    def tails(self, z: Any, a: Any, b: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """P(Z < z), P(Z >= z) and the density, on arrays that broadcast."""
        below, above, density = self._map(_tails, 3, z, a, b)
        return below, above, density

    def log_tails(self, z: Any, a: Any, b: Any) -> tuple[np.ndarray, np.ndarray]:
        """The logs of P(Z < z) and P(Z >= z), exact however far out z is."""
        below, above = self._map(_log_tails, 2, z, a, b)
        return below, above

    def log_density(self, z: Any, a: Any, b: Any) -> np.ndarray:
        return self._map(_log_density, 1, z, a, b)[0]

    def quantile(self, log_p: Any, upper: Any, a: Any, b: Any) -> np.ndarray:
        """Where the upper tail (or else the lower) has the log probability `log_p`."""
        if self.inverse is None:
            return self._map(_invert, 1, np.where(upper, -log_p, log_p), a, b)[0]
        with np.errstate(divide="ignore", over="ignore"):
            z = self.inverse(log_p, upper, a, b)
        return np.broadcast_to(z, np.broadcast(z, a, b).shape)

    def _map(self, loop: Any, results: int, *inputs: Any) -> np.ndarray:
        shape = np.broadcast(*inputs).shape
        flat = [np.ascontiguousarray(np.broadcast_to(x, shape), dtype=float) for x in inputs]
        out = np.empty((results, *shape))
        run(compiled(loop, _MAP), np.array(self.addresses()), math.prod(shape), *flat, out)
        return out


@helper
def refresh(prepare: int, k: Pointer, a: float, b: float) -> None:
    """Prepare the constants again if the shape parameters have changed."""
    if a != k[0] or b != k[1]:
        k[0], k[1] = a, b
        call_prepare(prepare, (k,))


@helper
def tail_at(tail: int, z: float, k: Pointer, out: Pointer) -> None:
    """Evaluate a tail, keeping infinite arguments out of the shape's arithmetic."""
    if math.isinf(z):
        report(out, math.copysign(1.0, z), -math.inf, 0.0, 0.0, 0.0, 0.0)
    else:
        call_shape(tail, (z, k, out))


def _tails(shape: Pointer, n: int, z: Pointer, a: Pointer, b: Pointer, out: Pointer) -> None:
    k, edge = stack(12), stack(6)
    k[0] = math.nan
    for i in range(n):
        refresh(shape[0], k, a[i], b[i])
        tail_at(shape[1], z[i], k, edge)
        scale = 1.0 if edge[1] == 0 else math.exp(edge[1])
        small = edge[2] * scale if scale > 0 else 0.0
        out[i], out[n + i] = (1 - small, small) if edge[0] == UPPER else (small, 1 - small)
        out[2 * n + i] = edge[3] * scale if scale > 0 else 0.0


@helper
def _log_tail(edge: Pointer, side: float) -> float:
    log_small = edge[1] + math.log(edge[2])
    return log_small if edge[0] == side else math.log1p(-math.exp(log_small))


def _log_tails(shape: Pointer, n: int, z: Pointer, a: Pointer, b: Pointer, out: Pointer) -> None:
    k, edge = stack(12), stack(6)
    k[0] = math.nan
    for i in range(n):
        refresh(shape[0], k, a[i], b[i])
        tail_at(shape[1], z[i], k, edge)
        out[i], out[n + i] = _log_tail(edge, LOWER), _log_tail(edge, UPPER)


def _log_density(shape: Pointer, n: int, z: Pointer, a: Pointer, b: Pointer, out: Pointer) -> None:
    k, node = stack(12), stack(4)
    k[0] = math.nan
    for i in range(n):
        refresh(shape[0], k, a[i], b[i])
        call_shape(shape[2], (z[i], k, node))
        out[i] = node[0]


def _invert(shape: Pointer, n: int, signed: Pointer, a: Pointer, b: Pointer, out: Pointer) -> None:
    """Newton's method in asinh(z), which suits light and heavy tails, kept inside a bracket."""
    k, edge = stack(12), stack(6)
    k[0] = math.nan
    u = 0.0
    for i in range(n):
        refresh(shape[0], k, a[i], b[i])
        side = UPPER if signed[i] > 0 else LOWER
        target = -abs(signed[i])
        if not math.isfinite(target):
            out[i] = signed[i]
            continue
        low, high, last_step = -700.0, 700.0, math.inf
        for _ in range(200):
            z = math.sinh(u)
            tail_at(shape[1], z, k, edge)
            log_tail = _log_tail(edge, side)
            if side * (log_tail - target) > 0:
                low = u
            else:
                high = u
            inverse_tail = 1 / edge[2] if edge[0] == side else math.exp(edge[1] - log_tail)
            slope = edge[3] * inverse_tail * math.hypot(1.0, z)
            # The log of minus the log tail is nearly straight where the log tail is steep.
            step = side * math.log(target / log_tail) * -log_tail / slope
            if abs(step) < 1e-9 or high - low < 1e-13:
                u += step if abs(step) < 1e-9 else 0.0
                break
            reach = 1 + abs(u)
            if not (low < u + step < high and abs(step) < min(reach, last_step)):
                step = max(-reach, min(reach, (low + high) / 2 - u))
            last_step = abs(step)
            u += step
        out[i] = math.sinh(u)
