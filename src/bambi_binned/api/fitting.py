"""From a model to its posterior."""

from typing import Any

import bambi as bmb
import xarray as xr

from bambi_binned.checks.predictive import report_wrong_family
from bambi_binned.host.backend import edited_graph, mark_as_fitted
from bambi_binned.host.reading import read_spec_to_fit
from bambi_binned.sampling import fitting
from bambi_binned.survey.fits import adjust_fit


def fit(
    model: bmb.Model,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
    target_accept: float = fitting.TARGET_ACCEPT,
) -> xr.DataTree:
    """Sample the posterior that `model.fit()` would, much faster and with nothing to tune.

    Chains that diverge or mix slowly are run again with more care. If that does not help, or
    would take more than some minutes, a `ConvergenceWarning` says what is wrong and what to try.
    If a named family clearly misses the answers as a whole, one logged line says so.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    draws : int
        Draws to keep from each chain.
    tune : int, optional
        Warm-up draws of each chain. By default 150, and 500 in a second run.
    chains : int
        The number of chains.
    cores : int, optional
        How many chains run at once. By default, one a core.
    random_seed : int, optional
        The same seed gives the same draws, whatever the number of cores.
    progressbar : bool
        Whether to show progress.
    target_accept : float
        Nearer to 1, the sampler takes smaller steps and diverges less.

    Returns
    -------
    xarray.DataTree
        For ArviZ, Bambi and our other functions. `posterior.attrs["sampling_time"]` is the seconds
        spent on everything but compilation. In a complex survey, `posterior` has the design's
        spread, and `unadjusted_posterior` holds the sampler's draws.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"bin": ["0-5", "5-10", "10-20", "20+"], "n": [20, 35, 30, 15]})
    >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(table["bin"]))
    >>> idata = bb.fit(model, random_seed=1, progressbar=False)
    """
    spec = read_spec_to_fit(model)
    idata = fitting.fit(
        spec,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=cores,
        random_seed=random_seed,
        progressbar=progressbar,
        target_accept=target_accept,
        graph=edited_graph(model, spec),
    )
    mark_as_fitted(model)
    report_wrong_family(spec, idata)
    adjust_fit(spec, idata)
    return idata
