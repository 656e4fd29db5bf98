"""A model as arrays: one vector of unknowns, sparse matrices, and tables of priors.

`theta` holds every coefficient, effect and scalar parameter on its link scale, in the order
in which they are eliminated. `tau` holds the learned scales. An unknown is either *pooled*, with a
prior whose scale is learned, or has a fixed prior.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.law import FROM_LINK
from bambi_binned.likelihood.merging import Merged
from bambi_binned.likelihood.records import Likelihood
from bambi_binned.sampling.cholesky import SMALL, elimination_order
from bambi_binned.sampling.prior_table import NeedsPyMC, PriorTable, prior_rows, typical
from bambi_binned.sampling.spectra import Spectra
from bambi_binned.sampling.unknowns import (
    Priors,
    link_of,
    places_of,
    priors_of,
    sampled_matrices,
    unknown_count,
    varying_parameters,
)
from bambi_binned.spec import Spec
from bambi_binned.spec.design import Design, Dims, level_carrier
from bambi_binned.spec.posterior import Variables

_MOST_DOUBLES = 100_000_000
_MOST_COUPLED = 100
"""The intercept's prior ties a factor's levels together. Beyond this many, that is left out."""


@dataclass(frozen=True)
class Pooled:
    """The unknowns at `index`, each StudentT(nu, 0, factor * exp(taus @ log(tau) - decay))."""

    index: np.ndarray
    taus: sparse.csr_array
    factor: np.ndarray
    nu: np.ndarray
    spectra: Spectra

    @classmethod
    def among(cls, priors: Priors, unknowns: np.ndarray) -> "Pooled":
        """Those of `unknowns` that are pooled, indexed by their place in that list."""
        index = np.flatnonzero(np.diff(priors.taus.indptr)[unknowns])
        rows = priors.rows[unknowns[index]]
        taus, spectra = priors.taus[unknowns[index]], priors.spectra.take(unknowns[index])
        return cls(index, taus, rows["scale"].copy(), rows["nu"].copy(), spectra)

    def scale(self, log_tau: np.ndarray) -> np.ndarray:
        """From log_tau[tau] or log_tau[tau, draw], to the same for each unknown."""
        return (self.factor * np.exp(self.taus @ log_tau - self.spectra.decay(log_tau)).T).T

    def slopes(self, log_tau: np.ndarray) -> sparse.csr_array:
        """Those of each log scale in the log taus, as [unknown, tau]."""
        return self.taus - self.spectra.slopes(log_tau) if self.spectra.power.any() else self.taus


@dataclass(frozen=True)
class Problem:
    """The posterior of a model.

    Attributes:
        order: Where each part of theta lies among the terms' unknowns laid end to end.
        x: For each parameter, from theta to its eta in every pattern, less the design's offset.
        to_priors: From theta to the values that have the `fixed_priors`.
        to_near_priors: The same without the longest rows, which would fill the curvature.
        to_reported: From theta to the values of all terms laid end to end, on their link scale.
        idle_places: The group effects among those that no row uses. They are not in theta, and
            are drawn from `idle`.
        scales: The dimensions of each named part of tau, in order.
        block: A number that unknowns share if they are one level's, and have one normal prior.
        stages: The sizes of the stages of elimination.
        group_effects: How many unknowns are the effects of groups or levels.
        start: Where to look for the mode, and `spread` how far other starts may lie from there.
        levels: For each parameter, the change in theta that raises it by 1 in every pattern.
    """

    design: Design
    answers: Answers
    merged: Merged
    order: np.ndarray
    x: list[sparse.csr_array]
    to_log_slopes: sparse.csr_array
    to_priors: sparse.csr_array
    to_near_priors: sparse.csr_array
    to_reported: sparse.csr_array
    fixed_priors: np.ndarray
    pooled: Pooled
    scale_priors: np.ndarray
    idle_places: np.ndarray
    idle: Pooled
    scales: dict[str, Dims]
    block: np.ndarray
    stages: list[int]
    group_effects: int
    start: np.ndarray
    spread: np.ndarray
    levels: np.ndarray

    @property
    def size(self) -> int:
        return len(self.start)

    @property
    def reported_size(self) -> int:
        return self.to_reported.shape[0] + len(self.scale_priors)

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.merged.compiled(varying_parameters(self.design))

    @cached_property
    def scale_prior_table(self) -> PriorTable:
        """For the search. Each chain has a table of its own."""
        return PriorTable.of(self.scale_priors)

    def reordered(self, order: np.ndarray) -> "Problem":
        """With the unknowns `theta[order]`, which are eliminated as one dense matrix."""
        return replace(
            self,
            order=self.order[order],
            x=[x[:, order] for x in self.x],
            to_log_slopes=self.to_log_slopes[:, order],
            to_priors=self.to_priors[:, order],
            to_near_priors=self.to_near_priors[:, order],
            to_reported=self.to_reported[:, order],
            pooled=replace(self.pooled, index=np.argsort(order)[self.pooled.index]),
            block=self.block[order],
            stages=[],
            start=self.start[order],
            spread=self.spread[order],
            levels=self.levels[:, order],
        )

    def eta(self, theta: np.ndarray) -> np.ndarray:
        """As [pattern, parameter]."""
        return self.design.offset + np.column_stack([x @ theta for x in self.x])

    def room_for(self, chains: int, draws: int) -> np.ndarray:
        """For `reported` draws. Very many take single precision, far finer than their error."""
        shape = chains, draws, self.reported_size
        return np.empty(shape, np.float32 if math.prod(shape) > _MOST_DOUBLES else float)

    def reported(self, draws: np.ndarray) -> np.ndarray:
        """From draws[draw, theta and tau] to the terms' values and tau. Idle effects are 0."""
        theta, tau = np.split(draws, [self.size], axis=1)
        return np.hstack([(self.to_reported @ theta.T).T, tau])

    def variables(self, values: np.ndarray, rng: np.random.Generator) -> Variables:
        """The posterior's variables, from `reported` as [chain, draw, value], which they reuse."""
        tau = values[..., self.to_reported.shape[0] :]
        if len(self.idle_places):
            for chain, own_tau in zip(values, tau, strict=True):
                scale = self.idle.scale(np.log(own_tau.T)).T
                chain[:, self.idle_places] = rng.normal(0, scale)

        parts = {}
        for term, place in places_of(self.design):
            parts[term.name] = term.dims, FROM_LINK[link_of(self.design, term)](values[..., place])
        for name, dims in self.scales.items():
            own, tau = np.split(tau, [np.prod([*map(len, dims.values())], dtype=int)], axis=-1)
            parts[name] = dims, own.copy()
        return {
            name: (dims, part.reshape(*values.shape[:2], *map(len, dims.values())))
            for name, (dims, part) in parts.items()
        }


