"""Large and hard fits with default settings, each in a process of its own.

    python benchmarks/large.py [case ...] [--against CHECKOUT] [--full] [--rscript PATH]

`--against` also fits with the package in another checkout, and gives the ratio of the times. The
slowest cases are then made smaller for both, unless `--full` is given. With R's survival package,
the lognormal survey is also fitted by `survreg`.
"""

import argparse
import json
import logging
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from cases import survey
from report import DATA, print_table

import bambi_binned as bb

HERE = Path(__file__).resolve().parents[1]
INCOME_EDGES = np.array([0, 15, 25, 35, 50, 75, 100, 150, np.inf])
MOST_CHECKED = 500
"""The diagnostics of a variable with more values than this are those of an even selection."""

SURVREG = """
library(survival)
d <- read.csv(commandArgs(TRUE)[1])
f <- Surv(lo, hi, type = "interval2") ~ a + b + c + d + e + factor(state)
cat(median(replicate(3, system.time(survreg(f, d, dist = "lognormal"))[["elapsed"]])))
"""


def binned_model(formula: str, data: pd.DataFrame, log_income: np.ndarray, latent="flexible"):
    scale = bb.Bins.from_edges(INCOME_EDGES)
    data = data.assign(bin=pd.cut(np.exp(log_income), INCOME_EDGES, labels=scale.labels))
    return bmb.Model(formula, data, family=bb.Binned(scale, latent))


def large_survey(rows: int, latent: str = "flexible") -> bmb.Model:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 5))
    state = rng.integers(50, size=rows)
    mu = 3.9 + x @ [0.2, -0.1, 0.15, 0, 0.05] + rng.normal(0, 0.2, 50)[state]
    data = pd.DataFrame(x, columns=list("abcde")).assign(state=state)
    formula = "bin ~ a + b + c + d + e + (1|state)"
    return binned_model(formula, data, rng.normal(mu, 0.7), latent)


def crossed(levels: int) -> bmb.Model:
    rng = np.random.default_rng(0)
    school, town = rng.integers(levels, size=(2, 20 * levels))
    mu = 3.9 + rng.normal(0, 0.3, levels)[school] + rng.normal(0, 0.2, levels)[town]
    data = pd.DataFrame({"school": school, "town": town})
    return binned_model("bin ~ (1|school) + (1|town)", data, rng.normal(mu, 0.7))


def many_groups(groups: int, as_table: bool = False) -> bmb.Model:
    rng = np.random.default_rng(0)
    group = np.arange(25 * groups) % groups
    log_income = rng.normal(3.9 + rng.normal(0, 0.3, groups)[group], 0.7)
    if not as_table:
        return binned_model("bin ~ (1|g)", pd.DataFrame({"g": group}), log_income)
    scale = bb.Bins.from_edges(INCOME_EDGES)
    answers = pd.cut(np.exp(log_income), INCOME_EDGES, labels=scale.labels)
    table = pd.DataFrame({"g": group, "bin": answers}).value_counts().reset_index(name="n")
    return bmb.Model("binned(bin, count=n) ~ (1|g)", table, family=bb.Binned(scale))


def gb2_teams(teams: int) -> bmb.Model:
    rng = np.random.default_rng(0)
    data = survey(125 * teams, teams)
    mu = 3.9 + 0.2 * data["task_type"].cat.codes + rng.normal(0, 0.2, teams)[data["team"].cat.codes]
    noise = 0.5 * np.log(rng.gamma(1.5, size=len(mu)) / rng.gamma(2.0, size=len(mu)))
    return binned_model("bin ~ task_type + (1|team)", data, mu.to_numpy() + noise, "gb2")


def county_table(counties: int) -> bmb.Model:
    """Deaths by county, age and year, with counts under 10 hidden."""
    rng = np.random.default_rng(1)
    county, age, year = np.indices((counties, 10, 5)).reshape(3, -1)
    people = np.round(rng.lognormal(7.5, 1.2, counties)[county] * rng.uniform(0.5, 1.5, len(age)))
    log_rate = -7 + 0.35 * age + 0.02 * year + rng.normal(0, 0.3, counties)[county]
    deaths = rng.poisson((people + 1) * np.exp(log_rate))
    data = pd.DataFrame({"county": county, "age": age.astype(str), "year": year})
    data = data.assign(people=people + 1, deaths=np.where(deaths < 10, "<10", deaths.astype(str)))
    formula = "suppressed(deaths) ~ age + year + (1|county) + offset(log(people))"
    return bmb.Model(formula, data, family=bb.Suppressed("poisson"))


def county_incomes(counties: int, latent: str = "flexible") -> bmb.Model:
    from counties import build_model, read_counties

    table, bins, columns = read_counties(pd.read_csv(DATA / "county_bins.csv"))
    return build_model(table[:: round(len(table) / counties)], bins, columns, latent)


def spare_components(components: int) -> bmb.Model:
    """The answers come from three."""
    rng = np.random.default_rng(0)
    team = rng.integers(12, size=5000)
    mu = 1.1 * rng.integers(3, size=5000) + rng.normal(0, 0.1, 12)[team]
    edges = np.r_[0, np.exp(np.linspace(-0.5, 2.7, 16)).round(2), np.inf]
    scale = bb.Bins.from_edges(edges)
    answers = pd.cut(np.exp(rng.normal(mu, 0.3)), edges, labels=scale.labels)
    family = bb.BinnedMixture(scale, components=components)
    return bmb.Model("bin ~ (1|team)", pd.DataFrame({"bin": answers, "team": team}), family=family)


