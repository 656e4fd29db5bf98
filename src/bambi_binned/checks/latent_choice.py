"""How far the answers move under other latent families."""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.checks.comparison import ranking, require_same_answers
from bambi_binned.checks.cross_validation import Scores, score
from bambi_binned.checks.predictive import ppc
from bambi_binned.checks.workers import Refits, run_all, seeds
from bambi_binned.estimates.arguments import interval_ends, whole_number
from bambi_binned.estimates.groups import group_rows
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.summary import statistic_draws, summarize
from bambi_binned.estimates.target import Seed, Target, data_columns
from bambi_binned.likelihood.law import Law
from bambi_binned.sampling import ConvergenceWarning, convergence_problems, sample
from bambi_binned.spec import Spec
from bambi_binned.spec.messages import log, warn, without_notes
from bambi_binned.spec.model import Family
from bambi_binned.spec.transfer import left_behind

STACKED = "stacked"
_FIT = ("elpd", "elpd_diff", "dse", "weight", "p_value", "converged")
_RIVALS = {
    "log": ("lognormal", "gamma", "weibull", "loglogistic", "dagum"),
    "identity": ("normal", "logistic", "t"),
    "logit": ("beta", "normal", "logistic"),
    "count": ("poisson", "negativebinomial"),
    "trials": ("binomial", "betabinomial"),
}

_COMPONENT_RIVALS = "lognormal", "normal", "weibull", "loglogistic", "logistic", "t"
"""The first three lean to the right, to neither side and to the left."""
_MOST_COMPONENT_RIVALS = 2


@dataclass(frozen=True)
class _Refit:
    """`draws` are [row of the summary, draw]."""

    summary: pd.DataFrame
    draws: np.ndarray
    scores: Scores
    p_value: float
    problems: list[str]


def sensitivity(
    spec: Spec,
    latents: Sequence[Any] | dict[str, Any] | str | None,
    target: Target,
    statistics: list[Statistic],
    ci_prob: float,
    settings: Refits,
    random_seed: Seed,
) -> pd.DataFrame:
    """The table of `bb.sensitivity`, which describes the arguments."""
    spec.require_no_edits("sensitivity")
    interval_ends(ci_prob)
    whole_number(settings.draws, "draws", least=25)
    reserved = "latent", "statistic", *COLUMNS, "extrapolated", *_FIT
    frame = spec.frame if target.data is None else target.data
    group_rows(frame, data_columns(spec.law, target.by), reserved)
    specs = _rivals(spec, latents)
    require_same_answers(specs)

    refit = partial(_refit, specs, settings, target, statistics, ci_prob)
    tasks = list(zip(specs, seeds(random_seed, len(specs)), strict=True))
    results, errors = run_all(refit, tasks, "Refitting", settings)
    names = list(specs)
    refits = {names[number]: result for number, result in results.items()}
    for name, result in refits.items():
        if result.problems:
            message = " ".join([f"The {name} fit has not converged.", *result.problems])
            warn(message, ConvergenceWarning)

    table = _side_by_side(refits, statistics, ci_prob)
    errors_by_name = {names[number]: error for number, error in errors.items()}
    table.attrs = {"ci_prob": ci_prob, "unit": spec.response.unit, "errors": errors_by_name}
    return table


def _rivals(spec: Spec, latents: Any) -> dict[str, Spec]:
    """The model under each family, by name. Its own family is always among them."""
    specs = {}
    for name, family in _named_families(spec, latents).items():
        if _is_same(family, spec.family):
            specs[name] = spec
            continue
        rival = specs[name] = spec.with_latent(family)
        if rival.response.unit != spec.response.unit:
            raise ValueError(
                f"The {name} family is in the unit {rival.response.unit}, and the model in "
                f"{spec.response.unit}. Give both families the same scale, with the same unit=."
            )
        if lost := left_behind(spec.design, rival.design):
            warn(f"The {name} family has no place for {', '.join(lost)}.")
    if any(other is spec for other in specs.values()):
        return specs
    own_name = _name(spec.law)
    return {f"{own_name} (as given)" if own_name in specs else own_name: spec} | specs


def _named_families(spec: Spec, latents: Any) -> dict[str, Family]:
    def family_for(latent: Any) -> Family:
        return latent if isinstance(latent, Family) else spec.family.with_latent(latent)

    if latents is None:
        latent = spec.law.latent
        latents = _RIVALS["trials" if latent.shape.has_trials else latent.axis.kind]
    # A DataTree is a Mapping too.
    if isinstance(latents, dict):
        if STACKED in latents:
            raise ValueError(f"{STACKED!r} names the average of the families. Choose another name.")
        return {name: family_for(latent) for name, latent in latents.items()}
    if isinstance(latents, str | Family):
        latents = [latents]
    if not isinstance(latents, Sequence | Set | np.ndarray | pd.Index):
        raise ValueError(
            'latents must list families, as in latents=["gamma", "weibull"]. sensitivity '
            "makes its own fits, so it takes no idata."
        )
    families: dict[str, Family] = {}
    for family in map(family_for, latents):
        if any(_is_same(family, other) for other in families.values()):
            continue
        name = _name(family.law)
        namesakes = sum(_name(other.law) == name for other in families.values())
        families[f"{name} ({namesakes + 1})" if namesakes else name] = family
    return families


