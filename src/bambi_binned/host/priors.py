"""Between Bambi's priors and ours, and a prior under which terms share one learned scale."""

import copy
import math
from collections import defaultdict
from typing import Any

import bambi as bmb
import numpy as np
import pymc as pm
from bambi.backend.utils import get_distribution_from_prior
from bambi.priors.prior import format_arg

from bambi_binned.spec.design import Design
from bambi_binned.spec.priors import SHARED_SCALE, Prior
from bambi_binned.spec.variables import exchangeable_coefficient, shared_scale_coefficient


class SharedScalePrior(bmb.Prior):
    """Each coefficient is StudentT(nu, 0, tau * factor), with one `tau` for the whole model.

    It suits a table whose first levels are a true baseline, from which the others depart
    independently. Unlike the default prior of `Suppressed`, it depends on which level is first.
    An intercept keeps its default prior.

    Parameters
    ----------
    nu : float
        The degrees of freedom; `inf` gives a normal.
    factor : float or array
        One number, or one for each column of the term.
    scale_prior : bambi.Prior, optional
        The prior of `tau`, by default HalfNormal(1).

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"arm": ["control", "drug a", "drug b"], "n": ["14", "<6", "9"]})
    >>> priors = {"common": bb.SharedScalePrior()}
    >>> model = bmb.Model("n ~ arm", table, family=bb.Suppressed(), priors=priors)
    """

    def __init__(
        self,
        nu: float = 10.0,
        factor: np.ndarray | float = 1.0,
        scale_prior: bmb.Prior | None = None,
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
        model = pm.modelcontext(None)
        prior = self.scale_prior
        if SHARED_SCALE not in model.named_vars:
            get_distribution_from_prior(prior)(SHARED_SCALE, **prior.args)
        return shared_scale_coefficient(name, model[SHARED_SCALE], nu, factor, dims)

    def __str__(self) -> str:
        head = "Normal(" if math.isinf(self.nu) else f"StudentT(nu: {self.nu}, "
        factor = "" if np.all(self.factor == 1) else f" * {format_arg(self.factor, 4)}"
        return f"{head}mu: 0.0, sigma: {SHARED_SCALE}{factor}), {SHARED_SCALE} ~ {self.scale_prior}"


class ExchangeablePrior(bmb.Prior):
    """The default prior of a table's terms, as Bambi holds it. See `Prior.is_exchangeable`.

    Attributes:
        learned: The arguments with a prior of their own, which Bambi refuses among the others.
        design: The model's terms, whose effects add to each other's coefficients. Each build of
            the PyMC graph sets it.
    """

    design: Design

    def __init__(self, args: dict[str, Any]) -> None:
        super().__init__("Exchangeable", auto_scale=False, dist=self._coefficient)
        self.learned = {key: x for key, x in args.items() if isinstance(x, bmb.Prior)}
        self.update(**{key: x for key, x in args.items() if key not in self.learned})

    def _coefficient(self, name: str, **_: Any) -> Any:
        term = next(term for term in self.design.terms if term.name == name)
        return exchangeable_coefficient(self.design, term)

    def __str__(self) -> str:
        args = (self.learned | self.args).items()
        return f"{self.name}({', '.join(f'{key}: {format_arg(x, 4)}' for key, x in args)})"


def check_shared_scale(design: Design) -> None:
    """Refuse a model in which `tau` would mean two things."""
    sharing = [term for term in design.terms if not term.is_added and term.prior.shares_scale]
    priors = [term.prior.args["scale"] for term in sharing]
    if priors and any(term.name == SHARED_SCALE for term in design.terms):
        raise ValueError(
            f"The name {SHARED_SCALE!r} is taken by the scale that the coefficients share. "
            "Rename that column."
        )
    if other := next((prior for prior in priors if not prior.same_as(priors[0])), None):
        raise ValueError(
            f"The shared scale {SHARED_SCALE!r} has two priors, {to_bambi(priors[0])} and "
            f"{to_bambi(other)}. "
            "Give every term that shares it the same scale_prior."
        )


def added_priors(design: Design) -> str:
    """Lines for `print(model)` on the terms that the family adds."""
    sharing = defaultdict(list)
    for term in design.terms:
        if term.is_added:
            sharing[term.scale_name].append(term)
    lines = ["", "", "        Learned shape, shrunk towards nothing"] if sharing else []
    for scale, terms in sharing.items():
        names = ", ".join(term.name for term in terms)
        lines.append(f"            {names} ~ Normal(mu: 0.0, sigma: {scale})")
        lines.append(f"                {scale} ~ {to_bambi(terms[0].prior.args['scale'])}")
    return "\n".join(lines)


def to_bambi(prior: Prior) -> Any:
    """One of our default priors, for Bambi to show and to put in its graph."""
    args = {key: to_bambi(x) if isinstance(x, Prior) else x for key, x in prior.args.items()}
    if prior.name == "HSGP":
        return args
    if prior.shares_scale:
        return SharedScalePrior(args["nu"], args["factor"], args["scale"])
    return ExchangeablePrior(args) if prior.is_exchangeable else bmb.Prior(prior.name, **args)


def from_bambi(prior: Any, noncentered: bool = True) -> Prior:
    """A record of the prior as it is now. `noncentered` is the model's choice for its parameter."""
    if isinstance(prior, dict):
        if prior.keys() != {"sigma", "ell"}:
            raise ValueError(f"The priors of hsgp() are for 'sigma' and 'ell', not {list(prior)}.")
        args = {key: from_bambi(x) if isinstance(x, bmb.Prior) else x for key, x in prior.items()}
        return Prior("HSGP", args)
    if isinstance(prior, ExchangeablePrior):
        learned = {key: from_bambi(x) for key, x in prior.learned.items()}
        return Prior(prior.name, learned | copy.deepcopy(prior.args))
    if isinstance(prior, SharedScalePrior):
        return Prior.shared_scale(from_bambi(prior.scale_prior), prior.nu, copy.copy(prior.factor))
    args = {
        key: from_bambi(x, noncentered) if isinstance(x, bmb.Prior) else copy.copy(x)
        for key, x in prior.args.items()
    }
    is_pymcs = prior.dist is None and hasattr(pm, prior.name)
    dist = None if is_pymcs else get_distribution_from_prior(prior)
    if prior.noncentered is not None:
        noncentered = prior.noncentered
    return Prior(prior.name, args, dist, noncentered)


def keeping_its_mean(prior: Any) -> Any:
    """A group term's prior, centred if it has a `mu`, which Bambi's non-centred graph drops."""
    mean = getattr(prior, "args", {}).get("mu", 0)
    if not isinstance(mean, bmb.Prior) and not np.any(mean):
        return prior
    centred = copy.copy(prior)
    centred.noncentered = False
    return centred
