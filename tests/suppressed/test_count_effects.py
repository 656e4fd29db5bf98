"""The exchangeable prior is the same for every order and coding of the levels."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling.graph import draw_prior
from bambi_binned.sampling.problem import read_problem
from bambi_binned.spec.posterior import term_draws


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    levels = {"a": list("pqrs"), "b": list("xyz"), "c": list("uv"), "year": [2010, 2011, 2015]}
    data = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    return data.assign(dose=rng.normal(3, 2, len(data)), n=rng.poisson(8, len(data)))


def spec_of(terms, data, **options):
    return read_spec(bmb.Model(f"n ~ {terms}", data, family=bb.Suppressed("poisson"), **options))


def reverse(data):
    return data.replace({"a": dict(zip("pqrs", "srqp", strict=True)), "b": {"x": "z", "z": "x"}})


def covariance_of_rows(spec):
    """Of the centred linear predictor, through the reported coefficients, at scales of one."""
    problem, design = read_problem(spec), spec.design
    x = np.hstack([term.x for term in design.terms]) @ problem.to_reported
    np.testing.assert_allclose(problem.x[0].toarray(), x, atol=1e-6)
    x = x[design.pattern][:, problem.pooled.index] * problem.pooled.factor
    x -= x.mean(axis=0)
    return x @ x.T


@pytest.mark.parametrize(
    "terms",
    [
        "a * b",
        "a * b * c",
        "a + a:b",
        "a:b",
        "a * year",
        "year * b * a",
        "year + a:year",
        "a * year * dose",
        "a * bs(dose, df=4) + b",
        "b * (year + I(year**2))",
        "0 + c + a * b",
        "0 + c * b + a",
    ],
)
def test_the_prior_of_the_rates_ignores_the_order_of_the_levels(table, terms):
    first, second = (covariance_of_rows(spec_of(terms, x)) for x in (table, reverse(table)))
    np.testing.assert_allclose(first, second, atol=1e-6 * first.max())


@pytest.mark.parametrize(
    "terms", ["a * b", "C(a, Sum) * b", "C(a, Treatment('r')) * C(b, Sum)", "b * C(a, Sum)"]
)
def test_every_coding_gives_the_prior_of_group_terms(table, terms):
    same_a, same_b = (np.equal.outer(*[table[name].to_numpy()] * 2) * 1.0 for name in "ab")
    centre = np.eye(len(table)) - 1 / len(table)
    expected = centre @ (same_a + same_b + same_a * same_b) @ centre
    np.testing.assert_allclose(covariance_of_rows(spec_of(terms, table)), expected, atol=1e-9)


def test_the_origin_and_unit_of_a_covariate_do_not_matter(table):
    months = table.assign(year=12 * (table.year - 2010))
    first, second = (covariance_of_rows(spec_of("a * year", x)) for x in (table, months))
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_effects_are_as_sparse_as_group_terms(table):
    problem = read_problem(spec_of("C(a, Sum) * b + year + C(a, Sum):year", table))
    assert (problem.x[0].count_nonzero(axis=1) == 6).all()


def test_a_users_prior_is_on_the_reported_coefficients(table):
    own = {"a": bmb.Prior("Normal", mu=0.5, sigma=0.001)}
    model = bmb.Model("n ~ a * b", table, family=bb.Suppressed("poisson"), priors=own)
    posterior = bb.fit(model, draws=300, cores=1, random_seed=1)["posterior"]
    np.testing.assert_allclose(posterior["a"], 0.5, atol=0.006)


def test_the_engine_and_the_graph_have_one_prior(table):
    """With nothing known of the counts, the posterior is the prior."""
    data = table.assign(n="1+", cell=np.arange(len(table)))
    high = {"Intercept": bmb.Prior("Normal", mu=40, sigma=1)}
    with pytest.warns(UserWarning, match="Every cell is hidden"):
        model = bmb.Model(
            "n ~ a * b + a * year", data, family=bb.Suppressed("poisson"), priors=high
        )
    spec = read_spec(model)
    fit = bb.fit(model, draws=1500, cores=1, random_seed=1)["posterior"].to_dataset()
    prior = draw_prior(spec, 3000, np.random.default_rng(1))["posterior"].to_dataset()
    assert set(fit) == set(prior)
    sampled, drawn = (term_draws(spec.design, x) for x in (fit, prior))
    for name in sampled:
        assert stats.ks_2samp(sampled[name][:, 0, -1], drawn[name][:, 0, -1]).statistic < 0.06


def test_bambis_graph_follows_aliases_and_later_priors(table):
    model = bmb.Model("n ~ a * b", table, family=bb.Suppressed("poisson"))
    model.set_alias({"a:b": "both"})
    model.set_priors({"b": bmb.Prior("Normal", mu=0, sigma=1)})
    model.build()
    prior = model.prior_predictive(5, random_seed=1)["prior"]
    assert {"a", "a_sigma", "b", "both", "both_sigma"} <= set(prior)
    assert "b_sigma" not in prior


def test_renaming_the_levels_leaves_the_rates(table):
    data = table[(table.c == "u") & (table.year == 2010)].assign(cell=range(12))
    data["n"] = ["<6", "<6", "<6", "30", "9", "12", "7", "25", "<6", "14", "40", "8"]
    data = data.iloc[1:]  # Without the cell of both references.
    rates = []
    for own in data, reverse(data):
        model = bmb.Model("n ~ a * b", own, family=bb.Suppressed("poisson"))
        fit = bb.fit(model, draws=4000, cores=1, random_seed=1)
        rates.append(bb.summarize(model, fit, by="cell").estimate)
    np.testing.assert_allclose(*rates, rtol=0.05)


def test_only_the_levels_of_small_factors_get_multipliers():
    cells = pd.MultiIndex.from_product([map(str, range(25)), list("xyz")], names=["a", "b"])
    problem = read_problem(spec_of("a * b", cells.to_frame(index=False).assign(n=8)))
    assert len(problem.scale_priors) == len(problem.scales) + 3
