"""Independence Metropolis, for a large survey whose posterior is all but normal.

The proposals do not depend on the chain and need no gradient. So each part of the data is evaluated
for all of them while it is in the processor's cache, and the cost of a row stays the same however
many there are.
"""

from dataclasses import replace

import numpy as np

from bambi_binned.likelihood.records import Likelihood, Workspace
from bambi_binned.native import RealMatrix, Reals, Record, copy, entry
from bambi_binned.sampling.chains import Chains, Settings, Statistics, Workers, stacked
from bambi_binned.sampling.density import evaluate_each
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.linear import Predictors, blocks_of, predictors_of
from bambi_binned.sampling.metropolis import metropolis_chain

_PART_POINTS = 8192
_PROPOSALS_AT_ONCE = 100


class Part(Record):
    """Some of the cells, with the predictors of their patterns, for one thread."""

    predictors: Predictors
    likelihood: Likelihood
    workspace: Workspace


class Proposals(Record):
    theta: RealMatrix
    logp: Reals


class Independence:
    """Proposals are standard normal positions around `centre`."""

    def __init__(self, engine: Engine, centre: np.ndarray) -> None:
        self.engine = engine
        self.centre = centre
        problem = engine.problem
        blocks = problem.likelihood.blocks
        step = max(1, _PART_POINTS // max(block.size for block in blocks))
        self.parts = []
        for first in range(0, len(blocks), step):
            own = blocks[first : first + step]
            patterns = np.concatenate([block.pattern for block in own])
            span = slice(int(patterns.min()), int(patterns.max()) + 1)
            maps = []
            for j, x in enumerate(problem.x):
                rows = span if problem.varies[j] else slice(0, 1)
                maps.append((rows, blocks_of(x[rows], problem.design.offset[rows, j])))
            self.parts.append((replace(problem.likelihood, blocks=own), maps))
        self.slope_blocks = blocks_of(
            problem.to_log_slopes, np.zeros(problem.to_log_slopes.shape[0])
        )

    def sample(
        self, settings: Settings, workers: Workers, rngs: list[np.random.Generator]
    ) -> Chains:
        workers.expect(settings.chains * (settings.draws + 1))
        chains = workers.map(lambda rng: self._chain(settings.draws + 1, workers, rng), rngs)
        values = np.array([self.engine.problem.reported(draws) for draws, _ in chains])
        statistics = stacked([own for _, own in chains])
        return Chains("independence", values, statistics, settings.chains * (settings.draws + 1))

    def log_posterior(
        self, positions: np.ndarray, workers: Workers
    ) -> tuple[np.ndarray, np.ndarray]:
        """At each position, with the draws of theta and tau."""
        size = self.engine.problem.size
        logp, draws = evaluate_each(self.engine.density(with_data=False), positions)
        parts = self._parts()
        for first in range(0, len(positions), _PROPOSALS_AT_ONCE):
            rows = slice(first, first + _PROPOSALS_AT_ONCE)
            proposals = Proposals(draws[rows, :size].copy(), logp[rows])
            for part in parts:
                _add_likelihood(part, proposals)
                workers.report(0)
            workers.report(len(proposals.logp))
        return np.where(np.isfinite(logp), logp, -np.inf), draws

    def _chain(
        self, count: int, workers: Workers, rng: np.random.Generator
    ) -> tuple[np.ndarray, Statistics]:
        noise = rng.standard_normal((count, len(self.centre)))
        logp, draws = self.log_posterior(self.centre + noise, workers)
        log_weight = logp + (noise**2).sum(axis=1) / 2
        state, statistics = metropolis_chain(logp, log_weight, np.full(count, -np.inf), 1, rng)
        return draws[state], statistics

    def _parts(self) -> list[Part]:
        problem = self.engine.problem
        work = replace(problem.likelihood.workspace(), keeps_logp=False)
        theta = np.zeros(problem.size)
        parts = []
        for likelihood, maps in self.parts:
            members = predictors_of(self.slope_blocks, work.log_slopes, work.d_log_slopes)
            for j, (rows, blocks) in enumerate(maps):
                members += predictors_of(blocks, work.eta[j, rows], work.d_eta[j, rows])
            parts.append(Part(Predictors.of(members, theta, np.zeros(0)), likelihood, work))
        return parts


@entry
def _add_likelihood(part: Part, proposals: Proposals) -> None:
    for i in range(len(proposals.logp)):
        copy(proposals.theta[i], part.predictors.theta, len(proposals.theta[i]))
        part.predictors.predict(part.predictors)
        proposals.logp[i] += part.likelihood.sweep(part.likelihood, part.workspace, False)