def read_problem(spec: Spec) -> Problem:
    """Raises `NeedsPyMC` if the model has a prior that the tables cannot express."""
    if spec.potentials or spec.graph_edits:
        raise NeedsPyMC
    design = spec.design
    priors = priors_of(design)
    matrices = sampled_matrices(design)
    size = len(priors.rows)
    is_pooled = np.diff(priors.taus.indptr) > 0

    maps = [*matrices.x, matrices.to_log_slopes, matrices.to_centring, matrices.to_reported]
    uses = sum(np.bincount(matrix.indices, minlength=size) for matrix in maps)
    is_idle = is_pooled & np.isinf(priors.rows["nu"]) & (uses == 1)
    for term, place in places_of(design, unknown_count):
        is_idle[place] &= not term.prior.is_exchangeable  # Its coefficients share their effects.
    to_priors = (sparse.eye_array(size, format="csr") + matrices.to_centring)[~is_pooled]
    to_near_priors = to_priors
    if (is_long := np.diff(to_priors.indptr) > _MOST_COUPLED).any():
        to_near_priors = to_priors - matrices.to_centring[~is_pooled] * is_long[:, None]

    # Teams come before departments, and those before the intercept. What is shrunk most is last.
    rank = np.zeros(size)
    is_group = np.zeros(size, dtype=bool)
    for term, place in places_of(design, unknown_count):
        is_last = term.is_added and term.kind != "group"
        rank[place] = term.kind == "common" if is_last else place.start - place.stop
        if term.smooth:
            # What has a wide prior then makes up for the narrower ones, whatever sigma and ell are.
            rank[place] = 1 + (term.smooth.frequencies**2).sum(axis=1)
        is_group[place] = term.kind == "group" or term.prior.is_exchangeable
    kept = np.flatnonzero(~is_idle)
    kept = kept[np.argsort(rank[kept], kind="stable")]
    stages: list[int] = []
    if len(kept) > SMALL:
        links = _links(matrices.x, matrices.to_log_slopes, to_near_priors)
        order, stages = elimination_order(links[kept][:, kept])
        kept = kept[order]

    start, spread, levels = _starting_values(design, is_pooled)
    return Problem(
        design=design,
        answers=spec.answers,
        merged=spec.merged,
        order=kept,
        x=[x[:, kept] for x in matrices.x],
        to_log_slopes=matrices.to_log_slopes[:, kept],
        to_priors=to_priors[:, kept],
        to_near_priors=to_near_priors[:, kept],
        to_reported=matrices.to_reported[:, kept],
        fixed_priors=priors.rows[~is_pooled],
        pooled=Pooled.among(priors, kept),
        scale_priors=priors.scale_rows,
        idle_places=matrices.to_reported[:, is_idle].tocsc().indices,
        idle=Pooled.among(priors, np.flatnonzero(is_idle)),
        scales=priors.scales,
        block=_blocks(design)[kept],
        stages=stages,
        group_effects=(is_group & is_pooled)[kept].sum(),
        start=start[kept],
        spread=spread[kept],
        levels=levels[:, kept],
    )


