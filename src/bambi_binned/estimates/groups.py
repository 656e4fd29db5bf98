"""Grouping rows by the columns that `by` names."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from bambi_binned.estimates.arguments import listed
from bambi_binned.likelihood.distinct import distinct_rows

type By = Hashable | Sequence[Hashable]


@dataclass(frozen=True, eq=False)
class Grouping:
    """The groups that some columns make of the rows of `frame`, numbered as they appear."""

    frame: pd.DataFrame
    labels: pd.DataFrame
    level: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, columns: Collection[Hashable]) -> "Grouping":
        level, first = distinct_rows([pd.factorize(frame[x])[0] for x in columns], len(frame))
        return cls(frame, frame[[*columns]].iloc[first], level)

    @property
    def size(self) -> int:
        return len(self.labels)

    @property
    def checksum(self) -> int:
        return crc32(self.level.tobytes())

    def follows_from(self, other: "Grouping") -> bool:
        return len(distinct_rows([self.level, other.level], len(self.level))[1]) == other.size

    def is_same_as(self, other: "Grouping") -> bool:
        return np.array_equal(self.level, other.level)


def by_columns(by: By) -> list[Any]:
    """`by` as a list of distinct names."""
    if isinstance(by, pd.Series | pd.DataFrame):
        raise ValueError("`by` takes column names. Add the values to the data, and give the name.")
    names = listed(by)
    for place, name in enumerate(names):
        if name in names[:place]:
            raise ValueError(f"`by` names the column {name!r} twice. Name it once.")
    return names


def column_of(frame: pd.DataFrame, name: Any, argument: str) -> pd.Series:
    """The one column of this name, which the user gave as `argument`."""
    if not isinstance(name, Hashable) or name not in frame.columns:
        known = [str(column) for column in frame.columns]
        near = get_close_matches(str(name), known, n=1)
        shown = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
        fix = f"Did you mean {near[0]!r}?" if near else f"The columns are: {shown}."
        raise ValueError(f"`{argument}` names {name!r}, which is not a column of the data. {fix}")
    if isinstance(column := frame[name], pd.DataFrame):
        raise ValueError(f"The data have several columns called {name!r}. Rename all but one.")
    return column


def group_rows(
    frame: pd.DataFrame, by: By, reserved: Collection[str] = ()
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's group, and a table with one row of labels for each group that occurs.

    Groups are sorted, categories in their own order. Missing values are a group, which comes last.
    With no `by` there is one group and no column. `reserved` are the result's own column names.
    """
    names = by_columns(by)
    codes = np.zeros(len(frame), dtype=np.int64)
    for name in names:
        column = column_of(frame, name, "by")
        if name in reserved:
            raise ValueError(
                f"`by` names {name!r}, but the result has a column of its own with that name. "
                "Copy the column to another name, and use that."
            )
        own, size = _sorted_codes(column)
        codes = pd.factorize(codes * size + own, sort=True)[0]
    example = np.empty(codes.max() + 1, dtype=np.int64)
    example[codes] = np.arange(len(frame))
    return codes, frame[names].iloc[example].reset_index(drop=True)


def group_names(labels: pd.DataFrame) -> list[str]:
    """Short text for each group, such as "north, 2020"."""
    if labels.columns.empty:
        return ["all"] * len(labels)
    return [", ".join(map(str, row)) for row in labels.itertuples(index=False, name=None)]


def _sorted_codes(column: pd.Series) -> tuple[np.ndarray, int]:
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        raise ValueError(f"Column {column.name!r} cannot define groups: {error}.") from None
    try:
        order = values.argsort()
    except (TypeError, NotImplementedError):
        order = values.map(str).argsort()
    return np.append(np.argsort(order), len(values))[codes], len(values) + 1


def matching_rows(frame: pd.DataFrame, labels: pd.DataFrame) -> np.ndarray:
    """For each row, the first row of `labels` that has its values in those columns, or -1."""
    if not set(labels) <= set(frame):
        return np.full(len(frame), -1)
    keys = []
    for name in labels:
        codes, values = zip(
            *(pd.factorize(x[name], use_na_sentinel=False) for x in (labels, frame)), strict=True
        )
        # The number 7, 7.0 and the text "7" are the same team.
        texts = [str(value).removesuffix(".0") for own in values for value in own]
        keys.append(
            pd.factorize(np.array(texts))[0][np.append(codes[0], len(values[0]) + codes[1])]
        )
    number, first = distinct_rows(keys, len(labels) + len(frame))
    found = first[number[len(labels) :]]
    return np.where(found < len(labels), found, -1)
