"""One fit from those of several imputations."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bambi_binned.spec.design import ROWS

_MOST_MEAN_R_HAT = 1.1
"""Chains are short, so each has a noisy R-hat. Their errors average out in the pooled fit."""
_MOST_R_HAT = 2.0
_MOST_DIVERGENT = 0.005


def pool(fits: Sequence[xr.DataTree], rng: np.random.Generator) -> xr.DataTree:
    """Deal the draws of all the fits into one set of chains, each fit's in their own order.

    Any part of the result, such as every fifth draw, then speaks for all the imputations.
    """
    first = fits[0]
    draws = first["posterior"].sizes["draw"]
    imputation = rng.permutation(np.arange(len(fits)).repeat(draws))
    order = np.argsort(np.argsort(imputation, kind="stable"))
    groups = {}
    for name, group in first.children.items():
        if "draw" not in group.dims:
            groups[name] = group.to_dataset()
        elif not name.startswith("warmup"):
            joined = xr.concat([fit[name].to_dataset() for fit in fits], "draw", data_vars="all")
            groups[name] = joined.isel(draw=order).assign_coords(draw=np.arange(len(order)))
    posterior = groups["posterior"]
    seconds = sum(fit["posterior"].attrs.get("sampling_time", 0.0) for fit in fits)
    posterior.attrs["sampling_time"] = seconds
    stats = groups.get("sample_stats", xr.Dataset())
    groups["sample_stats"] = stats.assign(
        imputation=xr.DataArray(imputation, {"draw": posterior["draw"]}).expand_dims(
            chain=posterior["chain"]
        )
    )
    groups["binning_share"] = _binning_share(_side_by_side(fits))
    return xr.DataTree.from_dict(groups)


def _side_by_side(fits: Sequence[xr.DataTree]) -> xr.Dataset:
    posteriors = [fit["posterior"].to_dataset().drop_dims(ROWS, errors="ignore") for fit in fits]
    return xr.concat(posteriors, "imputation", data_vars="all").drop_attrs()


def _binning_share(draws: xr.Dataset) -> xr.Dataset:
    """The share of each variance that lies between imputations, less the samplers' own noise."""
    halves = _halves(draws)
    means = halves.mean("draw")
    noise = means.var("chain", ddof=1).mean("imputation") / means.sizes["chain"]
    between = (means.mean("chain").var("imputation", ddof=1) - noise).clip(min=0)
    return between / (between + halves.var(["chain", "draw"], ddof=1).mean("imputation"))


def _halves(draws: xr.Dataset) -> xr.Dataset:
    """Each half of a chain as a chain."""
    draws = draws.drop_vars(["chain", "draw"])
    length = draws.sizes["draw"] // 2
    return xr.concat([draws.head(draw=length), draws.tail(draw=length)], "chain")


def r_hats(fits: Sequence[xr.DataTree]) -> xr.Dataset:
    """The split R-hat of each variable within each fit, along `imputation`."""
    halves = _halves(_side_by_side(fits))
    between = halves.mean("draw").var("chain", ddof=1)
    within = halves.var("draw", ddof=1).mean("chain")
    return (1 - 1 / halves.sizes["draw"] + between / within) ** 0.5


def problems_within(fits: Sequence[xr.DataTree]) -> list[str]:
    """What is wrong with the chains. Those of different imputations rightly differ."""
    found = []
    for name, r_hat in r_hats(fits).items():
        if r_hat.mean("imputation").max() > _MOST_MEAN_R_HAT or r_hat.max() > _MOST_R_HAT:
            found.append(
                f"Within an imputation, the chains disagree about {name} (R-hat up to "
                f"{float(r_hat.max()):.2f}). Ask for more draws= and tune=."
            )
            break
    stats = [fit["sample_stats"] for fit in fits if "sample_stats" in fit.children]
    diverging = np.array([x["diverging"] for x in stats if "diverging" in x], dtype=bool)
    if diverging.sum() > _MOST_DIVERGENT * diverging.size:
        found.append(
            f"{diverging.sum()} of {diverging.size} draws diverged. Use tighter priors, a simpler "
            "model, or target_accept=0.99."
        )
    return found
