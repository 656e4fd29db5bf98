import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.checks.respondents import Respondents

COLUMNS = ["bin", "observed", "expected", "lower", "upper", "p_value"]


def flat(idata, name):
    return idata.posterior[name].to_numpy().ravel()


def test_counts_and_intervals_match_one_replicate_a_respondent(by_task, survey, eight):
    model, idata = by_task
    before = survey.copy()
    table = bb.ppc(model, idata, by="site", ci_prob=0.8, random_seed=0)
    assert list(table) == ["site", *COLUMNS]
    assert table["bin"].tolist() == eight.labels * 2
    pd.testing.assert_frame_equal(survey, before)

    p_value = sum(bb.ppc(model, idata, "site", random_seed=x).p_value for x in range(8)) / 8
    rng, sigma = np.random.default_rng(0), flat(idata, "sigma")[:, None]
    for site, rows in survey.groupby("site"):
        own = table[table.site == site]
        assert own.observed.tolist() == [(rows["bin"] == x).sum() for x in eight.labels]
        mu = flat(idata, "Intercept")[:, None] + np.outer(flat(idata, "task"), rows.task == "b")
        below = [stats.lognorm.cdf(x, sigma, scale=np.exp(mu)).sum(1).mean() for x in eight.edges]
        np.testing.assert_allclose(own.expected, np.diff(below), rtol=1e-9)
        hidden = rng.lognormal(mu, sigma, (8, *mu.shape)).reshape(-1, len(rows))
        new = np.array([np.histogram(x, eight.edges)[0] for x in hidden])
        np.testing.assert_allclose(
            own[["lower", "upper"]].T, np.quantile(new, [0.1, 0.9], 0), atol=3
        )
        seen = own.observed.to_numpy()
        tail = np.minimum((new <= seen).mean(0), (new >= seen).mean(0))
        np.testing.assert_allclose(p_value[own.index], np.minimum(2 * tail, 1), atol=0.05)


def test_a_missing_predictor_shows_and_an_idle_one_does_not(by_task):
    missing, idle = (bb.ppc(*by_task, by=name, random_seed=0) for name in ("site", "coin"))
    assert missing.attrs["p_value"] < 1e-4
    assert max(missing.attrs["group_p_values"]) < 0.01
    assert missing.attrs["tests"]["pooled"] > 0.05
    assert idle.attrs["p_value"] > 0.05


def test_the_overall_test_is_pearsons_with_bins_minus_parameters(eight):
    """With weak priors it must agree with the classical test, which has its nominal size."""
    counts = [100, 172, 265, 190, 150, 62, 38, 23]
    data = pd.DataFrame({"bin": eight.labels, "n": counts})
    table = bb.ppc(*eight.fit("binned(bin, count=n) ~ 1", data), random_seed=0)
    classical = stats.chisquare(table.observed, table.expected, ddof=2).pvalue
    assert 0.02 < classical < 0.5
    assert table.attrs["p_value"] == pytest.approx(classical, rel=0.3)


def test_a_wrong_family_is_rejected_and_the_right_one_is_not(gamma_table, eight):
    formula = "binned(bin, count=n) ~ 1"
    wrong = bb.ppc(*eight.fit(formula, gamma_table), random_seed=0)
    right = bb.ppc(
        *eight.fit(formula, gamma_table, bb.Binned(eight.labels, "gamma")), random_seed=0
    )
    assert wrong.attrs["p_value"] < 1e-6 < 0.05 < right.attrs["p_value"]


def test_tables_leave_out_non_answers_and_keep_empty_bins(eight):
    labels = ["None", "1-10", "10-20", "20-40", "40-80", "80+", "Don't know"]
    wide = pd.DataFrame(
        [[30, 50, 60, 40, 9, 0, 25], [0, 0, 0, 0, 0, 0, 7]], columns=list("abcdefg")
    )
    family = bb.Binned(bb.Bins(labels, overrides={"None": (0, 0)}), "lognormal", ends="truncate")
    fit = eight.fit("counts(a, b, c, d, e, f, g) ~ 1", wide.assign(wave=[1, 2]), family)
    table = bb.ppc(*fit, by="wave", random_seed=0)
    assert table["bin"].tolist() == labels[:-1]
    assert table.observed.tolist() == [30, 50, 60, 40, 9, 0]
    assert table.expected.sum() == pytest.approx(189)
    assert table.expected[0] == pytest.approx(189 * flat(fit[1], "zero").mean())
    deciles = bb.ppc(*fit, pit=True, random_seed=0)
    assert deciles.observed.sum() == 189
    assert deciles.attrs["p_value"] > 0.01


