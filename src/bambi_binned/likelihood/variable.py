"""The response as a PyMC random variable, with one value and one log probability a row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pytensor import sparse
from pytensor.compile.ops import ViewOp
from pytensor.graph import Apply, Constant
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.merging import Merged
from bambi_binned.likelihood.ops import LINK_FUNCTIONS, InPython, UnitLogp, WithSum


@dataclass(frozen=True, eq=False)
class Observation:
    """What the random variable needs to know of the data.

    Attributes:
        first_rows: One row for each pattern of predictors.
        observed: The variable's value.
        constant: What each row adds to its log probability whatever the parameters.
        draw: `(rng, eta[pattern, parameter])` gives a new value like `observed`. For a law with
            knots it is also given `log_slopes=`.
    """

    answers: Answers
    merged: Merged
    first_rows: np.ndarray
    observed: np.ndarray
    constant: np.ndarray
    draw: Callable[..., np.ndarray]

    def arguments(self, parameters: Sequence[Any]) -> tuple[Any, Any]:
        """From the variable's inputs to the kernel's: eta and the log slopes."""
        law = self.merged.law
        log_slopes = parameters[-1] if law.knots else pt.as_tensor(np.zeros(0))
        columns = [
            pt.broadcast_to(
                LINK_FUNCTIONS[link](take_rows(value, self.first_rows)), self.first_rows.shape
            )
            for value, link in zip(parameters, law.links.values(), strict=False)
        ]
        return pt.stack(columns, axis=1), log_slopes


class _Draw(InPython):
    def __init__(self, observation: Observation) -> None:
        self.observation = observation

    def make_node(self, *inputs: Any) -> Apply:
        observed = self.observation.observed
        return Apply(self, list(inputs), [pt.tensor(dtype=observed.dtype, shape=observed.shape)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        seed, eta, log_slopes = inputs
        axis = {"log_slopes": log_slopes} if self.observation.merged.law.knots else {}
        like = self.observation.observed
        value = self.observation.draw(np.random.default_rng(int(seed)), eta, **axis)
        outputs[0][0] = np.ascontiguousarray(value, dtype=like.dtype)


class BinnedRV(SymbolicRandomVariable):
    """Takes the law's parameters on their natural scale, each a scalar or one value a row.

    If the law has knots, the vector of log slopes comes last.
    """

    name = "binned"
    default_output = 1
    _print_name = ("Binned", "\\operatorname{Binned}")
    observation: Observation


def response_variable(
    observation: Observation, parameters: Mapping[str, Any], log_slopes: Any = None
) -> Any:
    values = [pt.cast(parameters[name], "float64") for name in observation.merged.law.links]
    if observation.merged.law.knots:
        values.append(pt.cast(log_slopes, "float64"))
    rng = pt.random.shared_rng(seed=None)
    inner_rng, *inner = (x.type() for x in (rng, *values))
    next_rng, seed = pt.random.integers(0, 2**62, rng=inner_rng, return_next_rng=True)
    draw: Any = _Draw(observation)(seed, *observation.arguments(inner))
    op = BinnedRV([inner_rng, *inner], [next_rng, draw], ndim_supp=draw.ndim - 1)
    op.observation = observation
    return op(rng, *values)


@_logprob.register(BinnedRV)
def _logp(op: BinnedRV, values: Sequence[Any], rng: Any, *parameters: Any, **_: Any) -> Any:
    (value,), observation = values, op.observation
    if not (isinstance(value, Constant) and np.array_equal(value.data, observation.observed)):
        raise ValueError(
            "This variable gives the probability of its own data only. For other data use "
            "model.compute_log_likelihood(idata, data=...) or bb.log_probability."
        )
    merged, answers = observation.merged, observation.answers
    results: Any = UnitLogp(merged)(*observation.arguments(parameters), merged.weight)
    total, units, *_gradients = results
    if len(merged.divided):
        units = units[merged.divided].inc(-units[merged.divisor])
    counted = merged.unit >= 0
    row, unit = answers.row[counted], merged.unit[counted]
    mass = (answers.frequency * answers.fitted_weight)[counted]
    constant = observation.constant
    constant = constant + np.bincount(row, mass * merged.jacobian[unit], len(constant))
    rows = pt.as_tensor(constant)[row].inc(mass * units[unit])
    return WithSum()(rows, total + constant.sum())


def take_rows(variable: Any, rows: np.ndarray) -> Any:
    """`variable[rows]`, computed without the other rows wherever the ops allow.

    A first axis of length one broadcasts, and is left as it is.
    """
    if variable.type.shape[:1] in ((), (1,)):
        return variable
    if isinstance(variable, Constant):
        is_dense = isinstance(variable.data, np.ndarray)
        return (pt.as_tensor if is_dense else sparse.as_sparse_variable)(variable.data[rows])
    if variable.owner is None:
        return variable[rows]

    op, (first, *rest) = variable.owner.op, variable.owner.inputs
    if isinstance(op, ViewOp | SpecifyShape):
        return take_rows(first, rows)
    if isinstance(op, Elemwise):
        return op(*(take_rows(x, rows) for x in (first, *rest)))
    keeps_rows = (
        isinstance(op, Dot | sparse.math.StructuredDot)
        or (isinstance(op, DimShuffle) and op.new_order[0] == 0)
        or (isinstance(op, Sum) and op.axis is not None and 0 not in op.axis)
    )
    if keeps_rows:
        return op(take_rows(first, rows), *rest)
    if isinstance(op, AdvancedSubtensor) and op.idx_list == (0,) and rest[0].ndim == 1:
        return first[take_rows(rest[0], rows)]
    return variable[rows]
