"""Fits whose posterior allows for the sampling design."""

import xarray as xr

from bambi_binned.spec import Spec
from bambi_binned.spec.posterior import UNADJUSTED, draws_in, posterior_of
from bambi_binned.survey.design import Survey
from bambi_binned.survey.sandwich import adjust

_MARK = "bambi_binned_sampling_design"
"""The attribute of a posterior that must not be adjusted (again)."""


def adjusted_posterior(spec: Spec, idata: xr.DataTree) -> xr.Dataset:
    """A fit's posterior under the sampling design, whether or not the fit has it already."""
    posterior = posterior_of(spec, idata)
    survey = Survey(spec.answers)
    has_spread = posterior.sizes["chain"] * posterior.sizes["draw"] > 1
    if _MARK in posterior.attrs or survey.is_simple or not has_spread:
        return posterior
    draws = adjust(spec, survey, posterior)
    variables = {}
    for term in spec.design.terms:
        old = posterior[term.name]
        order = term.dims if set(term.dims) <= set(old.dims) else ()
        ordered = old.transpose("chain", "draw", *order, ...)
        new = ordered.copy(data=draws[term.name].reshape(ordered.shape))
        variables[term.name] = new.transpose(*old.dims)
    return posterior.assign(variables).assign_attrs({_MARK: "adjusted"})


def adjust_fit(spec: Spec, idata: xr.DataTree) -> None:
    """Put the adjusted posterior in place of the sampler's, which stays in the fit beside it."""
    if not Survey(spec.answers).is_simple:
        posterior = adjusted_posterior(spec, idata)
        idata[UNADJUSTED] = idata["posterior"].to_dataset()
        idata["posterior"] = posterior


def as_sampled(idata: xr.DataTree) -> xr.DataTree:
    """The fit with the draws of the weighted likelihood itself, to be taken as they are.

    Importance sampling, and tests that allow for what a fit has absorbed, hold for these only.
    """
    children = idata.children if isinstance(idata, xr.DataTree) else {}
    posterior = draws_in(idata, UNADJUSTED if UNADJUSTED in children else "posterior")
    groups = {name: children[name].to_dataset() for name in children.keys() & {"observed_data"}}
    return xr.DataTree.from_dict(groups | {"posterior": posterior.assign_attrs({_MARK: "ignored"})})
