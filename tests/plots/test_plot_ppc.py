import pickle

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb


def drawn(panel):
    """The heights of the bars, and the two ends of the intervals."""
    bars, lines = panel.collections
    heights = [path.vertices[1, 1] for path in bars.get_paths()]
    return np.array([heights, *np.array(lines.get_segments())[..., 1].T])


def titles(figure):
    return [panel.get_title("left") for panel in figure.axes]


@pytest.mark.parametrize("cumulative", [False, True])
@pytest.mark.parametrize("view", ["shares", "counts", "residuals"])
def test_each_view_draws_the_answers_and_the_table(teams, read, view, cumulative):
    options = {"by": "task", "cumulative": cumulative, "random_seed": 1, "draws": 200}
    figure, table = bb.plot_ppc(*teams, view=view, **options), bb.ppc(*teams, **options)
    counts = pd.crosstab(teams[0].data["task"].array, teams[0].data["bin"].array).to_numpy()
    for panel, own, (_, part) in zip(figure.axes, counts, table.groupby("task"), strict=True):
        values = np.array([own.cumsum() if cumulative else own, part["lower"], part["upper"]])
        if view == "residuals":
            values = values - part["expected"].to_numpy()
        assert drawn(panel) == pytest.approx(
            values if view == "counts" else 100 * values / own.sum()
        )
    words = read(figure)
    assert "0-5 minutes 5-60 minutes 1-6 hours 6-12 hours 12-14 hours" in words
    assert "$1 to $2 \\frac{" in words
    assert "name end" in words


def test_of_many_groups_the_worst_come_first_and_misses_are_marked(teams, read):
    figure = bb.plot_ppc(*teams, by="team", max_groups=7, random_seed=1)
    assert "the 7 worst-fitting of 30 groups" in read(figure)
    assert len(figure.axes) == 7
    assert titles(figure)[0] == "team 7 (n = 60)"
    observed, lower, upper = drawn(figure.axes[0])
    outside = np.flatnonzero((observed < lower) | (observed > upper))
    assert {0, 1, 2} <= set(outside)
    assert figure.axes[0].lines[1].get_xdata().tolist() == outside.tolist()


@pytest.mark.parametrize(("bins", "groups"), [(2, 1), (9, 1), (9, 5), (60, 1), (60, 5)])
def test_long_labels_stay_legible(fit, read, bins, groups):
    labels = [f"From ${i},000 to ${i + 1},000 a year, before taxes ({i})" for i in range(bins)]
    scale, rng = bb.Bins.from_edges(np.arange(bins + 1), labels), np.random.default_rng(1)
    place = rng.normal(bins / 2, bins / 4, 500).clip(0, bins - 1).astype(int)
    data = pd.DataFrame({"y": np.array(labels)[place], "g": np.arange(500) % groups})
    options = {"priors": {"sigma": 0.5}} if bins == 2 else {}
    figure = bb.plot_ppc(*fit("y ~ 1", data, bb.Binned(scale, "normal"), **options), by="g")
    assert "From $0,000" in read(figure)
    assert drawn(figure.axes[0]).shape == (3, bins)
    assert figure.axes[0].bbox.height > figure.dpi


def test_groups_on_different_scales_each_show_their_own(fit, read):
    values = np.random.default_rng(1).lognormal(2, 1, 200)
    parts = []
    for name, edges in {"a": [0, 5, 20, np.inf], "b": [0, 3, 8, 30, np.inf]}.items():
        bins = pd.IntervalIndex(pd.cut(values, edges))
        parts.append(pd.DataFrame({"lo": bins.left, "hi": bins.right, "wave": name}))
    parts.append(pd.DataFrame({"lo": values, "hi": values, "wave": "exact"}))
    figure = bb.plot_ppc(*fit("interval(lo, hi) ~ 1", pd.concat(parts), bb.Binned()), by="wave")
    assert [drawn(panel).shape[1] for panel in figure.axes] == [3, 4, 10]
    assert all(label in read(figure) for label in ("5 to 20", "8 to 30", "PIT 0.0-0.1"))


def test_the_pit_view_expects_a_tenth_in_each_decile(teams, read):
    figure = bb.plot_ppc(*teams, pit=True, draws=100, random_seed=1)
    assert "Probability integral transform" in read(figure)
    assert np.concatenate([x.get_ydata() for x in figure.axes[0].lines]) == pytest.approx([10] * 10)


def test_the_prior_check_needs_no_fit(teams, read):
    assert "Prior predicted" in read(bb.plot_ppc(teams[0], group="prior", draws=100))


def test_a_plot_leaves_pyplot_alone_until_it_is_shown(teams, monkeypatch):
    settings, figures = dict(mpl.rcParams), plt.get_fignums()
    figure = bb.plot_ppc(*teams, draws=50)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert (dict(mpl.rcParams), plt.get_fignums()) == (settings, figures)
    assert len(pickle.loads(pickle.dumps(figure)).axes) == 1

    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(plt.gcf()))
    figure.show()
    plt.close(figure)
    assert shown == [figure]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "cumulative"}, "cumulative=True"),
        ({"max_groups": 0}, "at least 1"),
        ({"max_groups": 3000}, "at most 100"),
        ({"by": "taem"}, "Did you mean 'team'"),
    ],
)
def test_bad_arguments_are_named(teams, options, message):
    with pytest.raises(ValueError, match=message):
        bb.plot_ppc(*teams, **options)


def test_the_plain_plot_shows_a_misfit_along_a_predictor(fit, read):
    rng = np.random.default_rng(0)
    x = np.arange(1400) % 7
    values = rng.lognormal(3 - 0.08 * (x - 3) ** 2, 0.6)
    data = pd.DataFrame({"x": x, "y": pd.cut(values, [0, 5, 10, 20, 40, np.inf])})
    figure = bb.plot_ppc(*fit("y ~ x", data, bb.Binned(latent="lognormal")), draws=50)
    assert "Use C(x) for x" in read(figure)
    residual, lower, upper = drawn(figure.axes[1])
    assert (residual[[0, 6]] < lower[[0, 6]]).all()
    assert (residual[2:5] > upper[2:5]).all()
