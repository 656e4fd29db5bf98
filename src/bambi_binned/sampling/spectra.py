"""The prior sd of a smoother's weights, which falls off faster the longer its `ell` is.

Like any pooled scale, its log is linear in the log taus. From that is taken a *decay*,
`power * log1p(squares @ tau**2)`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bambi_binned.native import Integers, Reals, Record, entry, fill
from bambi_binned.sampling.prior_table import ROW, STUDENT, Row, prior_rows, repeated
from bambi_binned.spec.design import Dims, Term
from bambi_binned.spec.priors import Prior

_MOST_DECAY = 12.0
"""A weight this small is as good as zero, and a smaller one would drown its data in rounding."""


@dataclass(frozen=True)
class SmoothPrior:
    """One smoother's part of `Priors`. The arrays have an entry for each weight and learned tau."""

    rows: np.ndarray
    scales: dict[str, Dims]
    scale_rows: np.ndarray
    unknown: np.ndarray
    tau: np.ndarray
    exponent: np.ndarray
    squares: np.ndarray
    decay_power: float

    def taus(self, shape: tuple[int, int]) -> sparse.csr_array:
        return sparse.csr_array((self.exponent, (self.unknown, self.tau)), shape)


def smooth_prior(term: Term, first_unknown: int, first_tau: int) -> SmoothPrior:
    """`sigma` and `ell` are each a number, or learned and then among the taus."""
    smooth = term.smooth
    assert smooth
    weights = len(smooth.frequencies)
    dims = smooth.dims(term.name)
    squares = smooth.frequencies**2 / (2 * smooth.smoothness)
    scales = {}
    scale_rows = np.empty(0, ROW)
    entries = [np.empty((4, 0))]
    fixed = {}
    for key, exponent, own_squares in ("sigma", 1.0, 0.0), ("ell", 0.5, squares):
        shape = tuple(map(len, dims[key].values()))
        prior = term.prior.args[key]
        fixed[key] = np.broadcast_to(1.0 if isinstance(prior, Prior) else prior, shape).ravel()
        if isinstance(prior, Prior):
            tau = first_tau + len(scale_rows) + smooth.places[key].reshape(weights, -1)
            unknown = first_unknown + np.arange(weights)[:, None]
            columns = np.broadcast_arrays(unknown, tau, exponent, own_squares)
            entries.append(np.reshape(columns, (4, -1)))
            scales[term.hyperparameter_name(key)] = dims[key]
            scale_rows = np.append(scale_rows, prior_rows(prior, "log", math.prod(shape)))
    if isinstance(term.prior.args["ell"], Prior):
        factor = smooth.peak * fixed["sigma"][smooth.places["sigma"]]
    else:
        factor = smooth.weight_sd(fixed["sigma"], fixed["ell"])
        factor = np.maximum(factor, factor.max() * math.exp(-_MOST_DECAY))
    unknown, tau, exponents, squares = np.hstack(entries)
    return SmoothPrior(
        rows=repeated(Row(STUDENT, scale=factor), weights),
        scales=scales,
        scale_rows=scale_rows,
        unknown=unknown.astype(int),
        tau=tau.astype(int),
        exponent=exponents,
        squares=squares,
        decay_power=smooth.decay_power,
    )


@dataclass(frozen=True)
class Spectra:
    """`squares` is [unknown, tau], and `power` is zero for an unknown that is no such weight."""

    squares: sparse.csr_array
    power: np.ndarray

    @classmethod
    def of(cls, smooths: list[SmoothPrior], shape: tuple[int, int]) -> "Spectra":
        squares = sparse.csr_array(shape)
        power = np.zeros(shape[0])
        for own in smooths:
            squares += sparse.csr_array((own.squares, (own.unknown, own.tau)), shape)
            power[own.unknown[own.squares > 0]] = own.decay_power
        return cls(squares, power)

    def take(self, unknowns: np.ndarray) -> "Spectra":
        return Spectra(self.squares[unknowns], self.power[unknowns])

    def decay(self, log_tau: np.ndarray) -> np.ndarray:
        """From log_tau[tau] or log_tau[tau, draw], to the same for each unknown."""
        decay = self.power * np.log1p(self.squares @ np.exp(2 * log_tau)).T
        return np.minimum(decay, _MOST_DECAY).T

    def slopes(self, log_tau: np.ndarray) -> sparse.csr_array:
        """Those of the decay in the log taus, as [unknown, tau]."""
        parts = self.squares * np.exp(2 * log_tau)
        rate = 2 * self.power / (1 + parts.sum(axis=1)) * (self.decay(log_tau) < _MOST_DECAY)
        return sparse.csr_array(parts * rate[:, None])


class Decay(Record):
    """One chain's copy. `apply` lowers `log_scale`, and `pull_back` is its chain rule.

    Attributes:
        weights: Their places among the pooled unknowns.
        start: Weight i has the `squares` of the taus `length`, from `start[i]` to `start[i + 1]`.
        rate: The slope of each weight's decay in its sum of squares.
    """

    apply: "Callable[[Decay], None]"
    pull_back: "Callable[[Decay], None]"
    weights: Integers
    power: Reals
    start: Integers
    length: Integers
    squares: Reals
    rate: Reals
    tau: Reals
    log_scale: Reals
    d_log_scale: Reals
    d_log_tau: Reals

    @classmethod
    def of(cls, spectra: Spectra, *shared: Reals) -> "Decay":
        """`shared` are the chain's arrays for the last four fields."""
        weights = np.flatnonzero(spectra.power)
        own = spectra.take(weights)
        start, length = (x.astype(np.int64) for x in (own.squares.indptr, own.squares.indices))
        rate = np.zeros(len(weights))
        return cls(
            _apply, _pull_back, weights, own.power, start, length, own.squares.data, rate, *shared
        )


@entry
def _apply(d: Decay) -> None:
    fill(d.rate, len(d.rate), 0.0)
    for i in range(len(d.weights)):
        total = 0.0
        for k in range(d.start[i], d.start[i + 1]):
            total += d.squares[k] * d.tau[d.length[k]] ** 2
        decay = d.power[i] * math.log1p(total)
        if decay < _MOST_DECAY:
            d.rate[i] = d.power[i] / (1 + total)
        else:
            decay = _MOST_DECAY
        d.log_scale[d.weights[i]] -= decay


@entry
def _pull_back(d: Decay) -> None:
    for i in range(len(d.weights)):
        d_total = -d.d_log_scale[d.weights[i]] * d.rate[i]
        for k in range(d.start[i], d.start[i + 1]):
            d.d_log_tau[d.length[k]] += 2 * d_total * d.squares[k] * d.tau[d.length[k]] ** 2
