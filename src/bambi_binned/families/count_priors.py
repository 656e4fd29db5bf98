"""Default priors for a table of counts, the same for every order and coding of its levels."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
from scipy.linalg import khatri_rao

from bambi_binned.families.priors import Guess, predictor_spread, term_prior, unit_effect
from bambi_binned.spec.coding import Covariate, Factor
from bambi_binned.spec.design import Design, Term, first_rows, level_carrier
from bambi_binned.spec.effects import effect_shape, gets_multipliers
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Response

_MAIN_EFFECTS = {"nu": 4.0, "sigma": Prior.of("LogNormal", mu=-0.8, sigma=0.6)}
"""Heavy tails let a few large effects through among many small ones."""

_INTERACTIONS = {"nu": 10.0, "sigma": Prior.of("LogNormal", mu=-1.2, sigma=0.5)}
_LEVEL_SCALE = Prior.of("Gamma", alpha=5.0, beta=5.0)
"""Lets some levels interact less than others, as a true baseline does."""

_LEAST_LEVEL_SPREAD = 1.5
_FEW_EVENTS = 4.0
"""Chosen on the tables of benchmarks/hidden_cells.py."""


def count_prior(term: Term, design: Design, response: Response) -> Prior:
    cells = design.respondents(response.answers)
    shape = next(p for p in response.law.latent.parameters if p.name == term.parameter)
    if term.kind == "scalar":
        return Prior.of("LogNormal", mu=shape.center, sigma=shape.spread)
    if term.smooth:
        return term.smooth.default_prior(1.0)
    if term.kind == "group" and term.parameter == "mu":
        scale = float(np.max(1 / predictor_spread(term.x, cells)))
        sigma = Prior.of("HalfStudentT", nu=4.0, sigma=scale)
        return Prior.of("Normal", mu=0.0, sigma=sigma)
    carrier = level_carrier(design, term.parameter)
    if term.kind == "common" and carrier is not None and carrier.name != term.name:
        return _exchangeable(term, design, cells)

    # Whatever holds the overall rate, such as `0 + region`, must not shrink towards a rate of 1.
    guess = Guess(shape.center, shape.spread)
    if term.parameter == "mu":
        guess = _level(design, response, cells)
    prior = term_prior(term, design, guess, cells)
    if term is carrier and term.kind == "common" and not _covariates(term):
        return Prior.of("Exchangeable", nu=np.inf, **prior.args)
    return prior


def dispersion_term(response: Response, design: Design) -> list[Term]:
    """Lets alpha be a power of the exposure, among the places that expect only a few events.

    Events that come in clusters overdisperse those most, and they hold the hidden cells. Saved
    fits hold this term's coefficient, so its column must not change.
    """
    offset = design.offset[:, 0]
    if "alpha" not in design.links or "alpha" in design.sources or not np.ptp(offset):
        return []
    answers = response.answers.take(response.answers.answered)
    exposure = np.exp(offset[design.pattern[answers.row]])
    rate = (answers.mass @ answers.lower + 1) / (answers.mass @ exposure)
    recode = partial(_with_smallness, _FEW_EVENTS / rate, offset.min())
    name = "alpha_by_exposure"
    term = replace(
        Term.scalar("alpha", list(design.links).index("alpha"), design.patterns),
        name=name,
        source=name,
        kind="common",
        default_prior=Prior.shared_scale(Prior.of("LogNormal", mu=-0.5, sigma=0.2)),
        own_scale=f"{name}_sigma",
        recode=recode,
    )
    return [recode(term, design)]


def _with_smallness(few: float, least: float, term: Term, rows: Design) -> Term:
    """The column rises as the log exposure, and levels off at zero beyond the exposure `few`."""
    return replace(term, x=-np.log1p(few / np.exp(np.maximum(rows.offset[:, :1], least))))


def _exchangeable(term: Term, design: Design, cells: np.ndarray) -> Prior:
    args = {"mu": 0.0} | (_MAIN_EFFECTS if len(term.components) == 1 else _INTERACTIONS)
    if _covariates(term):
        args["factor"] = _unit_effects(term, design, cells)
    factors = [part for part in term.components if isinstance(part, Factor)]
    if len(factors) > 1 and any(map(gets_multipliers, factors)):
        args["level_scale"] = _LEVEL_SCALE
    return Prior("Exchangeable", args)


def _level(design: Design, response: Response, cells: np.ndarray) -> Guess:
    """The typical log count or log odds, and how much the cells vary, net of the offset."""
    answers = response.answers.take(response.answers.answered)
    upper = np.where(np.isfinite(answers.upper), answers.upper, 2 * answers.lower)
    counts = (answers.lower + upper + 1) / 2
    if design.links["mu"] == "logit":
        counts /= answers.trials + 1 - counts
    offset = design.offset[:, 0] - np.average(design.offset[:, 0], weights=cells)
    logs = np.log(counts) - offset[design.pattern[answers.row]]
    center = np.average(logs, weights=answers.mass)
    variance = np.average((logs - center) ** 2, weights=answers.mass)
    return Guess(float(center), float(np.sqrt(_LEAST_LEVEL_SPREAD**2 + variance)))


def _covariates(term: Term) -> list[Covariate]:
    return [part for part in term.components if isinstance(part, Covariate)]


def _unit_effects(term: Term, design: Design, cells: np.ndarray) -> np.ndarray | float:
    """The size of each effect that changes the predictor by about one, whatever the factors."""
    common = [t for t in design.terms if t.parameter == term.parameter and _covariates(t)]
    slopes = {}
    for other in [*common, term]:
        names = frozenset(part.name for part in _covariates(other))
        slopes[names] = _without_factors(other, design)
    own = slopes[frozenset(part.name for part in _covariates(term))]
    effects = unit_effect(own, replace(design, terms=tuple(slopes.values())), cells)
    if (effects == effects[0]).all():
        return float(effects[0])
    axes = [part.size if isinstance(part, Covariate) else 1 for part in term.components]
    return np.broadcast_to(effects.reshape(axes), effect_shape(term)).ravel()


def _without_factors(term: Term, design: Design) -> Term:
    """The term with only the products of its covariates, which are centred if there are several."""
    parts = _covariates(term)
    rows = first_rows(design.pattern)
    columns = [part.values[rows].T.astype(float) for part in parts]
    if len(parts) > 1:
        columns = [x - x.mean(axis=1, keepdims=True) for x in columns]
    variables = frozenset().union(*(part.variables for part in parts))
    return replace(term, x=reduce(khatri_rao, columns).T, variables=variables)
