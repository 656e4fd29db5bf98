"""The log posterior on whitened coordinates: one compiled function for every model.

The sampler moves (z, u). Then tau = unit * softplus(u), and theta = mean(tau) + L(tau)⁻ᵀ z, where L
factors the approximate precision of theta given tau. This is centred for a group that the data
know well and non-centred for one that they do not, and has no ridges between terms. Where
factoring at every step would cost too much, L is frozen and each pooled unknown is rescaled alone.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from scipy import sparse

from bambi_binned.latent.native import (
    INTEGERS,
    REALS,
    Integers,
    Pointer,
    Reals,
    advance,
    compiled,
    data_of,
    helper,
    unpacker,
)
from bambi_binned.latent.special import expit, softplus
from bambi_binned.likelihood.totals import entry_points, weighted_logp
from bambi_binned.sampling.approximation import Approximation
from bambi_binned.sampling.cholesky import call_forward, call_reverse, compiled_passes
from bambi_binned.sampling.prior_table import call_log_prior, compiled_log_prior

_UNIT = 2.0
"""Above this many times its mode, tau moves on its own scale and not on its log."""
AT_MODE = math.log(math.expm1(1 / _UNIT))


class Tables(NamedTuple):
    """All that the compiled code reads. Unknowns are in the factor's order."""

    # Addresses of compiled functions.
    kernel: int
    totals: int
    log_prior: int
    forward: int
    reverse: int
    # The likelihood, as in `Merged`.
    links: Integers
    layout: Integers
    patterns: int
    start: Integers
    cells: Reals
    weight: Reals
    # A sparse affine map from theta to eta, and then to the values with fixed priors.
    etas: int
    rows: int
    x_first: Integers
    x_column: Integers
    x_value: Reals
    offset: Reals
    priors: Reals
    # The pooled unknowns, as in `Pooled` and `Approximation`.
    scales: int
    unit: Reals
    pooled: int
    index: Integers
    scale: Integers
    factor: Reals
    nu: Reals
    stretch: Reals
    slack: Reals
    # The factor: unfactored values if `fresh`, and otherwise what rescaling needs.
    size: int
    first: Integers
    row: Integers
    values: Reals
    fresh: int
    mean: Reals
    information: Reals
    frozen: Reals
    work: int


_unpack = unpacker(Tables)


def tables_of(around: Approximation) -> Tables:
    problem, structure, gaussian = around.problem, around.structure, around.gaussian()
    merged, pooled, scales = problem.merged, problem.pooled, len(around.log_tau)
    x = sparse.vstack([problem.x, problem.to_priors], format="csr")
    index, rows = structure.place[pooled.index], x.shape[0]
    information = around.values[structure.first[index]]
    fresh = scales > 0 and structure.work < 20_000 + 25 * len(merged.table)
    work = 3 * (problem.size + 1) + 3 * (rows + 2 * scales) + len(merged.weight) + len(index)
    return Tables(
        *entry_points(merged.links),
        *(function.address for function in (compiled_log_prior(), *compiled_passes())),
        links=merged.links,
        layout=merged.law.layout(),
        patterns=problem.design.patterns,
        start=merged.start,
        cells=merged.table,
        weight=merged.weight,
        etas=problem.x.shape[0],
        rows=rows,
        x_first=x.indptr.astype(np.int64),
        x_column=structure.place[x.indices],
        x_value=x.data,
        offset=np.append(problem.design.offset, np.zeros(len(problem.fixed_priors))),
        priors=np.concatenate([problem.fixed_priors, problem.scale_priors]),
        scales=scales,
        unit=_UNIT * np.exp(around.log_tau),
        pooled=len(index),
        index=index,
        scale=pooled.scale,
        factor=pooled.factor,
        nu=pooled.nu,
        stretch=around.stretch,
        slack=around.slack,
        size=problem.size,
        first=structure.first,
        row=structure.row,
        values=around.values if fresh else gaussian.factor,
        fresh=int(fresh),
        mean=gaussian.mean[structure.order],
        information=information,
        frozen=information + around.precision()[pooled.index],
        work=work + 2 * len(structure.row) * fresh,
    )  # type: ignore[misc]


# nutpie's two callbacks. A positive result is a failure from which it can recover.
_LOG_DENSITY = types.int64(types.uint64, REALS, REALS, REALS, INTEGERS)
_EXPAND = types.int64(types.uint64, types.uint64, REALS, REALS, INTEGERS)
_NOT_FINITE = 4


def callbacks() -> tuple[Any, Any]:
    """The log density with its gradient, and the map from a point to theta and tau."""
    return compiled(_log_density, _LOG_DENSITY), compiled(_expand, _EXPAND)


def _log_density(size: int, point: Pointer, gradient: Pointer, out: Pointer, words: Pointer) -> int:
    t = _unpack(words)
    out[0] = check = _evaluate(words, np.empty(t.work), point, gradient)
    for i in range(t.size + t.scales):
        check += 0 * gradient[i]
    return 0 if math.isfinite(check) else _NOT_FINITE


def _expand(size: int, results: int, point: Pointer, out: Pointer, words: Pointer) -> int:
    _copy_out(words, np.empty(_unpack(words).work), point, out)
    return 0


