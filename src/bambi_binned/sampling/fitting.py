"""`fit`: from a model to its posterior."""

from dataclasses import replace
from numbers import Integral
from time import perf_counter
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bambi_binned.likelihood.totals import entry_points
from bambi_binned.sampling.approximation import Search
from bambi_binned.sampling.cholesky import compiled_passes
from bambi_binned.sampling.convergence import Diagnosis, convergence_problems, diagnose
from bambi_binned.sampling.engine import callbacks
from bambi_binned.sampling.graph import posterior_graph, sample_graph
from bambi_binned.sampling.nuts import Settings, run_nuts
from bambi_binned.sampling.prior_table import NeedsPyMC, compiled_log_prior
from bambi_binned.sampling.problem import Problem, read_problem
from bambi_binned.sampling.quadratic import compiled_sum
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import MOST_VALUES, require_room
from bambi_binned.spec.messages import log, warn
from bambi_binned.spec.posterior import build_fit, stamp_fit

_TUNE = 150
TARGET_ACCEPT = 0.8
_CAREFUL_ACCEPT = (0.95, 0.99)
_MOST_THIN = 5
_MOST_RERUN = 10**10
"""In evaluations of a cell: some minutes. Whether more is worth it is for the user to say."""


class ConvergenceWarning(UserWarning):
    """The chains have not converged, so the results may be wrong."""


def fit(
    spec: Spec,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
    target_accept: float = TARGET_ACCEPT,
    graph: pm.Model | None = None,
) -> xr.DataTree:
    """The posterior of `bb.fit`, which describes the arguments.

    `graph` is the model's own PyMC graph, for a Spec that has `graph_edits`.
    """
    if not 0 < target_accept < 1:
        raise ValueError(f"target_accept must lie between 0 and 1, not {target_accept!r}.")
    settings = _settings(draws, tune, chains, cores, progressbar)
    settings = replace(settings, target_accept=target_accept)
    idata, problems = _sample(spec, settings, random_seed, graph)
    if problems:
        message = " ".join(["The fit has not converged, so its results may be wrong.", *problems])
        warn(message, ConvergenceWarning)
    return idata


def sample(
    spec: Spec,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
) -> xr.DataTree:
    """`fit` for refits: no progress bar, and the caller checks convergence."""
    spec.require_no_edits("a refit")
    return _sample(spec, _settings(draws, tune, chains, cores, False), random_seed)[0]


def _settings(draws: int, tune: int | None, chains: int, cores: int | None, bar: bool) -> Settings:
    for name, value in {"draws": draws, "tune": tune, "chains": chains, "cores": cores}.items():
        optional = value is None and name in ("tune", "cores")
        if not optional and not (isinstance(value, Integral) and value > 0):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return Settings(int(draws), int(tune or _TUNE), int(chains), cores, bar, TARGET_ACCEPT)


def _sample(
    spec: Spec, settings: Settings, seed: Any, graph: pm.Model | None = None
) -> tuple[xr.DataTree, list[str]]:
    rng = np.random.default_rng(seed)
    _compile(spec)
    start = perf_counter()
    try:
        problem = read_problem(spec)
    except NeedsPyMC:
        idata = sample_graph(spec, graph or posterior_graph(spec), settings, rng)
        stamp_fit(
            spec, idata, idata["posterior"].attrs.get("sampling_time", perf_counter() - start)
        )
        return idata, convergence_problems(idata)
    idata, diagnosis = _sample_problem(spec, problem, settings, rng)
    stamp_fit(spec, idata, perf_counter() - start)
    return idata, diagnosis.problems(is_mixture=problem.merged.law.components > 1)


def _compile(spec: Spec) -> None:
    """Load or compile everything, so that the clock can leave it out."""
    import nutpie  # noqa: F401

    merged = spec.merged
    entry_points(merged.links)
    for load in (merged.law.layout, compiled_log_prior, compiled_passes, compiled_sum, callbacks):
        load()


def _sample_problem(
    spec: Spec, problem: Problem, settings: Settings, rng: np.random.Generator
) -> tuple[xr.DataTree, Diagnosis]:
    size = problem.reported.shape[0]
    what = f"{settings.iterations:,} draws of {size:,} parameters"
    require_room(settings.iterations * size, what, "Ask for fewer draws or chains.")
    search = Search(problem)
    modes, gradients = search.modes(rng), 0
    for careful_accept in (*_CAREFUL_ACCEPT, None):
        chains = run_nuts(modes, settings, rng)
        gradients += chains.gradients
        variables = problem.variables(chains.draws, rng)
        values = {name: x for name, (_, x) in variables.items()}
        diagnosis = diagnose(values, chains.statistics["diverging"])
        if careful_accept is None or not (
            again := _more_careful(settings, diagnosis, careful_accept)
        ):
            break
        work = chains.gradients * again.iterations / settings.iterations * len(problem.merged.table)
        if work > _MOST_RERUN or again.iterations * size > MOST_VALUES:
            break
        if len(modes) == 1 and diagnosis.r_hat < 1.2:
            modes = [search.centred_on(modes[0], chains.draws.reshape(-1, chains.draws.shape[-1]))]
        settings = again
        if settings.progressbar:
            log.info("The chains fell short, so they are run again with more care.")
    statistics = xr.Dataset(
        {name: (("chain", "draw"), x) for name, x in chains.statistics.items()},
        {"chain": np.arange(settings.chains), "draw": np.arange(settings.draws)},
        {"gradient_evaluations": gradients},
    )
    idata = build_fit(spec, variables, statistics)
    idata["posterior"].attrs["tuning_steps"] = settings.tune
    return idata, diagnosis


def _more_careful(settings: Settings, diagnosis: Diagnosis, accept: float) -> Settings | None:
    """The settings of another run, if this one fell short for a reason other than its length."""
    total = settings.chains * settings.draws
    share = diagnosis.effective / total
    disagree = diagnosis.r_hat > diagnosis.most_r_hat
    if not (diagnosis.diverges or disagree or (share < 0.1 and settings.draws >= 100)):
        return None
    thin = settings.thin * max(0.25 / max(share, 0.01), 2 if disagree else 1)
    return replace(
        settings,
        tune=max(settings.tune, 500),
        target_accept=max(settings.target_accept, accept if diagnosis.diverges else 0),
        # Successive draws lie on opposite sides, so every second one is worth less than each.
        thin=min(int(np.ceil(thin)) | 1, _MOST_THIN),
    )
