"""Under the default family, each term of the formula also moves the spread, skew and tails."""

import bambi as bmb
import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

import bambi_binned as bb
from bambi_binned.api import read_spec
from bambi_binned.latent.axis import IDENTITY
from bambi_binned.latent.record import MU, SIGMA
from bambi_binned.latent.shapes.sinh_arcsinh import SHAPE
from bambi_binned.likelihood.kernel import Kernel
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.layout import Cells

EDGES = [0, 5, 10, 20, 40, 80, np.inf]
QUICK = {"draws": 200, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}


def survey(size=6000):
    """The two values of `b` have one median, but other spreads and skews."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"b": rng.integers(2, size=size), "age": rng.integers(20, 30, size)})
    rows["place"] = rng.choice(list("pqrs"), size, p=[0.6, 0.2, 0.15, 0.05])
    rows["team"] = rng.integers(15, size=size)
    skewed = stats.skewnorm(6)
    logs = np.where(rows.b, 2 * (skewed.rvs(size, rng) - skewed.median()), rng.normal(0, 0.6, size))
    return rows.assign(y=15 * np.exp(logs), bin=lambda x: pd.cut(x.y, EDGES))


def model_of(*formulas, rows=None, **options):
    rows = survey(400) if rows is None else rows
    return bmb.Model(bmb.Formula(*formulas), rows, family=bb.Binned(), **options)


def added(model):
    return [term for term in read_spec(model).design.terms if term.recode]


def moved(model):
    return {term.parameter for term in added(model)}


@pytest.fixture(scope="module")
def fit():
    model = model_of("bin ~ b + (1|place)", rows=survey())
    return model, bb.fit(model, **QUICK)


@pytest.mark.parametrize("bounds", [(-np.inf, -30), (-2, 0.5), (0.9, 0.9), (1, 3), (40, np.inf)])
@pytest.mark.parametrize(("skew", "b"), [(0.0, 0.0), (0.7, -0.5), (-0.4, 0.3)])
def test_the_shape_agrees_with_mpmath(bounds, skew, b):
    def exact(mu, log_sigma, skew, b):
        def score(y):
            return mp.sinh(mp.exp(b) * mp.asinh((y - mu) / mp.exp(log_sigma)) - skew)

        lower, upper = bounds
        if lower == upper:
            return mp.log(mp.npdf(score(lower)) * mp.diff(score, lower))
        side = -1 if lower > 0 else 1
        return mp.log(abs(mp.ncdf(side * score(upper)) - mp.ncdf(side * score(lower))))

    shapes = bb.Parameter("a", "a", "identity"), bb.Parameter("b", "b", "identity")
    law = Law(bb.Latent("", SHAPE, IDENTITY, (MU, SIGMA, *shapes)))
    eta = 0.3, -0.2, skew, b
    kernel = Kernel(law, Cells.of(np.zeros(1, int), *bounds), 1)
    logp, gradient, _ = kernel.evaluate(np.array([eta]), weight=1.0)
    with mp.workdps(40):
        assert logp[0] == pytest.approx(float(exact(*eta)), rel=1e-9)
        expected = [
            float(mp.diff(exact, eta, tuple(order))) for order in np.eye(4, dtype=int).tolist()
        ]
    np.testing.assert_allclose(gradient[0], expected, rtol=1e-8, atol=1e-10)


def test_quantiles_invert_the_tails():
    log_p, upper = np.log([1e-200, 1e-3, 0.4])[:, None], np.array([False, True])
    below, above = SHAPE.log_tails(SHAPE.quantile(log_p, upper, 0.6, -0.3), 0.6, -0.3)
    np.testing.assert_allclose(np.where(upper, above, below), log_p + 0 * upper, rtol=1e-9)
    assert np.array(SHAPE.tails([-np.inf, np.inf], 0.6, -0.3)).tolist() == [[0, 1], [1, 0], [0, 0]]


def test_bambi_predicts_each_groups_own_shares(fit):
    model, idata = fit
    rows = model.data.groupby("b").head(150).sort_values("b")
    drawn = model.predict(idata, kind="response", data=rows, inplace=False, random_seed=0)
    bins = drawn["posterior_predictive"]["bin"].to_numpy().reshape(-1, 2, 150)
    shares = [np.bincount(bins[:, b].ravel(), minlength=6) / bins[:, b].size for b in (0, 1)]
    observed = pd.crosstab(model.data.b, model.data.bin, normalize="index")
    np.testing.assert_allclose(shares, observed, atol=0.02)


def test_the_graph_has_the_likelihood_that_bambi_reports(fit):
    model, idata = fit
    model.build()
    graph = remove_value_transforms(model.backend.model)
    idata = model.compute_log_likelihood(idata.isel(draw=slice(1)), inplace=False)
    point = {name: x.to_numpy()[0, 0] for name, x in idata["posterior"].items()}
    point["Intercept"] += point["b"] * model.data.b.mean()
    point["1|place_offset"] = point["1|place"] / point["1|place_sigma"]
    logp = graph.compile_logp(graph.observed_RVs, sum=False, mode="FAST_COMPILE")
    (expected,) = logp({x.name: point[x.name] for x in graph.free_RVs})
    np.testing.assert_allclose(idata["log_likelihood"]["bin"][0, 0], expected, rtol=1e-8)


def test_the_log_prior_has_the_added_terms(fit):
    model, idata = fit
    idata = model.compute_log_prior(idata.isel(draw=slice(3)), inplace=False)
    posterior = idata["posterior"]
    expected = stats.norm.logpdf(posterior["sigma_by_b"], 0, posterior["shape_by_b_sigma"])
    np.testing.assert_allclose(idata["log_prior"]["sigma_by_b"], expected)
    assert "sigma_by_b" in str(model)


@pytest.mark.parametrize(
    "codings",
    [
        ("b", "I(b + 1)", "C(b)", "S(b)", "0 + C(b)"),
        ("place", "T(place, 's')", "S(place)"),
        ("b * place", "S(b) * T(place, 'q')"),
        ("age * b", "I(12 * age + 2000) * C(b)"),
        ("age + I(age**2)", "I(age + 2000) + I((age + 2000)**2)"),
        ("C(team)", "S(team)", "0 + C(team)"),
        ("(b|team)", "(C(b)|team)"),
    ],
)
def test_the_prior_does_not_depend_on_coding(codings):
    def covariance(terms):
        """Of the rows' log spreads, when every learned scale is 1."""
        model = model_of(f"bin ~ {terms}")
        total = 0.0
        for term in (term for term in added(model) if term.parameter == "sigma"):
            total += (
                term.x @ term.x.T * (1 if term.level is None else term.level[:, None] == term.level)
            )
        return total[np.ix_(*[read_spec(model).design.pattern] * 2)]

    first, *others = map(covariance, codings)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-6)


