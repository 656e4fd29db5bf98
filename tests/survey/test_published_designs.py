"""Replicate weights and margins of error, against their formulas and against R."""

from pathlib import Path

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import bambi_binned as bb

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
FIT = {"chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
LABELS = ["0-1", "1-2", "2-4", "4+"]


def households(seed=0):
    """Two clusters of ten in each of 63 strata."""
    rng = np.random.default_rng(seed)
    psu = np.arange(126).repeat(10)
    data = pd.DataFrame({"psu": psu, "x": rng.normal(size=1260), "w": rng.uniform(50, 200, 1260)})
    data["y"] = 0.5 * data.x + rng.normal(0, 0.6, 126)[psu] + rng.normal(0, 0.6, 1260)
    return data.assign(bin=pd.cut(np.exp(data.y), [0, 1, 2, 4, np.inf], labels=LABELS))


def factors_and_scale(method, psu):
    signs = linalg.hadamard(64)[1:][psu // 2] * (-1.0) ** psu[:, None]
    rows = linalg.hadamard(128)[1:]
    drawn = np.random.default_rng(0).multinomial(125, np.full(126, 1 / 126), 200).T
    return {
        "brr": (1 + signs, 1 / 64),
        "fay": (1 + 0.7 * signs, 1 / (64 * 0.7**2)),
        "jk1": ((psu[:, None] != np.arange(126)) * 126 / 125, 125 / 126),
        "sdr": (1 + (rows[psu] - rows[psu + 1]) / 2**1.5, 4 / 128),
        "bootstrap": (drawn[psu] * 126 / 125, 1 / 199),
    }[method]


@pytest.mark.parametrize("method", ["brr", "fay", "jk1", "sdr", "bootstrap"])
def test_each_method_gives_its_formula(method):
    data = households()
    factors, scale = factors_and_scale(method, data.psu.to_numpy())
    weights = factors * data[["w"]].to_numpy()
    reps = bb.Replicates(weights, method, rho=0.3 if method == "fay" else None)
    formula = "interval(y, y, weight=w, replicates=reps) ~ x"
    model = bmb.Model(
        formula, data, family=bb.Binned(latent="normal"), extra_namespace={"reps": reps}
    )
    idata = bb.fit(model, **FIT)

    def estimates(w):
        return [np.polyfit(data.x, data.y, 1, w=np.sqrt(w))[0], np.average(data.y, weights=w)]

    gaps = np.array([estimates(w) for w in weights.T]) - estimates(data.w)
    found = idata["posterior"]["x"].std(), bb.statistic_draws(model, idata, stats="mean").std()
    np.testing.assert_allclose(found, np.sqrt(scale * (gaps**2).sum(axis=0)), rtol=0.08)


def test_shares_of_a_real_survey_have_the_errors_of_r():
    if not (path := DATA / "recs_2015.csv.gz").exists():
        pytest.skip("The reference data are absent.")
    data = pd.read_csv(path)
    data["bin"] = pd.cut(data.DOLLAREL, [0, 500, 1000, 1500, 2000, 3000, np.inf], right=False)
    reps = bb.Replicates(data.filter(like="BRRWT"), "fay", rho=0.5)
    formula = "binned(bin, weight=NWEIGHT, replicates=reps) ~ Region"
    model = bmb.Model(formula, data, family=bb.Binned(), extra_namespace={"reps": reps})
    idata = bb.fit(model, **FIT)
    found = [
        bb.statistic_draws(model, idata, by, "above 1500").std(("chain", "draw"))
        for by in (None, "Region")
    ]
    svymean = [0.00806, 0.01277, 0.02027, 0.01397, 0.01871]
    np.testing.assert_allclose(np.hstack([np.ravel(x) for x in found]), svymean, rtol=0.15)


def replicated(data, frame=None, arguments="weight=w", **keywords):
    factors = factors_and_scale("brr", data.psu.to_numpy())[0]
    frame = pd.DataFrame(factors, data.index).mul(data.w, axis=0) if frame is None else frame
    formula = f"binned(bin, {arguments}, replicates=reps) ~ x"
    names = {"reps": bb.Replicates(frame, "brr")}
    family = bb.Binned(LABELS, "lognormal")
    return bmb.Model(formula, data, family=family, extra_namespace=names, **keywords)


def test_replicates_follow_their_rows_and_serve_the_checks():
    data = households()
    frame = pd.DataFrame(factors_and_scale("brr", data.psu.to_numpy())[0]).mul(data.w, axis=0)
    data.loc[::7, "x"] = np.nan
    models = replicated(data, frame[::-1], dropna=True), replicated(data.dropna())
    fits = [bb.fit(model, **FIT) for model in models]
    pd.testing.assert_frame_equal(*map(bb.summarize, models, fits))

    formula = "binned(bin, weight=w, cluster=psu, strata=pair) ~ x"
    family = bb.Binned(LABELS, "lognormal")
    clustered = bmb.Model(formula, data.dropna().assign(pair=data.psu // 2), family=family)
    expected = bb.loo(clustered, bb.fit(clustered, **FIT)).se
    assert bb.loo(models[0], fits[0]).se == pytest.approx(expected, rel=0.03)
    assert bb.ppc(models[0], fits[0], random_seed=1).attrs["p_value"] > 0.01
    new = bb.summarize(models[0], fits[0], data=pd.DataFrame({"x": [0.0], "w": 1.0}))
    assert new.lower[0] < 1 < new.upper[0]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda d: bb.Replicates(d[["w"]], "brr"), "fewer than two columns"),
        (lambda d: bb.Replicates(d[["w", "x"]], "jackknife"), "'jk1'"),
        (lambda d: bb.Replicates(d[["w", "x"]], "Fay"), "rho="),
        (lambda d: bb.Replicates(d[["w", "x"]], "brr", scale=[1, 2, 3]), "each of 2"),
        (lambda d: replicated(d, np.ones((1260, 4))), "factors by the weight"),
        (lambda d: replicated(d, np.ones((1000, 4))), "do not match"),
        (lambda d: replicated(d, d.assign(a=d.w)[["a", "w"]]), "the weight itself"),
        (lambda d: replicated(d, d.assign(a=d.w, b=d.w.shift())[["a", "b"]]), "'b'.* row 0"),
        (lambda d: replicated(d, arguments="weight=w, cluster=psu"), "place of cluster="),
        (lambda d: replicated(d, arguments="count=psu"), "Give weight="),
    ],
)
def test_bad_replicates_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build(households())


def test_arviz_gets_the_draws_for_which_importance_sampling_holds():
    model = replicated(households())
    idata = bb.fit(model, **FIT)
    with pytest.warns(UserWarning, match="prior_sensitivity"):
        model.compute_log_likelihood(idata)
    assert az.loo(idata).elpd == pytest.approx(bb.loo(model, idata).elpd, abs=0.5)
    with pytest.raises(ValueError, match="prior_sensitivity"):
        model.compute_log_prior(idata)


@pytest.mark.parametrize(
    "response", ["count=n, moe=moe", "count=n, moe=printed", "share=percent, moe=points"]
)
def test_a_margin_of_error_comes_back_as_the_interval(response):
    sampled = np.array([230, 270, 310, 190])
    moe = stats.norm.ppf(0.95) * 40.1 * np.sqrt(sampled * (1 - sampled / 1000))
    table = pd.DataFrame({"bin": LABELS, "n": 40.1 * sampled, "percent": sampled / 10, "moe": moe})
    table = table.assign(printed=[f"±{x:,.0f}" for x in moe], points=moe / 401)
    model = bmb.Model(f"binned(bin, {response}) ~ 1", table, family=bb.Binned(LABELS))
    idata = bb.fit(model, **FIT)
    row = bb.summarize(model, idata, stats="above 4").iloc[0]
    assert row.estimate == pytest.approx(0.19, abs=0.004)
    assert (row.upper - row.lower) / 2 == pytest.approx(table.points[3] / 100, rel=0.1)
    if "count" in response:
        mean, total = bb.summarize(model, idata, stats=["mean", "total"]).estimate
        assert total / mean == pytest.approx(40_100, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("moe=m", "count= or share="), ("count=n, moe=m, weight=n", "alone"), ("n, moe=m", "-5")],
)
def test_bad_margins_are_refused(arguments, message):
    table = pd.DataFrame({"bin": LABELS, "n": [40, 70, 20, 90], "m": [9, 9, -5, 9]})
    with pytest.raises(ValueError, match=message):
        bmb.Model(f"binned(bin, {arguments}) ~ 1", table, family=bb.Binned(LABELS))
