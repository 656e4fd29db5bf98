"""Running nutpie on the compiled engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bambi_binned.latent.native import pack
from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.engine import AT_MODE, callbacks, tables_of

_STATISTICS = (
    "depth",
    "diverging",
    "energy",
    "energy_error",
    "logp",
    "maxdepth_reached",
    "mean_tree_accept",
    "n_steps",
    "step_size",
)


@dataclass(frozen=True)
class Settings:
    """`thin` draws are made for each that is kept."""

    draws: int
    tune: int
    chains: int
    cores: int | None
    progressbar: bool
    target_accept: float
    thin: int = 1

    @property
    def iterations(self) -> int:
        return self.chains * (self.tune + self.draws * self.thin)


@dataclass(frozen=True)
class Chains:
    """Draws as [chain, draw, theta and tau], and the sampler's statistics as [chain, draw]."""

    draws: np.ndarray
    statistics: dict[str, np.ndarray]
    gradients: int


def run_nuts(modes: list[Approximation], settings: Settings, rng: np.random.Generator) -> Chains:
    """Sample on the first mode's coordinates. Each chain starts near one of the modes."""
    import nutpie
    import pyarrow

    main, size = modes[0], modes[0].problem.size
    tables, gaussian = tables_of(main), main.gaussian()
    starts = [np.append(gaussian.standardise(m.theta), [AT_MODE] * tables.scales) for m in modes]
    sampler: Any = nutpie.sample(
        _as_nutpie_model(tables, starts),
        draws=settings.draws * settings.thin,
        tune=settings.tune,
        chains=settings.chains,
        cores=settings.cores,
        seed=int(rng.integers(2**63)),
        progress_bar=settings.progressbar,
        target_accept=settings.target_accept,
        return_raw_trace=True,
        # A blocking call would turn an interrupt into chains of unequal length.
        blocking=False,
    )
    try:
        points, statistics = sampler.wait().get_arrow_trace()
    except BaseException:
        sampler.cancel()
        raise

    kept = slice(settings.tune + settings.thin - 1, None, settings.thin)
    order = np.append(main.structure.place, np.arange(size, len(starts[0])))
    draws = np.empty((settings.chains, settings.draws, len(order)))
    for chain, batch in zip(draws, points, strict=True):
        values = pyarrow.array(batch.column("values")).flatten().to_numpy().reshape(-1, len(order))
        np.take(values[kept], order, axis=1, out=chain)
    columns = {
        name: np.stack([np.asarray(pyarrow.array(batch.column(name))) for batch in statistics])
        for name in _STATISTICS
    }
    gradients = int(columns["n_steps"].sum())
    return Chains(draws, {name: x[:, kept] for name, x in columns.items()}, gradients)


def _as_nutpie_model(tables: Any, starts: list[np.ndarray]) -> Any:
    """nutpie's wrapper for compiled callbacks, which run in its threads without Python."""
    from nutpie.compile_pymc import CompiledPyMCModel

    size = len(starts[0])

    def initial_point(seed: Any) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return starts[rng.integers(len(starts))] + rng.uniform(-1, 1, size)

    log_density, expand = callbacks()
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=log_density,
        compiled_expand_func=expand,
        initial_point_func=initial_point,
        # Held here so that the arrays outlive the sampler's threads.
        shared_data={"tables": tables},
        shared_var_keys={},
        user_data=pack(tables),
        n_expanded=size,
        shape_info=(["values"], None, [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"values": (size,)},
        _coords={},
    )
