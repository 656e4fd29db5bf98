"""A quick look, after each fit, at whether a named latent family can match the bins' shares."""

import numpy as np
import xarray as xr
from scipy.special import chdtrc

from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.bins import bin_probabilities
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import block_length
from bambi_binned.spec.messages import log
from bambi_binned.spec.posterior import draws_in, term_draws
from bambi_binned.survey.design import Survey

_LEVEL = 0.001
_LEAST_GAP = 0.015
"""Of a share. A large survey finds any family wrong, but a smaller gap is not worth a line."""

_MOST_BINS = 20
_FEWEST_DRAWS = 1
_MOST_DRAWS = 10


def report_misfit(spec: Spec, idata: xr.DataTree) -> None:
    """Log one line if Pearson's test of all respondents together clearly fails.

    No degrees of freedom are taken off for the parameters, so the test errs towards silence.
    """
    law = spec.law
    answers = spec.answers
    is_truncated = np.isfinite(answers.seen_above).any() or np.isfinite(answers.seen_below).any()
    if law.latent.is_count or law.latent.name == "flexible" or is_truncated:
        return
    if spec.potentials or spec.graph_edits:
        return  # These may be what pulls the fit away from the answers.
    answers = answers.take(answers.answered & ~law.is_zero(answers.lower, answers.upper))
    edges = _common_edges(spec, answers)
    bins = len(edges) - 1
    if bins < 3:
        return
    mass = answers.mass / answers.mass.sum()
    place = np.searchsorted(edges[1:-1], answers.lower, side="right")
    observed = np.bincount(place, mass, bins)
    pattern_mass = np.bincount(spec.design.pattern[answers.row], mass, spec.design.patterns)
    by_draw = _expected_shares(spec, idata, edges, pattern_mass)
    expected = by_draw.mean(axis=0)

    gaps = observed - expected
    worst = np.abs(gaps).argmax()
    if abs(gaps[worst]) < _LEAST_GAP:
        return
    effective_size = Survey(answers).effective_sizes(np.zeros_like(place), place)[0]
    # An average of a few draws has an error of its own, at most that of as many more surveys.
    size = effective_size / (1 + 1 / len(by_draw))
    pearson = size * np.sum(gaps**2 / (expected + 1 / size))
    if chdtrc(bins - 1, pearson) < _LEVEL:
        where = f"from {edges[worst]:,.10g} to {edges[worst + 1]:,.10g}"
        log.info(
            f"The {law.latent.name} family misses the bins' shares: {where} it expects "
            f"{expected[worst]:.1%} of respondents, and there are {observed[worst]:.1%}. "
            'The default of bb.Binned, "flexible", learns the shape.'
        )


def _common_edges(spec: Spec, answers: Answers) -> np.ndarray:
    """The ends of the support, and between them edges that no answer straddles."""
    bottom, top = spec.law.bounds()
    edges = np.unique([answers.lower, answers.upper])
    edges = edges[(bottom < edges) & (edges < top)]
    is_range = answers.lower < answers.upper
    begun = np.searchsorted(np.sort(answers.lower[is_range]), edges, side="left")
    ended = np.searchsorted(np.sort(answers.upper[is_range]), edges, side="right")
    edges = edges[begun == ended]
    if len(edges) >= _MOST_BINS:
        edges = np.quantile(edges, np.arange(1, _MOST_BINS) / _MOST_BINS, method="nearest")
    return np.concatenate([[bottom], np.unique(edges), [top]])


def _expected_shares(
    spec: Spec, idata: xr.DataTree, edges: np.ndarray, pattern_mass: np.ndarray
) -> np.ndarray:
    """The share of each bin as [draw, bin], for a few evenly spaced draws."""
    posterior = draws_in(idata).isel(chain=[0])
    affordable = block_length(len(pattern_mass) * len(edges))
    count = np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS)
    posterior = posterior.isel(draw=np.linspace(0, posterior.sizes["draw"] - 1, count, dtype=int))
    eta = spec.design.eta(term_draws(spec.design, posterior))
    shares = bin_probabilities(spec.law, edges[:-1], edges[1:], eta)
    return pattern_mass @ (shares / shares.sum(axis=-1, keepdims=True))
