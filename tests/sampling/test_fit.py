import subprocess
import sys

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from bambi import Prior
from scipy import signal
from scipy.special import ndtr

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling import convergence_problems, sample
from bambi_binned.sampling.convergence import diagnose
from bambi_binned.sampling.problem import read_problem
from bambi_binned.sampling.search import Search

pytestmark = pytest.mark.filterwarnings("error::bambi_binned.ConvergenceWarning")


def fit(model, **options):
    return bb.fit(model, **{"random_seed": 1, "progressbar": False} | options)


def assert_same_posterior(ours, theirs):
    """Means and quartiles agree within Monte Carlo error."""
    ours, theirs = ours["posterior"].to_dataset(), theirs["posterior"].to_dataset()
    assert {name: x.dims for name, x in ours.items()} == {
        name: x.dims for name, x in theirs.items()
    }
    for name, labels in theirs.coords.items():
        assert list(ours[name].values) == list(labels.values)
    for share in (0.25, 0.5, 0.75):
        gap = ours.quantile(share, ("chain", "draw")) - theirs.quantile(share, ("chain", "draw"))
        error = sum(az.mcse(x, method="quantile", prob=share) ** 2 for x in (ours, theirs)) ** 0.5
        assert abs(gap / error).max().to_dataarray().max() < 4.5


def test_fit_and_bambi_sample_the_same_posterior(survey):
    formula = bmb.Formula("bin ~ task + year + (1|department/team) + (0 + task|month)", "sigma ~ z")
    model = bmb.Model(formula, survey(120), family=bb.Binned(latent="lognormal"))
    model.set_alias({"mu": {"task": "kind", "1|department": "unit"}})
    theirs = model.fit(
        inference_method="nutpie", chains=4, random_seed=1, progressbar=False, target_accept=0.9
    )
    ours = fit(model)
    assert_same_posterior(ours, theirs)
    xr.testing.assert_equal(
        ours["observed_data"].to_dataset(), theirs["observed_data"].to_dataset()
    )


def test_a_prior_outside_the_tables_is_honoured(survey):
    priors = {"sigma": Prior("Uniform", lower=0.5, upper=1.0)}
    model = bmb.Model("bin ~ task", survey(), family=bb.Binned(latent="lognormal"), priors=priors)
    idata = fit(model, chains=2)
    assert 0.95 < idata.posterior["sigma"].median() < idata.posterior["sigma"].max() < 1.0
    assert idata.posterior.attrs["sampling_time"] > 0


@pytest.mark.parametrize(
    ("terms", "rows", "team_sd"),
    [
        ("task + (1|team)", 36, 0.5),
        ("task + (1|team)", 3000, 0.0),
        ("task + (1|department) + (1|team)", 3000, 0.5),
        ("department + (1|team) + (1|month)", 1000, 0.5),
        ("year + (z|team)", 1000, 0.5),
    ],
)
def test_hierarchies_converge_with_no_options(survey, terms, rows, team_sd):
    idata = fit(
        bmb.Model(
            f"bin ~ {terms}", survey(rows, team_sd=team_sd), family=bb.Binned(latent="lognormal")
        )
    )
    assert az.rhat(idata).to_dataset().max().to_dataarray().max() <= 1.01
    assert az.ess(idata).to_dataset().min().to_dataarray().min() >= 400
    assert idata.sample_stats["diverging"].mean() < 0.001


def test_a_seed_gives_the_same_draws_on_any_cores_and_in_another_process(survey, tmp_path):
    data = survey().astype({"bin": str})
    data.to_pickle(tmp_path / "data.pickle")
    script = f"""
import bambi as bmb, bambi_binned as bb, pandas as pd
data = pd.read_pickle({str(tmp_path / "data.pickle")!r})
family = bb.Binned(sorted(set(data["bin"])), "dagum")
model = bmb.Model("bin ~ task + (1|team)", data, family=family)
result = bb.fit(model, random_seed=5, cores=cores, progressbar=False).posterior["p"].values.sum()
"""
    here = {"cores": 2}
    exec(script, here)
    command = [sys.executable, "-c", f"cores = 1{script}print(float(result))"]
    assert float(subprocess.run(command, capture_output=True, check=True).stdout) == here["result"]