@helper
def _copy_out(words: Pointer, work: np.ndarray, point: Pointer, out: Pointer) -> None:
    t = _unpack(words)
    _place(words, data_of(work), point)
    for i in range(t.size + t.scales):
        out[i] = work[i if i < t.size else i + 1]


@helper
def _place(words: Pointer, theta: Pointer, point: Pointer) -> float:
    """Fill in the head of the work space. Returns log |d theta / d z|, up to a constant."""
    t = _unpack(words)
    tau = advance(theta, t.size + 1)
    precision = advance(tau, t.scales)
    after = advance(precision, t.pooled)
    for k in range(t.scales):
        tau[k] = t.unit[k] * softplus(point[t.size + k])
    for i in range(t.pooled):
        precision[i] = 1 / (t.stretch[i] * tau[t.scale[i]] * tau[t.scale[i]] + t.slack[i])
    if t.fresh:
        for a in range(t.first[t.size]):
            after[a] = t.values[a]
        for i in range(t.pooled):
            after[t.first[t.index[i]]] += precision[i]
        theta[t.size] = -1.0
        return call_forward(t.forward, (t.size, t.first, t.row, after, 1, point, theta))
    theta[t.size] = 0.0
    log_volume = call_forward(t.forward, (t.size, t.first, t.row, t.values, 0, point, theta))
    for j in range(t.size):
        theta[j] += t.mean[j]
    for i in range(t.pooled):
        j, ratio = t.index[i], t.frozen[i] / (t.information[i] + precision[i])
        theta[j] = ratio * t.mean[j] + math.sqrt(ratio) * (theta[j] - t.mean[j])
        log_volume += math.log(ratio) / 2
    return log_volume


@helper
def _evaluate(words: Pointer, work: np.ndarray, point: Pointer, gradient: Pointer) -> float:
    # `work` is an argument so that the caller keeps it alive.
    t, theta = _unpack(words), data_of(work)
    entries = t.first[t.size] * t.fresh
    tau = advance(theta, t.size + 1)
    precision = advance(tau, t.scales)
    factor = advance(precision, t.pooled)
    by_value = advance(factor, entries)
    by_theta = advance(by_value, entries)
    value = advance(by_theta, t.size + 1)
    slope = advance(value, t.rows + t.scales)
    scratch, by_log_tau = advance(slope, t.rows + t.scales), advance(slope, t.rows)

    total = _place(words, theta, point)
    for r in range(t.rows):
        sum_ = t.offset[r]
        for a in range(t.x_first[r], t.x_first[r + 1]):
            sum_ += t.x_value[a] * theta[t.x_column[a]]
        value[r] = sum_
    for k in range(t.scales):
        value[t.rows + k] = math.log(tau[k])
    cells = t.kernel, t.totals, t.links, t.layout, t.patterns, t.start, t.cells
    total += weighted_logp(*cells, value, t.weight, scratch, slope)
    with_priors = advance(value, t.etas), advance(slope, t.etas), scratch
    total += call_log_prior(t.log_prior, (t.rows + t.scales - t.etas, t.priors) + with_priors)  # noqa: RUF005

    for j in range(t.size + 1):
        by_theta[j] = 0.0
    for r in range(t.rows):
        own = slope[r]
        for a in range(t.x_first[r], t.x_first[r + 1]):
            by_theta[t.x_column[a]] += t.x_value[a] * own
    for i in range(t.pooled):
        j, k, nu = t.index[i], t.scale[i], t.nu[i]
        inverse = 1 / (t.factor[i] * tau[k])
        z = pull = theta[j] * inverse
        if nu == math.inf:
            total -= z * z / 2
        else:
            total -= (nu + 1) / 2 * math.log1p(z * z / nu)
            pull *= (nu + 1) / (nu + z * z)
        total -= value[t.rows + k]
        by_theta[j] -= pull * inverse
        by_log_tau[k] += pull * z - 1

    # Back through `_place`, keeping the slope in each pooled precision in `scratch`.
    for i in range(0 if t.fresh else t.pooled):
        j, inverse = t.index[i], 1 / (t.information[i] + precision[i])
        ratio = t.frozen[i] * inverse
        scratch[i] = -inverse * (by_theta[j] * (theta[j] + ratio * t.mean[j]) + 1) / 2
        by_theta[j] *= math.sqrt(ratio)
    factored = factor if t.fresh else t.values
    call_reverse(t.reverse, (t.size, t.first, t.row, factored, t.fresh, theta, by_theta, by_value))
    for j in range(t.size):
        gradient[j] = by_theta[j]
    for i in range(t.pooled):
        by_precision = by_value[t.first[t.index[i]]] if t.fresh else scratch[i]
        by_log_tau[t.scale[i]] -= 2 * by_precision * precision[i] * (1 - t.slack[i] * precision[i])
    for k in range(t.scales):
        share = expit(point[t.size + k])
        rate = share * t.unit[k] / tau[k]
        total += math.log(rate)
        gradient[t.size + k] = (by_log_tau[k] - 1) * rate + 1 - share
    return total