def test_cumulative_counts(by_task):
    plain, running = (bb.ppc(*by_task, cumulative=x, random_seed=3) for x in (False, True))
    np.testing.assert_allclose(running[["observed", "expected"]], plain[COLUMNS[1:3]].cumsum())
    assert running.iloc[-1][["lower", "upper", "p_value"]].tolist() == [1500, 1500, 1]
    assert running.attrs["p_value"] == plain.attrs["p_value"]


def test_prior_check_follows_the_prior_of_the_centred_intercept(survey, eight):
    priors = {
        "Intercept": bmb.Prior("Normal", mu=3, sigma=0.01),
        "x": bmb.Prior("Normal", mu=1, sigma=0.01),
        "sigma": 0.5,
    }
    data = survey.assign(x=survey.coin + 100.0)
    model = bmb.Model("bin ~ x", data, family=bb.Binned(eight.labels, "lognormal"), priors=priors)
    table = bb.ppc(model, group="prior", draws=200, random_seed=0)
    median = np.exp(3 + data.x - data.x.mean())
    below = [stats.lognorm.cdf(x, 0.5, scale=median).sum() for x in eight.edges]
    np.testing.assert_allclose(table.expected, np.diff(below), atol=1)
    assert table.attrs["p_value"] < 1e-6
    assert not model.built


def test_held_out_rows(by_task, survey, eight):
    doubled = survey.iloc[:400].assign(bin=lambda x: eight.answer(2 * x.value))
    table = bb.ppc(*by_task, data=doubled, random_seed=0)
    assert table.observed.sum() == 400
    assert table.attrs["p_value"] < 1e-6
    assert bb.ppc(*by_task, data=survey.iloc[:400], random_seed=0).attrs["p_value"] > 0.05
    with pytest.raises(ValueError, match="no column 'bin'"):
        bb.ppc(*by_task, data=survey[["task"]])


def test_weighted_counts_have_the_mean_and_variance_of_their_people():
    rng = np.random.default_rng(0)
    weights = [np.array([2.5]), np.array([0.2, 3.0]), rng.lognormal(size=40)]
    total, squares = (np.array([(w**power).sum() for w in weights]) for power in (1, 2))
    people = Respondents(*[np.arange(3)] * 10, total, squares)
    counts = people.draw(np.broadcast_to([0.3, 0.7], (40_000, 3, 2)), rng)
    np.testing.assert_allclose(counts.sum(axis=-1), np.broadcast_to(total, (40_000, 3)))
    np.testing.assert_allclose(counts[..., 0].mean(axis=0), 0.3 * total, rtol=0.03)
    np.testing.assert_allclose(counts[..., 0].var(axis=0), 0.21 * squares, rtol=0.03)


def test_survey_weights(survey, eight):
    data = survey.assign(w=np.random.default_rng(1).lognormal(5, 1, len(survey)))
    table = bb.ppc(*eight.fit("binned(bin, weight=w) ~ task + site", data), random_seed=0)
    weighted = data.groupby("bin").w.sum()[eight.labels] / data.w.mean()
    np.testing.assert_allclose(table.observed, weighted)
    assert table.attrs["p_value"] > 0.05


@pytest.fixture(scope="module")
def waves(survey):
    """Two scales and exact values."""
    wave = np.arange(len(survey)) % 3
    data = survey.assign(wave=wave, lower=survey.value, upper=survey.value)
    for number, edges in enumerate([[0, 10, 30, 90, np.inf], [0, 20, 50, 5000, np.inf]]):
        place = np.digitize(survey.value[wave == number], edges)
        data.loc[wave == number, "lower"] = np.take(edges, place - 1)
        data.loc[wave == number, "upper"] = np.take(edges, place)
    return data


def test_intervals_use_each_groups_scale_or_else_the_pit(waves, eight):
    model, idata = eight.fit(
        "interval(lower, upper) ~ task + site", waves, bb.Binned(latent="lognormal")
    )
    table = bb.ppc(model, idata, by="wave", random_seed=0)
    bins = table.groupby("wave")["bin"].agg(lambda x: ", ".join(x))
    assert bins[0] == "0 to 10, 10 to 30, 30 to 90, 90 or more"
    assert bins[1] == "0 to 20, 20 to 50, 50 to 5,000, 5,000 or more"
    assert bins[2].startswith("PIT 0.0-0.1, PIT 0.1-0.2")
    assert table.groupby("wave")["observed"].sum().tolist() == [500] * 3
    assert table.attrs["p_value"] > 0.05

    pooled = bb.ppc(model, idata, random_seed=0)
    np.testing.assert_allclose(pooled.expected, 150)
    intercept, task, site, sigma = (
        flat(idata, name).mean() for name in ("Intercept", "task", "site", "sigma")
    )
    law = stats.lognorm(
        sigma, scale=np.exp(intercept + task * (waves.task == "b") + site * waves.site)
    )
    pit = np.random.default_rng(0).uniform(law.cdf(waves.lower), law.cdf(waves.upper), (50, 1500))
    average = np.histogram(pit, np.linspace(0, 1, 11))[0] / 50
    tables = [bb.ppc(model, idata, draws=40, random_seed=seed).observed for seed in range(20)]
    np.testing.assert_allclose(np.mean(tables, axis=0), average, atol=8)


