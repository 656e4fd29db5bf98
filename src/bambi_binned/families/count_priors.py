"""Default priors for a table of counts, under which the coefficients share one scale."""

import numpy as np

from bambi_binned.families.priors import (
    Guess,
    is_numeric,
    predictor_spread,
    term_prior,
    unit_effect,
)
from bambi_binned.spec.design import Design, Term, level_carrier
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Response

TAIL_DEGREES = 10.0
"""Of the Student-t priors, whose tails let a few large effects through among many small ones."""

_LEAST_LEVEL_SPREAD = 1.5
_MANY_CELLS, _UNSHRUNK_SPREAD = 10, 6.0
_MOST_WIDENING = 5.0


def count_prior(term: Term, design: Design, response: Response) -> Prior:
    answers = response.answers
    cells = np.bincount(design.pattern[answers.row], answers.frequency, design.patterns)
    if term.parameter != "mu":
        shape = next(p for p in response.law.latent.parameters if p.name == term.parameter)
        if term.kind == "scalar":
            return Prior.of("LogNormal", mu=shape.center, sigma=shape.spread)
        return term_prior(term, design, Guess(shape.center, shape.spread), cells)
    if term.kind == "group":
        scale = float(np.max(1 / predictor_spread(term.x, cells)))
        sigma = Prior.of("HalfStudentT", nu=4.0, sigma=scale)
        return Prior.of("Normal", mu=0.0, sigma=sigma)
    # Whatever holds the overall rate, such as `0 + region`, must not shrink towards a rate of 1.
    carrier = level_carrier(design, "mu")
    if carrier is None or carrier.name == term.name:
        return term_prior(term, design, _level(design, response, cells), cells)
    if _lacks_a_baseline(term, design, response):
        return Prior.of("Normal", mu=0.0, sigma=_UNSHRUNK_SPREAD)
    effect = unit_effect(term, design, cells)
    if (effect * predictor_spread(term.x, cells) > _MOST_WIDENING).any():
        # Coefficients that must be large and cancel, as in `year * sex`, would drive `tau` to 0.
        return Prior.of("Normal", mu=0.0, sigma=2 * effect)
    return Prior.shared_scale(TAIL_DEGREES, _factor(term, design, cells, effect))


def _lacks_a_baseline(term: Term, design: Design, response: Response) -> bool:
    """Whether a factor's first level has many cells, and none that must be above zero.

    Its rate could then be any amount lower. Shrinking the others towards it would lift it.
    """
    if len(_parts(term)) > 1 or not np.isin(term.x, (0, 1)).all():
        return False
    answers = response.answers.take(response.answers.answered)
    is_first = ~term.x.any(axis=1)[design.pattern[answers.row]]
    is_empty = answers.lower[is_first].max(initial=0) < 1 <= answers.lower.max()
    return bool(is_empty and answers.frequency @ is_first > _MANY_CELLS)


def _level(design: Design, response: Response, cells: np.ndarray) -> Guess:
    """The typical log count, and how much the log rates of the cells vary."""
    answers = response.answers.take(response.answers.answered)
    upper = np.where(np.isfinite(answers.upper), answers.upper, 2 * answers.lower)
    offset = design.offset[:, 0] - np.average(design.offset[:, 0], weights=cells)
    logs = np.log((answers.lower + upper + 1) / 2) - offset[design.pattern[answers.row]]
    center = np.average(logs, weights=answers.mass)
    variance = np.average((logs - center) ** 2, weights=answers.mass)
    return Guess(float(center), float(np.sqrt(_LEAST_LEVEL_SPREAD**2 + variance)))


def _factor(
    term: Term, design: Design, cells: np.ndarray, factor: np.ndarray
) -> np.ndarray | float:
    """What a coefficient of this term is worth in `tau`s, given its `unit_effect`."""
    parts = _parts(term)
    common = [t for t in design.terms if t.parameter == "mu" and t.name in parts]
    numeric = [t for t in common if is_numeric(t)]
    if len(parts) > 1 and numeric and all(t.x.shape[1] == 1 for t in numeric):
        # The columns of `sex:age` vary partly because they are zero for one sex.
        return float(1 / np.prod([predictor_spread(t.x, cells) for t in numeric]))
    return float(factor[0]) if (factor == factor[0]).all() else factor


def _parts(term: Term) -> set[str]:
    return set(term.name.split(":"))
