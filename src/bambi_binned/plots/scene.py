"""What a plot of the hidden distribution shows: which groups, and over which range of values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.curves import curves
from bambi_binned.estimates.estimand import COMPONENT, splits_components
from bambi_binned.estimates.groups import By, by_columns, group_rows
from bambi_binned.estimates.observed import MOST_EDGES
from bambi_binned.estimates.respondents import counted_answers, row_values
from bambi_binned.estimates.summary import summarize
from bambi_binned.plots.figure import check_panels, names_of
from bambi_binned.plots.ticks import Ruler
from bambi_binned.spec import Spec
from bambi_binned.spec.response import MissingResponse, Response

_POINTS = 120
_MOST_LINEAR_COUNT = 60


@dataclass(frozen=True)
class Scene:
    """Some groups of a fit. Tables come as a list, with one for each group.

    Attributes:
        options: The arguments of `summarize` that say whose distribution is meant.
        note: Which groups were chosen, unless all were.
    """

    spec: Spec
    idata: xr.DataTree
    by: list[Any]
    options: dict[str, Any]
    names: list[str]
    note: str
    ruler: Ruler
    low: float
    high: float

    @classmethod
    def of(
        cls, spec: Spec, idata: xr.DataTree, by: By, max_groups: int, /, **options: Any
    ) -> "Scene":
        check_panels(max_groups)
        splits, response = splits_components(spec, by), spec.response
        columns = [name for name in by_columns(by) if not (splits and name == COMPONENT)]
        # Every table must see the same effects for new groups.
        options["random_seed"] = int(np.random.default_rng(options["random_seed"]).integers(2**63))
        options, note = _largest_groups(spec, columns, max_groups, options)
        rough: Any = options | {"draws": 40}
        ends = summarize(spec, idata, columns, (), quantiles=[0.005, 0.1, 0.9, 0.995], **rough)
        ruler, low, high = _view(response, ends["estimate"].to_numpy().reshape(-1, 4))
        names = names_of(ends[columns].iloc[::4])
        return cls(spec, idata, columns, options, names, note, ruler, low, high)

    @property
    def response(self) -> Response:
        return self.spec.response

    def values(self) -> np.ndarray:
        """Where the curves are worked out: evenly, and at both sides of any jump."""
        law, ruler = self.response.law, self.ruler
        ends = np.linspace(ruler.forward(self.low), ruler.forward(self.high), _POINTS * 2 + 1)
        if law.latent.is_count:
            return np.unique(np.round(ruler.backward(ends[::2]).clip(0)))
        jumps = [*(law.support or ()), *[0.0] * law.has_zero]
        if self.options["of"] == "sample" and len(self.response.edges) <= _POINTS:
            jumps += [*self.response.edges]
        sides = np.add.outer(ruler.forward(np.array(jumps)), np.array([-1e-6, 1e-6]) * np.ptp(ends))
        sides = sides[(ends[0] < sides) & (sides < ends[-1])]
        return ruler.backward(np.unique([*ends[1::2], *sides]))

    def curves(self, kind: Any, ci_prob: float, components: bool = False) -> list[pd.DataFrame]:
        by = [*self.by, *[COMPONENT] * components]
        options = self.options | ({"draws": 100} if components else {})
        return self._split(
            curves(self.spec, self.idata, self.values(), by, kind=kind, ci_prob=ci_prob, **options)
        )

    def observed(self, table_of: Callable[..., pd.DataFrame]) -> list[pd.DataFrame]:
        """Empty for new rows that have no answers."""
        rows = {name: self.options[name] for name in ("data", "weights")}
        try:
            table = table_of(self.spec, self.by, **rows)
        except MissingResponse:
            return []
        return [table[table.index == code] for code in range(len(self.names))]

    def _split(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        return [table.iloc[rows] for rows in np.split(np.arange(len(table)), len(self.names))]


def _largest_groups(
    spec: Spec, by: list[Any], most: int, options: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """The options for the rows of these groups only, so that no others are worked out."""
    data = options["data"]
    frame = spec.frame if data is None else data
    if not isinstance(frame, pd.DataFrame) or frame.empty:
        return options, ""  # `summarize` explains what is wrong.
    codes, labels = group_rows(frame, by)
    if len(labels) <= most:
        return options, ""
    people = counted_answers(spec, frame, data, "population", options["weights"])
    largest = np.argsort(-np.bincount(codes, people.mass), kind="stable")[:most]
    kept = np.isin(codes, largest)
    own = {
        name: row_values(frame, options[name], name)[kept]
        for name in ("weights", "known_mean")
        if pd.api.types.is_list_like(options[name])
    }
    note = f"Showing the {most} largest of {len(labels):,} groups."
    return options | own | {"data": frame[kept]}, note


def _view(response: Response, quantiles: np.ndarray) -> tuple[Ruler, float, float]:
    """The axis and its limits, from each group's 0.5%, 10%, 90% and 99.5% quantiles."""
    law = response.law
    if law.latent.is_count:
        top = max(np.nanmax(quantiles), 4.0)
        kind: Any = "log1p" if top > _MOST_LINEAR_COUNT else "linear"
        low = np.nanmin(quantiles)
        return Ruler(kind, whole=True), (low if low > top / 4 or low > 10 else 0) - 0.5, top + 0.5
    ruler = Ruler("log" if law.latent.axis.kind == "log" else "linear", response.unit)
    bottom, top = law.bounds()
    answers = response.options or response.answers
    # Bounds on each row are no scale, and their outliers need not be shown.
    is_scale = response.options or len(response.edges) <= MOST_EDGES
    edges = np.concatenate([answers.lower, answers.upper]) if is_scale else np.empty(0)
    core = ruler.forward(np.concatenate([edges, quantiles[:, 1:3].ravel()]))
    core = core[np.isfinite(core)] if np.isfinite(core).any() else np.zeros(1)
    first, last, span = core.min(), core.max(), np.ptp(core) or 1.0
    # The open bins need some width, but a heavy tail must not squeeze the rest.
    low = np.clip(ruler.forward(np.nanmin(quantiles)), first - 0.8 * span, first - 0.1 * span)
    high = np.clip(ruler.forward(np.nanmax(quantiles)), last + 0.1 * span, last + 0.8 * span)
    return ruler, max(ruler.backward(low), bottom), min(ruler.backward(high), top)
