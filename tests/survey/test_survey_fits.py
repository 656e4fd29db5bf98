"""The spread of a fit under a sampling design, against formulas for least squares and against R."""

from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bambi_binned as bb
from bambi_binned.api import read_spec
from bambi_binned.sampling import sample
from bambi_binned.survey.fits import adjusted_posterior

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
FIT = {"chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
EDGES = [-np.inf, -1.5, -0.5, 0.5, 1.5, np.inf]


def fit(formula, data, family=None, **keywords):
    model = bmb.Model(formula, data, family=family or bb.Binned(latent="normal"), **keywords)
    return model, bb.fit(model, **FIT)


def spread(idata, *names):
    return np.hstack([idata["posterior"][name].std(("chain", "draw")) for name in names])


def clustered(clusters, size, seed=0):
    """Clusters differ in level and in slope, and the strata and weights tell of the answer."""
    rng = np.random.default_rng(seed)
    psu = np.arange(clusters).repeat(size)
    data = pd.DataFrame({"psu": psu, "stratum": psu % 4, "x": rng.normal(1, 1, len(psu))})
    level, slope = rng.normal(0, 0.5, (2, clusters))[:, psu]
    noise = rng.normal(0, 0.7, len(psu))
    data["y"] = 0.6 * (data.stratum - 1.5) + level + slope * (data.x - 1) + noise
    data["w"] = rng.lognormal(0.4 * noise + 0.3 * data.stratum, 0.3)
    return data.assign(person=np.arange(len(psu)), one=1, bin=pd.cut(data.y, EDGES))


def linearised(data, weight, cluster, strata):
    """The standard errors of weighted least squares, as in any text on surveys."""
    x, w = np.column_stack([data.one, data.x]), data[weight].to_numpy()
    bread = np.linalg.inv(x.T * w @ x)
    residual = data.y.to_numpy() - x @ bread @ (x.T * w) @ data.y
    influence = pd.DataFrame(x @ bread * (w * residual)[:, None])
    totals = influence.groupby([data[strata], data[cluster]]).sum().groupby(level=0)
    return np.sqrt(totals.var().mul(totals.size(), axis=0).sum())


@pytest.mark.parametrize(
    "design",
    [
        {"weight": "w"},
        {"strata": "stratum"},
        {"weight": "w", "strata": "stratum"},
        {"cluster": "psu"},
        {"weight": "w", "cluster": "psu", "strata": "stratum"},
    ],
    ids=" ".join,
)
def test_standard_errors_are_the_linearised_ones(design):
    data = clustered(120, 12)
    arguments = ", ".join(f"{key}={column}" for key, column in design.items())
    idata = fit(f"interval(y, y, {arguments}) ~ x", data)[1]
    columns = {"weight": "one", "cluster": "person", "strata": "one"} | design
    expected = linearised(data, **columns)
    np.testing.assert_allclose(spread(idata, "Intercept", "x"), expected, rtol=0.08)
    np.testing.assert_allclose(
        idata["posterior"]["x"].mean(), idata["unadjusted_posterior"]["x"].mean(), atol=0.003
    )


@pytest.mark.parametrize(
    ("name", "design", "svysurvreg"),
    [
        ("apistrat", "strata=stype", [0.021463, 0.00037162, 0.021342, 0.017584]),
        ("apiclus1", "cluster=dnum", [0.023942, 0.00036599, 0.04877, 0.028141]),
    ],
)
def test_standard_errors_are_those_of_r(name, design, svysurvreg):
    if not (path := DATA / f"{name}.csv").exists():
        pytest.skip("The reference data are absent.")
    data, edges = pd.read_csv(path), [0, 500, 600, 700, 800, np.inf]
    data["bin"] = pd.cut(data.api00, edges, right=False)
    formula = f"binned(bin, weight=pw, {design}) ~ meals + stype"
    idata = fit(formula, data, bb.Binned(edges, "lognormal"))[1]
    # With 15 clusters the draws follow Student's t, of which R reports the scale.
    scale = spread(idata, "Intercept", "meals", "stype") / (
        stats.t(14).std() if "cluster" in design else 1
    )
    np.testing.assert_allclose(scale, svysurvreg, rtol=0.12)


@pytest.mark.parametrize(("term", "groups"), [("0 + g", 2), ("0 + (1|g)", 2), ("(1|g)", 100)])
def test_a_group_is_as_precise_as_its_respondents_whatever_its_weight(term, groups):
    rng = np.random.default_rng(2)
    size = 2000 // groups
    number = np.arange(groups).repeat(size)
    data = pd.DataFrame({"g": number.astype(str), "w": 1 + 4 * (number % 2)})
    data["y"] = rng.normal(0, 3, groups)[number] + rng.normal(size=2000)
    posterior = fit(f"interval(y, y, weight=w) ~ {term}", data)[1]["posterior"]
    means = posterior["g" if term == "0 + g" else "1|g"] + posterior.get("Intercept", 0)
    np.testing.assert_allclose(means.std(("chain", "draw")), size**-0.5, rtol=0.13)


@pytest.mark.parametrize("clusters", [30, 90])
def test_the_clusters_own_effects_keep_their_spread(clusters):
    data = clustered(clusters, 8)
    spreads = []
    for response in ("interval(y, y)", "interval(y, y, cluster=psu)"):
        posterior = fit(f"{response} ~ (1|psu)", data)[1]["posterior"]
        means = posterior["Intercept"] + posterior["1|psu"]
        spreads.append(float(means.std(("chain", "draw")).mean()))
    assert spreads[1] == pytest.approx(spreads[0], rel=0.07)


@pytest.mark.parametrize(("design", "rows"), [("cluster=psu", 12), ("weight=w", 1)])
@pytest.mark.parametrize("label", ["a reference level", "rare"])
def test_a_level_that_rests_on_one_cluster_is_not_certain(design, rows, label):
    data = clustered(60, 12)
    data["kind"] = np.where(data.index < rows, label, "common")
    idata = fit(f"interval(y, y, {design}) ~ kind", data)[1]
    assert spread(idata, "kind") == pytest.approx(data.y.std() / rows**0.5, rel=0.2)


def test_what_the_prior_decides_is_left_alone():
    priors = {"x": bmb.Prior("Normal", mu=0, sigma=0.002)}
    idata = fit("interval(y, y, cluster=psu) ~ x", clustered(60, 12), priors=priors)[1]
    assert spread(idata, "x") == pytest.approx(0.002, rel=0.1)


def test_copies_of_a_respondent_tell_nothing_new_of_a_mixture():
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"y": rng.normal(4 * (rng.random(400) < 0.3), 1), "psu": np.arange(400)})
    family = bb.BinnedMixture(latent="normal")
    once = fit("interval(y, y) ~ 1", data, family)[1]
    copied = fit("interval(y, y, cluster=psu) ~ 1", pd.concat([data] * 4), family)[1]
    names = list(once["posterior"])
    np.testing.assert_allclose(spread(copied, *names), spread(once, *names), rtol=0.25)