def _blocks(design: Design) -> np.ndarray:
    """Of the terms that the family adds, by level. Rotating a block must leave its prior alone."""
    places = places_of(design, unknown_count)
    block = np.arange(places[-1][1].stop)
    first: dict[tuple[str, float], int] = {}
    for term, place in places:
        if term.is_added and term.prior.shares_scale and np.isinf(term.prior.args["nu"]):
            prior = term.scale_name, float(term.prior.args["factor"])
            level = np.arange(term.levels).repeat(term.x.shape[1])
            block[place] = first.setdefault(prior, place.start) + level
    return block


def _links(
    x: list[sparse.csr_array], to_log_slopes: sparse.csr_array, to_priors: sparse.csr_array
) -> sparse.csr_array:
    """Positive for each pair of unknowns that meet in a pattern or a prior."""
    size = to_priors.shape[1]
    rows = sparse.vstack([sum(abs(own) for own in x), to_priors], format="csr").sign()
    links = abs(rows).T @ abs(rows) + sparse.eye_array(size)
    is_shared = sparse.csr_array(abs(to_log_slopes).sum(axis=0)[None])
    border = is_shared.T @ sparse.csr_array(np.ones((1, size)))
    return (links + border + border.T).tocsr()


def _starting_values(
    design: Design, is_pooled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Effects start at 0, and levels at their default priors: the user's own may be too vague."""
    start = np.zeros(len(is_pooled))
    spread = np.zeros(len(is_pooled))
    levels = np.zeros((len(design.links), len(is_pooled)))
    carriers = [level_carrier(design, parameter) for parameter in design.links]
    for term, place in places_of(design, unknown_count):
        if term not in carriers:
            continue
        levels[term.column, place] = 1.0
        if not is_pooled[place].any():
            rows = prior_rows(term.default_prior, link_of(design, term), place.stop - place.start)
            start[place], prior_spread = typical(rows)
            spread[place] = 0.0 if term.kind == "common" else prior_spread
    return start, spread, levels
