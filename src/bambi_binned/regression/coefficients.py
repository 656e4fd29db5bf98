"""A regression table in the user's units."""

from collections.abc import Iterator
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.likelihood.law import FROM_LINK
from bambi_binned.regression.variance import (
    average_axis_slope,
    group_sd,
    variance_explained,
    variance_shares,
)
from bambi_binned.spec.design import Dims, Term, level_carrier

_RATIOS = {"log": "ratio", "logit": "odds ratio"}


class Row(NamedTuple):
    """One line of the table. `null` is the value that means no effect, where there is one."""

    parameter: str
    term: str
    statistic: str
    draws: np.ndarray
    null: float = np.nan


def coefficient_table(
    fitted: Fitted, posterior: xr.Dataset, people: np.ndarray, ratios: bool, ci_prob: float
) -> pd.DataFrame:
    """The table of `bb.coefficients`. `people` is how many each pattern of predictors has."""
    rows: list[Row] = []
    sds = {}
    slope = average_axis_slope(fitted, people)[:, None]
    for term in sorted(fitted.design.terms, key=lambda term: (term.column, term.kind == "group")):
        factor = slope if ratios and term.parameter == "mu" else np.ones((1, 1))
        if term.kind == "scalar":
            rows.append(Row(term.parameter, term.name, "value", fitted.draws[term.name].ravel()))
        elif term.kind in ("intercept", "common"):
            rows.extend(_common_rows(fitted, term, ratios, factor[:, 0]))
        elif term.kind == "group":
            sds[term.name] = group_sd(term, fitted, posterior)
            columns = (factor * sds[term.name]).T
            for name, draws in zip(_names(term, term.scale_dims), columns, strict=True):
                rows.append(Row(term.parameter, name, "sd", draws))
    if fitted.design.patterns > 1 or sds:
        for source, draws in variance_shares(fitted, people, sds).items():
            rows.append(Row("", source, "share of variance", draws))
        if not fitted.spec.law.latent.is_count:
            rows.append(Row("", "all", "variance explained", variance_explained(fitted, people)))

    labels = [(row.parameter, row.term, row.statistic) for row in rows]
    table = pd.DataFrame(labels, columns=["parameter", "term", "statistic"])
    table[list(COLUMNS)] = [median_and_interval(row.draws, ci_prob) for row in rows]
    table["prob_greater"] = [
        np.nan if np.isnan(row.null) else np.mean(row.draws > row.null) for row in rows
    ]
    table.attrs = {"draws": fitted.size, "ci_prob": ci_prob}
    return table


def _common_rows(fitted: Fitted, term: Term, ratios: bool, factor: np.ndarray) -> Iterator[Row]:
    """`factor` takes an effect from a learned axis to the family's own."""
    law = fitted.spec.law
    link = law.links[term.parameter]
    is_position = term.parameter == "mu" and link == "identity"
    scale = law.latent.axis.kind if is_position else link
    carrier = level_carrier(fitted.spec.design, term.parameter)
    is_baseline = carrier is not None and carrier.name == term.name
    # A level that only a table's totals have is no group.
    counted = np.delete(fitted.spec.design.pattern, fitted.spec.response.outside_rows)
    is_used = term.x[np.unique(counted)].any(axis=0)
    columns = zip(_names(term, term.dims), fitted.draws[term.name][:, 0].T, strict=True)
    for name, draws in compress(columns, is_used | ~term.x.any(axis=0)):
        if not ratios:
            yield Row(term.parameter, name, "coefficient", draws, null=0.0)
        elif is_baseline:
            values = _in_units(fitted, draws) if is_position else FROM_LINK[link](draws)
            yield Row(term.parameter, name, "baseline", values)
        elif scale in _RATIOS:
            yield Row(term.parameter, name, _RATIOS[scale], np.exp(factor * draws), null=1.0)
        else:
            yield Row(term.parameter, name, "difference", factor * draws, null=0.0)


def _in_units(fitted: Fitted, mu: np.ndarray) -> np.ndarray:
    if fitted.interpolated_axis is not None:
        mu = fitted.interpolated_axis.backward(mu[:, None])[:, 0]
    return fitted.spec.law.latent.axis.backward(mu)


def _names(term: Term, dims: Dims) -> list[str]:
    """The name of each column, as ArviZ prints it: "age", or "region[south]"."""
    if not dims:
        return [term.name]
    return [f"{term.name}[{', '.join(map(str, labels))}]" for labels in product(*dims.values())]
