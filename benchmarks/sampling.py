"""Sampling efficiency against (a) brms on CmdStan and (b) hand-written PyMC on nutpie.

Efficiency is the least bulk effective sample size (ESS) over all parameters per second of warm-up
and sampling. Times and efficiencies are medians over the seeds; diagnostics are the worst seed's.
"""

import argparse
import logging
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import arviz as az
import numpy as np
import pandas as pd
from cases import CASES, Case
from peers import brms, by_hand, ours
from peers.run import CHAINS, CORES, DRAWS, Run
from report import print_table

PEERS = {"a": brms, "b": by_hand}
GROUP_SD = r".*\|.*_sigma|sd_.*"  # as Bambi and brms name them
# Each of these cases has ten times the rows of another; the figure shows how the cost grows.
GROWTH = {"million": ("large", "sampling s"), "continuous-large": ("continuous", "µs a gradient")}

logging.getLogger("bambi").setLevel(logging.WARNING)


def diagnose(run: Run) -> dict[str, float]:
    ess = az.ess(run.parameters, method="bulk").min(skipna=False).to_pandas()
    is_sd = ess.index.str.fullmatch(GROUP_SD)
    return {
        "ESS/s": ess.min(skipna=False) / run.seconds,
        "sampling s": run.seconds,
        "setup s": run.setup_seconds,
        "µs a gradient": 1e6 * run.seconds * CORES / run.gradients if run.gradients else np.nan,
        "least ESS": ess[~is_sd].min(skipna=False),
        "least ESS, group sd": ess[is_sd].min(skipna=False),
        "R-hat": az.rhat(run.parameters).max(skipna=False).to_pandas().max(skipna=False),
        "divergent %": 100 * run.divergent_share,
    }


def figures(runs: list[Run]) -> dict[str, float | str]:
    seeds = pd.DataFrame(map(diagnose, runs))
    return {
        **seeds[["ESS/s", "sampling s", "setup s", "µs a gradient"]].median(skipna=False),
        **seeds[["least ESS", "least ESS, group sd"]].min(skipna=False),
        "R-hat": f"{seeds['R-hat'].max(skipna=False):.3f}",
        "divergent %": seeds["divergent %"].max(),
    }


def figures_with_memory(case: Case, seeds: range) -> dict[str, float | str]:
    runs = ours.sample(case, seeds)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return figures(runs) | {"peak GB": peak / 1e9}


def our_figures(name: str, seeds: range) -> dict[str, float | str]:
    if name != "million":
        return figures(ours.sample(CASES[name], seeds))
    # A child of the fork server starts with no peak; a spawned one would inherit this process's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(figures_with_memory, CASES[name], seeds).result()


def compare(name: str, seeds: range, peers: list[str]) -> dict[str, float | str]:
    """Print one case's table, and return our figures with their ratios to the peers'."""
    case = CASES[name]
    mine = our_figures(name, seeds)
    rows, ratios = [{"sampler": "ours", **mine}], {}
    for peer in case.peers:
        if peer in peers:
            theirs = figures(PEERS[peer].sample(case, seeds))
            ratios[f"times ({peer})"] = ratio = mine["ESS/s"] / theirs["ESS/s"]
            rows.append({"sampler": f"({peer})", **theirs, "ours / peer": ratio})
    print_table(rows, f"{case.title}: `bin ~ {case.terms}`")
    return mine | ratios


def compare_processes(seeds: range, peers: list[str]) -> None:
    cold, warm = np.median([ours.whole_process("main", seed) for seed in seeds], axis=0)
    table = pd.DataFrame({"process": ["ours, cold", "ours, warm"], "seconds": [cold, warm]})
    if "a" in peers:
        theirs = np.median([brms.whole_process(CASES["main"], seed) for seed in seeds])
        table.loc[len(table)] = ["(a), with compilation", theirs]
        table["share of (a)"] = table["seconds"] / theirs
    print_table(table, f"From import to summary: {CASES['main'].title}")


def print_ratios(results: dict[str, dict]) -> None:
    table = pd.DataFrame.from_dict(results, orient="index").rename_axis("case")
    print_table(table.filter(["ESS/s", "times (a)", "times (b)"]).reset_index(), "Efficiency")
    growth = [
        {
            "cases": f"{larger} / {smaller}",
            "figure": figure,
            "ratio": results[larger][figure] / results[smaller][figure],
        }
        for larger, (smaller, figure) in GROWTH.items()
        if {larger, smaller} <= results.keys()
    ]
    if growth:
        print_table(growth, "Ten times the rows")


def main() -> None:
    names = [*CASES, "process"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="case", help=f"any of {', '.join(names)}")
    parser.add_argument("--seeds", type=int, default=3, help="sampler seeds per case")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"no case named {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")

    seeds = range(1, options.seeds + 1)
    peers = [peer for peer in options.peers if peer != "a" or brms.available()]
    print(f"{CHAINS} chains of {DRAWS:,} draws on {CORES} cores; seeds: {len(seeds)}\n", flush=True)
    results = {}
    for name in options.cases or names:
        if name == "process":
            compare_processes(seeds, peers)
        else:
            results[name] = compare(name, seeds, peers)
    if results:
        print_ratios(results)


if __name__ == "__main__":
    main()
