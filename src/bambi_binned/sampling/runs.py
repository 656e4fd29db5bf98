"""Which sampler runs, and when a run is repeated."""

from dataclasses import dataclass, replace

import numpy as np

from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.chains import Chains, Settings, workers_for
from bambi_binned.sampling.convergence import Diagnosis, diagnose
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.nuts import run_nuts
from bambi_binned.sampling.problem import Problem
from bambi_binned.sampling.search import Search
from bambi_binned.sampling.shortcut import Shortcut
from bambi_binned.spec.budgets import MOST_VALUES
from bambi_binned.spec.messages import log
from bambi_binned.spec.posterior import Variables

_RERUNS = 2
_CAREFUL_ACCEPT, _MOST_CAREFUL_ACCEPT = 0.95, 0.99
_CAREFUL_TUNE = 500
_LONGEST_TRIAL = 200
"""With no more draws a chain than this, the user wants a quick look."""
_WANTED_EFFECTIVE_SHARE = 0.3
_LEAST_EFFECTIVE_SHARE = {"hmc": 0.25, "nuts": 0.1}
"""The shortcut is cheap to repeat."""
_MOST_THIN = 5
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
    run = _run(modes, settings, rng, spent=0, try_shortcut=True)
    for rerun in range(_RERUNS):
        if not _falls_short(run):
            break
        again = _more_careful(run)
        gradients = run.chains.gradients * again.iterations / run.settings.iterations
        is_too_long = gradients * len(problem.merged.weight) > _MOST_RERUN
        if is_too_long or again.iterations * problem.reported_size > MOST_VALUES:
            break
        log.info("The chains fell short, so they are run again with more care.")
        if len(modes) == 1 and run.diagnosis.r_hat < 1.2:
            modes = [search.centred_on(modes[0], *np.split(run.chains.mean, [problem.size]))]
        spent = run.chains.gradients
        try_shortcut = rerun == 0 and run.chains.sampler == "hmc"
        del run  # The next draws need its room.
        run = _run(modes, again, rng, spent, try_shortcut)
    return run


def _run(
    modes: list[Approximation],
    settings: Settings,
    rng: np.random.Generator,
    spent: int,
    try_shortcut: bool,
) -> Run:
    chains = _run_chains(modes, settings, rng, try_shortcut)
    variables = modes[0].problem.variables(chains.values, rng)
    diagnosis = diagnose({name: x for name, (_, x) in variables.items()}, chains.statistics)
    return Run(settings, replace(chains, gradients=chains.gradients + spent), variables, diagnosis)


def _run_chains(
    modes: list[Approximation], settings: Settings, rng: np.random.Generator, try_shortcut: bool
) -> Chains:
    """On the first mode's coordinates. Chains start at all modes, so rivals will disagree."""
    engine = Engine(modes[0])
    if len(modes) == 1:
        engine.straighten(rng)
    spent = 0
    with workers_for(settings) as workers:
        if try_shortcut and len(modes) == 1:
            shortcut = Shortcut(engine, settings, workers, rng)
            if shortcut.warm_up():
                return shortcut.sample()
            spent = shortcut.gradients
        starts = [engine.position_of(mode.theta) for mode in modes]
        chains = run_nuts(engine, starts, settings, workers, rng)
    return replace(chains, gradients=chains.gradients + spent)


def _falls_short(run: Run) -> bool:
    """For a reason other than the run's length."""
    diagnosis = run.diagnosis
    is_slow = diagnosis.effective_share < _LEAST_EFFECTIVE_SHARE[run.chains.sampler]
    is_poor = diagnosis.diverges or diagnosis.disagrees or is_slow
    return is_poor and diagnosis.draws > _LONGEST_TRIAL


def _more_careful(run: Run) -> Settings:
    settings = run.settings
    diagnosis = run.diagnosis
    accept = settings.target_accept
    if diagnosis.diverges:
        accept = max(accept, _CAREFUL_ACCEPT if accept < _CAREFUL_ACCEPT else _MOST_CAREFUL_ACCEPT)
    wanted = _WANTED_EFFECTIVE_SHARE / max(diagnosis.effective_share, 0.01)
    thin = settings.thin * max(wanted, 2 if diagnosis.disagrees else 1)
    return replace(
        settings,
        tune=max(settings.tune, _CAREFUL_TUNE),
        target_accept=accept,
        # Successive draws lie on opposite sides, so every second one is worth less than each.
        thin=min(int(np.ceil(thin)) | 1, _MOST_THIN),
    )
