"""Shares of the people in new bins, and shares of the total."""

from collections.abc import Mapping, Sequence

import bambi as bmb
import pandas as pd
import xarray as xr

from bambi_binned.checks.misfit import report_for_other_rows
from bambi_binned.estimates.arguments import CI_PROB
from bambi_binned.estimates.groups import By
from bambi_binned.estimates.respondents import RowValues
from bambi_binned.estimates.shares import lorenz_table, new_bins, share_table
from bambi_binned.estimates.target import KnownMean, Of, Seed, Target
from bambi_binned.host.reading import read_spec
from bambi_binned.scales import Bins


def ungroup(
    model: bmb.Model,
    idata: xr.DataTree,
    edges: Sequence[float] | Sequence[str] | Bins,
    by: By = None,
    *,
    of: Of = "population",
    known_mean: KnownMean | None = None,
    bin_means: RowValues | Mapping[str, float] | None = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    divide_by: RowValues | None = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Estimate the share of people in other bins, such as single years or another survey's.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    edges : sequence or Bins
        Rising numbers in the scale's units, of which the ends may be infinite. Or the labels of
        another scale, or its `Bins`. A bin holds its left edge, and not its right one.
    by : str or list of str, optional
        Columns that form the groups.
    of : {"population", "sample"}
        With "sample", the new bins within an old one add up to its observed share.
    known_mean, bin_means, data, weights, divide_by, ci_prob, draws, random_seed
        As in `summarize`.

    Returns
    -------
    pandas.DataFrame
        One row for each group and new bin: the `by` columns, `bin`, its edges `left` and `right`,
        the share as `estimate`, `lower` and `upper`, `extrapolated`, and the group's `respondents`.
        The estimates are posterior means, so that bins which cover every value add up to 1.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"age": ["Under 20", "20-49", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(age, count=n) ~ 1", rows, family=bb.Binned(rows["age"]))
    >>> table = bb.ungroup(model, bb.fit(model, progressbar=False), edges=range(20, 51))
    """
    spec = read_spec(model, idata)
    target = Target(
        by, of, known_mean, bin_means, data, weights, draws, random_seed, divide_by=divide_by
    )
    table = share_table(spec, idata, target, new_bins(edges, spec.response.unit), ci_prob)
    report_for_other_rows(spec, idata, data)
    return table


def lorenz(
    model: bmb.Model,
    idata: xr.DataTree,
    by: By = None,
    *,
    of: Of = "population",
    known_mean: KnownMean | None = None,
    bin_means: RowValues | Mapping[str, float] | None = None,
    data: pd.DataFrame | None = None,
    weights: RowValues | None = None,
    divide_by: RowValues | None = None,
    ci_prob: float = CI_PROB,
    draws: int | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:
    """Estimate the Lorenz curve: the share of the total that the lowest part of the people hold.

    Parameters
    ----------
    model : bambi.Model
        A model with one of this package's families.
    idata : xarray.DataTree
        Its fit.
    by : str or list of str, optional
        Columns whose groups each get a curve.
    of, known_mean, bin_means, data, weights, divide_by, ci_prob, draws, random_seed
        As in `summarize`.

    Returns
    -------
    pandas.DataFrame
        The `by` columns, a share of the people from the `bottom` up, their share of the total as
        `estimate`, `lower` and `upper`, `extrapolated`, and the group's `respondents`.

    Examples
    --------
    >>> import bambi as bmb, pandas as pd, bambi_binned as bb
    >>> rows = pd.DataFrame({"pay": ["Under 20", "20-50", "50 or more"], "n": [30, 50, 20]})
    >>> model = bmb.Model("binned(pay, count=n) ~ 1", rows, family=bb.Binned(rows["pay"]))
    >>> table = bb.lorenz(model, bb.fit(model, progressbar=False))
    """
    target = Target(
        by, of, known_mean, bin_means, data, weights, draws, random_seed, divide_by=divide_by
    )
    spec = read_spec(model, idata)
    table = lorenz_table(spec, idata, target, ci_prob)
    report_for_other_rows(spec, idata, data)
    return table
