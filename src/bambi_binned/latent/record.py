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
    """One parameter of a family of your own, for the `parameters` of a `Latent`.

    Parameters
    ----------
    name : str
        Its name in formulas, priors and the posterior.
    role : {"location", "scale", "a", "b"}
        What its value on the link scale is to the `Shape`: the location, the log of the scale, or
        one of the two shape parameters.
    link : {"log", "identity", "logit"}
        The link of its formula.
    center, spread : float
        The mean and standard deviation of a shape parameter's default prior, which is normal on
        the link scale. The priors of `mu` and of a scale come from the bin edges instead.
    match : callable, optional
        For a shape parameter that sets the dispersion, in place of `center`.
        `match(location, deviation)` is its value on the link scale, given a location and a
        standard deviation on the axis.

    Examples
    --------
    >>> import bambi_binned as bb
    >>> mu = bb.Parameter("mu", "location", "identity")
    >>> sigma = bb.Parameter("sigma", "scale")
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
    """A family of your own for the hidden quantity, to pass to `Binned` in place of a name.

    On its axis, the hidden quantity is `mu + sigma * z`, where z has the standard shape.

    Parameters
    ----------
    name : str
        What messages and tables call the family.
    shape : Shape
        The distribution of z.
    axis : Axis
        `IDENTITY`, `LOG` or `LOGIT`, from `bambi_binned.latent.axis`. They suit any value, values
        above 0, and values between 0 and 1.
    parameters : tuple of Parameter
        By default a location `mu` and a scale `sigma`. The first must be `mu`. The second, if any,
        sets the dispersion, and each component of a mixture has its own. Components share any
        others.

    Examples
    --------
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
