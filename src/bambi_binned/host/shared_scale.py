"""A prior under which several terms share one learned scale."""

import math
from typing import Any

import bambi as bmb
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from bambi.backend.utils import get_distribution_from_prior
from bambi.priors.prior import format_arg
from pymc.logprob.transforms import Transform

from bambi_binned.host.design import Design
from bambi_binned.host.posterior import SHARED_SCALE

_TYPICAL_STANDARD_ERROR = 0.2


class SharedScalePrior(bmb.Prior):
    """Each coefficient is StudentT(nu, 0, tau * factor), with one `tau` for the whole model.

    Args:
        nu: The degrees of freedom; `inf` gives a normal.
        factor: One number, or one for each column of the term.
        scale_prior: The prior of `tau`, by default HalfNormal(1).
    """

    def __init__(
        self, nu: float, factor: np.ndarray | float = 1.0, scale_prior: bmb.Prior | None = None
    ) -> None:
        if not (nu > 0 and np.all(np.isfinite(factor) & np.greater(factor, 0))):
            raise ValueError(f"nu and factor must be positive, but are {nu} and {factor}.")
        super().__init__("SharedScale", auto_scale=False, dist=self._coefficient)
        self.update(nu=float(nu), factor=np.asarray(factor, dtype=float))
        # Not among the arguments, where Bambi refuses a prior for a common term.
        self.scale_prior = scale_prior or bmb.Prior("HalfNormal", sigma=1.0)

    @property
    def nu(self) -> float:
        return float(self.args["nu"])

    @property
    def factor(self) -> np.ndarray | float:
        return self.args["factor"][()]

    def _coefficient(self, name: str, nu: np.ndarray, factor: np.ndarray, dims: Any = None) -> Any:
        model, prior = pm.modelcontext(None), self.scale_prior
        if SHARED_SCALE not in model.named_vars:
            get_distribution_from_prior(prior)(SHARED_SCALE, **prior.args)
        sigma, transform = model[SHARED_SCALE] * factor, _Unfunnel(factor)
        if np.isinf(nu):
            return pm.Normal(name, sigma=sigma, dims=dims, transform=transform)
        return pm.StudentT(name, nu=nu, sigma=sigma, dims=dims, transform=transform)

    def __str__(self) -> str:
        head = "Normal(" if math.isinf(self.nu) else f"StudentT(nu: {self.nu}, "
        factor = "" if np.all(self.factor == 1) else f" * {format_arg(self.factor, 4)}"
        return f"{head}mu: 0.0, sigma: {SHARED_SCALE}{factor}), {SHARED_SCALE} ~ {self.scale_prior}"


def check_shared_scale(design: Design) -> None:
    """Refuse a model in which `tau` would mean two things."""
    priors = {
        str(t.prior.scale_prior) for t in design.terms if isinstance(t.prior, SharedScalePrior)
    }
    if priors and any(term.name == SHARED_SCALE for term in design.terms):
        raise ValueError(
            f"The name {SHARED_SCALE!r} is taken by the scale that the coefficients share. "
            "Rename that column."
        )
    if len(priors) > 1:
        raise ValueError(
            f"The shared scale {SHARED_SCALE!r} has two priors, {' and '.join(sorted(priors))}. "
            "Give every term that shares it the same scale_prior."
        )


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
