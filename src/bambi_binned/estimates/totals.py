"""The sum of a group's true counts: those that are printed, and draws of the others."""

import numpy as np
from scipy import sparse

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.hidden_values import draw_values
from bambi_binned.estimates.respondents import counted_answers
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.response import MissingResponse


def true_totals(
    fitted: Fitted, target: Target, group: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """As [draw, group], or None where the rows described are not ones that were published."""
    if target.weights is not None or target.changed is not None:
        return None
    try:
        answers = counted_answers(fitted.spec, target.data, None, needs_answers=True)
    except MissingResponse:
        return None
    is_hidden = answers.lower < answers.upper
    groups = group.max() + 1
    exact = answers.take(~is_hidden)
    totals = np.zeros((fitted.size, groups))
    totals += np.bincount(group[exact.row], exact.mass * exact.lower, groups)

    count = int(answers.frequency @ is_hidden)
    require_room(10 * count, f"A value for each of {count:,} hidden counts", "Ask for the mean.")
    hidden = answers.take(is_hidden).one_each()
    to_groups = sparse.csr_array(
        (hidden.mass, (np.arange(len(hidden)), group[hidden.row])), (len(hidden), groups)
    )
    for draws in fitted.chunks(len(hidden) // 8):
        totals[draws] += draw_values(fitted, hidden, np.arange(fitted.size)[draws], rng) @ to_groups
    return totals


def require_no_total(statistics: list[Statistic]) -> None:
    if any(statistic.is_total for statistic in statistics):
        raise ValueError(
            '"total" is the sum over a group as it is, so it cannot be standardised. Ask for it '
            "in a call without standardize=."
        )
