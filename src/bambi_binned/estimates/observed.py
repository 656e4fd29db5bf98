"""The answers by themselves, as tables to draw behind the posterior curves."""

from dataclasses import dataclass
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd

from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.estimates.respondents import counted_answers
from bambi_binned.host.family import family_of
from bambi_binned.likelihood.distinct import distinct_rows

MOST_EDGES = 40


def observed_cdf(
    model: bmb.Model, by: By = None, *, data: pd.DataFrame | None = None, weights: Any = None
) -> pd.DataFrame:
    """The weighted share of those who answered that lies up to each edge.

    Returns:
        The `by` columns, the edge as `value`, and the `least` and `most` that the share can be.
        They are equal unless some answer straddles the edge.
    """
    seen = _Seen.of(model, by, data, weights, ("value", "least", "most"))
    values = seen.edges[np.isfinite(seen.edges) & (seen.edges < seen.edges[-1])]
    if values[0] == seen.edges[0] and not (seen.upper <= values[0]).any():
        values = values[1:]
    columns = {
        "least": [seen.shares(seen.upper <= x) for x in values],
        "most": [seen.shares((seen.lower < x) | (seen.upper <= x)) for x in values],
    }
    if family_of(model).law.latent.is_count:
        columns["most"] = [seen.shares(seen.lower <= x) for x in values]
    return seen.table({"value": values}, columns)


def observed_histogram(
    model: bmb.Model, by: By = None, *, data: pd.DataFrame | None = None, weights: Any = None
) -> pd.DataFrame:
    """The weighted share of those who answered between each two neighbouring edges.

    An answer that spans several bars is shared among them by their width, and an open one goes to
    the bar at its end of the scale if it covers no closed one. Mass at zero is in no bar.

    Returns:
        The `by` columns, `left`, `right`, `share`, and the heights `density` and `axis_density` as
        `curves` has them. An end bar can be infinitely wide, and its height is then NaN.
    """
    names = ("left", "right", "share", "density", "axis_density")
    seen, law = _Seen.of(model, by, data, weights, names), family_of(model).law
    edges, lower, upper = seen.edges, seen.lower, seen.upper
    if law.latent.is_count:
        edges = np.unique([0, *edges[1:] + 1]) - 0.5
        lower, upper = lower - 0.5, upper + 0.5
    # Open answers reach as far as the outermost finite edges, and no less than one bar.
    finite = edges[np.isfinite(edges)]
    span = np.ptp(finite) or 1.0
    inner = np.clip(edges, finite[0] - span, finite[-1] + span)
    low, high = (np.clip(end, inner[0], inner[-1]) for end in (lower, upper))
    is_point, shares = low == high, []
    bar = np.searchsorted(inner[1:-1], low, side="left")
    for i in range(len(edges) - 1):
        overlap = np.maximum(np.minimum(high, inner[i + 1]) - np.maximum(low, inner[i]), 0)
        part = np.where(is_point, bar == i, overlap / np.where(is_point, 1, high - low))
        shares.append(seen.shares(part * ~law.is_zero(lower, upper)))
    axis = law.latent.axis
    widths = np.diff(edges), np.diff(edges if axis.is_linear else axis.forward(edges))
    heights = (np.array(shares) / np.where(np.isinf(w), np.nan, w)[:, None] for w in widths)
    columns = dict(zip(names[2:], (shares, *heights), strict=True))
    return seen.table({"left": edges[:-1], "right": edges[1:]}, columns)


@dataclass(frozen=True)
class _Seen:
    """The distinct answers of each group, and at most `MOST_EDGES` of their bounds."""

    labels: pd.DataFrame
    group: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    share: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, model: bmb.Model, by: By, data: Any, weights: Any, reserved: Any) -> "_Seen":
        family = family_of(model)
        frame, options = family.frame if data is None else data, family.response.options
        group, labels = group_rows(frame, by, reserved)
        answers = counted_answers(model, frame, data, "sample", weights)
        answers = answers.take(answers.answered)
        if not len(answers):
            raise ValueError("`data` holds no answer: every row is a non-answer or has no weight.")
        keys = (
            group[answers.row],
            np.maximum(answers.lower, family.law.latent.axis.bottom),
            answers.upper,
        )
        number, first = distinct_rows(keys, len(answers))
        mass, (group, lower, upper) = np.bincount(number, answers.mass), (x[first] for x in keys)
        bounds = (
            (options.lower[options.order], options.upper[options.order])
            if options
            else (lower, upper)
        )
        edges = np.unique([0, *upper] if family.law.latent.is_count else bounds)
        if len(edges) > MOST_EDGES and not options:
            inner = np.quantile(edges, np.linspace(0, 1, MOST_EDGES // 2), method="nearest")
            edges = np.unique([*inner, *edges[np.isfinite(edges)][[0, -1]]])
        return cls(labels, group, lower, upper, mass / np.bincount(group, mass)[group], edges)

    def shares(self, counted: np.ndarray) -> np.ndarray:
        """For each group; NaN where nobody answered."""
        size = len(self.labels)
        total = np.bincount(self.group, self.share * counted, size)
        return np.where(np.bincount(self.group, minlength=size), total, np.nan)

    def table(self, places: dict[str, np.ndarray], columns: dict[str, Any]) -> pd.DataFrame:
        """From values of each place, and columns of [place, group]."""
        count = len(next(iter(places.values())))
        table = self.labels.loc[self.labels.index.repeat(count)].reset_index(drop=True)
        table = table.assign(**{name: np.tile(x, len(self.labels)) for name, x in places.items()})
        return table.assign(**{name: np.transpose(x).ravel() for name, x in columns.items()})
