"""For models drawn at random, the engine, Bambi's graph and the Spec's graph have one density."""

import bambi as bmb
import numpy as np
import pymc as pm
import pytest
from bambi import Prior

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling.graph import posterior_graph

from .test_engine import Density, slopes

LATENTS = ("lognormal", "gamma", "weibull", "loglogistic", "dagum", "normal", "t")
COMMON = ("task", "z", "year", "z:task", "bs(w, df=4)", "poly(w, 1)", "offset(z)")
GROUPS = (
    "(1|team)",
    "(z|month)",
    "(0 + task|department)",
    "(1|task:month)",
    "(0 + z:w|department)",
    "(0 + poly(w, 1)|month)",
)
REAL = (
    Prior("Normal", mu=0.1, sigma=0.7),
    Prior("Normal", mu=0, tau=3),
    Prior("StudentT", nu=4, mu=0, lam=2),
    Prior("Cauchy", alpha=0, beta=1),
    Prior("Laplace", mu=0.2, b=0.5),
)
POSITIVE = (
    Prior("HalfNormal", tau=0.5),
    Prior("HalfCauchy", beta=2),
    Prior("HalfStudentT", nu=3, sigma=2),
    Prior("LogNormal", mu=0, sigma=0.5),
    Prior("Exponential", scale=2),
    Prior("Gamma", mu=2, sigma=1),
    Prior("InverseGamma", mu=2, sigma=1),
)
SHARE = (Prior("Beta", mu=0.4, sigma=0.1), Prior("Beta", alpha=2, beta=3))


def one_of(options, rng):
    return options[rng.integers(len(options))]


def draw_family(rng):
    kind = rng.choice(["binned", "truncated", "mixture", "counts"], p=[0.4, 0.15, 0.2, 0.25])
    if kind == "counts":
        return "count", bb.Suppressed(one_of(("poisson", "negativebinomial"), rng))
    response = one_of(("bin", "binned(bin, count=people)", "binned(bin, weight=w)"), rng)
    if kind == "mixture":
        return response, bb.BinnedMixture(None, "lognormal", shared_sigma=rng.random() < 0.5)
    ends = "truncate" if kind == "truncated" else "open"
    return response, bb.Binned(None, one_of(LATENTS, rng), ends=ends)


def draw_model(data, rng):
    response, family = draw_family(rng)
    terms = [*rng.choice(COMMON, rng.integers(1, 4), replace=False)]
    terms += [*rng.choice(GROUPS, rng.integers(3), replace=False)]
    formulas = [f"{response} ~ {' + '.join(terms)}"]
    for name in family.auxiliary_parameters:
        if rng.random() < 0.25:
            formulas.append(f"{name} ~ {one_of(('z', '0 + task', '(1|month)'), rng)}")
    options = {"noncentered": rng.random() < 0.5, "center_predictors": rng.random() < 0.8}
    model = bmb.Model(bmb.Formula(*formulas), data, family=family, **options)

    priors = {}
    for name, term in model.parameters["mu"].terms.items():
        if term.kind != "offset" and rng.random() < 0.5:
            group_prior = Prior("Normal", mu=0, sigma=one_of(POSITIVE, rng))
            priors[name] = group_prior if "|" in name else one_of(REAL, rng)
    for name in model.marginal_parameters:
        if rng.random() < 0.6:
            is_share = family.law.links[name] == "logit"
            priors[name] = one_of((*SHARE, 0.3) if is_share else (*POSITIVE, 1.5), rng)
    model.set_priors(priors)
    return model


def graph_density(graph, spec):
    """The log density of a fit's variables, with scalar parameters on their link scale."""
    graph = pm.model.transform.conditioning.remove_value_transforms(graph)
    logp, design = graph.compile_logp(mode="FAST_COMPILE"), spec.design

    def at(variables, effects):
        point = {name: values[0, 0] for name, (_, values) in variables.items()} | effects
        draws = {t.name: point[t.name].reshape(1, t.levels, -1) for t in design.terms}
        log_jacobian = 0.0
        for term in design.terms:
            value = point[term.name]
            if term.kind == "intercept":
                point[term.name] = value + np.sum(design.centring(term, draws))
            elif term.kind == "scalar":
                is_share = design.links[term.parameter] == "logit"
                log_jacobian += np.log(value * (1 - value) if is_share else value)
            elif term.kind == "group" and f"{term.name}_offset" in graph.named_vars:
                point[f"{term.name}_offset"] = value / point[term.scale_name]
                log_jacobian -= term.levels * np.log(point[term.scale_name]).sum()
        return logp({x.name: point[x.name] for x in graph.free_RVs}) + log_jacobian

    return at


@pytest.mark.parametrize("seed", range(30))
def test_three_densities_agree(survey, seed):
    rng = np.random.default_rng(seed)
    data = survey(rows=120, seed=seed)
    data = data.assign(w=rng.uniform(0.5, 2, 120), people=rng.integers(1, 4, 120))
    model = draw_model(data, rng)
    model.build()
    spec = read_spec(model)
    engine = Density(spec)
    bambis = graph_density(model.backend.model, spec)
    ours = graph_density(posterior_graph(spec), spec)
    constants = []
    for point in rng.normal(0, 0.5, (3, engine.size)):
        reported = engine.problem.reported(engine.expand(point)[None])
        variables = engine.problem.variables(reported[None], rng)
        effects = engine.effects(engine.expand(point))
        expected = bambis(variables, effects)
        assert ours(variables, effects) == pytest.approx(expected, rel=1e-9), str(model)
        log_volume = np.linalg.slogdet(slopes(engine.expand, point))[1]
        constants.append(engine(point)[0] - log_volume - expected)
    assert np.ptp(constants) < 1e-5, str(model)
