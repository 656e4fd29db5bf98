"""The suppression study: cross-tabs whose cells under 6 are hidden, fitted as `animals * region`.

The coefficient error is the mean squared error of the estimates, without the intercept, averaged
over tables. The rate error is the same for the log mean of each cell. Coverage is that of 95%
intervals, pooled over tables.
"""

import argparse
import logging
import time
from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd
from cross_tabs import (
    CrossTab,
    coefficients,
    fresh_tables,
    maximum_likelihood,
    study_tables,
    tables_without_baseline,
)
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from report import print_table, reference_data
from rich.console import Console
from rich.progress import track

import bambi_binned as bb
from bambi_binned.estimates.fit import Fit
from bambi_binned.host.reading import read_spec
from bambi_binned.sampling import convergence_problems, sample

SATURATED = "suppressed(count) ~ animals * region"
GROUPED = "suppressed(count) ~ (1|animals) + (1|region) + (1|animals:region)"
OURS = "bb.Suppressed"
DECLARED = "bb.Suppressed, baseline declared"
BEST_KNOWN = "replace by 5"
VARIANTS = {
    OURS: (SATURATED, "<6"),
    DECLARED: (SATURATED, "<6"),
    "same prior, replace by 5": (SATURATED, 5),
    "same prior, replace by 3": (SATURATED, 3),
    "bb.Suppressed, group terms": (GROUPED, "<6"),
}
RECORDED = {
    "vgam": "VGAM censored Poisson",
    "mice_poisson": "mice, Poisson",
    "mice_uniform": "mice, uniform",
    "mice_default": "mice, default",
}


def errors(table: CrossTab, log_means: np.ndarray) -> dict[str, float]:
    miss = log_means - table.log_means
    return {"run": table.run, "error": np.mean(coefficients(miss) ** 2), "rates": np.mean(miss**2)}


def covers(misses: np.ndarray) -> np.ndarray:
    lower, upper = np.quantile(misses, [0.025, 0.975], axis=0)
    return (lower <= 0) & (upper >= 0)


def fit_bayesian(table: CrossTab, method: str) -> dict:
    logging.getLogger("bambi_binned").setLevel(logging.WARNING)  # Here, to reach the workers.
    formula, replacement = VARIANTS[method]
    priors = {"common": bb.SharedScalePrior()} if method == DECLARED else None
    model = bmb.Model(formula, table.published(replacement), family=bb.Suppressed(), priors=priors)
    idata = sample(read_spec(model), cores=1, random_seed=table.run)
    fitted = Fit.of(read_spec(model), idata)
    log_means = fitted.eta()[:, fitted.design.pattern, 0].reshape(-1, *table.counts.shape)
    misses = log_means - table.log_means
    return errors(table, log_means.mean(axis=0)) | {
        "method": method,
        "coefficients": table.counts.size - 1,
        "coefficients covered": covers(coefficients(misses)).sum(),
        "hidden": table.hidden.sum(),
        "hidden covered": covers(misses)[table.hidden].sum(),
        "divergences": int(idata["sample_stats"]["diverging"].sum()),
        "problems": " ".join(convergence_problems(idata)),
    }


def fit_classical(table: CrossTab) -> list[dict]:
    filled = {f"replace by {n}": np.where(table.hidden, n, table.counts) for n in (0, 1, 3, 5)}
    return [
        errors(table, maximum_likelihood(counts)) | {"method": method}
        for method, counts in ({"full data": table.counts} | filled).items()
    ]


def recorded_errors(runs: list[int]) -> pd.DataFrame:
    """The study's methods that need R."""
    if (path := reference_data("study_peer_errors.csv")) is None:
        return pd.DataFrame()
    wide = pd.read_csv(path).rename(columns=RECORDED)
    long = wide[wide.run.isin(runs)].melt("run", list(RECORDED.values()), "method", "error")
    return long.dropna()


