"""What a user should hear about their answers before fitting."""

import numpy as np
from scipy.special import chdtrc

from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import log, warn
from bambi_binned.spec.response import Response

_CHANCE = 0.001


def count_non_answers(response: Response) -> None:
    answers = response.answers
    silent = np.isinf(answers.lower) & np.isinf(answers.upper)
    if not (count := answers.frequency @ silent):
        return
    which = ""
    if response.options:
        counts = np.bincount(answers.option, answers.frequency * silent)
        labels = response.options.labels
        which = f" ({', '.join(f'{labels[i]!r}: {counts[i]:,.0f}' for i in counts.nonzero()[0])})"
    log.info(
        f"{count:,.0f} of {answers.frequency.sum():,.0f} respondents gave a non-answer{which}. "
        "They add nothing to the fit. Estimates and bb.impute count them as being like those who "
        "answered and have the same predictors. If the question does not apply to them, mark the "
        "label 'not applicable' in the overrides of bb.Bins, which leaves them out."
    )


def warn_of_uneven_zeros(response: Response, design: Design) -> None:
    """The main formula does not reach the point mass, which is easy to overlook."""
    terms = [term for term in design.terms if term.kind in ("common", "group")]
    if not response.law.has_zero or any(term.parameter == "zero" for term in terms):
        return
    answers = response.answers.take(response.answers.answered)
    is_zero = response.law.is_zero(answers.lower, answers.upper)
    people = np.bincount(design.pattern[answers.row], answers.mass, design.patterns)
    zeros = np.bincount(design.pattern[answers.row], answers.mass * is_zero, design.patterns)
    share = zeros.sum() / people.sum()
    if not 0 < share < 1:
        return
    excess = (zeros - share * people) / np.sqrt(share * (1 - share))
    for term in terms:
        if term.parameter == "mu" and _score_test(term, people, excess) < _CHANCE:
            written = f"({term.source})" if term.kind == "group" else term.source
            warn(
                f"The share with exactly zero differs by {term.source}, but the model gives "
                "everyone the same share: its coefficients describe only the others. Add a "
                f'formula for it, as in bmb.Formula(..., "zero ~ {written}").'
            )
            return


def _score_test(term: Term, people: np.ndarray, excess: np.ndarray) -> float:
    """The p-value for a term's effect on residuals with a variance of 1 for each person."""
    if term.level is not None:
        sizes = np.bincount(term.level, people)
        squares = np.bincount(term.level, excess)[sizes > 0] ** 2 / sizes[sizes > 0]
        return float(chdtrc(len(squares) - 1, squares.sum()))
    x = term.x - np.average(term.x, axis=0, weights=people)
    score = x.T @ excess
    slopes, _, rank, _ = np.linalg.lstsq(x.T @ (x * people[:, None]), score)
    return float(chdtrc(rank, score @ slopes))


def warn_if_unidentified(response: Response, fixed: list[str]) -> None:
    """`fixed` names the parameters that the user has set to a number."""
    law = response.law
    answers = response.answers
    counted = answers.answered & ~law.is_zero(answers.lower, answers.upper)
    lower = answers.lower[counted]
    upper = answers.upper[counted]
    if not counted.any() or ((lower == lower[0]) & (upper == upper[0])).all():
        answer = (counted if counted.any() else answers.answered).argmax()
        where = f"{answers.lower[answer]:g} to {answers.upper[answer]:g}"
        if response.options:
            where = repr(response.options.labels[answers.option[answer]])
        warn(
            f"Everyone is in one bin ({where}), so the data cannot identify where the quantity "
            "lies within it or how much it varies: the results will mostly reflect the priors. "
            "Use finer bins, or set priors from outside knowledge."
        )
        return
    # With one value inside every answer, an ever narrower distribution fits ever better.
    meeting = lower.max() if lower.max() <= upper.min() else None
    bottom, top = law.bounds()
    gap = _gap_between_open_ends(lower, upper, bottom, top)
    if response.options:
        lower = response.options.lower
        upper = response.options.upper
    cuts = np.unique([lower, upper])
    informed = np.count_nonzero((bottom < cuts) & (cuts < top))
    parameters = [name for name in law.links if name not in ("zero", *fixed)]
    if len(parameters) > informed:
        warn(
            f"The data cannot identify this model: {informed + 1} bins can inform at most "
            f"{informed} of its {len(parameters)} distribution parameters "
            f"({', '.join(parameters)}), so the rest will reflect the priors. Choose a family with "
            "fewer parameters or components, or set priors from outside knowledge."
        )
    elif meeting is not None and len(parameters) > 1:
        warn(
            f"Every answer reaches the value {meeting:g}, as when only two neighbouring bins are "
            "chosen, so the data cannot identify how little the quantity varies: that will reflect "
            "the priors. Use finer bins, or set priors from outside knowledge."
        )
    elif gap is not None and len(parameters) > 1:
        warn(
            f"Every answer is open-ended, and nobody lies between {gap[0]:g} and {gap[1]:g}, so "
            "the data cannot identify how much the quantity varies: an ever wider distribution "
            "fits ever better, and the results will reflect the priors. Check that no bin is "
            "missing from the data, or set priors from outside knowledge."
        )


def _gap_between_open_ends(
    lower: np.ndarray, upper: np.ndarray, bottom: float, top: float
) -> tuple[float, float] | None:
    """The stretch that lies above some answers and below all the others, if all are open."""
    is_below = lower <= bottom
    is_above = upper >= top
    if not ((is_below != is_above).all() and is_below.any() and is_above.any()):
        return None
    start = upper[is_below].max()
    end = lower[is_above].min()
    return (start, end) if start < end else None
