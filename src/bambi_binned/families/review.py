"""What a user should hear about their answers before fitting."""

import numpy as np
from scipy.special import chdtrc, pdtrc

from bambi_binned.families.count_response import CountResponse
from bambi_binned.likelihood.answers import Answers
from bambi_binned.scales import format_value
from bambi_binned.spec import Spec
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import log, warn
from bambi_binned.spec.response import Response

_CHANCE = 0.001

_TOO_FULL = 1.5
"""How many times as dense as its neighbour the last bin may be."""

_LEAST_PROPORTION = 0.25
"""From here on, the Poisson's variance is too large for a numerator by a third or more."""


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
        "Estimates and imputations count them as being like those who answered and have the same "
        "predictors. If the question does not apply to them, mark the label 'not applicable' in "
        "the overrides of bb.Bins, which leaves them out."
    )


def note_full_end(response: Response) -> None:
    """Those whose values are off a scale often choose its last option."""
    options, top = response.options, response.ends[1]
    if options is None or not options.disjoint or top == response.law.bounds()[1]:
        return
    *_, before, last = options.order[(options.lower < options.upper)[options.order]]
    answers = response.answers
    counts = np.bincount(answers.option, answers.frequency, len(options.labels))
    start = max(options.lower[before], response.ends[0])
    part = _TOO_FULL * (top - options.lower[last]) / (options.upper[before] - start)
    excess = counts[last] - part * counts[before]
    if response.unit != "%" and excess > 2 * np.sqrt(counts[last] + part**2 * counts[before]):
        log.info(
            f"{options.labels[last]!r} is so full that it may hold values above "
            f"{format_value(top, response.unit)}, where estimates stop. If so, pass "
            'ends="open" to the family.'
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


def warn_if_all_hidden(response: CountResponse) -> None:
    alike = (response.observed == response.observed[0]).all()
    if response.hidden.all() and alike and (response.within < 0).all():
        warn(
            "Every cell is hidden, so the data cannot identify the rates: the results will "
            "mostly reflect the priors. Use a coarser table, or give its totals."
        )


def warn_of_percentages(spec: Spec, response: CountResponse) -> None:
    """They may have been given as counts, or as events in a population."""
    is_settled = response.is_percent or "percent" in spec.call.options
    if not is_settled and _looks_like_percentages(spec.answers):
        warn(
            f"The cells of {response.name!r} are read as counts, but they stop at 100 and do "
            "not grow with their trials. If they are percentages, write percent=True after "
            "trials=. If they are counts, percent=False says so."
        )
    exposure = np.exp(spec.design.offset[spec.design.pattern, 0])
    if spec.design.links["mu"] == "log" and _looks_like_proportions(spec.answers, exposure):
        warn(
            f"No count in {response.name!r} exceeds its exposure, and many come near it. If "
            f"they are percentages, the {spec.law.latent.name} family can give more than 100%: "
            f"write suppressed({response.name}, trials=...) with bb.Suppressed() in place of "
            "the offset."
        )


def _looks_like_percentages(answers: Answers) -> bool:
    """Counts grow with their trials. These end at 100, and are as high for few trials as many."""
    trials = answers.trials
    if not (trials.max() > 100 and 20 < answers.lower.max() <= 100 and len(answers) >= 10):
        return False
    has_many = trials > np.median(trials)
    if not has_many.any():
        return False
    growth = answers.lower[has_many].mean() / max(answers.lower[~has_many].mean(), 1)
    expected = trials[has_many].mean() / max(trials[~has_many].mean(), 1)
    return bool(expected > 1.5 and growth < expected**0.25)


def _looks_like_proportions(answers: Answers, exposure: np.ndarray) -> bool:
    """Whether the counts seem to be parts of their exposures, and too large ones for a Poisson."""
    whole = exposure.round()
    if not np.allclose(exposure, whole, rtol=1e-9) or whole.max() < 2:
        return False
    least = np.maximum(answers.lower, 0)
    if (least > whole).any():
        return False
    rate = least.sum() / whole.sum()
    expected_overshoots = pdtrc(whole, rate * whole).sum()
    return bool(rate > _LEAST_PROPORTION or expected_overshoots > 1)
