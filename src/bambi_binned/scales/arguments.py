"""Check and normalise what is passed to `Bins`."""

import math
from collections.abc import Iterable, Mapping
from itertools import islice, pairwise
from numbers import Real
from typing import Any

import pandas as pd

from bambi_binned.scales.labels import Worded
from bambi_binned.scales.text import (
    MAX_LABEL_LENGTH,
    MAX_LABELS,
    as_text,
    nearest,
    quote,
    spelling_key,
)

_KINDS = {kind.value: kind for kind in (Worded.NON_ANSWER, Worded.NOT_APPLICABLE, Worded.TOTAL)}


def _limited(values: Any, what: str, limit: int) -> list[Any]:
    if isinstance(values, str | bytes | pd.DataFrame) or not isinstance(values, Iterable):
        raise ValueError(f"Expected a list of {what}, not {type(values).__name__} {quote(values)}.")
    items = list(islice(values, limit + 1))
    if len(items) > limit:
        raise ValueError(
            f"A scale takes at most {limit:,} {what}. Pass the question's options, each once, "
            "and not the column of answers."
        )
    return items


def labels_and_codes(given: Any) -> tuple[tuple[str, ...], dict[str, int]]:
    """The labels as text and, for a mapping, the position of each code."""
    if isinstance(getattr(given, "dtype", None), pd.CategoricalDtype):
        given = given.dtype
    if isinstance(given, pd.CategoricalDtype):
        given = given.categories
    if not isinstance(given, Mapping):
        listed = [_label(each) for each in _limited(given, "labels", MAX_LABELS)]
        if len(set(listed)) < len(listed):
            raise ValueError(
                f"The label {quote(max(listed, key=listed.count))} is given more than once. List "
                "each of the question's options once, whether or not anyone chose it."
            )
        return tuple(_by_spelling(listed).values()), {}
    pairs = [(code, _label(each)) for code, each in _limited(given.items(), "labels", MAX_LABELS)]
    if any(isinstance(code, str) and isinstance(each, Real) for code, each in given.items()):
        raise ValueError(
            "A mapping must run from code to label, as in {1: 'Under 5', 2: '5 or more'}."
        )
    # Several codes may share a label, as kinds of "Missing" do.
    labels = _by_spelling([label for _, label in pairs])
    position = {key: place for place, key in enumerate(labels)}
    codes = {spelling_key(as_text(code)): position[spelling_key(label)] for code, label in pairs}
    return tuple(labels.values()), codes


def _label(value: object) -> str:
    if not (pd.api.types.is_scalar(value) or isinstance(value, pd.Interval)):
        raise ValueError(
            f"A label must be text or a pd.Interval, not {quote(value)}. For numeric bounds, "
            "use Bins.from_edges."
        )
    if pd.isna(value):
        raise ValueError(
            f"The labels include a missing value ({value}). Leave it out, or write 'nan' to treat "
            "missing answers as non-answers. If it was an option such as 'None' or 'N/A', "
            "read_csv turned it into NaN: read the file with keep_default_na=False."
        )
    label = as_text(value)
    if len(label) > MAX_LABEL_LENGTH:
        raise ValueError(
            f"The label {quote(label)} has {len(label):,} characters; "
            f"at most {MAX_LABEL_LENGTH} are read."
        )
    return label


def _by_spelling(labels: list[str]) -> dict[str, str]:
    """Of labels that differ only in case, spaces, quotes or dashes, the first."""
    if not labels:
        raise ValueError("A scale needs labels, and none were given.")
    seen: dict[str, str] = {}
    for label in labels:
        seen.setdefault(spelling_key(label), label)
    return seen


def checked_overrides(
    overrides: Any, labels: tuple[str, ...], codes: Mapping[str, int]
) -> dict[str, tuple[float, float] | Worded]:
    if overrides is None:
        return {}
    if not isinstance(overrides, Mapping):
        raise ValueError("overrides= must be a dict such as {'Lots': (50, 100), 'Other': None}.")
    by_key = {code: labels[position] for code, position in codes.items()}
    by_key |= {spelling_key(label): label for label in labels}
    checked: dict[str, tuple[float, float] | Worded] = {}
    for name, pair in overrides.items():
        label = by_key.get(spelling_key(as_text(name)))
        if label is None:
            raise ValueError(
                f"overrides= names {quote(name)}, which is not a label. "
                f"The nearest is {quote(nearest(as_text(name), labels))}."
            )
        if label in checked:
            raise ValueError(f"overrides= names {quote(label)} twice.")
        kind = "non-answer" if pair is None else str(pair).lower().replace("_", " ")
        checked[label] = _KINDS.get(kind) or _bounds(label, pair)
    return checked


def _bounds(label: str, pair: Any) -> tuple[float, float]:
    try:
        low, high = [] if isinstance(pair, str) else list(pair)
        lower = -math.inf if low is None else float(low)
        upper = math.inf if high is None else float(high)
    except (TypeError, ValueError, OverflowError):
        lower = upper = math.nan
    if not (lower < upper or lower == upper == 0) or (lower, upper) == (-math.inf, math.inf):
        raise ValueError(
            f"overrides= gives {quote(pair)} for {quote(label)}. Give (lower, upper) with lower "
            "below upper and one of them finite, (0, 0) for zero, None for a non-answer, "
            "'not applicable' for people outside the population, or 'total' for a table's margin."
        )
    return lower, upper


def checked_edges(edges: Any) -> list[float]:
    given = _limited(edges, "edges", MAX_LABELS + 1)
    try:
        numbers = [float(edge) for edge in given]
    except (TypeError, ValueError, OverflowError):
        raise ValueError(
            f"Edges must be numbers, not {quote(given)}. Use float('inf') for an open end, "
            "and Bins(labels) for labels."
        ) from None
    if len(numbers) < 2 or not any(map(math.isfinite, numbers)):
        raise ValueError(f"A scale needs at least two edges, one of them finite, not {numbers}.")
    for lower, upper in pairwise(numbers):
        if not lower < upper:
            raise ValueError(f"Edges must increase, but {lower:g} is followed by {upper:g}.")
    return numbers
