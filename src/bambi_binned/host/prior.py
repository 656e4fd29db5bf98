"""Draws from a model's priors, in the form of a fit."""

import copy

import bambi as bmb
import numpy as np
import pymc as pm
import xarray as xr

from bambi_binned.host.design import read_design
from bambi_binned.host.family import ROWS, family_of
from bambi_binned.host.posterior import term_draws


def draw_prior(model: bmb.Model, draws: int, rng: np.random.Generator) -> xr.DataTree:
    """One chain of prior draws as a `posterior` group.

    Unlike `model.prior_predictive`, this works out nothing for each row, and reports the intercept
    as a fit does: for predictors that are not centred.
    """
    family_of(model)
    if model.potentials:
        raise ValueError("A prior with potentials cannot be drawn from. Leave out potentials=.")
    if not model.built:
        model = copy.copy(model)
        model.build()
    graph, design = model.backend.model, read_design(model)
    offsets = {f"{variable.name}_offset" for variable in graph.deterministics}
    dims = {
        variable.name: graph.named_vars_to_dims.get(variable.name, ())
        for variable in graph.unobserved_RVs
        if variable.name not in offsets
    }
    dims = {name: own for name, own in dims.items() if ROWS not in own}
    if flat := [x.name for x in graph.free_RVs if isinstance(x.owner.op, _IMPROPER)]:
        raise ValueError(
            f"The prior of {flat[0]!r} is flat, so it cannot be drawn from. Give it a proper one."
        )
    # Interpreting so small a graph is quicker than compiling it.
    values = pm.draw([graph[name] for name in dims], max(draws, 2), rng, mode="FAST_COMPILE")
    variables = {
        name: (("chain", "draw", *own), value[None, :draws])
        for (name, own), value in zip(dims.items(), values, strict=True)
    }
    coords = {dim: list(graph.coords[dim]) for own in dims.values() for dim in own}
    prior = xr.Dataset(variables, coords | {"chain": [0], "draw": np.arange(draws)})
    centred = term_draws(design, prior)
    for term in design.terms:
        if term.kind == "intercept":
            prior[term.name] = prior[term.name] - np.atleast_2d(design.centring(term, centred))
    return xr.DataTree.from_dict({"posterior": prior})


_IMPROPER = (pm.Flat.rv_type, pm.HalfFlat.rv_type)
