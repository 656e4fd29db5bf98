"""The flexible family: a normal on an axis that is learned from the answers."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from bambi_binned.families.priors import telling_edges
from bambi_binned.latent import LATENTS, Axis, Latent, Parameter
from bambi_binned.latent.record import MU, SIGMA
from bambi_binned.latent.shapes import sinh_arcsinh
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.likelihood.law import Law
from bambi_binned.scales import Bins
from bambi_binned.spec.design import Design
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Response

NAME = "flexible"
AROUND_LOGNORMAL = replace(LATENTS["lognormal"], name=NAME)
AROUND_NORMAL = replace(LATENTS["normal"], name=NAME)
SHAPE_PARAMETERS = (
    Parameter("skew", "a", "identity", spread=0.1),
    Parameter("tail_power", "b", spread=0.1),
)
"""The learned axis carries the overall shape, so they have no intercept but in a user's formula."""

_SHAPE_PRIOR = Prior.shared_scale(Prior.of("HalfNormal", sigma=0.2))
_ZERO_PRIOR = Prior.shared_scale(Prior.of("Gamma", alpha=1.5, beta=3.0))

_MOST_KNOTS = 40
_KNOT_LEVELS = np.array([0, *ndtr(np.linspace(-2, 2, 11)), 1])
"""With more edges than that, the knots are these quantiles of them, and the edges of any heap."""
_HEAP = 0.04
_BEYOND_ANCHOR = 0.001


def is_flexible(latent: str | Latent) -> bool:
    return (latent.name if isinstance(latent, Latent) else str(latent).strip().lower()) == NAME


def latent_for(lower: np.ndarray, upper: np.ndarray, is_bounded: bool) -> Latent:
    """The family around which the shape is learned, for answers with these bounds.

    It is the lognormal unless the quantity passes zero. A scale that has a ceiling, or only one
    open bin below zero, goes by its edges: evenly spaced ones belong to a normal.
    """
    edges = np.unique([lower, upper])
    edges = edges[np.isfinite(edges)]
    if (edges < 0).any():
        return AROUND_NORMAL
    has_losses = (np.isneginf(lower) & (upper == 0)).any()
    positive = edges[edges > 0]
    is_even = len(positive) < 3 or _unevenness(positive) < _unevenness(np.log(positive))
    return AROUND_NORMAL if (is_bounded or has_losses) and is_even else AROUND_LOGNORMAL


def without_unchosen_losses(response: Response, bins: Bins) -> Latent | None:
    """The lognormal, if only an option such as "Negative income" that nobody chose rules it out."""
    answers = response.answers
    is_loss = np.isneginf(bins.lower) & (bins.upper == 0)
    is_other = (bins.lower < bins.upper) & ~is_loss
    if not is_loss.any() or is_other.sum() < 2 or answers.frequency @ is_loss[answers.option]:
        return None
    latent = latent_for(bins.lower[is_other], bins.upper[is_other], bool(response.law.support))
    is_other_axis = latent.axis != response.law.latent.axis
    return latent if is_other_axis and not response.law.support else None


def _unevenness(edges: np.ndarray) -> float:
    return float(np.log(np.diff(edges)).std())


def with_shape_parameters(response: Response, design: Design) -> Law:
    """The response's law with a skew and a tail power, if a formula can move them."""
    law = response.law
    has_terms = any(t.parameter == "mu" and t.kind in ("common", "group") for t in design.terms)
    wanted = [*design.sources, *(shape_priors(response) if has_terms else ())]
    if not (own := [parameter for parameter in SHAPE_PARAMETERS if parameter.name in wanted]):
        return law
    latent = replace(law.latent, shape=sinh_arcsinh.SHAPE, parameters=(MU, SIGMA, *own))
    return replace(law, latent=latent)


def shape_priors(response: Response) -> dict[str, Prior]:
    """A group's answers tell its location at one edge, its spread at two, and so on."""
    law = response.law
    bottom, top = law.bounds()
    scale = response.options or response.answers
    edges = np.unique([scale.lower, scale.upper])
    informed = max(int(np.count_nonzero((bottom < edges) & (edges < top))) - 1, 0)
    priors = dict.fromkeys(("sigma", "skew", "tail_power")[:informed], _SHAPE_PRIOR)
    return priors | {"zero": _ZERO_PRIOR} if law.has_zero else priors


