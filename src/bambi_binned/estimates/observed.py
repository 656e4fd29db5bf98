"""The answers by themselves, as tables to draw behind the posterior curves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bambi_binned.estimates.cells import MergedAnswers
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.estimates.respondents import RowValues, counted_answers
from bambi_binned.likelihood.law import Law
from bambi_binned.spec import Spec
from bambi_binned.spec.response import Response

MOST_DRAWN_EDGES = 40


def observed_cdf(
    spec: Spec, by: By = None, *, data: pd.DataFrame | None = None, weights: RowValues | None = None
) -> pd.DataFrame:
    """The weighted share of those who answered that lies up to each edge.

    Returns:
        The edge as `value`, and the `least` and `most` that the share can be, indexed by the
        number of the group. They are equal unless some answer straddles the edge.
    """
    return _by_group(_GroupAnswers.cumulative, spec, by, data, weights)


def observed_histogram(
    spec: Spec, by: By = None, *, data: pd.DataFrame | None = None, weights: RowValues | None = None
) -> pd.DataFrame:
    """The weighted share of those who answered between each two neighbouring edges.

    An answer that spans several bars is shared among them by their width, and an open one goes to
    the bar at its end of the scale if it covers no closed one. Mass at zero is in no bar.

    Returns:
        `left`, `right` and `share`, indexed by the number of the group.
    """
    return _by_group(_GroupAnswers.histogram, spec, by, data, weights)


@dataclass(frozen=True)
class _GroupAnswers:
    """The distinct answers of one group, and the edges of its own scale."""

    law: Law
    lower: np.ndarray
    upper: np.ndarray
    share: np.ndarray
    edges: np.ndarray

    def cumulative(self) -> dict[str, ArrayLike]:
        lower = self.lower
        upper = self.upper
        values = self.edges[:-1]
        values = values[np.isfinite(values)]
        if not (upper <= self.edges[0]).any():
            values = values[values > self.edges[0]]
        starts_by = np.less_equal if self.law.latent.is_count else np.less
        return {
            "value": values,
            "least": [self.share @ (upper <= x) for x in values],
            "most": [self.share @ (starts_by(lower, x) | (upper <= x)) for x in values],
        }

    def histogram(self) -> dict[str, ArrayLike]:
        edges = self.edges
        lower = self.lower
        upper = self.upper
        if self.law.latent.is_count:
            edges = np.append(-0.5, edges + 0.5)
            lower = lower - 0.5
            upper = upper + 0.5
        # Open answers reach as far as the outermost finite edges, and no less than one bar.
        finite = edges[np.isfinite(edges)]
        span = np.ptp(finite) or 1.0
        inner = np.clip(edges, finite[0] - span, finite[-1] + span)
        low, high = (np.clip(end, inner[0], inner[-1]) for end in (lower, upper))
        is_point = low == high
        shares = []
        bar = np.searchsorted(inner[1:-1], low, side="left")
        for i in range(len(edges) - 1):
            overlap = np.maximum(np.minimum(high, inner[i + 1]) - np.maximum(low, inner[i]), 0)
            part = np.where(is_point, bar == i, overlap / np.where(is_point, 1, high - low))
            shares.append(self.share @ (part * ~self.law.is_zero(lower, upper)))
        return {"left": edges[:-1], "right": edges[1:], "share": shares}


def _by_group(
    columns: Callable[[_GroupAnswers], dict[str, ArrayLike]],
    spec: Spec,
    by: By,
    data: pd.DataFrame | None,
    weights: RowValues | None,
) -> pd.DataFrame:
    """A group in which nobody answered has no rows."""
    frame = spec.frame if data is None else data
    answers = counted_answers(spec, data, weights, needs_answers=True)
    answers = answers.take(answers.answered)
    if not len(answers):
        raise ValueError("`data` holds no answer: every row is a non-answer or has no weight.")
    bottom = spec.law.latent.axis.bottom
    lower = np.maximum(answers.lower, bottom)
    cells = MergedAnswers.of(answers, group_rows(frame, by)[0][answers.row], [lower, answers.upper])
    lower = lower[cells.first]
    upper = answers.upper[cells.first]
    tables = []
    for code in np.unique(cells.group):
        own = cells.group == code
        edges = _edges(spec.response, lower[own], upper[own])
        seen = _GroupAnswers(
            spec.law, lower[own], upper[own], cells.mass[own] / cells.mass[own].sum(), edges
        )
        table = pd.DataFrame(columns(seen), dtype=float)
        tables.append(table.set_axis(np.full(len(table), code)))
    return pd.concat(tables)


def _edges(response: Response, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """The scale's, or without one at most `MOST_DRAWN_EDGES` of these bounds."""
    if options := response.options:
        return np.unique([options.lower[options.order], options.upper[options.order]])
    edges = np.unique(upper if response.law.latent.is_count else [lower, upper])
    if len(edges) <= MOST_DRAWN_EDGES:
        return edges
    inner = np.quantile(edges, np.linspace(0, 1, MOST_DRAWN_EDGES // 2), method="nearest")
    return np.unique([*inner, *edges[np.isfinite(edges)][[0, -1]]])
