import bambi as bmb
import numpy as np
import pandas as pd
from scipy import stats

import bambi_binned as bb

from .reference import Mixture, fit_at, given

BINS = bb.Bins(["0-3", "3-10", "10-30", "30+", "Refused"])
BOUNDS = [(0, 3), (3, 10), (10, 30), (30, np.inf), (0, np.inf)]
DATA = pd.DataFrame(
    {"bin": list(BINS.labels) * 2, "x": [0.0] * 5 + [1.0] * 5}, index=list("zyxwvzzaab")
)
VALUES = {"Intercept": 1.0, "x": 0.5, "sigma": 0.9, "gap2": 2.0, "sigma2": 0.4, "share2": 0.3}


def mixture(data=DATA, response="bin", bins=BINS):
    model = bmb.Model(f"{response} ~ x", data, family=bb.BinnedMixture(bins))
    return model, fit_at(model, **VALUES)


def components(x):
    return [
        (p, stats.lognorm(s, scale=np.exp(m + 0.5 * x)))
        for p, m, s in [(0.7, 1, 0.9), (0.3, 3, 0.4)]
    ]


def test_values_follow_the_model_within_each_bin():
    values = bb.impute(*mixture(), draws=3000, random_seed=1)
    assert values.index.equals(DATA.index)
    for row, x, (lower, upper) in zip(values.to_numpy(), DATA.x, BOUNDS * 2, strict=True):
        assert lower < row.min() and row.max() < upper
        assert stats.kstest(row, Mixture(given(1, components(x), lower, upper)).cdf).pvalue > 1e-3


def test_seeds_copied_columns_and_rows_without_answers():
    fit = mixture()
    values = bb.impute(*fit, 2, by="bin", random_seed=1)
    assert list(values) == ["bin", "draw_1", "draw_2"]
    assert list(values.bin) == list(DATA.bin)
    assert values.equals(bb.impute(*fit, 2, by="bin", random_seed=1))
    new = bb.impute(*fit, 1, data=pd.DataFrame({"x": np.ones(3000)}), random_seed=1)
    assert stats.kstest(new.draw_1, Mixture(given(1, components(1))).cdf).pvalue > 1e-3


def test_tables_give_a_row_for_each_person_or_cell():
    wide = pd.DataFrame(
        {"x": [0.0, 1.0], "a": [2, 0], "b": [0, 1], "c": [1, 1], "d": [0, 2]}, index=["n", "s"]
    )
    fit = mixture(wide, "counts(a, b, c, d)")
    values = bb.impute(*fit, random_seed=1)
    assert list(values.index) == list("nnnssss")
    assert (np.digitize(values, [3, 10, 30]).T == [0, 0, 2, 1, 2, 3, 3]).all()
    cells = bb.membership(*fit)
    np.testing.assert_allclose(cells.loc["s", "10-30"], bb.membership(*mixture()).iloc[7])


def test_zeros_stay_zero_and_non_answers_are_zero_at_their_rate():
    bins = bb.Bins(["None", "0-3", "3-10", "10+", "Refused"], overrides={"None": (0, 0)})
    model = bmb.Model(
        "bin ~ 1", pd.DataFrame({"bin": bins.labels}), family=bb.Binned(bins, "lognormal")
    )
    values = bb.impute(
        model, fit_at(model, Intercept=1.0, sigma=1.0, zero=0.3), 4000, random_seed=1
    )
    np.testing.assert_allclose((values == 0).mean(axis=1), [1, 0, 0, 0, 0.3], atol=0.02)


def test_membership_is_bayes_rule_and_averages_to_the_sample_shares():
    fit = mixture()
    table = bb.membership(*fit)
    assert table.index.equals(DATA.index)
    for row, x, (lower, upper) in zip(table.to_numpy(), DATA.x, BOUNDS * 2, strict=True):
        joint = np.array([p * (one.cdf(upper) - one.cdf(lower)) for p, one in components(x)])
        np.testing.assert_allclose(row, joint / joint.sum(), rtol=1e-9)
    crowd = mixture(DATA.assign(n=10**10), "binned(bin, count=n)")
    shares = bb.summarize(*crowd, by=["x", "component"], stats="share", of="sample")
    assert list(shares.component) == [1, 2, 1, 2]
    np.testing.assert_allclose(
        shares.estimate, table.groupby(DATA.x.to_numpy()).mean().to_numpy().ravel(), rtol=1e-3
    )


def test_exact_values_belong_to_components_by_their_densities():
    data = pd.DataFrame({"lo": [2.0, 9.0, 20.0, 30.0], "x": [0.0, 1.0, 0.0, 1.0]})
    fit = mixture(data.assign(hi=data.lo), "interval(lo, hi)", None)
    joint = np.array([[p * one.pdf(v) for p, one in components(x)] for v, x in data.to_numpy()])
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(bb.membership(*fit), expected, rtol=1e-9)
    means = bb.summarize(*fit, by="component", stats="mean", of="sample").estimate[::2]
    np.testing.assert_allclose(means, data.lo @ expected / expected.sum(axis=0))


def test_exam_scores_lie_in_their_bins_and_intervals_hold_the_truth(reference_data):
    exam = pd.read_csv(reference_data("exam.csv"))
    family = bb.Binned(exam.examsc_class.unique().tolist(), "normal", ends="truncate")
    model = bmb.Model("examsc_class ~ standLRT + schavg + (1|school)", exam, family=family)
    idata = bb.fit(model, draws=250, chains=2, random_seed=1, progressbar=False)
    values = bb.impute(model, idata, 500, random_seed=1)
    bounds = exam.examsc_class.str.strip("(]").str.split(",", expand=True).astype(float)
    assert ((bounds[0] < values.min(axis=1)) & (values.max(axis=1) <= bounds[1])).all()
    coverage = exam.examsc.between(*np.quantile(values, [0.05, 0.95], axis=1)).mean()
    assert 0.87 <= coverage <= 0.93
