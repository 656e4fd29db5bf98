"""The answers that an estimate is about, and how much each counts."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from bambi_binned.estimates.groups import column_of, matching_rows
from bambi_binned.likelihood.answers import Answers
from bambi_binned.likelihood.distinct import distinct_rows
from bambi_binned.spec import Spec
from bambi_binned.spec.columns import numbers, refuse_rows
from bambi_binned.spec.design import Design
from bambi_binned.spec.messages import without_notes
from bambi_binned.spec.response import MissingResponse, Options, Response

type RowValues = Hashable | pd.Series | np.ndarray | Sequence[float]
"""The name of a column, or a value for each row."""


def answers_in(spec: Spec, data: pd.DataFrame | None) -> Answers:
    """The model's own answers, or those in `data`. Rows without the response are non-answers."""
    with suppress(MissingResponse):
        return spec.response_for(data).answers
    assert data is not None
    return _non_answers(spec, data)


def counted_answers(
    spec: Spec, data: pd.DataFrame | None, weights: RowValues | None, needs_answers: bool
) -> Answers:
    """The described respondents. Each one's weight is the number of people that they stand for."""
    answers = _weighted_answers(spec, data, weights, needs_answers)
    outside = spec.response.outside_rows
    if data is not None and len(outside):
        outside = outside[:0]
        with suppress(MissingResponse), without_notes():
            outside = spec.response_for(data).outside_rows
    if len(outside) and len(outside) == len(spec.frame if data is None else data):
        raise ValueError("Every row of `data` is a total, or outside the population.")
    return answers.take(~np.isin(answers.row, outside)) if len(outside) else answers


def _weighted_answers(
    spec: Spec, data: pd.DataFrame | None, weights: RowValues | None, needs_answers: bool
) -> Answers:
    frame = spec.frame if data is None else data
    if data is None or needs_answers:
        answers = _with_stated_weights(spec, data)
    else:
        answers = _non_answers(spec, data)
        is_weighted = spec.response.is_table or (spec.answers.mass != 1).any()
        if weights is None and (is_weighted or "weight" in spec.call.options):
            with suppress(MissingResponse):
                answers = _with_stated_weights(spec, _completed(spec, data))
    if weights is None:
        return answers
    if not needs_answers:
        # A row in which nobody was counted can still stand for people.
        is_empty = np.bincount(answers.row, answers.frequency, len(frame)) == 0
        answers = replace(answers, frequency=answers.frequency + is_empty[answers.row])
    given = _weights(frame, weights)
    design = spec.design_for(data)
    table = _tables(answers, design.pattern, given)[answers.row]
    weight = given[answers.row] / np.maximum(np.bincount(table, answers.frequency), 1)[table]
    if not needs_answers and spec.law.latent.shape.has_trials:
        answers = replace(answers, trials=np.maximum(answers.trials, 1))
    # A row of counts stands for as many people as its exposure already.
    exposure = entry_exposure(spec, design, answers)
    weight = np.divide(weight, exposure, out=np.zeros(len(weight)), where=exposure > 0)
    return replace(answers, weight=weight)


