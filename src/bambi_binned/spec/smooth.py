"""The smoother `hsgp()`: a Gaussian process as sines on a box (Solin and Särkkä 2020).

Each sine's weight is normal, with the process's spectral density at its frequency as the variance.
The sines and their order are PyMC's. Saved fits hold their weights, so neither must change.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import poch

from bambi_binned.spec.priors import Prior

SMOOTHNESS = {"Matern32": 1.5, "Matern52": 2.5, "ExpQuad": 1e12}
"""Matérn's nu. The exponentiated quadratic is its limit."""


@dataclass(frozen=True, eq=False)
class Smooth:
    """The basis of one term. Its weights are laid out as [sine, group].

    Attributes:
        name: The call, as the user wrote it.
        middle: The middle of the box, as [group, variable], in the predictors' units.
        half_width: Its reach to each side, likewise.
        unit: The length that counts as 1 for `ell`.
        sines: How many there are along each variable.
        groups: The levels of `by=`, each of which has a function of its own.
        shares_cov: Whether the groups have one `sigma` and one `ell`.
        is_isotropic: Whether the variables have one `ell`.
    """

    name: str
    middle: np.ndarray
    half_width: np.ndarray
    unit: float
    sines: tuple[int, ...]
    smoothness: float
    groups: np.ndarray | None
    shares_cov: bool
    is_isotropic: bool

    @cached_property
    def _half_waves(self) -> np.ndarray:
        """Across the box, as [sine, variable]."""
        numbers = np.meshgrid(*(np.arange(1, count + 1) for count in self.sines))
        return np.column_stack([own.ravel() for own in numbers])

    @cached_property
    def frequencies(self) -> np.ndarray:
        """As [weight, variable], for each `unit`."""
        per_group = self._half_waves[:, None] * np.pi * self.unit / (2 * self.half_width)
        return per_group.reshape(-1, len(self.sines))

    @property
    def slowest(self) -> np.ndarray:
        """The weights of the few sines that make a slope and a bend along each variable."""
        is_slow = self._half_waves.sum(axis=1) <= len(self.sines) + 1
        return np.flatnonzero(np.repeat(is_slow, len(self.middle)))

    def columns(self, values: np.ndarray) -> np.ndarray:
        """As [row, weight], from the variables, followed by the group's number if there is one."""
        variables = len(self.sines)
        group = np.zeros(len(values), int) if self.groups is None else values[:, -1].astype(int)
        if (group < 0).any():
            raise ValueError(
                f"{self.name} has no curve for a level of by= that it was not fitted to. Keep to "
                f"{', '.join(map(str, np.ravel(np.asarray(self.groups))[:8]))}."
            )
        values = values[:, :variables]
        lower, upper = ((self.middle + side * self.half_width)[group] for side in (-1, 1))
        if (is_outside := (values <= lower) | (values >= upper)).any():
            first = tuple(np.argwhere(is_outside)[0])
            raise ValueError(
                f"{self.name} reaches from {lower[first]:g} to {upper[first]:g}, and says nothing "
                f"of {values[first]:g}. Fit it with a larger c or L, and raise m in proportion."
            )
        x = np.zeros((len(values), len(self._half_waves), len(self.middle)))
        x[np.arange(len(x)), :, group] = self.sines_at(values, group)
        return x.reshape(len(x), -1)

    def sines_at(self, values: np.ndarray, group: np.ndarray) -> np.ndarray:
        """As [row, sine], each row on the box of its group."""
        half_width = self.half_width[group]
        angles = np.pi / 2 * (1 + (values - self.middle[group]) / half_width)
        product = np.sqrt(self.unit / half_width).prod(axis=1, keepdims=True)
        for angle, half_waves in zip(angles.T, self._half_waves.T, strict=True):
            product = product * np.sin(np.outer(angle, half_waves))
        return product

    def dims(self, name: str) -> dict[str, dict[str, Any]]:
        """Those of the weights, `sigma` and `ell` in a fit that calls the term `name`."""
        name = name.removesuffix("_weights")
        by = {} if self.groups is None else {f"{name}_by": self.groups}
        sigma = {} if self.shares_cov else by
        variables = {} if self.is_isotropic else {f"{name}_var": np.arange(len(self.sines))}
        weights = {f"{name}_weights_dim": np.arange(len(self._half_waves))}
        return {"weights": weights | by, "sigma": sigma, "ell": variables | sigma}

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        """Which value of `sigma` serves each [weight], and of `ell` each [weight, variable]."""
        groups = 1 if self.shares_cov else len(self.middle)
        group = np.arange(len(self.frequencies)) % groups
        variable = np.arange(len(self.sines)) * (not self.is_isotropic)
        return {"sigma": group, "ell": variable * groups + group[:, None]}

    @property
    def decay_power(self) -> float:
        return (self.smoothness + len(self.sines) / 2) / 2

    @property
    def peak(self) -> float:
        """The sd of a weight at a frequency of zero, if `sigma` and `ell` are 1."""
        nu, half = self.smoothness, len(self.sines) / 2
        return float(np.sqrt((2 * np.pi / nu) ** half * poch(nu, half)))

    def weight_sd(self, sigma: Any, ell: Any) -> Any:
        """From flat arrays or tensors of their values."""
        lengths = ell[self.places["ell"]]
        squares = ((lengths * self.frequencies) ** 2).sum(axis=1)
        decay = self.decay_power * np.log1p(squares / (2 * self.smoothness))
        level = self.peak * sigma[self.places["sigma"]]
        return level * np.exp(np.log(lengths).sum(axis=1) / 2 - decay)

    def default_prior(self, effect: float) -> Prior:
        """`effect` is the prior mean of `sigma`. `ell` keeps to what the sines can make.

        That is from about the box's half width over their number, up to the half width. A longer
        `ell` only flattens the function, and a shorter one adds nothing.
        """
        longest = np.log(self.half_width / self.unit).mean()
        width = max(np.log(self.sines).mean(), 1.0)
        ell = Prior.of("LogNormal", mu=float(longest - width / 2), sigma=float(width / 4))
        return Prior.of("HSGP", sigma=Prior.of("Exponential", lam=1 / effect), ell=ell)
