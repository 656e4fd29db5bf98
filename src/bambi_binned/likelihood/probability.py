"""The likelihood by itself, for hand-written models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pytensor.gradient import grad_not_implemented
from pytensor.graph import Apply, Variable

from bambi_binned.latent import Latent, find_latent
from bambi_binned.likelihood.kernel import Kernel
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import Cells
from bambi_binned.likelihood.ops import LINK_FUNCTIONS, NO_SECOND_DERIVATIVES, InPython, connected


def log_probability(latent: str | Latent, lower: Any, upper: Any, **parameters: Any) -> Any:
    """The log probability that the hidden quantity lies between two bounds.

    Everything broadcasts. Bounds may be 0 or infinite, equal bounds give the log density, and
    for counts both ends are included. If any argument is a PyTensor variable the result is one
    too, with a gradient in the parameters.

    Parameters
    ----------
    latent : str or Latent
        A named family of `Binned`, such as "lognormal" or "gamma", or one of `Suppressed`:
        "poisson", "negativebinomial", "binomial" or "betabinomial".
    lower, upper : array_like or TensorVariable
        The bounds. The result has no gradient in them.
    **parameters : array_like or TensorVariable
        All the family's parameters by name, such as `mu` and `sigma`. In a continuous family `mu`
        is a location on the family's axis: for the lognormal, the log of the median. For counts it
        is the mean, or in the binomial families the chance of success. Those also take `trials`.

    Returns
    -------
    numpy.ndarray or TensorVariable
        One log probability for each element of the broadcast arguments. Their sum is the log
        likelihood. A range outside the family's support gives minus infinity.

    Examples
    --------
    >>> import bambi_binned as bb
    >>> bb.log_probability("poisson", [0, 5], [4, 5], mu=3.0).round(3).tolist()
    [-0.204, -2.294]
    """
    law = Law(find_latent(latent))
    names = [*law.links, *["trials"] * law.latent.shape.has_trials]
    if parameters.keys() != set(names):
        raise ValueError(
            f"The {law.latent.name} family takes the parameters {', '.join(names)}, "
            f"but got: {', '.join(parameters) or 'none'}."
        )
    given = {"lower": lower, "upper": upper} | parameters
    values: dict[str, Any] = {
        name: x if isinstance(x, Variable) else _numbers(name, x) for name, x in given.items()
    }
    _check(law, {name: x for name, x in values.items() if isinstance(x, np.ndarray)})
    values.setdefault("trials", np.array(np.nan))
    xp: Any = pt if any(isinstance(x, Variable) for x in values.values()) else np
    arrays = xp.broadcast_arrays(*(x.astype("float64") for x in values.values()))
    flat = {name: x.ravel() for name, x in zip(values, arrays, strict=True)}
    data = [flat["lower"], flat["upper"], flat["trials"]]
    if xp is np:
        ranges = _Ranges.of(law, data)
        logp = ranges.kernel.evaluate(law.eta(flat)).logp + ranges.jacobian
        return logp.reshape(arrays[0].shape)[()]
    eta = pt.stack([LINK_FUNCTIONS[link](flat[name]) for name, link in law.links.items()], 1)
    graph = _RangeLogp(law).make_node(eta, *data).outputs[0]
    valid = [flat[name] > 0 for name, link in law.links.items() if link != "identity"]
    valid += [flat[name] < 1 for name, link in law.links.items() if link == "logit"]
    return check_parameters(graph, *valid, msg="parameters in range").reshape(arrays[0].shape)


@dataclass(frozen=True)
class _Ranges:
    """Ranges that each have parameters of their own. `data` is (lower, upper, trials)."""

    data: list[np.ndarray]
    kernel: Kernel
    jacobian: np.ndarray

    @classmethod
    def of(cls, law: Law, data: Sequence[np.ndarray]) -> "_Ranges":
        lower, upper, trials = copies = [np.array(x) for x in data]
        if law.latent.is_count:
            lower = np.ceil(lower)
            upper = np.floor(upper)
        cells = Cells.of(np.arange(len(lower)), lower, upper, trials=trials)
        return cls(copies, Kernel(law, cells, len(cells)), law.log_jacobian(lower, upper))

    def holds(self, data: Sequence[np.ndarray]) -> bool:
        return all(x.tobytes() == own.tobytes() for x, own in zip(data, self.data, strict=True))


class _RangeLogp(InPython):
    """From (eta, lower, upper, trials) to each range's log probability, and its score."""

    __props__ = ("law",)

    def __init__(self, law: Law) -> None:
        self.law = law
        self._latest: _Ranges | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.law,)

    def make_node(self, *inputs: Any) -> Apply:
        eta, *data = map(pt.as_tensor, inputs)
        return Apply(self, [eta, *data], [pt.dvector(), pt.dmatrix()])

    def infer_shape(self, *arguments: Any) -> list[Any]:
        eta = arguments[-1][0]
        return [eta[:1], eta]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        eta, *data = inputs
        ranges = self._latest
        if ranges is None or not ranges.holds(data):
            ranges = self._latest = _Ranges.of(self.law, data)
        found = ranges.kernel.evaluate(eta, weight=1.0)
        outputs[0][0] = found.logp + ranges.jacobian
        outputs[1][0] = found.d_eta

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Any) -> list[Any]:
        on_logp, on_score = cotangents
        if connected(on_score) is not None:
            raise NotImplementedError(NO_SECOND_DERIVATIVES)
        # An impossible range has no score, and may be left out of the sum.
        d_eta = pt.where(pt.eq(on_logp[:, None], 0), 0.0, on_logp[:, None] * outputs[1])
        reason = "Bounds must be data, not parameters."
        d_data = [grad_not_implemented(self, i, inputs[i], reason) for i in range(1, len(inputs))]
        return [d_eta, *d_data]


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
        if law.links.get(name) == "logit" and ((value <= 0) | (value >= 1)).any():
            raise ValueError(f"`{name}` must lie strictly between 0 and 1.")
        if name == "trials" and not (np.isfinite(value) & (value == abs(np.floor(value)))).all():
            raise ValueError("`trials` must be whole numbers from 0 up.")
    if "lower" in values and "upper" in values:
        lower, upper = np.broadcast_arrays(values["lower"], values["upper"])
        if (wrong := lower > upper).any():
            raise ValueError(
                f"The lower bound {lower[wrong][0]:g} is above its upper bound "
                f"{upper[wrong][0]:g}. Swap them."
            )
