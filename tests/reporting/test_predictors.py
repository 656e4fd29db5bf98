"""Curves, slopes, adjusted gaps, ranks and new bins, on the kinds of column that people have."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

SCALE = ["Under 10 minutes", "10-20 minutes", "20-35 minutes", "35-60 minutes", "60+ minutes"]
GRADES = ["junior", "middle", "senior"]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"x": rng.normal(size=2000), "z": rng.normal(size=2000)})
    rows["team"] = rng.integers(6, size=2000)
    rows["remote"] = rng.integers(2, size=2000)
    rows["grade"] = pd.Categorical.from_codes(rng.integers(3, size=2000), GRADES, ordered=True)
    rows["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=2000), "D")
    position = 2.6 + 0.3 * rows["x"] + 0.8 * rows["z"] + 0.2 * rows["x"] * rows["z"]
    position += 0.1 * rows["team"] + 0.2 * rows["remote"] + 0.001 * rows["day"].dt.dayofyear
    minutes = rng.lognormal(position, 0.3)
    return rows.assign(bin=pd.cut(minutes, [0, 10, 20, 35, 60, np.inf], labels=SCALE))


def fit(formula, rows, latent="lognormal"):
    model = bmb.Model(formula, rows, family=bb.Binned(SCALE, latent))
    return model, bb.fit(model, chains=2, draws=200, random_seed=1, progressbar=False)


def days(dates):
    return (dates - pd.Timestamp("2024-01-01")) / pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def fitted(rows):
    return fit("bin ~ x * z + remote + grade + days(day) + (1|team)", rows)


def test_a_few_rows_stand_for_all(fitted, rows):
    stats = ["median", "q90", "above 30"]
    table = bb.curve(*fitted, "x", stats=stats, values=np.arange(-12, 13) / 4, data=rows, draws=100)
    table = table[table["x"].isin([-2, 0, 2])].reset_index()
    copies = pd.concat([rows.assign(x=x) for x in (-2, 0, 2)])
    slow = bb.summarize(*fitted, "x", stats, data=copies, draws=100)
    width = slow["upper"] - slow["lower"]
    for column in ("estimate", "lower", "upper"):
        assert ((table[column] - slow[column]).abs() < 0.25 * width).all()


def test_the_mix_of_the_other_predictors_is_a_sample_too(fitted, rows):
    """With the parameters known, the mean's error is that of an average over the rows."""
    model, idata = fitted
    known = idata.isel(draw=np.zeros(200, int), chain=[0], missing_dims="ignore")
    table = bb.curve(model, known, "x", stats="above 30", values=[0], ci_prob=0.68)
    each = bb.summarize(model, known, "z", "above 30", data=rows.assign(x=0), draws=1)["estimate"]
    assert (table["upper"] - table["lower"]).item() / 2 == pytest.approx(each.sem(), rel=0.2)


def test_both_sides_of_a_gap_are_resampled_alike(fitted):
    draws = np.exp(fitted[1]["posterior"]["remote"].to_numpy())
    table = bb.contrast(*fitted, "remote", reference=0, adjust=True, draws=400)
    expected = np.quantile(draws, [0.5, 0.05, 0.95])
    assert table[["estimate", "lower", "upper"]].to_numpy()[0] == pytest.approx(expected, rel=1e-4)


def test_slopes_of_numbers_dummies_and_dates(fitted):
    posterior = fitted[1]["posterior"].to_dataset().median()
    table = bb.slopes(*fitted, kind="ratio", draws=400).set_index("predictor")["estimate"]
    assert list(table.index) == ["x", "z", "remote", "day"]
    assert np.log(table["remote"]) == pytest.approx(posterior["remote"].item(), rel=1e-3)
    assert np.log(table["day"]) == pytest.approx(posterior["days(day)"].item(), rel=2e-3)


def test_slopes_that_differ_between_people_are_averaged(fitted, rows):
    table = bb.slopes(*fitted, "x", "grade", "above 30", draws=100)
    moved = [rows.assign(x=rows["x"] + step) for step in (-1e-4, 1e-4)]
    ends = [bb.statistic_draws(*fitted, "z", "above 30", data=x, draws=100) for x in moved]
    each = pd.DataFrame(((ends[1] - ends[0]) / 2e-4).to_numpy().reshape(-1, len(rows)).T)
    slow = each.groupby(rows.sort_values("z")["grade"].array).mean().median(axis=1).to_numpy()
    assert table["estimate"].to_numpy() == pytest.approx(slow, rel=0.02)


def test_dates_and_ordered_levels_keep_their_type_and_order(fitted, rows):
    before = rows.copy()
    by_day = bb.curve(*fitted, "day", draws=20)
    assert by_day["day"].is_monotonic_increasing
    assert by_day["day"].iloc[[0, -1]].tolist() == [rows["day"].min(), rows["day"].max()]
    assert by_day["n"].sum() == len(rows)
    assert bb.curve(*fitted, "day", values=["2024-06-01"], draws=20)["day"].item().month == 6
    assert bb.curve(*fitted, "grade", draws=20)["grade"].tolist() == GRADES
    pd.testing.assert_frame_equal(rows, before)


