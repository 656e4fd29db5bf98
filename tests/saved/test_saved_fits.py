"""Fits that earlier releases saved still open, and mean what they meant."""

import arviz as az
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

from .models import DEFAULTS, FOLDER, NAMES, STATISTICS, model, summary

UNADJUSTED = "unadjusted_posterior"
RELEASES = sorted(path.parent.name for path in FOLDER.glob("*/summaries.csv"))


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore:The Pareto k")
def test_a_saved_fit_gives_the_estimates_that_it_gave(release, name):
    own, idata = model(name), az.from_netcdf(FOLDER / release / f"{name}.nc")
    then = pd.read_csv(FOLDER / release / "summaries.csv").query("fit == @name")
    now = summary(name, own, idata)
    # The median of so few draws moves by about 6% of their interval when the mix is drawn anew.
    width = (then["upper"] - then["lower"]).to_numpy()
    assert (np.abs(now["estimate"].to_numpy() - then["estimate"].to_numpy()) < 0.1 * width).all()
    assert bb.ppc(own, idata)["observed"].sum() == own.family.response.answers.answered.sum()
    assert np.isfinite(bb.loo(own, idata).elpd)
    own.predict(idata, kind="response")
    assert idata["posterior_predictive"].sizes["__obs__"] == len(own.data)


@pytest.mark.parametrize(
    ("release", "name"),
    [(x, name) for x in RELEASES for name in DEFAULTS if name != "smooth" or x >= "0.3.0"],
)
def test_a_saved_fit_of_a_default_family_has_the_likelihood_that_it_had(release, name):
    own, idata = model(name), az.from_netcdf(FOLDER / release / f"{name}.nc")
    (then,) = idata["log_likelihood"].values()
    # Earlier releases scored the draws that were adjusted for the weights.
    draws = idata.filter(lambda x: x.name != UNADJUSTED) if release < "0.3.0" else idata
    scored = own.compute_log_likelihood(draws, inplace=False)
    (now,) = scored["log_likelihood"].values()
    np.testing.assert_allclose(now, then, rtol=1e-6, atol=1e-9)
    assert np.isfinite(bb.summarize(own, idata, **STATISTICS)["estimate"]).all()
    assert np.isfinite(bb.coefficients(own, idata)["estimate"]).all()
    assert np.isfinite(bb.ppc(own, idata)["observed"]).all()
    own.predict(idata, kind="response", data=own.data[:7])
    assert idata["posterior_predictive"].sizes["__obs__"] == 7


def test_a_fit_of_another_latent_family_names_the_one_to_pass():
    idata = az.from_netcdf(FOLDER / "0.1.0" / "binned.nc")
    with pytest.raises(ValueError, match='Pass "lognormal"'):
        bb.summarize(model("binned", latent="loglogistic"), idata)


@pytest.mark.parametrize("name", ["binned", "by_bambi"])
def test_a_fit_of_the_earlier_default_opens_as_a_lognormal(name):
    idata = az.from_netcdf(FOLDER / "0.1.0" / f"{name}.nc")
    named, default = model(name), model(name, latent="flexible")
    pd.testing.assert_frame_equal(bb.summarize(default, idata), bb.summarize(named, idata))
    one, other = (x.compute_log_likelihood(idata, inplace=False) for x in (named, default))
    assert one["log_likelihood"].equals(other["log_likelihood"])
