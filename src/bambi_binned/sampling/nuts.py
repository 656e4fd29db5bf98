"""Running nutpie's No-U-Turn sampler on the compiled density."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from bambi_binned.native import Address, copy, entry, reals_at
from bambi_binned.sampling.chains import ARVIZ_NAMES, Chains, Settings, Statistics, Workers, stacked
from bambi_binned.sampling.density import Density
from bambi_binned.sampling.engine import Engine
from bambi_binned.spec.budgets import blocks

_STATISTICS = ("diverging", "energy", "energy_error", "n_steps", "step_size", *ARVIZ_NAMES)
_NOT_FINITE = 4
"""Tells nutpie of a failure from which it can recover."""
_PATIENCE = 0.1
"""Seconds between looks for an interrupt."""


def run_nuts(
    engine: Engine,
    starts: list[np.ndarray],
    settings: Settings,
    workers: Workers,
    rng: np.random.Generator,
) -> Chains:
    """Each chain starts near one of the positions in `starts`."""
    import pyarrow

    workers.expect(settings.iterations)
    problem = engine.problem
    values = problem.room_for(settings.chains, settings.draws)
    means = np.empty((settings.chains, engine.dimension))
    seeds = rng.integers(2**63, size=settings.chains).tolist()
    kept = slice(settings.tune + settings.thin - 1, None, settings.thin)

    def run(number: int) -> Statistics:
        # A run of its own for each chain, so that each has its own work space.
        model = _as_nutpie_model(engine.density(), starts)
        (points,), (statistics,) = _trace(model, settings, seeds[number], workers)
        flat = pyarrow.array(points.column("values")).flatten().to_numpy()
        draws = flat.reshape(-1, engine.dimension)[kept]
        for rows in blocks(settings.draws, engine.dimension):
            values[number, rows] = problem.reported(draws[rows])
        means[number] = draws.mean(axis=0)
        return {name: np.array(pyarrow.array(statistics.column(name))) for name in _STATISTICS}

    columns = stacked(workers.map(run, range(settings.chains)))
    gradients = int(columns["n_steps"].sum())
    statistics = {ARVIZ_NAMES.get(name, name): x[:, kept] for name, x in columns.items()}
    return Chains("nuts", values, statistics, gradients, means.mean(axis=0))


def _trace(model: Any, settings: Settings, seed: int, workers: Workers) -> Any:
    import nutpie

    finished = [0]
    sampler: Any = nutpie.sample(
        model,
        draws=settings.draws * settings.thin,
        tune=settings.tune,
        chains=1,
        cores=1,
        seed=seed,
        progress_bar=False,
        progress_callback=lambda chains: finished.append(chains[0].finished_draws),
        target_accept=settings.target_accept,
        return_raw_trace=True,
        blocking=False,
    )
    reported = 0
    try:
        while True:
            with suppress(TimeoutError):
                return sampler.wait(timeout=_PATIENCE).get_arrow_trace()
            latest = finished[-1]
            workers.report(latest - reported)
            reported = latest
    except BaseException:
        sampler.cancel()
        raise


def _as_nutpie_model(density: Density, starts: list[np.ndarray]) -> Any:
    """nutpie's wrapper for compiled callbacks, which run in its threads without Python."""
    from nutpie.compile_pymc import CompiledPyMCModel

    size = len(density.position)

    def initial_point(seed: Any) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return starts[rng.integers(len(starts))] + rng.uniform(-1, 1, size)

    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=_log_density.compiled,
        compiled_expand_func=_expand.compiled,
        initial_point_func=initial_point,
        # Held here so that the arrays outlive the sampler's threads.
        shared_data={"density": density},
        shared_var_keys={},
        user_data=density.words,
        n_expanded=size,
        shape_info=(["values"], None, [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"values": (size,)},
        _coords={},
    )


@entry
def _log_density(
    size: int, position: Address, gradient: Address, result: Address, density: Density
) -> int:
    copy(reals_at(position, size), density.position, size)
    logp = density.evaluate(density)
    reals_at(result, 1)[0] = logp
    copy(density.gradient, reals_at(gradient, size), len(density.gradient))
    return _NOT_FINITE if logp == -math.inf else 0


@entry
def _expand(size: int, results: int, position: Address, draw: Address, density: Density) -> int:
    copy(reals_at(position, size), density.position, size)
    density.set_draw(density)
    copy(density.draw, reals_at(draw, results), len(density.draw))
    return 0
