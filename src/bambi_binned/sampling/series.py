"""Sampling a series of PyMC graphs that differ only in their predictors, compiled once."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import xarray as xr
from pymc.backends.arviz import coords_and_dims_for_inferencedata, patch_nutpie_idata
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import applys_between

from bambi_binned.spec.design import ROWS

_FIRST_TUNE = 500
_STARTS = 20
_JITTER = 1e-6
"""The usual jitter of 1 is an impossible slope for an income in dollars."""


class Series:
    """nutpie's sampler for any graph like `first`, which it alters.

    A longer warm-up on `first` finds the starts of all later chains, so theirs can be short.
    """

    def __init__(
        self, first: pm.Model, names: list[str], settings: dict[str, Any], rng: np.random.Generator
    ) -> None:
        import nutpie

        for name, (node, place) in _data_inputs(first).items():
            old = node.inputs[place]
            node.inputs[place] = pytensor.shared(old.data, name, shape=old.type.shape)
        compiled: Any = nutpie.compile_pymc_model(first, var_names=names, jitter_rvs=set())
        self._compiled = _with_plain_dims(compiled)
        self._settings = settings
        self._rng = rng

        centre = compiled.initial_point_func(0)
        pilot = self._run(
            self._compiled,
            lambda own: centre + own.uniform(-_JITTER, _JITTER, len(centre)),
            tune=max(_FIRST_TUNE, settings["tune"]),
            draws=_STARTS,
            store_unconstrained=True,
        )
        self._starts = np.vstack(pilot["sample_stats"]["unconstrained_draw"].to_numpy())

    def sample(self, graph: pm.Model) -> xr.DataTree:
        used = {variable.name for variable in self._compiled.shared_var_keys}
        inputs = _data_inputs(graph).items()
        data = {name: node.inputs[place].data for name, (node, place) in inputs if name in used}
        start = perf_counter()
        idata = self._run(self._compiled.with_data(**data), lambda own: own.choice(self._starts))
        patch_nutpie_idata(idata, graph, sampling_time=perf_counter() - start)
        idata["posterior"] = _labelled(idata["posterior"].to_dataset(), graph)
        # netCDF cannot hold this mixture of text and None.
        idata["sample_stats"] = idata["sample_stats"].to_dataset().drop_vars("divergence_message")
        return idata

    def _run(
        self, compiled: Any, start: Callable[[np.random.Generator], np.ndarray], **changes: Any
    ) -> Any:
        import nutpie

        return nutpie.sample(
            replace(compiled, initial_point_func=lambda seed: start(np.random.default_rng(seed))),
            seed=int(self._rng.integers(2**63)),
            progress_bar=False,
            save_warmup=False,
            **self._settings | changes,
        )


def _data_inputs(graph: pm.Model) -> dict[str, tuple[Any, int]]:
    """Where the graph takes in a constant with a real number for each row. Bambi names none."""
    rows = len(graph.coords[ROWS])
    places = [
        (node, place)
        for node in applys_between([], graph.observed_RVs)
        for place, value in enumerate(node.inputs)
        if isinstance(value, Constant)
        and np.shape(value.data)[:1] == (rows,)
        and value.data.dtype.kind == "f"
    ]
    return {f"data_{number}": place for number, place in enumerate(places)}


def _with_plain_dims(compiled: Any) -> Any:
    """nutpie would split the name of a dimension at its comma, as in "bs(age, df=4)_dim"."""
    dims = {
        name: [f"variable_{number}_dim_{axis}" for axis in range(len(shape))]
        for number, (name, shape) in enumerate(compiled.shapes.items())
    }
    coords = {
        dim: pd.RangeIndex(size)
        for name, shape in compiled.shapes.items()
        for dim, size in zip(dims[name], shape, strict=True)
    }
    return replace(compiled, dims=dims, _coords=coords)


def _labelled(posterior: xr.Dataset, graph: pm.Model) -> xr.Dataset:
    coords, dims = coords_and_dims_for_inferencedata(graph)
    variables = {
        name: (("chain", "draw", *dims.get(str(name), x.dims[2:])), x.to_numpy())
        for name, x in posterior.items()
    }
    labelled = xr.Dataset(variables, attrs=posterior.attrs)
    labels = dict(posterior.coords) | coords
    return labelled.assign_coords({dim: labels[dim] for dim in labelled.dims})
