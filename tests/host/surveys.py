"""A small survey, and ways to look inside a model without compiling or sampling it."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytensor
import xarray as xr
from scipy import stats

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.spec.posterior import build_fit, stamp_fit

SCALE = ["0-5 minutes", "5-60 minutes", "1-6 hours", "6-12 hours", "12-14 hours"]
EDGES = np.array([0, 5, 60, 360, 720, np.inf])
REWRITTEN = pytensor.compile.mode.Mode(linker="py", optimizer="fast_run").excluding("fusion")
PLAIN = pytensor.compile.mode.Mode(linker="py", optimizer=None)


def survey(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    team, task = rng.integers(6, size=rows), rng.integers(3, size=rows)
    x = rng.choice([1.0, 2.0, 4.0, 5.0, 7.0, 8.0], rows)
    minutes = rng.lognormal(3.5 + 0.4 * task + 0.1 * x + rng.normal(0, 0.4, 6)[team], 1.5)
    code = np.digitize(minutes, EDGES) - 1
    return pd.DataFrame(
        {
            "bin": np.array(SCALE)[code],
            "code": code,
            "minutes": minutes,
            "lower": EDGES[code],
            "upper": EDGES[code + 1],
            "task": np.array(["analysis", "coding", "writing"])[task],
            "team": np.array(list("ABCDEF"))[team],
            "unit": np.array(["north", "south"])[team % 2],
            "remote": np.where(rng.random(rows) < 0.5, "yes", "no"),
            "x": x,
            "size": rng.choice([1.0, 3.0], rows),
        }
    )


def model_of(formula, data=None, family=None, **options):
    """`formula` may hold several, with semicolons between them."""
    data = survey() if data is None else data
    formula = bmb.Formula(*formula.split("; "))
    return bmb.Model(formula, data, family=family or bb.Binned(SCALE, "lognormal"), **options)


def made_up_fit(model, draws=5, seed=0):
    """A fit in form only: random coefficients near a sensible value."""
    rng, variables = np.random.default_rng(seed), {}
    for term in read_spec(model).design.terms:
        values = rng.normal(0, 0.1, (2, draws, *term.shape))
        if term.kind == "scalar":
            values += 1.5 if model.family.law.links[term.parameter] == "log" else 0.4
        elif term.kind == "intercept" and term.parameter == "mu":
            values += term.prior.args["mu"]
        variables[term.name] = term.dims, values
        if term.kind == "group":
            dims = {dim: x for dim, x in term.dims.items() if not dim.endswith("__factor_dim")}
            shape = (2, draws, *map(len, dims.values()))
            variables[term.scale_name] = dims, rng.uniform(0.3, 0.6, shape)
    samples = xr.Dataset(coords={"chain": [0, 1], "draw": np.arange(draws)})
    return build_fit(read_spec(model), variables, samples)


def stamped_fit(model):
    """A made-up fit that records its model, as a real one does."""
    stamp_fit(read_spec(model), idata := made_up_fit(model), 0.0)
    return idata


def log_likelihood(model, seed=0):
    """Each row's log likelihood under a made-up fit, as [draw, row]."""
    idata = made_up_fit(model, seed=seed)
    model.compute_log_likelihood(idata)
    (values,) = idata["log_likelihood"].data_vars.values()
    return values.to_numpy().reshape(-1, values.sizes["__obs__"])


def lognormal_logp(lower, upper, mu, sigma):
    twin = stats.lognorm(sigma, scale=np.exp(mu))
    return np.log(twin.cdf(np.asarray(upper)) - twin.cdf(np.asarray(lower)))
