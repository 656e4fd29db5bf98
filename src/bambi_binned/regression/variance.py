"""How the variance of the hidden quantity divides, on the family's axis (such as the log)."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.special import log_ndtr, ndtr, roots_hermitenorm

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.likelihood.law import Law
from bambi_binned.spec.design import Term
from bambi_binned.spec.priors import Prior

_DRAWS = 400
_PATTERNS_FOR_RESIDUAL = 32
_NODES = 12


def group_sd(term: Term, fitted: Fitted, posterior: xr.Dataset) -> np.ndarray:
    """The standard deviation of a group term's effects, as [draw, column].

    It is that of the population of groups if this is normal with a learned scale, and otherwise
    that of the groups in the data.
    """
    if term.prior.name == "Normal" and isinstance(term.prior.args.get("sigma"), Prior):
        draws = posterior[term.scale_name].transpose("chain", "draw", ...).to_numpy()
        return np.broadcast_to(draws.reshape(fitted.size, -1), (fitted.size, term.x.shape[1]))
    return fitted.draws[term.name][:, : term.levels].std(axis=1)


def variance_shares(
    fitted: Fitted, people: np.ndarray, sds: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Draws of the shares of the predictors, of each grouping and of the residual.

    A grouping's variance is that of a new group's effect on `mu`, averaged over the people, so it
    counts its slopes too (Johnson, 2014). Counts have no residual on this axis.
    """
    share = people / people.sum()
    terms = fitted.design.terms
    grouped = [term for term in terms if term.kind == "group" and term.parameter == "mu"]
    # With the groups' sds among the draws, they are thinned alike.
    fitted = replace(fitted, draws=fitted.draws | {term.name: sds[term.name] for term in grouped})
    others = tuple(term for term in terms if term not in grouped)
    fitted = replace(fitted, design=replace(fitted.design, terms=others)).thinned(_DRAWS)

    variances: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(fitted.size))
    if (of_predictors := _variance_of_centres(fitted, share)).max() > 1e-20:
        variances["predictors"] = of_predictors
    for term in grouped:
        grouping = term.source.rpartition("|")[2]
        variances[grouping] += fitted.draws[term.name] ** 2 @ (share @ term.x**2)
    if not fitted.spec.law.latent.is_count:
        variances["residual"] = _residual_variance(fitted, share)
    if len(variances) < 2:
        return {}
    total = sum(variances.values())
    return {
        source: np.divide(variance, total, out=np.ones(fitted.size), where=np.isfinite(variance))
        for source, variance in variances.items()
    }


def variance_explained(fitted: Fitted, people: np.ndarray) -> np.ndarray:
    """Draws of the Bayesian R² (Gelman and others, 2019), with these groups' own effects."""
    share = people / people.sum()
    fitted = fitted.thinned(_DRAWS)
    explained = _variance_of_centres(fitted, share)
    return explained / (explained + _residual_variance(fitted, share))


def average_axis_slope(fitted: Fitted, people: np.ndarray) -> np.ndarray:
    """For each draw, how far people move on the family's axis as `mu` rises by 1, on average.

    That is 1 but for a learned axis. There each stretch counts by the share of people in it, as
    a normal distribution with their mean and variance gives it.
    """
    if (axis := fitted.learned_axis) is None:
        return np.ones(fitted.size)
    share = people / people.sum()
    typical = fitted.thinned(20)
    mean = (typical.eta()[..., 0] @ share).mean()
    sd = np.sqrt(np.mean(_variance_of_centres(typical, share) + _residual_variance(typical, share)))
    heights = axis.heights[:, 1:-1]
    below = np.pad(ndtr((heights - mean) / sd), [(0, 0), (1, 1)], constant_values=(0, 1))
    return (np.diff(below) / axis.slopes).sum(axis=1)


def _variance_of_centres(fitted: Fitted, share: np.ndarray) -> np.ndarray:
    """The variance between people of what their predictors imply, for each draw."""
    law = fitted.spec.law
    variance = np.empty(fitted.size)
    for draws in fitted.chunks(len(share)):
        eta = fitted.eta(draws=draws)
        centres = eta[..., 0]
        if law.components > 1:
            weights, components = law.split(eta)
            centres = (weights * getattr(components, law.latent.parameters[0].role)).sum(axis=-1)
        if law.latent.is_count:
            # A rate's variation is wanted, and not that of the exposure.
            centres = centres - fitted.design.offset[:, 0]
        variance[draws] = (centres - (centres @ share)[:, None]) ** 2 @ share
    return variance


def _residual_variance(fitted: Fitted, share: np.ndarray) -> np.ndarray:
    """The variance among people with the same predictors, averaged over them, for each draw."""
    law = fitted.spec.law
    # Patterns that differ only in their location have the same variance.
    is_location = law.latent.parameters[0].role == "location"
    varying = [term for term in fitted.design.terms if term.kind in ("common", "group")]
    if is_location and all(term.parameter == "mu" for term in varying):
        return _variance(law, fitted.eta(slice(1)))[:, 0]
    patterns = np.arange(len(share))
    if len(share) > _PATTERNS_FOR_RESIDUAL:
        # Patterns at even steps through the people, in the order of a rough variance.
        rough = _variance(law, fitted.thinned(1).eta().mean(axis=0), nodes=4)
        order = np.argsort(rough)
        steps = (np.arange(_PATTERNS_FOR_RESIDUAL) + 0.5) / _PATTERNS_FOR_RESIDUAL
        patterns = order[np.searchsorted(share[order].cumsum(), steps)]
        share = np.full(len(patterns), 1 / len(patterns))
    return _variance(law, fitted.eta(patterns)) @ share


def _variance(law: Law, eta: np.ndarray, nodes: int = _NODES) -> np.ndarray:
    """Of the position on the axis, by Gauss-Hermite quadrature of each component's quantiles."""
    weights, components = law.split(eta)
    z, node_weights = roots_hermitenorm(nodes)
    weights = weights[..., None] * node_weights / node_weights.sum()
    positions = components.map(lambda x: x[..., None]).quantile(log_ndtr(-np.abs(z)), z > 0)
    mean = (weights * positions).sum(axis=(-2, -1), keepdims=True)
    variance = (weights * (positions - mean) ** 2).sum(axis=(-2, -1))
    if law.latent.axis.is_linear:
        variance[(components.tail_index() <= 2).any(axis=-1)] = np.inf
    return variance
