"""Time per gradient and first-call compile time of every family: python benchmarks/families.py"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bambi as bmb
import numpy as np
from cases import survey
from report import print_table
from truths import CONTINUOUS, COUNTS, TEXTBOOK, binned_survey

import bambi_binned as bb
from bambi_binned.host.reading import read_spec
from bambi_binned.spec.posterior import term_draws

OPEN_FORM = ("gamma", "t", "gb2", "beta", *COUNTS)
"""Those whose distribution function is a series or a continued fraction."""

COMPILE = """
import time
import numpy as np
from bambi_binned.latent import LATENTS
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.law import Law
law = Law(LATENTS[{name!r}])
start = time.process_time()
bin_probabilities(law, np.array([0, 0.0]), np.array([2, 99.0]), np.zeros(len(law.links)))
print(time.process_time() - start)
"""


def compile_seconds(name: str, cache: Path) -> float:
    command = [sys.executable, "-c", COMPILE.format(name=name)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return float(subprocess.run(command, env=environment, check=True, capture_output=True).stdout)


def model_for(latent: str) -> bmb.Model:
    """5,000 respondents in eight bins, with 3 task types and 40 teams."""
    data, rng, parameters = survey(5000, 40), np.random.default_rng(0), TEXTBOOK[latent].typical
    shift = rng.normal(0, 0.2, 40)[data["team"].factorize()[0]]
    edges, data["bin"] = binned_survey(latent, parameters, shift, rng)
    if latent in CONTINUOUS:
        return bmb.Model("bin ~ task_type + (1|team)", data, family=bb.Binned(edges, latent))
    codes = data["bin"].cat.codes
    data = data.assign(lower=np.append(0, edges[1:-1] + 1)[codes], upper=edges[1:][codes])
    formula = "interval(lower, upper) ~ task_type + (1|team)"
    return bmb.Model(formula, data, family=bb.Suppressed(latent))


def timers(latent: str):
    """A function that times the likelihood at posterior draws, and the sampler's own figure."""
    model = model_for(latent)
    idata = bb.fit(model, draws=500, cores=1, random_seed=1, progressbar=False)
    design, merged = read_spec(model).design, model.family.spec.merged
    eta = design.eta(term_draws(design, idata["posterior"].to_dataset()))[::8].copy()

    def seconds() -> float:
        start = time.process_time()
        merged.evaluate(eta)
        return (time.process_time() - start) / len(eta)

    gradients = idata["sample_stats"].attrs["gradient_evaluations"]
    return seconds, idata["posterior"].attrs["sampling_time"] / gradients


def main() -> None:
    names = sorted(TEXTBOOK, key=lambda name: (name != "lognormal", name in OPEN_FORM))
    timed = {name: timers(name) for name in names}
    # Families take turns, so that a busy moment cannot fall on one of them alone.
    best = np.min([[timed[name][0]() for name in names] for _ in range(30)], axis=0)
    rows = [
        {
            "Family": name,
            "Likelihood and gradient (µs)": 1e6 * seconds,
            "Times the lognormal": seconds / best[0],
            "Target": 10 if name in OPEN_FORM else 2,
            "Whole step of the sampler (µs)": 1e6 * timed[name][1],
        }
        for name, seconds in zip(names, best, strict=True)
    ]
    if "--no-compile" not in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            shared = Path(folder) / "shared"
            seconds = compile_seconds("lognormal", shared)
            print(f"The kernel compiles in {seconds:.1f} s, with the lognormal.\n")
            for row in rows:
                cache = shutil.copytree(shared, Path(folder) / row["Family"])
                row["First call (s)"] = compile_seconds(row["Family"], cache)
    print_table(rows, "5,000 respondents, 3 task types, 40 teams, 8 bins")


if __name__ == "__main__":
    main()
