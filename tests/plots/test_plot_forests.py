from datetime import date

import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb


def names(panel):
    return [text.get_text() for text in panel.get_yticklabels()]


def ends(panel):
    return np.array(panel.collections[0].get_segments())[..., 0]


def summary(estimate, **columns):
    estimate = np.asarray(estimate, dtype=float)
    own = {"g": [f"g{i}" for i in range(len(estimate))], "statistic": "mean", "estimate": estimate}
    own |= {"lower": estimate / 2, "upper": estimate * 2, "extrapolated": 0.0}
    table = pd.DataFrame(own | columns)
    table.attrs = {"ci_prob": 0.9, "axis": "log", "unit": "$"}
    return table


def test_each_name_stands_beside_its_own_interval(teams, read):
    options = {"by": "team", "above": 60, "ci_prob": 0.8, "draws": 200}
    figure, table = bb.plot_groups(*teams, **options), bb.summarize(*teams, **options)
    table, order = table.set_index(["statistic", "team"]), names(figure.axes[0])
    medians, shares = table.loc["median"].loc[order], table.loc["above 60"].loc[order]
    assert medians["estimate"].is_monotonic_decreasing
    assert ends(figure.axes[0]) == pytest.approx(medians[["lower", "upper"]].to_numpy())
    assert ends(figure.axes[1]) == pytest.approx(100 * shares[["lower", "upper"]].to_numpy())
    assert [panel.get_xscale() for panel in figure.axes] == ["log", "linear"]
    assert all(text in read(figure) for text in ("Share above 1 h", "80% interval", "min 1 h"))


@pytest.mark.parametrize("by", [None, "task", ["task", "team"]])
def test_many_statistics_and_long_names_stay_legible(teams, read, by):
    figure = bb.plot_groups(*teams, by, ["median", "mean", "sd", "gini", "q90"], draws=20)
    assert all(text in read(figure) for text in ("90% quantile", "Gini", "Standard deviation"))


@pytest.mark.parametrize(
    ("labels", "sort", "expected"),
    [
        ([2019, 2020], None, ["g 2019", "g 2020"]),
        ([2019, 2020], True, ["g 2020", "g 2019"]),
        (pd.Categorical(["low", "high"], ["low", "high"], ordered=True), None, ["low", "high"]),
        (pd.to_datetime(["2020-01-01", None]), None, ["2020-01-01", "missing"]),
        ([date(2020, 1, 1), date(2020, 2, 1)], None, ["2020-01-01", "2020-02-01"]),
        (pd.period_range("2020Q1", periods=2, freq="Q"), None, ["2020Q1", "2020Q2"]),
        (["2020-01", "2020-02"], None, ["2020-01", "2020-02"]),
        (["a", "b"], None, ["b", "a"]),
        (["a", "b"], False, ["a", "b"]),
    ],
)
def test_groups_with_an_order_keep_it(labels, sort, expected):
    assert names(bb.plot_groups(summary([1, 2], g=labels), sort=sort).axes[0]) == expected


def test_many_dates_keep_their_order():
    days = pd.date_range("2020-01-01", periods=200)
    figure = bb.plot_groups(summary(np.arange(1, 201), g=days))
    assert names(figure.axes[0]) == sorted(names(figure.axes[0]))
    assert ends(figure.axes[0])[:, 1] == pytest.approx(2 * np.arange(1, 201))


def test_a_filtered_table_leaves_gaps_and_not_other_groups_values(read):
    table = pd.concat([summary([1, 2, 3]), summary([10, 20, 30], statistic="q90").iloc[[0]]])
    figure = bb.plot_groups(table)
    assert names(figure.axes[0]) == ["g2", "g1", "g0"]
    assert figure.axes[1].lines[0].get_xydata().tolist() == [[10, 2]]
    assert "undefined" not in read(figure)


def test_thousands_of_groups_are_all_drawn_on_one_page(read):
    figure = bb.plot_groups(summary(np.linspace(2e4, 9e4, 3000)))
    assert "All 3,000 groups" in read(figure)
    assert len(ends(figure.axes[0])) == 3000
    assert (names(figure.axes[0])[0], names(figure.axes[0])[-1]) == ("g2999", "g0")
    assert figure.get_figheight() < 8


def test_what_is_infinite_undefined_or_extrapolated_is_marked(read):
    table = summary([10, 12, np.inf, np.nan], extrapolated=[0, 0.9, 1, np.nan])
    table["upper"] = [20, 1e30, np.inf, np.nan]
    figure = bb.plot_groups(table, sort=False)
    words, (full, hollow, arrows) = read(figure), figure.axes[0].lines
    assert all(text in words for text in ("infinite", "undefined", "on the tail", "off the axis"))
    assert [x.get_ydata().tolist() for x in (full, hollow, arrows)] == [[0], [1], [1, 2]]
    assert figure.axes[0].get_xlim()[1] < 1e6


@pytest.mark.parametrize("estimate", [[0, 0], [0, 5], [np.inf], [np.nan]])
def test_values_with_no_logarithm_get_a_linear_axis(read, estimate):
    figure = bb.plot_groups(summary(estimate))
    assert "Mean" in read(figure)
    assert figure.axes[0].get_xscale() == "linear" or not np.isfinite(estimate).any()


@pytest.fixture(scope="module")
def sensitivity(teams):
    options = {"n_jobs": 1, "chains": 2, "progressbar": False, "random_seed": 1}
    return bb.sensitivity(teams[0], ["weibull"], by="team", **options)


