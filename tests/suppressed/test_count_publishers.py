"""Rounding rules, tables that leave rows out, and percentages."""

import warnings

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bambi_binned as bb
from bambi_binned.families.disclosure import Rounding

SAMPLE_RULE = {0: ("random", 10), 10: ("random", 5)}
NEVER_ZERO = {0: ("up", 3), 3: ("random", 3)}
WONDER = {"Suppressed": (1, 9)}


def fit(formula, data, latent="poisson", **options):
    model = bmb.Model(formula, pd.DataFrame(data), family=bb.Suppressed(latent, **options))
    return model, bb.fit(model, draws=400, cores=1, random_seed=1, progressbar=False)


def mean_of(fitted):
    return float(np.exp(fitted[1]["posterior"]["Intercept"]).mean())


def at_random(counts, base, rng):
    return counts - counts % base + base * (rng.random(len(counts)) < counts % base / base)


def chance_by_hand(rules, count, printed):
    method, base = rules[max(start for start in rules if start <= count)]
    down, rest = count - count % base, count % base
    up = {"random": rest / base, "nearest": rest >= base / 2, "up": rest > 0, "down": 0}[method]
    return (printed == down) * (1 - up) + (printed == down + base) * up


@pytest.mark.parametrize(
    "rules",
    [
        SAMPLE_RULE,
        NEVER_ZERO,
        {0: ("nearest", 1), 8: ("nearest", 5), 30: ("down", 10)},
        {0: ("up", 10), 4: ("down", 3), 9: ("nearest", 10)},
    ],
)
def test_rounding_agrees_with_its_definition(rules):
    rounding, values = Rounding.of(rules), np.arange(60.0)
    expected = np.array([[chance_by_hand(rules, y, p) for y in range(90)] for p in range(60)])
    np.testing.assert_allclose(rounding.chance(np.arange(90.0), values[:, None]), expected)
    lower, upper = rounding.counts_behind(values)
    for printed, chances in enumerate(expected):
        if not len(possible := np.flatnonzero(chances)):
            assert lower[printed] > upper[printed]
            continue
        assert (lower[printed], upper[printed]) == (possible[0], possible[-1])
        is_certain = (chances[possible[0] : possible[-1] + 1] == 1).all()
        assert is_certain or rounding.needs_chances(values)[printed]
    counts = np.repeat(np.arange(40.0), 2000)
    drawn = pd.crosstab(rounding.apply(counts, np.random.default_rng(0)), counts) / 2000
    np.testing.assert_allclose(drawn, expected[drawn.index.astype(int), :40], atol=0.04)


@pytest.mark.parametrize(("rules", "mean"), [(SAMPLE_RULE, 2), (SAMPLE_RULE, 9), (NEVER_ZERO, 1)])
def test_a_rule_that_changes_with_the_count_recovers_the_mean(rules, mean):
    rng = np.random.default_rng(0)
    true = rng.poisson(mean, 3000)
    printed = np.where(true < 10, at_random(true, 10, rng), at_random(true, 5, rng))
    if rules is NEVER_ZERO:
        printed = np.where((true > 0) & (true < 3), 3, at_random(true, 3, rng))
    fitted = fit("n ~ 1", {"n": printed}, rounding=rules)
    assert mean_of(fitted) == pytest.approx(mean, rel=0.07)
    assert bb.ppc(*fitted, random_seed=1, draws=200).attrs["p_value"] > 0.01


@pytest.fixture(scope="module")
def deaths():
    return np.random.default_rng(0).poisson(7, 3000)


def test_a_table_of_the_counts_above_a_limit(deaths):
    fitted = fit("suppressed(n, seen_above=9) ~ 1", {"n": deaths[deaths > 9]})
    assert mean_of(fitted) == pytest.approx(7, abs=0.4)
    assert bb.ppc(*fitted, random_seed=1, draws=200).attrs["p_value"] > 0.01
    response = fitted[0].family.response
    pattern = np.zeros(len(response.answers), int)
    assert response.simulate(np.random.default_rng(0), np.log([[7.0]]), pattern).lower.min() == 10


def test_a_table_that_lost_its_marked_rows_is_fitted_as_such(deaths):
    with pytest.warns(UserWarning, match=r"only counts above 9.*seen_above=9"):
        fitted = fit("n ~ 1", {"n": deaths[deaths > 9]}, markers=WONDER)
    assert mean_of(fitted) == pytest.approx(7, abs=0.4)
    with pytest.raises(ValueError, match="remove the zeros"):
        fit("n ~ 1", {"n": deaths[(deaths > 9) | (deaths == 0)]}, markers=WONDER)


