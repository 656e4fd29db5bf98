"""Incomes of all US counties from their 16 published bins, against the published statistics.

Run `python benchmarks/counties.py`. The published means, medians and Ginis are read only to
score the result, and the means for the column that takes them as known.
"""

import argparse
import resource
import sys
import time
import warnings

import bambi as bmb
import numpy as np
import pandas as pd
from report import print_table, reference_data

import bambi_binned as bb

HOUSEHOLDS_PER_RESPONDENT = 8
"""The published counts are estimates for the population, from a sample of about one in eight."""

SCORES = ("Gini", "Mean", "Median", "Gini, mean known")
BINSMOOTH = (2.90, 2.45, 1.00, 1.13)


def read_counties(long: pd.DataFrame) -> tuple[pd.DataFrame, bb.Bins, list[str]]:
    """One row for each county, its scale, and the names of the columns with its households."""
    wide = long.pivot(index=["fips", "state"], columns="bin_min", values="households")
    bins = bb.Bins.from_edges([*wide.columns, np.inf], unit="$")
    columns = [f"bin{number}" for number in range(len(wide.columns))]
    wide = wide.set_axis(columns, axis=1).reset_index()
    return wide.assign(households=wide[columns].sum(axis=1)), bins, columns


def build_model(
    counties: pd.DataFrame, bins: bb.Bins, columns: list[str], latent: str
) -> bmb.Model:
    sampled = (counties[columns] / HOUSEHOLDS_PER_RESPONDENT).round()
    family, terms = bb.Binned(bins, latent), "scale(log(households)) + (1|state) + (1|fips)"
    others = [f"{name} ~ {terms}" for name in family.auxiliary_parameters]
    formula = bmb.Formula(f"counts({', '.join(columns)}) ~ {terms}", *others)
    return bmb.Model(formula, counties.assign(**sampled), family=family)


def estimate(model: bmb.Model, idata, counties: pd.DataFrame, means: pd.Series, of: str) -> dict:
    """The table of each score. The bins' shares come from the counts before any rounding."""
    options = {"by": "fips", "of": of, "data": counties}
    free = bb.summarize(model, idata, stats=("gini", "mean", "median"), **options)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        known_mean = counties.fips.map(means)
        pinned = bb.summarize(model, idata, stats="gini", known_mean=known_mean, **options)
    print(*(note.message for note in notes), "", sep="\n")
    tables = [*(rows for _, rows in free.groupby("statistic")), pinned]
    return {score: rows.set_index("fips") for score, rows in zip(SCORES, tables, strict=True)}


def score(tables: dict, truth: pd.DataFrame) -> list[dict]:
    rows = [{"": name} for name in ("RMS error, %", "Mean error, %", "90% interval holds, %")]
    for name, table in tables.items():
        published = truth[f"{name.split(',')[0].lower()}_true"][table.index]
        error = 100 * (table.estimate.to_numpy() / published.to_numpy() - 1)
        held = 100 * published.between(table.lower, table.upper).mean()
        for row, value in zip(rows, (np.sqrt(np.mean(error**2)), error.mean(), held), strict=True):
            row[name] = f"{value:.3f}"
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latent", default="flexible")
    parser.add_argument("--every", type=int, default=1, help="use only every n-th county")
    arguments = parser.parse_args()
    paths = reference_data("county_bins.csv"), reference_data("county_true.csv")
    if None in paths:
        return
    counties, bins, columns = read_counties(pd.read_csv(paths[0]))
    counties, start = counties[:: arguments.every], time.perf_counter()
    model = build_model(counties, bins, columns, arguments.latent)
    idata = bb.fit(model, random_seed=1, progressbar=sys.stderr.isatty())
    fitted, truth = time.perf_counter(), pd.read_csv(paths[1], index_col="fips")
    peer = {"": "binsmooth's RMS error on all counties, %"}
    peer |= dict(zip(SCORES, BINSMOOTH, strict=True))
    for of in ("sample", "population"):
        rows = score(estimate(model, idata, counties, truth.mean_true, of), truth)
        print_table([*rows, peer], f'{len(counties):,} counties, {arguments.latent}, of="{of}"')
    costs = {
        "Fit, s": fitted - start,
        "Estimates, s": time.perf_counter() - fitted,
        "CPU, s": time.process_time(),
        "Peak memory, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
    }
    print_table([costs])


if __name__ == "__main__":
    main()
