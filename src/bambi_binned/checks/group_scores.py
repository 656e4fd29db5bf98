"""Cross-validation scores, added up within groups."""

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.checks.cross_validation import score
from bambi_binned.estimates.groups import By, group_rows
from bambi_binned.spec import Spec

_COLUMNS = ["n", "elpd", "se", "p", "elpd_per_answer", "pareto_k"]


def loo_by_group(
    spec: Spec,
    idata: xr.DataTree,
    by: By,
    data: pd.DataFrame | None,
    random_seed: int | np.random.Generator | None,
) -> pd.DataFrame:
    """The table of `bb.loo(by=)`. A group in which nobody answered has no row."""
    group, labels = group_rows(spec.frame if data is None else data, by, _COLUMNS)
    scores = score(spec, idata, data, random_seed)
    group = pd.Series(group[scores.response.answers.row[scores.answer]])
    frequency = scores.frequency
    rows = {}
    errors = scores.standard_errors(scores.elpd, pd.factorize(group, sort=True)[0])
    for error, (number, own) in zip(errors, group.groupby(group).indices.items(), strict=True):
        respondents = frequency[own].sum()
        elpd = frequency[own] @ scores.elpd[own]
        rows[number] = {
            "n": int(respondents),
            "elpd": elpd,
            "se": error,
            "p": frequency[own] @ scores.penalty[own],
            "elpd_per_answer": elpd / respondents,
            "pareto_k": scores.pareto_k[own].max(),
        }
    return labels.join(pd.DataFrame.from_dict(rows, "index"), how="inner").reset_index(drop=True)
