from types import SimpleNamespace

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

EDGES = np.array([0, 5, 10, 20, 35, 60, 100, 160, np.inf])
LABELS = list(bb.Bins.from_edges(EDGES).labels)


def answer(values):
    return np.array(LABELS)[np.digitize(values, EDGES[1:-1])]


def fit(formula, data, family=None, **keywords):
    model = bmb.Model(formula, data, family=family or bb.Binned(LABELS, "lognormal"), **keywords)
    return model, bb.fit(model, draws=500, chains=2, random_seed=1, progressbar=False)


@pytest.fixture(scope="session")
def eight():
    """An eight-bin scale: its edges and labels, and how to answer on it and fit a model."""
    return SimpleNamespace(edges=EDGES, labels=LABELS, answer=answer, fit=fit)


@pytest.fixture(scope="session")
def survey():
    """Lognormal answers that depend on `task`, on `site` and not on `coin`."""
    rng = np.random.default_rng(11)
    task, site, coin = rng.integers(2, size=(3, 1500))
    value = rng.lognormal(3 + 0.5 * task + 0.4 * site, 0.9)
    columns = {"task": np.array(["a", "b"])[task], "site": site, "coin": coin, "value": value}
    return pd.DataFrame(columns | {"bin": answer(value)}, index=np.arange(1500) // 2)


@pytest.fixture(scope="session")
def by_task(survey):
    return fit("bin ~ task", survey)


@pytest.fixture(scope="session")
def gamma_table():
    """2,000 gamma answers as a long table."""
    value = np.random.default_rng(2).gamma(2, 25, 2000)
    return pd.Series(answer(value), name="bin").value_counts().reset_index(name="n")


@pytest.fixture(scope="session")
def cells():
    """Poisson cells under 6 hidden, with the true counts and each row's total."""
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"x": rng.normal(size=240), "row": np.arange(240) // 6})
    table["true"] = rng.poisson(np.exp(2 + 0.7 * table.x))
    table["n"] = np.where(table.true < 6, "<6", table.true.astype(str))
    table["total"] = table.groupby("row").true.transform("sum")
    return table


@pytest.fixture(scope="session")
def two_groups():
    """Answers from two hidden groups, fitted with one component and with two."""
    rng = np.random.default_rng(3)
    value = rng.lognormal(np.where(rng.random(3000) < 0.4, 4.4, 2.2), 0.5)
    data = pd.DataFrame({"bin": answer(value)})
    return {"one": fit("bin ~ 1", data), "two": fit("bin ~ 1", data, bb.BinnedMixture(LABELS))}
