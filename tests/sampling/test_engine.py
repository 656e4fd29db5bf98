"""The compiled density is PyMC's density after an exact change of variables."""

import bambi as bmb
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from bambi import Prior
from scipy import sparse, stats

import bambi_binned as bb
from bambi_binned.host.priors import from_bambi
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling import cholesky, problem
from bambi_binned.sampling.cholesky import Factor, elimination_order
from bambi_binned.sampling.engine import Engine
from bambi_binned.sampling.prior_table import PriorTable, prior_rows
from bambi_binned.sampling.problem import read_problem
from bambi_binned.sampling.search import Search
from bambi_binned.sampling.unknowns import places_of, prior_precision, unknown_count
from bambi_binned.spec.effects import level_places

HEAVY = Prior("StudentT", nu=4, sigma=Prior("Exponential", lam=2))
MODELS = {
    "teams": ("bin ~ task + year + (1|team)", bb.Binned(latent="lognormal"), {}),
    "default": ("bin ~ task + (1|department)", bb.Binned(), {}),
    "crossed slopes": (
        "bin ~ z + (task|department) + (z|month)",
        bb.Binned(latent="lognormal"),
        {},
    ),
    "scale": (
        bmb.Formula("bin ~ 0 + task + offset(z)", "sigma ~ z + (1|team)"),
        bb.Binned(latent="lognormal"),
        {},
    ),
    "own priors": (
        "bin ~ task + (1|team) + (1|month)",
        bb.Binned(None, "dagum"),
        {
            "Intercept": Prior("Cauchy", alpha=3, beta=1),
            "task": Prior("Laplace", mu=[0, 1], b=0.5),
            "1|team": HEAVY,
            "1|month": Prior("Normal", sigma=Prior("LogNormal")),
            "sigma": Prior("HalfCauchy", beta=5),
            "p": Prior("InverseGamma", alpha=3, beta=2),
        },
    ),
    "mixture": (
        bmb.Formula("bin ~ (1|team)", "share2 ~ z"),
        bb.BinnedMixture(shared_sigma=True),
        {},
    ),
    "shared scale": (
        "count ~ task * month + (1|team)",
        "suppressed",
        {"common": bb.SharedScalePrior()},
    ),
    "exchangeable": ("count ~ task * month + year + task:year + (1|team)", "suppressed", {}),
    "exchangeable without an intercept": ("count ~ 0 + task + month + z", "suppressed", {}),
}


class Density:
    def __init__(self, spec):
        self.problem = read_problem(spec)
        rng = np.random.default_rng(0)
        engine = Engine(Search(self.problem).modes(rng)[0])
        self.size = engine.dimension
        self.compiled = engine.density()

    def __call__(self, point):
        return self.compiled.at(point), self.compiled.gradient.copy()

    def expand(self, point):
        self.compiled.at(point)
        return self.compiled.draw.copy()

    def effects(self, values):
        """The graph's variables that a fit leaves out: effects, and the multipliers of levels."""
        problem, found = self.problem, {}
        places = places_of(problem.design, unknown_count)
        unknowns = np.zeros(places[-1][1].stop)
        unknowns[problem.order] = values[: problem.size]
        for term, place in reversed(places):
            if term.prior.is_exchangeable:
                found[f"{term.name}_offset"] = unknowns[place]
            if "level_scale" in term.prior.args:
                count = level_places(term).max() + 1
                values, found[f"{term.name}_levels_offset"] = np.split(values, [-count])
        return found


