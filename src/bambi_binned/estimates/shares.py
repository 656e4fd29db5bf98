"""Many shares of one distribution: of the people in new bins, and of the total."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.arguments import interval_ends, listed
from bambi_binned.estimates.histogram import Measured
from bambi_binned.estimates.references import estimand_of
from bambi_binned.estimates.statistics import Statistic, bottom_share, share_between
from bambi_binned.estimates.summary import RESERVED, summary_table
from bambi_binned.estimates.target import Target
from bambi_binned.scales import Bins
from bambi_binned.scales.units import conversion
from bambi_binned.spec import Spec

MOST_BINS = 1000

_LORENZ_POINTS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.99)


def new_bins(edges: Sequence[float] | Sequence[str] | Bins, unit: str | None) -> pd.DataFrame:
    """The label `bin` and the edges `left` and `right` in `unit`, from the lowest bin up."""
    if not isinstance(edges, Bins):
        given = listed(edges)
        if not 2 <= len(given) <= MOST_BINS + 1:
            raise ValueError(
                f"`edges` takes from 2 to {MOST_BINS + 1:,} rising numbers, such as range(0, 101), "
                f"or the labels of a scale, but it holds {len(given):,}."
            )
        are_numbers = all(isinstance(edge, Real) for edge in given)
        edges = Bins.from_edges(given) if are_numbers else Bins(given)
    factor = conversion(edges.unit, unit) if edges.unit and unit else 1
    if factor is None:
        raise ValueError(
            f"The new bins are in {edges.unit}, and the model's in {unit}. Give their edges as "
            f"numbers in {unit}."
        )
    labels = [edges.labels[place] for place in edges.order]
    return pd.DataFrame(
        {
            "bin": pd.Categorical(labels, labels, ordered=True),
            "left": edges.lower[edges.order] * float(factor),
            "right": edges.upper[edges.order] * float(factor),
        }
    )


def share_table(
    spec: Spec, idata: xr.DataTree, target: Target, bins: pd.DataFrame, ci_prob: float
) -> pd.DataFrame:
    """The table of `bb.ungroup`."""
    interval_ends(ci_prob)
    # A bin of one value, such as "None", holds it, and the next bin starts just above.
    is_point = bins["left"] == bins["right"]
    right = bins["right"].mask(is_point, np.nextafter(bins["right"], np.inf))
    left = np.fmax(bins["left"], right.where(is_point).shift())
    statistics = list(map(share_between, left, right))
    target = replace(target, nodes=(*bins["left"], *bins["right"]))
    estimand = estimand_of(spec, idata, target, statistics, [*bins, *RESERVED[1:]])
    return summary_table(estimand, bins, ci_prob, means=True)


def lorenz_table(spec: Spec, idata: xr.DataTree, target: Target, ci_prob: float) -> pd.DataFrame:
    """The table of `bb.lorenz`."""
    interval_ends(ci_prob)
    nobody = Statistic("bottom 0%", lambda _: Measured(np.zeros(1)))
    everyone = Statistic("bottom 100%", lambda _: Measured(np.ones(1)))
    statistics = [nobody, *map(bottom_share, _LORENZ_POINTS), everyone]
    estimand = estimand_of(spec, idata, target, statistics, ["bottom", *RESERVED[1:]])
    return summary_table(estimand, pd.DataFrame({"bottom": [0, *_LORENZ_POINTS, 1]}), ci_prob)
