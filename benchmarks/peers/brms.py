"""Peer (a): brms's own Stan program, rows merged by hand, compiled and run by CmdStan.

The peer of the default family is `cumulative("probit")`, with the same terms on `disc`.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import xarray as xr
from cases import Case

from peers.run import CHAINS, CORES, DRAWS, Run

WARMUP = 1_000
PARAMETER = re.compile(r"b(_disc)?\.\d+|b_.*Intercept.*|sigma\d?|theta1|sd_.*|r_.*")


@cache
def available() -> bool:
    """Whether brms and CmdStan are here; says so, once, if not."""
    probe = ["Rscript", "-e", "find.package('brms')"]
    found = (
        "CMDSTAN" in os.environ
        and shutil.which("Rscript") is not None
        and subprocess.run(probe, capture_output=True).returncode == 0
    )
    if not found:
        print("Skipped peer (a): it needs Rscript with brms on PATH, and CMDSTAN set.\n")
    return found


def sample(case: Case, seeds: range) -> list[Run]:
    return [_sample(case, seed) for seed in seeds]


def whole_process(case: Case, seed: int) -> float:
    """Seconds from starting R, through a fresh compilation, to the last draw."""
    return _compiled(case)[1] + _sample(case, seed).seconds


@cache
def _workspace() -> tempfile.TemporaryDirectory:
    # CmdStan's own files are built once per installation, so they are left out of every timing.
    _make("build")
    return tempfile.TemporaryDirectory()


@cache
def _compiled(case: Case) -> tuple[Path, float]:
    """The folder of the executable, and the seconds that it took to write and compile."""
    folder = Path(tempfile.mkdtemp(dir=_workspace().name))
    start = perf_counter()
    _generate(case, folder)
    _make(folder / "model")
    return folder, perf_counter() - start


def _generate(case: Case, folder: Path) -> None:
    """Write the program, its data and initial values."""
    case.merged().to_csv(folder / "table.csv", index=False)
    centre, spread = case.scale.centre, case.scale.spread
    kind = "mixture" if case.mixture else case.latent
    _call(["Rscript", Path(__file__).with_suffix(".R"), case.terms, centre, spread, kind], folder)
    # Stan's own starts, within 2 of zero, lie so far out in the tails that the masses underflow.
    if case.mixture:
        locations = [centre - spread / 2, centre + spread / 2]
        start = {"ordered_Intercept": locations, "sigma1": spread / 2, "sigma2": spread / 2}
    elif case.latent == "flexible":
        start = {"Intercept": np.linspace(-1.5, 1.5, len(case.scale.cuts)).tolist()}
        start |= {f"sd_{i + 1}": [0.1] for i in range(2 * len(case.groups))}
    else:
        start = {"Intercept": centre, "sigma": spread}
        start |= {f"sd_{i + 1}": [spread / 4] for i in range(len(case.groups))}
    (folder / "init.json").write_text(json.dumps(start))


def _make(target: Path | str) -> None:
    # conda-forge turns off the precompiled header, and its CPPFLAGS override CmdStan's -O3.
    env = os.environ | {"CPPFLAGS": f"{os.environ.get('CPPFLAGS', '')} -O3"}
    _call(["make", "PRECOMPILED_HEADERS=true", target], os.environ["CMDSTAN"], env)


@cache
def _sample(case: Case, seed: int) -> Run:
    folder, _ = _compiled(case)

    def run_chain(chain: int) -> Path:
        arguments = (
            f"id={chain} random seed={seed} data file=data.json init=init.json "
            f"output file={chain}.csv refresh=0 sample num_warmup={WARMUP} num_samples={DRAWS}"
        )
        _call([folder / "model", *arguments.split()], folder)
        return folder / f"{chain}.csv"

    start = perf_counter()
    start_cpu = os.times().children_user
    with ThreadPoolExecutor(CORES) as pool:
        files = list(pool.map(run_chain, range(1, CHAINS + 1)))
    seconds = perf_counter() - start
    cpu_seconds = os.times().children_user - start_cpu

    draws = pd.concat(pd.read_csv(file, comment="#") for file in files)
    parameters = xr.Dataset(
        {
            name: (("chain", "draw"), draws[name].to_numpy().reshape(CHAINS, DRAWS))
            for name in filter(PARAMETER.fullmatch, draws)
        }
    )
    return Run(parameters, draws["divergent__"].mean(), seconds, cpu_seconds)


def _call(command: list, folder: Path | str, env: dict[str, str] | None = None) -> None:
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
