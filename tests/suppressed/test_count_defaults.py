"""The default that learns the dispersion, percentages as they are printed, and rows of totals."""

from fractions import Fraction

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

TABLE = pd.DataFrame(
    {"a": list("xxxyyy"), "b": list("pqrpqr"), "year": [1, 2, 3] * 2, "all": 50}
).assign(n=["<5", "7", "12", "0", "30", "9"])


def fit(formula, data, family=None):
    model = bmb.Model(formula, data, family=family or bb.Suppressed())
    return model, bb.fit(model, draws=300, chains=2, cores=1, random_seed=1, progressbar=False)


def bounds(cells, trials, flag=", percent=True", **family):
    data = pd.DataFrame({"rate": cells, "all": trials})
    formula = f"suppressed(rate, trials=all{flag}) ~ 1"
    return bmb.Model(formula, data, family=bb.Suppressed(**family)).family.response.observed


@pytest.mark.parametrize(
    ("terms", "has_room"),
    [
        ("1", True),
        ("a + b", True),
        ("a * year", True),
        ("(1|a) + (1|b)", True),
        ("(year|a)", True),
        ("a * b", False),
        ("a * C(year)", False),
        ("a + (1|a:year)", False),
        ("(b|a)", False),
    ],
)
def test_the_default_learns_the_dispersion_where_the_formula_leaves_room(terms, has_room):
    family = bb.Suppressed()
    for response, dispersion in ("n", "alpha"), ("suppressed(n, trials=all)", "kappa"):
        model = bmb.Model(f"{response} ~ {terms}", TABLE, family=family)
        assert list(model.parameters) == ["mu", dispersion][: 1 + has_room]


def test_a_named_family_and_a_formula_for_the_dispersion_are_kept():
    assert list(bmb.Model("n ~ a", TABLE, family=bb.Suppressed("poisson")).parameters) == ["mu"]
    formula = bmb.Formula("n ~ a * b", "alpha ~ a")
    assert "alpha" in bmb.Model(formula, TABLE, family=bb.Suppressed()).parameters


def test_the_default_holds_the_hidden_cells_of_an_overdispersed_table():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(2.5, 1.2, 400))
    hidden = (counts > 0) & (counts < 10)
    data = pd.DataFrame({"n": np.where(hidden, "<10", counts.astype(str))})
    drawn = bb.impute(*fit("n ~ 1", data), draws=300, random_seed=1).to_numpy()[hidden]
    lower, upper = np.quantile(drawn, [0.05, 0.95], axis=1, method="inverted_cdf")
    assert np.mean((lower <= counts[hidden]) & (counts[hidden] <= upper)) > 0.85


def test_the_default_learns_that_clustered_events_overdisperse_small_places_most():
    rng = np.random.default_rng(0)
    people = rng.lognormal(8, 1.3, 600).round()
    counts = rng.negative_binomial(people / 1000, 1 / 3)
    data = pd.DataFrame({"n": counts, "people": people})
    model, idata = fit("n ~ offset(log(people))", data)
    new = model.predict(idata, kind="response", data=data[:1].assign(people=1000), inplace=False)
    assert float(new["posterior_predictive"]["n"].var()) == pytest.approx(6, rel=0.35)
    assert "alpha" in set(bb.coefficients(model, idata).term)
    assert np.isfinite(bb.loo(model, idata).elpd)


@pytest.mark.parametrize(
    ("cell", "least", "most"),
    [
        ("92", "91.5", "92.5"),
        ("92.3 %", "92.25", "92.35"),
        ("92,3%", "92.25", "92.35"),
        ("85-89", "84.5", "89.5"),
        ("85% \N{EN DASH} 89%", "84.5", "89.5"),
        ("GE95", "94.5", "100"),
        ("ge 95", "94.5", "100"),
        ("≥90%", "89.5", "100"),
        ("90%+", "89.5", "100"),
        (">95 percent", "95", "100"),
        ("LE5", "0", "5.5"),
        ("LT50", "0", "50"),
        ("0", "0", "0.5"),
        ("100", "99.5", "100"),
        ("PS", "0", "20.5"),
    ],
)
def test_a_percentage_stands_for_the_counts_that_round_to_it(cell, least, most):
    trials = [1000, 1237, 4001]
    found = bounds([cell] * 3, trials, markers={"PS": (0, 20)})
    for n, own in zip(trials, found, strict=True):
        fits = [
            k for k in range(n + 1) if Fraction(least) <= Fraction(100 * k, n) <= Fraction(most)
        ]
        assert list(own) == [fits[0], fits[-1]]


def test_numbers_share_their_decimals_and_a_sign_needs_no_flag():
    assert bounds([92.0, 88.4], 2000).tolist() == [[1839, 1841], [1767, 1769]]
    assert bounds([100 / 3, 50.0], [3000, 10]).tolist() == [[1000, 1000], [5, 5]]
    assert bounds(["85-89%", "92"], 100, flag="").tolist() == [[85, 89], [92, 92]]


