"""The kernel as PyTensor ops."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.link.numba.dispatch.basic import (
    generate_fallback_impl,
    register_funcify_and_cache_key,
)
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize, register_specialize

from bambi_binned.likelihood.merging import Merged
from bambi_binned.likelihood.records import Likelihood, Workspace
from bambi_binned.native import Integers, Record, acquire, release

LINK_FUNCTIONS = {"identity": pt.as_tensor, "log": pt.log, "logit": pt.special.logit}
NO_SECOND_DERIVATIVES = (
    "The binned likelihood has no second derivatives, so the Laplace approximation cannot be "
    "used. Sample with bb.fit(model) instead."
)
_MOST_THREADS = 16


class InPython(Op):
    """An op that works on whole arrays, so that calling back into Python costs little."""


@register_funcify_and_cache_key(InPython)
def _call_python(op: InPython, node: Apply, **_: Any) -> tuple[Any, None]:
    with warnings.catch_warnings(action="ignore"):
        return generate_fallback_impl(op, node), None


class UnitLogp(Op):
    """From `eta[pattern, parameter]`, the log slopes and the units' weights.

    The results are the weighted sum, the log probability of each unit, and the sum's two gradients.
    """

    __props__ = ("merged",)

    def __init__(self, merged: Merged) -> None:
        self.merged = merged

    def __str__(self) -> str:
        return f"UnitLogp{{{self.merged.law.latent.name}}}"

    def make_node(self, *inputs: Any) -> Apply:
        eta, log_slopes, weight = (pt.cast(pt.as_tensor(x), "float64") for x in inputs)
        outputs = [pt.dscalar(), weight.type(), eta.type(), log_slopes.type()]
        return Apply(self, [eta, log_slopes, weight], outputs)

    def infer_shape(self, *arguments: Any) -> list[Any]:
        eta, log_slopes, weight = arguments[-1]
        return [(), weight, eta, log_slopes]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        eta, log_slopes, weight = inputs
        found = self.merged.kernel.evaluate(eta, log_slopes, weight)
        counted = weight != 0
        total = np.asarray(weight[counted] @ found.logp[counted])
        for output, value in zip(outputs, (total, *found), strict=True):
            output[0] = value

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True] * 4, [True] * 4, [True, False, True, True]]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Any) -> list[Any]:
        eta, log_slopes, _weight = inputs
        _total, logp, *gradients = outputs
        on_sum, on_units, *on_gradients = map(connected, cotangents)
        if any(each is not None for each in on_gradients):
            raise NotImplementedError(NO_SECOND_DERIVATIVES)
        results: list[Any] = [0.0 if on_sum is None else on_sum * each for each in gradients]
        if on_units is not None:
            _total, _logp, *gradients = self.make_node(eta, log_slopes, on_units).outputs
            results = [own + each for own, each in zip(results, gradients, strict=True)]
        return [*results, disconnected_type() if on_sum is None else on_sum * logp]


def connected(cotangent: Any) -> Any:
    return None if isinstance(cotangent.type, DisconnectedType) else cotangent


class _Shared(Record):
    """The chains of a sampler may run one compiled graph in several threads."""

    data: Likelihood
    place: Integers
    workspaces: tuple[Workspace, ...]
    busy: Integers


@register_funcify_and_cache_key(UnitLogp)
def _compile_unit_logp(op: UnitLogp, node: Apply, **_: Any) -> tuple[Any, None]:
    kernel = op.merged.kernel
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    workspaces = tuple(kernel.data.workspace() for _ in range(threads))
    shared = _Shared(kernel.data, kernel.place, workspaces, np.zeros(threads, dtype=np.int64))
    sizes = kernel.patterns, len(kernel.law.links), kernel.law.stretches, len(kernel.place)

    @numba.njit
    def unit_logp(eta: Any, log_slopes: Any, weight: Any) -> Any:
        if (*eta.shape, len(log_slopes), len(weight)) != sizes:
            raise ValueError("The parameters do not fit these cells.")
        logp = np.empty(weight.shape)
        d_eta = np.empty(eta.shape)
        d_log_slopes = np.empty(log_slopes.shape)
        thread = acquire(shared.busy)
        work = shared.workspaces[thread]
        for row in range(eta.shape[1]):
            for pattern in range(len(eta)):
                work.eta[row, pattern] = eta[pattern, row]
        for stretch in range(len(log_slopes)):
            work.log_slopes[stretch] = log_slopes[stretch]
        for unit in range(len(weight)):
            work.weight[shared.place[unit]] = weight[unit]
        total = shared.data.evaluate(shared.data, work)
        for row in range(eta.shape[1]):
            for pattern in range(len(eta)):
                d_eta[pattern, row] = work.d_eta[row, pattern]
        for stretch in range(len(log_slopes)):
            d_log_slopes[stretch] = work.d_log_slopes[stretch]
        for unit in range(len(weight)):
            logp[unit] = work.logp[shared.place[unit]]
        release(shared.busy, thread)
        return np.array(total), logp, d_eta, d_log_slopes

    # No cache key: the addresses hold for this process only.
    return unit_logp, None


class WithSum(Op):
    """The first input, with a note that its sum is the second, which is cheaper to compute."""

    __props__ = ()
    view_map = {0: [0]}  # noqa: RUF012

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [inputs[0].type()])

    def infer_shape(self, *arguments: Any) -> list[Any]:
        return [arguments[-1][0]]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        outputs[0][0] = inputs[0]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [False]]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Any) -> list[Any]:
        return [cotangents[0], disconnected_type()]


@register_canonicalize
@node_rewriter([Sum])
def _use_noted_sum(fgraph: Any, node: Apply) -> list[Any] | None:
    source = node.inputs[0].owner
    if source and isinstance(source.op, WithSum) and node.outputs[0].type.ndim == 0:
        return [source.inputs[1]]
    return None


@register_specialize
@node_rewriter([WithSum])
def _drop_note(fgraph: Any, node: Apply) -> list[Any]:
    return [node.inputs[0]]