@pytest.mark.parametrize("terms", ["age * place", "C(team) * b", "(age|team)", "bs(age, df=4)"])
def test_new_rows_get_the_columns_of_fitted_ones(terms):
    spec = read_spec(model_of(f"bin ~ {terms}"))
    rng = np.random.default_rng(0)
    draws = {t.name: rng.uniform(size=(1, t.levels, t.x.shape[1])) for t in spec.design.terms}
    new = spec.design_for(spec.frame[50:40:-1])
    own = spec.design.eta(draws)[:, spec.design.pattern[50:40:-1]]
    np.testing.assert_allclose(new.eta(draws)[:, new.pattern], own, atol=1e-10)


def test_a_far_value_moves_the_shape_no_further():
    design = read_spec(model_of("bin ~ age")).design_for(pd.DataFrame({"age": [40, 4000]}))
    (term,) = (term for term in design.terms if term.name == "sigma_by_age")
    assert term.x[0] == pytest.approx(term.x[1])
    assert term.x.max() < 3


def test_what_the_user_says_of_a_parameter_replaces_ours():
    assert moved(model_of("bin ~ b")) == {"sigma", "skew", "tail_power"}
    assert moved(model_of("bin ~ b", "sigma ~ age", "skew ~ 1")) == {"tail_power"}
    assert moved(model_of("bin ~ b", priors={"sigma": 1})) == {"skew", "tail_power"}
    assert moved(model_of("bin ~ 1 + offset(age)")) == set()
    assert list(read_spec(model_of("bin ~ 1", "sigma ~ b")).law.links) == ["mu", "sigma"]


