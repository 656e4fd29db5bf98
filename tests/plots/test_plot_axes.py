"""Plots on the user's own axes, and of the user's own rows of a table."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import bambi_binned as bb


@pytest.mark.parametrize("plot", [bb.plot_cdf, bb.plot_density, bb.plot_groups, bb.plot_ppc])
def test_a_plot_on_given_axes_is_the_same_and_touches_nothing_else(teams, plot):
    figure = Figure((9, 4))
    left, right = figure.subplots(1, 2)
    assert plot(*teams, draws=40, random_seed=1, ax=right) is figure
    figure.draw_without_rendering()
    alone = plot(*teams, draws=40, random_seed=1).axes[0]
    assert np.array_equal(right.lines[0].get_xydata(), alone.lines[0].get_xydata())
    assert right.get_legend() is not None
    assert not left.has_data()
    assert (figure.texts, figure.legends, tuple(figure.get_size_inches())) == ([], [], (9, 4))


def test_several_panels_do_not_fit_on_one_axes(teams):
    with pytest.raises(ValueError, match="has 2 panels"):
        bb.plot_ppc(*teams, by="task", draws=40, ax=Figure().subplots())


def test_some_bins_of_some_groups_keep_their_shares_of_the_whole_group(teams, read):
    table = bb.ppc(*teams, by="team", draws=100, random_seed=1)
    rows = table[table["team"].isin(["team 3", "team 7"]) & (table["bin"] > "5-60 minutes")]
    figure = bb.plot_ppc(rows, max_groups=1)
    assert "team 7 (n = 60)" in read(figure)
    heights = [path.vertices[1, 1] for path in figure.axes[0].collections[0].get_paths()]
    assert heights == pytest.approx(100 * rows["observed"].to_numpy()[3:] / 60)


def test_arguments_that_a_table_would_ignore_are_refused(teams):
    table = bb.summarize(*teams, draws=20)
    with pytest.raises(ValueError, match=r"`ci_prob` would have no effect.*bb\.summarize"):
        bb.plot_groups(table, ci_prob=0.5)