def test_a_refit_is_the_fit_of_a_model_built_on_those_answers(survey):
    data = survey()
    other = data.assign(bin=survey(seed=1)["bin"])
    model, rebuilt = (
        bmb.Model("bin ~ task + (1|team)", x, family=bb.Binned(latent="lognormal"))
        for x in (data, other)
    )
    refit = sample(read_spec(model).with_answers(rebuilt.family.response.answers), random_seed=1)
    np.testing.assert_array_equal(refit.posterior["1|team"], fit(rebuilt).posterior["1|team"])


def test_answers_in_one_or_two_bins_a_task_do_not_collapse_the_spread():
    rng = np.random.default_rng(0)
    team, task = np.arange(1500) % 30, rng.integers(3, size=1500)
    mu = np.array([4.65, 3.9, -2.5])[task] + rng.normal(0, 0.2, 30)[team]
    answers = pd.cut(rng.lognormal(mu, 0.2), [0, 5, 60, 360, 720, 840])
    data = pd.DataFrame({"bin": answers, "task": task.astype(str), "team": team.astype(str)})
    model = bmb.Model("bin ~ task + (1|team)", data, family=bb.Binned(latent="lognormal"))
    (mode,) = Search(read_problem(read_spec(model))).modes(rng)
    assert 0.1 < np.exp(mode.theta[-1]) < 0.4
    low, high = np.quantile(fit(model).posterior["sigma"], [0.01, 0.99])
    assert 0.02 < low < 0.2 < high < 0.5