def _is_same(one: Family, other: Family) -> bool:
    # The flexible family takes its axis from the answers, which only a fitted one has seen.
    is_flexible = one.law.latent.name == other.law.latent.name == "flexible"
    same_latent = is_flexible or one.law.latent == other.law.latent
    same_law = same_latent and one.law.links == other.law.links
    return same_law and one.settings == other.settings


def _name(law: Law) -> str:
    return law.latent.name + f" mixture of {law.components}" * (law.components > 1)


def _refit(
    specs: dict[str, Spec],
    settings: Refits,
    target: Target,
    statistics: list[Statistic],
    ci_prob: float,
    task: tuple[str, int],
) -> _Refit:
    spec = specs[task[0]]
    seed = task[1]
    idata = settings.sample(spec, seed, cores=None)
    target = replace(target, random_seed=seed)
    summary = summarize(spec, idata, target, statistics, ci_prob)
    draws = statistic_draws(spec, idata, target, statistics).to_numpy()
    return _Refit(
        summary,
        draws.T.reshape(len(summary), -1),
        score(spec, idata),
        ppc(spec, idata, random_seed=seed).attrs["p_value"],
        convergence_problems(idata),
    )


def _side_by_side(
    refits: dict[str, _Refit], statistics: list[Statistic], ci_prob: float
) -> pd.DataFrame:
    ranked = ranking({name: refit.scores for name, refit in refits.items()})
    most = min(refit.draws.shape[1] for refit in refits.values())
    tables = []
    pooled = []
    extrapolated = 0.0
    converged = True
    for name, fit in ranked[list(_FIT[:4])].iterrows():
        refit = refits[name]
        count = round(fit["weight"] * most)
        table = refit.summary.assign(**fit, p_value=refit.p_value, converged=not refit.problems)
        tables.append(table.assign(latent=name))
        if count:
            pooled.append(
                refit.draws[:, np.linspace(0, refit.draws.shape[1] - 1, count, dtype=int)]
            )
            extrapolated = extrapolated + fit["weight"] * refit.summary["extrapolated"]
            converged &= not refit.problems
    stacked = refit.summary.assign(latent=STACKED, extrapolated=extrapolated, converged=converged)
    ranks_high = np.resize([x.undefined_is_high for x in statistics], (len(stacked), 1))
    stacked[list(COLUMNS)] = median_and_interval(np.hstack(pooled), ci_prob, ranks_high).T
    table = pd.concat([*tables, stacked], ignore_index=True)
    table.insert(0, "latent", table.pop("latent"))
    return table


def with_family_range(
    spec: Spec, idata: xr.DataTree, summarize: Callable[[Spec, xr.DataTree], pd.DataFrame]
) -> pd.DataFrame:
    """A mixture's summary, with the span of its intervals and of those under other families."""
    table = summarize(spec, idata)
    others: dict[str, pd.DataFrame] = {}
    errors = {}
    for rival in _component_rivals(spec):
        name = rival.law.latent.name
        try:
            with without_notes(), np.errstate(all="ignore"):
                others[name] = summarize(rival, sample(rival, draws=300, chains=2, random_seed=0))
        except Exception as error:  # The user's own table must outlive another family's fit.
            errors[name] = str(error)
            log.info(f"The {name} family could not be fitted for comparison: {error}")
        if len(others) == _MOST_COMPONENT_RIVALS:
            break
    tables = [table, *others.values()]
    span = {
        "family_lower": np.fmin.reduce([own["lower"] for own in tables]),
        "family_upper": np.fmax.reduce([own["upper"] for own in tables]),
    }
    for name, values in span.items():
        table.insert(table.columns.get_loc("extrapolated"), name, values if others else np.nan)
    table.attrs |= {"families": [spec.law.latent.name, *others], "errors": errors}
    return table


def _component_rivals(spec: Spec) -> Iterator[Spec]:
    """The model under each other family that can take its answers, formulas and priors."""
    for name in _COMPONENT_RIVALS:
        if name == spec.law.latent.name or spec.graph_edits:
            continue
        try:
            rival = spec.with_latent(name)
        except ValueError:  # Some answers lie outside its support.
            continue
        if not left_behind(spec.design, rival.design):
            yield rival
