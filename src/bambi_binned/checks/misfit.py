"""Where a model's formulas miss the answers: along each predictor, and across pairs of them.

Each answer has a residual for location, spread, skew and tail weight, whose mean is zero under a
right model whatever the form of the answer. Their sums over groups go into Pearson's test.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import chdtrc

from bambi_binned.checks.discrepancy import Discrepancy, Residuals
from bambi_binned.checks.pit import legendre_means, pit_average
from bambi_binned.checks.predictors import Predictor, Split, remedy
from bambi_binned.checks.respondents import Resampling, Respondents
from bambi_binned.estimates.fit import Fit
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec import Spec
from bambi_binned.spec.messages import log
from bambi_binned.spec.posterior import draws_in
from bambi_binned.spec.response import Response
from bambi_binned.survey.fits import as_sampled

FEATURES = {
    "location": ("are lower", "are higher"),
    "spread": ("vary less", "vary more"),
    "skew": ("are more skewed to the left", "are more skewed to the right"),
    "tails": ("have lighter tails", "have heavier tails"),
    "zero": ("are zero less often", "are zero more often"),
}
"""The kinds of residual, and what answers do if its mean is negative or positive."""

CLEAR = 0.001
"""The level at which a call that was not asked for a check speaks up."""

_LEAST_SIZE = 0.05
"""A huge survey finds any formula wrong, but less than this moves a share by under two points."""

_DRAWS = 20, 64
_RESIDUALS = 100_000
"""Of each kind, within those bounds on the number of draws."""

_MOST_PAIRED = 12
"""Of more predictors, only those with the largest effects are crossed."""

_MOST_CROSSED_LEVELS = 30
"""Two factors that both have more leave too few answers in each combination."""

_kept: WeakKeyDictionary[Response, dict[Hashable, list["Misfit"]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Misfit:
    """The result of one test, which need not be a rejection.

    Attributes:
        columns: The predictors that it goes along.
        evidence: A normal score that ranks misfits whose p-values are too small to tell apart.
        size: The root mean square of the groups' mean residuals, in standard deviations.
        where: A sentence on the place that is furthest off.
        has_codes: Whether it goes along one predictor that seems to hold codes.
        profile: What `plot_ppc` draws of it.
    """

    name: str
    p_value: float
    evidence: float
    where: str
    remedy: str = ""
    columns: tuple[str, ...] = ()
    size: float = 0.0
    has_codes: bool = False
    profile: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, discrepancy: Discrepancy, where: str, **others: Any) -> "Misfit":
        return cls(name, *_significance(discrepancy), where, **others)

    @property
    def matters(self) -> bool:
        return self.size > _LEAST_SIZE

    def __str__(self) -> str:
        return f"{self.where} {self.remedy}".strip()


def report_wrong_formula(
    spec: Spec, idata: xr.DataTree, columns: Collection[Hashable] = ()
) -> None:
    """Log one line if the formula is clearly wrong in these columns, or by default in any."""
    if not spec.formulas.predictor_columns or spec.potentials or spec.graph_edits:
        return  # Those may be what pulls the fit away from the answers.
    tested = [x for x in own_misfits(spec, idata) if x.columns]
    concerned = [x for x in tested if not columns or set(x.columns) & set(columns)]
    clear = [x for x in concerned if x.p_value * len(tested) < CLEAR and x.matters]
    if mendable := [x for x in clear if x.remedy]:
        worst = max(mendable, key=lambda x: x.evidence)
        log.warning(f"This result rests on the formula, which misses the answers. {worst}")


def report_for_other_rows(
    spec: Spec, idata: xr.DataTree, data: pd.DataFrame | None, adjust: bool = False
) -> None:
    """The same for an estimate, which rests on the formula only where its rows were not fitted."""
    if adjust or not (data is None or data.equals(spec.frame)):
        report_wrong_formula(spec, idata)


def own_misfits(spec: Spec, idata: xr.DataTree) -> list[Misfit]:
    """`misfits` of the fitted rows, worked out once for a fit."""
    known = _kept.setdefault(spec.response, {})
    draws = draws_in(idata)[spec.design.terms[0].name]
    key = draws.shape, draws.isel(chain=0, draw=0).to_numpy().tobytes()
    if key not in known:
        known[key] = misfits(Fit.of(spec, as_sampled(idata)), spec.response, was_fitted=True)
    return known[key]


def misfits(
    fitted: Fit, response: Response, was_fitted: bool, columns: Collection[str] | None = None
) -> list[Misfit]:
    """A test for each of the columns, by default all the predictors, and for each pair.

    Counts also get one of all the cells together, since classes of counts hide overdispersion.
    """
    spec = fitted.spec
    names = sorted(spec.formulas.predictor_columns if columns is None else columns)
    if fitted.size < _DRAWS[0] or not (names or spec.law.latent.is_count):
        return []
    frame = fitted.frame
    alike = distinct_rows([frame[name].factorize()[0] for name in names], len(frame))[0]
    cells, resampling = Respondents.of(response.without_totals(), alike, fitted.design.pattern)
    fitted = fitted.thinned(int(np.clip(_RESIDUALS // len(cells), *_DRAWS)))
    scores = _Scores(spec, cells, resampling, _residuals(fitted, cells), was_fitted)

    predictors = [Predictor.of(spec, frame[name].iloc[cells.row], cells.total) for name in names]
    predictors = [x for x in predictors if len(x.values) > 1]
    found = [scores.along([])] if spec.law.latent.is_count else []
    found += [scores.along([predictor]) for predictor in predictors]
    for pair in combinations(_strongest(fitted, cells, predictors), 2):
        if min(len(x.coarse.labels) for x in pair) <= _MOST_CROSSED_LEVELS:
            found.append(scores.along(pair))
    return found


def _residuals(fitted: Fit, cells: Respondents) -> dict[str, np.ndarray]:
    """Each of the `FEATURES` that the model has, as [cell, draw]."""
    law = fitted.spec.law
    values = np.empty((4 + law.has_zero, len(cells), fitted.size), dtype=np.float32)
    for draws in fitted.chunks(len(cells) * cells.longest_run):
        eta = fitted.eta(cells.pattern, draws)
        values[:4, :, draws] = pit_average(
            law, legendre_means, cells, eta, fitted.log_slopes(draws)
        ).T
        values[4:, :, draws] = (law.is_zero(cells.lower, cells.upper) - law.zero_share(eta)).T
    return dict(zip(FEATURES, values, strict=False))


def _strongest(fitted: Fit, cells: Respondents, predictors: list[Predictor]) -> list[Predictor]:
    location = fitted.eta(cells.pattern, slice(1))[0, :, 0]

    def explained(predictor: Predictor) -> float:
        sums = np.bincount(predictor.coarse.group, cells.total * location)
        return (sums**2 / np.bincount(predictor.coarse.group, cells.total)).sum()

    chosen = {x.name for x in sorted(predictors, key=explained)[-_MOST_PAIRED:]}
    return [x for x in predictors if x.name in chosen]


def _significance(discrepancy: Discrepancy) -> tuple[float, float]:
    """The p-value, and Wilson and Hilferty's normal score."""
    freedom, value = (x.item() for x in discrepancy.chi_square())
    variance = 2 / (9 * freedom)
    score = ((value / freedom) ** (1 / 3) - 1 + variance) / variance**0.5
    return float(chdtrc(freedom, value)), score


