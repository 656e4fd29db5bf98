"""Draws of a weighted fit, rescaled so that their covariance is the sampling design's.

With curvature H, prior precision P and J the design's covariance of the scores, the target is
(H + P)⁻¹ (J + P) (H + P)⁻¹, which leaves alone what the prior decides. Where there are clusters,
the part that J brings is taken from their bootstrap, so each draw of the coefficients agrees with
that draw's mix of predictors.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from bambi_binned.spec import Spec
from bambi_binned.survey.curvature import Coefficients, Expansion
from bambi_binned.survey.design import Survey
from bambi_binned.survey.leverage import absorbed_variance, mean_weights
from bambi_binned.survey.precision import Precision, local_terms, outer_products, positive_part

_LEAST_SIZE = 0.25
"""Of a replicate, relative to the sample. One step is no guide to a fit of much less."""

_LEAST_FREEDOM = 5
"""Fewer clusters say nothing of skew, which would only move the estimates."""


def adjust(spec: Spec, survey: Survey, draws: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each term's draws as [draw, level, column], from the same of the weighted likelihood."""
    coefficients = Coefficients.of(spec.design)
    vector = coefficients.vector(draws)
    mean = vector.mean(axis=0)
    expansion = Expansion.at(spec, coefficients, mean, vector[0])
    precision = Precision.of(coefficients, expansion, _by_cell(spec, spec.answers.mass), vector)
    sandwich = _Sandwich(spec, survey, coefficients, expansion, precision)

    local, basis = precision.local, precision.basis
    vector -= mean
    shared = vector[:, precision.shared]
    own = (vector[:, local] - shared @ basis[local].T) * sandwich.local_scales()
    absorbed = sandwich.absorbed()
    if survey.is_clustered:
        shared_errors, local_errors = sandwich.bootstrap_errors()
        # The bootstrap is widened for few clusters already. Only an excess over twice that is
        # a sign of a coefficient that rests on fewer still.
        clusters = survey.clusters
        allowance = 1 - (1 - 1 / len(clusters)) / clusters.inflation
        allowed = 2 * allowance * shared_errors.T @ shared_errors / len(shared_errors)
        absorbed = positive_part(absorbed - allowed, precision.solve(np.eye(len(absorbed))))
        replicate = clusters.replicate(np.arange(len(vector)))
        shared = shared @ _rescaling(precision, precision.prior, absorbed)
        shared += shared_errors[replicate]
        own += local_errors[replicate]
    else:
        meat = precision.prior + sandwich.between_respondents()
        shared = shared @ _rescaling(precision, meat, absorbed)
    vector = shared @ basis.T + mean
    vector[:, local] += own
    return coefficients.terms(vector)


