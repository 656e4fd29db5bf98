"""Data that cannot decide a model, and a family that cannot match the data."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.host.reading import read_spec_to_fit

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
QUICK = {"chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
EDGES = [0, 5, 10, 20, 40, 80, np.inf]
HOURS = np.random.default_rng(0).normal(35, 10, 500).round()


def table_model(lower, upper, n, latent="lognormal"):
    table = pd.DataFrame({"lower": lower, "upper": upper, "n": n})
    return bmb.Model("interval(lower, upper, count=n) ~ 1", table, family=bb.Binned(latent=latent))


def exact_model(values, family, *formulas, **options):
    data = pd.DataFrame({"y": values, "g": np.arange(len(values)) < 20})
    return bmb.Model(bmb.Formula("interval(y, y) ~ 1", *formulas), data, family=family, **options)


def heaped(ties):
    return np.where(np.arange(len(HOURS)) < ties, 40.0, HOURS)


def test_two_open_bins_with_nobody_between_warn():
    with pytest.warns(UserWarning, match="nobody lies between 20 and 40"):
        table_model([0, 40], [20, np.inf], [400, 600])


def test_yes_or_no_at_several_thresholds_does_not_warn():
    model = table_model([0, 20, 0, 40], [20, np.inf, 40, np.inf], [30, 70, 60, 40])
    assert model.family.response.answers.answered.all()


@pytest.mark.parametrize(
    ("ties", "family", "formulas"),
    [
        (300, bb.Binned(latent="t"), ()),
        (100, bb.BinnedMixture(latent="normal"), ()),
        (20, bb.Binned(latent="normal"), ("sigma ~ g",)),
    ],
)
def test_ties_that_would_collapse_a_scale_are_named(ties, family, formulas):
    with pytest.raises(ValueError, match="tied at exactly 40, and sigma would collapse"):
        bb.fit(exact_model(heaped(ties), family, *formulas))


@pytest.mark.parametrize(
    ("ties", "family", "priors"),
    [
        (0, bb.Binned(latent="t"), {}),
        (0, bb.BinnedMixture(latent="normal"), {}),
        (300, bb.Binned(latent="normal"), {}),
        (300, bb.Binned(latent="t"), {"nu": 4}),
        (300, bb.Binned(latent="t"), {"sigma": 5}),
    ],
)
def test_harmless_ties_pass(ties, family, priors):
    assert read_spec_to_fit(exact_model(heaped(ties), family, priors=priors)).answers.answered.all()


def test_ties_only_warn_under_a_prior_of_the_users():
    priors = {"sigma": bmb.Prior("InverseGamma", alpha=3, beta=20)}
    with pytest.warns(UserWarning, match="tied at exactly 40"):
        read_spec_to_fit(exact_model(heaped(300), bb.Binned(latent="t"), priors=priors))


@pytest.mark.parametrize(
    ("latent", "size", "lines"),
    [("lognormal", 5000, 1), ("weibull", 5000, 0), ("lognormal", 60, 0)],
)
def test_fit_says_when_a_family_clearly_misses_the_shares(latent, size, lines, caplog):
    counts = np.round(size * np.diff(stats.weibull_min(1.5, scale=35).cdf(EDGES)))
    bb.fit(table_model(EDGES[:-1], EDGES[1:], counts, latent), **QUICK)
    said = [line for line in caplog.messages if "misses the bins' shares" in line]
    assert len(said) == lines
    assert all('"flexible"' in line for line in said)


def test_many_small_groups_of_the_right_family_raise_no_alarm(caplog):
    rng = np.random.default_rng(0)
    team = np.arange(4000) // 4
    values = rng.lognormal(3 + rng.normal(0, 0.7, 1000)[team], 0.7)
    data = pd.DataFrame({"bin": pd.cut(values, EDGES), "team": team})
    bb.fit(bmb.Model("bin ~ (1|team)", data, family=bb.Binned(latent="lognormal")), **QUICK)
    assert "misses" not in caplog.text