def test_unused_markers_in_a_table_of_large_counts_only_warn():
    with pytest.warns(UserWarning, match="fitted as a whole table"):
        model = bmb.Model(
            "n ~ 1", pd.DataFrame({"n": [11, 90]}), family=bb.Suppressed(markers=WONDER)
        )
    assert np.isinf(model.family.response.answers.seen_above).all()


@pytest.fixture(scope="module")
def shares():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"g": np.repeat(list("abc"), 100), "all": rng.integers(0, 70, 300)})
    data["true"] = rng.binomial(data["all"], data.g.map({"a": 0.1, "b": 0.5, "c": 0.95}))
    return data.assign(n=data.true.astype(str).mask(data.true < 6, "<6"))


@pytest.mark.parametrize("latent", ["binomial", "betabinomial"])
@pytest.mark.parametrize("rounding", [None, 5, ("random", 3)])
def test_percentages_are_recovered_and_checked(shares, latent, rounding):
    printed = Rounding.of(rounding).apply(shares.true.to_numpy(), np.random.default_rng(0))
    data = shares.assign(n=np.where(shares.true < 6, "<6", printed.astype(int).astype(str)))
    model, idata = fit("suppressed(n, trials=all) ~ 0 + g", data, latent, rounding=rounding)
    found = special.expit(idata["posterior"]["g"]).mean(("chain", "draw"))
    np.testing.assert_allclose(found, [0.1, 0.5, 0.95], atol=0.05)
    check = bb.ppc(model, idata, random_seed=1, draws=100)
    assert check.attrs["p_value"] > 0.01
    assert check.expected.sum() == pytest.approx(len(data))


def test_predictions_keep_within_the_trials_of_their_own_rows(shares):
    model, idata = fit("suppressed(n, trials=all) ~ g", shares, "binomial")
    new = pd.DataFrame({"g": ["c", "c"], "all": ["2", "1,000"]})
    predicted = model.predict(idata, kind="response", data=new, inplace=False, random_seed=1)
    counts = next(iter(predicted["posterior_predictive"].values()))
    np.testing.assert_allclose(counts.mean(("chain", "draw")), [1.9, 950], rtol=0.03)
    scored = model.compute_log_likelihood(idata, data=new.assign(n=["<6", 940]), inplace=False)
    chance = predicted["posterior"]["mu"][..., 1]
    found = next(iter(scored["log_likelihood"].values()))[..., -1]
    np.testing.assert_allclose(found, stats.binom.logpmf(940, 1000, chance))


def test_a_poisson_for_percentages_is_questioned(shares):
    data = shares[shares["all"] > 0]
    with pytest.warns(UserWarning, match="binomial"):
        bmb.Model("n ~ g + offset(log(all))", data, family=bb.Suppressed())
    with warnings.catch_warnings(action="error", category=UserWarning):
        bmb.Model("n ~ g + offset(log(100 * all))", data, family=bb.Suppressed())


@pytest.mark.parametrize(
    ("response", "latent", "message"),
    [
        ("n", "binomial", "needs each row's denominator"),
        ("suppressed(n, trials=all)", "poisson", "trials= needs"),
        ("suppressed(n, trials=few)", "binomial", "12 in row 1 is more than its trials in 'few'"),
        ("suppressed(n, trials=hidden)", "binomial", "'<5' in row 0 is not a number of trials"),
        ("suppressed(n, seen_above=10)", "poisson", "10 in row 0 lies outside .* seen_above=9"),
        ("suppressed(n, total=22, seen_above=9)", "poisson", "needs every cell"),
        ("interval(n, n, share=few)", "poisson", "share= is for bb.Binned"),
    ],
)
def test_mistakes_are_named(response, latent, message):
    data = pd.DataFrame({"n": [10, 12], "all": 20, "few": 11, "hidden": ["<5", "20"]})
    with pytest.raises(ValueError, match=message):
        bmb.Model(f"{response} ~ 1", data, family=bb.Suppressed(latent))


@pytest.mark.parametrize("is_right", [True, False])
def test_the_predictive_check_tests_the_totals(is_right):
    """Only the totals tell that the hidden cells of some rows are all low, and of others high."""
    rng = np.random.default_rng(3)
    row = np.repeat(np.arange(60), 5)
    true = rng.poisson(4, 300)
    if not is_right:
        true[true < 6] = np.sort(true[true < 6])
    data = {"n": np.where(true < 6, "<6", true.astype(str)), "row": row}
    data["total"] = np.bincount(row, true)[row]
    check = bb.ppc(*fit("suppressed(n, total=total, within=row) ~ 1", data), random_seed=1)
    assert check.attrs["p_value"] > 0.05 if is_right else check.attrs["tests"]["totals"] < 1e-4
