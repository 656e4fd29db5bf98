"""Everything about the distribution of an answer but the values of its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from bambi_binned.latent import Latent, Parameter
from bambi_binned.latent.distribution import Distribution
from bambi_binned.latent.native import run
from bambi_binned.latent.record import ROLES, Link
from bambi_binned.likelihood.kernel import RANGE, SUPPORT, ZERO, kernel

TO_LINK: dict[Link, Any] = {"identity": np.asarray, "log": np.log, "logit": logit}
FROM_LINK: dict[Link, Any] = {"identity": np.asarray, "log": np.exp, "logit": expit}


@dataclass(frozen=True)
class Law:
    """A latent family, perhaps mixed, truncated or with a point mass at zero.

    `eta` is always an array of the parameters on their link scale, in the order of `links`, along
    its last axis.

    Attributes:
        support: The bounds to which the hidden quantity is truncated, in the user's units.
        base: The base of random rounding, or 0.
    """

    latent: Latent
    components: int = 1
    shared_dispersion: bool = False
    has_zero: bool = False
    support: tuple[float, float] | None = None
    base: int = 0

    @cached_property
    def component_parameters(self) -> list[list[Parameter]]:
        """For each component, the parameters of its latent family under their own names."""
        lists = [list(self.latent.parameters) for _ in range(self.components)]
        if len(self.latent.parameters) > 1 and not self.shared_dispersion:
            for number, own in enumerate(lists[1:], start=2):
                own[1] = replace(own[1], name=f"{own[1].name}{number}")
        return lists

    @cached_property
    def links(self) -> dict[str, Link]:
        links: dict[str, Link] = {}
        for number, own in enumerate(self.component_parameters, start=1):
            if number > 1:
                links[f"gap{number}"] = "log"
            links |= {parameter.name: parameter.link for parameter in own}
            if number > 1:
                links[f"share{number}"] = "logit"
        return links | ({"zero": "logit"} if self.has_zero else {})

    @cached_property
    def _columns(self) -> np.ndarray:
        """Per component, the columns of eta for its four roles, gap and share; -1 for none."""
        column = {name: i for i, name in enumerate(self.links)}
        table = np.full((self.components, 6), -1)
        for c, own in enumerate(self.component_parameters):
            for parameter in own:
                table[c, ROLES.index(parameter.role)] = column[parameter.name]
            table[c, 4:] = column.get(f"gap{c + 1}", -1), column.get(f"share{c + 1}", -1)
        return table

    @property
    def _mu_role(self) -> int:
        return ROLES.index(self.latent.parameters[0].role)

    def layout(self) -> np.ndarray:
        """This law as the kernel reads it. It holds addresses, so it is good for one process."""
        size = len(self.links)
        head = [size, self.components, self.latent.is_count, self.base, self._mu_role]
        zero_column = size - 1 if self.has_zero else -1
        words = [*self.latent.shape.addresses(), *head, zero_column, *self._columns.ravel()]
        return np.array(words, dtype=np.int64)

    def eta(self, values: Mapping[str, Any]) -> np.ndarray:
        """From parameters by name."""
        linked = [TO_LINK[link](values[name]) for name, link in self.links.items()]
        return np.stack(np.broadcast_arrays(*linked), axis=-1, dtype=float)

    def split(self, eta: np.ndarray) -> tuple[np.ndarray, Distribution]:
        """The share and the distribution of each component, along a new last axis."""
        padded = np.concatenate([eta, np.zeros((*eta.shape[:-1], 1))], axis=-1)
        roles = [padded[..., self._columns[:, role]] for role in range(4)]
        shares = np.ones_like(roles[0])
        for c, (gap, share) in enumerate(self._columns[1:, 4:], start=1):
            roles[self._mu_role][..., c:] += np.exp(eta[..., [gap]])
            shares[..., :c] *= expit(-eta[..., [share]])
            shares[..., c] = expit(eta[..., share])
        return shares, Distribution(self.latent, roles[0], np.exp(roles[1]), *roles[2:])

    def zero_share(self, eta: np.ndarray) -> np.ndarray:
        return expit(eta[..., -1]) if self.has_zero else np.zeros(eta.shape[:-1])

    def bounds(self) -> tuple[float, float]:
        """The range of the hidden quantity, in the user's units."""
        return self.support or (self.latent.axis.bottom, self.latent.axis.top)

    def is_zero(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return (lower == 0) & (upper == 0) & self.has_zero

    def table(self, lower: Any, upper: Any, xp: Any = np) -> Any:
        """The kernel's table for bounds in the user's units. Counts include both ends."""
        axis = self.latent.axis
        if self.latent.is_count:
            lower, upper = xp.maximum(lower, 0.0), upper + 1
        kind = xp.where(self.is_zero(lower, upper), ZERO, RANGE) if self.has_zero else RANGE
        width = axis.width(lower, upper, xp)
        columns = axis.forward(lower, xp), axis.forward(upper, xp), width, kind
        return xp.stack(xp.broadcast_arrays(*columns), axis=-1)

    def support_table(self) -> np.ndarray:
        """The one cell by which truncation divides."""
        table = self.table(*np.array(self.bounds())[:, None])
        table[:, 3] = SUPPORT
        return table

    def log_jacobian(self, lower: Any, upper: Any, xp: Any = np) -> Any:
        """What an exact value adds to the kernel's result to be a density in the user's units."""
        axis = self.latent.axis
        exact = (lower >= upper) & (lower > axis.bottom) & (lower < axis.top)
        return xp.where(exact, axis.log_slope(lower, xp), 0.0)

    def evaluate(
        self, start: np.ndarray, table: np.ndarray, eta: np.ndarray, weight: Any = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Run the kernel on eta[..., pattern, parameter].

        Returns the log probability of each cell, and the gradient of their weighted sum.
        """
        eta = np.ascontiguousarray(eta, dtype=float)
        if eta.shape[-2:] != (len(start) - 1, len(self.links)) or start[-1] != len(table):
            raise ValueError(f"Parameters of shape {eta.shape} do not fit these cells.")
        logp, gradient = np.empty((*eta.shape[:-2], len(table))), np.empty(eta.shape)
        run(
            kernel(),
            self.layout(),
            int(np.prod(eta.shape[:-2])),
            len(start) - 1,
            np.ascontiguousarray(start, dtype=np.int64),
            np.ascontiguousarray(table, dtype=float),
            eta,
            np.ascontiguousarray(np.broadcast_to(weight, len(table)), dtype=float),
            logp,
            gradient,
        )
        return logp, gradient

    def probabilities(self, lower: np.ndarray, upper: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """The probability of each of the same bins under each eta, along a new last axis."""
        table = self.table(lower, upper)
        if self.support:
            table = np.concatenate([table, self.support_table()])
        logp = self.evaluate(np.array([0, len(table)]), table, eta[..., None, :])[0]
        if self.support:
            logp = logp[..., :-1] - np.where(self.is_zero(lower, upper), 0.0, logp[..., -1:])
        return np.exp(logp)
