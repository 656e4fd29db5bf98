"""Each sampler has the exact posterior, and the right one is chosen."""

import logging
from contextlib import nullcontext

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from bambi import Prior
from scipy import stats

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling import convergence_problems, runs
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.problem import read_problem
from bambi_binned.sampling.search import Search

pytestmark = pytest.mark.filterwarnings("error::bambi_binned.ConvergenceWarning")


def fit(model, sampler=None, **options):
    with pytest.MonkeyPatch.context() as patch:
        if sampler:
            patch.setattr(runs, "_samplers_for", lambda _: [sampler, "nuts"][sampler == "nuts" :])
            patch.setattr(runs, "_RERUNS", 0)
        idata = bb.fit(model, **{"random_seed": 1, "progressbar": False} | options)
    assert sampler in (None, idata.sample_stats.attrs["sampler"])
    return idata


def assert_has_distribution(draws, grid, density):
    """The shares below some quantiles, far into both tails, are right within Monte Carlo error."""
    cumulative = (density.cumsum() - density / 2) / density.sum()
    for share in (0.005, 0.05, 0.5, 0.95, 0.995):
        below = (draws < np.interp(share, cumulative, grid)).astype(float).to_numpy()
        assert abs(below.mean() - share) < 4 * az.mcse(below), share


def teams_model(data, latent="lognormal"):
    return bmb.Model("bin ~ task + (1|team)", data, family=bb.Binned(latent=latent))


def mixture_model(centres, formula="bin ~ 1", size=3000, **options):
    rng = np.random.default_rng(0)
    team = np.arange(size) % 6
    values = rng.normal(rng.choice(centres, size) + rng.normal(0, 0.2, 6)[team])
    data = pd.DataFrame({"bin": pd.cut(values, [-np.inf, *range(-7, 8), np.inf]), "team": team})
    return bmb.Model(formula, data, family=bb.BinnedMixture(None, "normal", **options))


@pytest.mark.parametrize("target_accept", [0.8, 0.4])
def test_short_trajectories_have_the_posterior_of_a_funnel(target_accept):
    values = np.array([-1.0, 0.2, 0.4, 1.5])
    priors = {"Intercept": Prior("Normal", mu=0, sigma=3), "sigma": Prior("LogNormal", sigma=2)}
    family = bb.Binned(latent="normal")
    data = pd.DataFrame({"y": values})
    model = bmb.Model("interval(y, y) ~ 1", data, family=family, priors=priors)
    idata = fit(model, "hmc", draws=20_000, target_accept=target_accept)
    steps = idata.sample_stats["n_steps"]
    assert (steps > 3 * steps.median()).mean() > 0.005, "Finer steps should have been needed."

    mu, log_sigma = np.meshgrid(np.linspace(-14, 14, 2801), np.linspace(-3, 5, 401), sparse=True)
    density = stats.norm.pdf(mu, 0, 3) * stats.norm.pdf(log_sigma, 0, 2)
    for value in values:
        density = density * stats.norm.pdf(value, mu, np.exp(log_sigma))
    assert_has_distribution(idata.posterior["Intercept"], mu.ravel(), density.sum(axis=0))
    assert_has_distribution(
        np.log(idata.posterior["sigma"]), log_sigma.ravel(), density.sum(axis=1)
    )


@pytest.mark.parametrize("sampler", ["hmc", "nuts"])
def test_the_sd_of_four_groups_has_its_exact_posterior(sampler):
    rng = np.random.default_rng(0)
    group = np.repeat(range(4), [2, 5, 10, 30])
    values = rng.normal(np.array([0.8, -0.5, 0.3, 0.0])[group])
    priors = {
        "Intercept": Prior("Normal", mu=0, sigma=3),
        "1|g": Prior("Normal", mu=0, sigma=Prior("HalfNormal", sigma=2)),
        "sigma": 1.0,
    }
    data = pd.DataFrame({"y": values, "g": group})
    family = bb.Binned(latent="normal")
    model = bmb.Model("interval(y, y) ~ (1|g)", data, family=family, priors=priors)
    draws = fit(model, sampler, draws=10_000).posterior["1|g_sigma"]

    grid = np.linspace(-9, 2.5, 600)
    means = data.groupby("g")["y"].agg(["mean", "size"])
    covariances = [9 + np.diag(np.exp(2 * x) + 1 / means["size"]) for x in grid]
    density = np.array([stats.multivariate_normal.pdf(means["mean"], cov=x) for x in covariances])
    density *= stats.halfnorm.pdf(np.exp(grid), scale=2) * np.exp(grid)
    assert_has_distribution(np.log(draws), grid, density)


