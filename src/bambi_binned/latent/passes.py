"""A shape's scalar functions, applied to arrays.

Each loop is compiled for each shape, with the shape's functions copied into it. Only these loops
touch memory, so a shape cannot write anywhere.
"""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bambi_binned.latent.values import Tail
from bambi_binned.native import (
    Entry,
    Reals,
    Record,
    aligned_rows,
    fill,
    helper,
    inline,
    where,
    whole_lines,
)

_MOST_STEPS = 200
_REACH = 700.0
_TOLERANCE = 1e-9


class _Columns(Record):
    @classmethod
    def of(cls, size: int, **given: Reals) -> Self:
        """The arrays that are not given are new."""
        names = cls.__annotations__
        return cls(**dict(zip(names, aligned_rows(len(names), size), strict=True)) | given)


class Points(_Columns):
    """Standardised values with their shape parameters, and what a pass finds there.

    The tail pass writes the fields of a `Tail`. The density pass writes `log_density`, `d_z`,
    `d_a` and `d_b`. The quantile pass reads `side` and `log_factor`, and writes `z`.
    """

    z: Reals
    a: Reals
    b: Reals
    trials: Reals
    side: Reals
    probability: Reals
    density: Reals
    log_factor: Reals
    log_density: Reals
    d_z: Reals
    d_a: Reals
    d_b: Reals


class Runs(_Columns):
    """Sums over runs of counts by Horner's rule, from the last count of a run back to its first.

    Attributes:
        first: The first count of each run.
        chance: The weight of the count that is being added.
        total: The weighted sum so far, over the probability of the count that was added last.
        d_a: The derivative of `total` in a, and `d_b` that in b.
    """

    first: Reals
    exp_a: Reals
    exp_b: Reals
    trials: Reals
    chance: Reals
    total: Reals
    d_a: Reals
    d_b: Reals


type Pass = Entry[[Points, int], None]


@dataclass(frozen=True)
class Passes:
    """The compiled loops of one shape. Each covers the first `size` places of its record."""

    tail: Callable[..., Any]
    density: Callable[..., Any]
    prepare: Callable[..., Any]
    ratio: Callable[..., Any] | None
    quick_tail: Callable[..., Any] | None
    has_trials: bool
    vectorised: bool

    @cached_property
    def tails(self) -> Pass:
        tail = self._guarded(self.tail, "tail")
        first_try = self._guarded(self.quick_tail, "quick_tail") if self.quick_tail else tail
        has_second_try = self.quick_tail is not None
        prepare = self._prepare
        may_raise = not self._is_ours
        in_vectors = self.vectorised and self._is_ours and not self.ratio

        def tails(points: Points, size: int) -> None:
            if may_raise:
                fill(points.probability, size, math.nan)
            # A point that is left over costs as much as a whole line of them.
            for i in range(whole_lines(size) if in_vectors else size):
                _store_tail(points, i, tail(points, i, prepare(points, i)))

        def tails_in_stretches(points: Points, size: int) -> None:
            if may_raise:
                fill(points.probability, size, math.nan)
            end = 0
            while end < size:
                start = end
                end = _end_of_parameters(points, start, size)
                constants = prepare(points, start)
                # An index that might count from the end would keep the loop from being vectorised.
                for i in range(np.uint64(start), np.uint64(end)):
                    _store_tail(points, i, first_try(points, i, constants))
                for i in range(start, end if has_second_try else start):
                    if math.isnan(points.probability[i]):
                        _store_tail(points, i, tail(points, i, constants))

        return self._entry(tails if self.vectorised else tails_in_stretches, in_vectors)

    @cached_property
    def densities(self) -> Pass:
        density = self._compile(self.density)
        prepare = self._prepare
        vectorised = self.vectorised
        may_raise = not self._is_ours

        def densities(points: Points, size: int) -> None:
            if may_raise:
                fill(points.log_density, size, math.nan)
            constants = prepare(points, 0)
            for i in range(size):
                if vectorised or _has_new_parameters(points, i):
                    constants = prepare(points, i)
                found = density(points.z[i], constants)
                points.log_density[i] = found.value
                points.d_z[i] = found.by_z
                points.d_a[i] = found.by_a
                points.d_b[i] = found.by_b

        return self._entry(densities)

    @cached_property
    def quantiles(self) -> Pass:
        inverse = _make_inverse(self._guarded(self.tail, "inverted_tail"), self._name("inverse"))
        prepare = self._prepare

        def quantiles(points: Points, size: int) -> None:
            fill(points.z, size, math.nan)
            constants = prepare(points, 0)
            guess = 0.0
            for i in range(size):
                if _has_new_parameters(points, i):
                    constants = prepare(points, i)
                z = inverse(points, i, constants, guess)
                points.z[i] = z
                guess = z if math.isfinite(z) else guess

        return self._entry(quantiles)

    @cached_property
    def extend_runs(self) -> Entry[[Runs, int, int], None]:
        """Adds to each sum the count that lies `step` above its first."""
        ratio: Any = self.ratio and self._compile(self.ratio)

        def extend_runs(runs: Runs, size: int, step: int) -> None:
            for i in range(size):
                found = ratio(runs.first[i] + step, runs.exp_a[i], runs.exp_b[i], runs.trials[i])
                total = runs.total[i]
                runs.d_a[i] = found.value * (runs.d_a[i] + found.d_a * total)
                runs.d_b[i] = found.value * (runs.d_b[i] + found.d_b * total)
                runs.total[i] = found.value * total + runs.chance[i]

        return self._entry(extend_runs)

    @cached_property
    def _prepare(self) -> Any:
        prepare = self._compile(self.prepare)

        def with_trials(points: Points, i: int) -> Any:
            return prepare(points.a[i], points.b[i], points.trials[i])

        def without_trials(points: Points, i: int) -> Any:
            return prepare(points.a[i], points.b[i])

        return inline(self._named(with_trials if self.has_trials else without_trials))

    def _guarded(self, function: Any, job: str) -> Any:
        """Keeps the ends of the support out of the shape's arithmetic."""
        tail = self._compile(function)
        has_trials = self.has_trials
        # The tails of counts have loops, even where their densities have none.
        in_vectors = function is self.quick_tail or (self.vectorised and not self.ratio)

        def guarded_tail(points: Points, i: int, constants: Any) -> Tail:
            z = points.z[i]
            is_beyond = (abs(z) == math.inf) | (has_trials & (z > points.trials[i]))
            nothing = Tail(math.copysign(1.0, z), 0.0, 0.0)
            if in_vectors:
                return where(is_beyond, nothing, tail(z, constants))
            return nothing if is_beyond else tail(z, constants)

        guarded_tail.__name__ = job
        return inline(self._named(guarded_tail))

    @property
    def _functions(self) -> list[Any]:
        given = self.tail, self.density, self.prepare, self.ratio, self.quick_tail
        return [each for each in given if each]

    @property
    def _is_ours(self) -> bool:
        return all(each.__module__.startswith("bambi_binned.") for each in self._functions)

    def _compile(self, function: Any) -> Any:
        """A user's function may index a table of its own, so its bounds are checked."""
        plain = getattr(function, "py_func", function)
        return helper(plain, forceinline=True, boundscheck=None if self._is_ours else True)

    def _name(self, job: str) -> str:
        """Machine code is cached and linked by name, so no two shapes may share one."""
        names = [f"{each.__module__}.{each.__qualname__}" for each in self._functions]
        digest = hashlib.sha256(repr([names, self.has_trials, self.vectorised]).encode())
        return f"{job}_{self.tail.__module__.rpartition('.')[-1]}_{digest.hexdigest()[:8]}"

    def _named[F: Callable[..., Any]](self, function: F) -> F:
        function.__qualname__ = self._name(function.__name__)
        return function

    def _entry[**P](self, loop: Callable[P, None], interleaved: bool = False) -> Entry[P, None]:
        return Entry(self._named(loop), cached=self._is_ours, interleaved=interleaved)


