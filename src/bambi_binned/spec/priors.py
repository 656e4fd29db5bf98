"""Priors as plain records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

SHARED_SCALE = "tau"
"""The name of the scale that the coefficients of a suppressed table share."""


@dataclass(frozen=True, eq=False)
class Prior:
    """A distribution under its name in PyMC.

    Attributes:
        args: Numbers, arrays, or for a learned argument a `Prior` of its own.
        dist: Makes the PyMC variable, if the name is not one of PyMC's.
        noncentered: Whether PyMC samples a group term's effects in units of their scale.
    """

    name: str
    args: Mapping[str, Any] = field(default_factory=dict)
    dist: Callable[..., Any] | None = None
    noncentered: bool = True

    @classmethod
    def of(cls, name: str, **args: Any) -> "Prior":
        return cls(name, args)

    @classmethod
    def shared_scale(
        cls, scale: "Prior", nu: float = np.inf, factor: np.ndarray | float = 1.0
    ) -> "Prior":
        """StudentT(nu, 0, tau * factor), where `scale` is the prior of the model's one `tau`."""
        return cls.of("SharedScale", nu=nu, factor=factor, scale=scale)

    @property
    def shares_scale(self) -> bool:
        return self.name == "SharedScale" and "scale" in self.args

    @property
    def is_exchangeable(self) -> bool:
        """Whether the term's effects are StudentT(`nu`, `mu`, `sigma` * `factor`).

        With a `level_scale`, each level of a small factor multiplies `sigma` by a draw from it.
        """
        return self.name == "Exchangeable"

    def same_as(self, other: object) -> bool:
        """Whether `other` is exactly this distribution."""
        if not isinstance(other, Prior):
            return False
        if (self.name, self.dist, self.args.keys()) != (other.name, other.dist, other.args.keys()):
            return False
        return all(
            value.same_as(other.args[key])
            if isinstance(value, Prior)
            else np.array_equal(np.squeeze(value), np.squeeze(other.args[key]))
            for key, value in self.args.items()
        )


FLAT = Prior("Flat")


@dataclass(frozen=True)
class Potential:
    """A function of some variables, by name, that is added to the log posterior."""

    variables: tuple[str, ...]
    function: Callable[..., Any]
