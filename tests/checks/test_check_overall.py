"""The size and the steadiness of the overall test of `ppc`."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest

import bambi_binned as bb

EDGES = [0, 5, 15, 30, 60, 120, np.inf]


def fit(formula, data, latent="lognormal"):
    family = bb.Binned(EDGES if "bin" in data else None, latent)
    model = bmb.Model(formula, data, family=family)
    return model, bb.fit(model, chains=1, draws=400, cores=1, random_seed=1, progressbar=False)


def teams(seed, count, size, between):
    rng = np.random.default_rng(seed)
    team = np.arange(count).repeat(size)
    value = np.exp(3.2 + rng.normal(0, between, count)[team] + rng.normal(0, 0.8, len(team)))
    return pd.DataFrame({"bin": pd.cut(value, EDGES), "team": team.astype(str), "side": team % 3})


def test_many_unpooled_coefficients_are_no_misfit():
    p_values = [
        bb.ppc(*fit("bin ~ team", teams(x, 100, 10, 0.3))).attrs["p_value"] for x in range(4)
    ]
    assert np.median(p_values) > 0.1


def test_groups_of_clusters_differ_by_more_than_chance_only_if_people_are_independent():
    naive, design = [], []
    for seed in range(6):
        data = teams(seed, 45, 60, 0.7)
        naive.append(bb.ppc(*fit("bin ~ 1", data), by="side").attrs["p_value"])
        design.append(bb.ppc(*fit("binned(bin, cluster=team) ~ 1", data), by="side"))
    assert np.median(naive) < 1e-3
    assert np.median([table.attrs["p_value"] for table in design]) > 0.2
    assert (pd.concat(design).p_value < 0.05).mean() < 0.12


@pytest.mark.parametrize("design", ["cluster=team", "weight=w"])
def test_a_wrong_shape_still_shows_in_a_complex_survey(design):
    data = teams(0, 100, 30, 0.3).assign(w=np.random.default_rng(0).lognormal(0, 0.5, 3000))
    p_values = [
        bb.ppc(*fit(f"binned(bin, {design}) ~ 1", data, latent)).attrs["p_value"]
        for latent in ("weibull", "lognormal")
    ]
    assert p_values[0] < 1e-3 < 0.05 < p_values[1]


def test_the_seed_does_not_move_the_p_value():
    rng = np.random.default_rng(0)
    step = rng.choice([1, 10, 25], 500)
    lower = rng.lognormal(3.5, 0.9, 500) // step * step
    pair = fit("interval(lower, upper) ~ 1", pd.DataFrame({"lower": lower, "upper": lower + step}))
    first, second = (bb.ppc(*pair, random_seed=seed) for seed in range(2))
    assert not first.observed.equals(second.observed)
    assert first.attrs["p_value"] == pytest.approx(second.attrs["p_value"])


def test_the_error_of_a_comparison_is_that_of_cluster_totals():
    data = teams(0, 60, 20, 0.7)
    fits = {x: fit("binned(bin, cluster=team) ~ 1", data, x) for x in ("lognormal", "weibull")}
    first, second = (bb.loo(*pair).elpd_i.to_numpy() for pair in fits.values())
    totals = pd.Series(first - second).groupby(data.team).sum()
    assert bb.compare(fits)["dse"].max() == pytest.approx(totals.std() * 60**0.5, rel=0.02)
    assert totals.std() * 60**0.5 > 1.1 * np.std(first - second) * 1200**0.5
    with pytest.raises(ValueError, match="clusters or strata differ"):
        bb.compare(fits | {"plain": fit("bin ~ 1", data)})
