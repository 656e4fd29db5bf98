"""`hsgp()` against an exact Gaussian process, and against PyMC's sines and spectra."""

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import softmax

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.problem import read_problem
from bambi_binned.sampling.search import Search

SCALE = ["Under 10", "10-20", "20-40", "40-80", "80+"]
KERNELS = {
    "ExpQuad": lambda r: np.exp(-(r**2) / 2),
    "Matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


def rows(size=300):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.uniform(0, 10, size), "z": rng.uniform(40, 41, size)})
    data["g"] = rng.choice(["a", "b"], size)
    data["y"] = np.sin(data.x) + rng.normal(0, 0.5, size)
    data["bin"] = np.take(SCALE, np.digitize(np.exp(3.3 + data.y), [10, 20, 40, 80]))
    data["people"] = rng.integers(500, 2000, size)
    counts = rng.poisson(data.people * np.exp(np.sin(data.x) - 4))
    return data.assign(n=np.where(counts < 10, "0-9", counts.astype(str)))


def fit(model, draws=200):
    return bb.fit(model, draws=draws, chains=2, cores=1, random_seed=1, progressbar=False)


def normal(term, data=None, **options):
    data = rows() if data is None else data
    return bmb.Model(f"interval(y, y) ~ {term}", data, family=bb.Binned(latent="normal"), **options)


@pytest.mark.parametrize("cov", KERNELS)
def test_the_posterior_is_that_of_an_exact_gaussian_process(cov):
    data = rows(60)
    term = f"hsgp(x, m=60, c=2.5, cov='{cov}')"
    own = {
        "sigma": bmb.Prior("LogNormal", mu=0, sigma=0.5),
        "ell": bmb.Prior("LogNormal", mu=0.5, sigma=0.4),
    }
    priors = {term: own, "sigma": 0.5, "Intercept": bmb.Prior("Normal", mu=0, sigma=1)}
    model = normal(term, data, priors=priors)
    idata = fit(model, 1500)

    distance = np.abs(np.subtract.outer(*[data.x.to_numpy()] * 2))
    grid = np.stack(np.meshgrid(np.linspace(-1.5, 1.5, 21), np.linspace(-1, 2, 21)), -1)
    grid = grid.reshape(-1, 2)
    heights, means = [], []
    for log_sigma, log_ell in grid:
        signal = 1 + np.exp(2 * log_sigma) * KERNELS[cov](distance / np.exp(log_ell))
        total = signal + 0.25 * np.eye(len(data))
        solved = np.linalg.solve(total, data.y)
        prior = stats.norm.logpdf([log_sigma, log_ell], [0, 0.5], [0.5, 0.4]).sum()
        heights.append(prior - (data.y @ solved + np.linalg.slogdet(total)[1]) / 2)
        means.append(signal @ solved)
    weights = softmax(heights)
    found = [float(np.log(idata["posterior"][f"{term}_{key}"]).mean()) for key in own]
    np.testing.assert_allclose(found, weights @ grid, atol=0.04)
    model.predict(idata)
    mu = idata["posterior"]["mu"].mean(("chain", "draw"))
    np.testing.assert_allclose(mu, weights @ means, atol=0.02)


