"""How far the answers move under other latent families."""

import warnings
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd

from bambi_binned.checks.comparison import ranking, require_same_answers
from bambi_binned.checks.cross_validation import Scores, score
from bambi_binned.checks.predictive import ppc
from bambi_binned.checks.workers import run_all, seeds, unbuilt
from bambi_binned.estimates.arguments import CI_PROB, interval_ends, whole_number
from bambi_binned.estimates.estimand import COMPONENT, splits_components
from bambi_binned.estimates.groups import By, by_columns, group_rows
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.estimates.statistics import choose_statistics
from bambi_binned.estimates.summary import Numbers, Of, statistic_draws, summarize
from bambi_binned.families.binned import Binned, BinnedMixture
from bambi_binned.families.suppressed import Suppressed
from bambi_binned.host.family import HiddenFamily, family_of
from bambi_binned.host.rebuild import with_family
from bambi_binned.likelihood.law import Law
from bambi_binned.sampling import ConvergenceWarning, convergence_problems, sample

STACKED = "stacked"
_FIT = ("elpd", "elpd_diff", "dse", "weight", "p_value", "converged")
_RIVALS = {
    "log": ("lognormal", "gamma", "weibull", "loglogistic", "dagum"),
    "identity": ("normal", "logistic", "t"),
    "logit": ("beta", "normal", "logistic"),
    "count": ("poisson", "negativebinomial"),
}


@dataclass(frozen=True)
class _Refit:
    """`draws` are [row of the summary, draw]."""

    summary: pd.DataFrame
    draws: np.ndarray
    scores: Scores
    p_value: float
    problems: list[str]


def sensitivity(
    model: bmb.Model,
    latents: Sequence[Any] | dict[str, Any] | str | None = None,
    *,
    by: By = None,
    stats: str | Sequence[str] | None = None,
    quantiles: Numbers = None,
    above: Numbers = None,
    of: Of = "population",
    known_mean: Any = None,
    data: pd.DataFrame | None = None,
    weights: Any = None,
    ci_prob: float = CI_PROB,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    n_jobs: int | None = None,
    progressbar: bool = True,
    random_seed: Any = None,
) -> pd.DataFrame:
    """Refit a model under other latent families, and show the estimates and fit side by side.

    A statistic that differs between families that fit equally well is not settled by the data.
    The arguments from `by` to `ci_prob` are those of `summarize`, `draws`, `tune` and `chains`
    those of `fit`, and the last three those of `sbc`.

    Args:
        model: A model with one of this package's families. Its formulas are kept. Your priors
            carry over to parameters of the same name on the same axis; a warning lists the rest.
        latents: Names of latent families, or whole families such as `bb.BinnedMixture(scale)`; or
            a dict of these by your own names. The model's own family is always included. By
            default, the common families for its kind of quantity.

    Returns:
        The table of `summarize` for each `latent`, best first, with these columns added: `elpd`,
        `elpd_diff`, `dse` and the stacking `weight` from `compare`; the overall `p_value` of `ppc`;
        and `converged`. The last `latent` is "stacked": all their draws pooled by `weight`.
        `attrs` holds `ci_prob`, the `unit`, and in `errors` the message of each fit that failed.
    """
    family = family_of(model)
    interval_ends(ci_prob)
    whole_number(chains, "chains", least=1)
    whole_number(draws, "draws", least=25)
    splits = splits_components(model, by)
    statistics = choose_statistics(family.law, stats, quantiles, above, splits)
    columns = [name for name in by_columns(by) if not (splits and name == COMPONENT)]
    reserved = "latent", "statistic", *COLUMNS, "extrapolated", *_FIT
    group_rows(family.frame if data is None else data, columns, reserved)
    models = _models(model, latents)
    require_same_answers(models)

    asked = {"by": by, "stats": [s.name for s in statistics], "of": of, "known_mean": known_mean}
    asked |= {"data": data, "weights": weights}
    refit = partial(
        _refit, models, {"draws": draws, "tune": tune, "chains": chains}, asked, ci_prob
    )
    tasks = list(zip(models, seeds(random_seed, len(models)), strict=True))
    results, errors = run_all(refit, tasks, model, "Refitting", n_jobs, progressbar)
    names = list(models)
    refits = {names[number]: result for number, result in results.items()}
    for name, result in refits.items():
        if result.problems:
            message = " ".join([f"The {name} fit has not converged.", *result.problems])
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

    table = _side_by_side(refits, ci_prob)
    errors_by_name = {names[number]: error for number, error in errors.items()}
    table.attrs = {"ci_prob": ci_prob, "unit": family.response.unit, "errors": errors_by_name}
    return table


