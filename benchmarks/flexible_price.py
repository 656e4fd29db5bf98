"""What learning the shape costs when the lognormal is true.

Run `python benchmarks/flexible_price.py`. Errors are root mean squared percent errors of the
teams' medians, and times are the processor's, for the whole of `bb.fit`.
"""

import time

import bambi as bmb
import cases
import numpy as np
import pandas as pd
from report import print_table
from scipy import optimize, stats

import bambi_binned as bb

SURVEYS = 20
TEAMS = 40


def true_median(mu: pd.Series) -> float:
    def excess(position: float) -> float:
        return stats.norm.cdf(position, mu, cases.SIGMA).mean() - 0.5

    return np.exp(optimize.brentq(excess, -20, 30))


def measure(respondents: int, latent: str) -> dict:
    errors, covered, seconds = [], [], []
    for seed in range(SURVEYS):
        survey = cases.survey(respondents, TEAMS, seed)
        family = bb.Binned(cases.TASK_TIME.labels, latent)
        model = bmb.Model("bin ~ task_type + (1|team)", survey, family=family)
        start = time.process_time()
        idata = bb.fit(model, random_seed=seed, progressbar=False)
        seconds.append(time.process_time() - start)
        table = bb.summarize(model, idata, "team").set_index("team")
        truth = survey.groupby("team").mu.agg(true_median)
        errors += list(100 * np.log(table.estimate / truth))
        covered += list(truth.between(table.lower, table.upper))
    return {
        "Respondents": respondents,
        "Family": latent,
        "Error, %": np.sqrt(np.mean(np.square(errors))),
        "Coverage": np.mean(covered),
        "Median seconds": np.median(seconds),
    }


if __name__ == "__main__":
    families = "lognormal", "flexible"
    print_table([measure(size, latent) for size in (5000, 5 * TEAMS) for latent in families])
