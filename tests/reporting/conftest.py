"""Large simulated populations, whose hidden values are the truth that fits are held against."""

from dataclasses import dataclass

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bambi_binned as bb

CUTS = np.array([0, 5, 8, 12, 16, 21, 28, 36, 48, 65, 90, 130, 200, 320, np.inf])
SIZE = 400_000

NOISE = {
    "loglogistic": lambda rng: rng.logistic(0, 0.25, SIZE),
    "mixture": lambda rng: rng.normal(0, 0.35, SIZE) + 1.1 * (rng.random(SIZE) < 0.3),
    "flexible": lambda rng: rng.normal(0, 0.55, SIZE),
}


@dataclass
class World:
    """`people` have an `x` from 0 to 8, which is higher at the `site` "b", and some `noise`."""

    name: str
    people: pd.DataFrame
    fit: tuple[bmb.Model, xr.DataTree] | None = None

    def values(self, **changes) -> pd.Series:
        people = self.people.assign(**changes)
        x = people["x"]
        position = 2.6 + 0.2 * x - 0.015 * x**2 + 0.25 * (people["site"] == "b") + people["noise"]
        # No named family has this shape, but it is normal on some axis.
        return np.exp(position + (0.08 * np.sin(2 * position) if self.name == "flexible" else 0))


@pytest.fixture(scope="session", params=list(NOISE))
def world(request):
    rng = np.random.default_rng(1)
    is_b = rng.random(SIZE) < 0.4
    people = pd.DataFrame(
        {"site": np.where(is_b, "b", "a"), "x": rng.binomial(8, 0.3 + 0.3 * is_b)}
    )
    world = World(request.param, people.assign(noise=NOISE[request.param](rng)))
    place = np.searchsorted(CUTS, world.values())
    table = people.assign(lo=CUTS[place - 1], hi=CUTS[place]).value_counts().reset_index(name="n")
    family = bb.BinnedMixture() if world.name == "mixture" else bb.Binned(latent=world.name)
    model = bmb.Model("interval(lo, hi, count=n) ~ x + I(x**2) + site", table, family=family)
    world.fit = model, bb.fit(model, chains=2, draws=200, random_seed=1, progressbar=False)
    return world
