"""A model as arrays: one vector of unknowns, a sparse matrix, and tables of priors.

`theta` holds every coefficient, group effect and scalar parameter on its link scale. `tau` holds
the learned scales. An unknown is either *pooled*, with a prior whose scale is a multiple of one
tau, or has a fixed prior.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from bambi_binned.likelihood.law import FROM_LINK
from bambi_binned.likelihood.merging import Merged
from bambi_binned.sampling.prior_table import STUDENT, NeedsPyMC, prior_rows, typical
from bambi_binned.spec import Spec
from bambi_binned.spec.design import Design, Term, level_carrier
from bambi_binned.spec.posterior import Variables
from bambi_binned.spec.priors import SHARED_SCALE, Prior


@dataclass(frozen=True)
class Pooled:
    """Unknowns that are StudentT(nu, 0, factor * tau[scale])."""

    index: np.ndarray
    scale: np.ndarray
    factor: np.ndarray
    nu: np.ndarray

    def take(self, which: np.ndarray) -> "Pooled":
        return Pooled(*(x[which] for x in vars(self).values()))


@dataclass(frozen=True)
class Problem:
    """The posterior of a model.

    Attributes:
        x: From theta to the flattened eta[pattern, parameter], less the design's offset.
        to_priors: From theta to the values that have the `fixed_priors`.
        reported: From theta to the values of all terms laid end to end, on their link scale.
        idle: Group effects that no row uses, indexed as in `reported`. They are not in theta.
        scales: The dimensions of each named part of tau, in order.
        start: Where to look for the mode, and `spread` how far other starts may lie from there.
        levels: For each parameter, the change in theta that raises it by 1 in every pattern.
    """

    design: Design
    merged: Merged
    x: sparse.csr_array
    to_priors: sparse.csr_array
    fixed_priors: np.ndarray
    pooled: Pooled
    scale_priors: np.ndarray
    reported: sparse.csr_array
    idle: Pooled
    scales: dict[str, dict[str, Any]]
    start: np.ndarray
    spread: np.ndarray
    levels: np.ndarray

    @property
    def size(self) -> int:
        return len(self.start)

    @property
    def moves_mu(self) -> np.ndarray:
        """Which unknowns belong to the main formula."""
        entries = self.x.tocoo()
        return np.bincount(entries.col, entries.row % len(self.levels) == 0, self.size) > 0

    def eta(self, theta: np.ndarray) -> np.ndarray:
        return self.design.offset + (self.x @ theta).reshape(self.design.offset.shape)

    def variables(self, draws: np.ndarray, rng: np.random.Generator) -> Variables:
        """The posterior's variables, from draws[chain, draw, theta and tau]."""
        samples, tau, idle = draws.shape[:2], draws[..., self.size :], self.idle
        values = np.empty((*samples, self.reported.shape[0]))
        for chain, own in zip(values, draws, strict=True):
            chain[:] = own[:, : self.size] @ self.reported.T
        noise = rng.standard_normal((*samples, len(idle.index)))
        values[..., idle.index] = noise * idle.factor * tau[..., idle.scale]

        parts = {}
        for term, block in zip(self.design.terms, _blocks(self.design), strict=True):
            link = _link(self.design, term)
            parts[term.name] = term.dims, FROM_LINK[link](values[..., block])
        for name, dims in self.scales.items():
            size = int(np.prod([len(labels) for labels in dims.values()]))
            parts[name], tau = (dims, tau[..., :size].copy()), tau[..., size:]
        return {
            name: (dims, part.reshape(*samples, *map(len, dims.values())))
            for name, (dims, part) in parts.items()
        }


def read_problem(spec: Spec) -> Problem:
    """Raises `NeedsPyMC` if the model has a prior that the tables cannot express."""
    if spec.potentials or spec.graph_edits:
        raise NeedsPyMC
    design = spec.design
    x, uncentre, shift = _matrices(design)
    rows, scale, scales, scale_priors = _priors(design)

    is_pooled = scale >= 0
    is_idle = is_pooled & np.isinf(rows[:, 3]) & (abs(x).sum(axis=0) + abs(shift).sum(axis=0) == 0)
    is_idle &= abs(uncentre).sum(axis=0) == 1
    kept = np.flatnonzero(~is_idle)
    pooled = Pooled(np.arange(len(rows)), scale, rows[:, 2], rows[:, 3])
    active = pooled.take(is_pooled & ~is_idle)

    # The user's own priors may be too vague to say where to start.
    start, spread = np.zeros((2, len(rows)))
    levels = np.zeros((len(design.links), len(rows)))
    carriers = [level_carrier(design, parameter) for parameter in design.links]
    for term, block in zip(design.terms, _blocks(design), strict=True):
        if term is not carriers[term.column]:
            continue  # Effects start at 0.
        levels[term.column, block] = 1.0
        if not is_pooled[block].any():
            default, size = term.default_prior, block.stop - block.start
            start[block], own = typical(prior_rows(default, _link(design, term), size))
            spread[block] = 0.0 if term.kind == "common" else own
    return Problem(
        design,
        spec.merged,
        x[:, kept],
        (sparse.eye_array(len(rows), format="csr") + shift)[np.flatnonzero(~is_pooled)][:, kept],
        rows[~is_pooled],
        Pooled(np.searchsorted(kept, active.index), active.scale, active.factor, active.nu),
        scale_priors,
        uncentre[:, kept],
        pooled.take(is_idle),
        scales,
        start[kept],
        spread[kept],
        levels[:, kept],
    )


