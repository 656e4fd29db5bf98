"""The distributions of some groups under some draws. Results are arrays of [draw, group]."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from bambi_binned.estimates.pieces import Pieces, Points
from bambi_binned.estimates.quadrature import Atoms, weighted_sum
from bambi_binned.estimates.roots import solve
from bambi_binned.latent import Axis


@dataclass(frozen=True)
class Blend:
    """A mixture of pieces, whose weights add up to 1 in each group.

    Attributes:
        edge: The position of the last stated edge.
        exposure: Each group's average of exp(offset).
        multiplier: What every value is multiplied by, to meet a known mean.
        mass: The part of the whole group that this is, if it is one component.
        share: The same among those who are in any component.
    """

    axis: Axis
    blocks: list[Pieces]
    edge: float
    exposure: np.ndarray
    multiplier: Any = 1.0
    mass: Any = 1.0
    share: Any = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.blocks[0].weight.shape[:-1]

    @cached_property
    def atoms(self) -> list[Atoms]:
        return [block.atoms(self.edge) for block in self.blocks]

    def position(self, value: Any) -> np.ndarray:
        value = np.asarray(value / self.multiplier, dtype=float)
        return value if self.axis.is_linear else self.axis.forward(value)

    def component(self, number: int) -> "Blend":
        """One component of a mixture. The point mass at zero belongs to none."""
        own = [block for block in self.blocks if block.component == number]
        total = _total_weight(own)
        blocks = [replace(block, weight=block.weight / total[..., None]) for block in own]
        in_any = _total_weight([block for block in self.blocks if block.component >= 0])
        multiplier = np.where(total > 0, self.multiplier, np.nan)
        return replace(self, blocks=blocks, multiplier=multiplier, mass=total, share=total / in_any)

    def tails(self, position: np.ndarray) -> np.ndarray:
        """The shares up to and above a position, and the density on the axis, along axis 0."""
        result = np.zeros((3, *self.shape))
        for block in self.blocks:
            for total, values in zip(result, block.tails(position[..., None]), strict=True):
                total += weighted_sum(block.weight, values)
        return result

    def diverges(self, order: int) -> np.ndarray:
        """Whether this moment is infinite downwards, and upwards, along axis 0."""
        result = np.zeros((2, *self.shape), dtype=bool)
        for block in self.blocks:
            for total, side in zip(result, block.diverges(order), strict=True):
                total |= side
        return result

    def quantile(self, p: float) -> np.ndarray:
        """The lowest position with at least the share `p` up to it."""
        # Rounding must not decide which end of an empty bin is the answer.
        p *= 1 - 1e-13
        if self.axis.kind == "count":
            return self._count_quantile(p)
        floor = self._share_at_bottom()
        start, low, high = self._bracket(np.where(floor < p, (p - floor) / (1 - floor), 0.5))

        def log_odds(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            below, above, density = self.tails(position)
            return np.log(below * (1 - p) / (above * p)), density / (below * above)

        high = np.where(floor < p, high, low)
        return np.where(floor < p, solve(log_odds, start, low, high), -np.inf)

    def _share_at_bottom(self) -> np.ndarray:
        """Zeros, which a logarithmic axis has no place for."""
        points = (block for block in self.blocks if isinstance(block, Points))
        shares = (weighted_sum(block.weight, np.isinf(block.position)) for block in points)
        return sum(shares, np.zeros((1, 1)))

    def _bracket(self, p: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The average, lowest and highest of the pieces' own quantiles."""
        own = np.concatenate([block.quantile(p[..., None]) for block in self.blocks], axis=-1)
        weight = np.concatenate([block.weight for block in self.blocks], axis=-1)
        high = _extreme(np.maximum, own)
        if np.isinf(own).any():
            own = np.where(np.isinf(own), high[..., None], own)
        low = _extreme(np.minimum, own)
        return np.clip(weighted_sum(weight, own), low, high), low, high

    def _count_quantile(self, p: float) -> np.ndarray:
        low, high = np.full(self.shape, -1.0), np.full(self.shape, np.inf)
        while (high - low > 1).any():
            middle = np.where(np.isinf(high), 4 * low + 7, (low + high + 1) // 2)
            reached = ~(self.tails(middle)[0] < p)
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        return high


def _total_weight(blocks: list[Pieces]) -> Any:
    return sum(block.weight.sum(axis=-1) for block in blocks)


def _extreme(pick: np.ufunc, values: np.ndarray) -> np.ndarray:
    """NumPy is slow to reduce a short last axis."""
    if values.shape[-1] > 16:
        return pick.reduce(values, axis=-1)
    return reduce(pick, np.moveaxis(values, -1, 0))
