"""The probability that each cell's distribution gives to each segment of a grid."""

import numpy as np

from bambi_binned.estimates.fitted import Fitted

_NODES_PER_SD = 3


def segment_probabilities(
    fitted: Fitted, eta: np.ndarray, draws: slice, cuts: np.ndarray
) -> np.ndarray:
    """As [draw, cell, component, segment], given a value between the first and the last cut.

    `eta` is [draw, cell, parameter], and `cuts` are rising positions on the family's axis.
    """
    shares, latent = fitted.spec.law.split(eta)
    positions = cuts
    if fitted.interpolated_axis is not None:
        positions = _heights(fitted, latent.location[..., 0], latent.scale[..., 0], draws, cuts)
    below, above, _ = latent.map(lambda x: x[..., None]).tails(positions)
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


def _heights(
    fitted: Fitted, mu: np.ndarray, sigma: np.ndarray, draws: slice, cuts: np.ndarray
) -> np.ndarray:
    """Where the cuts lie under each cell's normal, as [draw, cell, 1, cut]."""
    assert fitted.interpolated_axis is not None
    axis = fitted.interpolated_axis.take(draws)
    heights = axis.forward(cuts)[:, None]
    top = np.searchsorted(cuts, axis.knots[-1], side="right")
    if top < len(cuts) - 1:
        last = axis.heights[:, -1, None, None]
        factor = sigma / axis.top_scale(mu, sigma)
        heights = heights.repeat(mu.shape[1], axis=1)
        heights[..., top:] = last + (heights[..., top:] - last) * factor[..., None]
    return heights[:, :, None]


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


def mixed_probabilities(
    fitted: Fitted, eta: np.ndarray, weight: np.ndarray, draws: slice, cuts: np.ndarray
) -> np.ndarray:
    """Each group's weighted sum over its cells, as [draw, group, component, segment]."""
    if fitted.interpolated_axis is not None:
        eta, weight = with_fewer_cells(eta, weight)
    count, groups, cells = weight.shape
    total = np.zeros((count, groups, 1, fitted.spec.law.components * (len(cuts) - 1)))
    step = max(1, 200_000 // total.size)
    for start in range(0, cells, step):
        some = slice(start, start + step)
        own = eta[:, :, some].reshape(count, -1, eta.shape[-1])
        probability = segment_probabilities(fitted, own, draws, cuts)
        total += weight[:, :, None, some] @ probability.reshape(count, groups, -1, total.shape[-1])
    return total.reshape(count, groups, -1, len(cuts) - 1)