def rounded_counts(mean: int) -> bmb.Model:
    counts = np.random.default_rng(0).poisson(mean, 40).round(-3)
    data = pd.DataFrame({"y": counts, "g": np.arange(40) % 4})
    return bmb.Model("y ~ g", data, family=bb.Suppressed(rounding=1000))


@dataclass(frozen=True)
class Case:
    """Two checkouts are compared at the size `compared`. A fit of size `tiny` loads the code."""

    build: Callable[[int], bmb.Model]
    size: int
    tiny: int
    compared: int | None = None


CASES = {
    "survey": Case(large_survey, 50_000, 500, 50_000),
    "survey-lognormal": Case(lambda rows: large_survey(rows, "lognormal"), 50_000, 500, 50_000),
    "survey-tenfold": Case(large_survey, 500_000, 500),
    "county-table": Case(county_table, 1_000, 10, 250),
    "county-incomes": Case(county_incomes, 3_221, 20, 400),
    "crossed": Case(crossed, 1_000, 20, 500),
    "gb2": Case(gb2_teams, 40, 40, 40),
    "spare-components": Case(spare_components, 4, 2, 4),
    "counts-1e4": Case(rounded_counts, 10**4, 10**4),
    "counts-1e8": Case(rounded_counts, 10**8, 10**6),
    "groups-table": Case(lambda groups: many_groups(groups, as_table=True), 20_000, 20),
    "groups-rows": Case(many_groups, 20_000, 20),
}
GROWTH = {"survey-tenfold": "survey", "counts-1e8": "counts-1e4"}


def diagnostics(idata: xr.DataTree) -> dict[str, float | str]:
    effective = {}
    r_hat = []
    for name, variable in idata["posterior"].data_vars.items():
        values = variable.to_numpy().reshape(*variable.shape[:2], -1)
        values = np.moveaxis(values[..., :: 1 + values.shape[-1] // MOST_CHECKED], -1, 0)
        effective[name] = array_stats.ess(values, method="tail", prob=(0.05, 0.95)).min()
        r_hat.append(array_stats.rhat(values).max())
    return {
        "least tail ESS": min(effective.values()),
        "R-hat": f"{max(r_hat):.3f}",
        "divergences": int(idata["sample_stats"]["diverging"].sum()),
        "gradients": idata["sample_stats"].attrs["gradient_evaluations"],
    }


def measure(name: str, size: int, cores: int | None) -> dict[str, float | str]:
    """The time is that of the whole call of `fit`."""
    case = CASES[name]
    logging.disable(logging.INFO)
    with warnings.catch_warnings(action="ignore"):
        bb.fit(case.build(case.tiny), draws=20, chains=1, random_seed=1, progressbar=False)
    model = case.build(size)
    start = time.perf_counter()
    start_cpu = time.process_time()
    idata = bb.fit(model, random_seed=1, cores=cores, progressbar=False)
    times = {"seconds": time.perf_counter() - start, "CPU": time.process_time() - start_cpu}
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return times | {"peak GB": peak / 1e9} | diagnostics(idata)


def measure_in(checkout: Path, name: str, size: int, cores: int | None) -> dict[str, float | str]:
    command = [sys.executable, __file__, name, "--size", str(size)]
    command += ["--cores", str(cores)] if cores else []
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    print(f"{name} in {checkout}: {result.stdout.decode().strip()}", file=sys.stderr, flush=True)
    return json.loads(result.stdout)


def survreg_seconds(rscript: str) -> float:
    data = large_survey(CASES["survey"].size).data
    codes = data["bin"].cat.codes
    edges = np.r_[np.nan, INCOME_EDGES[1:-1], np.nan]
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "fit.R"), Path(folder, "survey.csv")
        script.write_text(SURVREG)
        data.assign(lo=edges[codes], hi=edges[codes + 1]).to_csv(table)
        return float(subprocess.check_output([rscript, script, table]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="case", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--against", type=Path, help="another checkout of this project")
    parser.add_argument("--full", action="store_true", help="compare at full size")
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--cores", type=int)
    parser.add_argument("--size", type=int, help="fit one case of this size, and print JSON")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no case named {', '.join(sorted(unknown))}")
    if options.size:
        print(json.dumps(measure(options.cases[0], options.size, options.cores)))
        return
    names = options.cases or list(CASES)
    if not (DATA / "county_bins.csv").exists():
        names = [name for name in names if name != "county-incomes"]

    ours = {name: measure_in(HERE, name, CASES[name].size, options.cores) for name in names}
    print_table([{"case": name, "size": CASES[name].size} | ours[name] for name in names])
    ratios = [
        {"times": f"{large} / {small}", "ratio": ours[large]["seconds"] / ours[small]["seconds"]}
        for large, small in GROWTH.items()
        if {large, small} <= ours.keys()
    ]
    if options.rscript and "survey-lognormal" in ours:
        ratio = ours["survey-lognormal"]["seconds"] / survreg_seconds(options.rscript)
        ratios.append({"times": "survey-lognormal / survreg", "ratio": ratio})
    if ratios:
        print_table(ratios)

    rows = []
    for name in names if options.against else []:
        case = CASES[name]
        if case.compared is None:
            continue
        size = case.size if options.full else case.compared
        mine = ours[name] if size == case.size else measure_in(HERE, name, size, options.cores)
        theirs = measure_in(options.against, name, size, options.cores)
        speed_up = theirs["seconds"] / mine["seconds"]
        rows.append({"case": name, "size": size, "times this checkout's": speed_up} | theirs)
    if rows:
        print_table(rows, str(options.against))


if __name__ == "__main__":
    main()
