"""The default priors of a table, and the scale that its coefficients share."""

import re

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bambi_binned as bb


@pytest.fixture(scope="module")
def table():
    cells = pd.MultiIndex.from_product([list("abc"), range(2010, 2020)], names=["place", "year"])
    data = cells.to_frame(index=False).assign(people=1e5)
    return data.assign(n=np.random.default_rng(0).poisson(20, len(data)))


def priors(formula, data, **options):
    model = bmb.Model(formula, data, family=bb.Suppressed("poisson"), **options)
    return {name: term.prior for name, term in model.parameters["mu"].terms.items()}


def test_priors_follow_a_change_of_unit(table):
    formula = "n ~ place + year + (year|place) + offset(log(people))"
    first = priors(formula, table)
    second = priors(formula, table.assign(year=12 * table.year, people=table.people / 1000))
    assert "factor" not in first["place"].args
    assert first["year"].args["factor"] == pytest.approx(1 / np.std(table.year))
    assert second["year"].args["factor"] == pytest.approx(first["year"].args["factor"] / 12)
    slopes = [p["year|place"].args["sigma"].args["sigma"] for p in (first, second)]
    assert slopes[0] == pytest.approx(12 * slopes[1])
    assert first["Intercept"].args["mu"] == pytest.approx(np.log(20 / 1e5), abs=0.1)
    assert second["Intercept"].args["mu"] - first["Intercept"].args["mu"] == pytest.approx(
        np.log(1e3)
    )


def test_an_interaction_is_scaled_like_its_slope(table):
    found = priors("n ~ place * year", table)
    assert found["place:year"].args["factor"] == pytest.approx(1 / table.year.std(ddof=0))


def test_collinear_powers_get_room_to_cancel(table):
    found = priors("n ~ year + I(year**2)", table)
    assert found["year"].args["factor"] > 100 / table.year.std()


def test_terms_that_bambi_mislabels_are_refused(table):
    with pytest.raises(ValueError, match="a \\+ a:b"):
        priors("n ~ place / C(year)", table)


def test_levels_without_an_intercept_do_not_shrink_to_a_rate_of_one(table):
    found = priors("n ~ 0 + place + offset(log(people))", table)["place"]
    assert found.args["mu"] == pytest.approx(np.log(20 / 1e5), abs=0.1)


def test_a_users_prior_wins_and_the_rest_still_share(table):
    shared = {"common": bb.SharedScalePrior()}
    model = bmb.Model("n ~ place + year", table, family=bb.Suppressed("poisson"), priors=shared)
    model.set_priors(shared | {"year": bmb.Prior("Normal", mu=0, sigma=7)})
    text = str(model)
    assert "year ~ Normal(mu: 0.0, sigma: 7.0)" in text
    assert re.search(r"Intercept ~ Normal\(mu: [23]\.", text)
    assert "sigma: tau), tau ~ HalfNormal(sigma: 1.0)" in text


def test_two_priors_for_the_shared_scale_are_refused(table):
    own = bb.SharedScalePrior(4, scale_prior=bmb.Prior("Exponential", lam=1))
    with pytest.raises(ValueError, match="two priors"):
        priors("n ~ place + year", table, priors={"place": own, "year": bb.SharedScalePrior()})


@pytest.fixture(scope="module")
def built(table):
    own = {"place": bb.SharedScalePrior(), "year": bb.SharedScalePrior(np.inf, 0.25)}
    model = bmb.Model("n ~ place + year", table, family=bb.Suppressed("poisson"), priors=own)
    model.build()
    return model


def test_the_log_prior_is_scipys(built):
    tau, place, year = 0.3, np.array([0.1, -2.0]), 0.05
    values = {"tau": tau, "year": year, "Intercept": 3.0}
    posterior = xr.Dataset({k: (("chain", "draw"), [[v]]) for k, v in values.items()})
    posterior["place"] = ("chain", "draw", "place_dim"), place[None, None]
    posterior = posterior.assign_coords(chain=[0], draw=[0], place_dim=["b", "c"])
    idata = xr.DataTree.from_dict({"posterior": posterior})
    found = built.compute_log_prior(idata, inplace=False)["log_prior"]
    nu = built.parameters["mu"].terms["place"].prior.nu
    np.testing.assert_allclose(found["place"][0, 0], stats.t.logpdf(place, nu, scale=tau))
    np.testing.assert_allclose(found["year"], stats.norm.logpdf(year, scale=tau / 4))
    np.testing.assert_allclose(found["tau"], stats.halfnorm.logpdf(tau))


@pytest.mark.parametrize("tau", [0.001, 3.0])
def test_the_density_on_the_sampling_scale_integrates_to_one(built, tau):
    model = built.backend.model
    logp = model.compile_fn(
        model.logp([model["year"]]),
        inputs=model.value_vars,
        mode="FAST_COMPILE",
        on_unused_input="ignore",
    )
    point = {"tau_log__": np.log(tau), "Intercept": 0.0, "place_scaled__": np.zeros(2)}
    grid = np.linspace(-7, 7, 101) * np.hypot(1, 5 * tau)
    density = np.exp([logp(point | {"year_scaled__": x}) for x in grid])
    assert np.trapezoid(density, grid) == pytest.approx(1, abs=1e-6)


def test_prior_predictive_survives_huge_rates(table):
    own = {"Intercept": bmb.Prior("Normal", mu=40, sigma=10)}
    model = bmb.Model("n ~ place", table, family=bb.Suppressed("poisson"), priors=own)
    model.build()
    prior = model.prior_predictive(50, random_seed=1)
    counts = prior["prior_predictive"]["n"].to_numpy()[..., 0]
    assert counts.max() > 1e19
    np.testing.assert_allclose(counts, prior["prior"]["mu"], rtol=0.05)


def test_a_column_may_not_take_the_name_of_the_shared_scale(table):
    with pytest.raises(ValueError, match="Rename that column"):
        priors("n ~ tau", table.assign(tau=table.year), priors={"common": bb.SharedScalePrior()})
