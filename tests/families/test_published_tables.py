"""Tables as they are published: who is counted, and how often."""

import logging
import re

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bambi_binned as bb

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RENTS = ["Under €400", "€400 to €599", "€600 to €899", "€900 to €1,499", "€1,500 or more"]
EDGES = np.array([0, 400, 600, 900, 1500, np.inf])
COUNTS = [131, 262, 317, 213, 77]


def model_of(formula, data, labels=None, latent="lognormal", **options):
    data = pd.DataFrame(data)
    labels = list(data["bin"].unique()) if labels is None else labels
    return bmb.Model(formula, data, family=bb.Binned(labels, latent, **options))


def people(model):
    return model.family.response.answers.frequency.tolist()


def most_likely(counts, edges):
    """SciPy's lognormal mu and sigma."""

    def loss(point):
        cdf = stats.lognorm(np.exp(point[1]), scale=np.exp(point[0])).cdf(edges)
        return -np.dot(counts, np.log(np.diff(cdf))) / np.sum(counts)

    best = optimize.minimize(loss, [np.log(edges[2]), -0.5], method="BFGS").x
    return best[0], np.exp(best[1])


def fit(model):
    return bb.fit(model, random_seed=1, cores=1, progressbar=False)


def fitted_parameters(model):
    posterior = fit(model)["posterior"]
    return float(posterior["Intercept"].mean()), float(posterior["sigma"].mean())


@pytest.mark.parametrize("subtotal", [290, 291])
def test_nested_subtotals_and_the_total_are_left_out(subtotal):
    labels = ["Total:", *RENTS, "€900 or more", "€600 or more"]
    data = {"bin": labels, "n": [1000, *COUNTS, subtotal, 607]}
    with pytest.warns(UserWarning, match="Leaving out") as said:
        model = model_of("binned(bin, count=n) ~ 1", data)
    assert people(model) == [0, *COUNTS, 0, 0]
    for label in ("Total:", "€900 or more", "€600 or more"):
        assert any(repr(label) in str(each.message) for each in said)
    assert model.family.response.options.disjoint


def test_coarse_answers_stay():
    labels = [*RENTS, "€900 or more"]
    data = {"bin": labels, "n": [*COUNTS, 270]}
    assert people(model_of("binned(bin, count=n) ~ 1", data)) == data["n"]
    one_each = {"bin": np.repeat(labels, [9, 9, 9, 5, 5, 10])}
    assert sum(people(model_of("bin ~ 1", one_each))) == 47
    data = {"bin": labels, "n": [*COUNTS, 290]}
    assert people(model_of("binned(bin, count=n) ~ 1", data, check_table=False)) == data["n"]


def test_a_subtotal_stays_in_a_wave_that_has_no_parts():
    data = {
        "bin": [*RENTS, "€900 or more", *RENTS[:3], "€900 or more"],
        "n": [*COUNTS, 290, 50, 60, 70, 80],
        "wave": ["new"] * 6 + ["old"] * 4,
    }
    with pytest.warns(UserWarning, match="subtotal"):
        model = model_of("binned(bin, count=n) ~ wave", data)
    assert people(model) == [*COUNTS, 0, 50, 60, 70, 80]


def test_subtotals_in_wide_tables_and_in_bounds():
    scale = bb.Bins([*RENTS, "Under €600", "Total"])
    wide = pd.DataFrame([[*COUNTS, 393, 1000], [5, 6, 7, 8, 9, 11, 35]], columns=scale.labels)
    with pytest.warns(UserWarning, match="Leaving out"):
        model = model_of(f"{scale.counts(wide)} ~ 1", wide, scale)
    assert people(model) == [*COUNTS, 0, 0, 5, 6, 7, 8, 9, 0, 0]

    data = pd.DataFrame({"a": [*EDGES[:-1], 900], "b": [*EDGES[1:], np.inf], "n": [*COUNTS, 290]})
    with pytest.warns(UserWarning, match="'900 to inf'"):
        model = bmb.Model("interval(a, b, count=n) ~ 1", data, family=bb.Binned(None, "gamma"))
    assert people(model) == [*COUNTS, 0]