def summary(results: pd.DataFrame) -> list[dict]:
    by_table = results.pivot(index="run", columns="method", values="error")

    def share(part: float, whole: float) -> str:
        return f"{part / whole:.1%}" if whole else ""

    return [
        {
            "method": method,
            "tables": len(own),
            "coefficient error": own.error.mean(),
            "to replace by 5": own.error.mean() / by_table[BEST_KNOWN][own.run].mean(),
            "ours is better": share(
                (by_table[OURS] < by_table[method]).sum(), len(own) * (method != OURS)
            ),
            "rate error": own.rates.mean(),
            "coefficients covered": share(
                own["coefficients covered"].sum(), own.coefficients.sum()
            ),
            "hidden rates covered": share(own["hidden covered"].sum(), own.hidden.sum()),
        }
        for method, own in sorted(results.groupby("method"), key=lambda pair: pair[1].error.mean())
    ]


def plot(results: pd.DataFrame) -> Figure:
    groups = sorted(results.groupby("method").error, key=lambda pair: -pair[1].mean())
    figure = Figure(figsize=(7.5, 1.2 + 0.32 * len(groups)), layout="constrained")
    axes = figure.subplots()
    for place, (method, error) in enumerate(groups):
        color = "C0" if method.startswith(OURS) else "0.45"
        for share, width in (0.05, 1), (0.25, 5):
            axes.hlines(place, *error.quantile([share, 1 - share]), color=color, linewidth=width)
        axes.plot(error.mean(), place, "o", color="white", markeredgecolor=color)
    axes.set_yticks(range(len(groups)), [method for method, _ in groups])
    axes.set(xscale="log", xlabel="Mean squared error of the coefficients")
    axes.set_title("Mean over tables, with the middle 50% and 90%", loc="left", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="x", color="0.92")
    axes.set_axisbelow(True)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=652, help="how many tables (default: 652)")
    parser.add_argument("--fresh", action="store_true", help="draw new tables")
    parser.add_argument("--effect-sd", type=float, help="draw new tables with normal effects")
    parser.add_argument(
        "--no-baseline",
        type=float,
        nargs=2,
        metavar=("MAIN", "INTERACTION"),
        help="draw new tables with a normal effect of this sd for every level, and every cell",
    )
    parser.add_argument("--declared", action="store_true", help="also fit with SharedScalePrior")
    parser.add_argument("--reverse", action="store_true", help="reverse the order of the levels")
    parser.add_argument("--variants", action="store_true", help=f"fit {', '.join(VARIANTS)}")
    parser.add_argument("--seed", type=int, default=1, help="for new tables")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    parser.add_argument("--plot", type=Path, default=Path("suppression.png"))
    options = parser.parse_args()
    if options.tables < 1:
        parser.error("--tables must be at least 1")

    started = time.perf_counter()
    study = None
    if options.no_baseline:
        tables = tables_without_baseline(options.tables, *options.no_baseline, options.seed)
    else:
        study = None if options.fresh or options.effect_sd is not None else study_tables()
        tables = study or fresh_tables(options.tables, options.effect_sd, options.seed)
    tables = tables[: options.tables]
    if options.reverse:
        tables = [table.reversed() for table in tables]
    methods = VARIANTS if options.variants else [OURS, DECLARED] if options.declared else [OURS]
    jobs = [(table, method) for table in tables for method in methods]
    fits = Parallel(options.jobs, return_as="generator")(
        delayed(fit_bayesian)(*job) for job in jobs
    )
    ours = pd.DataFrame(track(fits, "Fitting", total=len(jobs), console=Console(stderr=True)))
    parts = [ours, pd.DataFrame(row for table in tables for row in fit_classical(table))]
    if study and not options.reverse:
        parts.append(recorded_errors([table.run for table in tables]))
    results = pd.concat(parts, ignore_index=True)

    print_table(summary(results), f"{len(tables)} {'study' if study else 'fresh'} tables")
    failed = ours[ours.problems != ""]
    for fit in failed.head(10).itertuples():
        print(f"Table {fit.run}, {fit.method}: {fit.problems}")
    plot(results).savefig(options.plot, dpi=150)
    print(
        f"{len(ours):,} fits in {time.perf_counter() - started:.0f} s, all counted above: "
        f"{len(failed)} did not converge, and {(ours.divergences > 0).sum()} had divergences "
        f"({ours.divergences.sum()} in all). The plot is in {options.plot}."
    )


if __name__ == "__main__":
    main()
