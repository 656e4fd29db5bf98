"""The answers that an estimate is about, and how much each counts."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from bambi_binned.estimates.exposure import entry_exposure, row_exposure
from bambi_binned.estimates.groups import column_of
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.columns import numbers, refuse_rows
from bambi_binned.spec.messages import without_notes
from bambi_binned.spec.response import MissingResponse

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
    people = np.bincount(answers.row, answers.frequency, len(frame))
    weight = (_weights(frame, weights) / np.maximum(people, 1))[answers.row]
    if not needs_answers and spec.law.latent.shape.has_trials:
        answers = replace(answers, trials=np.maximum(answers.trials, 1))
    # A row of counts stands for as many people as its exposure already.
    exposure = entry_exposure(spec, data, answers)
    weight = np.divide(weight, exposure, out=np.zeros(len(weight)), where=exposure > 0)
    return replace(answers, weight=weight)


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
    trials = row_exposure(spec, data) if spec.law.latent.shape.has_trials else np.nan
    bounds = np.broadcast_to(-np.inf, len(data)), np.broadcast_to(np.inf, len(data))
    return Answers.of(*bounds, trials=trials)


def _with_stated_weights(spec: Spec, data: pd.DataFrame | None) -> Answers:
    """Survey weights as the user gave them. The likelihood has them rescaled."""
    answers = spec.response_for(data).answers
    if "weight" not in spec.call.options:
        return answers
    call = spec.call if data is None else spec.formulas.call(data)
    return replace(answers, weight=numbers(call.options["weight"])[answers.row])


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
