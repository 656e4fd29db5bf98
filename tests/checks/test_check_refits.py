import pickle
import threading

import bambi as bmb
import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.checks import calibration, workers
from bambi_binned.families.bin_response import BinResponse
from bambi_binned.host.reading import read_spec

QUIET = {"progressbar": False, "n_jobs": 1, "random_seed": 0}
pytestmark = pytest.mark.filterwarnings("ignore:.*fits did not converge")


@pytest.fixture(scope="module")
def small(eight):
    """Priors that keep the answers on the scale, and a predictor that is far from centred."""
    data = pd.DataFrame({"bin": eight.labels * 2, "x": np.repeat([10.0, 11.0], 8), "n": 15})
    priors = {
        "Intercept": bmb.Prior("Normal", mu=3.5, sigma=0.3),
        "x": bmb.Prior("Normal", mu=0, sigma=0.3),
        "sigma": bmb.Prior("LogNormal", mu=0, sigma=0.2),
    }
    family = bb.Binned(eight.labels, "lognormal")
    return bmb.Model("binned(bin, count=n) ~ x", data, family=family, priors=priors)


def test_a_right_model_is_calibrated(small):
    result = bb.sbc(small, 80, draws=200, **QUIET).set_index("quantity")
    assert set(result.index) == {"Intercept", "x", "sigma", "median", "log_likelihood"}
    assert result.passed.all()
    assert (result.simulations == 80).all()
    assert (result.failed == 0).all()
    for ranks in result.ranks:
        assert 0 <= min(ranks) <= max(ranks) <= 99
        assert stats.kstest((np.array(ranks) + 0.5) / 100, "uniform").pvalue > 0.01


def test_a_wrong_likelihood_is_caught(small, monkeypatch):
    """The answers come from a log-logistic with the same parameters."""

    def simulate(self, rng, eta, pattern, log_slopes):
        people = self.answers.one_each()
        mu, log_sigma = eta[pattern[people.row]].T
        return self.record(rng, np.exp(rng.logistic(mu, np.exp(log_sigma))), people)

    monkeypatch.setattr(BinResponse, "simulate", simulate)
    result = bb.sbc(small, 25, draws=200, **QUIET).set_index("quantity")
    assert not result.passed["sigma"]
    assert not result.passed["log_likelihood"]
    assert result.mean_rank["sigma"] < 0.1


def test_group_terms_mixtures_and_tables_are_ranked(survey, cells, eight):
    teams = survey.iloc[:100].assign(team=np.arange(100) % 10)
    models = {
        "1|team[9]": bmb.Model("bin ~ (1|team)", teams, family=bb.Binned(eight.labels)),
        "share2": bmb.Model("bin ~ 1", teams, family=bb.BinnedMixture(eight.labels)),
        "x_sigma": bmb.Model("suppressed(n) ~ x", cells.iloc[:20], family=bb.Suppressed("poisson")),
    }
    for name, model in models.items():
        result = bb.sbc(model, 2, draws=100, **QUIET)
        assert {name, "median", "log_likelihood"} <= set(result.quantity)
        assert result.quantity.str.startswith("1|team[").sum() <= 3
        assert (result.failed == 0).all()


def test_failed_and_unconverged_fits_are_counted(small, monkeypatch):
    calls, sample = [], workers.sample

    def flaky(*arguments, **keywords):
        calls.append(None)
        if len(calls) == 2:
            raise FloatingPointError("no start")
        return sample(*arguments, **keywords)

    monkeypatch.setattr(workers, "sample", flaky)
    monkeypatch.setattr(calibration, "convergence_problems", lambda _: ["slow"] * (len(calls) > 3))
    with pytest.warns(UserWarning) as caught:
        result = bb.sbc(small, 5, draws=100, **QUIET)
    assert result[["simulations", "unconverged", "failed"]].iloc[0].tolist() == [4, 2, 1]
    assert result.attrs["errors"] == {1: "FloatingPointError: no start"}
    assert {"1 of 5 fits failed", "2 of 4 fits did no"} <= {str(w.message)[:18] for w in caught}


def test_an_interrupt_keeps_the_finished_simulations(small, monkeypatch):
    whole, calls, sample = bb.sbc(small, 5, draws=100, **QUIET), [], workers.sample

    def interrupted(*arguments, **keywords):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return sample(*arguments, **keywords)

    monkeypatch.setattr(workers, "sample", interrupted)
    with pytest.warns(UserWarning, match="keeping 3 of 5"):
        part = bb.sbc(small, 5, draws=100, **QUIET)
    assert part.ranks.tolist() == [ranks[:3] for ranks in whole.ranks]


