"""Tables with one column of counts for each label."""

from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.scales.answers import Matcher
from bambi_binned.scales.damage import DATE_FIX, as_spreadsheet_date
from bambi_binned.scales.text import nearest, quote, quote_all


def label_columns(table: pd.DataFrame, matcher: Matcher) -> dict[int, Any]:
    """The column of each label that has one, by position in the scale and in its order."""
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"Expected a DataFrame, not {type(table).__name__}.")
    found: dict[int, Any] = {}
    others = []
    for name in table.columns:
        position = matcher.position(name)
        if position is None:
            others.append(str(name))
        elif position in found:
            raise ValueError(
                f"The columns {quote(found[position])} and {quote(name)} both match the label "
                f"{quote(matcher.labels[position])}. Drop one, or add them up."
            )
        else:
            found[position] = name
    missing = [
        label
        for position, label in enumerate(matcher.labels)
        if position not in found and matcher.reading.bounds[position] is not None
    ]
    if missing:
        raise ValueError(_explain_missing_columns(missing, others))
    if beyond := [name for name in others if matcher.lies_outside(name)]:
        raise ValueError(
            f"The column {quote(beyond[0])} reads as an answer that the scale does not have, so "
            "its counts would be lost. Add it to the labels, or else drop or rename the column."
        )
    return dict(sorted(found.items()))


def _explain_missing_columns(missing: list[str], others: list[str]) -> str:
    problem = f"The table has no column for {quote_all(missing)}."
    for name in others:
        if date := as_spreadsheet_date(name):
            return f"{problem} The column {quote(name)} {date}. {DATE_FIX}."
    if others:
        problem += f" The nearest unused column is {quote(nearest(missing[0], others))}."
    return f"{problem} Rename the column, or add one of zeros if nobody gave that answer."


def counts_term(table: pd.DataFrame, matcher: Matcher) -> str:
    names = list(label_columns(table, matcher).values())
    for name in names:
        if not isinstance(name, str):
            raise ValueError(
                f"A formula can name only text columns, and {quote(name)} is not one. "
                "Use table.rename(columns=str) first."
            )
        if "`" in name:
            raise ValueError(
                f"A formula cannot name the column {quote(name)}: remove its backtick."
            )
    return f"counts({', '.join(f'`{name}`' for name in names)})"


def melt(table: pd.DataFrame, matcher: Matcher, order: list[int]) -> pd.DataFrame:
    """One row for each row of `table` and each label. `order` sorts the categories."""
    columns = label_columns(table, matcher)
    others = table.drop(columns=list(columns.values()))
    if any(name is not None for name in table.index.names):  # the groups of a crosstab
        others = others.reset_index(drop=bool(set(table.index.names) & set(others.columns)))
    for name in ("bin", "count"):
        if name in others.columns:
            raise ValueError(f"The table already has a column {name!r}. Rename it first.")
    long = others.iloc[np.repeat(np.arange(len(table)), len(columns))].reset_index(drop=True)
    long["bin"] = pd.Categorical(
        [matcher.labels[position] for position in columns] * len(table),
        categories=[matcher.labels[position] for position in order],
        ordered=True,
    )
    long["count"] = table[list(columns.values())].to_numpy().ravel()
    return long.rename_axis(columns=None)
