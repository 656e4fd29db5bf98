"""Real cells' own rates, ratios to everyone's rates, and the probability that a rate is high."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bambi_binned as bb

from ..estimates.reference import fit_at

TABLE = pd.DataFrame(
    {
        "area": np.repeat(["east", "west"], 4),
        "age": ["young", "young", "old", "old"] * 2,
        "year": [0, 1] * 4,
        "people": [900, 700, 100, 300, 200, 300, 800, 500],
        "k": [3, 29, 4, 17, 6, 0, 170, 55],
    }
).assign(n=lambda own: own.k.astype(str).mask(own.k == 3, "1-5"))
COUNTS = "n ~ area + offset(log(people))"
SHARES = "suppressed(n, trials=people) ~ area"


def known(formula=COUNTS, **dispersion):
    family = bb.Suppressed("betabinomial" if "kappa" in dispersion else "negativebinomial")
    model = bmb.Model(formula, TABLE, family=family)
    return model, fit_at(model, 4000, Intercept=np.log(0.02), area=np.log(3), **dispersion)


def test_a_cells_rate_is_drawn_given_its_count():
    mean = (0.02 * 3.0 ** (TABLE.area == "west") * TABLE.people).to_numpy()
    chance = stats.nbinom.pmf(np.arange(1, 6), 2, 2 / (2 + mean[0]))
    counts = np.append(np.arange(1, 6) @ chance / chance.sum(), TABLE.k[1:])
    own = pd.Series((2 + counts) / (1 + 2 / mean))
    draws = bb.statistic_draws(*known(alpha=2.0), by="area")
    expected = own.groupby(TABLE.area).sum() / TABLE.groupby("area").people.sum()
    np.testing.assert_allclose(draws.mean(("chain", "draw"))[0], expected, rtol=0.01)
    sd = np.sqrt((own**2 / (2 + counts))[4:].sum()) / TABLE.people[4:].sum()
    assert float(draws.sel(area="west").std()) == pytest.approx(sd, rel=0.05)


def test_a_cells_chance_is_drawn_given_its_count():
    chance = special.expit(np.log(0.06))
    west = TABLE[4:]
    own = stats.beta(10 * chance + west.k, 10 * (1 - chance) + west.people - west.k).mean()
    draws = bb.statistic_draws(*known(SHARES, kappa=10.0), by="area").sel(area="west")
    assert float(draws.mean()) == pytest.approx(np.average(own, weights=west.people), rel=0.01)


@pytest.mark.parametrize(("formula", "dispersion"), [(COUNTS, "alpha"), (SHARES, "kappa")])
def test_own_rates_add_up_and_reach_the_same_rows_however_they_are_asked_for(formula, dispersion):
    fit = known(formula, **{dispersion: 2.0})
    parts = bb.statistic_draws(*fit, by="area", draws=400)
    share = TABLE.groupby("area").people.sum() / TABLE.people.sum()
    np.testing.assert_allclose(parts.values @ share.values, bb.statistic_draws(*fit, draws=400))
    plain = bb.summarize(*fit, "area").estimate
    for options in {"data": TABLE[::-1].drop(columns=["k", "n"])}, {"adjust": True}:
        np.testing.assert_allclose(bb.summarize(*fit, "area", **options).estimate, plain, rtol=0.03)


def test_a_new_cell_has_the_formulas_rate():
    new = TABLE[4:].assign(year=7)
    assert bb.summarize(*known(alpha=2.0), data=new).estimate[0] == pytest.approx(0.06)


def by_hand(counts):
    table = TABLE.assign(k=counts)
    rates = table.groupby("age").k.transform("sum") / table.groupby("age").people.transform("sum")
    return table.groupby("area").k.sum() / (rates * table.people).groupby(table.area).sum()


def test_the_smr_is_the_count_over_that_expected_at_everyones_rates():
    model = bmb.Model("k ~ area + age + offset(log(people))", TABLE, bb.Suppressed("poisson"))
    fit = model, fit_at(model, 100, Intercept=np.log(0.02), area=np.log(3), age=np.log(0.2))
    means = 0.02 * 3.0 ** (TABLE.area == "west") * 0.2 ** (TABLE.age == "young") * TABLE.people
    for of, counts in ("population", means), ("sample", TABLE.k):
        found = bb.summarize(*fit, "area", "smr", standardize=["age"], of=of)
        np.testing.assert_allclose(found.estimate, by_hand(counts))
    ratio = bb.contrast(*fit, "area", "smr", standardize="age").estimate.item()
    assert ratio == pytest.approx(by_hand(means)["east"] / by_hand(means)["west"])


def test_everyones_smr_is_one_in_every_draw():
    model = bmb.Model(
        "n ~ area + age + offset(log(people))", TABLE, bb.Suppressed("negativebinomial")
    )
    fit = model, fit_at(model, 100, Intercept=-4.0, area=1.0, age=-1.0, alpha=2.0)
    np.testing.assert_allclose(bb.statistic_draws(*fit, stats="smr", standardize=["age"]), 1)


def test_a_threshold_beside_a_rate_is_the_probability_that_the_rate_passes_it():
    fit = known(alpha=2.0)
    rates = bb.statistic_draws(*fit, "year", per=1000)[:, :, 0]
    overall = bb.statistic_draws(*fit, per=1000)[:, :, 0]
    table = bb.summarize(*fit, "year", per=1000, above=[90, "overall"], below=55)
    found = table.pivot(index="year", columns="statistic", values="estimate")
    events = {"above 90": rates > 90, "below 55": rates < 55, "above overall": rates > overall}
    for name, event in events.items():
        np.testing.assert_allclose(found[name], event.mean(("chain", "draw")), atol=0.01)
    assert 0.1 < found["above 90"][0] < 0.9
    ratios = bb.statistic_draws(*fit, "year", "smr", above=1.25)
    assert ratios[:, :, 1].equals((ratios[:, :, 0] > 1.25).assign_coords(statistic="above 1.25"))


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (bb.summarize, {"above": 50}, "rate or the count in one cell"),
        (bb.summarize, {"stats": ["rate", "smr"], "above": 1, "per": 10}, 'or about "smr"'),
        (bb.summarize, {"standardize": ["age"]}, 'is for stats="smr"'),
        (bb.summarize, {"stats": "smr", "standardize": {"age": {}}}, "needs no weights"),
        (bb.summarize, {"stats": "smr", "standardize": ["ages"]}, "ages"),
        (bb.summarize, {"stats": "smr", "adjust": True}, "as they are"),
        (bb.contrast, {"above": 50, "per": 1000}, "is a probability"),
    ],
)
def test_what_is_ambiguous_is_refused(call, options, message):
    with pytest.raises(ValueError, match=message):
        call(*known(alpha=2.0), "area", draws=10, **options)
