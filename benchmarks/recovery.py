"""Recovery of simulated truth, and the coverage of intervals: python benchmarks/recovery.py"""

import argparse
import warnings

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
from report import print_table
from scipy.special import expit
from truths import CONTINUOUS, TEXTBOOK, binned_survey

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling import convergence_problems, sample
from bambi_binned.survey.fits import adjusted_posterior

TEAMS = 12


def recovery(latent: str, size: float, seed: int) -> dict:
    """One default fit of `bin ~ x + (1|team)` to 3,000 respondents in eight bins."""
    rng, truth = np.random.default_rng(seed), TEXTBOOK[latent].near(size)
    unit = truth["sigma"] if latent in ("normal", "logistic", "t") else 0.5
    data = pd.DataFrame({"x": rng.integers(2, size=3000), "team": rng.integers(TEAMS, size=3000)})
    shift = unit * (0.6 * data["x"] + rng.normal(0, 0.3, TEAMS)[data["team"]]).to_numpy()
    edges, data["bin"] = binned_survey(latent, truth, shift, rng)
    model = bmb.Model("bin ~ x + (1|team)", data, family=bb.Binned(edges, latent))
    idata = sample(read_spec(model), cores=1, random_seed=seed)
    truth |= {"Intercept": truth.pop("mu"), "x": 0.6 * unit, "1|team_sigma": 0.3 * unit}
    draws = {name: idata["posterior"][name].to_numpy() for name in truth}
    return {
        "converged": not convergence_problems(idata),
        "r_hat": max(x.max().item() for x in az.rhat(idata).data_vars.values()),
        "effective": min(x.min().item() for x in az.ess(idata).data_vars.values()),
        "divergences": idata["sample_stats"]["diverging"].sum().item(),
        "error": max(abs(x.mean() - truth[name]) / x.std() for name, x in draws.items()),
        "covered": np.mean([covers(x, truth[name]) for name, x in draws.items()]),
    }


def covers(draws: np.ndarray, truth: float) -> bool:
    return 0.05 < np.mean(draws < truth) < 0.95


def recovery_table(seeds: int) -> None:
    rows = []
    for number, latent in enumerate(CONTINUOUS):
        for place, size in enumerate((1e-3, 0.4 if latent == "beta" else 1e6)):
            first = (2 * number + place) * seeds
            fits = pd.DataFrame([recovery(latent, size, first + seed) for seed in range(seeds)])
            rows.append(
                {
                    "Family": latent,
                    "Edges near": f"{size:g}",
                    "Converged": f"{fits['converged'].sum()} of {seeds}",
                    "Largest R-hat": f"{fits['r_hat'].max():.3f}",
                    "Least ESS": fits["effective"].min(),
                    "Most divergences": fits["divergences"].max(),
                    "Largest error (SD)": fits["error"].max(),
                    "90% intervals cover": f"{fits['covered'].mean():.0%}",
                }
            )
    print_table(rows, "Recovery with default settings")


MEDIAN = 30_000


def three_bins(rng: np.random.Generator, respondents: int, sigma: float) -> bmb.Model:
    edges = [0, 50_000, 60_000, np.inf]
    data = pd.DataFrame({"bin": pd.cut(rng.lognormal(np.log(MEDIAN), sigma, respondents), edges)})
    return bmb.Model("bin ~ 1", data, family=bb.Binned(edges, "lognormal"))


def weighted(rng: np.random.Generator, respondents: int, sigma: float, informative: bool):
    """Either the rich answer up to nine times as often, or the weights are only noise."""
    income = rng.lognormal(np.log(MEDIAN), sigma, 10 * respondents)
    chance = 0.1 + 0.8 * expit(np.log(income / MEDIAN) / sigma) if informative else 0.5
    asked = np.flatnonzero(rng.random(len(income)) < chance)[:respondents]
    weight = 1 / chance[asked] if informative else rng.lognormal(0, 1, respondents)
    edges = [0, 10_000, 20_000, 35_000, 50_000, 75_000, 150_000, np.inf]
    data = pd.DataFrame({"bin": pd.cut(income[asked], edges), "w": 1000 * weight})
    return bmb.Model("binned(bin, weight=w) ~ 1", data, family=bb.Binned(edges, "lognormal"))


STUDIES = {
    "Weights that undo a biased sample": (weighted, 1000, 0.8, True),
    "Weights unrelated to the answer": (weighted, 1000, 0.8, False),
    "Three bins, 100 respondents": (three_bins, 100, 0.8),
    "Three bins, 300 respondents": (three_bins, 300, 0.8),
    "Three bins, 2,000 respondents": (three_bins, 2000, 0.8),
    "Three bins, 300 respondents, sigma 0.5": (three_bins, 300, 0.5),
    "Three bins, 300 respondents, sigma 1.5": (three_bins, 300, 1.5),
}


def coverage_table(simulations: int) -> None:
    rows = []
    for name, (make, respondents, sigma, *more) in STUDIES.items():
        results = []
        for seed in range(simulations):
            with warnings.catch_warnings(action="ignore"):  # The top bin is sometimes empty.
                model = make(np.random.default_rng(seed), respondents, sigma, *more)
            spec = read_spec(model)
            idata = sample(spec, cores=1, random_seed=seed)
            posterior = adjusted_posterior(spec, idata)
            median = covers(np.exp(posterior["Intercept"]), MEDIAN)
            results.append(
                [median, covers(posterior["sigma"], sigma), not convergence_problems(idata)]
            )
        shares = [f"{share:.1%}" for share in np.mean(results, axis=0)]
        rows.append(
            {"Study": name} | dict(zip(["Median", "sigma", "Converged"], shares, strict=True))
        )
    print_table(rows, f"Coverage of 90% intervals in {simulations} simulations")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="fits for each family and size")
    parser.add_argument("--simulations", type=int, default=200, help="for each coverage study")
    arguments = parser.parse_args()
    if arguments.seeds:
        recovery_table(arguments.seeds)
    if arguments.simulations:
        coverage_table(arguments.simulations)
