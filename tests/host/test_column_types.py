"""The same numbers give the same model, whatever holds them and whatever else is in scope."""

from decimal import Decimal

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

from .surveys import SCALE, survey

DATA = survey().assign(hours=np.arange(300) % 9 + 1, remote=np.arange(300) % 3 == 0)
FORMULA = "bin ~ x + remote + offset(log(hours)) + (1|team)"


def model_of(data, formula=FORMULA, **options):
    return bmb.Model(formula, data, family=bb.Binned(SCALE, "lognormal"), **options)


@pytest.fixture(scope="module")
def fitted():
    model = model_of(DATA)
    return model, bb.fit(model, draws=50, chains=2, cores=1, random_seed=1, progressbar=False)


def retyped(kind):
    if kind == "object":
        return DATA.astype({"x": object, "hours": object})
    if kind == "decimal":
        return DATA.assign(x=[Decimal(repr(x)) for x in DATA["x"]])
    if kind == "pyarrow":
        pytest.importorskip("pyarrow")
    return DATA.convert_dtypes(dtype_backend=kind)


@pytest.mark.parametrize("kind", ["numpy_nullable", "pyarrow", "object", "decimal"])
def test_any_type_of_number_serves_in_the_model_and_in_new_rows(fitted, kind):
    model, idata = fitted
    data = retyped(kind)
    expected = model.predict(idata, data=DATA, inplace=False)["posterior"]["mu"]
    got = model_of(data).predict(idata, data=data, inplace=False)["posterior"]["mu"]
    np.testing.assert_allclose(got, expected)
    pd.testing.assert_frame_equal(data, retyped(kind))


def test_numbers_are_categories_on_request():
    model = model_of(retyped("object"), "bin ~ hours", categorical="hours")
    assert len(model.parameters["mu"].terms["hours"].levels) == 8


@pytest.mark.parametrize("column", ["team", "x"])
@pytest.mark.parametrize("call", ["predict", "compute_log_likelihood"])
def test_a_missing_value_in_new_rows_is_refused(fitted, call, column):
    model, idata = fitted
    rows = DATA[:4].assign(**{column: DATA[column][:4].mask([False, True, False, False])})
    with pytest.raises(ValueError, match=f"{column!r} of `data` is missing in 1"):
        getattr(model, call)(idata, data=rows)
    assert "mu" not in idata["posterior"]


def test_the_users_variables_do_not_hide_the_response_functions():
    labels = ["Under 2", "2-6", "6+"]
    counts = pd.DataFrame([[7, 12, 5]], columns=labels)
    binned = bb.Bins(labels).melt(counts).assign(low=[0, 2, 6], high=[2, 6, np.inf])
    interval = (0.05, 0.95)  # noqa: F841
    for response, data, scale in [
        (bb.Bins(labels).counts(counts), counts, labels),
        ("binned(bin, count)", binned, labels),
        ("interval(low, high, count)", binned, None),
    ]:
        model = bmb.Model(f"{response} ~ 1", data, family=bb.Binned(scale, "gamma"))
        assert model.family.response.answers.frequency.tolist() == [7, 12, 5]
