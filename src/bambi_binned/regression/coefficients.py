"""A regression table in the user's units."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.intervals import COLUMNS, median_and_interval
from bambi_binned.likelihood.law import FROM_LINK
from bambi_binned.regression.projection import Projection
from bambi_binned.regression.variance import Variances
from bambi_binned.spec.design import Dims, Term, level_carrier
from bambi_binned.spec.priors import Prior

_RATIOS = {"log": "ratio", "logit": "odds ratio"}
_DRAWS_OF_ROWS = 400
"""For what has to be worked out for every row."""


class Row(NamedTuple):
    """One line of the table. `null` is the value that means no effect, where there is one."""

    parameter: str
    term: str
    statistic: str
    draws: np.ndarray
    null: float = np.nan
    quantity: str = ""


def coefficient_table(
    fitted: Fit, people: np.ndarray, ratios: bool, ci_prob: float
) -> pd.DataFrame:
    """The table of `bb.coefficients`. `people` is how many each pattern of predictors has."""
    share = people / people.sum()
    some = fitted.thinned(_DRAWS_OF_ROWS * (1 if len(share) > 20 else 3))
    learned = Projection.of(some, share) if fitted.spec.law.knots else None
    projection = learned if ratios else None
    fitted = some if projection else fitted

    rows: list[Row] = []
    groupings: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(some.size))
    written = [term for term in fitted.design.terms if not term.is_added]
    for term in sorted(written, key=lambda term: (term.column, term.kind == "group")):
        if term.kind == "scalar":
            rows.append(Row(term.parameter, term.name, "value", fitted.draws[term.name].ravel()))
        elif term.smooth:
            rows.extend(_smoother_rows(fitted, term))
        elif term.kind == "group":
            sds = _group_sds(fitted, term, projection)
            for name, draws in zip(_names(term.name, term.scale_dims), sds.T, strict=True):
                rows.append(Row(term.parameter, name, "sd", draws))
            if term.parameter == "mu":
                # That of a new group's effect, averaged over the people (Johnson, 2014).
                variance = _group_sds(some, term, learned) ** 2 @ (share @ term.x**2)
                groupings[term.source.rpartition("|")[2]] += variance
        else:
            rows.extend(_common_rows(fitted, term, ratios, projection))
    if projection:
        rows.extend(_zero_rows(written, projection))
    if len(share) > 1 or groupings:
        variances = learned.variances if learned else Variances.of(some, share)
        for source, draws in variances.shares(groupings).items():
            rows.append(Row("", source, "share of variance", draws))
        if variances.residual is not None:
            explained = variances.explained / (variances.explained + variances.residual)
            rows.append(Row("", "all", "variance explained", explained))

    labels = [(row.parameter, row.term, row.statistic) for row in rows]
    table = pd.DataFrame(labels, columns=["parameter", "term", "statistic"])
    table[list(COLUMNS)] = [median_and_interval(row.draws, ci_prob) for row in rows]
    table["prob_greater"] = [
        np.nan if np.isnan(row.null) else np.mean(row.draws > row.null) for row in rows
    ]
    table["quantity"] = [row.quantity for row in rows]
    table.attrs = {"draws": fitted.size, "ci_prob": ci_prob}
    return table


def _common_rows(
    fitted: Fit, term: Term, ratios: bool, projection: Projection | None
) -> Iterator[Row]:
    law = fitted.spec.law
    axis = law.latent.axis
    link = law.links[term.parameter]
    is_position = term.parameter == "mu" and link == "identity"
    scale = axis.kind if is_position else link
    carrier = level_carrier(fitted.spec.design, term.parameter)
    is_baseline = carrier is not None and carrier.name == term.name
    effects = fitted.draws[term.name][:, 0]
    quantity = term.parameter
    if is_position and projection:
        effects = projection.effects[term.name]
        quantity = "median" if is_baseline else "mean" if axis.is_linear else "geometric mean"
        quantity += " of non-zero values" * law.has_zero
    elif is_position and ratios and not is_baseline and _shifts_all_quantiles(fitted):
        quantity = "every quantile"

    # A level that only a table's totals have is no group.
    counted = np.delete(fitted.spec.design.pattern, fitted.spec.response.outside_rows)
    own = next(own for own in fitted.spec.design.terms if own.name == term.name)
    is_used = own.x[np.unique(counted)].any(axis=0) | ~own.x.any(axis=0)
    columns = zip(_names(term.name, term.dims), effects.T, strict=True)
    for name, draws in compress(columns, is_used):
        if not ratios:
            yield Row(term.parameter, name, "coefficient", draws, 0.0, quantity)
        elif is_baseline:
            values = axis.backward(draws) if is_position else FROM_LINK[link](draws)
            yield Row(term.parameter, name, "baseline", values, quantity=quantity)
        elif scale in _RATIOS:
            yield Row(term.parameter, name, _RATIOS[scale], np.exp(draws), 1.0, quantity)
        else:
            yield Row(term.parameter, name, "difference", draws, 0.0, quantity)


def _shifts_all_quantiles(fitted: Fit) -> bool:
    law = fitted.spec.law
    is_plain = not (law.support or law.has_zero or law.latent.axis.kind == "logit")
    return is_plain and list(fitted.design.sources) == ["mu"]


def _zero_rows(written: list[Term], projection: Projection) -> Iterator[Row]:
    """How the main formula's terms move a point mass, under the names that Bambi would give."""
    for term in (term for term in written if term.name in projection.zero_effects):
        effects = projection.zero_effects[term.name]
        for name, draws in zip(_names(f"zero_{term.name}", term.dims), effects.T, strict=True):
            yield Row("zero", name, "odds ratio", np.exp(draws), 1.0, "zero")


def _smoother_rows(fitted: Fit, term: Term) -> Iterator[Row]:
    """Its weights mean nothing one by one."""
    for argument in (key for key, x in term.prior.args.items() if isinstance(x, Prior)):
        name = term.hyperparameter_name(argument)
        dims = {str(x): fitted.posterior[x].values for x in fitted.posterior[name].dims[2:]}
        for label, draws in zip(_names(name, dims), _draws_of(fitted, name).T, strict=True):
            yield Row(term.parameter, label, "value", draws)


def _group_sds(fitted: Fit, term: Term, projection: Projection | None) -> np.ndarray:
    """As [draw, column]: that of the population of groups if it is learned, or else of these."""
    if term.prior.name == "Normal" and isinstance(term.prior.args.get("sigma"), Prior):
        sds = _draws_of(fitted, term.scale_name) * np.ones(term.x.shape[1])
    else:
        sds = fitted.draws[term.name][:, : term.levels].std(axis=1)
    return sds * projection.group_factor[:, None] if projection and term.parameter == "mu" else sds


def _draws_of(fitted: Fit, name: str) -> np.ndarray:
    """Those of a variable that is no term, as [draw, value]."""
    draws = fitted.posterior[name].transpose("chain", "draw", ...).to_numpy()
    return draws.reshape(len(draws) * draws.shape[1], -1)[fitted.numbers]


def _names(name: str, dims: Dims) -> list[str]:
    """The name of each column, as ArviZ prints it: "age", or "region[south]"."""
    if not dims:
        return [name]
    return [f"{name}[{', '.join(map(str, labels))}]" for labels in product(*dims.values())]
