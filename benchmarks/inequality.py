"""Inequality in the real populations of populations.csv, against their raw values.

Run `python benchmarks/inequality.py`. The first table is the coverage of 90% intervals in surveys
of 3,000 people. The second is the error of the Gini of each whole population, from its table of
counts with and without each bin's mean. Errors are 100 times the log ratio to the truth.
"""

import argparse
import logging
from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd
from populations import read_population
from report import print_table

import bambi_binned as bb

TRUTHS = {
    "p90/p10": lambda y: np.quantile(y, 0.9) / np.quantile(y, 0.1),
    "below 60% of median": lambda y: np.mean(y < 0.6 * np.median(y)),
    "top 10%": lambda y: np.sort(y)[-round(len(y) / 10) :].sum() / y.sum(),
}


def gini(values: np.ndarray) -> float:
    size = len(values)
    return (2 * np.arange(1, size + 1) - size - 1) @ np.sort(values) / (size * values.sum())


def fit(values: np.ndarray, cuts: list[float], seed: int) -> tuple:
    """The default model of the values' table, which has each bin's mean as `average`."""
    bins = bb.Bins.from_edges([0, *cuts, np.inf])
    in_bin = pd.Series(values).groupby(np.array(bins.labels)[np.digitize(values, cuts)])
    table = in_bin.agg(n="size", average="mean").reset_index(names="bin")
    model = bmb.Model("binned(bin, count=n) ~ 1", table, family=bb.Binned(bins))
    return model, bb.fit(model, random_seed=seed, progressbar=False)


def survey_once(values: np.ndarray, cuts: list[float], seed: int) -> pd.DataFrame:
    sample = np.random.default_rng(seed).choice(values, 3000)
    table = bb.summarize(*fit(sample, cuts, seed), stats=list(TRUTHS))
    truth = np.array([function(values) for function in TRUTHS.values()])
    table["coverage"] = (table["lower"] <= truth) & (truth <= table["upper"])
    with np.errstate(divide="ignore"):
        table["median error"] = 100 * np.abs(np.log(table["estimate"] / truth))
    return table


def gini_errors(values: np.ndarray, cuts: list[float]) -> dict[str, float]:
    fitted = fit(values, cuts, seed=0)
    errors = {}
    for name, means in {"counts": None, "counts and means": "average"}.items():
        table = bb.summarize(*fitted, stats="gini", of="sample", bin_means=means)
        errors[name] = 100 * np.log(table["estimate"].item() / gini(values))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--listing", default=Path(__file__).with_name("populations.csv"))
    arguments = parser.parse_args()
    logging.getLogger("bambi_binned").setLevel(logging.WARNING)
    listing = pd.read_csv(arguments.listing, keep_default_na=False)
    surveys = []
    ginis = []
    for listed in listing.itertuples():
        values = read_population(listed)["value"].to_numpy()
        cuts = [float(cut) for cut in listed.cuts.split()]
        for seed in range(arguments.repeats):
            surveys.append(survey_once(values, cuts, seed).assign(part=listed.part))
        ginis.append({"part": listed.part} | gini_errors(values, cuts))
    by_statistic = pd.concat(surveys).groupby(["part", "statistic"], sort=False, as_index=False)
    summary = by_statistic.agg({"coverage": "mean", "median error": "median"})
    print_table(summary, f"Surveys of 3,000 from {len(listing)} populations")
    errors = pd.DataFrame(ginis).groupby("part").agg(lambda x: np.sqrt(np.mean(x**2)))
    print_table(errors.reset_index(), "Root mean square error of the Gini")


if __name__ == "__main__":
    main()