def test_following_a_ridge_keeps_volume_and_has_the_right_gradient(survey):
    rng = np.random.default_rng(0)
    engine = Engine(Search(read_problem(read_spec(teams_model(survey(5000), "gb2")))).modes(rng)[0])
    plain = engine.density()
    engine.straighten(rng)
    curved = engine.density()
    assert len(engine.axes)

    def shifted(point):
        curved.at(point)
        return curved.whitened.copy()

    point = rng.normal(size=engine.dimension)
    moves = 1e-5 * np.eye(len(point))
    assert curved.at(point) == pytest.approx(plain.at(shifted(point)), abs=1e-9)
    jacobian = [(shifted(point + move) - shifted(point - move)) / 2e-5 for move in moves]
    assert np.linalg.det(jacobian) == pytest.approx(1)
    numeric = [(curved.at(point + move) - curved.at(point - move)) / 2e-5 for move in moves]
    np.testing.assert_allclose(curved.gradient_at(point), numeric, rtol=1e-4, atol=1e-4)


def test_resampling_agrees_with_trajectories_where_there_is_one_mode():
    # With so few answers, a wrong Jacobian would show.
    model = mixture_model([-5, 0, 5], "bin ~ (1|team)", size=120, components=3, shared_sigma=True)
    ours, theirs = (fit(model, name, draws=3000).posterior for name in ("resampling", "hmc"))
    for name in ours.data_vars:
        error = np.hypot(*(az.mcse(x.to_dataset()[[name]])[name] for x in (ours, theirs)))
        gap = ours[name].mean(("chain", "draw")) - theirs[name].mean(("chain", "draw"))
        assert abs(gap / error).max() < 4, name


def test_chains_cross_between_modes_in_proportion_to_their_mass():
    # Two components for three equal humps: the middle one joins the left or the right.
    edges = np.array([-np.inf, *range(-7, 8), np.inf])
    counts = np.round(500 * np.diff(stats.norm.cdf(edges[:, None], [-5, 0, 5]).sum(axis=1)))
    table = pd.DataFrame({"lower": edges[:-1], "upper": edges[1:], "n": counts})
    # Only the prior of the share tells the two apart.
    priors = {"Intercept": Prior("Normal", sigma=1000), "share2": Prior("Beta", alpha=2, beta=1)}
    family = bb.BinnedMixture(None, "normal")
    model = bmb.Model("interval(lower, upper, count=n) ~ 1", table, family=family, priors=priors)
    idata = fit(model)
    assert idata.sample_stats.attrs["sampler"] == "resampling"
    share = idata.posterior["share2"]
    assert not ((share > 0.45) & (share < 0.55)).any()
    larger = np.maximum(share, 1 - share).mean().item()
    np.testing.assert_allclose((share > 0.5).mean("draw"), larger, atol=0.06)


def test_a_large_survey_takes_single_steps_and_has_the_exact_posterior():
    rng = np.random.default_rng(0)
    x = rng.normal(size=12_000)
    data = pd.DataFrame({"x": x, "y": rng.normal(0.5 * x)})
    priors = {"x": Prior("Flat"), "Intercept": Prior("Flat"), "sigma": Prior("HalfFlat")}
    family = bb.Binned(latent="normal")
    model = bmb.Model("interval(y, y) ~ x", data, family=family, priors=priors)
    idata = fit(model, cores=2)
    assert idata.sample_stats.attrs["sampler"] == "hmc"
    assert idata.sample_stats.attrs["gradient_evaluations"] < 5500
    assert idata.posterior.equals(fit(model, cores=1).posterior)
    assert not az.diagnose(idata, show_diagnostics=False)
    line = stats.linregress(x, data["y"])
    grid = line.slope + line.stderr * np.linspace(-6, 6, 500)
    density = stats.t.pdf(grid, len(x) - 3, line.slope, line.stderr)
    assert_has_distribution(idata.posterior["x"], grid, density)