def test_every_kind_of_fit_is_adjusted_once(tmp_path):
    formula = "binned(bin, weight=w, cluster=psu) ~ x + (1|stratum)"
    model, idata = fit(formula, clustered(40, 10), bb.Binned(EDGES, "normal"))
    spec = read_spec(model)
    idata.to_netcdf(tmp_path / "fit.nc")
    unadjusted = sample(spec, chains=2, cores=1, random_seed=1)
    before = unadjusted.copy(deep=True)
    for other in (idata, xr.load_datatree(tmp_path / "fit.nc"), unadjusted):
        xr.testing.assert_allclose(adjusted_posterior(spec, other), idata["posterior"].to_dataset())
    xr.testing.assert_identical(unadjusted, before)
    assert spread(idata, "x") > 1.3 * spread(unadjusted, "x")


def test_equal_weights_change_nothing():
    idata = fit("interval(y, y, weight=one) ~ x", clustered(20, 10))[1]
    assert "unadjusted_posterior" not in idata.children


def test_draws_that_never_vary_stay_put():
    model, idata = fit("interval(y, y, weight=w, cluster=psu) ~ x + (1|stratum)", clustered(20, 10))
    posterior = idata["unadjusted_posterior"].to_dataset()
    posterior["sigma"][:] = 5.0
    posterior["1|stratum"][:] = 0.0
    adjusted = adjusted_posterior(read_spec(model), xr.DataTree.from_dict({"posterior": posterior}))
    np.testing.assert_allclose(adjusted["sigma"], 5.0)
    np.testing.assert_allclose(adjusted["1|stratum"], 0.0, atol=1e-9)


