"""Fits saved by earlier releases open with the code that made them."""

from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bambi_binned as bb

from . import earlier_tables

PERSONS = {
    "1 person": 280,
    "2 persons": 340,
    "3 persons": 160,
    "4 or more persons": 220,
    "Not applicable": 40,
}
INCOME = {
    "No income": 90,
    "$1-$499": 310,
    "$500-$999": 330,
    "$1,000 or more": 270,
    "$1,000-$1,999": 200,
    "$2,000 or more": 70,
}


@pytest.mark.filterwarnings("ignore:Leaving out")
@pytest.mark.parametrize(
    ("name", "counts", "reading", "mean_then"),
    [
        ("persons", PERSONS, {"recorded": "floor", "overrides": {"Not applicable": None}}, 2.938),
        ("income", INCOME, {"overrides": {"No income": (0, 1)}}, 1299.0),
    ],
)
def test_a_saved_fit_opens_under_its_own_reading(name, counts, reading, mean_then):
    def model_of(family):
        table = pd.DataFrame({"bin": counts.keys(), "n": counts.values()})
        return bmb.Model("binned(bin, count=n) ~ 1", table, family=family)

    idata = xr.load_datatree(Path(__file__).parent / "fits_0_1_0" / f"{name}.nc")
    earlier = model_of(bb.Binned(bb.Bins(list(counts), **reading), "gamma", check_table=False))
    for model in (earlier, model_of(bb.Binned(list(counts), "gamma"))):
        mean = bb.summarize(model, idata, stats="mean")["estimate"].item()
        assert mean == pytest.approx(mean_then, rel=0.005)


@pytest.mark.filterwarnings("ignore:Leaving out")
@pytest.mark.parametrize("name", earlier_tables.NAMES)
def test_a_fit_of_0_2_keeps_its_reading_of_the_table(name):
    model = earlier_tables.model(name)
    idata = xr.load_datatree(earlier_tables.FOLDER / f"{name}.nc")
    (then,) = idata["log_likelihood"].data_vars.values()
    del idata["log_likelihood"]
    model.compute_log_likelihood(idata)
    np.testing.assert_allclose(idata["log_likelihood"][then.name], then, rtol=1e-6)
    assert np.isfinite(bb.summarize(model, idata)["estimate"]).all()
    if name == "reference":
        assert "place[a]" in bb.coefficients(model, idata)["term"].tolist()