def with_knots(response: Response, keeps_far_edges: bool) -> Law:
    """The response's law with a knot at each edge, and at least three."""
    law = response.law
    axis = law.latent.axis
    scale = response.options or response.answers
    answers = response.answers.take(response.answers.answered)
    edges = telling_edges(axis.forward(np.unique([scale.lower, scale.upper])))
    if keeps_far_edges:
        edges = np.union1d(edges, _dividing_edges(answers, axis))
    if len(edges) > _MOST_KNOTS:
        edges = np.quantile(edges, _KNOT_LEVELS, method="nearest")
    heaps = _heaps(answers)
    ranges = heaps.take(heaps.lower < heaps.upper)
    edges = np.union1d(edges, telling_edges(axis.forward(np.unique([ranges.lower, ranges.upper]))))
    exact = heaps.lower[(heaps.lower == heaps.upper) & np.isfinite(axis.forward(heaps.lower))]
    exact = exact[~law.is_zero(exact, exact)]
    positions = axis.forward(exact)
    knots = np.union1d(
        np.setdiff1d(edges, positions), _halfway_to_neighbours(positions, answers, axis)
    )
    knots = np.union1d(knots, axis.forward(np.array(law.bounds())))
    knots = knots[np.isfinite(knots)]
    if len(knots) < 2:
        centre = knots.sum()
        knots = centre + np.array([-1.0, 1.0]) * (max(abs(centre), 1.0) if axis.is_linear else 1.0)
        knots = np.insert(knots, 1, centre)
    if len(knots) == 2:
        knots = np.insert(knots, 1, knots.mean())
    return replace(law, knots=tuple(knots.tolist()), heaps=tuple(exact.tolist()))


def _dividing_edges(answers: Answers, axis: Axis) -> np.ndarray:
    """The bounds with ranges of answers on both sides, as a 99999 for an open end has not."""
    is_range = answers.lower < answers.upper
    lower, upper = answers.lower[is_range], answers.upper[is_range]
    bounds = np.unique([lower, upper])
    divides = (upper.min(initial=np.inf) <= bounds) & (bounds <= lower.max(initial=-np.inf))
    positions = axis.forward(bounds[divides])
    return positions[np.isfinite(positions)]


def with_anchors(response: Response) -> Response:
    """Hold the axis in place at the outermost knots that some respondents lie beyond.

    The answers say next to nothing of the height of any other, so holding it would leave the
    location, the spread and every slope to move together along a thin, curved ridge.
    """
    law = response.law
    answers = response.answers.take(response.answers.answered)
    answers = answers.take(~law.is_zero(answers.lower, answers.upper))
    if not len(answers):
        return response
    low, high = (
        np.quantile(
            law.latent.axis.forward(bound), share, weights=answers.frequency, method="inverted_cdf"
        )
        for bound, share in [(answers.upper, _BEYOND_ANCHOR), (answers.lower, 1 - _BEYOND_ANCHOR)]
    )
    law = replace(law, anchored=(float(low), float(high)))
    first, last = law.anchors
    return replace(response, law=law) if first < last else response


def _heaps(answers: Answers) -> Answers:
    """One entry for each answer that many gave."""
    number, first = distinct_rows([answers.lower, answers.upper], len(answers))
    respondents = np.bincount(number, answers.frequency)
    return answers.take(first[(respondents >= _HEAP * respondents.sum()) & (respondents >= 10)])


def _halfway_to_neighbours(positions: np.ndarray, answers: Answers, axis: Axis) -> np.ndarray:
    """The ends of a stretch around each of these exact answers."""
    bounds = axis.forward(np.unique([answers.lower, answers.upper]))
    bounds = bounds[np.isfinite(bounds)]
    halfway = np.concatenate([bounds[:1], (bounds[:-1] + bounds[1:]) / 2, bounds[-1:]])
    place = np.searchsorted(bounds, positions)
    return np.concatenate([halfway[place], halfway[place + 1]])
