"""Leave-one-respondent-out cross-validation, at the cost of the distinct answers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import ess
from arviz_stats.utils import ELPDDataLOO

from bambi_binned.checks.pareto import leave_out
from bambi_binned.checks.respondents import response_in
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.estimates.threads import in_threads
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.merging import linked_entries, merge
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import MOST_POINTWISE, block_length, blocks
from bambi_binned.spec.messages import warn
from bambi_binned.spec.posterior import draws_in
from bambi_binned.spec.response import Response
from bambi_binned.survey.design import Survey
from bambi_binned.survey.fits import as_sampled

_COLUMNS = ("n", "elpd", "se", "p", "elpd_per_answer", "pareto_k")
_EVEN_WEIGHTS = 2.0
"""An answer sways nothing if leaving it out gives no draw this many times the average weight."""


@dataclass(frozen=True)
class Scores:
    """How well each answer that counts is predicted, for one of its respondents.

    Attributes:
        answer: Its place in the answers.
        penalty: How much worse that is than with the respondent in the fit.
        samples: The number of posterior draws.
    """

    response: Response
    answer: np.ndarray
    elpd: np.ndarray
    penalty: np.ndarray
    pareto_k: np.ndarray
    samples: int

    @property
    def frequency(self) -> np.ndarray:
        return self.response.answers.frequency[self.answer]

    @property
    def good_k(self) -> float:
        return _good_k(self.samples)

    @property
    def unreliable(self) -> int:
        """For how many respondents importance sampling cannot be trusted."""
        return int(self.frequency @ (self.pareto_k > self.good_k))

    def by_group(self, row_group: np.ndarray) -> pd.DataFrame:
        """The sums of each group in which anyone answered, indexed by its number."""
        place, groups = pd.factorize(row_group[self.response.answers.row[self.answer]], sort=True)
        n, elpd, p = (np.bincount(place, self.frequency * x) for x in (1, self.elpd, self.penalty))
        worst = pd.Series(self.pareto_k).groupby(place).max().to_numpy()
        columns = n.astype(int), elpd, self.standard_errors(self.elpd, place), p, elpd / n, worst
        return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)), groups)

    def standard_error(self, values: np.ndarray, ddof: int = 1) -> float:
        """Of the sum over respondents of a weighted score for each answer."""
        return float(self.standard_errors(values, np.zeros_like(self.answer), ddof)[0])

    def standard_errors(self, values: np.ndarray, group: np.ndarray, ddof: int = 1) -> np.ndarray:
        """The same within groups, which are numbered without gaps, under the sampling design.

        In a simple sample, ArviZ takes `ddof=0` for a difference and 1 otherwise.
        """
        answers = self.response.answers
        frequency = self.frequency
        weight = answers.weight[self.answer]
        means = np.bincount(group, frequency * values) / np.bincount(group, frequency * weight)
        residual = values - weight * means[group]
        if not (survey := Survey(answers)).is_simple:
            everyone = np.full(len(answers), -1)
            everyone[self.answer] = group
            return np.sqrt(survey.variances([residual], everyone, len(means)))
        respondents = np.bincount(group, frequency)
        squares = np.bincount(group, frequency * residual**2)
        return np.sqrt(squares * respondents / np.maximum(respondents - ddof, 1))


def loo(
    spec: Spec,
    idata: xr.DataTree,
    by: By,
    data: pd.DataFrame | None,
    pointwise: bool,
    random_seed: Any,
) -> ELPDDataLOO | pd.DataFrame:
    """The result of `bb.loo`, which describes the arguments."""
    if by is not None:
        group, labels = group_rows(spec.frame if data is None else data, by, _COLUMNS)
        table = score(spec, idata, data, random_seed).by_group(group)
        return labels.join(table, how="inner").reset_index(drop=True)
    scores = score(spec, idata, data, random_seed)
    frequency = scores.frequency.astype(np.int64)
    listed: dict[str, Any] = {}
    if pointwise and frequency.sum() <= MOST_POINTWISE:
        for name, values in {"elpd_i": scores.elpd, "pareto_k": scores.pareto_k}.items():
            listed[name] = xr.DataArray(values.repeat(frequency), dims="respondent", name=name)
    if scores.unreliable:
        warn(
            f"The Pareto k of {scores.unreliable:,} of {frequency.sum():,} observations is above "
            f"{scores.good_k:.2f}: each sways the fit so much that the estimate is optimistic. "
            "Score held-out rows with data= instead, or pool more."
        )
    return ELPDDataLOO(
        elpd=float(frequency @ scores.elpd),
        se=scores.standard_error(scores.elpd),
        p=float(frequency @ scores.penalty),
        n_samples=scores.samples,
        n_data_points=int(frequency.sum()),
        scale="log",
        warning=bool(scores.unreliable),
        good_k=scores.good_k,
        **listed,
    )


def score(
    spec: Spec, idata: xr.DataTree, data: pd.DataFrame | None = None, random_seed: Any = None
) -> Scores:
    if data is None:
        idata = as_sampled(idata)
    fitted = Fit.of(spec, idata, data, random_seed=random_seed)
    if fitted.size < 25:
        raise ValueError(
            f"Cross-validation needs at least 25 draws, but the fit has {fitted.size}."
        )
    response = response_in(spec, data)
    answers = response.answers
    efficiency = _relative_efficiency(idata)
    kind, heaviest = _kinds(answers, fitted.design.pattern)
    fit, penalty, pareto_k = np.zeros((3, len(heaviest)))
    counts = np.zeros(len(heaviest), dtype=bool)
    distinct = answers.take(heaviest)

    def score_block(block: np.ndarray) -> None:
        kinds, logp = _log_probabilities(fitted, distinct, block)
        counts[kinds] = True
        if data is not None:
            fit[kinds] = _log_sum(logp) - np.log(fitted.size)
            return
        weight = answers.fitted_weight[heaviest[kinds]]
        found = leave_out(logp, weight, efficiency)
        fit[kinds] = found.log_mean
        penalty[kinds] = (found.log_mean - found.elpd) / weight
        # k describes the shape of a tail however slight it is. A hidden cell that is all but
        # certain has a long tail of ratios, which are all but equal.
        is_harmless = (found.heaviest < _EVEN_WEIGHTS) & ~(found.pareto_k <= _good_k(fitted.size))
        pareto_k[kinds] = np.where(is_harmless, 0.0, found.pareto_k)

    in_threads(score_block, _blocks(fitted, distinct))
    answer = np.flatnonzero(answers.answered & counts[kind])
    kind = kind[answer]
    weight = answers.weight[answer]
    lost = weight * answers.fitted_weight[answer] * penalty[kind]
    return Scores(response, answer, weight * fit[kind] - lost, lost, pareto_k[kind], fitted.size)


def _good_k(samples: int) -> float:
    return float(min(1 - 1 / np.log10(samples), 0.7))


def _log_sum(logs: np.ndarray) -> np.ndarray:
    """Of each row. SciPy's `logsumexp` takes several times as long."""
    largest = np.nan_to_num(logs.max(axis=1))
    with np.errstate(divide="ignore"):
        return largest + np.log(np.exp(logs - largest[:, None]).sum(axis=1))


