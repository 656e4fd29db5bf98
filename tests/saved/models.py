"""The models of the saved fits. Run under a release, this adds that release's fits.

python tests/saved/models.py
"""

from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd

import bambi_binned as bb

FOLDER = Path(__file__).parent
SCALE = ["Under 5", "5-15", "15-30", "30-60", "60-120", "120 or more", "Don't know"]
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
    }[name]
    return bmb.Model(formula, people(), family=kind(**options | family))


NAMES = ("binned", "by_bambi", "mixture", "suppressed")

if __name__ == "__main__":
    from importlib.metadata import version

    folder = FOLDER / version("bambi-binned")
    folder.mkdir(exist_ok=True)
    settings = {"draws": 20, "chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
    summaries = []
    for name in NAMES:
        own = model(name)
        if name == "by_bambi":
            idata = own.fit(**settings, tune=200)
            del idata["sample_stats"]
        else:
            idata = bb.fit(own, **settings)
        idata.to_netcdf(folder / f"{name}.nc")
        summaries.append(bb.summarize(own, idata, **STATISTICS).assign(fit=name))
    pd.concat(summaries).to_csv(folder / "summaries.csv", index=False)

    # Its estimates hold random departures within bins, so its likelihood is the record.
    own = model("flexible")
    idata = bb.fit(own, **settings | {"draws": 10})
    own.compute_log_likelihood(idata)
    idata.to_netcdf(folder / "flexible.nc")
