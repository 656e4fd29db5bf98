"""Simulation-based calibration: whether the sampler and the likelihood give the right posterior."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from bambi_binned.checks.quantities import log_likelihood, parameters
from bambi_binned.checks.workers import Refits, run_all, seeds
from bambi_binned.estimates.arguments import whole_number
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.statistics import MEDIAN
from bambi_binned.estimates.summary import statistic_draws
from bambi_binned.estimates.target import Seed, Target
from bambi_binned.sampling import convergence_problems
from bambi_binned.sampling.graph import draw_prior
from bambi_binned.spec import Spec
from bambi_binned.spec.messages import warn
from bambi_binned.survey.fits import adjusted_posterior, as_sampled

RANKED_DRAWS = 99
"""Each fit is thinned to this many, so that they are nearly independent."""

_LEVEL = 0.05


def sbc(spec: Spec, simulations: int, settings: Refits, random_seed: Seed) -> pd.DataFrame:
    """The table of `bb.sbc`, which describes the arguments."""
    whole_number(simulations, "simulations", least=2)
    whole_number(settings.draws, "draws", least=-(-RANKED_DRAWS // settings.chains))
    rng = np.random.default_rng(random_seed)
    spec.require_no_edits("sbc")
    prior = draw_prior(spec, simulations, rng)["posterior"].to_dataset()
    tasks = [(prior.isel(draw=[i]), seed) for i, seed in enumerate(seeds(rng, simulations))]
    simulate = partial(_simulate, spec, settings)
    results, errors = run_all(simulate, tasks, "Calibrating", settings)

    ranks = pd.DataFrame([own for own, _ in results.values()])
    unconverged = sum(not converged for _, converged in results.values())
    if unconverged > _LEVEL * len(ranks):
        warn(
            f"{unconverged} of {len(ranks)} fits did not converge, which can distort the ranks. "
            "Ask for more draws, or narrow any prior that can put everyone in one bin."
        )
    # The test is for continuous values, so each rank is spread over its stretch of (0, 1).
    uniform = (ranks.to_numpy().T + rng.random(ranks.shape[::-1])) / (RANKED_DRAWS + 1)
    # ArviZ's default method rejects 7% of uniform samples at the 5% level.
    p_value = array_stats.uniformity_test(uniform, method="prit_c")[0]
    table = pd.DataFrame(
        {
            "quantity": ranks.columns,
            "p_value": p_value,
            "passed": p_value > _LEVEL / len(p_value),
            "mean_rank": ranks.mean().to_numpy() / RANKED_DRAWS,
            "simulations": len(ranks),
            "unconverged": unconverged,
            "failed": len(errors),
            "draws": RANKED_DRAWS,
            "ranks": [tuple(ranks[name].tolist()) for name in ranks],
        }
    )
    table.attrs = {"errors": errors}
    return table


def _simulate(
    spec: Spec, settings: Refits, task: tuple[xr.Dataset, int]
) -> tuple[dict[str, int], bool]:
    """The rank of each true value in one simulated survey, and whether its fit converged."""
    truth = task[0]
    rng = np.random.default_rng(task[1])
    world = Fit.of(spec, xr.DataTree.from_dict({"posterior": truth}))
    log_slopes = world.log_slopes()
    log_slopes = None if log_slopes is None else log_slopes[0]
    answers = spec.response.simulate(rng, world.eta()[0], world.design.pattern, log_slopes)
    spec = spec.with_answers(answers)
    idata = settings.sample(spec, rng)

    both = _truth_then_draws(truth, adjusted_posterior(spec, idata))
    tree = as_sampled(xr.DataTree.from_dict({"posterior": both}))
    values = parameters(both)
    # Every simulation has these very rows, so their mix of predictors is known.
    target = Target(data=spec.frame, draws=RANKED_DRAWS + 1)
    values["median"] = statistic_draws(spec, tree, target, [MEDIAN]).values
    values["log_likelihood"] = log_likelihood(Fit.of(spec, tree))
    ranks = {name: _rank(name, x.ravel(), rng) for name, x in values.items()}
    return ranks, not convergence_problems(idata)


def _truth_then_draws(truth: xr.Dataset, posterior: xr.Dataset) -> xr.Dataset:
    """One chain, so that one calculation gives each quantity for the truth and for the draws."""
    size = posterior.sizes["chain"] * posterior.sizes["draw"]
    kept = np.linspace(0, size - 1, RANKED_DRAWS, dtype=int)
    variables = {}
    for name, true in truth.data_vars.variables.items():
        values = (
            posterior.variables[name].transpose(*true.dims).values.reshape(1, size, *true.shape[2:])
        )
        variables[name] = true.dims, np.concatenate([true.values, values[:, kept]], axis=1)
    coords = {dim: truth[dim].values for dim in truth.coords} | {"draw": np.arange(len(kept) + 1)}
    return xr.Dataset(variables, coords)


def _rank(name: str, values: np.ndarray, rng: np.random.Generator) -> int:
    """How many of the other values lie below the first. Ties fall at random."""
    if np.isnan(values).any():
        raise FloatingPointError(f"{name} is undefined in some draws.")
    true = values[0]
    drawn = values[1:]
    return int((drawn < true).sum() + rng.integers((drawn == true).sum() + 1))