def slopes(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


def pymc_density(model, density):
    """The density of theta and tau, from Bambi's graph."""
    graph = pm.model.transform.conditioning.remove_value_transforms(model.backend.model)
    logp, design = graph.compile_logp(mode="FAST_COMPILE"), read_spec(model).design

    def at(values):
        reported = density.problem.reported(values[None])
        variables = density.problem.variables(reported[None], np.random.default_rng(0))
        point = {name: x[0, 0] for name, (_, x) in variables.items()}
        draws = {t.name: point[t.name].reshape(1, t.levels, -1) for t in design.terms}
        log_slope = 0.0
        for term in design.terms:
            value = point[term.name]
            if term.kind == "intercept":
                point[term.name] = value + np.sum(design.centring(term, draws))
            if term.kind == "scalar":
                log_slope += np.log(value * (1 - value) if "share" in term.name else value)
        point |= density.effects(values)
        return logp({x.name: point[x.name] for x in graph.free_RVs}) + log_slope

    return at


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_density_is_pymcs_with_the_jacobian(survey, name, staged, monkeypatch):
    formula, family, priors = MODELS[name]
    family = bb.Suppressed("poisson") if family == "suppressed" else family
    model = bmb.Model(formula, survey(), family=family, priors=priors, noncentered=False)
    model.build()
    if staged:
        monkeypatch.setattr(problem, "SMALL", 3)
        monkeypatch.setattr(cholesky, "SMALL", 3)
        monkeypatch.setattr(cholesky, "_DENSE_SHARE", 1.0)
    density = Density(read_spec(model))
    reference, constants = pymc_density(model, density), []
    for point in np.random.default_rng(1).normal(size=(3, density.size)):
        value, gradient = density(point)
        numeric = slopes(lambda x: density(x)[0], point)
        np.testing.assert_allclose(gradient, numeric, rtol=1e-5, atol=1e-5)
        log_volume = np.linalg.slogdet(slopes(density.expand, point))[1]
        constants.append(value - log_volume - reference(density.expand(point)))
    assert np.ptp(constants) < 1e-5


def test_elimination_in_stages_agrees_with_dense_algebra():
    rng = np.random.default_rng(0)
    team = np.arange(3000) % 800
    factors = [team, team // 2, rng.integers(5, size=3000)]
    x = sparse.hstack([sparse.eye_array(f.max() + 1, format="csr")[f] for f in factors], "csr")
    order, stages = elimination_order((x.T @ x).tocsr())
    assert stages == [800, 400]
    matrix = (x[:, order].T @ (x[:, order] * rng.random((3000, 1)))).tocsr()
    precision, right = 1 + rng.random((2, len(order)))
    factor = Factor.of(matrix, precision, stages)

    dense = matrix.toarray() + np.diag(precision)
    np.testing.assert_allclose(factor.solve(right), np.linalg.solve(dense, right))
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    upper = factor.cross_terms.toarray() + np.diag(factor.pivots)
    np.testing.assert_allclose(upper.T / factor.pivots @ upper, dense, atol=1e-9)
    np.testing.assert_allclose(factor.variances(), np.linalg.inv(dense).diagonal(), rtol=0.25)


@pytest.mark.parametrize("name", ["teams", "scale", "own priors"])
def test_the_curvature_is_the_derivative_of_the_slope(survey, name):
    formula, family, _ = MODELS[name]
    model = bmb.Model(formula, survey(20_000), family=family)
    search = Search(read_problem(read_spec(model)))
    mode = search.modes(np.random.default_rng(0))[0]
    numeric = -slopes(lambda theta: search.objective(theta)[1], mode.theta)
    unit = np.sqrt(numeric.diagonal())
    found = search.objective.curvature(mode.theta).matrix
    # Making each pattern's part definite moves it a little.
    np.testing.assert_allclose((found - numeric) / unit / unit[:, None], 0, atol=0.05)


def test_the_prior_precision_is_that_of_the_priors_with_their_learned_scales(survey):
    priors = {"Intercept": Prior("Normal", sigma=5), "z": Prior("Normal", sigma=0.5)}
    priors["sigma"] = Prior("LogNormal", sigma=0.25)
    family = bb.Binned(latent="lognormal")
    model = bmb.Model("bin ~ z + (1|department)", survey(), family=family, priors=priors)
    posterior = xr.Dataset({"1|department_sigma": (("chain", "draw"), [[1.0, 7.0]])})
    found = prior_precision(read_spec(model).design, np.ones(7), posterior)
    np.testing.assert_allclose(found, [1 / 25, 4, *[1 / 25] * 4, 16])


@pytest.mark.parametrize(
    ("prior", "link", "reference"),
    [
        (Prior("Normal", mu=1, sigma=2), "identity", stats.norm(1, 2)),
        (Prior("StudentT", nu=3, mu=1, sigma=2), "identity", stats.t(3, 1, 2)),
        (Prior("Cauchy", alpha=1, beta=2), "identity", stats.cauchy(1, 2)),
        (Prior("Laplace", mu=1, b=2), "identity", stats.laplace(1, 2)),
        (Prior("LogNormal", mu=1, sigma=2), "log", stats.lognorm(2, scale=np.e)),
        (Prior("HalfNormal", sigma=2), "log", stats.halfnorm(scale=2)),
        (Prior("HalfStudentT", nu=3, sigma=2), "log", stats.t(3, scale=2)),
        (Prior("HalfCauchy", beta=2), "log", stats.halfcauchy(scale=2)),
        (Prior("Exponential", lam=2), "log", stats.expon(scale=0.5)),
        (Prior("Gamma", alpha=3, beta=2), "log", stats.gamma(3, scale=0.5)),
        (Prior("InverseGamma", alpha=3, beta=2), "log", stats.invgamma(3, scale=2)),
        (Prior("Beta", alpha=3, beta=2), "logit", stats.beta(3, 2)),
        (Prior("Normal", mu=1, tau=4), "identity", stats.norm(1, 0.5)),
        (Prior("StudentT", nu=3, lam=4), "identity", stats.t(3, 0, 0.5)),
        (Prior("LogNormal", tau=4), "log", stats.lognorm(0.5)),
        (Prior("HalfNormal", tau=0.25), "log", stats.halfnorm(scale=2)),
        (Prior("HalfStudentT", nu=3, lam=4), "log", stats.t(3, scale=0.5)),
        (Prior("Exponential", scale=2), "log", stats.expon(scale=2)),
        (Prior("ChiSquared", nu=3), "log", stats.chi2(3)),
        (Prior("Gamma", mu=2, sigma=1), "log", stats.gamma(4, scale=0.5)),
        (Prior("InverseGamma", mu=1, sigma=0.5), "log", stats.invgamma(6, scale=5)),
        (Prior("Beta", mu=0.6, nu=5), "logit", stats.beta(3, 2)),
        (Prior("Beta", mu=0.6, sigma=0.2), "logit", stats.beta(3, 2)),
    ],
)
def test_each_prior_is_scipys_on_the_link_scale(prior, link, reference):
    def expected(v):
        share = 1 / (1 + np.exp(-v))
        value, slope = {
            "identity": (v, 1),
            "log": (np.exp(v),) * 2,
            "logit": (share, share * (1 - share)),
        }[link]
        return reference.logpdf(value) + np.log(slope)

    table = PriorTable.of(prior_rows(from_bambi(prior), link, 1))
    points = np.array([[-2.0], [0.3], [1.7]])
    values, gradients, _ = zip(*map(table.at, points), strict=True)
    assert np.ptp(values - expected(points[:, 0])) < 1e-12
    np.testing.assert_allclose(gradients, [slopes(expected, v)[0] for v in points], atol=1e-7)
