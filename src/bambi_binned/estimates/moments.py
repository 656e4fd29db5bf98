"""Means, spread and inequality of a blend.

Each function gives the statistic, and the share of it that comes from beyond the last stated edge.
"""

from typing import Any

import numpy as np
from scipy.special import xlogy

from bambi_binned.estimates.blend import Blend
from bambi_binned.estimates.pieces import Counts, Pieces, Whole
from bambi_binned.estimates.quadrature import STEP, Atoms, weighted_sum

type Measured = tuple[np.ndarray, Any]

_NEGLIGIBLE = 1e-4
"""The share of negative values up to which the Theil index counts them as zeros."""


def mean(blend: Blend) -> Measured:
    if blend.axis.kind == "count" and np.isinf(blend.edge):
        return _expected_count(blend), 0.0
    total, beyond = first_moment(blend.atoms)
    size = total
    if blend.axis.kind == "identity" and (blend.tails(np.zeros(1))[0] > _NEGLIGIBLE).any():
        # Values of opposite signs would cancel, and leave no whole to take a share of.
        size, beyond = np.sum([x.total(x.expect(np.abs(x.values()))) for x in blend.atoms], 0)
    down, up = blend.diverges(1)
    total = np.select([up & down, up, down], [np.nan, np.inf, -np.inf], total)
    return total * blend.multiplier, np.where(up | down, up, _share(beyond, size))


def rate(blend: Blend) -> Measured:
    count, beyond = mean(blend)
    return count / blend.exposure, beyond


def sd(blend: Blend) -> Measured:
    centre = first_moment(blend.atoms)[0][..., None]
    sums = np.zeros((2, *blend.shape))
    for x in blend.atoms:
        # About each piece's own mean, so that nothing cancels where values are far from zero.
        own = weighted_sum(x.masses, x.unit)
        spread, gap = x.unit - own[..., None], x.offset + x.factor * own - centre
        sums += x.total(
            x.factor**2 * x.expect(spread**2)
            + 2 * gap * x.factor * x.expect(spread)
            + gap**2 * x.expect(1.0)
        )
    down, up = blend.diverges(2)
    value = np.where(down | up, np.inf, np.sqrt(sums[0]))
    return value * blend.multiplier, np.where(down | up, up, _share(sums[1], sums[0]))


def theil(blend: Blend) -> Measured:
    centre = first_moment(blend.atoms)[0]
    sums = np.zeros((2, *blend.shape))
    for x in blend.atoms:
        ratio = np.maximum(x.values() / centre[..., None, None], 0.0)
        # The last two terms average to zero, and make every contribution positive.
        sums += x.total(x.expect(xlogy(ratio, ratio) - ratio + 1))
    up = blend.diverges(1)[1]
    value = np.where(up, np.inf, sums[0])
    if blend.axis.kind == "identity":
        value[blend.tails(np.array(-np.finfo(float).tiny))[0] > _NEGLIGIBLE] = np.nan
    return value, np.where(up, 1.0, _share(sums[1], sums[0]))


def _gini_step(blocks: list[Pieces]) -> float:
    """The error comes from pieces that overlap. It falls with the step and with their number."""
    pieces = sum(
        block.weight.shape[-1] * len(np.unique(np.ravel(block.bounds[0])[: block.weight.shape[-1]]))
        for block in blocks
        if isinstance(block, Whole)
    )
    return STEP / (4 if 1 < pieces <= 4 else 2 if pieces <= 40 else 1 if pieces <= 2000 else 0.5)


def gini(blend: Blend) -> Measured:
    """Half the mean difference between two people, over the mean."""
    counts = [block.weight.shape[-1] for block in blend.blocks]
    step, firsts = _gini_step(blend.blocks), np.cumsum(counts) - counts
    atoms = [
        x.atoms(blend.edge, step, first) for x, first in zip(blend.blocks, firsts, strict=True)
    ]
    values = _joined([x.values() for x in atoms])
    masses = _joined([x.weight[..., None] * x.masses for x in atoms])
    order = values.argsort(axis=-1)
    order += values.shape[-1] * np.arange(values[..., 0].size).reshape(*blend.shape, 1)
    values, masses = values.take(order), masses.take(order)

    # Between neighbouring atoms lies a gap that separates everyone below from everyone above.
    gaps, below = np.diff(values, axis=-1), masses[..., :-1].cumsum(axis=-1)
    above = masses[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    gaps *= below
    difference = weighted_sum(gaps, above)
    outside = blend.tails(np.array(blend.edge))[1][..., None]
    beyond = weighted_sum(gaps, np.minimum(above, outside))
    # Atoms hide the differences within themselves. For a piece against itself those are known.
    hidden = sum(
        x.total(2 * x.weight * x.factor * weighted_sum(x.masses * x.lag, x.unit)) for x in atoms
    )
    centre, (down, up) = weighted_sum(masses, values), blend.diverges(1)
    value = np.where(down | up | (centre <= 0), np.nan, (difference + hidden) / centre)
    return value, np.where(up, 1.0, _share(beyond, difference))


def first_moment(atoms: list[Atoms]) -> Any:
    return sum(x.total(x.offset * x.expect(1.0) + x.factor * x.expect(x.unit)) for x in atoms)


def _expected_count(blend: Blend) -> Any:
    return sum(
        weighted_sum(block.weight, block.mean if isinstance(block, Counts) else block.quantile(0.5))
        for block in blend.blocks
    )


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([x.reshape(*x.shape[:2], -1) for x in arrays], axis=-1)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, np.clip(part / whole, 0, 1), 0.0)
