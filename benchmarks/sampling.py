"""Sampling efficiency against (a) brms on CmdStan and (b) hand-written PyMC on nutpie.

Efficiency is the least tail effective sample size (ESS) over all parameters, per second of the
whole call without compilation.
Times and efficiencies are medians over the seeds; diagnostics are the worst seed's.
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

logging.getLogger("bambi").setLevel(logging.WARNING)


def diagnose(run: Run) -> dict[str, float]:
    ess = az.ess(run.parameters, method="tail", prob=(0.05, 0.95))
    least = ess.min(skipna=False).to_pandas().min(skipna=False)
    return {
        "tail ESS/s": least / run.seconds,
        "per CPU second": least / run.cpu_seconds,
        "seconds": run.seconds,
        "least tail ESS": least,
        "R-hat": az.rhat(run.parameters).max(skipna=False).to_pandas().max(skipna=False),
        "divergent %": 100 * run.divergent_share,
    }


def figures(runs: list[Run]) -> dict[str, float | str]:
    seeds = pd.DataFrame(map(diagnose, runs))
    return {
        **seeds[["tail ESS/s", "per CPU second", "seconds"]].median(skipna=False),
        "least tail ESS": seeds["least tail ESS"].min(skipna=False),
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
            ratios[f"times ({peer})"] = ratio = mine["tail ESS/s"] / theirs["tail ESS/s"]
            rows.append({"sampler": f"({peer})", **theirs, "ours / peer": ratio})
    print_table(rows, f"{case.title}: `bin ~ {case.terms}`")
    return mine | ratios


def compare_processes(seeds: range, peers: list[str]) -> None:
    cold, warm = ours.whole_process("main", seeds[0])
    table = pd.DataFrame({"process": ["ours, cold", "ours, warm"], "seconds": [cold, warm]})
    if "a" in peers:
        theirs = np.median([brms.whole_process(CASES["main"], seed) for seed in seeds])
        table.loc[len(table)] = ["(a), with compilation", theirs]
        table["share of (a)"] = table["seconds"] / theirs
    print_table(table, f"From import to summary: {CASES['main'].title}")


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
        print_table([{"case": name} | row for name, row in results.items()], "Ours")


if __name__ == "__main__":
    main()
