"""The learned axis, against interpolation and SciPy's normal."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import expit

from bambi_binned.latent import LATENTS
from bambi_binned.latent.learned_axis import LearnedAxis, stretch_of
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.likelihood.law import Law
from bambi_binned.likelihood.merging import merge
from bambi_binned.likelihood.simulation import draw_between, draw_hidden
from bambi_binned.likelihood.variable import Observation, response_variable

inf = np.inf
KNOTS = tuple(np.log([0.5, 1.0, 1.3, 2.0, 4.0]))
LAWS = {
    "plain": Law(LATENTS["lognormal"], knots=KNOTS),
    "anchored inside": Law(LATENTS["lognormal"], knots=KNOTS, anchored=(-0.1, 1.0)),
    "truncated": Law(LATENTS["lognormal"], knots=KNOTS, has_zero=True, support=(0.2, 9.0)),
}
every_law = pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)


def slow_h(t, log_slopes, anchors=(0, 4)):
    rises = np.diff(KNOTS) * np.exp(log_slopes)
    heights = np.append(0, rises.cumsum())
    heights = np.polyval(np.polyfit(heights[list(anchors)], np.take(KNOTS, anchors), 1), heights)
    first, *_, last = np.diff(heights) / np.diff(KNOTS)
    beyond = first * np.minimum(t - KNOTS[0], 0) + last * np.maximum(t - KNOTS[-1], 0)
    return np.interp(t, KNOTS, heights) + beyond


def slow_logp(law, answers, eta, log_slopes):
    def cdf(value):
        with np.errstate(divide="ignore"):
            height = slow_h(np.log(np.maximum(value, 0)), log_slopes, law.anchors)
        return stats.norm.cdf(height, eta[:, 0], np.exp(eta[:, 1]))

    bottom, top = law.support or (0, inf)
    bottom, top = np.maximum(answers.seen_above, bottom), np.minimum(answers.seen_below, top)
    lower, upper = np.maximum(answers.lower, bottom), np.minimum(answers.upper, top)
    density = (cdf(lower + 1e-3) - cdf(lower - 1e-3)) * 4 / 3
    density = (density - (cdf(lower + 2e-3) - cdf(lower - 2e-3)) / 6) / 2e-3
    mass = np.where(lower == upper, density, cdf(upper) - cdf(lower)) / (cdf(top) - cdf(bottom))
    zero = expit(eta[:, 2]) if law.has_zero else 0
    return np.log(np.where(answers.upper == 0, zero, (1 - zero) * mass))


def some_answers(law, rng, size):
    options = [(0, 0.4), (0.4, 1), (1, 2), (1.1, 1.2), (2, inf), (5, 7), (1.5, 1.5), (6, 6)]
    options += [(0, 0)] * law.has_zero
    lower, upper = np.array(options, dtype=float)[rng.integers(len(options), size=size)].T
    limits = {"seen_above": rng.choice([-inf, 0.3], size), "seen_below": rng.choice([8, inf], size)}
    return Answers.of(lower, upper, weight=rng.uniform(0.5, 2, size), **limits)


def differences(function, x):
    steps = 1e-4 * np.eye(x.size).reshape(-1, *x.shape)
    return np.array([(function(x + step) - function(x - step)) / 2e-4 for step in steps])


@every_law
def test_values_gradients_and_scores_agree_with_scipy(law):
    rng = np.random.default_rng(0)
    answers, pattern = some_answers(law, rng, 900), rng.integers(40, size=900)
    eta, slopes = rng.normal(0, 0.2, (40, len(law.links))), rng.normal(0, 0.5, 4)
    merged = merge(law, answers, pattern, 40)
    expected = slow_logp(law, answers, eta[pattern], slopes)
    np.testing.assert_allclose(merged.pointwise(eta, slopes)[merged.unit], expected, atol=1e-8)

    d_eta = differences(lambda x: slow_logp(law, answers, eta[pattern] + x, slopes), eta[0] * 0)
    d_slopes = differences(lambda x: slow_logp(law, answers, eta[pattern], x), slopes)
    for got, wanted in zip(merged.scores(eta, slopes), (d_eta, d_slopes), strict=True):
        np.testing.assert_allclose(got[merged.unit], wanted.T, atol=1e-5)

    data = merged.compiled([True] * len(law.links))
    work = data.workspace()
    work.eta[:], work.log_slopes[:] = eta.T, slopes
    total = data.evaluate(data, work) + merged.weight @ merged.jacobian
    assert total == pytest.approx(expected @ answers.mass, rel=1e-8)
    np.testing.assert_allclose(work.d_log_slopes, d_slopes @ answers.mass, atol=1e-4)
    summed = [np.bincount(pattern, score * answers.mass) for score in d_eta]
    np.testing.assert_allclose(work.d_eta, summed, atol=1e-4)


@pytest.mark.parametrize("bounds", [(1.5, 1.5 + 1e-7), (2 - 1e-6, 2 + 1e-6), (1e20, 1e21)])
def test_narrow_and_far_cells_have_their_gradient_in_the_slopes(bounds):
    answers = Answers.of(*np.array(bounds)[:, None])
    merged = merge(LAWS["plain"], answers, np.zeros(1, int), 1)
    eta, slopes = np.array([[0.1, -0.5]]), np.array([0.3, -0.2, 0.0, 0.4])
    expected = differences(lambda x: merged.pointwise(eta, x)[0], slopes)
    got = merged.kernel.evaluate(eta, slopes, 1.0).d_log_slopes
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-5)


def test_the_record_gives_h_its_slope_and_its_inverse_for_each_draw():
    slopes = np.random.default_rng(1).normal(size=(2, 3, 4))
    axis, t = LearnedAxis(KNOTS, slopes, (0, 4)), np.array([[[-inf, -3, KNOTS[1], 0.4, 5, inf]]])
    expected = [[slow_h(t[0, 0], each) for each in chain] for chain in slopes]
    np.testing.assert_allclose(axis.forward(t), expected, atol=1e-14)
    np.testing.assert_allclose(axis.backward(expected), t + np.zeros((2, 3, 1)), atol=1e-14)
    inner = t[..., 1:-1]
    rise = axis.forward(inner + 1e-6) - axis.forward(inner)
    slope = axis.slopes[..., stretch_of(KNOTS, inner[0, 0])]
    np.testing.assert_allclose(slope, rise / 1e-6, rtol=1e-6)


@every_law
def test_probabilities_and_draws_use_each_draws_own_slopes(law):
    rng = np.random.default_rng(2)
    slopes, eta = rng.normal(0, 1, (2, 4)), rng.normal(0, 0.2, (2, 1, len(law.links)))
    edges = np.array([0] * law.has_zero + [0, 0.4, 1, 1.1, 3, 5, inf])
    bins, many = Answers.of(edges[:-1], edges[1:]), eta.repeat(9001, axis=1)
    got = bin_probabilities(law, bins.lower, bins.upper, many, slopes)
    hidden = draw_hidden(law, many, rng, slopes)
    inside = draw_between(law, many, np.array(0.4), np.array(1.1), rng, slopes)
    for draw in range(2):
        expected = np.exp(slow_logp(law, bins, eta[draw], slopes[draw]))
        np.testing.assert_allclose(got[draw, [0, -1]], [expected] * 2, rtol=1e-9)
        counts = np.bincount(np.searchsorted(bins.upper, hidden[draw]), minlength=len(bins))
        assert stats.chisquare(counts, 9001 * expected).pvalue > 1e-3
        share = expected[-5] / expected[-5:-3].sum()
        assert np.mean(inside[draw] < 1) == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "NUMBA"])
def test_the_variable_has_the_same_log_probability_and_gradient(mode):
    law, rng = LAWS["plain"], np.random.default_rng(3)
    answers, pattern = some_answers(law, rng, 30), np.zeros(30, int)
    observed, merged = np.zeros(30), merge(law, answers, pattern, 1)
    observation = Observation(answers, merged, pattern[:1], observed, observed, print)
    x = pt.dvector()
    variable = response_variable(observation, {"mu": x[0], "sigma": pt.exp(x[1])}, x[2:])
    rows = pm.logp(variable, observed)
    run = pytensor.function([x], [rows, pt.grad(rows.sum(), x)], mode=mode)

    def slow(x):
        return answers.mass * slow_logp(law, answers, x[None, :2], x[2:])

    point = rng.normal(0, 0.3, 6)
    np.testing.assert_allclose(run(point)[0], slow(point), atol=1e-8)
    np.testing.assert_allclose(run(point)[1], differences(slow, point).sum(axis=1), atol=1e-4)


def test_missing_slopes_and_bad_knots_are_refused():
    with pytest.raises(ValueError, match="needs 4 log slopes"):
        bin_probabilities(LAWS["plain"], np.ones(1), np.full(1, 2.0), np.zeros((3, 2)))
    with pytest.raises(ValueError, match="rising knots"):
        Law(LATENTS["normal"], knots=(1.0, 1.0))
