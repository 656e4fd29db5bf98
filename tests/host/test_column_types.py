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


@pytest.mark.parametrize(
    "rates",
    [np.float32([92.3, 85.7, 56.7]), 100 * np.array([0.923, 0.857, 0.567])],
    ids=["single precision", "from proportions"],
)
def test_percentages_keep_their_printed_digits(rates):
    data = pd.DataFrame({"rate": rates, "n": [130, 70, 30]})
    model = bmb.Model("suppressed(rate, trials=n, percent=True) ~ 1", data, family=bb.Suppressed())
    assert model.family.response.observed.tolist() == [[120, 120], [60, 60], [17, 17]]


def test_shares_in_single_precision_keep_their_printed_digits():
    labels = ["Under 10", "10-20", "20-40", "40 or more", "Under 20"]
    data = pd.DataFrame({"bin": labels, "share": np.float32([12.3, 30.1, 40.4, 17.2, 42.5])})
    with pytest.warns(UserWarning, match="Leaving out 'Under 20'"):
        model = bmb.Model("binned(bin, share=share) ~ 1", data, family=bb.Binned(labels))
    assert model.family.response.answers.frequency.tolist() == [123e3, 301e3, 404e3, 172e3, 0]


def test_answers_in_single_precision_match_their_labels():
    bins = bb.Bins(["<=0.06", "0.12", "0.25", ">0.25"])
    assert bins.code(pd.Series([0.25, 0.12], dtype="float32")).tolist() == [2, 1]


def test_a_size_may_have_separators_as_a_count_may():
    data = pd.DataFrame({"bin": SCALE, "share": [10, 20, 40, 20, 10], "n": "1,200"})
    model = model_of(data, "binned(bin, share=share, size=n) ~ 1")
    assert model.family.response.answers.frequency.tolist() == [120, 240, 480, 240, 120]


@pytest.mark.parametrize("options", ["total=all, within=area", "all, area", "all, within=C(area)"])
def test_totals_may_be_given_by_position_and_their_groups_as_categories(options):
    cells = {"n": ["<10", "40", "<10", "25"], "all": [45, 45, np.nan, np.nan], "area": [1, 1, 2, 2]}
    model = bmb.Model(f"suppressed(n, {options}) ~ 1", pd.DataFrame(cells), family=bb.Suppressed())
    assert model.family.response.answers.upper.tolist() == [5, 40, 9, 25]
