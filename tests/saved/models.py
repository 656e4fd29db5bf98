"""The models of the saved fits. Run under a release, this adds the fits that it lacks.

python tests/saved/models.py 0.3.0
"""

import sys
from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd

import bambi_binned as bb

FOLDER = Path(__file__).parent
SCALE = ["Under 5", "5-15", "15-30", "30-60", "60-120", "120 or more", "Don't know"]
HOURS = ["None", "Under 10", "10-20", "20-35", "35-45", "45 or more"]
STATISTICS = {"stats": ["median", "mean"], "by": "task"}


def people():
    """Made by arithmetic alone, since a generator's stream may change between versions."""
    row = np.arange(240)
    return pd.DataFrame(
        {
            "bin": np.array(SCALE)[(row * row // 7 + row % 3) % 7],
            "n": np.where(row * 7 % 23 < 5, "<5", (row * 7 % 23 + row % 3 * 4).astype(str)),
            "task": np.array(["a", "b", "c"])[row % 3],
            "team": row // 2 % 5 * 3,
            "x": row % 11 / 4,
            "size": 100.0 + row % 4 * 50,
            "hours": np.array(HOURS)[(row * row // 5 + row % 3) % 6],
        }
    )


def model(name, **family):
    """`family` takes the place of the latent family that the fit was made with."""
    formula, kind, options = {
        "binned": ("bin ~ task + x + (x|team)", bb.Binned, {"bins": SCALE, "latent": "lognormal"}),
        "by_bambi": ("bin ~ task", bb.Binned, {"bins": SCALE, "latent": "lognormal"}),
        "flexible": ("bin ~ task + (1|team)", bb.Binned, {"bins": SCALE}),
        "mixture": ("bin ~ task", bb.BinnedMixture, {"bins": SCALE, "latent": "lognormal"}),
        "suppressed": (
            "suppressed(n) ~ task * x + (1|team) + offset(log(size))",
            bb.Suppressed,
            {"latent": "negativebinomial"},
        ),
        "default": ("hours ~ task * x + (x|team)", bb.Binned, {"bins": HOURS}),
        "weighted": ("binned(bin, weight=size) ~ task + (1|team)", bb.Binned, {"bins": SCALE}),
        "default_counts": ("suppressed(n) ~ task + x + offset(log(size))", bb.Suppressed, {}),
        "smooth": ("bin ~ task + hsgp(x, m=4, c=1.5)", bb.Binned, {"bins": SCALE}),
    }[name]
    return bmb.Model(formula, people(), family=kind(**options | family))


NAMES = ("binned", "by_bambi", "mixture", "suppressed")
DEFAULTS = ("flexible", "default", "weighted", "default_counts", "smooth")
"""Their estimates improve from release to release, so their likelihood is the record."""


def summary(name, own, idata):
    """The fitted cells of a table of counts have rates of their own, so these are other cells."""
    rows = own.data.assign(size=own.data["size"] + 1e-6) if name == "suppressed" else None
    return bb.summarize(own, idata, data=rows, **STATISTICS)


def save(folder):
    folder.mkdir(exist_ok=True)
    settings = {"draws": 20, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
    if not (folder / "summaries.csv").exists():
        summaries = []
        for name in NAMES:
            own = model(name)
            if name == "by_bambi":
                idata = own.fit(**settings, tune=200)
                del idata["sample_stats"]
            else:
                idata = bb.fit(own, **settings)
            idata.to_netcdf(folder / f"{name}.nc")
            summaries.append(summary(name, own, idata).assign(fit=name))
        pd.concat(summaries).to_csv(folder / "summaries.csv", index=False)

    for name in DEFAULTS:
        if not (folder / f"{name}.nc").exists():
            own = model(name)
            idata = bb.fit(own, **settings | {"draws": 10})
            own.compute_log_likelihood(idata)
            idata["posterior"] = (
                idata["posterior"].to_dataset().drop_dims("__obs__", errors="ignore")
            )
            del idata["sample_stats"]
            idata.to_netcdf(folder / f"{name}.nc")


if __name__ == "__main__":
    save(FOLDER / sys.argv[1])
