"""The sinh-arcsinh normal of Jones and Pewsey (2009): a normal with a skew and a tail weight."""

import math

from bambi_binned.latent.elementary import exp, log
from bambi_binned.native import inline


@inline
def normal_score(z: float, skew: float, power: float) -> float:
    """sinh(power * asinh(z) - skew), which is standard normal. `power` is exp(b)."""
    size = abs(z)
    grown = exp(power * math.copysign(log(size + math.sqrt(size * size + 1)), z) - skew)
    return (grown - 1 / grown) / 2