def test_nothing_but_failures_is_an_error(small, monkeypatch):
    monkeypatch.setattr(workers, "sample", lambda *_, **__: 1 / 0)
    with pytest.raises(RuntimeError, match="2 of 2 fits failed, the first with ZeroDivisionError"):
        bb.sbc(small, 2, **QUIET)


def test_processes_and_dask_give_the_same_ranks_as_the_default(small):
    distributed = pytest.importorskip("distributed")
    settings = {"draws": 100, "progressbar": False, "random_seed": 7}
    default = bb.sbc(small, 6, **settings)
    pd.testing.assert_frame_equal(bb.sbc(small, 6, n_jobs=2, **settings), default)
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config("dask"):
        with distributed.get_task_stream(client) as stream:
            on_dask = bb.sbc(small, 6, **settings)
        assert stream.data
    pd.testing.assert_frame_equal(on_dask, default)


def test_workers_get_what_the_formula_names_and_nothing_else(survey, eight):
    df, task, shift = threading.Lock(), threading.Lock(), 2.0  # noqa: F841
    formula, family = (
        "bin ~ bs(np.log(value + shift), df=4) + task",
        bb.Binned(eight.labels, "lognormal"),
    )
    model = bmb.Model(formula, survey, family=family)
    model.build()
    with pytest.raises(TypeError, match="cannot pickle"):
        cloudpickle.dumps(model)
    copy, rows = pickle.loads(cloudpickle.dumps(read_spec(model))), survey.iloc[:5]
    for ours, theirs in zip(
        *(x.design_for(rows).terms for x in (copy, read_spec(model))), strict=True
    ):
        np.testing.assert_array_equal(ours.x, theirs.x)


def test_sbc_refuses_what_it_cannot_simulate(small, survey, eight):
    with pytest.raises(ValueError, match="simulations must be"):
        bb.sbc(small, 0)
    with pytest.raises(ValueError, match="n_jobs must be"):
        bb.sbc(small, n_jobs=0)
    priors = {"Intercept": bmb.Prior("Flat")}
    with pytest.raises(ValueError, match="'Intercept' is flat"):
        bb.sbc(
            bmb.Model("bin ~ 1", survey, family=bb.Binned(eight.labels, "lognormal"), priors=priors)
        )
    with pytest.raises(TypeError, match="whose family is"):
        bb.sbc(bmb.Model("value ~ 1", survey))


def test_misspecification_finds_the_bias_of_the_best_fitting_lognormal(gamma_table, eight):
    model = bmb.Model(
        "binned(bin, count=n) ~ 1", gamma_table, family=bb.Binned(eight.labels, "lognormal")
    )
    truth = stats.gamma(2, scale=25)
    result = bb.misspecification(model, truth, 12, draws=300, **QUIET).set_index("statistic")
    counts = np.round(20_000 * np.diff(truth.cdf(eight.edges))).astype(int)
    bounds = np.repeat(np.column_stack([eight.edges[:-1], eight.edges[1:]]), counts, axis=0)
    limit = stats.lognorm(*stats.lognorm.fit(stats.CensoredData(interval=bounds), floc=0))
    np.testing.assert_allclose(result.truth, [truth.median(), 50])
    np.testing.assert_allclose(result.estimate, [limit.median(), limit.mean()], rtol=0.015)
    assert result.bias["median"] == pytest.approx(
        np.mean(result.estimates["median"]) - truth.median()
    )
    assert result.coverage["median"] < 0.2
    assert (result.noticed == 1).all()


def test_the_right_family_covers_and_is_not_noticed(gamma_table, eight):
    family = bb.Binned(eight.labels, "normal")
    model = bmb.Model("binned(bin, count=n) ~ 1", gamma_table, family=family)
    truth = stats.Normal(mu=50, sigma=40)
    result = bb.misspecification(model, truth, 30, quantiles=0.9, draws=300, **QUIET)
    assert result.statistic.tolist() == ["median", "mean", "q90"]
    assert (result.relative_bias.abs() < 0.01).all()
    assert (result.coverage > 0.75).all()
    assert (result.noticed < 0.2).all()


def test_misspecification_of_counts(cells):
    model = bmb.Model("suppressed(n) ~ 1", cells, family=bb.Suppressed("poisson"))
    result = bb.misspecification(model, stats.nbinom(2, 0.15), 3, draws=200, **QUIET)
    assert (result.noticed == 1).all()
    with pytest.raises(ValueError, match="for counts"):
        bb.misspecification(model, stats.gamma(2))


@pytest.mark.parametrize("truth", ["gamma", stats.gamma, stats.gamma(-1), stats.gamma([1, 2])])
def test_truth_must_be_one_distribution(small, truth):
    with pytest.raises(ValueError, match="one SciPy distribution"):
        bb.misspecification(small, truth)
