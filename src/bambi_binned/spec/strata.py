"""The columns `cluster=` and `strata=` of a response, as numbers."""

import numpy as np
import pandas as pd

from bambi_binned.spec.messages import log, some_rows
from bambi_binned.spec.response import Call


def sampling_units(call: Call, frequency: np.ndarray) -> dict[str, np.ndarray]:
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
