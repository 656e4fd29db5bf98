"""Every figure of a report, for a named family, a mixture and the learned shape."""

import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb


def held_by_lowest(values, share):
    return np.sort(values)[: round(share * len(values))].sum() / values.sum()


TRUTHS = {
    "p90/p10": lambda y: y.quantile(0.9) / y.quantile(0.1),
    "p50/p20": lambda y: y.median() / y.quantile(0.2),
    "top 10%": lambda y: 1 - held_by_lowest(y, 0.9),
    "bottom 40%": lambda y: held_by_lowest(y, 0.4),
    "below 60% of own median": lambda y: (y < 0.6 * y.median()).mean(),
    "below 25": lambda y: (y < 25).mean(),
    "mean up to 40": lambda y: y.clip(upper=40).mean(),
    "total": lambda y: y.sum(),
}
SIMPLE = {"median": np.median, "mean": np.mean, "above 30": lambda y: np.mean(y > 30)}


def test_statistics_of_each_group(world):
    table = bb.summarize(*world.fit, "site", list(TRUTHS), draws=100)
    groups = dict(iter(world.values().groupby(world.people["site"])))
    truth = [TRUTHS[row.statistic](groups[row.site]) for row in table.itertuples()]
    assert table["estimate"].to_numpy() == pytest.approx(truth, rel=0.02)


def test_a_function_of_the_users(world):
    spread = {"iqr": lambda d: d.quantile(0.75) - d.quantile(0.25)}
    found = bb.summarize(*world.fit, stats=spread, draws=100)["estimate"].item()
    assert found == pytest.approx(np.ptp(world.values().quantile([0.25, 0.75])), rel=0.015)


def test_the_lorenz_curve(world):
    table = bb.lorenz(*world.fit, draws=40)
    truth = [held_by_lowest(world.values(), share) for share in table["bottom"]]
    assert table["estimate"].to_numpy() == pytest.approx(truth, abs=0.003)


def test_shares_in_new_bins(world):
    edges = [0, 10, 20, 25, 30, 50, 100, np.inf]
    table = bb.ungroup(*world.fit, edges, draws=100)
    truth = np.histogram(world.values(), edges)[0] / len(world.people)
    assert table["estimate"].to_numpy() == pytest.approx(truth, abs=0.004)
    assert table["estimate"].sum() == pytest.approx(1)


@pytest.mark.parametrize("adjust", [False, True])
def test_a_curve_gives_everyone_each_value(world, adjust):
    options = {"values": [2, 3, 4, 5], "adjust": adjust, "draws": 60}
    table = bb.curve(*world.fit, "x", "site", list(SIMPLE), **options)
    is_b = world.people["site"] == "b"
    for (site, x), rows in table.groupby(["site", "x"]):
        own = is_b == (site == "b")
        values = world.values(x=x)[own]
        observed = values[world.people["x"][own] == x]
        assert rows["estimate"].tolist() == pytest.approx(
            [f(values) for f in SIMPLE.values()], 0.02
        )
        assert rows["observed"].tolist() == pytest.approx(
            [f(observed) for f in SIMPLE.values()], 0.02
        )
        assert (rows["n"] == len(observed)).all()


def test_slopes_move_everyone_by_one_unit(world):
    start = (world.people["x"] - 0.5).clip(0, 7)
    before = world.values(x=start)
    after = world.values(x=start + 1)
    table = bb.slopes(*world.fit, stats=list(SIMPLE), draws=1000)
    truth = [f(after) - f(before) for f in SIMPLE.values()]
    assert table["estimate"].to_numpy() == pytest.approx(truth, rel=0.04)
    ratio = bb.slopes(*world.fit, "x", kind="ratio", draws=100)["estimate"].item()
    assert ratio == pytest.approx(after.median() / before.median(), rel=0.006)


def test_an_adjusted_gap_has_the_same_mix_on_both_sides(world):
    truth = world.values(site="b").median() / world.values(site="a").median()
    options = {"by": "site", "reference": "a", "draws": 100}
    table = bb.contrast(*world.fit, adjust=True, **options)
    assert table[["site", "site_versus"]].to_numpy().tolist() == [["b", "a"]]
    assert table["estimate"].item() == pytest.approx(truth, rel=0.01)
    assert bb.contrast(*world.fit, **options)["estimate"].item() > 1.1 * truth


def test_the_regression_table(world):
    found = bb.coefficients(*world.fit).set_index(["statistic", "term"])["estimate"]
    logs = np.log(world.values())
    explained = logs.groupby([world.people["x"], world.people["site"]]).transform("mean").var()
    gap = np.log(world.values(site="b") / world.values(site="a")).mean()
    assert found["ratio", "site[b]"] == pytest.approx(np.exp(gap), rel=0.02)
    assert found["variance explained", "all"] == pytest.approx(explained / logs.var(), abs=0.01)
    if world.name == "flexible":
        baseline = pd.Series(world.values(x=0, site="a")).median()
        assert found["baseline", "Intercept"] == pytest.approx(baseline, rel=0.015)