@dataclass(frozen=True)
class _Scores:
    """The residuals of some cells, by feature, as [cell, draw]."""

    spec: Spec
    cells: Respondents
    resampling: Resampling
    values: dict[str, np.ndarray]
    was_fitted: bool

    @cached_property
    def means(self) -> dict[str, np.ndarray]:
        return {name: x.mean(axis=1, dtype=float) for name, x in self.values.items()}

    @cached_property
    def squares(self) -> dict[str, np.ndarray]:
        return {name: np.mean(x**2, axis=1, dtype=float) for name, x in self.values.items()}

    def along(self, predictors: Sequence[Predictor]) -> Misfit:
        """The feature that is furthest off between the groups of none, one or two predictors."""
        splits = [x.fine if len(predictors) == 1 else x.coarse for x in predictors]
        groups = _Groups.of(self.cells, splits)
        features = list(self.values)[: 2 if len(predictors) == 2 else None]
        leverage = self.resampling.leverage(self.cells, groups.group)
        sums = {name: self._sums(name, groups, leverage) for name in features}
        tests = {name: Discrepancy.of(x, self.was_fitted) for name, x in sums.items()}
        p_values, evidence = np.transpose(
            [_significance(Discrepancy.joint([x])) for x in tests.values()]
        )
        # A wrong location or share of zeros also bends the shape, so it is mended first.
        is_first = np.isin(features, ["location", "zero"]) & (p_values < CLEAR) & bool(predictors)
        evidence *= 1 + is_first
        feature = features[evidence.argmax()]

        test = tests[feature]
        scale = np.sqrt(groups.squares) / groups.total
        residual = sums[feature].observed[:, 0] * scale
        excess = max((test.observed - test.mean) @ (scale**2 * groups.total), 0.0)
        worst = int(test.observed.argmax())
        names = tuple(x.name for x in predictors)
        places = [f"{x} is {y}" for x, y in zip(names, groups.labels(worst), strict=True)]
        subject = f"Where {' and '.join(places)}, values" if places else "Values"
        errors = sums[feature].errors
        error = scale * (1 if errors is None else np.maximum(errors[..., 0].std(axis=0), 1))
        return Misfit(
            name=":".join(names) or "pit",
            p_value=min(1.0, len(features) * float(p_values.min())),
            evidence=evidence.max(),
            where=f"{subject} {FEATURES[feature][int(residual[worst] > 0)]} than predicted.",
            remedy=remedy(self.spec, predictors, feature),
            columns=names,
            has_codes=len(predictors) == 1 and len(predictors[0].codes) > 0,
            size=np.sqrt(excess / groups.total.sum()),
            profile={"columns": names, "feature": feature} | groups.profile(residual, error),
        )

    def _sums(self, feature: str, groups: "_Groups", leverage: np.ndarray | float) -> Residuals:
        cells = self.cells
        squares = self.squares[feature]
        # The divisor must not follow a group's own answers, or many small groups add up to a bias.
        typical = max(cells.total @ squares / cells.total.sum(), 1e-6)
        root = 1 / np.sqrt(groups.squares * typical)
        draws = groups.contrasts(root * (groups.adding @ self.values[feature]).T)
        observed = draws.mean(axis=0)
        relative = root**2 * np.bincount(groups.group, cells.squares * squares)
        mean = relative * groups.freedom
        weight = groups.squares / groups.total
        errors = self.resampling.errors(cells, groups.group, self.means[feature][:, None])
        return Residuals(
            observed=observed[:, None],
            moved=(draws - observed)[..., None],
            covariance=(mean / weight)[:, None, None],
            weight=weight,
            mean=mean,
            # Answers that happen to agree, as rare events do, understate their own variance.
            variance=2 * mean * np.maximum(relative, 1.0),
            errors=None if errors is None else groups.contrasts(root * errors[..., 0])[..., None],
            leverage=leverage,
            likelihood_weight=self.resampling.likelihood_weight(cells, groups.group),
        )


