"""`fit`: from a model to its posterior."""

from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral, Real
from time import perf_counter
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from numba.core import event
from threadpoolctl import ThreadpoolController

from bambi_binned.sampling.chains import Settings
from bambi_binned.sampling.convergence import convergence_problems
from bambi_binned.sampling.graph import posterior_graph, sample_graph
from bambi_binned.sampling.prior_table import NeedsPyMC
from bambi_binned.sampling.problem import read_problem
from bambi_binned.sampling.runs import sample_problem
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.messages import warn
from bambi_binned.spec.posterior import build_fit, stamp_fit

_TUNE = 150
TARGET_ACCEPT = 0.8


class ConvergenceWarning(UserWarning):
    """The chains have not converged, so the results may be wrong.

    `fit`, `fit_imputed` and `sensitivity` give this warning if draws diverge, the chains disagree,
    or they hold too few independent draws. Its message says which, and what to try.

    Examples
    --------
    >>> import warnings, bambi_binned as bb
    >>> warnings.simplefilter("error", bb.ConvergenceWarning)  # stop at a bad fit
    """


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
    settings = _settings(draws, tune, chains, cores, progressbar, target_accept)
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
    return _sample(spec, _settings(draws, tune, chains, cores), random_seed)[0]


def _settings(
    draws: int,
    tune: int | None,
    chains: int,
    cores: int | None,
    progressbar: bool = False,
    target_accept: float = TARGET_ACCEPT,
) -> Settings:
    if not (isinstance(target_accept, Real) and 0 < target_accept < 1):
        raise ValueError(f"target_accept must lie between 0 and 1, not {target_accept!r}.")
    for name, value in {"draws": draws, "tune": tune, "chains": chains, "cores": cores}.items():
        optional = value is None and name in ("tune", "cores")
        if not optional and not (isinstance(value, Integral) and value > 0):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return Settings(int(draws), int(tune or _TUNE), int(chains), cores, progressbar, target_accept)


def _sample(
    spec: Spec, settings: Settings, seed: Any, graph: pm.Model | None = None
) -> tuple[xr.DataTree, list[str]]:
    rng = np.random.default_rng(seed)
    start = perf_counter()
    try:
        problem = read_problem(spec)
    except NeedsPyMC:
        idata = sample_graph(spec, graph or posterior_graph(spec), settings, rng)
        seconds = idata["posterior"].attrs.get("sampling_time", perf_counter() - start)
        stamp_fit(spec, idata, seconds)
        return idata, convergence_problems(idata)
    size = problem.reported_size
    what = f"{settings.iterations:,} draws of {size:,} parameters"
    require_room(settings.iterations * size, what, "Ask for fewer draws or chains.")

    # Threads of the linear algebra would compete with the chains, and change the rounding.
    with thread_pools().limit(limits=1, user_api="blas"), _compile_timer() as compiling:
        run = sample_problem(problem, settings, rng)
    statistics = xr.Dataset(
        {name: (("chain", "draw"), x) for name, x in run.chains.statistics.items()},
        {"chain": np.arange(settings.chains), "draw": np.arange(settings.draws)},
        {"gradient_evaluations": run.chains.gradients, "sampler": run.chains.sampler},
    )
    idata = build_fit(spec, run.variables, statistics)
    idata["posterior"].attrs["tuning_steps"] = run.settings.tune
    stamp_fit(spec, idata, perf_counter() - start - (compiling.duration if compiling.done else 0))
    return idata, run.diagnosis.problems(is_mixture=spec.law.components > 1)


@cache
def thread_pools() -> ThreadpoolController:
    """Kept, because finding the loaded libraries is slow."""
    return ThreadpoolController()


def _compile_timer() -> AbstractContextManager[event.TimingListener]:
    """Times the compiling, and the loading of what was compiled before."""
    return event.install_listener("numba:compiler_lock", event.TimingListener())
