"""From a model to a saved fit. `make lowest` runs this on the oldest libraries that we allow."""

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

SCALE = ["Under 10", "10-20", "20-40", "40 or more"]
SETTINGS = {"cores": 1, "progressbar": False, "random_seed": 1}


def model(formula="binned(bin, count=n) ~ site", latent="flexible"):
    table = pd.DataFrame({"site": np.repeat(["a", "b", "c"], 4), "bin": SCALE * 3})
    table["n"] = [20, 45, 25, 10, 10, 30, 40, 20, 15, 35, 35, 15]
    return bmb.Model(formula, table, family=bb.Binned(SCALE, latent))


def test_a_fit_is_cross_validated_saved_and_reopened(tmp_path):
    formula = "binned(bin, count=n) ~ (1|site)"
    first = model(formula)
    idata = bb.fit(first, **SETTINGS)
    idata.to_netcdf(tmp_path / "fit.nc")

    rebuilt = model(formula)
    reopened = az.from_netcdf(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(
        bb.summarize(rebuilt, reopened, by="site", random_seed=1),
        bb.summarize(first, idata, by="site", random_seed=1),
    )
    assert bb.loo(rebuilt, reopened).elpd == pytest.approx(bb.loo(first, idata).elpd)


def test_pymc_and_our_sampler_agree():
    lognormal = model(latent="lognormal")
    ours = bb.fit(lognormal, **SETTINGS)["posterior"]["site"].mean(("chain", "draw"))
    theirs = lognormal.fit(chains=2, **SETTINGS)["posterior"]["site"].mean(("chain", "draw"))
    np.testing.assert_allclose(ours, theirs, atol=0.02)
