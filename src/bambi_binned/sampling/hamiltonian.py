"""Sampling a nearly normal posterior with short trajectories, if warm-up shows that it is one."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bambi_binned.sampling.chains import Chains, Settings, Statistics, Workers, stacked
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.trajectories import Chain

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