@dataclass(frozen=True)
class _Groups:
    """The combinations of some splits that occur, and what a test of fewer splits would see.

    Attributes:
        group: Each cell's group.
        levels: For each split, each group's place in it.
        adding: The matrix [group, cell] that makes weighted sums.
        total: Each group's sum of weights, and `squares` that of their squares.
        margins: Orthonormal columns that span the standardised sums that fewer splits explain.
    """

    splits: Sequence[Split]
    group: np.ndarray
    levels: list[np.ndarray]
    adding: sparse.csc_array
    total: np.ndarray
    squares: np.ndarray
    margins: sparse.csr_array

    @classmethod
    def of(cls, cells: Respondents, splits: Sequence[Split]) -> "_Groups":
        group, first = distinct_rows([split.group for split in splits], len(cells))
        levels = [split.group[first] for split in splits]
        starts = np.arange(len(cells) + 1)
        adding = sparse.csc_array((cells.total.astype(np.float32), group, starts))
        total = np.bincount(group, cells.total)
        squares = np.bincount(group, cells.squares)
        fewer = levels if len(splits) == 2 else [np.zeros_like(x) for x in levels]
        margins = _orthonormal(total / np.sqrt(squares), fewer)
        return cls(splits, group, levels, adding, total, squares, margins)

    @cached_property
    def freedom(self) -> np.ndarray:
        """The part of each group's variance that `contrasts` leaves."""
        return (1 - self.margins.power(2).sum(axis=1)).clip(0)

    def contrasts(self, sums: np.ndarray) -> np.ndarray:
        """Standardised sums[..., group], less what their margins explain."""
        return sums - (self.margins @ (self.margins.T @ sums.T)).T

    def labels(self, group: int) -> list[str]:
        return [x.labels[level[group]] for x, level in zip(self.splits, self.levels, strict=True)]

    def profile(self, residual: np.ndarray, error: np.ndarray, most: int = 24) -> dict[str, Any]:
        """The groups that are furthest off, in their own order, as plain lists."""
        shown = np.argsort(-np.abs(residual / error))[:most]
        if self.levels:
            shown = shown[np.lexsort([level[shown] for level in self.levels[::-1]])]
        return {
            "labels": [self.labels(group) for group in shown],
            "residual": residual[shown].tolist(),
            "error": error[shown].tolist(),
            "groups": len(residual),
        }


def _orthonormal(size: np.ndarray, factors: list[np.ndarray]) -> sparse.csr_array:
    """A basis for `size` times the indicators of up to two factors. The larger stays sparse."""
    if not factors:
        return sparse.csr_array((len(size), 0))
    large, *small = sorted(factors, key=np.max, reverse=True)
    norm = np.sqrt(np.bincount(large, size**2))
    basis = sparse.csr_array((size / norm[large], large, np.arange(len(size) + 1)))
    for factor in small:
        columns = size[:, None] * np.eye(factor.max() + 1)[factor] / np.linalg.norm(size)
        rest, values, _ = np.linalg.svd(columns - basis @ (basis.T @ columns), full_matrices=False)
        basis = sparse.hstack([basis, sparse.csr_array(rest[:, values > 1e-9])], format="csr")
    return basis
