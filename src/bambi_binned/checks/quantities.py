"""Numbers that each draw of a fit implies."""

import numpy as np
import xarray as xr

from bambi_binned.estimates.fit import Fit
from bambi_binned.spec.design import ROWS

_GROUPS_A_TERM = 3


def log_likelihood(fitted: Fit) -> np.ndarray:
    """Of all the model's own answers, for each draw, up to a constant."""
    merged = fitted.spec.merged
    answers = fitted.spec.response.answers
    counted = merged.unit >= 0
    units, place = np.unique(merged.unit[counted], return_inverse=True)
    mass = np.bincount(place, (answers.frequency * answers.fitted_weight)[counted])
    chunks = fitted.chunks(len(merged.weight))
    logps = (merged.pointwise(fitted.eta(draws=x), fitted.log_slopes(x)) for x in chunks)
    return np.concatenate([logp[:, units] @ mass for logp in logps])


def parameters(posterior: xr.Dataset) -> dict[str, np.ndarray]:
    """The draws of each parameter under ArviZ's name for it, with the chains laid end to end.

    The effects of a group term are alike, so a few evenly spaced groups stand for them all.
    """
    found = {}
    for name, variable in posterior.drop_dims(ROWS, errors="ignore").items():
        variable = variable.transpose("chain", "draw", ...)
        for dim in variable.dims[2:]:
            if str(dim).endswith("__factor_dim") and (size := variable.sizes[dim]) > _GROUPS_A_TERM:
                variable = variable.isel({dim: np.linspace(0, size - 1, _GROUPS_A_TERM, dtype=int)})
        values = variable.to_numpy().reshape(-1, *variable.shape[2:])
        labels = [variable[dim].to_numpy() for dim in variable.dims[2:]]
        for index in np.ndindex(values.shape[1:]):
            inside = ", ".join(str(own[i]) for own, i in zip(labels, index, strict=True))
            found[f"{name}[{inside}]" if index else str(name)] = values[:, *index]
    return found
