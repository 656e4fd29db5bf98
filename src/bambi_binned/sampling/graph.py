"""A Spec as a PyMC graph, for priors and potentials that the compiled density cannot express."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr

from bambi_binned.sampling.chains import ARVIZ_NAMES, Settings
from bambi_binned.spec import Spec
from bambi_binned.spec.design import ROWS, Design, Term
from bambi_binned.spec.messages import log, without_deprecations
from bambi_binned.spec.posterior import Variables, build_fit, term_draws
from bambi_binned.spec.priors import SHARED_SCALE, Prior
from bambi_binned.spec.variables import (
    INVERSE_LINKS,
    add_response,
    added_coefficients,
    contribution,
    exchangeable_coefficient,
    shared_scale_coefficient,
    smooth_weights,
)

_IMPROPER = (pm.Flat.rv_type, pm.HalfFlat.rv_type)


def prior_graph(design: Design) -> pm.Model:
    """A variable for each term. As in Bambi's graph, an intercept is at the predictors' means."""
    with pm.Model() as graph:
        for term in design.terms:
            graph.add_coords({dim: x for dim, x in term.dims.items() if dim not in graph.coords})
            if term.is_added:
                added_coefficients(term)
            elif term.smooth:
                smooth_weights(term)
            elif term.prior.is_exchangeable:
                exchangeable_coefficient(design, term)
            else:
                _add_variable(term.name, term.prior, tuple(term.dims), term)
    return graph


def posterior_graph(spec: Spec) -> pm.Model:
    """The graph that Bambi builds of the model that the Spec describes."""
    with prior_graph(spec.design) as graph:
        graph.add_coord(ROWS, np.arange(len(spec.frame)))
        parameters = {name: _parameter(spec.design, name, graph) for name in spec.design.links}
        add_response(spec, spec.response_name, parameters)
        variables = parameters | dict(graph.named_vars)
        for number, potential in enumerate(spec.potentials):
            if unknown := [name for name in potential.variables if name not in variables]:
                raise ValueError(
                    f"A potential uses {unknown[0]!r}, which this model does not have."
                )
            arguments = [variables[name] for name in potential.variables]
            pm.Potential(f"pot_{number}", potential.function(*arguments))
    return graph


def reported_names(graph: pm.Model) -> list[str]:
    """The variables that a fit holds: not the standardised effects, nor anything for each row."""
    standardised = {
        variable.name + suffix
        for variable in graph.deterministics
        for suffix in ("_offset", "_levels_offset")
    }
    return [
        variable.name
        for variable in graph.unobserved_RVs
        if variable.name not in standardised
        and ROWS not in graph.named_vars_to_dims.get(variable.name, ())
    ]


def reported_variables(design: Design, draws: xr.Dataset) -> Variables:
    """Draws of a graph as a fit reports them: with intercepts for predictors of zero."""
    variables = {}
    for name, variable in draws.items():
        variable = variable.transpose("chain", "draw", ...)
        dims = {str(dim): variable[dim].to_numpy() for dim in variable.dims[2:]}
        variables[str(name)] = dims, variable.to_numpy()
    centred = term_draws(design, draws)
    for term in design.terms:
        if term.kind == "intercept":
            dims, values = variables[term.name]
            uncentred = values.ravel() - design.centring(term, centred)
            variables[term.name] = dims, uncentred.reshape(values.shape)
    return variables


@without_deprecations()
def sample_graph(
    spec: Spec, graph: pm.Model, settings: Settings, rng: np.random.Generator
) -> xr.DataTree:
    """Any prior works on a PyMC graph, which has to be compiled and is not whitened."""
    log.info("This model's priors need PyMC's graph, so it is sampled more slowly.")
    names = reported_names(graph)
    # nutpie splits a name at its commas, which `bs(x, df=4)` and `hsgp()` have.
    is_nutpie = not any("," in name for name in graph.named_vars)
    sampled = pm.sample(
        model=graph,
        draws=settings.draws,
        tune=max(settings.tune, 1000),
        chains=settings.chains,
        cores=settings.cores,
        random_seed=int(rng.integers(2**31)),
        var_names=names,
        nuts_sampler="nutpie" if is_nutpie else "pymc",
        progressbar=settings.progressbar,
        target_accept=max(settings.target_accept, 0.9),
        compute_convergence_checks=False,
    )
    posterior = sampled["posterior"].to_dataset()
    # nutpie swallows Ctrl-C, and pads the chains that it had not finished with NaN.
    free = [x.name for x in graph.free_RVs if x.name in names]
    is_short = posterior.sizes["chain"] * posterior.sizes["draw"] < settings.chains * settings.draws
    if is_short or any(posterior[name].isnull().any() for name in free):
        raise KeyboardInterrupt
    variables = reported_variables(spec.design, posterior[names])
    statistics = sampled["sample_stats"].to_dataset()
    idata = build_fit(spec, variables, statistics.rename(ARVIZ_NAMES if is_nutpie else {}))
    idata["posterior"].attrs.update(posterior.attrs)
    return idata


def draw_prior(spec: Spec, draws: int, rng: np.random.Generator) -> xr.DataTree:
    """One chain of prior draws as a `posterior` group, with nothing worked out for each row."""
    spec.require_no_edits("a draw from the prior")
    if spec.potentials:
        raise ValueError("A prior with potentials cannot be drawn from. Leave out potentials=.")
    graph = prior_graph(spec.design)
    if flat := [x.name for x in graph.free_RVs if isinstance(x.owner.op, _IMPROPER)]:
        raise ValueError(
            f"The prior of {flat[0]!r} is flat, so it cannot be drawn from. Give it a proper one."
        )
    names = reported_names(graph)
    # Interpreting so small a graph is quicker than compiling it.
    values = pm.draw([graph[name] for name in names], max(draws, 2), rng, mode="FAST_COMPILE")
    arrays = {
        name: (("chain", "draw", *graph.named_vars_to_dims.get(name, ())), value[None, :draws])
        for name, value in zip(names, values, strict=True)
    }
    coords = {dim: list(labels) for dim, labels in graph.coords.items()}
    prior = xr.Dataset(arrays, coords | {"chain": [0], "draw": np.arange(draws)})
    for name, (_, reported) in reported_variables(spec.design, prior).items():
        prior[name] = prior[name].copy(data=reported)
    return xr.DataTree.from_dict({"posterior": prior})


def distribution_of(prior: Prior) -> Any:
    return prior.dist or getattr(pm, prior.name)


def _add_variable(name: str, prior: Prior, dims: tuple[str, ...], term: Term) -> Any:
    """A variable of `term` with this prior, after those that the prior's arguments need."""
    graph = pm.modelcontext(None)
    if prior.shares_scale:
        if SHARED_SCALE not in graph.named_vars:
            _add_variable(SHARED_SCALE, prior.args["scale"], (), term)
        nu, factor = prior.args["nu"], prior.args["factor"]
        return shared_scale_coefficient(name, graph[SHARED_SCALE], nu, factor, dims or None)
    arguments = dict(prior.args)
    for key, value in prior.args.items():
        if isinstance(value, Prior):
            own_name = f"{name}_{term.aliases.get(key, key)}"
            arguments[key] = _add_variable(own_name, value, tuple(term.scale_dims), term)
    if prior.name == "Normal" and prior.noncentered and isinstance(prior.args.get("sigma"), Prior):
        standardised = pm.Normal(f"{name}_offset", dims=dims or None)
        effects = arguments.get("mu", 0.0) + standardised * arguments["sigma"]
        return pm.Deterministic(name, effects, dims=dims or None)
    return distribution_of(prior)(name, **arguments, **({"dims": dims} if dims else {}))


def _parameter(design: Design, name: str, variables: Mapping[str, Any]) -> Any:
    """A parameter on its natural scale: one value, or with a formula one for each row.

    The terms that the family adds are left to `add_response`.
    """
    if name in design.fixed:
        return pt.as_tensor(float(design.fixed[name]))
    terms = [term for term in design.terms if term.parameter == name and not term.is_added]
    if terms and name not in design.sources:
        return variables[terms[0].name]
    eta = pt.as_tensor(design.offset[:, list(design.links).index(name)])
    for term in terms:
        eta += contribution(term, variables[term.name])
    return INVERSE_LINKS[design.links[name]](eta)[design.pattern]
