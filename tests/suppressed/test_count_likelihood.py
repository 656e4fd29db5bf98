"""Totals and rounding against enumeration with SciPy."""

from itertools import product

import bambi as bmb
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bambi_binned as bb
from bambi_binned.likelihood.totals import draw_linked, make_group

LATENTS = ["poisson", "negativebinomial"]
TOTALS = "interval(lower, upper, total=total, within=group) ~ x"


def logpmf(count, eta):
    mean = np.exp(eta[..., 0])
    if eta.shape[-1] == 1:
        return stats.poisson.logpmf(count, mean)
    alpha = np.exp(eta[..., 1])
    # SciPy's nbinom takes a probability, which rounds to 1 for a tiny mean.
    ways = -special.betaln(alpha, count + 1) - np.log(alpha + count)
    return ways - alpha * np.log1p(mean / alpha) - count * np.log1p(alpha / mean)


def score(count, eta):
    """The derivatives of `logpmf` in eta, along the last axis."""
    mean = np.exp(eta[..., 0])
    if eta.shape[-1] == 1:
        return (count - mean)[..., None]
    alpha = np.exp(eta[..., 1])
    by_mean = alpha * (count - mean) / (alpha + mean)
    gap = special.digamma(count + alpha) - special.digamma(alpha) - np.log1p(mean / alpha)
    return np.stack([by_mean, alpha * gap - by_mean], axis=-1)


def enumerated(counts, eta, weights=1.0):
    """The log probability of any of counts[table, cell], and its gradient."""
    each = logpmf(counts, eta).sum(axis=1) + np.log(weights)
    share = special.softmax(each)
    return special.logsumexp(each), np.einsum("t,tcp->cp", share, score(counts, eta))


def ours(formula, data, family, eta):
    merged = bmb.Model(
        formula, data.assign(x=np.arange(len(data))), family=family
    ).family.spec.merged
    logp, gradient = merged.evaluate(eta)
    return merged.weight @ logp, gradient


def some_eta(latent, log_means, rng):
    alpha = [rng.normal(0.5, 1.5, len(log_means))] if latent == "negativebinomial" else []
    return np.column_stack([log_means, *alpha])


@pytest.mark.parametrize("latent", LATENTS)
@pytest.mark.parametrize("level", [1.0, -25.0, 8.5])
def test_totals_agree_with_enumeration(latent, level):
    rng = np.random.default_rng(1)
    for _ in range(4):
        group = rng.permutation(np.repeat(["p", "q", "r"], [5, 3, 1]))
        lower = rng.integers(0, 4, 9).astype(float)
        upper = lower + rng.choice([0, 2, 5, np.inf], 9, p=[0.2, 0.3, 0.3, 0.2])
        count = np.minimum(lower + rng.integers(0, 4, 9), upper)
        data = pd.DataFrame({"lower": lower, "upper": upper, "group": group})
        data["total"] = pd.Series(count).groupby(group).transform("sum")
        eta = some_eta(latent, rng.normal(level, 1.5, 9), rng)
        value, gradient = 0.0, np.zeros_like(eta)
        for _, cells in data.groupby("group"):
            total = cells.total.iloc[0]
            highest = np.minimum(cells.upper, total - cells.lower.sum() + cells.lower)
            tables = np.array(list(product(*map(np.arange, cells.lower, highest + 1))))
            own, gradient[cells.index] = enumerated(
                tables[tables.sum(1) == total], eta[cells.index]
            )
            value += own
        found = ours(TOTALS, data, bb.Suppressed(latent), eta)
        np.testing.assert_allclose(found[0], value, rtol=1e-12, atol=1e-10)
        np.testing.assert_allclose(found[1], gradient, rtol=1e-11, atol=1e-10)


@pytest.mark.parametrize(
    ("cells", "total", "mean"), [(2, 40_000, 900.0), (3, 900, 0.01), (200, 150, 40.0)]
)
def test_a_total_of_unbounded_poisson_cells_is_poisson(cells, total, mean):
    data = pd.DataFrame({"lower": 0, "upper": np.inf, "total": total, "group": [1] * cells})
    means = mean * np.linspace(0.5, 1.5, cells)
    value, gradient = ours(TOTALS, data, bb.Suppressed("poisson"), np.log(means)[:, None])
    assert value == pytest.approx(stats.poisson.logpmf(total, means.sum()), rel=1e-12)
    np.testing.assert_allclose(gradient[:, 0], means * (total / means.sum() - 1), rtol=1e-9)


def test_totals_that_are_too_much_work_are_refused():
    data = pd.DataFrame({"lower": 0, "upper": np.inf, "total": 10**6, "group": [1] * 4})
    with pytest.raises(ValueError, match="narrower ranges"):
        ours(TOTALS, data, bb.Suppressed("poisson"), None)


def test_draws_given_a_total_follow_enumeration():
    means, sizes, draws = [0.3, 2.0, 400.0], [4, 6, 3], 20_000
    logp = [stats.poisson.logpmf(np.arange(n), m) for m, n in zip(means, sizes, strict=True)]
    group = make_group(6, sizes, np.arange(sum(sizes)))
    steps = draw_linked(group, np.tile(np.hstack(logp), (draws, 1)), np.random.default_rng(2))
    tables = np.array([t for t in product(*map(range, sizes)) if sum(t) == 6])
    expected = draws * special.softmax(stats.poisson.logpmf(tables, means).sum(axis=1))
    seen = (steps[:, None] == tables).all(axis=2).sum(axis=0)
    assert seen.sum() == draws
    assert (np.abs(seen - expected) < 4 * np.sqrt(expected) + 1).all()


def chance_of_printing(printed, counts, base, is_random):
    """As agencies describe it, by the remainder."""
    down, remainder = counts - counts % base, counts % base
    up = remainder / base if is_random else 1.0 * (remainder >= base / 2)
    return (printed == down) * (1 - up) + (printed == down + base) * up


@pytest.mark.parametrize("latent", LATENTS)
@pytest.mark.parametrize("hidden", [None, (1, 7), (0, 5)])
@pytest.mark.parametrize("rounding", [5, 10, ("random", 3), ("random", 5)])
def test_rounding_agrees_with_enumeration(latent, hidden, rounding):
    is_random = isinstance(rounding, tuple)
    base, counts = rounding[1] if is_random else rounding, np.arange(1000.0)
    shown = ~((hidden[0] <= counts) & (counts <= hidden[1])) if hidden else counts >= 0
    chances = {
        str(printed): chance_of_printing(printed, counts, base, is_random) * shown
        for printed in base * np.array([0, 1, 2, 3, 4, 60])
    }
    chances = {cell: p for cell, p in (chances | {"*": 1.0 * ~shown}).items() if p.any()}
    rng = np.random.default_rng(3)
    eta = some_eta(latent, rng.normal(2, 2, len(chances)), rng)
    family = bb.Suppressed(latent, markers=hidden and {"*": hidden}, rounding=rounding)
    value, gradient = ours("suppressed(n) ~ x", pd.DataFrame({"n": list(chances)}), family, eta)
    parts = [
        enumerated(counts[p > 0, None], eta[[i]], p[p > 0]) for i, p in enumerate(chances.values())
    ]
    np.testing.assert_allclose(value, sum(v for v, _ in parts), rtol=1e-12, atol=1e-10)
    np.testing.assert_allclose(gradient, np.vstack([g for _, g in parts]), rtol=1e-11, atol=1e-10)
