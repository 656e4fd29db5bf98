"""An increasing map h of a family's axis, linear between knots, whose slopes are parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class LearnedAxis:
    """h keeps two knots in place, and carries on straight beyond the first and the last.

    The leading axes of `log_slopes` are draws. The methods take arrays whose leading axes are the
    same draws, or have length 1, and which may have more axes after those.

    Attributes:
        knots: K + 1 rising positions on the family's axis.
        log_slopes: `[..., K]`, the log slope of each stretch. Adding a constant changes nothing.
        anchors: The numbers of the two knots that stay in place.

    Examples:
        >>> axis = LearnedAxis([0.0, 1.0, 2.0], np.log([[1.0, 3.0], [1.0, 1.0]]), (0, 2))
        >>> axis.forward([[1.0, 3.0]]).round(2).tolist()
        [[0.5, 3.5], [1.0, 3.0]]
    """

    knots: Sequence[float] | np.ndarray
    log_slopes: np.ndarray
    anchors: tuple[int, int]

    @cached_property
    def slopes(self) -> np.ndarray:
        """h' on each stretch, `[..., K]`."""
        between = slice(*self.anchors)
        widths = np.diff(self.knots)[between]
        relative = np.exp(self.log_slopes - np.max(self.log_slopes, axis=-1, keepdims=True))
        return relative * (widths.sum() / (relative[..., between] @ widths))[..., None]

    @cached_property
    def heights(self) -> np.ndarray:
        """h at each knot, `[..., K + 1]`."""
        heights = np.insert((self.slopes * np.diff(self.knots)).cumsum(axis=-1), 0, 0.0, axis=-1)
        first = self.anchors[0]
        return self.knots[first] + (heights - heights[..., [first]])

    def forward(self, position: ArrayLike) -> np.ndarray:
        """h(position)."""
        stretch = stretch_of(self.knots, position)
        beyond = position - np.take(self.knots, stretch)
        return self._at(self.heights, stretch) + self._at(self.slopes, stretch) * beyond

    def backward(self, height: ArrayLike) -> np.ndarray:
        """The position at which h has this value."""
        height = self._aligned(height)
        draws = self.heights.shape[:-1]
        shape = draws + (1,) * (height.ndim - len(draws))
        stretch = np.zeros(np.broadcast_shapes(shape, height.shape), dtype=np.int16)
        for knot in range(1, len(self.knots) - 1):
            stretch += height >= self.heights[..., knot].reshape(shape)
        beyond = (height - self._at(self.heights, stretch)) / self._at(self.slopes, stretch)
        return np.take(self.knots, stretch) + beyond

    def _aligned(self, values: ArrayLike) -> np.ndarray:
        values = np.asarray(values)
        if 0 < values.ndim < self.slopes.ndim - 1:
            raise ValueError(f"An array of shape {values.shape} lacks some axes of the draws.")
        return values if values.ndim else values.reshape((1,) * (self.slopes.ndim - 1))

    def _at(self, table: np.ndarray, stretch: np.ndarray) -> np.ndarray:
        """table[draw, stretch[draw, ...]]."""
        stretch = self._aligned(stretch)
        draws = table.shape[:-1]
        first = np.arange(0, table.size, table.shape[-1])
        return table.take(first.reshape(draws + (1,) * (stretch.ndim - len(draws))) + stretch)


def stretch_of(knots: Sequence[float] | np.ndarray, position: ArrayLike) -> np.ndarray:
    """The stretch between knots whose line gives h at each position."""
    return np.searchsorted(np.asarray(knots)[1:-1], position, side="right")
