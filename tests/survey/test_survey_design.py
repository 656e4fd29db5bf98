"""The bootstrap and the effective sizes, against the textbook's variance of a total."""

import logging

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.likelihood.answers import Answers
from bambi_binned.survey.design import Survey

DRAWS = np.arange(4000)
LABELS = ["0-1", "1-2", "2-4", "4+"]


def survey_of(size, **fields):
    return Survey(Answers.of(np.zeros(size), np.ones(size), **fields))


def variance_of_total(values, stratum, cluster):
    totals = pd.Series(values).groupby([stratum, cluster]).sum().groupby(level=0)
    return (totals.var() * totals.size()).sum()


def variance_of_share(inside, weight, stratum, cluster):
    share = np.average(inside, weights=weight)
    return variance_of_total(weight * (inside - share) / weight.sum(), stratum, cluster)


@pytest.mark.parametrize("per_stratum", [600, 40, 4, 2])
def test_a_share_varies_as_the_design_says(per_stratum):
    rng = np.random.default_rng(per_stratum)
    cluster = np.arange(1200) // (1 if per_stratum == 600 else 5)
    stratum = cluster // per_stratum
    cell = (rng.normal(size=1200)[cluster] + rng.normal(size=1200) + stratum % 2 * 2 > 1) * 1
    weight = rng.lognormal(0.5 * cell, 0.5)
    given = {} if per_stratum == 600 else {"cluster": cluster}
    totals = survey_of(1200, weight=weight, stratum=stratum, **given).bootstrap(cell).totals(DRAWS)
    np.testing.assert_allclose(totals.mean(axis=0), np.bincount(cell, weight), rtol=0.01)
    assert (totals[:, 1] / totals.sum(axis=1)).var() == pytest.approx(
        variance_of_share(cell, weight, stratum, cluster), rel=0.1
    )


def test_a_table_of_counts_has_dirichlet_shares():
    counts = np.array([3.0, 1e6, 12.0])
    totals = survey_of(3, frequency=counts).bootstrap(np.array([0, -1, 1])).totals(DRAWS)
    assert stats.kstest(totals[:, 0] / totals.sum(axis=1), stats.beta(3, 12).cdf).pvalue > 0.01


@pytest.mark.parametrize("fields", [{}, {"cluster": np.arange(60) // 4}])
def test_a_draw_has_its_totals_whatever_else_is_asked(fields):
    every, some = (
        survey_of(60, **fields).bootstrap(np.arange(60) % 7).totals(x) for x in (DRAWS, DRAWS[5::9])
    )
    np.testing.assert_array_equal(every[5::9], some)


def test_very_many_clusters_are_resampled_in_fewer_units():
    rng = np.random.default_rng(0)
    cluster = np.arange(40_000) // 2
    cell = rng.integers(2, size=20_000)[cluster]
    survey = survey_of(40_000, cluster=cluster)
    totals = survey.bootstrap(cell).totals(DRAWS)
    assert survey.bootstrap(cell).parts.shape[1] <= 1000
    assert (totals[:, 0] / totals.sum(axis=1)).var() == pytest.approx(0.25 / 20_000, rel=0.2)


def test_effective_sizes():
    rng = np.random.default_rng(1)
    cluster, group = np.arange(3000) // 10, rng.integers(2, size=3000)
    stratum = cluster // 100
    bins = np.digitize(rng.normal(size=300)[cluster] + rng.normal(size=3000) + stratum, [0, 1, 2])
    weight = rng.lognormal(size=3000)
    np.testing.assert_array_equal(survey_of(3000).effective_sizes(group, bins), np.bincount(group))
    for given in ({"cluster": cluster}, {}):
        found = survey_of(3000, weight=weight, stratum=stratum, **given).effective_sizes(
            group, bins
        )
        design = weight * (group == 1), stratum, given.get("cluster", np.arange(3000))
        shares = np.array([np.average(bins <= k, weights=design[0]) for k in range(3)])
        variance = sum(variance_of_share(bins <= k, *design) for k in range(3))
        # Respondents are dealt into 1,000 units, which leaves an error of about 4%.
        tolerance = 0.02 if given else 0.08
        assert found[1] == pytest.approx(shares @ (1 - shares) / variance, rel=tolerance)


def test_a_group_in_one_cluster_counts_as_its_people():
    cluster = np.arange(100) // 10
    sizes = survey_of(100, cluster=cluster).effective_sizes(cluster, np.arange(100) % 3)
    np.testing.assert_allclose(sizes, 10)


def answers_of(**columns):
    size = len(next(iter(columns.values())))
    data = pd.DataFrame({"bin": np.resize(LABELS, size), **columns})
    formula = "binned(bin, cluster=psu, strata=region) ~ 1"
    return bmb.Model(formula, data, family=bb.Binned(LABELS, "lognormal")).family.response.answers


def test_cluster_codes_may_repeat_between_strata():
    answers = answers_of(psu=[1, "2", 2, " 1", 2, 1], region=list("bbbbaa"))
    assert answers.cluster.tolist() == [2, 3, 3, 2, 1, 0]


def test_a_lonely_stratum_is_named_and_measured_from_the_whole_sample(caplog):
    with caplog.at_level(logging.INFO, "bambi_binned"):
        answers = answers_of(psu=np.arange(400) // 4, region=["north"] * 396 + ["isle"] * 4)
    assert "1 of 2 strata have a single cluster ('isle')" in caplog.text
    totals = Survey(answers).bootstrap(answers.stratum).totals(DRAWS)
    assert totals[:, 0].var() == pytest.approx(16, rel=0.15)


@pytest.mark.parametrize("gap", [None, " "])
def test_every_row_needs_a_cluster(gap):
    with pytest.raises(ValueError, match=r"'psu' is (missing|empty) in row 2"):
        answers_of(psu=["a", "b", gap, "a"], region=[1] * 4)
