"""Peer (b): the model written by hand in PyMC, non-centred, rows merged, on nutpie's defaults."""

from time import perf_counter, process_time

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from cases import Case

from peers.run import CHAINS, CORES, DRAWS, Run

# Stands for an open end on the log axis, where infinity would make the gradient NaN.
FAR = 100.0


def sample(case: Case, seeds: range) -> list[Run]:
    model = _model(case)
    compiled = nutpie.compile_pymc_model(model)
    names = [name for name in model.named_vars if not name.startswith("raw_")]
    runs = []
    for seed in seeds:
        start = perf_counter()
        start_cpu = process_time()
        trace = nutpie.sample(
            compiled, draws=DRAWS, chains=CHAINS, cores=CORES, seed=seed, progress_bar=False
        )
        seconds = perf_counter() - start
        cpu_seconds = process_time() - start_cpu
        divergent_share = float(trace.sample_stats["diverging"].mean())
        parameters = trace.posterior.to_dataset()[names]
        runs.append(Run(parameters, divergent_share, seconds, cpu_seconds))
    return runs


def _model(case: Case) -> pm.Model:
    table = case.merged()
    spread = case.scale.spread
    design = pd.get_dummies(table[list(case.predictors)], drop_first=True).to_numpy(float)
    means = np.average(design, axis=0, weights=table["n"])
    with pm.Model() as model:
        # Centred predictors, as in Bambi and brms.
        intercept = pm.Normal("raw_intercept", case.scale.centre, spread)
        coefficients = pm.Normal("b", 0, spread, shape=len(means))
        pm.Deterministic("Intercept", intercept - means @ coefficients)
        mu = intercept + (design - means) @ coefficients
        for x, factor in case.groups:
            name, levels = f"{x}|{factor}", table[factor].cat
            sd = pm.HalfNormal(f"{name}_sigma", spread)
            z = pm.Normal(f"raw_{name}", shape=len(levels.categories))
            effect = pm.Deterministic(name, sd * z)[levels.codes.to_numpy(int)]
            mu += effect if x == "1" else effect * table[x].to_numpy()
        sigma = pm.HalfNormal("sigma", spread)
        bounds = np.log(table[["lower", "upper"]].to_numpy().clip(np.exp(-FAR), np.exp(FAR)))
        lower, upper = ((bound - mu) / sigma for bound in bounds.T)
        pm.Potential("raw_likelihood", (table["n"].to_numpy() * _log_mass(lower, upper)).sum())
    return model


def _log_mass(lower: pt.TensorVariable, upper: pt.TensorVariable) -> pt.TensorVariable:
    """Log standard normal mass. Subtracting the two smaller tails is safe to 37 deviations."""
    side = pt.switch(lower + upper > 0, 1.0, -1.0)
    lower_tail, upper_tail = (pt.erfc(side * z * np.sqrt(0.5)) for z in (lower, upper))
    return pt.log(0.5 * side * (lower_tail - upper_tail))