def test_the_search_does_not_let_small_groups_soak_up_the_spread():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 1)) + rng.normal(size=(200, 2))
    data = pd.DataFrame({"y": values.ravel(), "person": np.arange(400) // 2})
    model = bmb.Model("interval(y, y) ~ (1|person)", data, family=bb.Binned(latent="normal"))
    (mode,) = Search(read_problem(read_spec(model))).modes(rng)
    # In a balanced design REML gives the mean square within groups.
    within = values.var(axis=1, ddof=1).mean()
    assert np.exp(2 * mode.theta[-1]) == pytest.approx(within, rel=0.1)


def test_the_search_is_not_pushed_along_the_ridge_of_a_scale_and_its_shapes():
    rng = np.random.default_rng(0)
    team = np.arange(5000) % 40
    values = rng.logistic(rng.normal(0, 0.3, 40)[team], 0.5)
    edges = [0, *np.exp(np.linspace(-1.5, 1.5, 7)), np.inf]
    data = pd.DataFrame({"bin": pd.cut(np.exp(values), edges), "team": team.astype(str)})
    model = bmb.Model("bin ~ (1|team)", data, family=bb.Binned(latent="gb2"))
    (mode,) = Search(read_problem(read_spec(model))).modes(rng)
    # A log-logistic is a GB2 with both shapes at 1.
    np.testing.assert_allclose(mode.theta[-3:], np.log([0.5, 1, 1]), atol=0.5)


@pytest.mark.parametrize("chains", [1, 2, 4])
def test_sound_chains_seldom_fail_by_chance_however_few(chains):
    rng = np.random.default_rng(chains)
    # As in NUTS: successive draws lie on opposite sides, at much the same distance.
    draws = signal.lfilter([1], [1, 0.65], rng.normal(size=(40, chains, 1000, 45)), axis=2)
    found = [
        diagnose({"x": x}, {"diverging": np.zeros(x.shape[:2])}).problems(False) for x in draws
    ]
    assert sum(map(bool, found)) <= 1
    draws[0, 0, :500, 7] += 2
    assert diagnose({"x": draws[0]}, {"diverging": np.zeros((chains, 1000))}).problems(False)


def test_a_fit_that_has_not_converged_says_so(survey):
    model = bmb.Model("bin ~ task + (1|team)", survey(), family=bb.Binned(latent="lognormal"))
    with pytest.warns(bb.ConvergenceWarning, match="not converged.*more draws"):
        fit(model, draws=30)


@pytest.mark.parametrize("option", [{"draws": 0}, {"chains": 1.5}, {"tune": -1}])
def test_bad_settings_are_named(survey, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be a whole number"):
        fit(bmb.Model("bin ~ 1", survey(), family=bb.Binned(latent="lognormal")), **option)


@pytest.mark.parametrize("method", ["numpyro", "blackjax"])
def test_jax_samplers_are_refused_by_name(survey, method):
    model = bmb.Model("bin ~ 1", survey(), family=bb.Binned())
    with pytest.raises(NotImplementedError, match=r"Use bb\.fit"):
        model.fit(inference_method=method)


@pytest.mark.parametrize("centred", [True, False])
def test_draws_straight_from_pymc_are_read_only_if_nothing_is_centred(survey, centred):
    family = bb.Binned(latent="lognormal")
    model = bmb.Model("bin ~ z", survey(), family=family, center_predictors=centred)
    model.build()
    with pytensor.config.change_flags(mode="FAST_COMPILE"), model.backend.model:
        draws = pm.sample(20, tune=0, chains=1, step=pm.Metropolis(), progressbar=False)
    if centred:
        for call in bb.summarize, bmb.Model.predict:
            with pytest.raises(ValueError, match="center_predictors=False"):
                call(model, draws)
    else:
        table = bb.summarize(model, draws, stats="median", data=pd.DataFrame({"z": [0.0]}))
        expected = np.exp(draws.posterior["Intercept"])
        assert table["estimate"].item() == pytest.approx(expected.median().item(), rel=0.05)


def test_another_family_is_refused():
    with pytest.raises(TypeError, match=r"bb\.Binned"):
        bb.fit(bmb.Model("y ~ 1", pd.DataFrame({"y": [1.0, 2.0]})))


@pytest.mark.parametrize("fault", ["none", "shifted", "wider", "slow", "stuck"])
@pytest.mark.parametrize("tails", ["normal", "lognormal", "cauchy"])
def test_the_quick_screen_finds_what_arviz_finds(fault, tails):
    values = np.random.default_rng(0).normal(size=(4, 1000, 200))
    bad = values[..., 117]
    if fault == "shifted":
        bad[0] += 0.45
    elif fault == "wider":
        bad[0] *= 1.6
    elif fault == "slow":
        bad[:] = bad[:, ::20].repeat(20, axis=1)
    elif fault == "stuck":
        bad[0] = 0.0
    if tails != "normal":
        bad[:] = np.exp(-2.5 * bad) if tails == "lognormal" else np.tan(np.pi * (ndtr(bad) - 0.5))
    posterior = xr.Dataset({"x": (("chain", "draw"), bad)})
    fails = az.rhat(posterior)["x"] > 1.01 or az.ess(posterior)["x"] < 400
    found = diagnose({"x": values}, {"diverging": np.zeros((4, 1000))}).problems(is_mixture=False)
    assert bool(found) == bool(fails) == (fault != "none")


def test_chains_in_different_modes_are_named_as_such():
    gap = np.random.default_rng(0).normal([[0], [0], [0], [8]], size=(4, 200))
    groups = {"posterior": {"gap2": gap}, "sample_stats": {"diverging": gap > 99}}
    assert "different modes" in " ".join(convergence_problems(az.from_dict(groups)))


def test_very_many_draws_take_half_the_room_and_give_the_same_table(survey, monkeypatch):
    model = bmb.Model("bin ~ year + (1|team)", survey(), family=bb.Binned())
    double = fit(model)
    expected = bb.summarize(model, double, "team")
    monkeypatch.setattr("bambi_binned.sampling.problem._MOST_DOUBLES", 0)
    idata = fit(model)
    assert idata.posterior["1|team"].dtype == np.float32
    xr.testing.assert_allclose(idata.posterior.to_dataset(), double.posterior.to_dataset(), 1e-6)
    pd.testing.assert_frame_equal(bb.summarize(model, idata, "team"), expected, rtol=0.05)


def test_more_draws_than_memory_holds_are_refused(survey):
    with pytest.raises(ValueError, match=r"GB of memory\. Ask for fewer draws"):
        fit(bmb.Model("bin ~ 1", survey(), family=bb.Binned(latent="lognormal")), draws=10**9)
