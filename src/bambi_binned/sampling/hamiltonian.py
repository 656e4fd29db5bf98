"""Hamiltonian Monte Carlo whose steps are exact for a standard normal.

Under a standard normal, position and momentum turn on a circle. A leapfrog step that moves the
momentum by tan(angle / 2) times the gradient, and the position by sin(angle) times the momentum, is
exactly that turn, however large the angle. For any other density it is still reversible and keeps
volume, so the Metropolis rule corrects it. A quarter turn gives an independent draw, and where the
posterior is nearly normal that takes one or two gradients.

Where the density is too steep for such steps, the energy shows it, and the same trajectory is
followed again with finer ones.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bambi_binned.native import (
    Flags,
    Integers,
    RealMatrix,
    Reals,
    Record,
    add_multiple,
    copy,
    dot,
    entry,
)
from bambi_binned.sampling.chains import Chains, Settings, Statistics, Workers, stacked
from bambi_binned.sampling.density import Density, State
from bambi_binned.sampling.engine import Engine
from bambi_binned.spec.budgets import block_length

_WINDOW_ENDS = np.array([0.06, 0.14, 0.3, 0.6, 1.0])
_FIRST_STEPS = 3.0
_NORMAL_STEPS = 2.25
_MOST_STEPS = 32
_MOST_STEPS_A_DRAW = 100
_CHEAP_DRAW = 3_000
_AFFORDABLE_DRAW = 30_000
"""In evaluations of a cell or a coordinate. A fit then takes about half a second, or five."""
_REJECTIONS = 0.6
"""NUTS can pick among its steps and this sampler cannot, so it aims at fewer rejections."""
_COSTLY_CELLS = 10_000
"""With more, a draw may take a single step, and is rejected as often as the settings allow."""
_THINNED_AUTOCORRELATION = 0.3
_CAUTIOUS_THIN = 3

_TURN = 0.53 * math.pi
"""A quarter turn suits the tails best. A little more makes up for the rejections."""
_JITTER = 0.1
_FORWARDS = 1
_BACKWARDS = -1
_TOLERATED_ERROR = 2.0
_REFINEMENT = 3
_MOST_REFINEMENT = 27
_DIVERGENT_ERROR = 1000.0
_BATCH_ITERATIONS = 500
_BATCH_CELLS = 20_000_000
"""A batch cannot be interrupted, so it makes no more iterations or evaluations of a cell."""


@dataclass(frozen=True)
class Window:
    """A part of warm-up, as [chain, iteration, ...]. A refined trajectory has an infinite error."""

    position: np.ndarray
    energy_error: np.ndarray

    def rejections(self) -> float:
        """The share of them. A chain that is stuck counts for more than its part."""
        share = -np.expm1(-np.maximum(self.energy_error, 0)).mean(axis=1)
        return (2 * share.mean() + share.max()) / 3

    def autocorrelation(self) -> float:
        """The largest of any coordinate."""
        jumps = (np.diff(self.position, axis=1) ** 2).mean(axis=(0, 1))
        return float((1 - jumps / (2 * self.position.var(axis=(0, 1)) + 1e-300)).max())


class HamiltonianSampler:
    """Warm-up learns the number of steps and the thinning from all chains together."""

    def __init__(
        self, engine: Engine, settings: Settings, workers: Workers, rng: np.random.Generator
    ) -> None:
        self.engine = engine
        self.settings = settings
        self.workers = workers
        self.chains = [Chain(engine, own) for own in rng.spawn(settings.chains)]
        self.mean_steps = _FIRST_STEPS
        self.thin = settings.thin
        is_costly = self.chains[0].cells > _COSTLY_CELLS
        self.fewest_steps = 1 if is_costly else 2
        self.wanted_rejections = (1 if is_costly else _REJECTIONS) * (1 - settings.target_accept)

    @property
    def gradients(self) -> int:
        return sum(chain.gradients for chain in self.chains)

    def warm_up(self) -> bool:
        """Whether short trajectories suit this posterior."""
        ends = np.unique(np.ceil(_WINDOW_ENDS * self.settings.tune).astype(int))
        for length in np.diff(ends, prepend=0):
            window = self._window(length)
            self._adapt_steps(window)
        correlation = window.autocorrelation() if length > 1 else 1.0
        by_chance = math.sqrt(2 * math.log(self.engine.dimension) / window.energy_error.size)
        if correlation - by_chance > _THINNED_AUTOCORRELATION:
            self.thin = max(self.thin, round((1 + correlation) / (1.01 - correlation)))
        cost = self.mean_steps * (self.chains[0].cells + self.engine.dimension)
        if self.mean_steps > _NORMAL_STEPS:
            # Such a posterior is not normal, and may have slow parts that warm-up has missed.
            self.thin = max(self.thin, min(_CAUTIOUS_THIN, int(_CHEAP_DRAW / cost)))
        is_quick = self.mean_steps * self.thin <= _MOST_STEPS_A_DRAW
        is_affordable = cost * self.thin <= _AFFORDABLE_DRAW * self.settings.thin
        return self.mean_steps < _MOST_STEPS and (is_quick or is_affordable)

    def sample(self) -> Chains:
        settings = self.settings
        thin = self.thin
        self.workers.expect(settings.chains * settings.draws * thin)
        problem = self.engine.problem
        values = problem.room_for(settings.chains, settings.draws)

        def run(number: int) -> Statistics:
            parts = []
            done = 0
            for batch in self.chains[number].run(
                settings.draws * thin, self.mean_steps, self.workers
            ):
                draws = batch.reached().draw[-done % thin :: thin]
                first = math.ceil(done / thin)
                values[number, first : first + len(draws)] = problem.reported(draws)
                done += len(batch.steps)
                parts.append(batch.statistics())
            return {name: np.concatenate([x[name] for x in parts])[::thin] for name in parts[0]}

        statistics = stacked(self.workers.map(run, range(settings.chains)))
        return Chains("hmc", values, statistics, self.gradients)

    def _window(self, iterations: int) -> Window:
        shape = (len(self.chains), iterations, self.engine.dimension)
        window = Window(np.empty(shape), np.empty(shape[:2]))

        def run(number: int) -> None:
            done = 0
            for batch in self.chains[number].run(iterations, self.mean_steps, self.workers):
                own = number, slice(done, done + len(batch.steps))
                window.position[own] = batch.reached().position
                window.energy_error[own] = np.where(
                    batch.refinement > 1, np.inf, batch.energy_error
                )
                done += len(batch.steps)

        self.workers.map(run, range(len(self.chains)))
        return window

    def _adapt_steps(self, window: Window) -> None:
        """The energy error is about normal, with a standard deviation that goes as angle²."""
        error_sd, wanted_sd = ndtri(
            (1 + np.array([window.rejections(), self.wanted_rejections])) / 2
        )
        factor = np.clip(np.sqrt(error_sd / wanted_sd), 0.4, 2.5)
        self.mean_steps = float(np.clip(self.mean_steps * factor, self.fewest_steps, _MOST_STEPS))


class Batch(Record):
    """Some iterations of one chain. `states` and `logp` begin with one more, for where it stood.

    Attributes:
        threshold: A trajectory is accepted if its energy error is below this.
        refinement: How many times the planned `steps` the trajectory took.
        gradients: How many were evaluated.
    """

    travel: "Callable[[Batch, int, int, int], float]"
    density: Density
    momentum: RealMatrix
    steps: Integers
    angle: Reals
    threshold: Reals
    states: RealMatrix
    logp: Reals
    energy: Reals
    energy_error: Reals
    accepted: Flags
    refinement: Integers
    gradients: Integers
    end_momentum: Reals
    end_logp: Reals

    def reached(self) -> State:
        """After each iteration."""
        return State.of(self.states[1:])

    def statistics(self) -> Statistics:
        """Under ArviZ's names."""
        chance = np.exp(-np.maximum(self.energy_error, 0))
        is_irreversible = ~self.accepted & (self.energy_error < self.threshold)
        return {
            "tree_depth": np.ceil(np.log2(self.steps * self.refinement + 1)).astype(np.int64),
            "diverging": self.energy_error > _DIVERGENT_ERROR,
            "energy": self.energy,
            "energy_error": self.energy_error,
            "lp": self.logp[1:],
            "reached_max_treedepth": np.zeros(len(self.steps), dtype=bool),
            "acceptance_rate": np.where(is_irreversible, 0.0, chance),
            "n_steps": self.gradients,
            "step_size": self.angle / self.refinement,
        }


