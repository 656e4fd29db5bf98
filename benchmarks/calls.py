"""Time and peak memory of every call that users make, at a usual size and at ten times it.

Times are the best of two runs, or one if it is slow. With `--relative` they are CPU times over
that of the fit, which other work on the machine disturbs less. Memory is what the call allocates
through Python and NumPy, which leaves out the sampler's own buffers.
"""

import argparse
import io
import logging
import re
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from time import perf_counter, process_time

import bambi as bmb
import matplotlib
import numpy as np
import pandas as pd
from cases import TASK_TIME, survey
from report import print_table
from scipy import stats

import bambi_binned as bb

matplotlib.use("Agg")

# Rows, teams, bins, and whether a continuous predictor keeps rows from merging.
SIZES = {
    "usual": (5_000, 40, 5, False),
    "rows": (50_000, 40, 5, False),
    "groups": (5_000, 400, 5, False),
    "bins": (5_000, 40, 50, False),
    "continuous": (5_000, 40, 5, True),
}
QUIET = {"progressbar": False, "random_seed": 1}
INEQUALITY = ["p90/p10", "top 10%", "below 60% of overall median"]
EVERY_STATISTIC = ["median", "mean", "sd", "gini", "theil"]


def drawn(plot: Callable, *arguments, **keywords) -> None:
    """A figure costs most when it is drawn."""
    figure = plot(*arguments, **keywords)
    figure.savefig(io.BytesIO(), format="png")
    matplotlib.pyplot.close(figure)


def calls(rows: int, teams: int, bins: int, continuous: bool) -> dict[str, Callable]:
    data = survey(rows, teams)
    cuts = TASK_TIME.cuts if bins == 5 else np.geomspace(2, 900, bins - 1).round(2)
    scale = bb.Bins.from_edges([0, *cuts, np.inf], unit="minute")
    data["bin"] = pd.Categorical.from_codes(np.digitize(data["minutes"], cuts), scale.labels)
    formula = f"bin ~ task_type + {'x + ' * continuous}(1|team)"
    build = partial(bmb.Model, formula, data, family=bb.Binned(scale))
    model = build()
    fitted = model, bb.fit(model, **QUIET)
    other = build(family=bb.Binned(scale, "weibull"))
    rivals = {"flexible": fitted, "weibull": (other, bb.fit(other, **QUIET))}
    sloped = bmb.Model("bin ~ task_type + x + (1|team)", data, family=bb.Binned(scale))
    along = sloped, bb.fit(sloped, **QUIET)
    mixture = bmb.Model("bin ~ 1", data, family=bb.BinnedMixture(scale, shared_sigma=True))
    mixed = mixture, bb.fit(mixture, **QUIET)
    bounds = [end[data["bin"].cat.codes] for end in (scale.lower, scale.upper)]
    by_team = {"by": "team"}
    results = {}
    # Bambi holds several arrays of rows by draws, too large with all the draws of the most rows.
    few = fitted[1].isel(draw=slice(100), missing_dims="ignore")

    def kept(function: Callable, *arguments, **keywords) -> None:
        results[function.__name__] = function(model, *arguments, **keywords, **QUIET)

    return {
        "Bins": partial(bb.Bins, scale.labels),
        "bambi.Model": build,
        "fit": partial(bb.fit, model, **QUIET),
        "log_probability": partial(bb.log_probability, "lognormal", *bounds, mu=4, sigma=1.5),
        "summarize": partial(bb.summarize, *fitted, **by_team),
        "summarize, 5 statistics": partial(bb.summarize, *fitted, **by_team, stats=EVERY_STATISTIC),
        'summarize, of="sample"': partial(bb.summarize, *fitted, **by_team, of="sample"),
        "statistic_draws": partial(bb.statistic_draws, *fitted, **by_team),
        "contrast": partial(bb.contrast, *fitted, by="task_type"),
        "summarize, inequality": partial(bb.summarize, *fitted, "task_type", INEQUALITY),
        "summarize, rank": partial(bb.summarize, *fitted, **by_team, rank=True),
        "contrast, adjust": partial(bb.contrast, *fitted, by="task_type", adjust=True),
        "coefficients": partial(bb.coefficients, *fitted),
        "ungroup, 60 bins": partial(bb.ungroup, *fitted, range(0, 601, 10)),
        "plot_lorenz": partial(drawn, bb.plot_lorenz, *fitted, by="task_type"),
        "fit, with x": partial(bb.fit, sloped, **QUIET),
        "curve along x": partial(bb.curve, *along, "x", by="task_type"),
        "plot_curve along x": partial(drawn, bb.plot_curve, *along, "x", by="task_type"),
        "slopes of x": partial(bb.slopes, *along, "x"),
        "impute": partial(bb.impute, *fitted),
        "membership": partial(bb.membership, *mixed),
        "ppc": partial(bb.ppc, *fitted, **by_team),
        "loo": partial(bb.loo, *fitted),
        "compare": partial(bb.compare, rivals),
        "prior_sensitivity": partial(bb.prior_sensitivity, *fitted),
        "plot_ppc": partial(drawn, bb.plot_ppc, *fitted, by="task_type"),
        "plot_cdf": partial(drawn, bb.plot_cdf, *fitted, by="task_type"),
        "plot_density": partial(drawn, bb.plot_density, *fitted, by="task_type"),
        "plot_groups": partial(drawn, bb.plot_groups, *fitted, **by_team),
        "sensitivity, 2 families": partial(kept, bb.sensitivity, ["weibull", "loglogistic"]),
        "plot_sensitivity": lambda: drawn(bb.plot_sensitivity, results["sensitivity"]),
        "sbc, 4 simulations": partial(kept, bb.sbc, simulations=4),
        "plot_sbc": lambda: drawn(bb.plot_sbc, results["sbc"]),
        "misspecification, 4 simulations": partial(
            kept, bb.misspecification, stats.gamma(1, scale=100), simulations=4
        ),
        "model.predict, 400 draws": partial(model.predict, few, kind="response", inplace=False),
        "model.compute_log_likelihood, 400 draws": partial(
            model.compute_log_likelihood, few, inplace=False
        ),
        "bmb.interpret.predictions": partial(bmb.interpret.predictions, *fitted, "task_type"),
    }


def measure(call: Callable, clock: Callable[[], float]) -> tuple[float, float]:
    """Seconds and megabytes. A slow call is timed once."""
    seconds = []
    while len(seconds) < 2 and sum(seconds) < 2:
        start = clock()
        call()
        seconds.append(clock() - start)
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--calls", default="", help="a pattern for the names of the calls to time")
    parser.add_argument("--relative", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    table = {}
    for size in options.sizes:
        figures = {
            name: measure(call, process_time if options.relative else perf_counter)
            for name, call in calls(*SIZES[size]).items()
            if name == "fit" or re.search(options.calls, name)
        }
        unit = figures["fit"][0] if options.relative else 1.0
        table[size] = {
            name: f"{time / unit:.2f} / {peak:,.0f}" for name, (time, peak) in figures.items()
        }
    what = "CPU time over the fit's" if options.relative else "Seconds"
    print_table(pd.DataFrame(table).reset_index(names="call"), f"{what} / peak megabytes")


if __name__ == "__main__":
    main()
