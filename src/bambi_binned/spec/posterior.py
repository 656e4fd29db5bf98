"""Between a fit in ArviZ's form and plain arrays of draws."""

from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from bambi_binned.spec.design import ROWS, Design, Dims, Term
from bambi_binned.spec.fingerprint import (
    OtherModel,
    check_fingerprint,
    fingerprint,
    has_fingerprint,
)
from bambi_binned.spec.model import Spec
from bambi_binned.spec.priors import SHARED_SCALE

type Variables = dict[str, tuple[Dims, np.ndarray]]
"""By name, the dimensions of each variable and its draws as [chain, draw, ...]."""

UNADJUSTED = "unadjusted_posterior"
"""The group that keeps the sampler's own draws, where `posterior` allows for a sampling design."""


def term_draws(design: Design, posterior: xr.Dataset) -> dict[str, np.ndarray]:
    """Each term's draws as [draw, level, column], after checking that they are this design's."""
    draws = {}
    for term in design.terms:
        if term.name not in posterior:
            raise OtherModel(f"it has no {term.name!r}")
        variable = posterior[term.name].transpose("chain", "draw", ...)
        if set(term.dims) <= set(variable.dims):
            variable = variable.transpose("chain", "draw", *term.dims, ...)
        differs = any(
            dim in variable.coords
            and list(map(str, variable[dim].values)) != list(map(str, labels))
            for dim, labels in term.dims.items()
        )
        if differs or variable.shape[2:] != term.shape:
            raise OtherModel(f"{term.name!r} has other levels")
        draws[term.name] = variable.to_numpy().reshape(-1, term.levels, term.x.shape[1])
    return draws


def new_added_effects(
    term: Term, posterior: xr.Dataset, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The effects of new groups in a term that the family added, as [draw, group, column]."""
    scale = posterior[term.scale_name].transpose("chain", "draw").to_numpy().reshape(-1, 1, 1)
    return rng.normal(0, scale * term.prior.args["factor"], (len(scale), count, term.x.shape[1]))


def posterior_of(spec: Spec, idata: Any, group: str = "posterior") -> xr.Dataset:
    """The draws of a fit, once it is clear that the fit is this model's."""
    posterior = draws_in(idata, group)
    check_fingerprint(spec, posterior.attrs)
    if isinstance(idata, xr.DataTree) and "observed_data" in idata.children:
        observed = idata["observed_data"].get(spec.response_name)
        if observed is None or not np.array_equal(observed, spec.response.observed):
            raise OtherModel("its answers differ")
    if not has_fingerprint(posterior.attrs):
        # Whatever comes with a term, such as its scale, is named after it.
        names = (name for term in spec.design.terms for name in (term.name, term.scale_name))
        own = (*names, SHARED_SCALE, *spec.graph_edits)
        if others := [name for name in posterior if not str(name).startswith(own)]:
            raise OtherModel(f"the model has no term {others[0]!r}")
    return posterior


def draws_in(idata: Any, group: str = "posterior") -> xr.Dataset:
    """A fit's variables by chain and draw, in memory, without those for each row.

    It may have been thinned, cut to one chain or opened in chunks. `az.thin` gives the group alone.
    """
    if isinstance(idata, xr.DataTree):
        idata = (idata[group] if group in idata.children else idata).to_dataset()
    if not isinstance(idata, xr.Dataset) or not {"chain", "draw"} <= {*idata.dims, *idata.coords}:
        raise ValueError(f"Expected a DataTree with a {group} group, such as bb.fit(model) gives.")
    if "sample" in idata.dims:
        idata = idata.drop_vars(["sample", "chain", "draw"]).rename_dims(sample="draw")
    draws = idata.drop_dims(ROWS, errors="ignore")
    draws = draws.expand_dims([dim for dim in ("chain", "draw") if dim not in draws.dims])
    if not (draws.sizes["chain"] and draws.sizes["draw"]):
        raise ValueError("The fit holds no draws. Check the chains and draws that you selected.")
    return draws.compute()


def stamp_fit(spec: Spec, idata: xr.DataTree, seconds: float) -> None:
    idata["posterior"].attrs.update(fingerprint(spec), sampling_time=seconds)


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
    posterior = xr.Dataset(arrays, coords, attrs | {"inference_library": "bambi_binned"}).transpose(
        *order
    )

    response = spec.response
    name = spec.response_name
    labels: dict[str, Any] = {ROWS: np.arange(len(response.observed))}
    if response.columns:
        labels[f"{name}_dim"] = list(response.columns)
    observed = xr.Dataset({name: (list(labels), response.observed.copy())}, labels, attrs)
    groups = {"posterior": posterior, "sample_stats": sample_stats.assign_attrs(attrs)}
    return xr.DataTree.from_dict(groups | {"observed_data": observed})
