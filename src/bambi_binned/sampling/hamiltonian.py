"""Hamiltonian Monte Carlo whose steps are exact for a standard normal.

Under a standard normal, position and momentum turn on a circle. A leapfrog step that moves the
momentum by tan(angle / 2) times the gradient, and the position by sin(angle) times the momentum, is
exactly that turn, however large the angle. For any other density it is still reversible and keeps
volume, so the Metropolis rule corrects it. A quarter turn gives an independent draw, and where the
posterior is nearly normal that takes one or two gradients.
"""

import math
from collections.abc import Iterator

import numpy as np

from bambi_binned.native import Integers, RealMatrix, Reals, Record, entry
from bambi_binned.sampling.chains import Statistics, Workers
from bambi_binned.sampling.engine import Density, Engine
from bambi_binned.sampling.vectors import add_multiple, copy, dot

_TURN = 0.64 * math.pi
"""A little past a quarter turn, successive draws tend to lie on opposite sides of the mean."""
_JITTER = 0.1
_FINE_SHARE, _FINE_FACTOR = 0.05, 3
"""Some trajectories take finer steps, to reach and leave places where the density is steep."""
DIVERGENT_ERROR = 1000.0
_BATCH_VALUES, _BATCH_WORK = 500_000, 20_000_000
"""A batch of iterations holds about this many values in an array, and evaluates as many cells."""


class Batch(Record):
    """Some iterations of one chain. The states have one more row, for where it stood before.

    Attributes:
        tolerance: An iteration is accepted if its energy error is below this.
    """

    density: Density
    momentum: RealMatrix
    steps: Integers
    angle: Reals
    tolerance: Reals
    position: RealMatrix
    gradient: RealMatrix
    draw: RealMatrix
    logp: Reals
    energy: Reals
    energy_error: Reals

    def statistics(self) -> Statistics:
        """Under nutpie's names."""
        return {
            "depth": np.ceil(np.log2(self.steps + 1)).astype(np.int64),
            "diverging": self.energy_error > DIVERGENT_ERROR,
            "energy": self.energy,
            "energy_error": self.energy_error,
            "logp": self.logp[1:],
            "maxdepth_reached": np.zeros(len(self.steps), dtype=bool),
            "mean_tree_accept": np.exp(-np.maximum(self.energy_error, 0)),
            "n_steps": self.steps,
            "step_size": self.angle,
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
        longest = min(_BATCH_VALUES / len(self.position), _BATCH_WORK / self.cells / mean_steps)
        while iterations:
            batch = self._batch(min(iterations, math.ceil(longest)), mean_steps)
            iterate(batch)
            self.position = batch.position[-1].copy()
            self.gradients += int(batch.steps.sum()) + 1
            iterations -= len(batch.steps)
            workers.report(len(batch.steps))
            yield batch

    def _batch(self, iterations: int, mean_steps: float) -> Batch:
        rng = self.rng
        factor = np.where(rng.random(iterations) < _FINE_SHARE, _FINE_FACTOR, 1)
        steps = (mean_steps * factor + rng.random(iterations)).astype(np.int64)
        angle = np.minimum(_TURN / steps, math.pi / 2)
        states = (iterations + 1, len(self.position))
        batch = Batch(
            density=self.density,
            momentum=rng.standard_normal((iterations, len(self.position))),
            steps=steps,
            angle=angle * rng.uniform(1 - _JITTER, 1 + _JITTER, iterations),
            tolerance=rng.standard_exponential(iterations),
            position=np.empty(states),
            gradient=np.empty(states),
            draw=np.empty(states),
            logp=np.empty(iterations + 1),
            energy=np.empty(iterations),
            energy_error=np.empty(iterations),
        )
        batch.logp[0] = self.density.at(self.position)
        batch.position[0] = self.position
        batch.gradient[0] = self.density.gradient
        batch.draw[0] = self.density.draw
        return batch


@entry
def iterate(batch: Batch) -> None:
    density = batch.density
    for i in range(len(batch.steps)):
        momentum = batch.momentum[i]
        copy(density.position, batch.position[i])
        copy(density.gradient, batch.gradient[i])
        before = dot(momentum, momentum) / 2 - batch.logp[i]
        half_step = math.tan(batch.angle[i] / 2)
        full_step = math.sin(batch.angle[i])
        logp = -math.inf
        for _ in range(batch.steps[i]):
            add_multiple(momentum, half_step, density.gradient)
            add_multiple(density.position, full_step, momentum)
            logp = density.evaluate(density)
            if logp == -math.inf:
                break
            add_multiple(momentum, half_step, density.gradient)
        after = dot(momentum, momentum) / 2 - logp
        batch.energy_error[i] = math.inf if math.isnan(after - before) else after - before

        accepted = batch.energy_error[i] < batch.tolerance[i]
        batch.energy[i] = after if accepted else before
        batch.logp[i + 1] = logp if accepted else batch.logp[i]
        copy(batch.position[i + 1], density.position if accepted else batch.position[i])
        copy(batch.gradient[i + 1], density.gradient if accepted else batch.gradient[i])
        copy(batch.draw[i + 1], density.draw if accepted else batch.draw[i])