@pytest.mark.parametrize("predictors", ["sex + region", "1"])
def test_both_margins_of_a_two_way_table_are_left_out(predictors):
    counts = np.random.default_rng(1).integers(5, 90, (2, 3, 5))
    full = np.concatenate([counts, counts.sum(axis=0, keepdims=True)])
    full = np.concatenate([full, full.sum(axis=1, keepdims=True)], axis=1)
    levels = {"sex": ["F", "M", "Both"], "region": ["N", "S", "W", "All"], "bin": RENTS}
    index = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    data = pd.Series(full.ravel(), index, name="n").reset_index()
    with pytest.warns(UserWarning, match="sums of all the others"):
        model = model_of(f"binned(bin, count=n) ~ {predictors}", data)
    assert [n for n in people(model) if n] == counts.ravel().tolist()


def test_not_applicable_is_outside_the_population(caplog):
    data = {"bin": [*RENTS, "Does not apply", "Refused"], "n": [*COUNTS, 400, 30]}
    with caplog.at_level(logging.INFO, "bambi_binned"):
        assert people(model_of("binned(bin, count=n) ~ 1", data)) == [*COUNTS, 0, 30]
    assert "400 people with 'Does not apply' are outside the population" in caplog.text
    assert "30 of 1,030 respondents gave a non-answer" in caplog.text


@pytest.mark.parametrize(
    "shares",
    [np.divide(COUNTS, 10), np.divide(COUNTS, 1000), [f"{n / 10} %" for n in COUNTS]],
)
def test_shares_with_a_size_are_counts(shares):
    data = {"bin": RENTS * 2, "p": [*shares, *shares], "n": [1000] * 5 + [3000] * 5}
    data["town"] = list("aaaaabbbbb")
    for predictors in ("town", "1"):
        model = model_of(f"binned(bin, share=p, size=n) ~ {predictors}", data)
        assert people(model) == [*COUNTS, *np.multiply(COUNTS, 3)]


def test_shares_alone_are_good_to_their_printed_digits():
    shares = 100 * np.diff(stats.lognorm(0.6, scale=700).cdf(EDGES))
    coarse, fine = (
        model_of("binned(bin, share=p) ~ 1", {"bin": RENTS, "p": shares.round(digits)})
        for digits in (0, 1)
    )
    assert sum(people(fine)) == pytest.approx(100 * sum(people(coarse)), rel=0.02)
    right = most_likely(shares.round(1), EDGES)
    np.testing.assert_allclose(fitted_parameters(fine), right, atol=1e-3)


def test_a_subtotal_among_rounded_shares_is_left_out():
    data = {"bin": [*RENTS, "€900 or more", "Total"], "p": [13, 26, 32, 21, 8, 30, 100]}
    with pytest.warns(UserWarning, match="Leaving out"):
        model = model_of("binned(bin, share=p, size=500) ~ 1", data)
    assert people(model) == [65, 130, 160, 105, 40, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "values", "message"),
    [
        ("weight=p", [13.1, 26.2, 31.7, 21.3, 7.7], "share=p"),
        ("weight=p", [0.13, 0.26, 0.32, 0.21, 0.08], "share=p"),
        ("count=p", [13.1, 26.2, 31.7, 21.3, 7.7], "share=pct"),
        ("count=p", ["2.000", "170", "30", "5", "1"], "'2.000' in row 0.*thousands="),
        ("share=p", [13, 39, 71, 92, 100], "add up to 315"),
        ("share=p", COUNTS, "is not a share"),
        ("size=p", COUNTS, "behind share="),
        ("share=p, count=p", [20] * 5, "takes the place"),
        ("share=p, size=0", [20] * 5, "not a number of people"),
    ],
)
def test_unclear_tables_are_refused(arguments, values, message):
    with pytest.raises(ValueError, match=message):
        model_of(f"binned(bin, {arguments}) ~ 1", {"bin": RENTS, "p": values})


def test_population_totals_as_weights_do_not_pass_silently():
    with pytest.warns(UserWarning, match="look like a table"):
        model_of("binned(bin, weight=n) ~ 1", {"bin": RENTS, "n": COUNTS})


