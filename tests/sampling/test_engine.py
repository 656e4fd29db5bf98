"""The compiled density is PyMC's density after an exact change of variables."""

import bambi as bmb
import numpy as np
import pymc as pm
import pytest
from bambi import Prior
from scipy import sparse, stats

import bambi_binned as bb
from bambi_binned.host.priors import from_bambi
from bambi_binned.host.reading import read_spec
from bambi_binned.latent.native import pack, run
from bambi_binned.sampling import engine
from bambi_binned.sampling.approximation import Search
from bambi_binned.sampling.cholesky import Gaussian, Structure
from bambi_binned.sampling.prior_table import log_prior, prior_rows
from bambi_binned.sampling.problem import read_problem
from bambi_binned.sampling.quadratic import Assembly

HEAVY = Prior("StudentT", nu=4, sigma=Prior("Exponential", lam=2))
MODELS = {
    "teams": ("bin ~ task + year + (1|team)", bb.Binned(), {}),
    "crossed slopes": ("bin ~ z + (task|department) + (z|month)", bb.Binned(), {}),
    "scale": (bmb.Formula("bin ~ 0 + task + offset(z)", "sigma ~ z + (1|team)"), bb.Binned(), {}),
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
    "shared scale": ("count ~ task * month + (1|team)", "suppressed", {}),
}


class Density:
    def __init__(self, model, frozen):
        self.problem = read_problem(read_spec(model))
        self.mode = Search(self.problem).modes(np.random.default_rng(0))[0]
        with pytest.MonkeyPatch.context() as patch:
            if frozen:
                patch.setattr(Structure, "work", 10**12)
            self.tables = engine.tables_of(self.mode)
        assert self.tables.fresh != frozen
        self.words, self.size = pack(self.tables), self.tables.size + self.tables.scales

    def __call__(self, point):
        gradient, value = np.empty(self.size), np.empty(1)
        assert run(engine.callbacks()[0], self.size, point, gradient, value, self.words) == 0
        return value[0], gradient

    def expand(self, point):
        out = np.empty(self.size)
        run(engine.callbacks()[1], self.size, self.size, point, out, self.words)
        return np.append(out[self.mode.structure.place], out[self.problem.size :])


def slopes(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


def pymc_density(model, density):
    """The density of theta and tau, from Bambi's graph."""
    graph = pm.model.transform.conditioning.remove_value_transforms(model.backend.model)
    logp, design = graph.compile_logp(mode="FAST_COMPILE"), read_spec(model).design

    def at(values):
        variables = density.problem.variables(values[None, None], np.random.default_rng(0))
        point = {name: x[0, 0] for name, (_, x) in variables.items()}
        draws = {t.name: point[t.name].reshape(1, t.levels, -1) for t in design.terms}
        log_slope = 0.0
        for term in design.terms:
            value = point[term.name]
            if term.kind == "intercept":
                point[term.name] = value + np.sum(design.centring(term, draws))
            if term.kind == "scalar":
                log_slope += np.log(value * (1 - value) if "share" in term.name else value)
        return logp(point) + log_slope

    return at


@pytest.mark.parametrize("name", MODELS)
def test_the_density_is_pymcs_with_the_jacobian(survey, name):
    formula, family, priors = MODELS[name]
    family = bb.Suppressed() if family == "suppressed" else family
    model = bmb.Model(formula, survey(), family=family, priors=priors, noncentered=False)
    model.build()
    for frozen in (False, True):
        density = Density(model, frozen)
        reference, constants = pymc_density(model, density), []
        for point in np.random.default_rng(1).normal(size=(3, density.size)):
            value, gradient = density(point)
            numeric = slopes(lambda x, density=density: density(x)[0], point)
            np.testing.assert_allclose(gradient, numeric, rtol=1e-5, atol=1e-5)
            log_volume = np.linalg.slogdet(slopes(density.expand, point))[1]
            constants.append(value - log_volume - reference(density.expand(point)))
        assert np.ptp(constants) < 1e-5


def test_the_sparse_factor_agrees_with_dense_algebra():
    rng = np.random.default_rng(0)
    x = sparse.random_array((60, 40), density=0.06, rng=rng, format="csr")
    rows, sizes = sparse.vstack([x, sparse.eye_array(40)], format="csr"), [3] * 20 + [1] * 40
    blocks = [root @ root.T + np.eye(n) for n in sizes for root in [rng.normal(size=(n, n))]]
    slope, extra, theta = rng.normal(size=40), rng.random(40), rng.normal(size=40)
    assembly = Assembly(rows, np.array(sizes))
    values = assembly.values(np.concatenate(blocks, axis=None), theta, slope)
    gaussian = Gaussian.of(assembly.structure, values, extra)

    matrix = (rows.T @ sparse.block_diag(blocks) @ rows).toarray()
    dense = matrix + np.diag(extra)
    mean = np.linalg.solve(dense, matrix @ theta + slope)
    np.testing.assert_allclose(gaussian.mean, mean)
    np.testing.assert_allclose(gaussian.variance(), np.linalg.inv(dense).diagonal())
    assert gaussian.log_volume == pytest.approx(-np.linalg.slogdet(dense)[1] / 2)
    distance = (theta - mean) @ dense @ (theta - mean)
    assert (gaussian.standardise(theta) ** 2).sum() == pytest.approx(distance)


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

    rows, points = prior_rows(from_bambi(prior), link, 1), np.array([[-2.0], [0.3], [1.7]])
    values, gradients, _ = zip(*(log_prior(rows, v) for v in points), strict=True)
    assert np.ptp(values - expected(points[:, 0])) < 1e-12
    np.testing.assert_allclose(gradients, [slopes(expected, v)[0] for v in points], atol=1e-8)
