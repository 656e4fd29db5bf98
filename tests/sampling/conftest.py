import numpy as np
import pandas as pd
import pytest

EDGES = [0, 5, 60, 360, 720, 840]


@pytest.fixture(scope="session")
def survey():
    """Makes lognormal task times, binned, in 4 departments of 3 teams."""

    def make(rows=300, seed=0, team_sd=0.5):
        rng = np.random.default_rng(seed)
        team, x = np.arange(rows) % 12, rng.choice([2018.0, 2019.0, 2020.0, 2024.0], rows)
        task = rng.integers(3, size=rows)
        mu = 3.9 + 0.4 * task + 0.1 * (x - 2020) + rng.normal(0, team_sd, 12)[team]
        minutes = np.minimum(rng.lognormal(mu, 1.5), 839)
        return pd.DataFrame(
            {
                "bin": pd.cut(minutes, EDGES),
                "task": np.array(["a", "b", "c"])[task],
                "team": [f"t{i:02}" for i in team],
                "department": [f"d{i // 3}" for i in team],
                "month": rng.integers(4, size=rows).astype(str),
                "year": x,
                "z": rng.choice([-1.0, 0.5, 1.0], rows),
                "count": rng.poisson(np.exp(mu - 2.5)),
            }
        )

    return make
