"""The kernel as a PyTensor op."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize, register_specialize

from bambi_binned.latent.native import data_of, helper
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import evaluate_units
from bambi_binned.likelihood.totals import entry_points, weighted_logp

LINK_FUNCTIONS = {"identity": pt.as_tensor, "log": pt.log, "logit": pt.special.logit}


class UnitLogp(Op):
    """From (eta, weight, start, table, links) to (weighted sum, logp of each unit, gradient)."""

    __props__ = ("law", "has_links")

    def __init__(self, law: Law, has_links: bool = False) -> None:
        self.law, self.has_links = law, has_links

    def __str__(self) -> str:
        return f"UnitLogp{{{self.law.latent.name}}}"

    def make_node(self, *inputs: Any) -> Apply:
        kinds = "float64", "float64", "int64", "float64", "int64"
        tensors = [pt.cast(pt.as_tensor(x), kind) for x, kind in zip(inputs, kinds, strict=True)]
        return Apply(self, tensors, [pt.dscalar(), tensors[1].type(), tensors[0].type()])

    def infer_shape(self, *arguments: Any) -> list[Any]:
        shapes = arguments[-1]
        return [(), shapes[1], shapes[0]]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        eta, weight, start, table, links = inputs
        logp, gradient = evaluate_units(self.law, start, table, links, eta, weight)
        counted = weight != 0
        outputs[0][0] = np.asarray(weight[counted] @ logp[counted])
        outputs[1][0], outputs[2][0] = logp, gradient

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True] * 3, [True, False, True], [False] * 3, [True] * 3, [False] * 3]

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Any) -> list[Any]:
        eta, _weight, *cells = inputs
        on_sum, on_units, on_gradient = (
            None if isinstance(x.type, DisconnectedType) else x for x in cotangents
        )
        if on_gradient is not None:
            raise NotImplementedError(
                "The binned likelihood has no second derivatives, so the Laplace approximation "
                "cannot be used. Sample with bb.fit(model) instead."
            )
        by_eta: Any = 0.0 if on_sum is None else on_sum * outputs[2]
        if on_units is not None:
            by_eta += self.make_node(eta, on_units, *cells).outputs[2]
        by_weight = disconnected_type() if on_sum is None else on_sum * outputs[1]
        by_bounds = grad_not_implemented(self, 3, cells[1], "Bounds must be data, not parameters.")
        return [by_eta, by_weight, disconnected_type(), by_bounds, disconnected_type()]


@helper
def _call(plain: int, linked: int, arrays: Any) -> float:
    # A function of its own, so that the caller keeps the arrays alive during the call.
    links, layout, start, table, eta, weight, logp, gradient = arrays
    return weighted_logp(
        plain,
        linked,
        data_of(links),
        data_of(layout),
        len(start) - 1,
        data_of(start),
        data_of(table),
        data_of(eta),
        data_of(weight),
        data_of(logp),
        data_of(gradient),
    )


@register_funcify_and_cache_key(UnitLogp)
def _compile_unit_logp(op: UnitLogp, node: Apply, **_: Any) -> tuple[Any, None]:
    layout = op.law.layout()
    plain, linked = entry_points(np.array([op.has_links]))
    dense = np.ascontiguousarray

    @numba.njit
    def unit_logp(eta: Any, weight: Any, start: Any, table: Any, links: Any) -> Any:
        logp, gradient = np.empty(weight.shape), np.empty(eta.shape)
        cells = dense(links), layout, dense(start), dense(table)
        total = _call(plain, linked, (*cells, dense(eta), dense(weight), logp, gradient))
        return np.array(total), logp, gradient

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
