"""The answers that an estimate is about, and how much each counts."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.estimates.groups import column_of
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec import Spec
from bambi_binned.spec.columns import numbers, refuse_rows
from bambi_binned.spec.response import MissingResponse


def answers_in(spec: Spec, data: pd.DataFrame | None, required: bool = False) -> Answers:
    """The model's own answers, or those in `data`. Rows without the response are non-answers."""
    if data is None:
        return spec.response.answers
    with suppress(*(() if required else (MissingResponse,))):
        return spec.response_for(data).answers
    return unanswered(len(data))


def unanswered(rows: int, mass: Any = 1.0) -> Answers:
    return Answers.of(np.broadcast_to(-np.inf, rows), np.broadcast_to(np.inf, rows), weight=mass)


def counted_answers(
    spec: Spec, frame: pd.DataFrame, data: pd.DataFrame | None, of: str, weights: Any
) -> Answers:
    """What is known of each respondent under this estimand, with the mass that they stand for."""
    if of not in ("population", "sample"):
        raise ValueError(f'`of` must be "population" or "sample", not {of!r}.')
    given = None if weights is None else _weights(frame, weights)
    if of == "population":
        own = spec.response.answers
        if given is None and (len(own) > own.row[-1] + 1 or (own.mass != 1).any()):
            answers = answers_in(spec, data if data is None else _completed(spec, data))
            given = np.bincount(answers.row, answers.mass, len(frame))
        return unanswered(len(frame), 1.0 if given is None else given)
    answers = answers_in(spec, data, required=True)
    if given is None:
        return answers
    people = np.bincount(answers.row, answers.frequency, len(frame))
    return replace(answers, weight=(given / np.maximum(people, 1))[answers.row])


def _completed(spec: Spec, data: pd.DataFrame) -> pd.DataFrame:
    """Rows with counts or weights but no answers borrow one, so that the former can be read."""
    columns = {name: role for name, (_, role) in spec.formulas.roles.items() if name in spec.frame}
    kept = [name for name, role in columns.items() if role != "value" and name in data]
    if not kept or all(name in data for name in columns):
        return data
    own = spec.response.answers
    row = own.row[own.answered.argmax()]
    return data.assign(**{x: spec.frame[x].iloc[row] for x in columns if x not in kept})


def row_values(frame: pd.DataFrame, values: Any, argument: str) -> pd.Series:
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
    if np.shape(values) != (len(frame),):
        raise ValueError(
            f"`{argument}` must name a column, or hold one value for each of the {len(frame):,} "
            f"rows, but it has the shape {np.shape(values)}."
        )
    return pd.Series(np.asarray(values), frame.index, name=argument)


def _weights(frame: pd.DataFrame, weights: Any) -> np.ndarray:
    column = row_values(frame, weights, "weights")
    values = numbers(column)
    refuse_rows(column, (values < 0) | np.isinf(values), "is not a weight. Use 0 or more.")
    if not values.any():
        raise ValueError(f"Every weight in column {column.name!r} is 0. Check the column.")
    return values / values.max()
