"""PyMC's other ways to write a distribution, turned into the one that the sampler reads."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bambi_binned.spec.priors import Prior

type Conversion = Callable[..., dict[str, Any]]


def _from_precision(tau: Any) -> dict[str, Any]:
    return {"sigma": tau**-0.5}


def _beta_from_sd(mu: Any, sigma: Any) -> dict[str, Any]:
    return _beta_from_size(mu, mu * (1 - mu) / sigma**2 - 1)


def _beta_from_size(mu: Any, nu: Any) -> dict[str, Any]:
    return {"alpha": mu * nu, "beta": (1 - mu) * nu}


def _gamma_from_sd(mu: Any, sigma: Any) -> dict[str, Any]:
    return {"alpha": mu**2 / sigma**2, "beta": mu / sigma**2}


def _inverse_gamma_from_sd(mu: Any, sigma: Any) -> dict[str, Any]:
    return {"alpha": 2 + mu**2 / sigma**2, "beta": mu * (1 + mu**2 / sigma**2)}


# A distribution, the arguments that are replaced, and what takes their place.
_CONVERSIONS: list[tuple[str, tuple[str, ...], Conversion]] = [
    ("Normal", ("tau",), _from_precision),
    ("HalfNormal", ("tau",), _from_precision),
    ("LogNormal", ("tau",), _from_precision),
    ("StudentT", ("lam",), _from_precision),
    ("HalfStudentT", ("lam",), _from_precision),
    ("Exponential", ("scale",), lambda scale: {"lam": 1 / scale}),
    ("Gamma", ("mu", "sigma"), _gamma_from_sd),
    ("InverseGamma", ("mu", "sigma"), _inverse_gamma_from_sd),
    ("Beta", ("mu", "sigma"), _beta_from_sd),
    ("Beta", ("mu", "nu"), _beta_from_size),
]


def in_standard_form(prior: Prior) -> Prior:
    """The same distribution. Impossible arguments are left for PyMC to explain."""
    if prior.dist is not None:
        return prior
    if prior.name == "Lognormal":
        prior = replace(prior, name="LogNormal")
    for name, keys, convert in _CONVERSIONS:
        given = [prior.args.get(key) for key in keys]
        if name != prior.name or not all(map(_is_positive, given)):
            continue
        converted = convert(*(np.asarray(value, dtype=float) for value in given))
        others = {key: value for key, value in prior.args.items() if key not in keys}
        if all(map(_is_positive, converted.values())) and not converted.keys() & others.keys():
            return replace(prior, args=others | converted)
    return prior


def _is_positive(value: object) -> bool:
    is_number = isinstance(value, int | float | list | tuple | np.ndarray | np.number)
    return is_number and bool(np.all(np.asarray(value) > 0))
