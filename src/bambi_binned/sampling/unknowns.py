"""A design's terms laid end to end as one vector: its matrices and its priors.

The *unknowns* that are sampled are the terms' coefficients, except that a term with the
exchangeable prior is sampled as its effects.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy import sparse

from bambi_binned.latent.record import Link
from bambi_binned.sampling.prior_table import (
    ROW,
    STUDENT,
    NeedsPyMC,
    PriorTable,
    Row,
    prior_rows,
    repeated,
)
from bambi_binned.sampling.spectra import Spectra, smooth_prior
from bambi_binned.spec.design import Design, Dims, Term
from bambi_binned.spec.effects import contributions, effect_shape, level_places
from bambi_binned.spec.priors import SHARED_SCALE, Prior

_ROUNDING_ERROR = 1e-12


def coefficient_count(term: Term) -> int:
    return term.levels * term.x.shape[1]


def unknown_count(term: Term) -> int:
    return math.prod(effect_shape(term)) if term.prior.is_exchangeable else coefficient_count(term)


def basis_of(design: Design) -> sparse.csr_array:
    """As [coefficient, unknown], with the terms laid end to end along both axes."""
    rows = []
    for target in design.terms:
        blocks = contributions(design, target)
        if not target.prior.is_exchangeable:
            blocks[target] = sparse.eye_array(coefficient_count(target), format="csr")
        shapes = {term: (coefficient_count(target), unknown_count(term)) for term in design.terms}
        rows.append([blocks.get(term, sparse.csr_array(shape)) for term, shape in shapes.items()])
    return sparse.block_array(rows, format="csr")


def in_basis(matrix: sparse.csr_array, basis: sparse.csr_array) -> sparse.csr_array:
    """Their product, without the entries that cancel. Effects are as sparse as group terms."""
    product = matrix @ basis
    return product.multiply(abs(product) > _ROUNDING_ERROR * (abs(matrix) @ abs(basis))).tocsr()


@dataclass(frozen=True)
class Matrices:
    """Linear maps of the unknowns.

    Bambi's prior is on the intercept at the predictors' means. Dense columns are centred, which
    conditions them. Sparse ones would lose their zeros, so the prior looks past them instead.

    Attributes:
        x: For each parameter, to its eta in every pattern, less the design's offset.
        to_reported: To the values that a fit holds, whose intercepts are for predictors of zero.
        to_centring: To what each intercept gains before its prior applies.
    """

    x: list[sparse.csr_array]
    to_log_slopes: sparse.csr_array
    to_reported: sparse.csr_array
    to_centring: sparse.csr_array


@dataclass(frozen=True)
class Priors:
    """The prior of each unknown, and of the learned scales tau.

    Attributes:
        taus: As [unknown, tau], the power of that tau in the scale of the unknown's row.
        scales: The dimensions of each named part of tau, in order. The multipliers of levels come
            after these, and are not reported.
    """

    rows: np.ndarray
    taus: sparse.csr_array
    scale_rows: np.ndarray
    scales: dict[str, Dims]
    spectra: Spectra


def link_of(design: Design, term: Term) -> Link:
    return design.links[term.parameter] if term.kind == "scalar" else "identity"


def varying_parameters(design: Design) -> np.ndarray:
    """Whether each parameter can differ between patterns."""
    varies = np.ptp(design.offset, axis=0) > 0
    varies[[term.column for term in design.terms if term.kind in ("common", "group")]] = True
    return varies


def places_of(
    design: Design, count: Callable[[Term], int] = coefficient_count
) -> list[tuple[Term, slice]]:
    """Each term, with where its coefficients lie, or with `unknown_count` its unknowns."""
    places = []
    end = 0
    for term in design.terms:
        size = count(term)
        places.append((term, slice(end, end + size)))
        end += size
    return places


def sampled_matrices(design: Design) -> Matrices:
    """As maps of what is sampled: the effects of exchangeable terms, and the other coefficients."""
    matrices = matrices_of(design)
    if not any(term.prior.is_exchangeable for term in design.terms):
        return matrices
    basis = basis_of(design)
    centred = in_basis(sparse.eye_array(basis.shape[0], format="csr") + matrices.to_centring, basis)
    size = basis.shape[1]
    gains = []
    pairs = zip(places_of(design), places_of(design, unknown_count), strict=True)
    for (term, coefficients), (_, unknowns) in pairs:
        if term.kind == "intercept":
            gains.append(centred[coefficients] - sparse.eye_array(1, size, k=unknowns.start))
        else:
            gains.append(sparse.csr_array((unknown_count(term), size)))
    return Matrices(
        [in_basis(x, basis) for x in matrices.x],
        matrices.to_log_slopes @ basis,
        matrices.to_reported @ basis,
        sparse.vstack(gains, format="csr"),
    )


def matrices_of(design: Design) -> Matrices:
    """As maps of the coefficients."""
    places = places_of(design)
    size = places[-1][1].stop
    intercepts = {term.column: place.start for term, place in places if term.kind == "intercept"}
    intercept = np.zeros(size, dtype=int)
    dense_mean = np.zeros(size)
    sparse_mean = np.zeros(size)
    slopes = max((len(term.x) for term in design.terms if term.kind == "axis"), default=0)
    to_log_slopes = sparse.csr_array((slopes, size))
    x = [sparse.csr_array((design.patterns, size)) for _ in design.links]
    for term, place in places:
        values = term.x
        if term.mean is not None:
            is_dense = np.count_nonzero(values, axis=0) > len(values) / 2
            is_dense &= not term.prior.is_exchangeable  # Its effects are centred already.
            dense_mean[place] = term.mean * is_dense
            sparse_mean[place] = term.mean * ~is_dense
            intercept[place] = intercepts[term.column]
            values = values - dense_mean[place]
        row, column = np.nonzero(values)
        level = 0 if term.level is None else term.level[row].astype(np.int64)
        unknown = place.start + level * values.shape[1] + column
        own = sparse.csr_array((values[row, column], (row, unknown)), (len(values), size))
        if term.kind == "axis":
            to_log_slopes += own
        else:
            x[term.column] += own

    def to_intercepts(mean: np.ndarray) -> sparse.csr_array:
        used = np.flatnonzero(mean)
        return sparse.csr_array((mean[used], (intercept[used], used)), (size, size))

    to_reported = sparse.eye_array(size, format="csr") - to_intercepts(dense_mean)
    return Matrices(x, to_log_slopes, to_reported, to_intercepts(sparse_mean))


def priors_of(design: Design) -> Priors:
    """Raises `NeedsPyMC` for a prior that the tables cannot express."""
    rows = []
    scale_rows = np.empty(0, ROW)
    scales: dict[str, Dims] = {}
    first_tau: dict[str, int] = {}
    pooled = [np.empty(0, dtype=int)]
    tau = [np.empty(0, dtype=int)]
    places = places_of(design, unknown_count)
    smooths = []
    for term, place in places:
        if term.smooth:
            smooths.append(smooth := smooth_prior(term, place.start, len(scale_rows)))
            rows.append(smooth.rows)
            scales |= smooth.scales
            scale_rows = np.append(scale_rows, smooth.scale_rows)
            continue
        columns = unknown_count(term) // term.levels
        own, scale = _term_prior(design, term)
        rows.append(np.tile(own, term.levels))
        if scale is None:
            continue
        count = columns if scale.dims else 1
        if scale.name not in scales:
            scales[scale.name] = scale.dims
            first_tau[scale.name] = len(scale_rows)
            scale_rows = np.append(scale_rows, prior_rows(scale.prior, "log", count))
        pooled.append(np.arange(place.start, place.stop))
        tau.append(first_tau[scale.name] + np.arange(term.levels * columns) % count)
    for term, place in places:
        if term.prior.is_exchangeable and len(levels := level_places(term)):
            pooled.append(np.tile(np.arange(place.start, place.stop), len(levels)))
            tau.append(len(scale_rows) + levels.ravel())
            added = prior_rows(term.prior.args["level_scale"], "log", levels.max() + 1)
            scale_rows = np.append(scale_rows, added)
    all_rows = np.concatenate(rows)
    entries = np.concatenate(pooled), np.concatenate(tau)
    taus = sparse.csr_array((np.ones(len(entries[0])), entries), (len(all_rows), len(scale_rows)))
    taus = sum((smooth.taus(taus.shape) for smooth in smooths), taus)
    return Priors(all_rows, taus, scale_rows, scales, Spectra.of(smooths, taus.shape))


def prior_precision(design: Design, point: np.ndarray, posterior: xr.Dataset) -> np.ndarray:
    """That of each coefficient of `matrices_of` at `point`, given the draws of learned scales.

    A prior that the tables cannot express counts as flat, or for a group term as a normal.
    """
    values = point + matrices_of(design).to_centring @ point
    precision = np.zeros(len(point))
    for term, place in places_of(design):
        try:
            priors = priors_of(replace(design, terms=(term,)))
        except NeedsPyMC:
            precision[place] = (term.kind == "group") / np.square(posterior[term.name]).mean()
            continue
        squares = [(posterior[name] ** 2).mean(("chain", "draw")) for name in priors.scales]
        log_tau = np.log(np.concatenate([[], *map(np.ravel, squares)])) / 2
        priors.rows["scale"] *= np.exp(priors.taus @ log_tau - priors.spectra.decay(log_tau))
        precision[place] = PriorTable.of(priors.rows).at(values[place]).curvature
    return precision


@dataclass(frozen=True)
class _LearnedScale:
    name: str
    dims: Dims
    prior: Prior


def _term_prior(design: Design, term: Term) -> tuple[np.ndarray, _LearnedScale | None]:
    """A row for each column of the term, and the scale by which they are multiplied, if any."""
    prior = term.prior
    columns = unknown_count(term) // term.levels
    if prior.is_exchangeable and isinstance(sigma := prior.args["sigma"], Prior):
        rows = repeated(
            Row(STUDENT, scale=prior.args.get("factor", 1.0), nu=prior.args["nu"]), columns
        )
        if np.any(prior.args["mu"]):
            raise NeedsPyMC
        return rows, _LearnedScale(term.scale_name, {}, sigma)
    if prior.shares_scale and (term.kind == "common" or term.is_added):
        rows = repeated(Row(STUDENT, scale=prior.args["factor"], nu=prior.args["nu"]), columns)
        name = term.scale_name if term.is_added else SHARED_SCALE
        return rows, _LearnedScale(name, {}, prior.args["scale"])
    if term.kind == "group" and isinstance(prior.args.get("sigma"), Prior):
        rows = prior_rows(prior, "identity", columns, sigma=1.0)
        if rows["location"].any():
            raise NeedsPyMC
        return rows, _LearnedScale(term.scale_name, term.scale_dims, prior.args["sigma"])
    return prior_rows(prior, link_of(design, term), columns), None
