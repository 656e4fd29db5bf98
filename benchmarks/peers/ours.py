"""bambi-binned with no options. Run as a module, it is a user's whole script."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import bambi as bmb
import xarray as xr
from cases import CASES, Case

import bambi_binned as bb
from peers.run import CHAINS, DRAWS, Run


def sample(case: Case, seeds: range) -> list[Run]:
    model = _model(case)
    _fit(model, 0)  # Compiles, or loads what was compiled.
    runs = []
    for seed in seeds:
        start = perf_counter()
        start_cpu = process_time()
        idata = _fit(model, seed)
        seconds = perf_counter() - start
        stats = idata.sample_stats
        runs.append(
            Run(
                idata.posterior.to_dataset(),
                float(stats["diverging"].mean()),
                seconds,
                process_time() - start_cpu,
            )
        )
    return runs


def whole_process(name: str, seed: int) -> tuple[float, float]:
    """Seconds from import to a summary by team: with empty caches, then with what that left."""
    with tempfile.TemporaryDirectory() as cache:
        flags = f"{os.environ.get('PYTENSOR_FLAGS', '')},base_compiledir={cache}/pytensor"
        env = os.environ | {"NUMBA_CACHE_DIR": f"{cache}/numba", "PYTENSOR_FLAGS": flags}

        def seconds() -> float:
            command = [sys.executable, "-m", __name__, name, str(seed)]
            start = perf_counter()
            subprocess.run(command, cwd=Path(__file__).parents[1], env=env, check=True)
            return perf_counter() - start

        return seconds(), seconds()


def _model(case: Case) -> bmb.Model:
    family = bb.BinnedMixture if case.mixture else bb.Binned
    return bmb.Model(
        f"bin ~ {case.terms}", case.simulate(), family=family(case.scale.labels, case.latent)
    )


def _fit(model: bmb.Model, seed: int) -> xr.DataTree:
    return bb.fit(model, draws=DRAWS, chains=CHAINS, random_seed=seed, progressbar=False)


if __name__ == "__main__":
    model = _model(CASES[sys.argv[1]])
    bb.summarize(model, _fit(model, int(sys.argv[2])), by="team")
