"""How much new rows count when they hold no answers."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb

SCALE = ["0-2", "2-4", "4-8", "8+"]
TABLE = pd.DataFrame(
    {
        "g": np.repeat(["a", "b"], 4),
        "bin": SCALE * 2,
        "lower": [0, 2, 4, 8] * 2,
        "upper": [2, 4, 8, np.inf] * 2,
        "n": [0, 40, 20, 5, 5, 10, 30, 60],
        "p": np.linspace(0.2, 0.6, 8),
    }
)
NEW = pd.DataFrame({"g": ["a", "b"], "n": [9, 1], "p": [0.5, 0.25]}, index=[7, 7])


@pytest.mark.parametrize(
    ("response", "columns", "weights"),
    [
        ("binned(bin, count=n)", ["n"], [9, 1]),
        ("binned(bin, n)", ["n"], [9, 1]),
        ("binned(bin, count=n)", [], [1, 1]),
        ("interval(lower, upper, count=n, weight=1/p)", ["n", "p"], [18, 4]),
        ("interval(lower, upper, count=n, weight=1/p)", ["p"], [2, 4]),
    ],
)
def test_rows_without_answers_keep_their_counts_and_weights(response, columns, weights):
    family = bb.Binned(SCALE if response.startswith("binned") else None, "lognormal")
    model = bmb.Model(f"{response} ~ 0 + g", TABLE, family=family)
    idata = bb.fit(model, chains=2, random_seed=1, progressbar=False)
    mu, sigma = (idata["posterior"][name].to_numpy() for name in ("g", "sigma"))
    above = np.average(stats.norm.sf(np.log(5), mu, sigma[..., None]), axis=-1, weights=weights)
    table = bb.summarize(model, idata, stats=[], above=5, data=NEW[["g", *columns]])
    assert table["estimate"].item() == pytest.approx(np.median(above))