@dataclass(frozen=True)
class _Sandwich:
    spec: Spec
    survey: Survey
    coefficients: Coefficients
    expansion: Expansion
    precision: Precision

    def absorbed(self) -> np.ndarray:
        """The covariance of the shared coefficients that their scores cannot show."""
        precision = self.precision
        covariance = np.zeros_like(precision.total)
        predictors = self.coefficients.matrices.x
        for x, information in zip(predictors, self.expansion.information, strict=True):
            own = np.flatnonzero(np.isin(precision.shared, x.indices))
            if len(own):
                block = np.ix_(own, own)
                covariance[block] += absorbed_variance(
                    self.survey,
                    self._pattern,
                    x,
                    precision.basis[:, own],
                    information,
                    precision.prior[block],
                )
        return covariance

    def local_scales(self) -> np.ndarray:
        """The factor on each local coefficient's spread given the shared ones.

        It keeps the prior's part, and of the data's part what the bootstrap will not put back.
        """
        answers, scales = self.survey.answers, [np.zeros(0)]
        for term in local_terms(self.spec.design):
            assert term.level is not None
            first = self.coefficients.places[term.name].start
            level = term.level[self._pattern]
            each = self.expansion.information[term.column] * term.x[:, 0] ** 2
            known = answers.mass * answers.answered * each[self._pattern]
            total = np.bincount(level, known, term.levels) + self.precision.diagonal_prior[first]
            from_data = np.bincount(level, known, term.levels) / total
            kept = from_data
            if self.survey.is_clustered:
                where = level, self.survey.clusters.unit[self.survey.cluster]
                shares = sparse.csr_array((known / total[level], where))
                kept = np.zeros(term.levels)
                kept[: shares.shape[0]] = shares.power(2).sum(axis=1)
            weight = mean_weights(level, known, answers.weight, term.levels)
            scales.append(np.sqrt(1 - from_data + weight * kept).repeat(term.x.shape[1]))
        return np.concatenate(scales)

    def bootstrap_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """One Newton step for each replicate, of the shared coefficients and of the local ones."""
        precision, clusters = self.precision, self.survey.clusters
        scores = self._totals(self.survey.cluster) @ self.expansion.scores
        shared = precision.solve((scores @ precision.basis).T)
        local = precision.local_factor.solve(clusters.errors(scores[:, precision.local]).T)
        # A replicate's curvature goes with its total weight. With unequal clusters that matters.
        answers = self.survey.answers
        mass = np.bincount(clusters.unit[self.survey.cluster], answers.mass * answers.answered)
        size = (mass @ clusters.replicates / mass.sum())[:, None].clip(_LEAST_SIZE)
        errors = clusters.errors(shared.T)
        if clusters.freedom >= _LEAST_FREEDOM:
            errors = _skewed(errors, size, precision)
        return errors, local.T

    def between_respondents(self) -> np.ndarray:
        """The covariance of the shared scores where each respondent is a cluster."""
        answers, basis, scores = self.survey.answers, self.precision.basis, self.expansion.scores
        count = self.survey.stratum_count
        # Measuring from the stratum's mean costs a degree of freedom.
        correction = 1 / (1 - 1 / count)
        squares = answers.mass * answers.weight * correction[self.survey.stratum]
        totals = self._totals(self.survey.stratum) @ scores
        centring = outer_products(totals, correction / count, basis)
        return outer_products(scores, _by_cell(self.spec, squares), basis) - centring

    def _totals(self, group: np.ndarray) -> sparse.csr_array:
        """The weight in each [group, cell]."""
        merged = self.spec.merged
        counted = merged.unit >= 0
        entries = self.survey.answers.mass[counted], (group[counted], merged.unit[counted])
        return sparse.csr_array(entries, (group.max() + 1, len(merged.weight)))

    @property
    def _pattern(self) -> np.ndarray:
        return self.spec.design.pattern[self.survey.answers.row]


def _by_cell(spec: Spec, values: np.ndarray) -> np.ndarray:
    cell = spec.merged.unit
    return np.bincount(cell[cell >= 0], values[cell >= 0], len(spec.merged.weight))


def _skewed(errors: np.ndarray, size: np.ndarray, precision: Precision) -> np.ndarray:
    """`errors / size`, brought back to the covariance of `errors`, whose mean is 0."""
    root = linalg.cholesky(precision.total)
    standard, spreads, axes = linalg.svd(errors @ root.T, full_matrices=False)
    skewed = standard / size
    variances, rotation = linalg.eigh(np.atleast_2d(np.cov(skewed.T, ddof=0)) * len(errors))
    skewed = skewed @ (rotation / np.sqrt(variances.clip(1e-12))) @ rotation.T
    return linalg.solve_triangular(root, ((skewed * spreads) @ axes).T).T


def _rescaling(precision: Precision, meat: np.ndarray, absorbed: np.ndarray) -> np.ndarray:
    """The matrix that gives rows of draws the sandwich's covariance, and turns them least."""
    covariance = precision.solve(precision.solve(meat).T) + absorbed
    root = linalg.cholesky(precision.total)
    ratios, directions = linalg.eigh(root @ covariance @ root.T)
    stretch = (directions * np.sqrt(ratios.clip(0))) @ directions.T
    return linalg.solve_triangular(root, stretch @ root).T
