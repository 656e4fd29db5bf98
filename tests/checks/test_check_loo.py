import tracemalloc

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bambi_binned as bb
from bambi_binned.spec import budgets


def draws(idata, name):
    return idata.posterior[name].to_numpy().reshape(2, -1, 1)


def with_log_likelihood(idata, values):
    groups = {"log_likelihood": xr.Dataset({"y": (("chain", "draw", "person"), values)})}
    return xr.DataTree.from_dict(groups | {"posterior": idata.posterior.to_dataset()})


def by_scipy(idata, people, eight):
    """The log likelihood of `bin ~ task`, one value a person."""
    place = pd.Index(eight.labels).get_indexer(people["bin"])
    mu = draws(idata, "Intercept") + draws(idata, "task") * (people.task == "b").to_numpy()
    law = stats.lognorm(draws(idata, "sigma"), scale=np.exp(mu))
    return np.log(law.cdf(eight.edges[place + 1]) - law.cdf(eight.edges[place]))


def test_a_count_table_equals_arviz_on_the_same_people_one_a_row(survey, eight):
    table = survey.iloc[:400].groupby(["task", "bin"]).size().reset_index(name="n")
    people = table.loc[table.index.repeat(table.n)]
    unsure = pd.DataFrame({"task": ["a"], "bin": ["Don't know"], "n": [50]})
    family = bb.Binned([*eight.labels, "Don't know"], "lognormal")
    model, idata = eight.fit("binned(bin, count=n) ~ task", pd.concat([unsure, table]), family)
    ours = bb.loo(model, idata)
    theirs = az.loo(with_log_likelihood(idata, by_scipy(idata, people, eight)), pointwise=True)
    assert type(ours) is type(theirs)
    for name in ("elpd", "se", "p", "n_data_points", "n_samples", "good_k", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-7, atol=1e-7, err_msg=name)
    assert str(ours) == str(theirs)


def test_a_wide_table_of_a_billion_people_takes_no_memory(gamma_table, eight):
    counts = gamma_table.set_index("bin").n[eight.labels].to_numpy() * 500_000
    wide = pd.DataFrame([counts], columns=list("abcdefgh"))
    model, idata = eight.fit("counts(a, b, c, d, e, f, g, h) ~ 1", wide)
    tracemalloc.start()
    result = bb.loo(model, idata)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert result.n_data_points == 10**9
    assert result.elpd_i is None
    law = stats.lognorm(
        draws(idata, "sigma").mean(), scale=np.exp(draws(idata, "Intercept").mean())
    )
    assert result.elpd == pytest.approx(counts @ np.log(np.diff(law.cdf(eight.edges))), rel=1e-7)


def test_blocks_do_not_change_the_result(by_task, monkeypatch):
    whole = bb.loo(*by_task)
    monkeypatch.setattr(budgets, "VALUES_AT_ONCE", 3000)
    np.testing.assert_allclose(bb.loo(*by_task).elpd_i, whole.elpd_i)


def test_survey_weights_agree_with_importance_sampling_for_each_person(survey, eight):
    data = survey.iloc[:300].assign(w=np.random.default_rng(0).lognormal(0, 0.6, 300))
    model, idata = eight.fit("binned(bin, weight=w) ~ task", data)
    weight = (data.w * data.w.sum() / (data.w**2).sum()).to_numpy()
    sampled = xr.DataTree.from_dict({"posterior": idata["unadjusted_posterior"].to_dataset()})
    logp = by_scipy(sampled, data, eight).reshape(-1, 300)
    ratio = np.exp(-weight * logp)
    expected = weight * np.log((ratio * np.exp(logp)).sum(axis=0) / ratio.sum(axis=0))
    result = bb.loo(model, idata)
    np.testing.assert_allclose(result.elpd_i, expected, rtol=2e-3)
    assert result.elpd == pytest.approx(expected.sum(), abs=0.05)


def test_held_out_rows_are_scored_directly(by_task, survey, eight):
    rows = survey.iloc[:50].assign(task="b")
    expected = np.log(np.exp(by_scipy(by_task[1], rows, eight)).mean(axis=(0, 1)))
    np.testing.assert_allclose(bb.loo(*by_task, data=rows).elpd_i, expected)


def test_cells_tied_by_a_total_are_left_out_together(cells, eight, monkeypatch):
    model, idata = eight.fit(
        "suppressed(n, total=total, within=row) ~ x", cells, bb.Suppressed("poisson")
    )
    monkeypatch.setattr(budgets, "VALUES_AT_ONCE", 20_000)
    ours = bb.loo(model, idata)
    scored = model.compute_log_likelihood(idata, inplace=False)
    values = next(iter(scored.log_likelihood.data_vars.values())).to_numpy()
    theirs = az.loo(with_log_likelihood(idata, values), pointwise=True)
    assert ours.n_data_points < len(cells)
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i)


def test_influential_cells_warn(eight):
    data = pd.DataFrame({"n": [40, 300, 25, 900, 77, 12], "cell": list("abcdef")})
    model, idata = eight.fit("suppressed(n) ~ cell", data, bb.Suppressed("poisson"))
    with pytest.warns(UserWarning, match="Pareto k of . of 6"):
        assert bb.loo(model, idata).warning


def test_compare_picks_the_true_family(gamma_table, eight):
    fits = {
        name: eight.fit("binned(bin, count=n) ~ 1", gamma_table, bb.Binned(eight.labels, name))
        for name in ("lognormal", "gamma", "normal", "loglogistic")
    }
    table = bb.compare(fits)
    assert table.index[0] == "gamma"
    assert (table.elpd_diff[1:] < -2 * table.dse[1:]).all()
    assert table.weight["gamma"] > 0.7


def test_compare_picks_two_components(two_groups):
    table = bb.compare(two_groups)
    assert table.index.tolist() == ["two", "one"]
    assert table.elpd_diff["one"] < -5 * table.dse["one"]


def test_compare_equals_arviz_for_models_that_merge_rows_differently(by_task, survey, eight):
    fits = {"task": by_task, "site": eight.fit("bin ~ site", survey)}
    theirs = az.compare({name: bb.loo(*fit) for name, fit in fits.items()}, round_to="none")
    ours = bb.compare(fits)
    assert 0.1 < ours.weight.iloc[0] < 0.9
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, atol=1e-3, rtol=1e-9)


def test_comparing_different_data_is_an_error(by_task, survey, eight):
    changed = survey.assign(bin=np.roll(survey["bin"], 1))
    for data, reason in (survey.iloc[:-1], "rows or counts"), (changed, "answers differ"):
        with pytest.raises(
            ValueError, match=f"'a' and 'b' were fitted to different data.*{reason}"
        ):
            bb.compare({"a": by_task, "b": eight.fit("bin ~ task", data)})
    with pytest.raises(ValueError, match="each model with its fit"):
        bb.compare({"a": by_task[1]})


def test_equal_counts_of_other_trials_are_scored_apart():
    table = pd.DataFrame({"n": [4, 4, 4, 9, 9, 2] * 5, "trials": [10, 20, 40, 30, 50, 12] * 5})
    model = bmb.Model("suppressed(n, trials=trials) ~ 1", table, family=bb.Suppressed("binomial"))
    idata = bb.fit(model, chains=2, cores=1, random_seed=1, progressbar=False)
    chance = 1 / (1 + np.exp(-draws(idata, "Intercept")))
    logp = stats.binom.logpmf(table["n"], table["trials"], chance)
    theirs = az.loo(with_log_likelihood(idata, logp), pointwise=True)
    np.testing.assert_allclose(bb.loo(model, idata).elpd_i, theirs.elpd_i, atol=1e-3)