@inline
def _has_new_parameters(points: Points, i: int) -> bool:
    if i == 0:
        return False
    is_same = points.a[i] == points.a[i - 1] and points.b[i] == points.b[i - 1]
    # A shape without trials has NaN there, which differs from nothing by this test.
    return not is_same or abs(points.trials[i] - points.trials[i - 1]) > 0


@inline
def _end_of_parameters(points: Points, start: int, size: int) -> int:
    """How far the points keep the shape parameters that they have at `start`."""
    end = start + 1
    while end < size and not _has_new_parameters(points, end):
        end += 1
    return end


@inline
def _store_tail(points: Points, i: int, tail: Tail) -> None:
    points.side[i] = tail.side
    points.probability[i] = tail.probability
    points.density[i] = tail.density
    points.d_a[i] = tail.by_a
    points.d_b[i] = tail.by_b
    points.log_factor[i] = tail.log_factor


def _make_inverse(tail: Any, name: str) -> Any:
    """Quantiles by Newton's method in a bracket. u = asinh(z) suits light and heavy tails."""

    def inverse(points: Any, i: int, constants: Any, guess: float) -> float:
        side = points.side[i]
        target = points.log_factor[i]
        if not math.isfinite(target):
            return -side * target
        u = math.asinh(guess)
        low = -_REACH
        high = _REACH
        last_step = math.inf
        for _ in range(_MOST_STEPS):
            z = points.z[i] = math.sinh(u)
            found = tail(points, i, constants)
            log_tail = found.log_factor + math.log(found.probability)
            hazard = found.density / found.probability
            if found.side != side:
                log_tail = math.log1p(-math.exp(log_tail))
                hazard = found.density * math.exp(found.log_factor - log_tail)
            if side * (log_tail - target) > 0:
                low = u
            else:
                high = u
            # The log of minus the log tail is nearly straight where the log tail is steep.
            step = side * math.log(target / log_tail) * -log_tail / (hazard * math.hypot(1.0, z))
            if abs(step) < _TOLERANCE:
                return math.sinh(u + step)
            if high - low < 1e-13:
                break
            longest = 1 + abs(u)
            if not (low < u + step < high and abs(step) < min(longest, last_step)):
                step = max(-longest, min(longest, (low + high) / 2 - u))
            last_step = abs(step)
            u += step
        return math.sinh(u)

    inverse.__qualname__ = name
    return helper(inverse)
