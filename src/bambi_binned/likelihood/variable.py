"""The response as a PyMC random variable, with one value and one log probability a row."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.logprob.abstract import _logprob
from pytensor.graph import Apply, Constant, Op
from pytensor.link.numba.dispatch.basic import (
    generate_fallback_impl,
    register_funcify_and_cache_key,
)

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.merging import Merged
from bambi_binned.likelihood.ops import LINK_FUNCTIONS, UnitLogp, WithSum
from bambi_binned.likelihood.rows import take_rows


@dataclass(frozen=True, eq=False)
class Observation:
    """What the random variable needs to know of the data.

    Attributes:
        first_rows: One row for each pattern of predictors.
        observed: The variable's value.
        constant: What each row adds to its log probability whatever the parameters.
        draw: `(rng, eta[pattern, parameter])` gives a new value like `observed`.
    """

    answers: Answers
    merged: Merged
    first_rows: np.ndarray
    observed: np.ndarray
    constant: np.ndarray
    draw: Callable[[np.random.Generator, np.ndarray], np.ndarray]

    def eta(self, parameters: Sequence[Any]) -> Any:
        links = self.merged.law.links.values()
        columns = [
            pt.broadcast_to(
                LINK_FUNCTIONS[link](take_rows(value, self.first_rows)), self.first_rows.shape
            )
            for value, link in zip(parameters, links, strict=True)
        ]
        return pt.stack(columns, axis=1)


class _Draw(Op):
    def __init__(self, observation: Observation) -> None:
        self.observation = observation

    def make_node(self, *inputs: Any) -> Apply:
        observed = self.observation.observed
        return Apply(self, list(inputs), [pt.tensor(dtype=observed.dtype, shape=observed.shape)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        seed, eta = inputs
        like = self.observation.observed
        value = self.observation.draw(np.random.default_rng(int(seed)), eta)
        outputs[0][0] = np.ascontiguousarray(value, dtype=like.dtype)


@register_funcify_and_cache_key(_Draw)
def _compile_draw(op: _Draw, node: Apply, **_: Any) -> tuple[Any, None]:
    # Calling back into Python is intended: the work is done on whole arrays.
    with warnings.catch_warnings(action="ignore"):
        return generate_fallback_impl(op, node), None


class BinnedRV(SymbolicRandomVariable):
    """Takes the law's parameters on their natural scale, each a scalar or one value a row."""

    name = "binned"
    default_output = 1
    _print_name = ("Binned", "\\operatorname{Binned}")
    observation: Observation


def response_variable(observation: Observation, parameters: Mapping[str, Any]) -> Any:
    values = [pt.cast(parameters[name], "float64") for name in observation.merged.law.links]
    rng = pt.random.shared_rng(seed=None)
    inner_rng, *inner = (x.type() for x in (rng, *values))
    next_rng, seed = pt.random.integers(0, 2**62, rng=inner_rng, return_next_rng=True)
    draw: Any = _Draw(observation)(seed, observation.eta(inner))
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
    inputs = observation.eta(parameters), merged.weight, merged.start, merged.table, merged.links
    results: Any = UnitLogp(merged.law, bool(merged.links[0]))(*inputs)
    total, units, _gradient = results
    if merged.law.support:
        units = units - pt.where(merged.divisor >= 0, units[merged.divisor], 0.0)
    counted = merged.unit >= 0
    row, unit, mass = answers.row[counted], merged.unit[counted], answers.mass[counted]
    constant = observation.constant
    constant = constant + np.bincount(row, mass * merged.jacobian[unit], len(constant))
    rows = pt.as_tensor(constant)[row].inc(mass * units[unit])
    return WithSum()(rows, total + constant.sum())
