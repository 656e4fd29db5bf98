"""The families with trials, against sums of their terms in mpmath."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from scipy import stats

import bambi_binned as bb
from bambi_binned.latent import LATENTS
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import merge
from bambi_binned.likelihood.simulation import draw_hidden

inf = np.inf


def masses(trials, eta):
    mu = 1 / (1 + mp.exp(-eta[0]))
    if len(eta) == 1:
        terms, odds = [(1 - mu) ** trials], lambda k: mu / (1 - mu)
    else:
        a, b = mp.exp(eta[1]) * mu, mp.exp(eta[1]) * (1 - mu)
        terms = [mp.beta(a, trials + b) / mp.beta(a, b)]
        odds = lambda k: (k + a) / (trials - k - 1 + b)  # noqa: E731
    for k in range(trials):
        terms.append(terms[-1] * (trials - k) / (k + 1) * odds(k))
    return terms


@pytest.mark.parametrize("trials", [1, 60, 2500])
@pytest.mark.parametrize(
    "eta", [[-1.0], [-12.0], [9.0], [-1.0, 2.0], [0.3, -12.0], [-9.0, 8.0], [2.0, 16.0]], ids=str
)
def test_values_and_gradients_agree_with_mpmath(trials, eta):
    ends = sorted({0, 1, 9, trials // 4, trials // 2, max(trials - 45, 0), trials - 1, trials})
    ranges = [(a, b) for a, b in product(ends, [*ends, trials + 3, 10**6]) if a <= min(b, trials)]
    with mp.workdps(50):
        step = mp.mpf(10) ** -20
        points = [[mp.mpf(x) + step * (j == i) for j, x in enumerate(eta)] for i in (-1, 0, 1)]
        tables = [masses(trials, point) for point in points[: len(eta) + 1]]
        logp, *moved = ([mp.log(mp.fsum(x[a : b + 1])) for a, b in ranges] for x in tables)
        slopes = ((np.array(moved) - logp) / step).astype(float).T
    law = Law(LATENTS["binomial" if len(eta) == 1 else "betabinomial"])
    answers = Answers.of(*np.array(ranges, dtype=float).T, trials=trials)
    merged = merge(law, answers, np.zeros(len(ranges), int), 1)
    got = merged.pointwise(np.array([eta]))[merged.unit]
    np.testing.assert_allclose(got, np.array(logp, dtype=float), rtol=1e-9, atol=1e-9)
    scores = merged.scores(np.array([eta]))[0][merged.unit]
    np.testing.assert_allclose(scores, slopes, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("name", ["binomial", "betabinomial"])
@pytest.mark.parametrize("seen_above", [-inf, 2])
def test_probabilities_and_draws_follow_each_rows_own_trials(name, seen_above):
    law, trials = Law(LATENTS[name]), np.array([7.0, 90.0])
    eta = np.tile(law.eta({"mu": 0.3, "kappa": 5.0}), (5000, 2, 1))
    twin = stats.binom(trials, 0.3) if name == "binomial" else stats.betabinom(trials, 1.5, 3.5)
    lower, upper = np.array([0, 3, 5, 26.0]), np.array([2, 4, 25, inf])
    expected = -np.diff(twin.sf(np.maximum([0, 3, 5, 26, 99], seen_above)[:, None] - 1).T)
    expected /= expected.sum(axis=1, keepdims=True)
    got = bin_probabilities(law, lower, upper, eta, trials=trials, seen_above=seen_above)
    np.testing.assert_allclose(got[-1], expected, atol=1e-12)
    hidden = draw_hidden(law, eta, np.random.default_rng(0), trials=trials, seen_above=seen_above)
    shares = ((hidden[..., None] >= lower) & (hidden[..., None] <= upper)).mean(axis=0)
    np.testing.assert_allclose(shares, expected, atol=0.025)
    assert (hidden <= trials).all()
    assert (hidden >= seen_above).all()


def test_a_total_of_truncated_binomial_counts_agrees_with_enumeration():
    trials, law = np.array([3.0, 9.0, 5.0]), Law(LATENTS["binomial"])
    given = {"trials": trials, "group": 0, "total": 9.0, "seen_above": 1.0}
    merged = merge(law, Answers.of(np.ones(3), np.full(3, 6.0), **given), np.zeros(3, int), 1)
    tables = np.array([table for table in product(range(1, 7), repeat=3) if sum(table) == 9])

    def slow(log_odds):
        twin = stats.binom(trials, 1 / (1 + np.exp(-log_odds)))
        return np.log((twin.pmf(tables) / twin.sf(0)).prod(axis=1).sum())

    assert merged.pointwise(np.array([[0.4]]))[merged.unit[0]] == pytest.approx(slow(0.4))
    slope = (slow(0.4 + 1e-6) - slow(0.4 - 1e-6)) / 2e-6
    assert merged.evaluate(np.array([[0.4]]))[1].item() == pytest.approx(slope)


def test_log_probability_takes_trials():
    got = bb.log_probability("binomial", [2, 11, 11], [4, 11, inf], mu=0.2, trials=10)
    assert got.tolist() == pytest.approx(
        [np.log(stats.binom.pmf([2, 3, 4], 10, 0.2).sum()), -inf, -inf]
    )
    with pytest.raises(ValueError, match="takes the parameters mu, trials"):
        bb.log_probability("binomial", 2, 4, mu=0.2)
    with pytest.raises(ValueError, match="whole numbers"):
        bb.log_probability("binomial", 2, 4, mu=0.2, trials=7.5)