class Chain:
    """A chain that starts from a draw of the approximation."""

    def __init__(self, engine: Engine, rng: np.random.Generator) -> None:
        self.rng = rng
        self.density = density = engine.density()
        self.cells = len(engine.problem.merged.weight)
        self.gradients = 0
        self.position = rng.standard_normal(engine.dimension)
        while not math.isfinite(density.at(self.position)) and abs(self.position).max() > 1e-6:
            self.position /= 2

    def run(self, iterations: int, mean_steps: float, workers: Workers) -> Iterator[Batch]:
        longest = min(
            _BATCH_ITERATIONS,
            block_length(len(self.position)),
            _BATCH_CELLS / self.cells / mean_steps,
        )
        while iterations:
            batch = self._batch(min(iterations, math.ceil(longest)), mean_steps)
            _iterate(batch)
            self.position = batch.reached().position[-1].copy()
            self.gradients += int(batch.gradients.sum()) + 1
            iterations -= len(batch.steps)
            workers.report(len(batch.steps))
            yield batch

    def _batch(self, iterations: int, mean_steps: float) -> Batch:
        rng = self.rng
        steps = (mean_steps + rng.random(iterations)).astype(np.int64)
        angle = np.minimum(_TURN / steps, math.pi / 2)
        batch = Batch(
            travel=_travel,
            density=self.density,
            momentum=rng.standard_normal((iterations, len(self.position))),
            steps=steps,
            angle=angle * rng.uniform(1 - _JITTER, 1 + _JITTER, iterations),
            threshold=rng.standard_exponential(iterations),
            states=np.empty((iterations + 1, len(self.density.state))),
            logp=np.empty(iterations + 1),
            energy=np.empty(iterations),
            energy_error=np.empty(iterations),
            accepted=np.empty(iterations, dtype=bool),
            refinement=np.empty(iterations, dtype=np.int64),
            gradients=np.zeros(iterations, dtype=np.int64),
            end_momentum=np.empty(len(self.position)),
            end_logp=np.empty(1),
        )
        batch.logp[0] = self.density.at(self.position)
        batch.states[0] = self.density.state
        return batch