def _models(model: bmb.Model, latents: Any) -> dict[str, bmb.Model]:
    own = family_of(model)
    if latents is None:
        latents = _RIVALS[own.law.latent.axis.kind]
    # A DataTree is a Mapping too.
    if not isinstance(latents, dict):
        if not isinstance(latents, str | HiddenFamily | Sequence | Set | np.ndarray | pd.Index):
            raise ValueError(
                'latents must list families, as in latents=["gamma", "weibull"]. sensitivity '
                "makes its own fits, so it takes no idata."
            )
        listed = [latents] if isinstance(latents, str | HiddenFamily) else latents
        latents = {_name((family := _sibling(own, x)).law): family for x in listed}
    if STACKED in latents:
        raise ValueError(f"{STACKED!r} names the average of the families. Choose another name.")
    models, same = {}, unbuilt(model)
    for name, latent in latents.items():
        family = _sibling(own, latent)
        if _name(family.law) == _name(own.law) and _settings(family) == _settings(own):
            models[name] = same
            continue
        models[name], lost = with_family(model, family)
        if (unit := family_of(models[name]).response.unit) != own.response.unit:
            raise ValueError(
                f"The {name} family is in the unit {unit}, and the model in {own.response.unit}. "
                "Give both families the same scale, with the same unit=."
            )
        if lost:
            warnings.warn(f"The {name} family has no place for {', '.join(lost)}.", stacklevel=3)
    if any(other is same for other in models.values()):
        return models
    return {_name(own.law) + " (as given)" * (_name(own.law) in models): same} | models


def _settings(family: HiddenFamily) -> list[Any]:
    return [
        getattr(family, name, None)
        for name in ("bins", "ends", "shared_sigma", "markers", "rounding")
    ]


def _name(law: Law) -> str:
    return law.latent.name + f" mixture of {law.components}" * (law.components > 1)


def _sibling(family: HiddenFamily, latent: Any) -> HiddenFamily:
    """This family with another latent one."""
    if isinstance(latent, HiddenFamily):
        return latent
    if isinstance(family, Suppressed):
        return Suppressed(latent, markers=family.markers, rounding=family.rounding)
    assert isinstance(family, Binned)
    unit = family.unit if family.bins is None else None
    shared: dict[str, Any] = {"ends": family.ends, "unit": unit, "zero": family.law.has_zero}
    if isinstance(family, BinnedMixture):
        shared |= {
            "components": family.law.components,
            "shared_sigma": family.law.shared_dispersion,
        }
    return type(family)(family.bins, latent, **shared)


def _refit(
    models: dict[str, bmb.Model],
    settings: dict[str, Any],
    asked: dict[str, Any],
    ci_prob: float,
    task: tuple[str, int],
) -> _Refit:
    model, seed = models[task[0]], task[1]
    idata = sample(model, **settings, random_seed=seed)
    summary = summarize(model, idata, **asked, ci_prob=ci_prob, random_seed=seed)
    draws = statistic_draws(model, idata, **asked, random_seed=seed).to_numpy()
    return _Refit(
        summary,
        draws.T.reshape(len(summary), -1),
        score(model, idata),
        ppc(model, idata, random_seed=seed).attrs["p_value"],
        convergence_problems(idata),
    )


def _side_by_side(refits: dict[str, _Refit], ci_prob: float) -> pd.DataFrame:
    ranked = ranking({name: refit.scores for name, refit in refits.items()})
    most = min(refit.draws.shape[1] for refit in refits.values())
    tables, pooled, extrapolated, converged = [], [], 0.0, True
    for name, fit in ranked[list(_FIT[:4])].iterrows():
        refit, count = refits[name], round(fit["weight"] * most)
        table = refit.summary.assign(**fit, p_value=refit.p_value, converged=not refit.problems)
        tables.append(table.assign(latent=name))
        if count:
            pooled.append(
                refit.draws[:, np.linspace(0, refit.draws.shape[1] - 1, count, dtype=int)]
            )
            extrapolated = extrapolated + fit["weight"] * refit.summary["extrapolated"]
            converged &= not refit.problems
    stacked = refit.summary.assign(latent=STACKED, extrapolated=extrapolated, converged=converged)
    ranks_high = stacked["statistic"].isin(["gini", "theil"]).to_numpy()[:, None]
    stacked[list(COLUMNS)] = median_and_interval(np.hstack(pooled), ci_prob, ranks_high).T
    table = pd.concat([*tables, stacked], ignore_index=True)
    table.insert(0, "latent", table.pop("latent"))
    return table
