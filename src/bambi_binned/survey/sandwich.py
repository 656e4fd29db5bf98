"""Draws of a weighted fit, given the sampling error of the design.

With curvature H, prior precision P and J the design's covariance of the scores, the covariance is
(H + P)⁻¹ (J + P) (H + P)⁻¹. So a draw is one Newton step on the sum of two errors: the scores
under that draw's replicate weights, and the prior's share in the sampler's own draw. What the
prior decides is left alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import xarray as xr
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import FROM_LINK, TO_LINK
from bambi_binned.likelihood.merging import Merged, merge
from bambi_binned.sampling.curvature import LogLikelihood
from bambi_binned.sampling.unknowns import (
    Matrices,
    link_of,
    matrices_of,
    places_of,
    prior_precision,
)
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import blocks
from bambi_binned.spec.design import Design
from bambi_binned.spec.posterior import term_draws
from bambi_binned.survey.bootstrap import Matrix, inflation, membership, stretch
from bambi_binned.survey.design import Survey

_NEWTON_STEPS = 3
_FEW = 50
_LEAST_SIZE = 0.25
"""Of a replicate, relative to the sample. One step is no guide to a fit of much less."""

_FREEDOM_FOR_SKEW = 5
_FREEDOM_WITHOUT_SKEW = 500
_LEAST_POOLED_FREEDOM = 3
"""The prior bounds the error of a group effect, however few its clusters."""


@dataclass(frozen=True)
class Coefficients:
    """All the terms of a design as one vector, on their link scales and with centred intercepts."""

    design: Design

    @cached_property
    def matrices(self) -> Matrices:
        return matrices_of(self.design)

    def vector(self, draws: Mapping[str, np.ndarray]) -> np.ndarray:
        """[draw, coefficient], from each term's draws as [draw, level, column]."""
        parts = [
            TO_LINK[link_of(self.design, term)](draws[term.name]) for term in self.design.terms
        ]
        vector = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
        self._move_intercepts(vector, -1.0)
        return vector

    def terms(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        """The inverse of `vector`, which uses up its argument."""
        self._move_intercepts(vector, 1.0)
        draws = {}
        for term, place in places_of(self.design):
            values = vector[:, place].reshape(len(vector), term.levels, -1)
            draws[term.name] = FROM_LINK[link_of(self.design, term)](values)
        return draws

    def _move_intercepts(self, vector: np.ndarray, sign: float) -> None:
        moves = sparse.coo_array(self.matrices.to_reported - sparse.eye_array(vector.shape[1]))
        for intercept, slope, amount in zip(moves.row, moves.col, moves.data, strict=True):
            vector[:, intercept] += sign * amount * vector[:, slope]


@dataclass(frozen=True)
class Expansion:
    """The first two derivatives of a weighted log likelihood at one point.

    Attributes:
        scores: Of one respondent in each of the merged cells, as [cell, coefficient].
        curvature: Minus the Hessian of the weighted sum.
        of_eta: The same in eta, as [pattern, parameter, parameter].
    """

    scores: sparse.csr_array
    curvature: sparse.csr_array
    of_eta: np.ndarray

    @classmethod
    def at(cls, point: np.ndarray, coefficients: Coefficients, merged: Merged) -> Self:
        design, matrices = coefficients.design, coefficients.matrices
        eta = design.offset + np.column_stack([x @ point for x in matrices.x])
        d_eta, d_log_slopes = merged.scores(eta, matrices.to_log_slopes @ point)
        scores = sparse.csr_array(d_log_slopes) @ matrices.to_log_slopes
        for x, score in zip(matrices.x, d_eta.T, strict=True):
            scores += sparse.diags_array(score) @ x[merged.cells.pattern]
        found = LogLikelihood(design, merged, matrices.x, matrices.to_log_slopes).curvature(point)
        return cls(scores, sparse.csr_array(found.matrix), found.of_eta)


@dataclass(frozen=True)
class Precision:
    """A sparse precision matrix, with its coefficients eliminated in this `order`."""

    order: np.ndarray
    factor: SuperLU

    @classmethod
    def of(cls, curvature: sparse.csr_array, prior: np.ndarray, order: np.ndarray) -> Self:
        # Rounding must not make it singular, however flat a prior is.
        diagonal = prior + 1e-12 * np.abs(curvature.diagonal()) + 1e-100
        ordered = (curvature + sparse.diags_array(diagonal)).tocsr()[order][:, order].tocsc()
        return cls(order, splu(ordered, "NATURAL", 0.0, options={"SymmetricMode": True}))

    @cached_property
    def pivots(self) -> np.ndarray:
        """The precision of each coefficient given the later ones."""
        return self._upper.diagonal()

    @cached_property
    def root(self) -> sparse.csr_array:
        """It turns deviations of this precision into standard normals."""
        return sparse.diags_array(np.abs(self.pivots) ** -0.5) @ self._upper

    def solve(self, values: np.ndarray) -> np.ndarray:
        return self.factor.solve(values[self.order])[self._places]

    @cached_property
    def _places(self) -> np.ndarray:
        return np.argsort(self.order)

    @cached_property
    def _upper(self) -> sparse.csr_array:
        places = self.factor.perm_c[self._places]
        return sparse.csr_array(self.factor.U)[places][:, places]


def adjust(spec: Spec, survey: Survey, posterior: xr.Dataset) -> dict[str, np.ndarray]:
    """Each term's draws as [draw, level, column], from the posterior of the weighted likelihood."""
    coefficients = Coefficients(spec.design)
    vector = coefficients.vector(term_draws(spec.design, posterior))
    mean = vector.mean(axis=0)
    vector -= mean
    sandwich = _Sandwich.of(spec, survey, coefficients, posterior, mean, vector)
    replication = survey.replication
    mass = membership(spec.merged.unit, len(spec.merged.weight), spec.answers.mass)
    scores = replication.by_unit(sandwich.expansion.scores.T.tocsr() @ mass)
    numbers = np.arange(len(vector))
    scale = stretch(replication.whole_freedom, numbers) * _skew(survey, scores, numbers)
    absorbed = sandwich.absorbed(vector)
    is_kept = sandwich.small_groups()
    rng = np.random.default_rng(0)
    domains = _SmallDomains.of(sandwich, numbers)
    for block in blocks(len(vector), max(scores.shape)):
        draws = numbers[block]
        errors = scores @ replication.deviations(draws) * scale[block]
        sampled = sandwich.whitening @ vector[block].T
        others = np.sqrt(sandwich.prior)[:, None] * sampled
        # What a small group passes on to the other coefficients is independent of what it keeps.
        others[is_kept] *= rng.choice([-1.0, 1.0], (is_kept.sum(), len(draws)))
        turn, place = np.divmod(draws, absorbed.shape[1])
        others += absorbed[:, place] * (-1.0) ** turn
        steps = sandwich.precision.solve(errors + others)
        if is_kept.any():
            root = sandwich.precision.root
            change = is_kept[:, None] * (sampled - root @ steps)
            steps += sandwich.precision.solve(root.T @ change)
        if domains:
            steps += domains.widening(sandwich.precision.solve(errors), block)
        vector[block] = sandwich.centre + steps.T
    return coefficients.terms(vector)


@dataclass(frozen=True)
class _Sandwich:
    """The posterior under the population's weights, near its `centre`.

    Attributes:
        prior: The prior's precision of each coefficient.
        whitening: From the deviations of the sampler's draws to independent errors, whose
            variance is the ratio of a coefficient's weight to that in the fit.
    """

    spec: Spec
    survey: Survey
    coefficients: Coefficients
    centre: np.ndarray
    expansion: Expansion
    prior: np.ndarray
    precision: Precision
    whitening: sparse.csr_array

    @classmethod
    def of(
        cls,
        spec: Spec,
        survey: Survey,
        coefficients: Coefficients,
        posterior: xr.Dataset,
        mean: np.ndarray,
        deviations: np.ndarray,
    ) -> Self:
        expansion = Expansion.at(mean, coefficients, spec.merged)
        prior = prior_precision(spec.design, mean, posterior)
        prior, precision = _as_tight_as_draws(expansion.curvature, prior, deviations)
        order, whitening = precision.order, precision.root
        centre = mean
        if (spec.answers.group_scale != 1).any():
            # The fit counts each group by its respondents. Here groups get their weights back,
            # and so do their priors, which leaves their pooling as it is (Pfeffermann et al. 1998).
            ratio = _weight_over_fitted(spec, coefficients)
            fitted = _mode(coefficients, spec.merged, mean, prior, order)[0]
            merged = merge(spec.law, spec.answers, spec.design.pattern, spec.design.patterns)
            prior = ratio * prior
            mode, expansion, precision = _mode(coefficients, merged, mean, prior, order)
            centre = mean + mode - fitted
            whitening = sparse.diags_array(np.sqrt(ratio)) @ whitening
        return cls(spec, survey, coefficients, centre, expansion, prior, precision, whitening)

    @cached_property
    def pattern(self) -> np.ndarray:
        """That of each entry that has an answer, or -1."""
        answers = self.spec.answers
        return np.where(answers.answered, self.spec.design.pattern[answers.row], -1)

    def small_groups(self) -> np.ndarray:
        """Which coefficients are effects of a few independent respondents, or of one cluster's.

        The model knows their spread better than their own residuals do, so they keep the fit's.
        """
        parts = []
        for term in self.spec.design.terms:
            is_small = np.zeros(1, dtype=bool)
            if term.level is not None:
                level = np.where(self.pattern >= 0, term.level[self.pattern], -1)
                is_small = membership(level, term.levels) @ self.spec.answers.frequency < _FEW
                is_small &= np.isinf(self.survey.freedom(level, term.levels))
            parts.append(is_small.repeat(term.x.shape[1]))
        return np.concatenate(parts)

    def absorbed(self, deviations: np.ndarray) -> np.ndarray:
        """Errors of the scores that residuals cannot show, as [coefficient, some draws].

        A coefficient that rests on one cluster fits it exactly, and would seem certain. Had the
        truth been another draw, the cluster's scores would be off by its curvature times the gap.
        """
        answers, replication = self.spec.answers, self.survey.replication
        patterns = self.spec.design.patterns
        sizes = self.survey.bootstrap(self.pattern, patterns)
        mass = np.maximum(sizes.mass, 1e-100)
        weight = membership(self.pattern, patterns, answers.mass) @ answers.fitted_weight / mass
        spread = np.sqrt(weight * replication.variance(sizes.parts))[:, None] / mass[:, None]
        x = self.coefficients.matrices.x
        affordable = int(np.clip((deviations.size + 2e6) // patterns, 200, 1000))
        numbers = np.arange(min(affordable, len(deviations)))
        found = np.empty((deviations.shape[1], len(numbers)))
        for block in blocks(len(numbers), patterns):
            draws = numbers[block]
            gaps = deviations[-1 - draws * (len(deviations) // len(numbers))].T
            falls = self.expansion.of_eta @ np.stack([own @ gaps for own in x], axis=1)
            # Patterns that share a cluster are off together. A difference has an even sign.
            sides = replication.deviations(draws) - replication.deviations(draws + len(numbers))
            falls *= np.copysign(spread, sizes.parts @ sides)[:, None]
            found[:, block] = sum(own.T @ falls[:, column] for column, own in enumerate(x))
        return found


@dataclass(frozen=True)
class _SmallDomains:
    """Levels of the formula's factors that lie in fewer clusters than the whole sample.

    Attributes:
        sums: From the coefficients to each domain's location, times its `information`.
        whole: The same for the whole sample, over its information.
        excess: What a domain's own Student's t adds to that of the sample, as [kind, draw].
        kind: Each domain's row of `excess`.
        precision: Of the location alone.
    """

    sums: sparse.csr_array
    information: np.ndarray
    whole: np.ndarray
    excess: np.ndarray
    kind: np.ndarray
    precision: Precision

    @classmethod
    def of(cls, sandwich: _Sandwich, draws: np.ndarray) -> Self | None:
        design, survey, pattern = sandwich.spec.design, sandwich.survey, sandwich.pattern
        whole = survey.replication.whole_freedom
        freedom = np.full(design.patterns, whole)
        domain = np.full(design.patterns, -1)
        for term in (term for term in design.terms if term.column == 0 and survey.is_clustered):
            level, least = term.level, _LEAST_POOLED_FREEDOM
            if level is None:
                level, least = distinct_rows(list(term.x.T), design.patterns)[0], 1
                if level.max() > term.x.shape[1]:
                    continue
            own = survey.freedom(np.where(pattern >= 0, level[pattern], -1), level.max() + 1)
            own = np.maximum(own, least)[level]
            is_smaller = inflation(own) > 1.05 * inflation(freedom)
            domain = np.where(is_smaller, domain.max() + 1 + level, domain)
            freedom = np.where(is_smaller, own, freedom)
        if (domain < 0).all():
            return None
        x = sandwich.coefficients.matrices.x[0]
        information = np.maximum(sandwich.expansion.of_eta[:, 0, 0], 1e-100)
        members = membership(domain, values=information)
        members = members[np.diff(members.indptr) > 0]
        values, kind = np.unique(freedom[members.indices[members.indptr[:-1]]], return_inverse=True)
        excess = np.array([stretch(own, draws) for own in values]) / stretch(whole, draws) - 1
        curvature = x.T @ sparse.diags_array(information) @ x
        precision = Precision.of(curvature, sandwich.prior, sandwich.precision.order)
        everyone = x.T @ information / information.sum()
        return cls(members @ x, members.sum(axis=1), everyone, excess, kind, precision)

    def widening(self, errors: np.ndarray, draws: slice) -> np.ndarray:
        """What to add to errors[coefficient, draw]. The location of the whole sample stays."""
        moved = self.sums @ errors * self.excess[:, draws][self.kind]
        slope = self.sums.T @ (moved / self.information[:, None])
        return self.precision.solve(slope - np.outer(self.whole, moved.sum(axis=0)))


def _as_tight_as_draws(
    curvature: sparse.csr_array, prior: np.ndarray, deviations: np.ndarray
) -> tuple[np.ndarray, Precision]:
    """The prior, with whatever holds the draws much tighter than it does, and the precision.

    That may be a potential, or the modes of a mixture, between which the curvature vanishes.
    """
    order = np.argsort(np.diff(curvature.indptr), kind="stable")
    some = deviations[:: 1 + len(deviations) // 500].T
    precision = Precision.of(curvature, prior, order)
    for _ in range(_NEWTON_STEPS):
        variance = ((precision.root @ some) ** 2).mean(axis=1) / np.abs(precision.pivots)
        needed = 1 / np.minimum(variance, (some**2).mean(axis=1)).clip(1e-30)
        if not (is_tighter := needed > 2 * precision.pivots).any():
            break
        prior = prior + is_tighter * (needed - precision.pivots)
        precision = Precision.of(curvature, prior, order)
    return prior, precision


def _mode(
    coefficients: Coefficients,
    merged: Merged,
    start: np.ndarray,
    prior: np.ndarray,
    order: np.ndarray,
) -> tuple[np.ndarray, Expansion, Precision]:
    """Under normal priors that are centred on 0 for pooled effects, and on `start` for others."""
    places = places_of(coefficients.design)
    is_pooled = [np.full(x.stop - x.start, t.level is not None or t.is_added) for t, x in places]
    point, centre = start, np.where(np.concatenate(is_pooled), 0.0, start)
    for _ in range(_NEWTON_STEPS):
        expansion = Expansion.at(point, coefficients, merged)
        precision = Precision.of(expansion.curvature, prior, order)
        slope = expansion.scores.T @ merged.weight.clip(0) - prior * (point - centre)
        point = point + precision.solve(slope)
    return point, expansion, precision


def _weight_over_fitted(spec: Spec, coefficients: Coefficients) -> np.ndarray:
    """For each coefficient, the ratio of the two weights of the respondents who inform it."""
    matrices = coefficients.matrices
    squares = sum((x**2 for x in matrices.x[1:]), matrices.x[0] ** 2)[spec.merged.cells.pattern]
    is_axis = abs(matrices.to_log_slopes).sum(axis=0) > 0
    answers = spec.answers
    people = membership(spec.merged.unit, len(spec.merged.weight), answers.frequency)
    masses = people @ answers.weight, people @ answers.fitted_weight
    weighted, fitted = (squares.T @ mass + is_axis * mass.sum() for mass in masses)
    return np.divide(weighted, fitted, out=np.ones(len(fitted)), where=fitted > 0)


def _skew(survey: Survey, scores: Matrix, draws: np.ndarray) -> np.ndarray | float:
    """A replicate's curvature goes with its total weight. With unequal clusters that matters."""
    if not _FREEDOM_FOR_SKEW <= survey.replication.whole_freedom <= _FREEDOM_WITHOUT_SKEW:
        return 1.0
    sizes = survey.bootstrap(np.where(survey.answers.answered, 0, -1))
    factor = 1 / np.maximum(sizes.totals(draws)[:, 0] / sizes.mass, _LEAST_SIZE)
    # It skews the errors, but must leave their variance. The first coefficient stands for all.
    errors = (scores[:1] @ survey.replication.deviations(draws))[0]
    return factor * (errors.std() + 1e-100) / ((factor * errors).std() + 1e-100)
