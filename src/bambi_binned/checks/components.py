"""How far the figures of a mixture's components depend on their family."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.sampling.fitting import sample
from bambi_binned.spec import Spec
from bambi_binned.spec.messages import log, without_notes
from bambi_binned.spec.transfer import left_behind

_FAMILIES = "lognormal", "normal", "weibull", "loglogistic", "logistic", "t"
"""The first three lean to the right, to neither side and to the left."""
_RIVALS = 2


def with_family_range(
    spec: Spec, idata: xr.DataTree, summarize: Callable[[Spec, xr.DataTree], pd.DataFrame]
) -> pd.DataFrame:
    """The fit's summary, with the span of its intervals and of those under other families."""
    table = summarize(spec, idata)
    others: dict[str, pd.DataFrame] = {}
    errors = {}
    for rival in _rivals(spec):
        name = rival.law.latent.name
        try:
            with without_notes(), np.errstate(all="ignore"):
                others[name] = summarize(rival, sample(rival, draws=300, chains=2, random_seed=0))
        except Exception as error:  # The user's own table must outlive another family's fit.
            errors[name] = str(error)
            log.info(f"The {name} family could not be fitted for comparison: {error}")
        if len(others) == _RIVALS:
            break
    tables = [table, *others.values()]
    span = {
        "family_lower": np.fmin.reduce([own["lower"] for own in tables]),
        "family_upper": np.fmax.reduce([own["upper"] for own in tables]),
    }
    for name, values in span.items():
        table.insert(table.columns.get_loc("extrapolated"), name, values if others else np.nan)
    table.attrs |= {"families": [spec.law.latent.name, *others], "errors": errors}
    return table


def _rivals(spec: Spec) -> Iterator[Spec]:
    """The model under each other family that can take its answers, formulas and priors."""
    for name in _FAMILIES:
        if name == spec.law.latent.name or spec.graph_edits:
            continue
        try:
            rival = spec.with_latent(name)
        except ValueError:  # Some answers lie outside its support.
            continue
        if not left_behind(spec.design, rival.design):
            yield rival
