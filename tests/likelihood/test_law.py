"""Mixtures, truncation, the point mass and merged rows, against sums written out in SciPy."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from bambi_binned.latent import LATENTS
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.distinct import distinct_rows, ragged_range
from bambi_binned.likelihood.law import FROM_LINK, Law
from bambi_binned.likelihood.merging import merge
from bambi_binned.likelihood.simulation import choose, draw_between, draw_hidden

from ..latent.textbook import TEXTBOOK

inf = np.inf
LAWS = {
    "plain": Law(LATENTS["lognormal"]),
    "truncated": Law(LATENTS["gamma"], support=(0.1, 0.9)),
    "zero": Law(LATENTS["weibull"], has_zero=True),
    "mixture": Law(LATENTS["normal"], components=3),
    "shared sigma": Law(LATENTS["t"], components=2, shared_dispersion=True),
    "beta mixture": Law(LATENTS["beta"], components=2),
    "everything": Law(LATENTS["dagum"], components=2, has_zero=True, support=(0.1, 0.9)),
}
every_law = pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)


def slow_probability(law, eta, lower, upper):
    value = {
        name: FROM_LINK[link](x) for (name, link), x in zip(law.links.items(), eta, strict=True)
    }
    if np.isinf(lower) and np.isinf(upper):
        return 1.0
    if upper == 0:
        return value["zero"]
    own = {parameter.name: value[parameter.name] for parameter in law.latent.parameters}
    twins, shares = [TEXTBOOK[law.latent.name].scipy(**own)], np.ones(1)
    for k in range(2, law.components + 1):
        own = {name: value.get(f"{name}{k}", x) for name, x in own.items()}
        own["mu"] = own["mu"] + value[f"gap{k}"]
        twins.append(TEXTBOOK[law.latent.name].scipy(**own))
        shares = np.append(shares * (1 - value[f"share{k}"]), value[f"share{k}"])

    def mass(low, high):
        return shares @ [x.pdf(low) if low == high else x.cdf(high) - x.cdf(low) for x in twins]

    return (1 - value.get("zero", 0)) * mass(lower, upper) / mass(*law.support or (-inf, inf))


def scale(law):
    bottom, top = law.support or (-inf, inf)
    bins = [(0.0, 0.0)] * law.has_zero + [(bottom, 0.3), (0.3, 0.5), (0.5, 0.7), (0.7, top)]
    return np.array(bins)


def some_eta(law, rng, *shape):
    return rng.normal(-0.5, 0.3, (*shape, len(law.links)))


@every_law
def test_merged_answers_have_the_likelihood_of_the_rows_one_by_one(law):
    rng = np.random.default_rng(0)
    options = np.concatenate([scale(law), [(0.4, 0.4), (0.2, 0.6), (-inf, inf)]])
    lower, upper = options[rng.integers(len(options), size=50)].T
    frequency, weight = rng.integers(4, size=50), rng.uniform(0.5, 2, 50)
    answers = Answers.of(lower, upper, frequency=frequency, weight=weight)
    # Nobody has the third pattern.
    pattern, eta = rng.choice([0, 1, 3], 50), some_eta(law, rng, 4)
    merged = merge(law, answers, pattern, 4)
    assert len(merged.cells) <= 3 * len(options) + 4

    rows = zip(eta[pattern], lower, upper, strict=True)
    expected = np.log([slow_probability(law, *row) for row in rows])
    used = answers.answered
    np.testing.assert_array_equal(merged.unit >= 0, used)
    np.testing.assert_allclose(merged.pointwise(eta[None])[0, merged.unit[used]], expected[used])

    def total(eta):
        return merged.weight @ (merged.evaluate(eta)[0] + merged.jacobian)

    assert total(eta) == pytest.approx(expected @ (frequency * weight))
    steps = 1e-6 * np.eye(eta.size).reshape(-1, *eta.shape)
    slopes = [(total(eta + step) - total(eta - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(merged.evaluate(eta)[1].ravel(), slopes, atol=1e-6)


@every_law
def test_probabilities_sum_to_one_and_draws_match_them(law):
    rng = np.random.default_rng(1)
    eta, bins = some_eta(law, rng), scale(law)
    got = bin_probabilities(law, *bins.T, eta)
    np.testing.assert_allclose(got, [slow_probability(law, eta, *bounds) for bounds in bins])
    assert got.sum() == pytest.approx(1)
    hidden = draw_hidden(law, np.tile(eta, (20_000, 1)), rng)
    counts = np.bincount(np.searchsorted(bins[:, 1], hidden), minlength=len(bins))
    assert stats.chisquare(counts, len(hidden) * got).pvalue > 1e-3


@every_law
def test_draws_inside_a_bin_follow_the_law(law):
    rng = np.random.default_rng(2)
    eta = some_eta(law, rng)
    hidden = draw_between(law, np.tile(eta, (20_000, 1)), np.array(0.2), np.array(0.8), rng)
    share = slow_probability(law, eta, 0.2, 0.4) / slow_probability(law, eta, 0.2, 0.8)
    assert 0.2 <= hidden.min() <= hidden.max() <= 0.8
    assert np.mean(hidden < 0.4) == pytest.approx(share, abs=0.012)


def test_a_mixture_stays_exact_where_both_components_underflow():
    law = Law(LATENTS["normal"], components=2, shared_dispersion=True)
    eta = law.eta({"mu": 0, "sigma": 1, "gap2": 0.01, "share2": expit(0.3)})
    logp = merge(law, Answers.of(np.array([60.0]), np.array([inf])), np.zeros(1, int), 1).pointwise(
        eta[None]
    )
    parts = np.log(expit([-0.3, 0.3])) + stats.norm.logsf([60, 59.99])
    assert logp.item() == pytest.approx(np.logaddexp(*parts), rel=1e-12)


def test_survey_weights_add_up_to_the_effective_size_of_those_who_answered():
    lower, upper = np.array([0, 1, -inf, 2.0]), np.array([1, 2, inf, 3.0])
    answers = Answers.of(lower, upper, frequency=np.array([2, 1, 1, 1]))
    scaled = answers.with_survey_weights(np.array([1e200, 2e200, 9e200, 4e200]))
    assert scaled.mass[scaled.answered].sum() == pytest.approx((1 + 1 + 2 + 4) ** 2 / 22)
    np.testing.assert_allclose(scaled.weight / scaled.weight[0], [1, 2, 9, 4])


def test_distinct_rows_are_numbered_as_they_appear():
    table = np.random.default_rng(3).choice([0.5, inf, np.nan], (200, 3))
    number, first = distinct_rows([*table.T, np.broadcast_to(1.0, 200)], 200)
    keys = [str(row) for row in table]
    distinct = list(dict.fromkeys(keys))
    assert number.tolist() == [distinct.index(key) for key in keys]
    assert first.tolist() == [keys.index(key) for key in distinct]


def test_ragged_range_skips_empty_runs():
    np.testing.assert_array_equal(ragged_range(np.array([2, 0, 1])), [[0, 0, 2], [0, 1, 0]])


def test_choose_follows_the_proportions_and_never_takes_an_impossible_option():
    chosen = choose(np.tile([0, 3.0, 0, 1, 0], (20_000, 1)), np.random.default_rng(4))
    assert set(chosen) == {1, 3}
    assert np.mean(chosen == 1) == pytest.approx(0.75, abs=0.01)


@every_law
@pytest.mark.parametrize("varying", [slice(1), slice(1, None)], ids=["mu", "the others"])
def test_a_parameter_that_does_not_vary_is_read_once_and_its_gradient_summed(law, varying):
    rng = np.random.default_rng(5)
    options = np.concatenate([scale(law), [(0.4, 0.4)]])
    answers = Answers.of(*options[rng.integers(len(options), size=1500)].T)
    merged = merge(law, answers, rng.integers(400, size=1500), 400)
    varies = np.zeros(len(law.links), dtype=bool)
    varies[varying] = True
    eta = np.where(varies, some_eta(law, rng, 400), some_eta(law, rng))
    logp, gradient = merged.evaluate(eta)

    data = merged.compiled(varies)
    work = data.workspace()
    work.eta[:] = eta.T
    work.eta[~varies, 1:] = np.nan
    assert data.evaluate(data, work) == pytest.approx(merged.weight @ logp, rel=1e-12)
    np.testing.assert_allclose(work.d_eta[varies], gradient.T[varies], atol=1e-10)
    np.testing.assert_allclose(work.d_eta[~varies, 0], gradient.sum(axis=0)[~varies])


def test_each_count_has_its_own_truncation():
    lower, upper = np.array([1, 0, 3, 60, 2.0]), np.array([1, 4, inf, 200, 2.0])
    least, most = np.array([1, 1, 2, 1, -inf]), np.array([inf, inf, 9, 70, inf])
    answers = Answers.of(lower, upper, seen_above=least, seen_below=most)
    merged = merge(Law(LATENTS["poisson"]), answers, np.zeros(5, int), 1)
    above = stats.poisson(40).sf
    below = stats.poisson(40).cdf
    seen = below(np.minimum(upper, most)) - below(np.maximum(lower, least) - 1)
    seen[3] = above(59) - above(70)
    expected = np.log(seen / (below(most) - below(least - 1)))
    np.testing.assert_allclose(merged.pointwise(np.log([[40.0]]))[merged.unit], expected)
