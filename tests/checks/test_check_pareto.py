"""Our importance sampling against ArviZ's, and what `loo` makes of its diagnostic."""

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy.special import logsumexp

import bambi_binned as bb
from bambi_binned.checks.pareto import leave_out


@pytest.mark.parametrize(("draws", "efficiency"), [(50, 1.0), (400, 0.3), (4000, 0.9)])
def test_smoothing_equals_that_of_arviz(draws, efficiency):
    rng = np.random.default_rng(0)
    spread = np.geomspace(0.001, 30, 40)[:, None]
    logp = -np.vstack([spread * rng.chisquare(1, (40, draws)), 5 + spread * rng.random(draws)])
    # Repeated draws, as a sampler that rejects leaves them.
    logp[::7, 1::2] = logp[::7, :-1:2]
    weight = rng.choice([0.2, 1.0, 3.0], len(logp))
    log_weights, k = array_stats.psislw(weight[:, None] * logp, efficiency)
    got = leave_out(logp.copy(), weight, efficiency)
    elpd = logsumexp(log_weights + logp, axis=1)
    # Beyond this the ratios underflow, and ArviZ may give any k.
    is_fitted = weight * np.ptp(logp, axis=1) < 700
    assert is_fitted.mean() > 0.7
    assert (got.pareto_k[~is_fitted] > 1).all()
    np.testing.assert_allclose(got.pareto_k[is_fitted], k[is_fitted], rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(got.elpd[is_fitted], elpd[is_fitted], atol=1e-7)
    np.testing.assert_allclose(got.log_mean, logsumexp(logp, axis=1, b=1 / draws), atol=1e-12)


def test_a_hidden_cell_that_is_all_but_certain_is_not_flagged_but_an_outlier_is():
    rng = np.random.default_rng(1)
    size = np.tile(np.geomspace(1, 3000, 15), 8)
    table = pd.DataFrame({"area": np.arange(8).repeat(15), "size": size})
    counts = rng.poisson(0.01 * size * rng.lognormal(0, 0.3, 8).repeat(15))
    counts[-1] *= 6
    table["n"] = np.where(counts < 10, "<10", counts.astype(str))
    formula = "suppressed(n) ~ (1|area) + offset(log(size))"
    model = bmb.Model(formula, table, family=bb.Suppressed("poisson"))
    with pytest.warns(UserWarning, match="Pareto k"):
        result = bb.loo(model, bb.fit(model, random_seed=1, progressbar=False))
    flagged = result.pareto_k.to_numpy() > result.good_k
    assert flagged[-1]
    assert not flagged[size < 100].any()
