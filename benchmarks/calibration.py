"""Simulation-based calibration of every family, and what it costs.

python benchmarks/calibration.py ranks [--simulations 300] [--jobs 2] [case ...]
python benchmarks/calibration.py time
"""

import argparse
import subprocess
import sys
import time
import warnings
from functools import partial

import bambi as bmb
import cases
import numpy as np
import pandas as pd
from report import print_table

import bambi_binned as bb
from bambi_binned.latent import LATENTS

LEVEL = 0.05
TIMED_SIMULATIONS = 200
SECONDS = [0, 300, 3600, 21600, 43200, 50400]
EDGES = {
    "log": [0, 2, 5, 10, 20, 50, 100, 200, np.inf],
    "identity": [-np.inf, 20, 30, 40, 50, 60, 70, 80, np.inf],
    "logit": [0, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 1],
}


def two_samples(latent):
    """160 people in eight bins. Only the design matters to `sbc`, not these answers."""
    scale = bb.Bins.from_edges(EDGES[LATENTS[latent].axis.kind])
    data = pd.DataFrame({"bin": scale.labels * 2, "arm": np.repeat(["a", "b"], 8), "n": 10})
    return bmb.Model("binned(bin, count=n) ~ arm", data, family=bb.Binned(scale, latent))


def hierarchical(latent="lognormal"):
    family = bb.Binned(cases.TASK_TIME.labels, latent)
    return bmb.Model("bin ~ task_type + (1|team)", cases.survey(240, 8), family=family)


def mixture():
    return bmb.Model("bin ~ 1", cases.incomes(300), family=bb.BinnedMixture(cases.INCOME.labels))


def cross_tab(latent, formula="suppressed(n) ~ a + b"):
    count = np.random.default_rng(0).poisson(8, 20)
    data = pd.DataFrame({"a": np.repeat(list("abcd"), 5), "b": np.tile(list("vwxyz"), 4)})
    data["n"] = np.where(count < 6, "<6", count.astype(str))
    data["all"] = np.tile([16, 20, 30, 60], 5)
    data["total"] = pd.Series(count).groupby(data.a).transform("sum")
    return bmb.Model(formula, data, family=bb.Suppressed(latent))


def five_bins(counts=(11, 45, 27, 8, 9)):
    scale = bb.Bins.from_edges(SECONDS, unit="seconds")
    priors = {
        "Intercept": bmb.Prior("Normal", mu=7, sigma=1),
        "sigma": bmb.Prior("HalfCauchy", beta=5),
    }
    data = pd.DataFrame({"bin": scale.labels, "n": counts})
    return bmb.Model(
        "binned(bin, count=n) ~ 1", data, family=bb.Binned(scale, "lognormal"), priors=priors
    )


CASES = {
    **{
        name: partial(cross_tab if latent.is_count else two_samples, name)
        for name, latent in sorted(LATENTS.items())
        if not latent.shape.has_trials
    },
    **{
        name: partial(cross_tab, name, "suppressed(n, trials=all) ~ a + b")
        for name in ("binomial", "betabinomial")
    },
    "five-bin": five_bins,
    "hierarchical": hierarchical,
    "mixture": mixture,
    "totals": partial(cross_tab, "poisson", "suppressed(n, total=total, within=a) ~ a + b"),
    "interaction": partial(cross_tab, "poisson", "suppressed(n) ~ a * b"),
    "flexible": partial(hierarchical, "flexible"),
}


def ranks(names, simulations, jobs):
    rows = []
    for seed, (name, build) in enumerate(CASES.items()):
        if names and name not in names:
            continue
        with warnings.catch_warnings(action="ignore"):  # The table counts the fits warned about.
            result = bb.sbc(
                build(), simulations, chains=2, n_jobs=jobs, progressbar=False, random_seed=seed
            )
        worst = result.loc[result.p_value.idxmin()]
        rows.append(
            {
                "Case": name,
                "Quantities": len(result),
                "Least p": worst.p_value,
                "Of": worst.quantity,
            }
            | {"Unconverged": worst.unconverged, "Failed": worst.failed}
        )
        print(*rows[-1].values(), *set(result.attrs["errors"].values()), flush=True)
    table = pd.DataFrame(rows)
    threshold = LEVEL / table["Quantities"].sum()
    table["Passed"] = table["Least p"] > threshold
    print_table(table, f"{simulations} simulations each; a p-value below {threshold:.2g} fails")
    return table["Passed"].all()


def whole_process(step):
    start = time.perf_counter()
    subprocess.run([sys.executable, __file__, step], check=True, capture_output=True)
    return time.perf_counter() - start


def rebuild_seconds(fit, fits):
    """One fit of a loop that makes a new model for each survey from the prior, once it is warm."""
    rng, seconds = np.random.default_rng(0), []
    for _ in range(1 + fits):
        hidden = rng.normal(rng.normal(7, 1), 5 * abs(rng.standard_cauchy()), 100)
        counts = np.bincount(np.digitize(hidden, np.log(SECONDS[1:-1])), minlength=5)
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            fit(five_bins(counts))
        seconds.append(time.perf_counter() - start)
    return np.mean(seconds[1:])


def timing():
    whole_process("one-fit")  # Fills the caches.
    one = np.median([whole_process("one-fit") for _ in range(3)])
    ours = whole_process("one-sbc")
    settings = {"chains": 1, "progressbar": False}
    loops = {
        "bb.fit": (partial(bb.fit, **settings), 50),
        "model.fit": (lambda model: model.fit(inference_method="nutpie", **settings), 3),
    }
    seconds = {"One fit, whole process": one, "sbc, whole process": ours}
    for name, (fit, fits) in loops.items():
        title = f"Rebuilding the model for {name}, scaled up from {fits} fits"
        seconds[title] = TIMED_SIMULATIONS * rebuild_seconds(fit, fits)
    rows = [
        {"": title, "Seconds": value, "Times one fit": value / one, "Times sbc": value / ours}
        for title, value in seconds.items()
    ]
    print_table(rows, f"{TIMED_SIMULATIONS} simulations of the five-bin example")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["ranks", "time", "one-fit", "one-sbc"])
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--simulations", type=int, default=300)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_intermixed_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"There is no case {min(unknown)!r}.")
    if options.step == "ranks":
        sys.exit(not ranks(options.cases, options.simulations, options.jobs))
    elif options.step == "time":
        timing()
    elif options.step == "one-fit":
        bb.summarize(model := five_bins(), bb.fit(model, random_seed=0))
    else:
        bb.sbc(five_bins(), TIMED_SIMULATIONS, random_seed=0)


if __name__ == "__main__":
    main()
