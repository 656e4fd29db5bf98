"""The probability that each cell's distribution gives to each segment of a grid."""

import numpy as np

from bambi_binned.estimates.fitted import Fitted
from bambi_binned.estimates.interpolation import InterpolatedAxis
from bambi_binned.estimates.normal_segments import NormalSegments, add_normals
from bambi_binned.likelihood.law import Law
from bambi_binned.spec.budgets import blocks

_NODES_PER_SD = 3


def summed_probabilities(
    fitted: Fitted,
    eta: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray,
    draws: slice,
    cuts: np.ndarray,
) -> np.ndarray:
    """The weighted sum over each group's cells, as [draw, group, component, segment].

    Each cell's value is taken to lie between the first and the last of the `cuts`, which are rising
    positions on the family's axis. `eta` is [draw, cell, parameter] and `weight` [draw, cell].
    Cells come in the order of their `group`, which counts up from 0.
    """
    law = fitted.spec.law
    if fitted.interpolated_axis is not None:
        axis = fitted.interpolated_axis.take(draws)
        return _on_learned_axis(axis, eta, weight, group, cuts)[:, :, None]
    total = np.zeros((len(eta), group[-1] + 1, law.components, len(cuts) - 1))
    for some in blocks(len(group), total[:, 0].size):
        groups, starts = np.unique(group[some], return_index=True)
        probability = _probabilities(law, eta[:, some], cuts) * weight[:, some, None, None]
        total[:, groups] += np.add.reduceat(probability, starts, axis=1)
    return total


def mixed_probabilities(
    fitted: Fitted, eta: np.ndarray, weight: np.ndarray, draws: slice, cuts: np.ndarray
) -> np.ndarray:
    """The same for eta[draw, group, cell, parameter] and weight[draw, group, cell]."""
    if fitted.spec.law.knots:
        eta, weight = with_fewer_cells(eta, weight)
    count, groups, cells = weight.shape
    eta = eta.reshape(count, groups * cells, -1)
    group = np.arange(groups).repeat(cells)
    return summed_probabilities(fitted, eta, weight.reshape(count, -1), group, draws, cuts)


def _on_learned_axis(
    axis: InterpolatedAxis, eta: np.ndarray, weight: np.ndarray, group: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    mu = np.ascontiguousarray(eta[..., 0])
    sigma = np.exp(eta[..., 1])
    cuts_the_top = np.count_nonzero(cuts > axis.knots[-1]) > 1
    job = NormalSegments(
        mu=mu,
        sigma=np.ascontiguousarray(sigma),
        top_sigma=np.ascontiguousarray(axis.top_scale(mu, sigma) if cuts_the_top else sigma),
        weight=np.array(weight, order="C"),
        heights=np.ascontiguousarray(axis.forward(cuts)),
        top=axis.heights[:, -1].copy(),
        group=group,
        total=np.zeros((len(eta), group[-1] + 1, len(cuts) - 1)),
        z=np.empty(len(cuts)),
        tail=np.empty(len(cuts)),
        probability=np.empty(len(cuts) - 1),
    )
    add_normals(job)
    return job.total


def _probabilities(law: Law, eta: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Those of each cell under a named family, as [draw, cell, component, segment]."""
    shares, latent = law.split(eta)
    below, above, _ = latent.map(lambda x: x[..., None]).tails(cuts)
    # A difference keeps its digits on the side with the smaller tail.
    probability = below[..., 1:] - below[..., :-1]
    np.subtract(above[..., :-1], above[..., 1:], out=probability, where=below[..., :-1] > 0.5)
    # Rounding can reverse two tails that all but agree.
    np.maximum(probability, 0.0, out=probability)
    if shares.shape[-1] > 1:
        probability *= shares[..., None]
    total = probability.sum(axis=(-2, -1))
    if (is_remote := total < np.finfo(float).tiny).any():
        # Too far out for a float, a value lies at the end that is nearer to the distribution.
        is_high = below[is_remote][:, 0, 0] > 0.5
        probability[*np.nonzero(is_remote), 0, np.where(is_high, 0, -1)] = 1.0
        total[is_remote] = 1.0
    probability /= total[..., None, None]
    return probability


def with_fewer_cells(eta: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nearly the same mixture of normals, on evenly spaced means, if that takes far fewer.

    `eta` is [draw, group, cell, parameter] and `weight` [draw, group, cell]. Each cell is shared
    between the two means beside its own, and the variance that this adds comes out of sigma's.
    """
    mu = eta[..., 0]
    log_sigma = eta[..., :1, 1]
    low = mu.min(axis=-1, keepdims=True)
    span = mu.max(axis=-1, keepdims=True) - low
    nodes = 2 + int(_NODES_PER_SD * (span / np.exp(log_sigma)).max())
    if 2 * nodes > mu.shape[-1] or (eta[..., 1] != log_sigma).any():
        return eta, weight

    step = np.maximum(span / (nodes - 1), np.finfo(float).tiny)
    place = (mu - low) / step
    node = np.minimum(place.astype(np.intp), nodes - 2)
    to_next = weight * (place - node)
    added = (to_next * (1 - place + node)).sum(axis=-1, keepdims=True) * step**2
    node += nodes * np.arange(low.size).reshape(low.shape)
    shared = np.bincount(node.ravel(), (weight - to_next).ravel(), nodes * low.size)
    shared += np.bincount(node.ravel() + 1, to_next.ravel(), nodes * low.size)

    fewer = eta[..., :nodes, :].copy()
    fewer[..., 0] = low + step * np.arange(nodes)
    variance = np.exp(2 * log_sigma) - added / weight.sum(axis=-1, keepdims=True)
    fewer[..., 1] = np.log(variance) / 2
    return fewer, shared.reshape(fewer.shape[:-1])
