"""The sampling design of a response: weights, clusters, strata, replicates or margins of error."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bambi_binned.likelihood.answers import Answers
from bambi_binned.scales.text import some_rows
from bambi_binned.spec.columns import frequencies, numbers, refuse_rows
from bambi_binned.spec.messages import log
from bambi_binned.spec.response import Call


def weighted_answers(call: Call, lower: np.ndarray, upper: np.ndarray, **given: Any) -> Answers:
    """One answer a row, with the call's sampling design, and its `count=` unless that is given."""
    options = call.options
    if "count" in options and "frequency" not in given:
        given["frequency"] = frequencies(options["count"])
    answers = Answers.of(lower, upper, **given)
    if "moe" in options:
        return _sample_behind(answers, call)
    if units := sorted(options.keys() & {"cluster", "strata"}):
        if call.replicates:
            raise ValueError(f"replicates= takes the place of {units[0]}=. Leave out one of them.")
        answers = replace(answers, **_sampling_units(call, answers.frequency))
    if (column := options.get("weight")) is None:
        if call.replicates:
            raise ValueError("replicates= needs the full sample's weights too. Give weight=.")
        return answers
    weight = numbers(column)
    refuse_rows(column, (weight < 0) | np.isinf(weight), "is not a weight. Use 0 or more.")
    if not weight.any():
        raise ValueError(f"Every weight in column {column.name!r} is 0. Check the column.")
    if call.replicates:
        changes = call.replicates.changes(pd.Series(weight, column.index, name=column.name))
        answers = replace(answers, cluster=answers.row, replicates=changes)
    return answers.with_survey_weights(weight)


def _sample_behind(estimates: Answers, call: Call) -> Answers:
    """The weighted respondents whose estimates would have the published margins of error.

    Rows with the same predictors are one table, and a stratum with a known total.
    """
    options = call.options
    if call.replicates or options.keys() & {"weight", "cluster", "strata", "size"}:
        raise ValueError("moe= says all about the sample. Give it with count= or share= alone.")
    if not options.keys() & {"count", "share"}:
        raise ValueError("moe= is the margin of error of count= or share=. Give that column too.")
    size = estimates.frequency
    error = _margins(options["moe"], size > 0) / ndtri(0.95)
    if "share" in options:
        share = _margins(options["share"], size > 0)
        error *= np.divide(size, share, out=np.zeros(len(size)), where=share > 0)
    table = call.table
    # The margin of a cell that holds most of its table is that of the total, if that is not known.
    others = np.maximum(1 - size / np.maximum(np.bincount(table, size), 1e-100)[table], 0.5)
    respondents = np.divide(others * size**2, error**2, out=size.astype(float), where=error > 0)
    respondents = np.maximum(respondents.round(), size > 0)
    # An empty cell has the weight of its table, which a predictive check may give it someone.
    typical = np.bincount(table, size) / np.maximum(np.bincount(table, respondents), 1)
    weight = np.divide(size, respondents, out=typical[table], where=size > 0)
    return replace(estimates, frequency=respondents, stratum=table).with_survey_weights(weight)


def _margins(column: pd.Series, is_needed: np.ndarray) -> np.ndarray:
    """As census tables print them: "±1,234", "+/-0.5%", or "*****" for no sampling error."""
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype(str).str.replace(r"±|\+/?[-−]|[\s%]|,(?=\d{3}\b)", "", regex=True)
        column = text.replace("*****", "0")
    values = numbers(column.where(is_needed, 0 if column.dtype.kind in "iuf" else "0"))
    problem = "is not a margin of error. Use 0 for a count with no sampling error."
    refuse_rows(column, (values < 0) | np.isinf(values), problem)
    return values


def _sampling_units(call: Call, frequency: np.ndarray) -> dict[str, np.ndarray]:
    """The fields `cluster` and `stratum` of the answers, as far as the call has them.

    Clusters are numbered in order of stratum, so one code in two strata is two clusters.
    """
    units: dict[str, np.ndarray] = {}
    stratum = np.zeros(len(frequency), dtype=np.int64)
    if (strata := call.options.get("strata")) is not None:
        stratum, names = _codes(strata)
        units["stratum"] = stratum
    sizes: np.ndarray = np.bincount(stratum, frequency)
    if (clusters := call.options.get("cluster")) is not None:
        code, labels = _codes(clusters)
        pairs, units["cluster"] = np.unique(stratum * len(labels) + code, return_inverse=True)
        sizes = np.bincount(pairs // len(labels))
    if strata is not None and len(lonely := names[sizes == 1]):
        unit = "respondent" if clusters is None else "cluster"
        shown = ", ".join(map(repr, lonely[:5].tolist())) + ", ..." * (len(lonely) > 5)
        log.info(
            f"In {strata.name!r}, {len(lonely):,} of {len(names):,} strata have a single {unit} "
            f"({shown}). Each is compared with the whole sample, which makes intervals a little "
            "too wide. To avoid that, merge it with a similar stratum."
        )
    return units


def _codes(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """In sorted order, so that results do not depend on the order of the rows."""
    codes, labels = pd.factorize(column)
    labels = pd.Index(np.asarray(labels))
    if labels.dtype.kind not in "biufmM":
        # The number 7, "7" and " 7" are one cluster.
        labels = labels.map(lambda label: str(label).strip())
    is_missing = np.append(labels.isin([""]), True)[codes]
    if is_missing.any():
        raise ValueError(
            f"Column {column.name!r} is empty in {some_rows(column.index[is_missing])}. Every row "
            "needs its place in the sampling design. Fill it in."
        )
    position, distinct = pd.factorize(labels, sort=True)
    return position[codes], distinct