def test_rows_without_answers_have_no_observed_figures(fitted, rows):
    table = bb.curve(*fitted, "x", data=rows.drop(columns="bin").head(50), draws=20)
    assert table["observed"].isna().all()
    assert table["estimate"].notna().all()


def test_ranks_are_those_of_the_draws(fitted):
    table = bb.summarize(*fitted, "team", ["median", "above 30"], rank=True, draws=100)
    draws = bb.statistic_draws(*fitted, "team", ["median", "above 30"], draws=100).to_numpy()
    ranks = (draws[..., None] <= draws[..., None, :]).sum(axis=-1).reshape(100, 2, 6)
    expected = np.quantile(ranks, [0.5, 0.05, 0.95], axis=0, method="inverted_cdf")
    found = table[["rank", "rank_lower", "rank_upper"]].to_numpy()
    assert found.tolist() == expected.T.reshape(-1, 3).tolist()


def test_membership_has_intervals_around_its_probabilities(rows):
    model = bmb.Model("bin ~ 1", rows, family=bb.BinnedMixture(SCALE, shared_sigma=True))
    idata = bb.fit(model, chains=2, draws=20, random_seed=1, progressbar=False)
    table = bb.membership(model, idata, ci_prob=0.8).iloc[0]
    each = [
        bb.membership(model, idata.isel(chain=[c], draw=[d], missing_dims="ignore")).iloc[0, 1]
        for c in range(2)
        for d in range(20)
    ]
    assert table["component_2"] == pytest.approx(np.mean(each))
    ends = table[["component_2_lower", "component_2_upper"]].to_numpy()
    assert ends == pytest.approx(np.quantile(each, [0.1, 0.9]))


def test_another_surveys_brackets_are_converted_to_our_unit(fitted):
    table = bb.ungroup(*fitted, ["1 hour or more", "Under 1 hour", "Don't know"], of="sample")
    assert table["bin"].tolist() == ["Under 1 hour", "1 hour or more"]
    assert table["estimate"][1] == pytest.approx((fitted[0].data["bin"] == SCALE[-1]).mean())


def test_a_bin_of_exactly_zero_is_counted_once():
    labels = ["None", "Less than 1 hour", "1-2 hours", "2-4 hours", "4+ hours"]
    table = pd.DataFrame({"y": labels, "n": [40, 20, 20, 15, 5]})
    model = bmb.Model("binned(y, count=n) ~ 1", table, family=bb.Binned(labels))
    idata = bb.fit(model, chains=2, draws=100, random_seed=1, progressbar=False)
    found = bb.ungroup(model, idata, labels, of="sample")["estimate"]
    assert found.to_numpy() == pytest.approx(table["n"] / 100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: bb.curve(*fit, "bin"), "not a predictor of the model"),
        (lambda fit: bb.curve(*fit, "remot"), "Did you mean 'remote'"),
        (lambda fit: bb.curve(*fit, "x", by="x"), "leave it out of `by`"),
        (lambda fit: bb.curve(*fit, "x", values=["low"]), "finite numbers"),
        (lambda fit: bb.curve(*fit, "grade", values=["boss"]), "'boss'"),
        (lambda fit: bb.slopes(*fit, "grade"), "adjust=True"),
        (lambda fit: bb.slopes(*fit, "team"), "does not take 'team' as a number"),
        (lambda fit: bb.contrast(*fit, "bin", adjust=True), "not a predictor of the model"),
        (lambda fit: bb.contrast(*fit, "team", adjust=True, of="sample"), "cannot go with"),
        (lambda fit: bb.ungroup(*fit, 10), "from 2 to"),
        (lambda fit: bb.ungroup(*fit, ["Under $5", "$5 or more"]), "are in \\$"),
    ],
)
def test_what_has_no_answer_is_refused(fitted, call, message):
    with pytest.raises(ValueError, match=message):
        call(fitted)


def test_a_term_that_looks_at_all_rows_is_refused(rows):
    with pytest.raises(ValueError, match=r"center\(\)"):
        bb.curve(*fit("bin ~ I(x - np.mean(x))", rows.head(300)), "x", values=[1, 2])


@pytest.mark.parametrize("formula", [["bin ~ x"], ["bin ~ x", "sigma ~ z"]])
@pytest.mark.parametrize("latent", ["lognormal", "loglogistic", "normal"])
def test_capped_means_of_many_rows_are_those_of_each_row(rows, formula, latent):
    fitted = fit(bmb.Formula(*formula), rows.head(200), latent)
    options = {"stats": ["mean up to 8", "mean up to 40", "mean up to 5000"], "draws": 1}
    options |= {"data": rows.head(30)}
    together = bb.statistic_draws(*fitted, **options)
    each = bb.statistic_draws(*fitted, "x", **options).mean("x")
    assert together.to_numpy() == pytest.approx(each.to_numpy(), rel=1e-3, abs=0.02)
