"""The likelihood by itself, for hand-written models."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.graph import Variable

from bambi_binned.latent import Latent, find_latent
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import NO_LINKS
from bambi_binned.likelihood.ops import LINK_FUNCTIONS, UnitLogp


def log_probability(latent: str | Latent, lower: Any, upper: Any, **parameters: Any) -> Any:
    """The log probability that the hidden quantity lies between two bounds.

    Everything broadcasts. Bounds may be 0 or infinite, equal bounds give the log density, and
    for counts both ends are included. If any argument is a PyTensor variable the result is one
    too, with a gradient in the parameters.

    Args:
        latent: The name of a latent family.
        lower: Lower bounds.
        upper: Upper bounds.
        **parameters: The family's parameters by name, such as `mu` and `sigma`.

    Returns:
        One log probability for each element of the broadcast arguments. Their sum is the log
        likelihood; a range outside the family's support gives minus infinity.
    """
    law = Law(find_latent(latent))
    if parameters.keys() != law.links.keys():
        raise ValueError(
            f"The {law.latent.name} family takes the parameters {', '.join(law.links)}, "
            f"but got: {', '.join(parameters) or 'none'}."
        )
    given = {"lower": lower, "upper": upper} | {name: parameters[name] for name in law.links}
    values: dict[str, Any] = {
        name: x if isinstance(x, Variable) else _numbers(name, x) for name, x in given.items()
    }
    _check(law, {name: x for name, x in values.items() if isinstance(x, np.ndarray)})
    xp: Any = pt if any(isinstance(x, Variable) for x in values.values()) else np
    arrays = xp.broadcast_arrays(*(x.astype("float64") for x in values.values()))
    lower, upper, *flat = (x.ravel() for x in arrays)
    if law.latent.is_count:
        lower, upper = xp.ceil(lower), xp.floor(upper)
    start, table = xp.arange(lower.shape[0] + 1), law.table(lower, upper, xp)
    logp: Any
    if xp is np:
        logp = law.evaluate(start, table, law.eta(dict(zip(law.links, flat, strict=True))))[0]
    else:
        links = list(law.links.values())
        eta = pt.stack([LINK_FUNCTIONS[link](x) for link, x in zip(links, flat, strict=True)], 1)
        logp = UnitLogp(law).make_node(eta, pt.zeros_like(lower), start, table, NO_LINKS).outputs[1]
        positive = [x > 0 for link, x in zip(links, flat, strict=True) if link == "log"]
        logp = check_parameters(logp, *positive, msg="scales and shapes > 0")
    empty = (table[:, 0] >= np.inf) | (table[:, 1] <= -np.inf) | (lower > upper)
    logp = xp.where(empty, -np.inf, logp + law.log_jacobian(lower, upper, xp))
    return logp.reshape(arrays[0].shape)[()] if xp is np else logp.reshape(arrays[0].shape)


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`{name}` must be numbers or a PyTensor variable ({error}).") from None


def _check(law: Law, values: dict[str, np.ndarray]) -> None:
    for name, value in values.items():
        if np.isnan(value).any():
            raise ValueError(f"`{name}` holds NaN. Give a number; for an open end use -inf or inf.")
        if name in law.links and np.isinf(value).any():
            raise ValueError(f"`{name}` must be finite.")
        if law.links.get(name) == "log" and (value <= 0).any():
            raise ValueError(f"`{name}` must be positive, but holds {value.min():g}.")
    if "lower" in values and "upper" in values:
        lower, upper = np.broadcast_arrays(values["lower"], values["upper"])
        if (wrong := lower > upper).any():
            raise ValueError(
                f"The lower bound {lower[wrong][0]:g} is above its upper bound "
                f"{upper[wrong][0]:g}. Swap them."
            )