@pytest.mark.parametrize("respondents", [100, 10**9])
def test_a_learned_axis_with_a_heap_converges(respondents):
    edges = np.unique([0, *np.geomspace(10, 80, 25).round(1), 39, 41, np.inf])
    shares = 0.55 * np.diff(stats.lognorm.cdf(edges, 0.5, scale=33)) + 0.45 * (edges[:-1] == 39)
    scale = bb.Bins.from_edges(edges)
    counts = np.random.default_rng(0).multinomial(respondents, shares)
    table = pd.DataFrame({"bin": scale.labels, "n": counts})
    idata = fit(bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(scale)))
    assert idata.posterior.attrs["tuning_steps"] == 150
    assert az.ess(idata).to_dataset().min().to_dataarray().min() >= 1000
    assert not idata.sample_stats["diverging"].any()


@pytest.mark.parametrize("terms", ["1", "year"])
def test_a_fine_table_with_nobody_beyond_its_ends_converges_at_once(terms):
    edges = np.geomspace(2, 300, 25)
    tables = []
    for year, scale in enumerate([30, 33]):
        shares = np.diff(stats.gamma.cdf(edges, 2, scale=scale)) * np.tile([1.1, 0.9], 12)
        counts = np.round(1e7 * shares)
        tables.append(pd.DataFrame({"lo": edges[:-1], "hi": edges[1:], "n": counts, "year": year}))
    table = pd.concat(tables, ignore_index=True)
    idata = fit(bmb.Model(f"interval(lo, hi, count=n) ~ {terms}", table, family=bb.Binned()))
    assert idata.posterior.attrs["tuning_steps"] == 150
    assert idata.sample_stats.attrs["gradient_evaluations"] < 200_000  # About a second.


def test_nuts_takes_over_when_the_coordinates_do_not_suit(survey, monkeypatch):
    model = teams_model(survey())
    expected = fit(model).posterior["1|team"].std(("chain", "draw"))
    monkeypatch.setattr("bambi_binned.sampling.hamiltonian._TURN", 0.05)
    idata = fit(model)
    assert idata.sample_stats.attrs["sampler"] == "nuts"
    np.testing.assert_allclose(idata.posterior["1|team"].std(("chain", "draw")), expected, rtol=0.1)


@pytest.mark.parametrize("sampler", ["hmc", "resampling", "nuts"])
def test_every_sampler_ignores_the_cores_and_suits_arviz(sampler):
    model = mixture_model([-3, 3])
    one, two = (fit(model, sampler, cores=cores) for cores in (1, 2))
    assert one.posterior.equals(two.posterior)
    has_errors, found = az.diagnose(one, return_diagnostics=True, show_diagnostics=False)
    assert not has_errors
    assert {"divergent", "treedepth", "bfmi"} <= found.keys()
    for name in "tree_depth", "lp", "acceptance_rate":
        assert one.sample_stats[name].shape == (4, 1000)
    assert one.posterior.attrs["inference_library"] == "bambi_binned"


def test_trees_that_reach_their_greatest_depth_are_a_problem(survey):
    idata = fit(teams_model(survey()), "nuts")
    assert not convergence_problems(idata)
    idata.sample_stats["reached_max_treedepth"][:, :50] = True
    assert "200 of 4000 draws reached the greatest tree depth" in convergence_problems(idata)[0]


@pytest.mark.parametrize(("draws", "reruns"), [(100, 0), (1000, 1)])
def test_a_rerun_is_announced_and_a_trial_has_none(survey, monkeypatch, caplog, draws, reruns):
    monkeypatch.setattr(runs, "_samplers_for", lambda _: ["nuts"])
    model = bmb.Model("bin ~ 1", survey(), family=bb.Binned(latent="lognormal"))
    outcome = nullcontext() if reruns else pytest.warns(bb.ConvergenceWarning)
    with caplog.at_level(logging.INFO, "bambi_binned"), outcome:
        idata = fit(model, draws=draws, target_accept=0.05)
    assert caplog.text.count("run again") == reruns
    assert idata.sample_stats["diverging"].any() != bool(reruns)


def test_two_huge_crossed_factors_are_refused():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(10_000, size=(100_000, 2)), columns=["school", "town"])
    data["bin"] = pd.cut(rng.lognormal(size=len(data)), [0, 0.5, 1, 2, np.inf])
    model = bmb.Model("bin ~ (1|school) + (1|town)", data, family=bb.Binned())
    with pytest.raises(ValueError, match=r"crossed effects.*GB of memory\. Drop one"):
        fit(model, draws=10)
