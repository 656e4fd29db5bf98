"""Our PyMC variables, for Bambi's graph and for the one that is built from a Spec."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bambi_binned.likelihood.variable import Observation, response_variable
from bambi_binned.spec.design import ROWS, Design, Term, first_rows
from bambi_binned.spec.effects import contributions, effect_shape, level_places
from bambi_binned.spec.model import Spec
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Response

_TYPICAL_STANDARD_ERROR = 0.2


def add_response(spec: Spec, name: str, parameters: Mapping[str, Any]) -> Any:
    """The observed variable, from parameters on their natural scale: one value, or one a row."""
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
    log_slopes = None
    for term in spec.design.terms:
        if term.kind == "axis":
            coefficients = graph[term.name] if term.name in graph else axis_coefficients(term)
            log_slopes = pt.dot(term.x, coefficients)
    variable = response_variable(observation, parameters, log_slopes)
    return graph.register_rv(variable, name, observed=response.observed, dims=dims)


def _draw_once(
    response: Response,
    pattern: np.ndarray,
    rng: np.random.Generator,
    eta: np.ndarray,
    log_slopes: np.ndarray | None = None,
) -> np.ndarray:
    one_draw = None if log_slopes is None else log_slopes[None]
    return response.like_observed(response.predict(rng, eta[None], pattern, one_draw)[0])


def axis_coefficients(term: Term) -> Any:
    """Those of a learned axis, after their scale."""
    pm.modelcontext(None).add_coords(term.dims)
    scale_prior = term.prior.args["scale"]
    scale = getattr(pm, scale_prior.name)(term.scale_name, **scale_prior.args)
    return shared_scale_coefficient(term.name, scale, np.inf, 1.0, tuple(term.dims))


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
    options |= {"sigma": scale * factor, "transform": _Unfunnel(factor)}
    return pm.Normal(name, **options) if np.isinf(nu) else pm.StudentT(name, nu=nu, **options)


class _Unfunnel(Transform):
    """Samples a coefficient non-centred where `tau` is small, and centred where it is large.

    As a transform it leaves the coefficient a free variable, which `compute_log_prior` needs.
    """

    name = "scaled"
    ndim_supp = 0

    def __init__(self, factor: np.ndarray) -> None:
        self.standard_error = _TYPICAL_STANDARD_ERROR * factor

    def _spread(self, inputs: Any) -> Any:
        return (inputs[-1] ** -2 + self.standard_error**-2) ** -0.5

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / self._spread(inputs)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self._spread(inputs)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + pt.log(self._spread(inputs))
