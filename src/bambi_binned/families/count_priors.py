"""Default priors for a table of counts, under which the coefficients share one scale."""

import bambi as bmb
import numpy as np

from bambi_binned.families.priors import Guess, level_carrier, predictor_spread, term_prior
from bambi_binned.host.design import Design, Term
from bambi_binned.host.response import Response
from bambi_binned.host.shared_scale import SharedScalePrior

TAIL_DEGREES = 10.0
"""Of the Student-t priors, whose tails let a few large effects through among many small ones."""

_LEAST_LEVEL_SPREAD = 1.5


def count_prior(term: Term, design: Design, response: Response) -> bmb.Prior:
    answers = response.answers
    cells = np.bincount(design.pattern[answers.row], answers.frequency, design.patterns)
    if term.parameter != "mu":
        shape = next(p for p in response.law.latent.parameters if p.name == term.parameter)
        if term.kind == "scalar":
            return bmb.Prior("LogNormal", mu=shape.center, sigma=shape.spread)
        return term_prior(term, design, Guess(shape.center, shape.spread), cells)
    if term.kind == "group":
        scale = float(np.max(1 / predictor_spread(term.x, cells)))
        sigma = bmb.Prior("HalfStudentT", nu=4.0, sigma=scale)
        return bmb.Prior("Normal", mu=0.0, sigma=sigma)
    # Whatever holds the overall rate, such as `0 + region`, must not shrink towards a rate of 1.
    carrier = level_carrier(design, "mu")
    if carrier is None or carrier.name == term.name:
        return term_prior(term, design, _level(design, response, cells), cells)
    return SharedScalePrior(TAIL_DEGREES, _factor(term, design, cells))


def _level(design: Design, response: Response, cells: np.ndarray) -> Guess:
    """The typical log count, and how much the log rates of the cells vary."""
    answers = response.answers.take(response.answers.answered)
    upper = np.where(np.isfinite(answers.upper), answers.upper, 2 * answers.lower)
    offset = design.offset[:, 0] - np.average(design.offset[:, 0], weights=cells)
    logs = np.log((answers.lower + upper + 1) / 2) - offset[design.pattern[answers.row]]
    center = np.average(logs, weights=answers.mass)
    variance = np.average((logs - center) ** 2, weights=answers.mass)
    return Guess(float(center), float(np.sqrt(_LEAST_LEVEL_SPREAD**2 + variance)))


def _factor(term: Term, design: Design, cells: np.ndarray) -> np.ndarray | float:
    """What a coefficient of this term is worth in `tau`s: 1, or 1 over a predictor's spread."""
    factor, parts = 1 / predictor_spread(term.x, cells), _parts(term)
    common = [t for t in design.terms if t.parameter == "mu" and t.kind == "common"]
    numeric = [t for t in common if t.x.shape[1] == 1 and not np.isin(t.x, (-1, 0, 1)).all()]
    spreads = {t.name: predictor_spread(t.x, cells)[0] for t in numeric if len(_parts(t)) == 1}
    if inside := [spread for name, spread in spreads.items() if name in parts]:
        # The columns of `sex:year` vary mostly because they are zero for one sex.
        vector = any(t.name in parts and t.x.shape[1] > 1 and (t.x % 1).any() for t in common)
        factor = factor if vector else np.full_like(factor, 1 / np.prod(inside))
    for other in numeric:
        if other.name in spreads.keys() - parts and parts | {other.name} in map(_parts, common):
            # Beside `sex:year`, `sex` is the difference in year 0, which the slopes carry far away.
            mean = np.average(other.x[:, 0], weights=cells)
            factor = factor * np.hypot(1.0, mean / spreads[other.name])
    return float(factor[0]) if (factor == factor[0]).all() else factor


def _parts(term: Term) -> set[str]:
    return set(term.name.split(":"))
