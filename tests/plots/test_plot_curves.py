import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bambi_binned as bb


def curve_table(x, groups=("a", "_b $1 to $2")):
    table = pd.DataFrame({"g": groups}).merge(pd.DataFrame({"x": x}), how="cross")
    estimate = np.linspace(20, 90, len(table))
    table = table.assign(statistic="median", estimate=estimate, lower=estimate - 5)
    table = table.assign(upper=estimate + 5, observed=estimate + 2, n=np.arange(len(table)) + 4)
    table.attrs = {"ci_prob": 0.9, "unit": "$", "axis": "log"}
    return table


@pytest.mark.parametrize(
    ("x", "tick"),
    [
        (np.arange(2001, 2021), "2010"),
        (pd.date_range("2024-01-01", periods=12, freq="MS", tz="UTC"), "Jul"),
        (pd.period_range("2020Q1", periods=12, freq="Q"), "2021"),
        (pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], True), "low mid high"),
    ],
)
def test_each_kind_of_predictor_gets_its_axis(read, x, tick):
    table = curve_table(x)
    figure = bb.plot_curve(table)
    assert all(text in read(figure) for text in (tick, "$50", "_b $1 to $2", "90% interval"))
    drawn = np.concatenate([line.get_ydata() for line in figure.axes[0].lines])
    assert np.sort(drawn) == pytest.approx(table["estimate"])
    points = figure.axes[0].collections[-1].get_offsets()[:, 1].compressed()
    assert np.sort(points) == pytest.approx(table["observed"][1:])


def test_of_many_lines_the_largest_are_drawn(read):
    figure = bb.plot_curve(curve_table([1, 2, 3], list("abcdefghij")), max_groups=2)
    assert "the 2 largest of 10 groups" in read(figure)
    assert [text.get_text() for text in figure.legends[0].get_texts()][:2] == ["i", "j"]


def test_a_fit_is_drawn_as_its_table_is(teams, read):
    options = {"stats": ["median", "top 10%"], "draws": 20}
    figure = bb.plot_curve(*teams, "task", **options)
    table = bb.curve(*teams, "task", **options)
    assert figure.axes[1].lines[0].get_ydata() == pytest.approx(100 * table["estimate"][1::2])
    assert "Share of the top 10%" in read(figure)


def test_the_lorenz_curve_runs_from_corner_to_corner(teams, read):
    table = bb.lorenz(*teams, "task", draws=20)
    assert "Equality" in read(bb.plot_lorenz(table))
    panel = Figure().subplots()
    bb.plot_lorenz(*teams, "task", draws=20, ax=panel)
    drawn = np.concatenate([line.get_xydata() for line in panel.lines[:2]])
    assert drawn == pytest.approx(table[["bottom", "estimate"]].to_numpy())
    assert drawn[[0, -1]].tolist() == [[0, 0], [1, 1]]
