"""A regression table in the user's units."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.likelihood.law import FROM_LINK
from bambi_binned.regression.variance import group_sd, variance_explained, variance_shares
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
    for term in sorted(fitted.design.terms, key=lambda term: (term.column, term.kind == "group")):
        if term.kind == "scalar":
            rows.append(Row(term.parameter, term.name, "value", fitted.draws[term.name].ravel()))
        elif term.kind in ("intercept", "common"):
            rows.extend(_common_rows(fitted, term, ratios))
        elif term.kind == "group":
            sds[term.name] = group_sd(term, fitted, posterior)
            for name, draws in zip(_names(term, term.scale_dims), sds[term.name].T, strict=True):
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


def _common_rows(fitted: Fitted, term: Term, ratios: bool) -> Iterator[Row]:
    law = fitted.spec.law
    link = law.links[term.parameter]
    is_position = term.parameter == "mu" and link == "identity"
    scale = law.latent.axis.kind if is_position else link
    carrier = level_carrier(fitted.spec.design, term.parameter)
    is_baseline = carrier is not None and carrier.name == term.name
    for name, draws in zip(_names(term, term.dims), fitted.draws[term.name][:, 0].T, strict=True):
        if not ratios:
            yield Row(term.parameter, name, "coefficient", draws, null=0.0)
        elif is_baseline:
            values = law.latent.axis.backward(draws) if is_position else FROM_LINK[link](draws)
            yield Row(term.parameter, name, "baseline", values)
        elif scale in _RATIOS:
            yield Row(term.parameter, name, _RATIOS[scale], np.exp(draws), null=1.0)
        else:
            yield Row(term.parameter, name, "difference", draws, null=0.0)


def _names(term: Term, dims: Dims) -> list[str]:
    """The name of each column, as ArviZ prints it: "age", or "region[south]"."""
    if not dims:
        return [term.name]
    return [f"{term.name}[{', '.join(map(str, labels))}]" for labels in product(*dims.values())]
