"""Everything about the distribution of an answer but the values of its parameters."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from bambi_binned.latent import Latent, Parameter
from bambi_binned.latent.distribution import Distribution
from bambi_binned.latent.learned_axis import LearnedAxis, stretch_of
from bambi_binned.latent.record import ROLES, Link

MOST_COMPONENTS = 6

TO_LINK: dict[Link, Any] = {"identity": np.asarray, "log": np.log, "logit": logit}
FROM_LINK: dict[Link, Any] = {"identity": np.asarray, "log": np.exp, "logit": expit}


class RoundingRule(Protocol):
    """How a publisher rounds counts at random."""

    def chance(self, counts: np.ndarray, printed: np.ndarray) -> np.ndarray:
        """The probability that each count is printed as given. The arrays broadcast."""


@dataclass(frozen=True)
class Law:
    """A latent family, perhaps mixed, truncated or with a point mass at zero.

    `eta` is always an array of the parameters on their link scale, in the order of `links`, along
    its last axis.

    Attributes:
        support: The bounds to which the hidden quantity is truncated, in the user's units.
        rounding: The rule by which answers with a `rounded` value were printed.
        knots: The rising knots of a `LearnedAxis`, on the family's axis. Every bound goes through
            it before it is standardised, so calls then need `log_slopes`.
        anchored: Between these positions, the outermost knots are those that h keeps in place.
        heaps: Exact values that many gave, in the user's units. Each has a stretch between knots.
    """

    latent: Latent
    components: int = 1
    shared_dispersion: bool = False
    has_zero: bool = False
    support: tuple[float, float] | None = None
    rounding: RoundingRule | None = None
    knots: tuple[float, ...] = ()
    anchored: tuple[float, float] = (-np.inf, np.inf)
    heaps: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        knots = np.asarray(() if self.knots is None else self.knots, dtype=float)
        object.__setattr__(self, "knots", tuple(knots.tolist()))
        if not self.knots:
            return
        if len(knots) < 2 or not (np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            raise ValueError("A learned axis needs at least two finite, rising knots.")
        if self.components > 1 or self.latent.is_count:
            raise ValueError("A learned axis needs one component of a continuous family.")

    @property
    def stretches(self) -> int:
        """The number of log slopes."""
        return max(len(self.knots) - 1, 0)

    @property
    def anchors(self) -> tuple[int, int]:
        """The numbers of the two knots that h keeps in place."""
        low, high = self.anchored
        return bisect_left(self.knots, low), bisect_right(self.knots, high) - 1

    def slopes_for(self, leading: tuple[int, ...], log_slopes: ArrayLike | None) -> np.ndarray:
        """The log slopes as `[*leading, K]`. Their own leading axes are the first of those."""
        if not self.knots:
            return np.empty((*leading, 0))
        if log_slopes is None or np.shape(log_slopes)[-1:] != (self.stretches,):
            raise ValueError(f"This learned axis needs {self.stretches} log slopes for each draw.")
        slopes = np.asarray(log_slopes, dtype=float)
        missing = tuple(range(slopes.ndim - 1, len(leading)))
        return np.broadcast_to(np.expand_dims(slopes, missing), (*leading, self.stretches))

    def learned_axis(self, log_slopes: np.ndarray | None) -> LearnedAxis:
        """The map h under these draws."""
        draws = () if log_slopes is None else np.shape(log_slopes)[:-1]
        return LearnedAxis(self.knots, self.slopes_for(draws, log_slopes), self.anchors)

    def stretch_around(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The knots on either side of each value, in the user's units."""
        axis = self.latent.axis
        stretch = stretch_of(self.knots, axis.forward(values))
        knots = axis.backward(np.array(self.knots))
        return knots[stretch], knots[stretch + 1]

    def chance_of_printing(self, counts: np.ndarray, printed: np.ndarray) -> np.ndarray:
        """The probability that random rounding prints each count as given."""
        assert self.rounding
        return self.rounding.chance(counts, printed)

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

    def eta(self, values: Mapping[str, Any]) -> np.ndarray:
        """From parameters by name."""
        linked = [TO_LINK[link](values[name]) for name, link in self.links.items()]
        return np.stack(np.broadcast_arrays(*linked), axis=-1, dtype=float)

    def split(
        self, eta: np.ndarray, trials: ArrayLike | None = None
    ) -> tuple[np.ndarray, Distribution]:
        """The share and the distribution of each component, along a new last axis.

        Binomial counts need `trials`, which broadcast against the leading axes of eta.
        """
        columns = [*np.moveaxis(eta, -1, 0), np.zeros(eta.shape[:-1])]
        roles = [np.stack([columns[x] for x in role], axis=-1) for role in self._columns.T[:4]]
        shares = np.ones_like(roles[0])
        for c, (gap, share) in enumerate(self._columns[1:, 4:], start=1):
            roles[self._mu_role][..., c:] += np.exp(eta[..., [gap]])
            shares[..., :c] *= expit(-eta[..., [share]])
            shares[..., c] = expit(eta[..., share])
        location, log_scale, a, b = roles
        parts = Distribution(self.latent, location, np.exp(log_scale), a, b)
        if trials is not None and self.latent.shape.has_trials:
            parts = replace(parts, trials=np.broadcast_to(np.expand_dims(trials, -1), a.shape))
        return shares, parts

    def zero_share(self, eta: np.ndarray) -> np.ndarray:
        return expit(eta[..., -1]) if self.has_zero else np.zeros(eta.shape[:-1])

    def bounds(self) -> tuple[float, float]:
        """The range of the hidden quantity, in the user's units."""
        return self.support or (self.latent.axis.bottom, self.latent.axis.top)

    def is_zero(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return (lower == 0) & (upper == 0) & self.has_zero

    def limits(self, seen_above: ArrayLike, seen_below: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The range in which an answer with its own truncation could have been seen."""
        bottom, top = self.support or (-np.inf, np.inf)
        return np.maximum(seen_above, bottom), np.minimum(seen_below, top)

    def is_truncated(self, bottom: np.ndarray, top: np.ndarray) -> np.ndarray:
        """Whether such limits leave out any of the family's values."""
        return (bottom > self.latent.axis.bottom) | (top < self.latent.axis.top)

    def on_axis(
        self, lower: np.ndarray, upper: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The edges and the width of ranges in the user's units. Counts include both ends."""
        axis = self.latent.axis
        if self.latent.is_count:
            lower = np.maximum(lower, 0.0)
            upper = upper + 1
        return axis.forward(lower), axis.forward(upper), axis.width(lower, upper)

    def log_jacobian(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """What an exact value adds to the kernel's result to be a density in the user's units."""
        axis = self.latent.axis
        exact = (lower == upper) & (lower > axis.bottom) & (lower < axis.top)
        return np.where(exact, axis.log_slope(lower), 0.0)