@pytest.mark.parametrize("clusters", [2, 4, 12])
def test_few_clusters_give_students_interval(clusters):
    data = clustered(clusters, 400, seed=5)
    draws = fit("interval(y, y, cluster=psu) ~ 1", data)[1]["posterior"]["Intercept"]
    means = data.groupby("psu").y.mean()
    lower, upper = stats.t.interval(0.9, clusters - 1, means.mean(), means.sem())
    found = np.quantile(draws, [0.05, 0.5, 0.95])
    np.testing.assert_allclose(found, [lower, means.mean(), upper], atol=0.06 * (upper - lower))


def test_one_cluster_is_no_sample_of_clusters():
    with pytest.raises(ValueError, match="'one' has a single cluster"):
        fit("interval(y, y, cluster=one) ~ 1", clustered(5, 5))


def test_an_oversampled_stratum_is_pooled_by_its_respondents():
    rng = np.random.default_rng(4)
    region = np.arange(8).repeat(500)
    data = pd.DataFrame({"region": region, "w": np.where(region == 7, 1, 200)})
    data["y"] = rng.normal(1.0 * (region == 7) + rng.normal(0, 0.05, 8)[region], 1 + (region == 7))
    model, idata = fit("interval(y, y, weight=w, strata=region) ~ (1|region)", data)
    found = bb.summarize(model, idata, "region").estimate
    np.testing.assert_allclose(found, data.groupby("region").y.mean(), atol=0.04)
    # What the groups share is still that of the population, in which the stratum hardly counts.
    others = data.y[region < 7]
    means = idata["posterior"].mean()
    assert (means["Intercept"], means["sigma"]) == pytest.approx(
        (others.mean(), others.std()), abs=0.02
    )


def test_a_small_domain_has_the_freedom_of_its_own_clusters():
    data = clustered(60, 40).assign(inside=lambda d: d.psu < 6, pair=lambda d: d.psu // 2)
    posterior = fit("interval(y, y, cluster=psu, strata=pair) ~ 0 + C(inside)", data)[1][
        "posterior"
    ]
    means = data[data.inside].groupby(["pair", "psu"]).y.mean()
    error = np.sqrt(means.groupby("pair").var().sum() / 2) / 3
    width = np.ptp(np.quantile(posterior["C(inside)"][..., 1], [0.05, 0.95]))
    assert width / 2 == pytest.approx(stats.t.ppf(0.95, 3) * error, rel=0.13)


def test_few_clusters_give_students_interval_at_any_probability():
    data = clustered(5, 400, seed=5)
    model, idata = fit("interval(y, y, cluster=psu) ~ 1", data)
    for probability in (0.5, 0.99):
        row = bb.summarize(model, idata, ci_prob=probability).iloc[0]
        expected = stats.t.interval(probability, 4, scale=data.groupby("psu").y.mean().sem())
        assert row.upper - row.lower == pytest.approx(np.ptp(expected), rel=0.13)
