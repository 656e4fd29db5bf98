"""Between a fit in ArviZ's form and plain arrays of draws."""

import hashlib
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from bambi_binned.spec.design import ROWS, Design, Dims
from bambi_binned.spec.model import Spec
from bambi_binned.spec.priors import SHARED_SCALE

type Variables = dict[str, tuple[Dims, np.ndarray]]
"""By name, the dimensions of each variable and its draws as [chain, draw, ...]."""

_STAMP = "bambi_binned_model"
_FIX = "Pass the model that was fitted, rebuilt from the same formula, data and family."


def term_draws(design: Design, posterior: xr.Dataset) -> dict[str, np.ndarray]:
    """Each term's draws as [draw, level, column], after checking that they are this design's."""
    draws = {}
    for term in design.terms:
        if term.name not in posterior:
            raise ValueError(
                f"This fit does not belong to the model: it has no {term.name!r}. {_FIX}"
            )
        variable = posterior[term.name].transpose("chain", "draw", ...)
        if set(term.dims) <= set(variable.dims):
            variable = variable.transpose("chain", "draw", *term.dims, ...)
        differs = any(
            dim in variable.coords
            and list(map(str, variable[dim].values)) != list(map(str, labels))
            for dim, labels in term.dims.items()
        )
        if differs or variable.shape[2:] != term.shape:
            raise ValueError(
                f"This fit does not belong to the model: {term.name!r} has other levels. {_FIX}"
            )
        draws[term.name] = variable.to_numpy().reshape(-1, term.levels, term.x.shape[1])
    return draws


def posterior_of(spec: Spec, idata: Any, group: str = "posterior") -> xr.Dataset:
    """One group of a fit, once it is clear that the fit is this model's."""
    if not isinstance(idata, xr.DataTree) or group not in idata.children:
        raise ValueError(f"Expected a DataTree with a {group} group, such as bb.fit(model) gives.")
    posterior, name = idata[group].to_dataset(), spec.response_name
    if posterior.attrs.get(_STAMP, stamp := _stamp(spec)) != stamp:
        raise ValueError(
            f"This fit does not belong to the model: it was made with {posterior.attrs[_STAMP]}, "
            f"and the model has {stamp}. {_FIX}"
        )
    if "observed_data" in idata.children:
        observed = idata["observed_data"].get(name)
        if observed is None or not np.array_equal(observed, spec.response.observed):
            raise ValueError(f"This fit does not belong to the model: its answers differ. {_FIX}")
    # Whatever comes with a term, such as its scale, is named after it.
    own = (*(term.name for term in spec.design.terms), SHARED_SCALE, *spec.graph_edits)
    for variable, values in posterior.items():
        if ROWS not in values.dims and not str(variable).startswith(own):
            raise ValueError(
                f"This fit does not belong to the model, which has no term {variable!r}. {_FIX}"
            )
    return posterior


def _stamp(spec: Spec) -> str:
    """What tells apart fits with the same variables and observed data. Saved fits hold this text.

    Only whole numbers and rounded bounds enter, so that it is the same on every machine.
    """
    law, answers = spec.law, spec.response.answers
    digest = hashlib.sha256(spec.design.pattern.astype("<i8").tobytes())
    for values in (answers.lower, answers.upper, answers.frequency):
        digest.update(values.astype("<f4").tobytes())
    terms = sorted([*(term.source for term in spec.design.terms), *spec.design.fixed])
    return f"{law.latent.name} [{', '.join(terms)}] on data {digest.hexdigest()[:12]}"


def stamp_fit(spec: Spec, idata: xr.DataTree, seconds: float) -> None:
    idata["posterior"].attrs.update({_STAMP: _stamp(spec), "sampling_time": seconds})


def build_fit(
    spec: Spec,
    variables: Variables,
    sample_stats: xr.Dataset,
) -> xr.DataTree:
    """What `model.fit()` would give, from each variable's dimensions and [chain, draw, ...]."""
    attrs = {"modeling_interface": "bambi", "modeling_interface_version": version("bambi")}
    coords = {name: sample_stats[name].to_numpy() for name in ("chain", "draw")}
    arrays = {}
    for name, (dims, values) in variables.items():
        coords |= {dim: np.asarray(labels) for dim, labels in dims.items()}
        arrays[name] = (("chain", "draw", *dims), values)
    # Bambi puts the groups last.
    order = sorted(coords, key=lambda dim: dim.endswith("__factor_dim"))
    posterior = xr.Dataset(arrays, coords, attrs | {"inference_library": "nutpie"}).transpose(
        *order
    )

    response, name = spec.response, spec.response_name
    labels: dict[str, Any] = {ROWS: np.arange(len(response.observed))}
    if response.columns:
        labels[f"{name}_dim"] = list(response.columns)
    observed = xr.Dataset({name: (list(labels), response.observed.copy())}, labels, attrs)
    groups = {"posterior": posterior, "sample_stats": sample_stats.assign_attrs(attrs)}
    return xr.DataTree.from_dict(groups | {"observed_data": observed})