@pytest.mark.parametrize(
    ("cells", "flag", "family", "message"),
    [
        (["104"], ", percent=True", {}, "not a percentage from 0 to 100"),
        (["-1"], ", percent=True", {}, "not a percentage from 0 to 100"),
        (["PS"], ", percent=True", {}, "markers="),
        ([0.92], ", percent=True", {}, "multiply proportions by 100"),
        (["92%"], ", percent=False", {}, "Leave out percent=False"),
        (["92"], ", percent='yes'", {}, "True or False"),
        (["90%"], "", {"rounding": 5}, "cannot be used with percentages"),
        ([92.5], "", {}, "percent=True"),
    ],
)
def test_what_is_no_percentage_is_refused(cells, flag, family, message):
    with pytest.raises(ValueError, match=message):
        bounds(cells, 150, flag, **family)


def test_percentages_need_their_denominators():
    with pytest.raises(ValueError, match="need their denominators"):
        bmb.Model("n ~ 1", pd.DataFrame({"n": ["5%", "9%"]}), family=bb.Suppressed())


def test_percentages_that_are_read_as_counts_get_a_warning():
    with pytest.warns(UserWarning, match="percent=True"):
        bounds(["90-94", "85-89", "92", "80-84", "88"] * 2, [180, 150, 420, 110, 350] * 2, "")


def test_ranges_of_percent_give_the_rate_of_the_counts_behind_them():
    rng = np.random.default_rng(2)
    pupils = rng.integers(20, 300, 150)
    passed = rng.binomial(pupils, rng.beta(22, 3, 150))
    low = (np.round(100 * passed / pupils) // 5 * 5).astype(int)
    cells = [f"{x}-{x + 4}" if x < 95 else "GE95" for x in low]
    data = pd.DataFrame({"rate": cells, "pupils": pupils})
    fitted = fit("suppressed(rate, trials=pupils, percent=True) ~ 1", data)
    rate = bb.summarize(*fitted, per=100).estimate[0]
    assert rate == pytest.approx(100 * passed.sum() / pupils.sum(), abs=0.7)
    assert bb.ppc(*fitted, random_seed=1)["observed"].sum() == pytest.approx(150)


@pytest.mark.parametrize("marker", ["Suppressed", "<10", "*"])
@pytest.mark.parametrize("formula", ["n ~ offset(log(all))", "suppressed(n, trials=all) ~ 1"])
def test_a_hidden_population_is_named_as_that(formula, marker):
    data = TABLE.assign(all=["50", marker, marker, "70", marker, "60"])
    with pytest.raises(ValueError, match="hide it"):
        bmb.Model(formula, data, family=bb.Suppressed())


def places(size=40):
    rng = np.random.default_rng(3)
    people = rng.lognormal(8, 1, size).round()
    counts = rng.poisson(people / 300)
    data = pd.DataFrame({"place": [f"p{i}" for i in range(size)], "people": people, "k": counts})
    return data.assign(state=np.where(np.arange(size) % 2, "East", "West"))


def published(*parts):
    data = pd.concat(parts, ignore_index=True)
    return data.assign(n=data.k.astype(str).mask(data.k.between(1, 9), "<10")).drop(columns="k")


@pytest.mark.parametrize(
    ("formula", "label"),
    [
        ("n ~ 1", "TOTAL"),
        ("n ~ offset(log(people))", "Ohio"),
        ("n ~ offset(log(people / 1000))", "Ohio"),
        ("suppressed(n, trials=people) ~ (1|place)", "All places"),
    ],
)
def test_a_row_of_totals_is_not_counted_and_tells_what_the_hidden_cells_add_up_to(formula, label):
    data = places().drop(columns="state")
    total = pd.DataFrame({"place": [label], "people": data.people.sum(), "k": data.k.sum()})
    with pytest.warns(UserWarning, match=f"Leaving out '{label}'"):
        fitted = fit(formula, published(total, data))
    found = bb.summarize(*fitted, stats="total")
    assert found[["estimate", "lower", "upper"]].to_numpy().tolist() == [[data.k.sum()] * 3]


def test_each_subtotal_ties_its_own_parts():
    data = places()
    states = data.groupby("state", as_index=False)[["people", "k"]].sum().assign(place="Total")
    with pytest.warns(UserWarning, match="Leaving out"):
        fitted = fit("n ~ state + offset(log(people))", published(data, states))
    found = bb.summarize(*fitted, by="state", stats="total")
    assert found.lower.tolist() == found.upper.tolist() == states.k.tolist()


def test_a_total_with_a_part_missing_is_left_out_and_ties_nothing():
    data = places().drop(columns="state").sort_values("k")
    total = pd.DataFrame({"place": ["Total"], "people": data.people.sum(), "k": data.k.sum()})
    with pytest.warns(UserWarning, match="Leaving out"):
        fitted = fit("n ~ offset(log(people))", published(data.drop(data.index[5]), total))
    found = bb.summarize(*fitted, stats="total")
    assert found.lower[0] < found.upper[0] < 1.1 * data.k.sum()


def test_check_table_false_counts_every_row():
    data = pd.DataFrame({"place": [*"abc", "Total"], "n": [20, 30, 50, 100]})
    fitted = fit("n ~ 1", data, bb.Suppressed(check_table=False))
    assert bb.summarize(*fitted, stats="total").estimate[0] == 200