def _link(design: Design, term: Term) -> Any:
    return design.links[term.parameter] if term.kind == "scalar" else "identity"


def _blocks(design: Design) -> list[slice]:
    ends = np.cumsum([0, *(term.levels * term.x.shape[1] for term in design.terms)])
    return list(map(slice, ends[:-1].tolist(), ends[1:].tolist()))


def _matrices(design: Design) -> tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]:
    """`x`; from theta to the reported values; and what an intercept gains before its prior.

    Bambi's prior is on the intercept at the predictors' means. Dense columns are centred, which
    conditions them. Sparse ones would lose their zeros, so the prior looks past them instead.
    """
    blocks, parameters = _blocks(design), len(design.links)
    terms = list(zip(design.terms, blocks, strict=True))
    intercepts = {term.column: block.start for term, block in terms if term.kind == "intercept"}
    size = blocks[-1].stop
    entries, owner, (dense_mean, sparse_mean) = [], np.zeros(size, int), np.zeros((2, size))
    for term, block in terms:
        values = term.x
        if term.mean is not None:
            is_dense = np.count_nonzero(values, axis=0) > len(values) / 2
            dense_mean[block], sparse_mean[block] = term.mean * is_dense, term.mean * ~is_dense
            owner[block], values = intercepts[term.column], values - dense_mean[block]
        pattern, column = np.nonzero(values)
        level = 0 if term.level is None else term.level[pattern].astype(np.int64)
        place = block.start + level * values.shape[1] + column
        entries.append((values[pattern, column], pattern * parameters + term.column, place))
    data, *where = map(np.concatenate, zip(*entries, strict=True))

    def to_intercepts(mean: np.ndarray) -> sparse.csr_array:
        used = np.flatnonzero(mean)
        return sparse.csr_array((mean[used], (owner[used], used)), (size, size))

    x = sparse.csr_array((data, where), (design.offset.size, size))
    uncentre = sparse.eye_array(size, format="csr") - to_intercepts(dense_mean)
    return x, uncentre, to_intercepts(sparse_mean)


def _priors(design: Design) -> tuple[np.ndarray, np.ndarray, dict[str, Any], np.ndarray]:
    """Each unknown's prior and its place in tau (or -1), then tau's parts and their priors."""
    rows, places, scales, scale_rows = [], [], {}, np.empty((0, 4))
    first: dict[str, int] = {}
    for term in design.terms:
        prior, columns = term.prior, term.x.shape[1]
        name, dims, learned = "", {}, None
        if prior.shares_scale and term.kind == "common":
            own = np.column_stack(
                np.broadcast_arrays(
                    STUDENT, np.zeros(columns), prior.args["factor"], prior.args["nu"]
                )
            )
            name, learned = SHARED_SCALE, prior.args["scale"]
        elif term.kind == "group" and isinstance(prior.args.get("sigma"), Prior):
            own = prior_rows(prior, "identity", columns, sigma=1.0)
            name, learned = term.scale_name, prior.args["sigma"]
            dims = term.scale_dims
            if own[:, 1].any():
                raise NeedsPyMC
        else:
            own = prior_rows(prior, _link(design, term), columns)
        size = columns if dims else 1
        if learned is not None and name not in scales:
            scales[name], first[name] = dims, len(scale_rows)
            scale_rows = np.concatenate([scale_rows, prior_rows(learned, "log", size)])
        place = np.broadcast_to(first[name] + np.arange(size) if name else -1, columns)
        rows.append(np.tile(own, (term.levels, 1)))
        places.append(np.tile(place, term.levels))
    return np.concatenate(rows), np.concatenate(places), scales, scale_rows