@pytest.mark.parametrize(
    "term",
    [
        "hsgp(x, m=6, L=2, centered=True)",
        "hsgp(x, z, m=sizes, c=2, iso=False, cov='Matern32')",
        "hsgp(x, z, by=g, m=3, c=2, iso=False, share_cov=False)",
    ],
)
def test_the_graph_and_the_compiled_density_have_pymcs_prior(term):
    model = normal(term, extra_namespace={"sizes": [3, 4]})
    model.build()
    spec = read_spec(model)
    problem = read_problem(spec)
    (own,) = (x for x in spec.design.terms if x.smooth)
    log_tau = np.random.default_rng(0).normal(-1.5, 0.3, len(problem.scale_priors))
    compiled = problem.pooled.scale(log_tau)[np.argsort(problem.order[problem.pooled.index])]

    sizes = [int(np.prod([*map(len, dims.values())])) for dims in problem.scales.values()]
    values = dict(zip(problem.scales, np.split(np.exp(log_tau), sizes[:1]), strict=True))
    given = {
        name: x.reshape([*map(len, problem.scales[name].values())]) for name, x in values.items()
    }
    given[f"{own.name}_offset"] = np.ones(own.shape)
    in_graph = pm.draw(pm.do(model.backend.model, given)[own.name], mode="FAST_COMPILE")
    np.testing.assert_allclose(in_graph.ravel(), compiled, atol=1e-5)

    # PyMC's own, for the first group.
    smooth = own.smooth
    sigma, ell = (given[own.hyperparameter_name(key)] for key in ("sigma", "ell"))
    groups = len(smooth.middle)
    sigma, ell = (x[..., 0] if groups > 1 else x for x in (sigma, ell))
    kernel = pm.gp.cov.Matern32 if "Matern" in term else pm.gp.cov.ExpQuad
    cov = float(sigma) ** 2 * kernel(len(smooth.sines), ls=ell)
    process = pm.gp.HSGP(list(smooth.sines), list(smooth.half_width[0] / smooth.unit), cov_func=cov)
    is_first = (spec.frame.g == "a").to_numpy() | (groups == 1)
    scaled = spec.frame[["x", "z"]].to_numpy()[is_first, : len(smooth.sines)] / smooth.unit
    sines, sd = pm.draw(process.prior_linearized(scaled), mode="FAST_COMPILE")
    np.testing.assert_allclose(own.x[spec.design.pattern[is_first], ::groups], sines, atol=1e-9)
    np.testing.assert_allclose(compiled[::groups], sd, atol=1e-5)

    density = Engine(Search(problem).modes(np.random.default_rng(0))[0]).density()
    point = np.random.default_rng(1).normal(size=len(density.position))
    steps = 1e-5 * np.eye(len(point))
    slopes = [(density.at(point + step) - density.at(point - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(density.gradient_at(point), slopes, atol=1e-4)


def test_bambi_predicts_new_rows_as_our_estimates_do():
    data = rows()
    formula = "n ~ offset(log(people)) + hsgp(x, by=g, m=8, c=1.5) + z"
    model = bmb.Model(formula, data, family=bb.Suppressed())
    idata = fit(model)
    new = pd.DataFrame({"x": [1.5, 4.7, 10.5], "g": list("aba"), "z": 40.5, "people": 1000})
    predicted = model.predict(idata, data=new, inplace=False)["posterior"]["mu"]
    rates = bb.summarize(model, idata, by="x", data=new, per=1000).estimate
    np.testing.assert_allclose(rates, predicted.median(("chain", "draw")), rtol=0.03)
    np.testing.assert_allclose(rates[:2], 1000 * np.exp(np.sin(new.x[:2]) - 4), rtol=0.15)

    for wrong, message in [({"x": 20}, "says nothing of 20"), ({"g": "c"}, "no curve for a level")]:
        with pytest.raises(ValueError, match=message):
            bb.summarize(model, idata, data=new.assign(**wrong))
        with pytest.raises(ValueError, match=message):
            model.predict(idata, data=new.assign(**wrong), inplace=False)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_default_follows_a_curve_in_any_unit(unit):
    data = rows().assign(t=lambda own: own.x * unit)
    model = bmb.Model("bin ~ hsgp(t, m=12, c=1.5)", data, family=bb.Binned(SCALE))
    curve = bb.curve(model, fit(model), "t", stats="median")
    assert np.abs(np.log(curve.estimate) - 3.3 - np.sin(curve.t / unit)).mean() < 0.12


def test_every_kind_of_call_takes_a_smoother():
    formula = bmb.Formula("bin ~ g + hsgp(x, m=8, c=1.5)", "sigma ~ hsgp(z, m=4, c=2)")
    model = bmb.Model(formula, rows(), family=bb.Binned(SCALE, latent="lognormal"))
    model.set_alias({"mu": {"hsgp(x, m=8, c=1.5)": "trend"}})
    idata = fit(model)
    assert {"trend_weights", "trend_sigma", "trend_ell"} <= set(idata["posterior"])
    assert np.isfinite(bb.slopes(model, idata, "x").estimate).all()
    assert bb.ppc(model, idata)["observed"].sum() == 300
    assert np.isfinite(bb.loo(model, idata).elpd)
    assert "trend_ell" in set(bb.prior_sensitivity(model, idata).quantity)


def test_model_fit_and_a_prior_that_needs_pymc_sample_the_same_posterior():
    term = "hsgp(x, m=8, c=1.5)"
    model, weibull = (
        normal(term, rows(100), priors={term: {"sigma": prior, "ell": 1.5}})
        for prior in (bmb.Prior("Exponential", lam=1), bmb.Prior("Weibull", alpha=1, beta=1))
    )
    theirs = model.fit(draws=300, tune=300, chains=1, random_seed=1, progressbar=False)
    fits = (model, fit(model)), (model, theirs), (weibull, fit(weibull))
    ours, *others = (bb.curve(*fitted, "x", stats="mean").estimate for fitted in fits)
    np.testing.assert_allclose(others, [ours, ours], atol=0.06)


def test_many_rows_need_no_distances_between_all_pairs():
    data = rows(60_000)
    smooth = read_spec(normal("hsgp(x, z, m=2, c=2)", data)).design.terms[1].smooth
    assert smooth.unit == pytest.approx(np.hypot(10, 1), rel=0.002)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("hsgp(x, m=5, c=2, drop_first=True)", "drop_first"),
        ("hsgp(x, m=5, c=2, cov='Periodic')", "Choose from"),
        ("hsgp(x, m=5, L=0.1)", "does not reach beyond the data"),
        ("hsgp(x, m=0, c=2)", "whole number"),
        ("hsgp(x, z, m=100, c=2)", "limit is"),
        ("g:hsgp(x, m=5, c=2)", "by=group"),
        ("(hsgp(x, m=5, c=2)|g)", "by=group"),
    ],
)
def test_what_cannot_be_fitted_is_refused(term, message):
    with pytest.raises(ValueError, match=message):
        normal(term)