def test_counts_in_text_may_group_their_digits():
    data = {"bin": RENTS, "n": ["1,200", " 12 000", "7", "1,000,000", "0"]}
    assert people(model_of("binned(bin, count=n) ~ 1", data)) == [1200, 12000, 7, 1e6, 0]


def test_a_series_is_matched_by_its_index():
    data, family = pd.DataFrame({"bin": RENTS}).iloc[::-1], bb.Binned(RENTS, "lognormal")
    formula = "binned(bin, count=n) ~ 1"
    model = bmb.Model(formula, data, family=family, extra_namespace={"n": pd.Series(COUNTS)})
    assert people(model) == COUNTS[::-1]
    model = bmb.Model(formula, data[:3], family=family, extra_namespace={"n": pd.Series(COUNTS)})
    assert people(model) == COUNTS[::-1][:3]
    with pytest.raises(ValueError, match="index of the Series"):
        bmb.Model(formula, data, family=family, extra_namespace={"n": pd.Series(COUNTS, RENTS)})


@pytest.mark.parametrize("nothing", [{}, {"Nil income": 70}])
def test_a_few_losses_count_as_zero(nothing):
    cells = {"Loss": 20, **nothing, **dict(zip(RENTS, COUNTS, strict=True))}
    model = model_of("binned(bin, count=n) ~ 1", {"bin": cells.keys(), "n": cells.values()})
    idata = fit(model)
    zeros = 20 + sum(nothing.values())
    assert float(idata["posterior"]["zero"].mean()) == pytest.approx(zeros / (1000 + zeros), 0.07)
    mu = float(idata["posterior"]["Intercept"].mean())
    assert mu == pytest.approx(most_likely(COUNTS, EDGES)[0], abs=0.01)
    assert bb.ppc(model, idata, random_seed=1)["observed"].tolist() == [zeros, *COUNTS]


def test_many_losses_need_another_family():
    data = {"bin": ["Loss", *RENTS], "n": [300, *COUNTS]}
    with pytest.raises(ValueError, match=r"'Loss' holds 23%.*normal"):
        model_of("binned(bin, count=n) ~ 1", data)


@pytest.mark.parametrize("latent", ["normal", "lognormal"])
def test_a_large_number_for_an_open_end_leaves_the_priors_alone(latent):
    def priors(top):
        data = pd.DataFrame({"a": [10, 20, 30, 40, 50], "b": [20, 30, 40, 50, top]})
        model = bmb.Model(
            "interval(a, b) ~ 1", data, family=bb.BinnedMixture(latent=latent, shared_sigma=True)
        )
        return [str(term.prior) for term in model.family.spec.design.terms]

    assert priors(99999) == priors(np.inf)


def test_a_laboratory_column_agrees_with_scipy():
    rng = np.random.default_rng(2)
    values, limits = rng.lognormal(1, 0.7, 600).round(2), rng.choice([1.0, 2.5], 600)
    seen = values >= limits
    cells = np.where(seen, values.astype(str), np.char.add("< ", limits.astype(str)))
    family = bb.Binned(latent="lognormal")
    model = bmb.Model("interval(lead) ~ 1", pd.DataFrame({"lead": cells}), family=family)
    sigma, _, median = stats.lognorm.fit(
        stats.CensoredData(values[seen], left=limits[~seen]), floc=0
    )
    np.testing.assert_allclose(fitted_parameters(model), [np.log(median), sigma], atol=0.01)


@pytest.mark.parametrize("of", ["sample", "population"])
def test_statistics_of_a_count_are_those_of_the_stated_numbers(of):
    rooms = np.repeat([1, 2, 3, 4, 5, 6], [400, 900, 1700, 1100, 600, 300])
    labels = ["1 room", *(f"{number} rooms" for number in range(2, 7))]
    model = model_of("bin ~ 1", {"bin": np.array(labels)[rooms - 1]}, latent="flexible")
    idata = fit(model)
    table = bb.summarize(model, idata, stats=["mean", "median"], above=3, of=of)
    np.testing.assert_allclose(table["estimate"], [rooms.mean(), 3, (rooms > 3).mean()], atol=0.01)
    np.testing.assert_array_equal(bb.impute(model, idata, 1)["draw_1"], rooms)


