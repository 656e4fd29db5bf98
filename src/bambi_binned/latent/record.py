"""A latent family: a standard shape, placed on an axis by named parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bambi_binned.latent.axis import Axis
from bambi_binned.latent.shape import Shape

type Link = Literal["identity", "log", "logit"]

ROLES = ("location", "scale", "a", "b")


@dataclass(frozen=True)
class Parameter:
    """One parameter of a latent family.

    Attributes:
        name: Its name in formulas, priors and the posterior.
        role: What its value on the link scale is to the shape: the location, the log of the
            scale, or the shape parameter a or b.
        link: The link of its formula.
        center: The default prior of a shape parameter is normal on the link scale, with this
            mean. The priors of `mu` and of a scale come from the bin edges instead.
        spread: The standard deviation of that prior.
        match: For a shape parameter that sets the dispersion, in place of `center`: its value on
            the link scale, given a location and a standard deviation on the axis.

    Examples:
        >>> import bambi_binned as bb
        >>> tail_weight = bb.Parameter("q", "a", center=0.5, spread=0.75)
    """

    name: str
    role: Literal["location", "scale", "a", "b"]
    link: Link = "log"
    center: float = 0.0
    spread: float = 1.0
    match: Callable[[float, float], float] | None = None


MU = Parameter("mu", "location", "identity")
SIGMA = Parameter("sigma", "scale")


@dataclass(frozen=True)
class Latent:
    """The distribution of the hidden quantity.

    The first parameter is `mu`. The second, if any, sets the dispersion, and each component of a
    mixture has its own. Components share any others.

    Attributes:
        name: What messages and tables call the family.
        shape: The standard distribution.
        axis: `IDENTITY`, `LOG` or `LOGIT`, from `bambi_binned.latent.axis`.
        parameters: By default a location `mu` and a scale `sigma`.

    Examples:
        >>> import math
        >>> import bambi_binned as bb
        >>> from bambi_binned.latent.axis import LOG
        >>> def tail(z, constants):
        ...     return bb.Tail(math.copysign(1.0, z), 0.5, 0.5, log_factor=-abs(z))
        >>> def density(z, constants):
        ...     return bb.LogDensity(-abs(z) - math.log(2), -math.copysign(1.0, z))
        >>> bb.Latent("loglaplace", bb.Shape(tail, density, tail_index=lambda a, b: 1.0), LOG)
        Latent(loglaplace: mu, sigma)
    """

    name: str
    shape: Shape
    axis: Axis
    parameters: tuple[Parameter, ...] = (MU, SIGMA)

    def __post_init__(self) -> None:
        if not isinstance(self.axis, Axis):
            raise TypeError(
                "axis must be IDENTITY, LOG or LOGIT from bambi_binned.latent.axis, "
                f"not {self.axis!r}."
            )
        names = [p.name for p in self.parameters]
        roles = {p.role for p in self.parameters}
        if names[:1] != ["mu"] or not len(names) == len(set(names)) == len(roles & set(ROLES)):
            raise ValueError(
                f"The parameters of {self.name} must start with mu, and each needs its own name "
                f"and its own role among {', '.join(ROLES)}."
            )

    @property
    def is_count(self) -> bool:
        return self.axis.kind == "count"

    def __repr__(self) -> str:
        return f"Latent({self.name}: {', '.join(p.name for p in self.parameters)})"
