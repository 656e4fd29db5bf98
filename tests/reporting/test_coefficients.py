"""The regression table, against the simulated values behind the answers."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

CUTS = np.array([0, 8, 14, 20, 30, 45, 80, np.inf])


def people(noise, size=4000, teams=80):
    rng = np.random.default_rng(3)
    rows = pd.DataFrame({"x": rng.integers(-2, 3, size), "team": rng.integers(teams, size=size)})
    rows["site"] = rng.choice(["a", "b"], size)
    effects = rng.normal(size=teams)
    rows["common"] = 3 + 0.2 * rows["x"] + 0.3 * (rows["site"] == "b")
    rows["effect"] = (0.3 * (effects - effects.mean()) / effects.std())[rows["team"]]
    rows["residual"] = noise(rng, rows)
    position = rows["common"] + rows["effect"] + rows["residual"]
    place = np.searchsorted(CUTS, np.exp(position))
    return rows.assign(lo=CUTS[place - 1], hi=CUTS[place])


def fit(formula, rows, family):
    model = bmb.Model(formula, rows, family=family)
    return model, bb.fit(model, chains=2, draws=300, random_seed=1, progressbar=False)


def estimates(*fitted, **options):
    return bb.coefficients(*fitted, **options).set_index(["statistic", "term"])["estimate"]


@pytest.mark.parametrize(
    ("latent", "spread", "noise"),
    [
        ("lognormal", [], lambda rng, rows: rng.normal(0, 0.5, len(rows))),
        ("flexible", [], lambda rng, rows: rng.normal(0, 0.5, len(rows))),
        ("weibull", [], lambda rng, rows: -rng.gumbel(0, 0.4, len(rows))),
        ("lognormal", ["sigma ~ x"], lambda rng, rows: rng.normal(0, 0.5 * 1.3 ** rows["x"])),
    ],
)
def test_ratios_and_shares_of_variance_are_those_of_the_hidden_values(latent, spread, noise):
    rows = people(noise)
    formula = bmb.Formula("interval(lo, hi) ~ x + site + (1|team)", *spread)
    found = estimates(*fit(formula, rows, bb.Binned(latent=latent)))
    assert found["ratio", "x"] == pytest.approx(np.exp(0.2), rel=0.02)
    assert found["ratio", "site[b]"] == pytest.approx(np.exp(0.3), rel=0.04)
    assert found["baseline", "Intercept"] == pytest.approx(np.exp(3), rel=0.05)
    assert found["sd", "1|team"] == pytest.approx(0.3, rel=0.1)
    variances = rows[["common", "effect", "residual"]].var().to_numpy()
    shares = variances / variances.sum()
    assert list(found["share of variance"].index) == ["predictors", "team", "residual"]
    assert found["share of variance"].to_numpy() == pytest.approx(shares, abs=0.025)
    assert found["variance explained", "all"] == pytest.approx(1 - shares[2], abs=0.025)


def test_a_linear_axis_has_differences_and_levels_without_an_intercept_are_baselines():
    rows = people(lambda rng, rows: rng.normal(0, 0.5, len(rows)), size=500)
    rows[["lo", "hi"]] = np.log(rows[["lo", "hi"]].replace(0, np.nan)).fillna(-np.inf)
    model, idata = fit("interval(lo, hi) ~ 0 + site + x", rows, bb.Binned(latent="normal"))
    posterior = idata["posterior"].to_dataset().median(["chain", "draw"])
    found = estimates(model, idata)
    assert found["difference", "x"] == pytest.approx(posterior["x"].item())
    assert found["baseline"].to_numpy() == pytest.approx(posterior["site"].to_numpy())
    assert found["value", "sigma"] == pytest.approx(posterior["sigma"].item())
    assert estimates(model, idata, ratios=False)["coefficient", "x"] == found["difference", "x"]


def test_counts_have_rate_ratios_and_the_exposure_explains_nothing():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"x": rng.normal(size=600), "county": np.arange(600) % 100})
    rows["people"] = rng.lognormal(8, 1.5, 600)
    effect = rng.normal(0, 0.3, 100)
    rate = 0.01 * np.exp(0.3 * rows["x"] + (0.3 * effect / effect.std())[rows["county"]])
    rows["n"] = rng.poisson(rows["people"] * rate)
    formula = "suppressed(n) ~ x + (1|county) + offset(np.log(people))"
    found = estimates(*fit(formula, rows, bb.Suppressed("poisson")))
    assert found["ratio", "x"] == pytest.approx(np.exp(0.3), rel=0.02)
    assert found["share of variance"].to_numpy() == pytest.approx([0.5, 0.5], abs=0.06)


def test_effects_under_a_learned_shape_are_those_of_a_regression_on_the_logs():
    # One site is skewed, so that its mean log and its median move by different amounts.
    rows = people(
        lambda rng, rows: rng.gumbel(0, 0.4, len(rows)) * np.where(rows.site == "b", 1, -1)
    )
    rows["x"] += np.random.default_rng(0).uniform(-1e-3, 1e-3, len(rows))
    logs = rows["common"] + rows["effect"] + rows["residual"]
    x = np.column_stack([np.ones(len(rows)), rows["x"], rows["site"] == "b"])
    expected = np.exp(np.linalg.lstsq(x, logs)[0][1:])
    table = bb.coefficients(*fit("interval(lo, hi) ~ x + site", rows, bb.Binned()))
    assert list(table["term"][:4]) == ["Intercept", "x", "site[b]", "sigma"]
    effects = table.query("statistic == 'ratio'")
    assert set(effects["quantity"]) == {"geometric mean"}
    assert (effects["lower"] < expected).all()
    assert (expected < effects["upper"]).all()
    assert effects["estimate"].to_numpy() == pytest.approx(expected, rel=0.03)


def test_a_percentage_has_the_differences_of_its_means():
    scale = ["0-20%", "20-40%", "40-60%", "60-80%", "80-100%"]
    counts = [400, 250, 150, 100, 100]
    rows = pd.DataFrame(
        {"bin": scale * 2, "g": np.repeat(["a", "b"], 5), "n": counts + counts[::-1]}
    )
    fitted = fit("binned(bin, count=n) ~ g", rows, bb.Binned(scale))
    found = estimates(*fitted)
    means, medians = (bb.summarize(*fitted, "g", x)["estimate"] for x in ("mean", "median"))
    assert found["baseline", "Intercept"] == pytest.approx(medians[0], abs=1)
    assert found["difference", "g[b]"] == pytest.approx(means[1] - means[0], abs=1)


def test_a_point_mass_has_odds_ratios():
    scale = ["None", "Under 10", "10-20", "20-40", "40 or more"]
    rows = pd.DataFrame({"bin": scale * 2, "g": np.repeat(["a", "b"], 5)})
    rows["n"] = [200, 200, 200, 300, 100, 600, 100, 100, 150, 50]
    found = estimates(*fit("binned(bin, count=n) ~ g", rows, bb.Binned(scale)))
    assert found["odds ratio", "zero_g[b]"] == pytest.approx(6, rel=0.05)
    assert found["ratio", "g[b]"] == pytest.approx(1, abs=0.03)