def _tables(answers: Answers, pattern: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Numbers the sets of rows that share one of `weights`: the bins of a long table, or else rows.

    Bins with different counts and the same weight can only have that of their whole table.
    """
    rows = np.arange(len(pattern))
    if len(answers) != len(rows) or (answers.frequency == answers.frequency[0]).all():
        return rows
    table, first = distinct_rows([pattern, weights], len(rows))
    repeats = len(distinct_rows([table, answers.lower, answers.upper], len(rows))[1]) < len(rows)
    is_uneven = np.bincount(table, answers.frequency != answers.frequency[first][table]) > 0
    return table if is_uneven[table].mean() > 0.5 and not repeats else rows


def has_exposure(spec: Spec) -> bool:
    """Whether a count is out of something: its trials, or the exponential of its offset."""
    latent = spec.law.latent
    return latent.shape.has_trials or (latent.is_count and bool(spec.design.offset[:, 0].any()))


def entry_exposure(spec: Spec, design: Design, answers: Answers) -> np.ndarray:
    """What each entry's count is out of, or 1."""
    if spec.law.latent.shape.has_trials:
        return answers.trials
    if not has_exposure(spec):
        return np.broadcast_to(1.0, len(answers))
    return np.exp(design.offset[design.pattern[answers.row], 0])


def count_respondents(spec: Spec, data: pd.DataFrame | None, labels: pd.DataFrame) -> np.ndarray:
    """How many of those in `data`, or else in the fit, gave an answer in each group."""
    with without_notes():
        answers = answers_in(spec, data)
    group = matching_rows(spec.frame if data is None else data, labels)[answers.row]
    counts = np.bincount(group + 1, answers.frequency * answers.answered, len(labels) + 1)
    return counts[1:].round().astype(np.int64)


def has_unsure_bins(spec: Spec, answers: Answers) -> bool:
    """Whether some answer spans a knot of the learned axis."""
    axis = spec.law.latent.axis
    inner = np.array(spec.law.knots)
    lower, upper = (axis.forward(x) for x in (answers.lower, answers.upper))
    return bool((np.searchsorted(inner, lower, "right") < np.searchsorted(inner, upper)).any())


def finite_bounds(answers: Answers | Options) -> np.ndarray:
    bounds = np.union1d(pd.unique(answers.lower), pd.unique(answers.upper))
    return bounds[np.isfinite(bounds)]


def stated_edges(spec: Spec, labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The first and last edge of each group's own scale."""
    law = spec.law
    answers = spec.answers
    if law.latent.is_count:
        highest_open = answers.lower[np.isinf(answers.upper)].max(initial=-np.inf)
        is_open = highest_open >= answers.upper[np.isfinite(answers.upper)].max(initial=0)
        last = highest_open if is_open else np.inf
        return np.full(len(labels), -np.inf), np.full(len(labels), last)

    edges = spec.response.edges
    if law.latent.axis.kind == "log" and not law.support and edges[-1] > 0:
        # On a log axis a bin that starts at zero is open.
        edges = edges[edges > 0]
    first = np.full(len(labels), edges[0])
    last = np.full(len(labels), edges[-1])
    if spec.response.options is not None:
        return first, last
    labels = labels[labels.columns.intersection(spec.frame.columns)]
    row_group = matching_rows(spec.frame, labels) % (len(labels) + 1)
    place = matching_rows(labels, labels)
    seen = replace(answers, lower=np.where(answers.lower < edges[0], -np.inf, answers.lower))
    own_first, own_last = outer_bounds(seen, row_group[answers.row], len(labels) + 1)
    return (
        np.where(np.isfinite(own_first[place]), own_first[place], first),
        np.where(np.isfinite(own_last[place]), own_last[place], last),
    )


def is_truncated(answers: Answers) -> bool:
    """Whether some could be seen only within limits, and so do not show the population's shares."""
    return bool(np.isfinite(answers.seen_above).any() or np.isfinite(answers.seen_below).any())


def as_seen(answers: Answers) -> Answers:
    """The answers, narrowed to the range in which each respondent could be seen."""
    is_open = answers.lower < answers.upper
    lower = np.where(is_open, np.maximum(answers.lower, answers.seen_above), answers.lower)
    upper = np.where(is_open, np.minimum(answers.upper, answers.seen_below), answers.upper)
    return replace(answers, lower=lower, upper=upper)


def outer_bounds(answers: Answers, group: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's lowest and highest finite bound, on a side where someone's answer is open.

    They are infinite elsewhere, since the group's scale may then reach further than its answers.
    """
    is_answer = np.isfinite(answers.lower) | np.isfinite(answers.upper)

    def highest(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        bound = np.full(groups, -np.inf)
        np.maximum.at(bound, group, np.where(np.isfinite(upper), upper, lower))
        has_open = np.bincount(group, is_answer & np.isinf(upper), groups) > 0
        return np.where(has_open, bound, np.inf)

    return -highest(-answers.upper, -answers.lower), highest(answers.lower, answers.upper)


def _non_answers(spec: Spec, data: pd.DataFrame) -> Answers:
    trials: np.ndarray | float = np.nan
    if spec.law.latent.shape.has_trials:
        trials = 1.0
        with suppress(MissingResponse):
            trials = spec.trials_for(data)
    bounds = np.broadcast_to(-np.inf, len(data)), np.broadcast_to(np.inf, len(data))
    return Answers.of(*bounds, trials=trials)


def _with_stated_weights(spec: Spec, data: pd.DataFrame | None) -> Answers:
    """Survey weights as the user gave them. The likelihood has them rescaled."""
    answers = spec.response_for(data).answers
    return replace(answers, weight=answers.weight * answers.weight_unit)


def _completed(spec: Spec, data: pd.DataFrame) -> pd.DataFrame:
    """Rows with counts or weights but no answers borrow one, so that the former can be read.

    A count or weight that they lack is 1.
    """
    columns = {name: role for name, (_, role) in spec.formulas.roles.items() if name in spec.frame}
    kept = [name for name, role in columns.items() if role != "value" and name in data]
    lacking = {role for name, role in columns.items() if name not in data}
    if not kept or not lacking or "share" in lacking:
        return data
    own = spec.response.answers
    row = own.row[own.answered.argmax()]
    filled = {
        name: 1 if role in ("count", "weight", "option") else spec.frame[name].iloc[row]
        for name, role in columns.items()
        if name not in kept
    }
    return data.assign(**filled)


def row_values(frame: pd.DataFrame, values: RowValues, argument: str) -> pd.Series:
    """A value for each row, from a column's name, a Series with the rows' index, or an array."""
    if not pd.api.types.is_list_like(values):
        return column_of(frame, values, argument)
    if isinstance(values, pd.Series):
        if not values.index.equals(frame.index):
            if not (values.index.is_unique and frame.index.isin(values.index).all()):
                raise ValueError(
                    f"The index of `{argument}` does not match that of the rows. Add it to the "
                    "data as a column, and give the column's name."
                )
            values = values.reindex(frame.index)
        return values.rename(values.name or argument)
    array = np.asarray(values)
    if array.shape != (len(frame),):
        raise ValueError(
            f"`{argument}` must name a column, or hold one value for each of the {len(frame):,} "
            f"rows, but it has the shape {array.shape}."
        )
    return pd.Series(array, frame.index, name=argument)


def _weights(frame: pd.DataFrame, weights: RowValues) -> np.ndarray:
    column = row_values(frame, weights, "weights")
    values = numbers(column)
    refuse_rows(column, (values < 0) | np.isinf(values), "is not a weight. Use 0 or more.")
    if not values.any():
        raise ValueError(f"Every weight in column {column.name!r} is 0. Check the column.")
    return values


def wide_bin(response: Response) -> tuple[float, float] | None:
    """The bin that holds over two thirds of the answers, unless it is narrow or open."""
    answers, edges = response.answers, response.edges
    if response.law.latent.is_count or len(edges) < 2:
        return None
    mass = answers.mass * answers.answered
    bounds = (end.clip(*response.ends) for end in (answers.lower, answers.upper))
    first, last = (np.searchsorted(edges, end) for end in bounds)
    is_one_bin = (last == first + 1) & (last < len(edges)) & (answers.lower < answers.upper)
    shares = np.bincount(first, mass * is_one_bin) / mass.sum()
    fullest = shares.argmax()
    widths = np.diff(edges)
    if shares[fullest] <= 2 / 3 or widths[fullest] < np.median(widths):
        return None
    return edges[fullest], edges[fullest + 1]
