"""A fit of 0.2's `Suppressed()`, which was a Poisson and counted a row of totals.

Run under that release, this file makes the fit.
"""

from pathlib import Path

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

SAVED = Path(__file__).parent / "0.2.0" / "poisson.nc"
TABLE = pd.DataFrame(
    {
        "place": [*"abcde", "Total"],
        "n": ["<5", "21", "40", "0", "17", "81"],
        "people": [100, 900, 1100, 50, 800, 2950],
    }
)


def model():
    return bmb.Model("n ~ offset(log(people))", TABLE, family=bb.Suppressed())


def test_a_fit_of_the_earlier_default_opens_as_the_poisson_of_every_row():
    with pytest.warns(UserWarning, match="Leaving out 'Total'"):
        own = model()
    idata = az.from_netcdf(SAVED)
    then = idata["log_likelihood"]["n"].to_numpy()
    del idata["log_likelihood"]
    own.compute_log_likelihood(idata)
    np.testing.assert_allclose(idata["log_likelihood"]["n"], then, rtol=1e-6)
    assert bb.summarize(own, idata).estimate[0] == pytest.approx(81 / 2950, rel=0.05)
    assert bb.ppc(own, idata)["observed"].sum() == pytest.approx(6)
    own.predict(idata, kind="response")
    assert idata["posterior_predictive"].sizes["__obs__"] == 6


if __name__ == "__main__":
    own = model()
    idata = bb.fit(own, draws=50, chains=2, cores=1, random_seed=1, progressbar=False)
    own.compute_log_likelihood(idata)
    idata.to_netcdf(SAVED)
