import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb

INCOMES = ["$0-8k", "$8k-15k", "$15k-30k", "$30k-60k", "$60k-100k", "$100k-200k", "$200k or more"]
COUNTS = np.array([95, 560, 1370, 1120, 600, 890, 365])
EDGES = [8e3, 15e3, 30e3, 60e3, 100e3, 200e3]


def bars(panel):
    """The left, right and height of each bar, from left to right."""
    shapes = [own for own in panel.collections if own.get_zorder() < 1]
    corners = np.array([path.vertices[1:3].ravel() for own in shapes for path in own.get_paths()])
    return corners[np.argsort(corners[:, 0]), :3][:, [0, 2, 1]].T


@pytest.fixture(scope="module")
def mixture(fit, fixed):
    table = pd.DataFrame({"income": INCOMES, "n": COUNTS})
    fitted = fit("binned(income, count=n) ~ 1", table, bb.BinnedMixture(INCOMES))
    return fixed(fitted, Intercept=10.0, sigma=0.6, gap2=1.7, sigma2=0.5, share2=0.35)


def test_the_cdf_is_the_mixture_over_the_observed_shares(mixture, read):
    figure = bb.plot_cdf(*mixture)
    (x, curve), (edges, shares) = (line.get_data() for line in figure.axes[0].lines)
    low, high = stats.norm.cdf(np.log(x), [[10], [11.7]], [[0.6], [0.5]])
    assert curve == pytest.approx(0.65 * low + 0.35 * high)
    assert edges == pytest.approx(EDGES)
    assert shares == pytest.approx(COUNTS.cumsum()[:-1] / COUNTS.sum())
    assert figure.axes[0].get_xscale() == "log"
    assert "income (log scale) $10k $20k $50k $100k" in read(figure)


def test_the_density_and_the_bars_have_areas_that_are_shares(mixture, read):
    figure = bb.plot_density(*mixture)
    (x, total), (_, low), (_, high) = (line.get_data() for line in figure.axes[0].lines)
    assert low == pytest.approx(0.65 * stats.norm.pdf(np.log(x), 10, 0.6))
    assert high == pytest.approx(0.35 * stats.norm.pdf(np.log(x), 11.7, 0.5))
    assert total == pytest.approx(low + high)
    left, right, height = bars(figure.axes[0])
    assert left[1:] == pytest.approx(EDGES)
    assert height * np.log(right / left) == pytest.approx(COUNTS / COUNTS.sum())
    assert all(text in read(figure) for text in ("Component 2", "Open-ended bin"))


def test_by_component_is_the_same_picture(mixture):
    assert [len(panel.lines) for panel in bb.plot_density(*mixture, by="component").axes] == [3]


def test_of_many_groups_the_largest_are_drawn_with_their_own_answers(teams, read):
    survey = teams[0].data
    figure = bb.plot_cdf(*teams, by="team", max_groups=1, draws=50)
    assert "the 1 largest of 30 groups" in read(figure)
    assert figure.axes[0].get_title("left") == "team 3"
    shares = survey.loc[3, "bin"].value_counts(normalize=True, sort=False).cumsum()
    assert figure.axes[0].lines[1].get_ydata() == pytest.approx(shares.to_numpy()[:-1])

    weights = np.where(survey["team"] == "team 9", 10, 1)
    figure = bb.plot_density(*teams, by="team", max_groups=1, weights=weights, draws=50)
    assert figure.axes[0].get_title("left") == "team 9"


@pytest.mark.parametrize("plot", [bb.plot_cdf, bb.plot_density])
def test_many_panels_and_long_names_stay_legible(teams, read, plot):
    figure = plot(*teams, by=["task", "team"], max_groups=7, draws=50)
    assert "1 min" in read(figure)
    assert len(figure.axes) == 7


def test_new_rows_without_answers_have_curves_only(teams, read):
    rows = pd.DataFrame({"team": ["new", "team 3"], "task": teams[0].data["task"].iloc[0]})
    figure = bb.plot_cdf(*teams, by="team", data=rows, draws=200, random_seed=1)
    assert "Observed" not in read(figure)
    new, known = (panel.collections[0].get_paths()[0] for panel in figure.axes)
    assert np.ptp(new.vertices[np.abs(np.log(new.vertices[:, 0] / 45)) < 0.1, 1]) > np.ptp(
        known.vertices[np.abs(np.log(known.vertices[:, 0] / 45)) < 0.1, 1]
    )


def test_a_percent_scale_is_linear_from_0_to_100(fit, fixed, read):
    labels = ["0-10%", "10-25%", "25-50%", "50-100%"]
    table = pd.DataFrame({"y": labels, "n": [30, 22, 24, 24]})
    fitted = fit("binned(y, count=n) ~ 1", table, bb.Binned(labels, "beta"))
    figure = bb.plot_density(*fixed(fitted, Intercept=0.0, kappa=1.5))
    x, height = figure.axes[0].lines[0].get_data()
    assert height == pytest.approx(stats.beta.pdf(x, 0.75, 0.75, scale=100))
    assert figure.axes[0].get_xlim() == (0, 100)
    assert "0% 20% 40%" in read(figure)


def test_zeros_are_in_the_cdf_and_not_in_the_density(fit, read):
    labels = ["None", "Less than 1 hour", "1-2 hours", "2-4 hours", "4-8 hours"]
    table = pd.DataFrame({"y": labels, "n": [60, 10, 12, 14, 4]})
    fitted = fit("binned(y, count=n) ~ 1", table, bb.Binned(labels, "gamma", ends="truncate"))
    assert bb.plot_cdf(*fitted, draws=50).axes[0].lines[0].get_ydata()[0] > 0.55
    figure = bb.plot_density(*fitted, draws=50)
    left, right, height = bars(figure.axes[0])
    assert height @ np.log(right / left) == pytest.approx(0.4)
    assert "exactly zero are left out" in read(figure)


@pytest.mark.parametrize(("mean", "scale"), [(4, "linear"), (80, "function")])
def test_counts_step_at_whole_numbers(fit, fixed, read, mean, scale):
    counts = np.random.default_rng(1).negative_binomial(2, 2 / (2 + mean), 200)
    table = pd.DataFrame({"n": np.where((counts > 0) & (counts < 4), "<4", counts.astype(str))})
    fitted = fit("suppressed(n) ~ 1", table, bb.Suppressed("negativebinomial"))
    fitted = fixed(fitted, Intercept=np.log(mean), alpha=2.0)
    figure = bb.plot_cdf(*fitted, draws=20)
    x, curve = figure.axes[0].lines[0].get_data()
    assert curve == pytest.approx(stats.nbinom.cdf(x, 2, 2 / (2 + mean)))
    assert figure.axes[0].get_xscale() == scale
    assert "Count" in read(figure)
    assert "Count" in read(bb.plot_density(*fitted, draws=20))
    assert "in each bin" in read(bb.plot_ppc(*fitted, draws=50))


def test_overlapping_bounds_give_ranges_and_an_outlier_does_not_squeeze_them(fit, read):
    values = np.random.default_rng(1).standard_t(3, 200)
    values[0] = 1e4
    data = pd.DataFrame({"lo": values - 0.5, "hi": values + 0.5})
    figure = bb.plot_cdf(*fit("interval(lo, hi) ~ 1", data, bb.Binned(latent="t")), draws=50)
    assert "Range that the answers allow" in read(figure)
    assert figure.axes[0].get_xlim()[1] < 20
    for (x, least), (_, most) in figure.axes[0].collections[1].get_segments():
        assert least <= np.mean(values <= x) <= most + 1e-12
