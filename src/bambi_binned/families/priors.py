"""Default priors for a continuous quantity. They come from the bin edges, never the answers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bambi_binned.likelihood.law import Law
from bambi_binned.spec.design import Design, Term, level_carrier
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Response

_SHARE_CONCENTRATION = 1.5
"""Of the Dirichlet prior on a mixture's shares. Above 1, it keeps components from emptying."""

_FAR = 10
"""In median absolute deviations of the edges."""

_USUAL_INFLATION = 2.0
"""Of a standard error. Up to this, as for a centred predictor by sex, priors are not widened."""


@dataclass(frozen=True)
class Guess:
    """What a parameter is likely to be on its link scale.

    Attributes:
        center: The mean of a normal prior on its overall level.
        spread: The standard deviation of that prior.
        effect: That of the change for one category, or one standard deviation of a predictor.
    """

    center: float
    spread: float
    effect: float = 1.0


def continuous_prior(term: Term, design: Design, response: Response) -> Prior:
    guess = _guesses(response.law, response.edges)[term.parameter]
    if term.kind != "scalar":
        return term_prior(term, design, guess, design.respondents(response.answers))
    if term.parameter.startswith("share"):
        earlier = int(term.parameter.removeprefix("share")) - 1
        return Prior.of("Beta", alpha=_SHARE_CONCENTRATION, beta=_SHARE_CONCENTRATION * earlier)
    link = design.links[term.parameter]
    if link == "logit":
        return Prior.of("Beta", alpha=1.0, beta=1.0)
    return Prior.of("LogNormal" if link == "log" else "Normal", mu=guess.center, sigma=guess.spread)


def telling_edges(positions: np.ndarray) -> np.ndarray:
    """The finite ones of these rising edges, without a 99999 that stands for an open end."""
    positions = positions[np.isfinite(positions)]
    if len(positions) < 4:
        return positions
    distance = np.abs(positions - np.median(positions))
    is_far = distance > _FAR * np.median(distance)
    is_far[2:-2] = False  # More than two on a side are a second cluster of real values.
    return positions[~is_far]


def _guesses(law: Law, edges: np.ndarray) -> dict[str, Guess]:
    positions = telling_edges(law.latent.axis.forward(edges))
    center, seen = (positions.mean(), positions.std()) if len(positions) else (0.0, 0.0)
    # A few close edges say little about how far the quantity reaches beyond them.
    few = 2 / max(len(positions), 2)
    if law.latent.axis.is_linear:
        # Their distance from 0 is a hint, which must not outweigh edges such as 1990, ..., 2020.
        most = seen * (1 + 8 * few**2) or np.inf
        reach = width = max(seen, min(few * abs(center) / 2, most)) or 1.0
    else:
        reach = max(seen, 1.0)
        width = max(seen, 0.7 * few)

    count = law.components
    mixed = law.components > 1
    deviation = width / count if mixed else 0.75 * width
    guesses = {"zero": Guess(-1.0, 2.0, 1.5)}
    for number, parameters in enumerate(law.component_parameters, start=1):
        for parameter in parameters:
            if parameter.role == "scale":
                guess = Guess(np.log(deviation), 0.5 if mixed else 1.0)
            elif parameter.match:
                guess = Guess(
                    parameter.match(center, deviation), 1.0 if mixed else parameter.spread
                )
            else:
                guess = Guess(parameter.center, parameter.spread)
            guesses[parameter.name] = guess
        # As wide for six components as for two, which keeps a pair from sharing one hump.
        guesses[f"gap{number}"] = Guess(np.log(width), 0.6)
        guesses[f"share{number}"] = Guess(-np.log(max(number - 1, 1)), 1.0, 1.5)
    if law.knots and law.support:
        # Between a truncation and a learned axis the answers cannot tell these two from the shape.
        sigma = replace(guesses["sigma"], spread=0.2)
        return guesses | {"mu": Guess(center, reach / 3, 2 * reach), "sigma": sigma}
    lowest = Guess(center - width * (1 - 1 / count), width, 2 * reach)
    return guesses | {"mu": lowest if mixed else Guess(center, 2 * reach, 2 * reach)}


def predictor_spread(x: np.ndarray, respondents: np.ndarray) -> np.ndarray:
    """Each column's standard deviation over respondents, or 1 for one that codes a category."""
    mean = np.average(x, axis=0, weights=respondents)
    spread = np.sqrt(np.average((x - mean) ** 2, axis=0, weights=respondents))
    spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.abs(mean))
    return np.where(np.isin(x, (-1, 0, 1)).all(axis=0) | (spread == 0), 1.0, spread)


def _is_numeric(term: Term) -> bool:
    return not np.isin(term.x, (-1, 0, 1)).all()


def unit_effect(term: Term, design: Design, respondents: np.ndarray) -> np.ndarray:
    """The coefficient of each column that has an effect of about one.

    Beside `year`, the columns of `year:sex` and `I(year**2)` vary far more than the part of them
    that is their own, so the coefficients are large and cancel. Variance inflation measures that.
    """
    plain = 1 / predictor_spread(term.x, respondents)
    common = [t for t in design.terms if t.parameter == term.parameter and t.kind == "common"]
    common = [t for t in common if not t.smooth]
    numeric = [t.variables for t in common if t.variables & term.variables and _is_numeric(t)]
    if not numeric:
        return plain
    variables = frozenset().union(*numeric)
    others = [t.x for t in common if t.name != term.name and t.variables <= variables]
    x = np.hstack([term.x, *others])
    x = (x - np.average(x, axis=0, weights=respondents)) * np.sqrt(respondents)[:, None]
    x /= np.maximum(np.linalg.norm(x, axis=0), np.finfo(float).tiny)
    inflation = np.linalg.norm(np.linalg.pinv(x, rtol=1e-9)[: len(plain)], axis=1)
    return plain * np.maximum(1.0, inflation / _USUAL_INFLATION)


def term_prior(term: Term, design: Design, guess: Guess, respondents: np.ndarray) -> Prior:
    if term.smooth:
        return term.smooth.default_prior(guess.effect / 2)
    common = [t for t in design.terms if t.parameter == term.parameter and t.kind != "group"]
    carrier = level_carrier(design, term.parameter)
    offset = np.average(design.offset[:, term.column], weights=respondents)
    guess = replace(guess, center=guess.center - offset)

    if carrier is None or term.name != carrier.name:
        effect = guess.effect if carrier else np.hypot(guess.effect, guess.center)
        scale = _compact(effect * unit_effect(term, design, respondents))
        if term.kind == "common":
            return Prior.of("Normal", mu=0.0, sigma=scale)
        return Prior.of("Normal", mu=0.0, sigma=Prior.of("HalfNormal", sigma=np.max(scale) / 2))
    variance = guess.spread**2
    for other in common:
        if other.name != term.name and other.mean is None and not other.smooth:
            # Predictors that are not centred move the level by their slope times their mean.
            mean = np.average(other.x, axis=0, weights=respondents)
            variance += ((guess.effect * mean * unit_effect(other, design, respondents)) ** 2).sum()
    return Prior.of("Normal", mu=float(guess.center), sigma=float(np.sqrt(variance)))


def _compact(values: np.ndarray) -> Any:
    return float(values[0]) if (values == values[0]).all() else values
