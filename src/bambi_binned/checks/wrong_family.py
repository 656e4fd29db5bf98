"""What it would cost if the world did not follow the model's latent family."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.checks.predictive import ppc
from bambi_binned.checks.workers import Refits, run_all, seeds
from bambi_binned.estimates.arguments import interval_ends, whole_number
from bambi_binned.estimates.intervals import COLUMNS
from bambi_binned.estimates.statistic_names import Numbers, choose_statistics
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.summary import summarize
from bambi_binned.estimates.target import Seed, Target
from bambi_binned.likelihood.answers import Answers
from bambi_binned.sampling import convergence_problems
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.messages import warn

_LEVEL = 0.05
_VALUES_A_RESPONDENT = 25


def misspecification(
    spec: Spec,
    truth: Any,
    simulations: int,
    quantiles: Numbers,
    ci_prob: float,
    settings: Refits,
    random_seed: Seed,
) -> pd.DataFrame:
    """The table of `bb.misspecification`, which describes the arguments."""
    spec.require_no_edits("misspecification")
    interval_ends(ci_prob)
    whole_number(simulations, "simulations", least=1)
    statistics = choose_statistics(spec, ("median", "mean"), quantiles)
    names = [statistic.name for statistic in statistics]
    true = _true_values(truth, names, spec.law.latent.is_count)
    respondents = int(spec.response.answers.frequency.sum())
    what = f"Simulating {respondents:,} respondents"
    require_room(_VALUES_A_RESPONDENT * respondents, what, "Scale the counts down.")

    simulate = partial(_simulate, spec, truth, statistics, ci_prob, settings)
    results, errors = run_all(simulate, seeds(random_seed, simulations), "Simulating", settings)
    intervals, p_values, converged = map(np.array, zip(*results.values(), strict=True))
    estimate, lower, upper = intervals.transpose(2, 0, 1)
    if (unconverged := int((~converged).sum())) > _LEVEL * len(results):
        warn(f"{unconverged} of {len(results)} fits did not converge.")
    with np.errstate(invalid="ignore", divide="ignore"):
        error = estimate - true
        table = pd.DataFrame(
            {
                "statistic": names,
                "truth": true,
                "estimate": estimate.mean(axis=0),
                "bias": error.mean(axis=0),
                "relative_bias": error.mean(axis=0) / np.abs(true),
                "rmse": np.sqrt((error**2).mean(axis=0)),
                "coverage": ((lower <= true) & (true <= upper)).mean(axis=0),
                "noticed": (p_values < _LEVEL).mean(),
                "simulations": len(results),
                "unconverged": unconverged,
                "failed": len(errors),
                "estimates": list(map(tuple, estimate.T.tolist())),
            }
        )
    table.attrs = {"ci_prob": ci_prob, "errors": errors}
    return table


def _true_values(truth: Any, names: list[str], is_count: bool) -> np.ndarray:
    """Of either kind of SciPy distribution: `stats.gamma(2)` or `stats.Normal()`."""
    try:
        quantile = getattr(truth, "ppf", None) or truth.icdf
        values = [quantile(0.5), truth.mean(), *(quantile(float(x[1:]) / 100) for x in names[2:])]
        trial = _draw(truth, 100, np.random.default_rng(0))
    except (AttributeError, TypeError, ValueError):
        values = [np.nan]
    if np.ndim(values) != 1 or np.isnan(values[0]):
        raise ValueError(
            "truth must be one SciPy distribution with its parameters, such as "
            f"scipy.stats.gamma(2, scale=30), not {truth!r}."
        )
    if is_count and ((trial < 0) | (trial % 1 != 0)).any():
        raise ValueError(
            "This model is for counts, so truth must be too, such as scipy.stats.nbinom(5, 0.3)."
        )
    return np.array(values, dtype=float)


def _draw(truth: Any, size: int, rng: np.random.Generator) -> np.ndarray:
    values = (
        truth.rvs(size=size, random_state=rng)
        if hasattr(truth, "rvs")
        else truth.sample(size, rng=rng)
    )
    return np.asarray(values, dtype=float)


def _draw_seen(truth: Any, respondents: Answers, rng: np.random.Generator) -> np.ndarray:
    """A value for each respondent, among those that could be seen of them."""
    if np.isinf(respondents.seen_above).all() and np.isinf(respondents.seen_below).all():
        return _draw(truth, len(respondents), rng)
    # A count can equal its lower limit.
    least = truth.cdf(np.nextafter(respondents.seen_above, -np.inf))
    quantile = getattr(truth, "ppf", None) or truth.icdf
    return np.asarray(quantile(rng.uniform(least, truth.cdf(respondents.seen_below))), dtype=float)


def _simulate(
    spec: Spec,
    truth: Any,
    statistics: list[Statistic],
    ci_prob: float,
    settings: Refits,
    seed: int,
) -> tuple[np.ndarray, float, bool]:
    rng = np.random.default_rng(seed)
    response = spec.response
    respondents = response.answers.one_each()
    spec = spec.with_answers(response.record(rng, _draw_seen(truth, respondents, rng), respondents))
    idata = settings.sample(spec, rng)
    summary = summarize(spec, idata, Target(random_seed=rng), statistics, ci_prob)
    p_value = ppc(spec, idata, random_seed=rng).attrs["p_value"]
    return summary[list(COLUMNS)].to_numpy(), p_value, not convergence_problems(idata)