def test_people_outside_the_population_enter_no_estimate():
    data = pd.DataFrame({"bin": [*RENTS, "N/A"], "n": [*COUNTS, 900], "home": [*"rrrrr", "own"]})
    data["people"] = 50.0 * data["n"]
    model = model_of("binned(bin, count=n) ~ home", data, latent="flexible")
    idata = fit(model)
    for options in ({}, {"weights": "people"}, {"weights": "people", "data": data}):
        share = bb.summarize(model, idata, stats=[], above=900, **options)["estimate"].item()
        assert share == pytest.approx(0.29, abs=0.01)
    by_home = bb.summarize(model, idata, by="home").set_index("home")["estimate"]
    assert by_home.isna().to_dict() == {"own": True, "r": False}
    assert len(bb.impute(model, idata, 1)) == sum(COUNTS)


def test_shares_without_a_size_have_no_total():
    model = model_of(
        "binned(bin, share=p) ~ 1", {"bin": RENTS, "p": [13, 26, 32, 21, 8]}, latent="flexible"
    )
    with pytest.raises(ValueError, match="size="):
        bb.summarize(model, fit(model), stats="total")


@pytest.mark.parametrize("term", ["town", "(1|town)"])
def test_zeros_that_differ_by_a_predictor_ask_for_a_formula(term):
    def table(zeros):
        counts = [100, *COUNTS, zeros, *COUNTS]
        return {"bin": ["No rent", *RENTS] * 2, "n": counts, "town": list("aaaaaabbbbbb")}

    formula = f"binned(bin, count=n) ~ {term}"
    model_of(formula, table(110))
    model_of(bmb.Formula(formula, f"zero ~ {term}"), table(300))
    with pytest.warns(UserWarning, match=re.escape(f'"zero ~ {term}"')):
        model_of(formula, table(300))


def test_shares_that_fall_short_are_remarked_on():
    data = {"bin": RENTS, "p": [9, 20, 24, 16, 5]}
    with pytest.warns(UserWarning, match="add up to 74 .* no answer"):
        model_of("binned(bin, share=p, size=500) ~ 1", data)


def test_a_share_of_less_than_half_a_person_is_kept():
    data = {"bin": RENTS, "p": [3, 27, 41, 22, 7]}
    model = model_of("binned(bin, share=p, size=14) ~ 1", data)
    table = bb.summarize(model, fit(model), stats=[], above=[400, 900], of="sample")
    np.testing.assert_allclose(table["estimate"], [0.97, 0.29], atol=1e-6)


def test_zeros_inside_a_range_are_refused():
    data = pd.DataFrame({"a": EDGES[:-1], "b": EDGES[1:], "n": COUNTS})
    model = bmb.Model("interval(a, b, count=n) ~ 1", data, family=bb.Binned(zero=True))
    with pytest.raises(ValueError, match=r"zero=True .* 0 to 400 is taken to hold no zeros"):
        fit(model)


@pytest.mark.parametrize("latent", ["lognormal", "flexible"])
def test_the_mean_of_a_brackets_losses_counts(latent):
    means = [-950, np.nan, 310, 490, 730, 1100, 2100]
    data = pd.DataFrame({"bin": ["Loss", "Nil income", *RENTS], "n": [25, 60, *COUNTS], "m": means})
    model = model_of("binned(bin, count=n) ~ 1", data, latent=latent)
    idata = fit(model)
    table = bb.summarize(model, idata, stats="mean", of="sample", bin_means="m")
    assert table["estimate"].item() == pytest.approx((data["n"] * data["m"]).sum() / 1085, 1e-3)
    with pytest.raises(ValueError, match="'Loss' is counted together with the zeros"):
        bb.summarize(model, idata, bin_means={"Loss": -950})
    with pytest.raises(ValueError, match="not within its bin"):
        bb.summarize(model, idata, bin_means=data["m"].abs())
