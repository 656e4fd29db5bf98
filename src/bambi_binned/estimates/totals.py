"""What a "total" needs beside a mean: the number of people, or a table's true counts."""

import numpy as np
from scipy import sparse

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.hidden_values import draw_values
from bambi_binned.estimates.respondents import counted_answers, is_truncated
from bambi_binned.estimates.statistics import Statistic
from bambi_binned.estimates.target import Target
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.budgets import require_room
from bambi_binned.spec.response import MissingResponse
from bambi_binned.survey.design import Survey


def require_sizes(spec: Spec, target: Target) -> None:
    """Refuse a total where the rows do not say how many people there are."""
    if target.weights is not None:
        return
    given = spec.call.options
    if "share" in given and "size" not in given:
        raise ValueError('A "total" needs the number of people. Give size= beside share=.')
    is_about_unseen = target.of == "population" and not spec.law.latent.is_count
    if is_about_unseen and target.data is None and is_truncated(spec.answers):
        raise ValueError(
            'A "total" needs the number of people, but truncated rows count only those who were '
            'seen. Use of="sample" for their total, or give everyone in `data` or `weights`.'
        )


def estimates_sizes(spec: Spec, target: Target) -> bool:
    """Whether the groups' sizes are sums of survey weights, and so have a sampling error."""
    is_own_population = target.of == "population" and target.data is None
    return is_own_population and target.weights is None and "weight" in spec.call.options


def resampled_sizes(fitted: Fitted, answers: Answers, group: np.ndarray) -> np.ndarray:
    """The sum of each group's weights under the design's bootstrap, as [draw, group]."""
    survey = Survey(answers)
    bootstrap = survey.bootstrap(group[answers.row], group.max() + 1)
    return bootstrap.totals(fitted.numbers)


def true_totals(
    fitted: Fitted, target: Target, group: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """The sum of the printed counts and draws of the hidden ones, as [draw, group].

    It is None where the rows described are not ones that were published.
    """
    if target.weights is not None:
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
