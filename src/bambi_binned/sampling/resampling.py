"""Sampling a mixture whose components can be arranged in several ways.

No trajectory crosses between such modes. Instead, adaptive importance sampling learns a proposal
that covers them all. Each iteration then picks one of many independent proposals by weight, and the
multiple-try Metropolis rule accepts it or not, so the chains have the exact posterior.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.chains import Chains, Settings, Statistics, Workers, stacked
from bambi_binned.sampling.density import Density
from bambi_binned.sampling.problem import Problem
from bambi_binned.sampling.proposal import MixtureCoordinates
from bambi_binned.spec.budgets import blocks

_MOST_UNKNOWNS = 300
_MOST_LEARNED = 30
_MOST_CELLS = 5_000
_STREAMS = 4
_STREAM_DRAWS = 4_000
"""A round of warm-up draws this many proposals from each of some streams of random numbers."""
_FEWEST_ROUNDS = 10
_MOST_ROUNDS = 30
_REMEMBERED_ROUNDS = 4
_MOST_PARTS = 80
_FITTED_POINTS = 15_000
_GOOD_EFFICIENCY = 0.2
_LEAST_EFFICIENCY = 0.001
_EFFECTIVE_TRIES = 20
_MOST_TRIES = 400


def can_resample(problem: Problem) -> bool:
    """Whether this is a mixture small enough for the million evaluations that it may take."""
    learned = problem.size - problem.group_effects + len(problem.scale_priors)
    is_small = problem.size <= _MOST_UNKNOWNS and learned <= _MOST_LEARNED
    return (
        problem.merged.law.components > 1 and is_small and len(problem.merged.weight) <= _MOST_CELLS
    )


@dataclass(frozen=True)
class Sample:
    """Proposals, with their log posterior and log importance weight."""

    points: np.ndarray
    effects: np.ndarray
    draws: np.ndarray
    logp: np.ndarray
    log_weight: np.ndarray


class Resampler:
    """Its `efficiency` is the effective number of the proposals, as a share of them."""

    def __init__(
        self,
        modes: list[Approximation],
        settings: Settings,
        workers: Workers,
        rng: np.random.Generator,
    ) -> None:
        self.coordinates = MixtureCoordinates(modes[0])
        self.proposal = self.coordinates.proposal_around(modes)
        self.mean_effects = np.zeros(self.coordinates.is_effect.sum())
        self.settings = settings
        self.workers = workers
        self.rng = rng
        self.efficiency = 0.0
        self.gradients = 0

    def warm_up(self) -> bool:
        """Whether the proposal has come to resemble the posterior."""
        streams = [(self.coordinates.engine.density(), rng) for rng in self.rng.spawn(_STREAMS)]
        recent: list[Sample] = []
        for number in range(1, _MOST_ROUNDS + 1):
            recent += self.workers.map(lambda x: self._propose(_STREAM_DRAWS, *x), streams)
            recent = recent[-_STREAMS * _REMEMBERED_ROUNDS :]
            self.gradients += _STREAMS * _STREAM_DRAWS
            log_weight = np.concatenate([sample.log_weight for sample in recent])
            weight = np.exp(log_weight - log_weight.max())
            self.efficiency = weight.mean() ** 2 / (weight**2).mean()
            self._learn(recent, weight)
            if number >= _FEWEST_ROUNDS and self.efficiency > _GOOD_EFFICIENCY:
                break
        return self.efficiency > _LEAST_EFFICIENCY

    def sample(self) -> Chains:
        settings = self.settings
        self.workers.expect(settings.chains * (settings.draws + 1))
        problem = self.coordinates.engine.problem
        tries = min(math.ceil(_EFFECTIVE_TRIES * settings.thin / self.efficiency), _MOST_TRIES)
        chains = self.workers.map(
            lambda rng: self._chain(tries, rng), self.rng.spawn(settings.chains)
        )
        return Chains(
            sampler="resampling",
            values=np.array([problem.reported(draws) for draws, _ in chains]),
            statistics=stacked([statistics for _, statistics in chains]),
            gradients=self.gradients + tries * settings.chains * (settings.draws + 1),
        )

    def _propose(self, count: int, density: Density, rng: np.random.Generator) -> Sample:
        self.workers.report(0)
        points = self.proposal.draw(count, rng)
        noise = rng.standard_normal((count, len(self.mean_effects)))
        effects = self.mean_effects + noise
        logp, draws = self.coordinates.evaluate(density, points, effects)
        log_proposal = self.proposal.log_density(points) - (noise**2).sum(axis=1) / 2
        return Sample(points, effects, draws, logp, logp - log_proposal)

    def _learn(self, samples: list[Sample], weight: np.ndarray) -> None:
        # A few huge weights must not pull the whole proposal to themselves.
        weight = np.minimum(weight, np.sort(weight)[-math.isqrt(len(weight)) // 2])
        weight /= weight.sum()
        self.mean_effects = weight @ np.concatenate([sample.effects for sample in samples])
        chance = np.minimum(_FITTED_POINTS * weight, 1)
        is_kept = self.rng.random(len(weight)) < chance
        mass = weight[is_kept] / chance[is_kept]
        points = np.concatenate([sample.points for sample in samples])[is_kept]
        parts = len(self.proposal.weights)
        grown = self.proposal.split(min(parts // 2 + 1, max(_MOST_PARTS - parts, 0)))
        self.proposal = grown.refitted(points, mass * mass.sum() / (mass @ mass))

    def _chain(self, tries: int, rng: np.random.Generator) -> tuple[np.ndarray, Statistics]:
        """The first pick is the starting point."""
        density = self.coordinates.engine.density()
        count = self.settings.draws + 1
        draws = np.empty((count, len(density.draw)))
        logp = np.empty(count)
        log_weight = np.empty(count)
        log_others = np.empty(count)
        for block in blocks(count, tries * len(density.draw)):
            rows = np.arange(len(logp[block]))
            sample = self._propose(len(rows) * tries, density, rng)
            weights = sample.log_weight.reshape(len(rows), tries)
            pick = (weights + rng.gumbel(size=weights.shape)).argmax(axis=1)
            draws[block] = sample.draws[rows * tries + pick]
            logp[block] = sample.logp[rows * tries + pick]
            log_weight[block] = weights[rows, pick]
            weights[rows, pick] = -np.inf
            log_others[block] = logsumexp(weights, axis=1)
            self.workers.report(len(rows))

        state, statistics = _metropolis_chain(logp, log_weight, log_others, tries, rng)
        return draws[state], statistics


def _metropolis_chain(
    logp: np.ndarray,
    log_weight: np.ndarray,
    log_others: np.ndarray,
    tries: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, Statistics]:
    """Which proposal the chain holds after each but the first, where it starts.

    Args:
        log_weight: The log importance weight of each proposal.
        log_others: The log of the summed weights of the other `tries`, among which it was picked.
    """
    state = np.zeros(len(logp), dtype=int)
    chance = np.ones(len(logp))
    log_forward = np.logaddexp(log_others, log_weight)
    for i in range(1, len(logp)):
        log_reverse = np.logaddexp(log_others[i], log_weight[state[i - 1]])
        if log_forward[i] < log_reverse:
            chance[i] = math.exp(log_forward[i] - log_reverse)
        state[i] = i if rng.random() < chance[i] else state[i - 1]
    state = state[1:]
    return state, {
        "tree_depth": np.zeros(len(state), dtype=np.int64),
        "diverging": np.zeros(len(state), dtype=bool),
        "energy": -logp[state],
        "lp": logp[state],
        "reached_max_treedepth": np.zeros(len(state), dtype=bool),
        "acceptance_rate": chance[1:],
        "n_steps": np.full(len(state), tries),
    }
