"""`fit`: from a model to its posterior."""

import warnings
from dataclasses import replace
from numbers import Integral
from time import perf_counter
from typing import Any

import bambi as bmb
import numpy as np
import xarray as xr

from bambi_binned.host.family import family_of
from bambi_binned.host.memory import MOST_VALUES, require_room
from bambi_binned.host.messages import log, without_deprecations
from bambi_binned.host.posterior import build_fit, stamp_fit
from bambi_binned.likelihood.totals import entry_points
from bambi_binned.sampling.approximation import Search
from bambi_binned.sampling.cholesky import compiled_passes
from bambi_binned.sampling.convergence import Diagnosis, convergence_problems, diagnose
from bambi_binned.sampling.engine import callbacks
from bambi_binned.sampling.nuts import Settings, run_nuts
from bambi_binned.sampling.prior_table import NeedsPyMC, compiled_log_prior
from bambi_binned.sampling.problem import Problem, read_problem
from bambi_binned.sampling.quadratic import compiled_sum

_TUNE = 150
_TARGET_ACCEPT = 0.8
_CAREFUL_ACCEPT = (0.95, 0.99)
_MOST_THIN = 5
_MOST_RERUN = 10**10
"""In evaluations of a cell: some minutes. Whether more is worth it is for the user to say."""


class ConvergenceWarning(UserWarning):
    """The chains have not converged, so the results may be wrong."""


def fit(
    model: bmb.Model,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
    target_accept: float = _TARGET_ACCEPT,
) -> xr.DataTree:
    """Sample the posterior that `model.fit()` would, much faster and with nothing to tune.

    Chains that diverge or mix slowly are run again with more care. If that does not help, or
    would take more than some minutes, a `ConvergenceWarning` says what is wrong and what to try.

    Args:
        model: A `bambi.Model` with one of our families.
        draws: Draws to keep from each chain.
        tune: Warm-up draws of each chain. By default 150, and 500 in a second run.
        chains: The number of chains.
        cores: How many chains run at once. By default, one a core.
        random_seed: The same seed gives the same draws, whatever the number of cores.
        progressbar: Whether to show progress.
        target_accept: Nearer to 1, the sampler takes smaller steps and diverges less.

    Returns:
        A DataTree for ArviZ, Bambi and our other functions. `posterior.attrs["sampling_time"]` is
        the seconds spent on everything but compilation.
    """
    family_of(model)
    if not 0 < target_accept < 1:
        raise ValueError(f"target_accept must lie between 0 and 1, not {target_accept!r}.")
    settings = _settings(draws, tune, chains, cores, progressbar)
    settings = replace(settings, target_accept=target_accept)
    if not model.built:
        model.build()
    idata, problems = _sample(model, settings, random_seed)
    model.backend.fit = True
    if problems:
        message = " ".join(["The fit has not converged, so its results may be wrong.", *problems])
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return idata


def sample(
    model: bmb.Model,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
) -> xr.DataTree:
    """`fit` for refits: no progress bar, no PyMC graph, and the caller checks convergence."""
    return _sample(model, _settings(draws, tune, chains, cores, False), random_seed)[0]


def _settings(draws: int, tune: int | None, chains: int, cores: int | None, bar: bool) -> Settings:
    for name, value in {"draws": draws, "tune": tune, "chains": chains, "cores": cores}.items():
        optional = value is None and name in ("tune", "cores")
        if not optional and not (isinstance(value, Integral) and value > 0):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return Settings(int(draws), int(tune or _TUNE), int(chains), cores, bar, _TARGET_ACCEPT)


def _sample(model: bmb.Model, settings: Settings, seed: Any) -> tuple[xr.DataTree, list[str]]:
    rng = np.random.default_rng(seed)
    _compile(model)
    start = perf_counter()
    try:
        problem = read_problem(model)
    except NeedsPyMC:
        idata = _sample_graph(model, settings, rng)
        stamp_fit(
            model, idata, idata["posterior"].attrs.get("sampling_time", perf_counter() - start)
        )
        return idata, convergence_problems(idata)
    idata, diagnosis = _sample_problem(model, problem, settings, rng)
    stamp_fit(model, idata, perf_counter() - start)
    return idata, diagnosis.problems(is_mixture=problem.merged.law.components > 1)


def _compile(model: bmb.Model) -> None:
    """Load or compile everything, so that the clock can leave it out."""
    import nutpie  # noqa: F401

    merged = family_of(model).merged
    entry_points(merged.links)
    for load in (merged.law.layout, compiled_log_prior, compiled_passes, compiled_sum, callbacks):
        load()


def _sample_problem(
    model: bmb.Model, problem: Problem, settings: Settings, rng: np.random.Generator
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
    idata = build_fit(model, variables, statistics)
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


@without_deprecations()
def _sample_graph(model: bmb.Model, settings: Settings, rng: np.random.Generator) -> xr.DataTree:
    """Any prior works on Bambi's own graph, which has to be compiled and is not whitened."""
    log.info("This model's priors need PyMC's graph, so it is sampled more slowly.")
    return model.fit(
        draws=settings.draws,
        tune=max(settings.tune, 1000),
        chains=settings.chains,
        cores=settings.cores,
        random_seed=int(rng.integers(2**31)),
        inference_method="nutpie",
        progressbar=settings.progressbar,
        target_accept=max(settings.target_accept, 0.9),
        compute_convergence_checks=False,
    )
