"""Which sampler runs, and when a run is repeated."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.chains import Chains, Sampler, Settings, workers_for
from bambi_binned.sampling.convergence import Diagnosis, diagnose
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.hamiltonian import HamiltonianSampler
from bambi_binned.sampling.nuts import run_nuts
from bambi_binned.sampling.problem import Problem
from bambi_binned.sampling.resampling import Resampler, can_resample
from bambi_binned.sampling.search import Search
from bambi_binned.spec.budgets import MOST_VALUES
from bambi_binned.spec.messages import log
from bambi_binned.spec.posterior import Variables

_RIVAL_ODDS = 0.1
"""Chains of NUTS start at each mode that has this much of the main one's mass."""
_RESAMPLED_ODDS = 0.02
"""Resampling gives each mode its due, and so is used for smaller ones too."""
_RERUNS = 2
_CAREFUL_ACCEPT = 0.95
_MOST_CAREFUL_ACCEPT = 0.99
_CAREFUL_TUNE = 500
_LONGEST_TRIAL = 200
"""With no more draws a chain than this, the user wants a quick look."""
_WANTED_EFFECTIVE_SHARE = 0.3
_LEAST_EFFECTIVE_SHARE = 0.1
_APART_R_HAT = 1.2
_MOST_THIN = 8
_MOST_RERUN = 10**10
"""In evaluations of a cell: some minutes. Whether more is worth it is for the user to say."""


@dataclass(frozen=True)
class Run:
    settings: Settings
    chains: Chains
    variables: Variables
    diagnosis: Diagnosis


def sample_problem(problem: Problem, settings: Settings, rng: np.random.Generator) -> Run:
    """The last run. Its count of gradients includes those of earlier runs."""
    search = Search(problem)
    modes = search.modes(rng)
    run = _run(modes, _samplers_for(modes), settings, rng)
    for rerun in range(_RERUNS):
        samplers = _samplers_after(run, modes, rerun)
        again = _more_careful(run)
        gradients = run.chains.gradients * again.iterations / run.settings.iterations
        is_too_long = gradients * len(problem.merged.weight) > _MOST_RERUN
        if not samplers or is_too_long or again.iterations * problem.reported_size > MOST_VALUES:
            break
        log.info("The chains fell short, so they are run again with more care.")
        has_one_mode = len(_rivals(modes, _RIVAL_ODDS)) == 1 and run.diagnosis.r_hat < _APART_R_HAT
        if has_one_mode and run.chains.mean is not None:
            modes = [search.centred_on(modes[0], *np.split(run.chains.mean, [problem.size]))]
        spent = run.chains.gradients
        del run  # The next draws need its room.
        run = _run(modes, samplers, again, rng, spent)
    return run


def _samplers_for(modes: list[Approximation]) -> list[Sampler]:
    """Those to try in turn."""
    if can_resample(modes[0].problem):
        has_rivals = len(_rivals(modes, _RESAMPLED_ODDS)) > 1
        return ["resampling", "nuts"] if has_rivals else ["hmc", "resampling", "nuts"]
    return ["nuts"] if len(_rivals(modes, _RIVAL_ODDS)) > 1 else ["hmc", "nuts"]


def _samplers_after(run: Run, modes: list[Approximation], reruns: int) -> list[Sampler]:
    """None, unless the run fell short for a reason other than its length and more care can help."""
    diagnosis = run.diagnosis
    sampler = run.chains.sampler
    is_slow = diagnosis.effective_share < _LEAST_EFFECTIVE_SHARE
    is_poor = diagnosis.diverges or diagnosis.disagrees or is_slow
    if not is_poor or diagnosis.draws <= _LONGEST_TRIAL:
        return []
    if sampler == "nuts":
        are_apart = len(_rivals(modes, _RIVAL_ODDS)) > 1 and diagnosis.r_hat > _APART_R_HAT
        return [] if are_apart else ["nuts"]
    if sampler == "resampling":
        return ["resampling", "nuts"] if reruns == 0 else []
    if can_resample(modes[0].problem):
        return ["resampling", "nuts"]
    return ["nuts"] if reruns and diagnosis.diverges else ["hmc", "nuts"]


def _rivals(modes: list[Approximation], odds: float) -> list[Approximation]:
    return [mode for mode in modes if mode.log_mass >= modes[0].log_mass + np.log(odds)]


def _run(
    modes: list[Approximation],
    samplers: list[Sampler],
    settings: Settings,
    rng: np.random.Generator,
    spent: int = 0,
) -> Run:
    """Run the first of the samplers whose warm-up succeeds. That of NUTS always does."""
    rivals = _rivals(modes, _RIVAL_ODDS)

    @cache
    def engine() -> Engine:
        made = Engine(modes[0])
        if len(rivals) == 1:
            made.straighten(rng)
        return made

    with workers_for(settings) as workers:
        for name in samplers[:-1]:
            sampler = (
                HamiltonianSampler(engine(), settings, workers, rng)
                if name == "hmc"
                else Resampler(modes, settings, workers, rng)
            )
            if sampler.warm_up():
                chains = sampler.sample()
                break
            spent += sampler.gradients
        else:
            starts = [engine().position_of(mode.theta) for mode in rivals]
            chains = run_nuts(engine(), starts, settings, workers, rng)
    variables = modes[0].problem.variables(chains.values, rng)
    diagnosis = diagnose({name: x for name, (_, x) in variables.items()}, chains.statistics)
    return Run(settings, replace(chains, gradients=chains.gradients + spent), variables, diagnosis)


def _more_careful(run: Run) -> Settings:
    settings = run.settings
    diagnosis = run.diagnosis
    accept = settings.target_accept
    if diagnosis.diverges:
        accept = max(accept, _CAREFUL_ACCEPT if accept < _CAREFUL_ACCEPT else _MOST_CAREFUL_ACCEPT)
    wanted = _WANTED_EFFECTIVE_SHARE / max(diagnosis.effective_share, 0.01)
    thin = settings.thin * max(wanted, 2 if diagnosis.disagrees else 0.5)
    return replace(
        settings,
        tune=max(settings.tune, _CAREFUL_TUNE),
        target_accept=accept,
        thin=min(math.ceil(thin), _MOST_THIN),
    )