def test_only_what_the_edges_can_tell_is_moved():
    def with_edges(*edges):
        rows = survey(400).assign(bin=lambda x: pd.cut(x.y, [0, *edges, np.inf]))
        return moved(model_of("bin ~ b", rows=rows))

    with pytest.warns(UserWarning, match="cannot identify"):
        assert with_edges(15) == set()
    assert with_edges(10, 20) == {"sigma"}
    assert with_edges(10, 20, 30) == {"sigma", "skew"}


def test_another_latent_has_the_terms_that_it_would_have_had():
    default = read_spec(model_of("bin ~ b + (1|team)"))
    named = read_spec(bmb.Model("bin ~ b + (1|team)", survey(400), family=bb.Binned(None, "gamma")))
    for one, other in (default, named), (named, default):
        changed = one.with_latent(other.law.latent.name).design
        assert [t.name for t in changed.terms] == [t.name for t in other.design.terms]


@pytest.mark.filterwarnings("error::UserWarning")
def test_terms_move_the_share_of_zeros():
    scale = ["None", "Under 10", "10-20", "20-40", "40 or more"]
    table = pd.DataFrame({"bin": scale * 2, "g": np.repeat(["a", "b"], 5)})
    table["n"] = [100, 200, 300, 300, 100, 600, 100, 100, 150, 50]
    model = bmb.Model("binned(bin, count=n) ~ g", table, family=bb.Binned(scale))
    new = pd.DataFrame({"g": np.repeat(["a", "b"], 50)})
    drawn = model.predict(bb.fit(model, **QUICK), "response", new, inplace=False, random_seed=0)
    (bins,) = drawn["posterior_predictive"].values()
    zeros = (bins.to_numpy() == 0).reshape(-1, 2, 50).mean(axis=(0, 2))
    np.testing.assert_allclose(zeros, [0.1, 0.6], atol=0.02)


def test_groups_that_are_tied_at_exact_values_share_one_spread():
    rows = survey(1000).assign(y=lambda x: x.y.mask((x.team == 0) & (x.index < 450), 37.5))
    model = model_of("interval(y, y) ~ b + (1|team)", rows=rows)
    assert {term.scale_name for term in added(model)} == {"shape_by_b_sigma"}


@pytest.mark.filterwarnings("error::bambi_binned.ConvergenceWarning")
def test_groups_that_each_keep_to_a_bin_or_two_share_one_shape():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"country": np.arange(60).repeat(12), "year": np.tile(np.arange(12), 60)})
    level = (
        rng.normal(3, 1, 60)[rows["country"]]
        + rng.normal(0, 0.02, 60)[rows["country"]] * rows["year"]
    )
    rows["bin"] = pd.cut(rng.lognormal(level, 0.15), EDGES)
    model = bmb.Model("bin ~ year + (1|country)", rows, family=bb.Binned())
    idata = bb.fit(model, random_seed=1, progressbar=False)
    assert {x for x in idata["posterior"] if "_by_" in x} == {
        "sigma_by_year",
        "shape_by_year_sigma",
    }
    medians = bb.summarize(model, idata, "country")["estimate"]
    assert np.corrcoef(np.log(medians), level.groupby(rows["country"]).median())[0, 1] > 0.95


@pytest.mark.filterwarnings("error::bambi_binned.ConvergenceWarning")
def test_a_very_skewed_predictor_is_sampled_as_easily_as_any():
    rng = np.random.default_rng(0)
    income = rng.lognormal(3, 0.6, 1500)
    rows = pd.DataFrame(
        {"wealth": income * rng.lognormal(0, 1.5, 1500), "bin": pd.cut(income, EDGES)}
    )
    idata = bb.fit(
        bmb.Model("bin ~ wealth", rows, family=bb.Binned()), random_seed=1, progressbar=False
    )
    assert idata["sample_stats"]["n_steps"].mean() < 10