def test_sensitivity_shows_the_groups_that_move_most_and_the_fit(sensitivity, read):
    table = sensitivity.copy()
    table.loc[(table["team"] == "team 11") & (table["latent"] == "weibull"), "estimate"] *= 9
    figure = bb.plot_sensitivity(table, max_groups=3)
    assert "the 3 of 30 groups that move most" in read(figure)
    assert figure.axes[0].get_title("left") == "team 11"
    own = table[table["team"] == "team 11"]
    assert [name.split()[0] for name in names(figure.axes[0])] == own["latent"].tolist()
    assert ends(figure.axes[0]) == pytest.approx(own[["lower", "upper"]].to_numpy())
    elpd = own["elpd"].to_numpy()[:2]
    assert figure.axes[3].lines[0].get_xdata() == pytest.approx(elpd - elpd.max())


def test_sensitivity_names_the_fits_that_cannot_be_trusted(sensitivity, read):
    table = sensitivity[sensitivity["team"] == "team 1"].drop(columns="team")
    table = table.assign(converged=table["latent"] != "weibull")
    table.attrs["errors"] = {"dagum": "It failed."}
    assert "Not converged: weibull. Failed to fit: dagum." in read(bb.plot_sensitivity(table))


def test_prior_sensitivity_is_drawn_too(teams, read):
    table = bb.prior_sensitivity(*teams)
    figure = bb.plot_sensitivity(table)
    assert "the prior matters" in read(figure)
    assert figure.axes[0].lines[1].get_xdata() == pytest.approx(table["prior"].to_numpy())


@pytest.mark.parametrize("plot", [bb.plot_sensitivity, bb.plot_sbc])
def test_the_wrong_kind_of_result_is_refused(teams, plot):
    for wrong in (teams[0], summary([1, 2])):
        with pytest.raises(ValueError, match=f"{plot.__name__} takes the table"):
            plot(wrong)


def test_respondents_stand_beside_their_groups(teams):
    figure = bb.plot_groups(*teams, by="team", draws=20)
    beside = dict(zip(names(figure.axes[0]), names(figure.axes[0].child_axes[0]), strict=True))
    assert (beside["team 3"], beside["team 4"]) == ("n = 200", "n = 60")


def test_a_second_column_gives_the_colours(read):
    table = summary([1, 2, 3, 4, 5, 6], g=[*"aabbcc"])
    table.insert(1, "sex", ["female", "male"] * 3)
    figure = bb.plot_groups(table)
    assert names(figure.axes[0]) == ["c", "b", "a"]
    assert sorted(sorted(line.get_xdata()) for line in figure.axes[0].lines) == [
        [1, 3, 5],
        [2, 4, 6],
    ]
    assert [text.get_text() for text in figure.legends[0].texts] == ["female", "male"]
    assert "by g and sex" in read(figure)


def test_a_contrast_is_drawn_around_no_gap(teams, read):
    table = bb.contrast(*teams, "team", reference="overall", adjust=True, draws=40)
    figure = bb.plot_groups(table, sort=False)
    assert names(figure.axes[0]) == table["team"].tolist()
    assert ends(figure.axes[0]) == pytest.approx(table[["lower", "upper"]].to_numpy())
    assert list(figure.axes[0].lines[0].get_xdata()) == [1, 1]
    assert all(text in read(figure) for text in ("against everyone", "same mix"))


def test_the_largest_groups_are_those_with_most_respondents(teams, read):
    for plot in (bb.plot_lorenz, bb.plot_cdf):
        words = read(plot(*teams, by="team", max_groups=2, draws=20))
        assert "2 largest" in words
        assert "team 3" in words


def test_a_renamed_statistic_keeps_its_own_axis(teams, read):
    stats = {"rate": "above 60", "top": "q90"}
    table = bb.summarize(*teams, stats=stats, draws=20)
    share, quantile = bb.plot_groups(table).axes[:2]
    bounds = table[["lower", "upper"]].to_numpy()
    assert ends(share) == pytest.approx(100 * bounds[:1])
    assert ends(quantile) == pytest.approx(bounds[1:])
    assert (share.get_xscale(), quantile.get_xscale()) == ("linear", "log")


def test_a_plot_says_what_was_divided(teams, read):
    options = {"divide_by": "two", "data": teams[0].data.assign(two=2), "draws": 20}
    words = read(bb.plot_groups(*teams, stats=["median", "gini"], **options))
    assert "Median (over two)" in words
    assert "Gini coefficient (values over two)" in words
    assert "divided by two" in read(bb.plot_cdf(*teams, **options))


def test_ratios_to_the_expected_count_are_drawn_around_one():
    panel = bb.plot_groups(summary([3, 4], statistic="smr")).axes[0]
    assert list(panel.lines[0].get_xdata()) == [1, 1]


@pytest.mark.parametrize(
    ("name", "title", "factor"),
    [
        ("top decile", "Top decile", 1),
        ("share ratio", "Share ratio", 1),
        ("top 10%", "Share of the top 10%", 100),
        ("gap below 60% of own median", "Poverty gap below 60% of own median", 100),
        ("above overall", "Share above overall", 100),
    ],
)
def test_only_our_own_names_are_taken_for_shares(name, title, factor):
    (panel,) = bb.plot_groups(summary([0.4], statistic=name)).axes
    assert panel.get_xlabel() == title
    assert ends(panel)[0] == pytest.approx([0.2 * factor, 0.8 * factor])


@pytest.mark.parametrize(
    ("lower", "prob_greater", "word"),
    [(-3.0, 0.9, "difference"), (0.5, 0.6, "ratio"), (3.0, 1.0, "compared")],
)
def test_a_saved_contrast_names_its_kind_only_where_that_is_clear(lower, prob_greater, word):
    table = summary([4.0], lower=lower, prob_greater=prob_greater)
    table.insert(1, "g_versus", "other")
    table.attrs = {}
    assert bb.plot_groups(table).axes[0].get_xlabel().startswith(f"Mean, {word}")
