"""Checks that fit the model again."""

from collections.abc import Mapping, Sequence
from typing import Any

import bambi as bmb
import pandas as pd

from bambi_binned.checks import calibration, latent_choice, wrong_family
from bambi_binned.checks.workers import Refits
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.respondents import RowValues
from bambi_binned.estimates.standard import Standard
from bambi_binned.estimates.statistic_names import Numbers, Stats, choose_statistics
from bambi_binned.estimates.target import KnownMean, Of, Seed, Target
from bambi_binned.host.reading import read_spec_to_fit


def sensitivity(
    model: bmb.Model,
    latents: Sequence[Any] | dict[str, Any] | str | None = None,
    *,
    by: By = None,
    stats: Stats = None,
    quantiles: Numbers = None,
    above: Numbers = None,
    below: Numbers = None,
    of: Of = "population",
    known_mean: KnownMean | None = None,
    bin_means: RowValues | Mapping[str, float] | None = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    divide_by: RowValues | None = None,
    standardize: Standard | None = None,
    per: float | None = None,
    ci_prob: float = CI_PROB,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    n_jobs: int | None = None,
    progressbar: bool = True,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Refit a model under other latent families, and show the estimates and fit side by side.

    A statistic that differs between families that fit equally well is not settled by the data.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families. Its formulas are kept. Your priors carry over
        to parameters of the same name on the same axis; a warning lists the rest.
    latents : list or dict, optional
        Names of latent families, or whole families such as `bb.BinnedMixture(scale)`; in a dict,
        under your own names. By default the common families for this kind of quantity. The model's
        own is always included.
    by, stats, quantiles, above, below, of, known_mean, bin_means : optional
        The groups and their statistics, as for `summarize`.
    data, weights, standardize, per, ci_prob : optional
        Also as for `summarize`.
    draws, tune, chains : int
        The length of each fit, as for `fit`: `draws` counts those of one chain.
    n_jobs, progressbar, random_seed : optional
        As for `sbc`.

    Returns
    -------
    pandas.DataFrame
        The table of `summarize` for each `latent`, best first, with `elpd`, `elpd_diff`, `dse` and
        the stacking `weight` from `compare`, the overall `p_value` of `ppc`, and `converged`. The
        last `latent` is "stacked": all their draws pooled by `weight`. `attrs["errors"]` has the
        message of each fit that failed.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"bin": ["0-5", "5-10", "10-20", "20+"], "n": [20, 35, 30, 15]})
    >>> family = bb.Binned(table["bin"], "lognormal")
    >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=family)
    >>> medians = bb.sensitivity(model, ["gamma"], progressbar=False, random_seed=1)
    """
    spec = read_spec_to_fit(model)
    settings = Refits(draws=draws, tune=tune, chains=chains, n_jobs=n_jobs, progressbar=progressbar)
    return latent_choice.sensitivity(
        spec,
        latents,
        Target(
            by,
            of,
            known_mean,
            bin_means,
            data,
            weights,
            standardize=standardize,
            divide_by=divide_by,
        ),
        choose_statistics(spec, stats, quantiles, above, below, by, per),
        ci_prob,
        settings,
        random_seed,
    )


def sbc(
    model: bmb.Model,
    simulations: int = 200,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 1,
    n_jobs: int | None = None,
    progressbar: bool = True,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Test by simulation that fits of this model, on this design, are computed correctly.

    Each simulation draws parameters from the priors, makes up answers for the model's own rows,
    fits them, and ranks the true values among the posterior draws. A correct computation gives
    uniform ranks. This says nothing of whether the model suits the real answers: use `ppc`.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families, and proper priors.
    simulations : int
        How many surveys to simulate. An interrupt keeps those that have finished.
    draws, tune, chains : int
        The length of each fit, as for `fit`: `draws` counts those of one chain.
    n_jobs : int, optional
        The number of joblib workers. By default what `joblib.parallel_config` says, or else every
        core, once the job is long enough to repay starting them.
    progressbar : bool
        Whether to show progress.
    random_seed : int, optional
        Fixes the result, whatever the workers.

    Returns
    -------
    pandas.DataFrame
        One row for each `quantity`: the parameters (three groups of each group term), the
        population's "median" and the "log_likelihood". `p_value` tests its ranks for uniformity,
        and `passed` says whether that holds at 5%, allowing for the number of rows. A `mean_rank`
        above 0.5 means that the posterior lies too low. `ranks` holds each simulation's rank among
        the 99 `draws` to which its fit is thinned. `simulations` were ranked, of which some may be
        `unconverged`; others `failed`, with their messages in `attrs["errors"]`.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"bin": ["0-5", "5-10", "10-20", "20+"], "n": [20, 35, 30, 15]})
    >>> family = bb.Binned(table["bin"], "lognormal")
    >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=family)
    >>> ranks = bb.sbc(model, simulations=5, progressbar=False, random_seed=1)
    """
    settings = Refits(draws=draws, tune=tune, chains=chains, n_jobs=n_jobs, progressbar=progressbar)
    return calibration.sbc(read_spec_to_fit(model), simulations, settings, random_seed)


def misspecification(
    model: bmb.Model,
    truth: Any,
    simulations: int = 100,
    *,
    quantiles: Numbers = None,
    ci_prob: float = CI_PROB,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 2,
    n_jobs: int | None = None,
    progressbar: bool = True,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Find the bias and coverage that this model would have if the world followed `truth`.

    Each simulation gives every respondent a value from `truth`, whatever their predictors, records
    it as this survey would, and fits the model.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    truth : SciPy distribution
        In the scale's units, such as `scipy.stats.gamma(2, scale=30)`.
    simulations : int
        How many surveys to simulate.
    quantiles : float or list of float, optional
        Probabilities of quantiles to study beside the median and the mean.
    ci_prob : float
        The probability of the intervals whose coverage is measured.
    draws, tune, chains : int
        The length of each fit, as for `fit`: `draws` counts those of one chain.
    n_jobs, progressbar, random_seed : optional
        As for `sbc`.

    Returns
    -------
    pandas.DataFrame
        For each `statistic`: its `truth`, the average `estimate`, its `bias`, `relative_bias` and
        `rmse`, the `coverage` of its interval, and each simulation's `estimates`. `noticed` is how
        often `ppc` rejected the model at 5%: a bias that is seldom noticed is the dangerous kind.
        `simulations`, `unconverged`, `failed` and `attrs["errors"]` are as in `sbc`.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"bin": ["0-5", "5-10", "10-20", "20+"], "n": [20, 35, 30, 15]})
    >>> family = bb.Binned(table["bin"], "lognormal")
    >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=family)
    >>> from scipy import stats
    >>> truth = stats.gamma(2, scale=6)
    >>> bias = bb.misspecification(model, truth, 5, progressbar=False, random_seed=1)
    """
    settings = Refits(draws=draws, tune=tune, chains=chains, n_jobs=n_jobs, progressbar=progressbar)
    return wrong_family.misspecification(
        read_spec_to_fit(model), truth, simulations, quantiles, ci_prob, settings, random_seed
    )