@entry
def _iterate(batch: Batch) -> None:
    for i in range(len(batch.steps)):
        momentum = batch.momentum[i]
        before = dot(momentum, momentum) / 2 - batch.logp[i]
        refinement = 1
        while True:
            error = batch.travel(batch, i, _FORWARDS, refinement) - before
            if math.fabs(error) < _TOLERATED_ERROR or refinement == _MOST_REFINEMENT:
                break
            refinement *= _REFINEMENT
        batch.refinement[i] = refinement
        batch.energy_error[i] = error
        batch.logp[i + 1] = batch.end_logp[0]
        copy(batch.density.state, batch.states[i + 1], len(batch.density.state))
        copy(batch.end_momentum, momentum, len(batch.end_momentum))

        # The way back must need as fine steps, or the move would not be reversible.
        accepted = error < batch.threshold[i]
        while accepted and refinement > 1:
            refinement //= _REFINEMENT
            error_back = batch.travel(batch, i, _BACKWARDS, refinement) - before - error
            accepted = math.fabs(error_back) >= _TOLERATED_ERROR
        batch.accepted[i] = accepted
        batch.energy[i] = before + error if accepted else before
        if not accepted:
            batch.logp[i + 1] = batch.logp[i]
            copy(batch.states[i], batch.states[i + 1], len(batch.states[i]))


@entry
def _travel(batch: Batch, i: int, direction: int, refinement: int) -> float:
    """Follow the trajectory of iteration `i`, and return the energy at its other end."""
    density = batch.density
    momentum = batch.end_momentum
    copy(batch.momentum[i], momentum, len(batch.momentum[i]))
    start = batch.states[i if direction == _FORWARDS else i + 1]
    copy(start, density.state, len(start))
    angle = direction * batch.angle[i] / refinement
    half_step = math.tan(angle / 2)
    full_step = math.sin(angle)
    for _ in range(batch.steps[i] * refinement):
        add_multiple(momentum, half_step, density.gradient)
        add_multiple(density.position, full_step, momentum)
        batch.end_logp[0] = density.evaluate(density)
        batch.gradients[i] += 1
        if batch.end_logp[0] == -math.inf:
            return math.inf
        add_multiple(momentum, half_step, density.gradient)
    return dot(momentum, momentum) / 2 - batch.end_logp[0]
