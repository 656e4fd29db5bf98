"""Models whose tables or labels 0.2 read otherwise. Run under that release, this saves their fits.

python tests/families/earlier_tables.py
"""

from pathlib import Path

import bambi as bmb
import numpy as np
import pandas as pd

import bambi_binned as bb

FOLDER = Path(__file__).parent / "fits_0_2_0"
HEIGHTS = ["Under 5 feet", "5'0\"", "5'1\"", "5'2\"", "5'3\" or more"]
AGES = ["Under 20", "20-34", "35-49", "50-64", "65+"]
TOWNS = np.array([[91, 180, 222, 131, 76], [33, 94, 187, 240, 155], [140, 263, 199, 88, 41]])


def table(**places):
    wide = pd.DataFrame(places, pd.Index(AGES, name="bin"))
    return wide.melt(var_name="place", value_name="n", ignore_index=False).reset_index()


def model(name):
    a, b, c = TOWNS
    formula, data = {
        "heights": ("binned(bin, n) ~ 1", pd.DataFrame({"bin": HEIGHTS, "n": a})),
        "reference": ("binned(bin, n) ~ place", table(All=a + b + c, a=a, b=b, c=c)),
        "nested": ("binned(bin, n) ~ 1", table(abc=a + b + c, ab=a + b, a=a, b=b, c=c)),
        "shares": ("binned(bin, share=n, size=12) ~ 1", table(a=[3, 27, 41, 22, 7])),
    }[name]
    return bmb.Model(formula, data, family=bb.Binned(data["bin"].unique(), "lognormal"))


NAMES = ("heights", "reference", "nested", "shares")

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in NAMES:
        own = model(name)
        idata = bb.fit(own, draws=10, chains=1, random_seed=1, progressbar=False)
        own.compute_log_likelihood(idata)
        del idata["sample_stats"], idata["observed_data"]
        idata.to_netcdf(FOLDER / f"{name}.nc")