def _kinds(answers: Answers, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the answers that one importance sampling serves, and give the heaviest of each kind.

    What leaving someone out costs is nearly proportional to their survey weight, so weights
    within a factor of two are of one kind.
    """
    own = np.where(answers.group >= 0, np.arange(len(answers)), -1)
    keys = [pattern[answers.row], *answers.defining_columns, own]
    weight = answers.fitted_weight
    kind, heaviest = distinct_rows([*keys, answers.answered, np.frexp(weight)[1]], len(own))
    order = np.argsort(weight, kind="stable")
    heaviest[kind[order]] = order
    return kind, heaviest


def _blocks(fitted: Fit, answers: Answers) -> list[np.ndarray]:
    """The answers that count, some at a time."""
    pattern = fitted.design.pattern[answers.row]
    # A few working arrays at once, to repay the cost of merging.
    step = 4 * block_length(fitted.size)
    plain = np.flatnonzero(answers.answered & (answers.group < 0))
    linked = linked_entries(answers)
    plain = plain[np.argsort(pattern[plain], kind="stable")]
    # The cells of one total stay together.
    leaders = np.flatnonzero(np.diff(answers.group[linked], prepend=-1))
    cuts = leaders[np.flatnonzero(np.diff(leaders // step)) + 1]
    parts = [*np.split(plain, range(step, len(plain), step)), *np.split(linked, cuts)]
    return [part for part in parts if len(part)]


def _log_probabilities(
    fitted: Fit, answers: Answers, block: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The answers of a block that stand for a unit, and their log probability as [answer, draw]."""
    patterns, own = np.unique(fitted.design.pattern[answers.row[block]], return_inverse=True)
    part = replace(answers.take(block), row=np.arange(len(block)))
    merged = merge(fitted.spec.law, part, own, len(patterns))
    counted = merged.unit >= 0
    units = merged.unit[counted]
    logp = np.empty((len(units), fitted.size))
    for draws in blocks(fitted.size, len(merged.weight) + len(patterns) * len(merged.law.links)):
        found = merged.pointwise(fitted.eta(patterns, draws), fitted.log_slopes(draws))
        logp[:, draws] = found.take(units, axis=1).T
    return block[counted], logp


def _relative_efficiency(idata: xr.DataTree) -> float:
    """As `az.loo` has it: the mean effective sample size of the parameters, for each draw."""
    posterior = draws_in(idata)
    if posterior.sizes["chain"] == 1:
        return 1.0
    sizes = np.hstack([x.to_numpy().ravel() for x in ess(posterior, method="mean").values()])
    return float(np.nanmean(sizes) / (posterior.sizes["chain"] * posterior.sizes["draw"]))
