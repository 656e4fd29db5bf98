"""Random numbers that belong to a draw of the fit, whichever other draws a call uses.

Each is a hash of the draw's number and its own (SplitMix64, of Steele, Lea and Flood 2014).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from scipy.special import ndtri

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)


def scrambled(key: Any, number: Any) -> Any:
    """The 64 random bits with this number in the sequence `key`. Both are of `np.uint64`."""
    bits = key + (number + np.uint64(1)) * _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))


@dataclass
class Noise:
    """Serves as a NumPy generator, for arrays that have the draws along their first axis.

    Attributes:
        keys: The sequence of each draw.
        used: How many numbers each sequence has given.
    """

    keys: np.ndarray
    used: int = 0

    @classmethod
    def of(cls, seeds: Sequence[int], draws: np.ndarray) -> "Noise":
        key = np.random.SeedSequence(seeds).generate_state(1, np.uint64)
        return cls(scrambled(key, draws.astype(np.uint64)))

    def random(self, shape: tuple[int, ...]) -> np.ndarray:
        """Uniform, and never 0 or 1."""
        numbers = np.arange(self.used, self.used + prod(shape[1:]), dtype=np.uint64)
        self.used += len(numbers)
        bits = scrambled(self.keys[:, None], numbers)
        return (((bits >> np.uint64(12)) + 0.5) / 2**52).reshape(shape)

    def uniform(self, low: float, high: float, shape: tuple[int, ...]) -> np.ndarray:
        return low + (high - low) * self.random(shape)

    def standard_normal(self, shape: tuple[int, ...]) -> np.ndarray:
        return ndtri(self.random(shape))
