"""Our PyMC variables, for Bambi's graph and for the one that is built from a Spec."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bambi_binned.likelihood.ops import LINK_FUNCTIONS
from bambi_binned.likelihood.variable import Observation, response_variable
from bambi_binned.spec.design import ROWS, Design, Term, first_rows
from bambi_binned.spec.effects import contributions, effect_shape, level_places
from bambi_binned.spec.model import Spec
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Response

INVERSE_LINKS: dict[str, Any] = {"identity": pt.as_tensor, "log": pt.exp, "logit": pt.sigmoid}
_TYPICAL_STANDARD_ERROR = 0.2


def add_response(spec: Spec, name: str, parameters: Mapping[str, Any]) -> Any:
    """The observed variable, from parameters on their natural scale: one value, or one a row.

    They are as the formulas give them, before the terms that the family adds.
    """
    response = spec.response
    pattern = spec.design.pattern
    graph = pm.modelcontext(None)
    observation = Observation(
        response.answers,
        spec.merged,
        first_rows(pattern),
        response.observed,
        response.constant(),
        partial(_draw_once, response, pattern),
    )
    dims: tuple[str, ...] = (ROWS,)
    if response.columns:
        dims += (f"{name}_dim",)
        graph.add_coord(dims[1], response.columns)
    added: dict[str, Any] = {}
    for term in (term for term in spec.design.terms if term.is_added):
        if term.name not in graph:
            respondents = response.answers.mass.sum() / term.levels
            added_coefficients(
                term, 2 / np.sqrt(respondents) if term.recode else _TYPICAL_STANDARD_ERROR
            )
        added[term.parameter] = added.get(term.parameter, 0) + contribution(term, graph[term.name])
    values = dict(parameters)
    for parameter, link in spec.design.links.items():
        if parameter in added or parameter not in values:
            eta = LINK_FUNCTIONS[link](values[parameter]) if parameter in values else 0.0
            eta += added[parameter][pattern] if parameter in added else pt.constant(0.0)
            values[parameter] = INVERSE_LINKS[link](eta)
    variable = response_variable(observation, values, added.get(""))
    return graph.register_rv(variable, name, observed=response.observed, dims=dims)


def contribution(term: Term, coefficients: Any) -> Any:
    """What a term adds in each pattern. As in Bambi's graph, its predictors may be centred."""
    coefficients = coefficients.reshape((term.levels, term.x.shape[1]))
    if term.level is not None:
        return (coefficients[term.level] * term.x).sum(axis=1)
    return pt.dot(term.x if term.mean is None else term.x - term.mean, coefficients[0])


def _draw_once(
    response: Response,
    pattern: np.ndarray,
    rng: np.random.Generator,
    eta: np.ndarray,
    log_slopes: np.ndarray | None = None,
) -> np.ndarray:
    one_draw = None if log_slopes is None else log_slopes[None]
    drawn = response.predict(rng, eta[None], pattern, one_draw)[0]
    # Where bounds are observed, a predicted value is both of them.
    return drawn if drawn.ndim == response.observed.ndim else np.column_stack([drawn, drawn])


def added_coefficients(term: Term, standard_error: float = _TYPICAL_STANDARD_ERROR) -> Any:
    """Those of a term that the family adds, after their scale."""
    graph = pm.modelcontext(None)
    graph.add_coords({dim: x for dim, x in term.dims.items() if dim not in graph.coords})
    args = term.prior.args
    if term.scale_name not in graph.named_vars:
        getattr(pm, args["scale"].name)(term.scale_name, **args["scale"].args)
    sigma = graph[term.scale_name] * args["factor"]
    return pm.Normal(
        term.name, 0, sigma, dims=tuple(term.dims) or None, transform=_Unfunnel(standard_error)
    )


def smooth_weights(term: Term) -> Any:
    """Those of `hsgp()`, after its `sigma` and `ell`."""
    assert term.smooth
    graph = pm.modelcontext(None)
    values = {}
    for key, dims in term.smooth.dims(term.name).items():
        graph.add_coords({dim: x for dim, x in dims.items() if dim not in graph.coords})
        value = term.prior.args.get(key, 1.0)
        if isinstance(value, Prior):
            distribution = value.dist or getattr(pm, value.name)
            name = term.hyperparameter_name(key)
            value = distribution(name, **value.args, dims=tuple(dims) or None)
        values[key] = pt.broadcast_to(value, tuple(map(len, dims.values()))).ravel()
    sd = term.smooth.weight_sd(values["sigma"], values["ell"]).reshape(term.shape)
    standardised = pm.Normal(f"{term.name}_offset", dims=tuple(term.dims))
    return pm.Deterministic(term.name, standardised * sd, dims=tuple(term.dims))


def shared_scale_coefficient(name: str, tau: Any, nu: Any, factor: Any, dims: Any) -> Any:
    """StudentT(nu, 0, tau * factor)."""
    return _scaled_variable(name, tau, nu, factor, dims=dims)


def exchangeable_coefficient(design: Design, term: Term) -> Any:
    """The coefficients of a term, from its own effects and those of the terms that contain it."""
    total = pt.zeros(term.x.shape[1])
    for source, matrix in contributions(design, term).items():
        entries = matrix.tocoo()
        total = total[entries.row].inc(entries.data * _effects(source)[entries.col])
    return pm.Deterministic(term.name, total.reshape(term.shape), dims=tuple(term.dims) or None)


def _effects(term: Term) -> Any:
    """Made when first needed. Bambi leaves out of a fit what has a name that ends in `_offset`."""
    graph = pm.modelcontext(None)
    name = f"{term.name}_offset"
    args = term.prior.args
    if name in graph.named_vars:
        return graph[name]
    sigma = args["sigma"]
    factor = args.get("factor", 1.0)
    if isinstance(sigma, Prior):
        sigma = getattr(pm, sigma.name)(term.scale_name, **sigma.args)
    if len(places := level_places(term)):
        prior = args["level_scale"]
        distribution = getattr(pm, prior.name)
        levels = distribution(f"{term.name}_levels_offset", **prior.args, shape=(places.max() + 1,))
        sigma = sigma * pt.exp(pt.log(levels)[places].sum(axis=0))
    shape = math.prod(effect_shape(term))
    return _scaled_variable(name, sigma, args["nu"], factor, mu=args["mu"], shape=shape)


def _scaled_variable(name: str, scale: Any, nu: Any, factor: Any, **options: Any) -> Any:
    options |= {"sigma": scale * factor, "transform": _Unfunnel(_TYPICAL_STANDARD_ERROR * factor)}
    return pm.Normal(name, **options) if np.isinf(nu) else pm.StudentT(name, nu=nu, **options)


class _Unfunnel(Transform):
    """Samples a coefficient non-centred where `tau` is small, and centred where it is large.

    As a transform it leaves the coefficient a free variable, which `compute_log_prior` needs.
    """

    name = "scaled"
    ndim_supp = 0

    def __init__(self, standard_error: np.ndarray | float) -> None:
        self.standard_error = standard_error

    def _spread(self, inputs: Any) -> Any:
        return (inputs[-1] ** -2 + self.standard_error**-2) ** -0.5

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / self._spread(inputs)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self._spread(inputs)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + pt.log(self._spread(inputs))
