"""Between the arrays of Bambi's `predict` and `compute_log_likelihood`, and the likelihood's."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import bambi as bmb
import numpy as np
import xarray as xr

from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.design import Dims, first_rows
from bambi_binned.spec.posterior import term_draws


def fixed_parameters(model: bmb.Model) -> dict[str, float]:
    """The parameters whose prior is a number."""
    priors = {name: component.prior for name, component in model.marginal_parameters.items()}
    return {name: prior for name, prior in priors.items() if isinstance(prior, int | float)}


def parameter_blocks(
    model: bmb.Model, posterior: xr.Dataset, pattern: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """eta[draw, pattern, parameter] and any log slopes, for some draws at a time.

    Bambi has put each parameter in `posterior`, with a value for every row if it has a formula.
    """
    design = model.family.spec.design
    axis = replace(design, terms=tuple(term for term in design.terms if term.kind == "axis"))
    log_slopes = axis.log_slopes(term_draws(axis, posterior))
    draws = posterior.sizes["chain"] * posterior.sizes["draw"]
    values = {name: np.full((draws, 1), x) for name, x in fixed_parameters(model).items()}
    for name, component in model.parameters.items():
        if name not in values:
            variable = posterior[component.alias or name].transpose("chain", "draw", ...)
            values[name] = variable.to_numpy().reshape(draws, -1)
    rows = first_rows(pattern)
    for block in blocks(draws, len(pattern)):
        own = {name: x[block, rows] if x.shape[1] > 1 else x[block] for name, x in values.items()}
        eta = model.family.law.eta(own)
        eta = np.broadcast_to(eta, (len(eta), len(rows), eta.shape[-1]))
        yield eta, None if log_slopes is None else log_slopes[block]


def labelled(parts: Iterator[np.ndarray], posterior: xr.Dataset, dims: Dims) -> xr.DataArray:
    """Blocks of [draw, row, ...] as one array by chain and draw. Unused `dims` are left out."""
    first = next(parts)
    coords = {name: posterior[name].to_numpy() for name in ("chain", "draw")}
    draws = len(coords["chain"]) * len(coords["draw"])
    values = np.empty((draws, *first.shape[1:]), first.dtype)
    for number, part in enumerate(chain([first], parts)):
        start = number * len(first)
        values[start : start + len(part)] = part
    coords |= dict(list(dims.items())[: first.ndim - 1])
    shape = [len(labels) for labels in coords.values()]
    return xr.DataArray(values.reshape(shape), coords, list(coords))
