"""Peer (a): brms's own Stan program, rows merged by hand, compiled and run by CmdStan."""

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
PARAMETER = re.compile(r"b\.\d+|b_.*Intercept|sigma\d?|theta1|sd_.*|r_.*")

# Program text to its executable and the seconds that it took to compile.
_compiled: dict[str, tuple[Path, float]] = {}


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
    folder = _new_folder()
    program = _generate(case, folder)
    if program not in _compiled:
        _compiled[program] = _compile(folder)
    return [_sample(folder, seed, *_compiled[program]) for seed in seeds]


def whole_process(case: Case, seed: int) -> float:
    """Seconds from starting R, through a fresh compilation, to each team's median."""
    folder = _new_folder()
    start = perf_counter()
    _generate(case, folder)
    draws = _sample(folder, seed, *_compile(folder)).parameters
    teams = draws[[name for name in draws if name.startswith("r_")]]
    np.exp(teams + draws["b_Intercept"]).quantile([0.05, 0.5, 0.95])
    return perf_counter() - start


@cache
def _workspace() -> tempfile.TemporaryDirectory:
    # CmdStan's own files are built once per installation, so they are left out of every timing.
    _make("build")
    return tempfile.TemporaryDirectory()


def _new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_workspace().name))


def _generate(case: Case, folder: Path) -> str:
    """Write the program, its data and initial values, and return the program."""
    case.merged().to_csv(folder / "table.csv", index=False)
    centre, spread = case.scale.centre, case.scale.spread
    kind = "mixture" if case.mixture else "single"
    _call(["Rscript", Path(__file__).with_suffix(".R"), case.terms, centre, spread, kind], folder)
    # Stan's own starts, within 2 of zero, lie so far out in the tails that the masses underflow.
    if case.mixture:
        locations = [centre - spread / 2, centre + spread / 2]
        start = {"ordered_Intercept": locations, "sigma1": spread / 2, "sigma2": spread / 2}
    else:
        start = {"Intercept": centre, "sigma": spread}
        start |= {f"sd_{i + 1}": [spread / 4] for i in range(len(case.groups))}
    (folder / "init.json").write_text(json.dumps(start))
    return (folder / "model.stan").read_text()


def _compile(folder: Path) -> tuple[Path, float]:
    start = perf_counter()
    _make(folder / "model")
    return folder / "model", perf_counter() - start


def _make(target: Path | str) -> None:
    # conda-forge turns off the precompiled header, and its CPPFLAGS override CmdStan's -O3.
    env = os.environ | {"CPPFLAGS": f"{os.environ.get('CPPFLAGS', '')} -O3"}
    _call(["make", "PRECOMPILED_HEADERS=true", target], os.environ["CMDSTAN"], env)


def _sample(folder: Path, seed: int, executable: Path, compile_seconds: float) -> Run:
    def run_chain(chain: int) -> Path:
        arguments = (
            f"id={chain} random seed={seed} data file=data.json init=init.json "
            f"output file={chain}.csv refresh=0 sample num_warmup={WARMUP} num_samples={DRAWS}"
        )
        _call([executable, *arguments.split()], folder)
        return folder / f"{chain}.csv"

    start = perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        files = list(pool.map(run_chain, range(1, CHAINS + 1)))
    seconds = perf_counter() - start

    draws = pd.concat(pd.read_csv(file, comment="#") for file in files)
    parameters = xr.Dataset(
        {
            name: (("chain", "draw"), draws[name].to_numpy().reshape(CHAINS, DRAWS))
            for name in filter(PARAMETER.fullmatch, draws)
        }
    )
    return Run(parameters, draws["divergent__"].mean(), seconds, compile_seconds)


def _call(command: list, folder: Path | str, env: dict[str, str] | None = None) -> None:
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=folder, env=env, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