def test_the_pit_notices_a_wrong_family(waves, eight):
    fit = eight.fit("interval(lower, upper) ~ task + site", waves, bb.Binned(latent="weibull"))
    assert bb.ppc(*fit, random_seed=0).attrs["p_value"] < 1e-3


def test_a_mixture_passes_where_one_component_fails(two_groups):
    one, two = (bb.ppc(*fit, random_seed=0).attrs["p_value"] for fit in two_groups.values())
    assert one < 1e-6 < 0.05 < two
    assert bb.ppc(*two_groups["two"], pit=True, random_seed=0).attrs["p_value"] > 0.01


def test_counts_have_a_class_for_the_hidden_cells(cells, eight):
    model, idata = eight.fit("suppressed(n) ~ x", cells, bb.Suppressed("poisson"))
    table = bb.ppc(model, idata, draws=1000, random_seed=0).set_index("bin")
    rate = np.exp(flat(idata, "Intercept")[:, None] + np.outer(flat(idata, "x"), cells.x))
    hidden = table.loc["hidden (0-5)"]
    assert hidden.observed == (cells.true < 6).sum()
    assert hidden.expected == pytest.approx(stats.poisson.cdf(5, rate).sum(axis=1).mean())
    lowest = [int(label.rstrip("+").split("-")[0]) for label in table.index[1:]]
    assert table.observed.tolist() == np.histogram(cells.true, [0, *lowest, np.inf])[0].tolist()
    assert table.attrs["p_value"] > 0.05


def test_overdispersed_counts_are_noticed(cells, eight):
    rng = np.random.default_rng(1)
    data = cells.assign(n=rng.poisson(np.exp(3.5 + 1.5 * cells.x) * rng.gamma(8, 1 / 8, 240)))
    poisson, negative_binomial = (
        bb.ppc(*eight.fit("suppressed(n) ~ x", data, bb.Suppressed(name)), random_seed=0)
        for name in ("poisson", "negativebinomial")
    )
    assert poisson.attrs["p_value"] < 1e-6 < 0.05 < negative_binomial.attrs["p_value"]


def test_randomly_rounded_cells_are_shared_out_by_their_posterior(cells, eight):
    rng = np.random.default_rng(2)
    data = cells.assign(n=(cells.true + rng.integers(3, size=240)) // 3 * 3)
    model, idata = eight.fit("suppressed(n) ~ x", data, bb.Suppressed(rounding=("random", 3)))
    tables = [bb.ppc(model, idata, draws=20, random_seed=seed) for seed in range(30)]
    lowest = [int(label.rstrip("+").split("-")[0]) for label in tables[0]["bin"]]
    rate = np.exp(flat(idata, "Intercept").mean() + flat(idata, "x").mean() * data.x.to_numpy())
    count = np.arange(300)[:, None]
    joint = stats.poisson.pmf(count, rate) * np.maximum(1 - abs(count - data.n.to_numpy()) / 3, 0)
    average = np.add.reduceat((joint / joint.sum(axis=0)).sum(axis=1), lowest)
    np.testing.assert_allclose(np.mean([x.observed for x in tables], axis=0), average, atol=2.5)
    assert bb.ppc(model, idata, random_seed=0).attrs["p_value"] > 0.05


def test_the_seed_fixes_the_result(by_task):
    first, second = (bb.ppc(*by_task, by="task", random_seed=4) for _ in range(2))
    assert first.equals(second)
    assert first.attrs == second.attrs


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": "tsk"}, "Did you mean 'task'"),
        ({"by": "bin"}, "column of its own"),
        ({"ci_prob": 90}, "between 0 and 1"),
        ({"draws": 3}, "draws must be"),
        ({"group": "both"}, '"posterior" or "prior"'),
    ],
)
def test_bad_arguments(by_task, keywords, message):
    with pytest.raises(ValueError, match=message):
        bb.ppc(*by_task, **keywords)


def test_a_fit_is_needed_and_must_be_the_models(by_task, survey, eight):
    with pytest.raises(ValueError, match="Pass the fit"):
        bb.ppc(by_task[0])
    other = bmb.Model("bin ~ task", survey, family=bb.Binned(eight.labels, "weibull"))
    with pytest.raises(ValueError, match="does not belong"):
        bb.ppc(other, by_task[1])
