"""What the functions of a shape return. `a` and `b` are shape parameters on their link scale."""

from bambi_binned.latent.elementary import exp
from bambi_binned.native import Numbers, inline

UPPER = 1.0
LOWER = -1.0
UNDERFLOW = -500.0
"""A tail whose log is below this needs a `log_factor`."""


class Tail(Numbers):
    """What the `tail` function of a `Shape` returns: the smaller tail at z.

    Attributes
    ----------
    side : float
        1 for the upper tail and -1 for the lower. For a count, the lower tail is P(Y < z).
    probability : float
        The probability in that tail.
    density : float
        The density at z. Counts leave it 0.
    by_a, by_b : float
        The derivatives of `probability` in the shape parameters, on their link scale.
    log_factor : float
        `probability`, `density` and the derivatives are all to be multiplied by the exponential of
        this, so that none underflows. The likelihood is fastest where it is 0.

    Examples
    --------
    >>> import bambi_binned as bb
    >>> far_out = bb.Tail(side=1.0, probability=0.5, density=0.5, log_factor=-900.0)
    """

    side: float
    probability: float
    density: float
    by_a: float = 0.0
    by_b: float = 0.0
    log_factor: float = 0.0


class LogDensity(Numbers):
    """What the `density` function of a `Shape` returns.

    Attributes
    ----------
    value : float
        The log density at z, or for a count log P(Y = z).
    by_z : float
        Its derivative in z. Counts leave it 0.
    by_a, by_b : float
        Its derivatives in the shape parameters, on their link scale.

    Examples
    --------
    >>> import bambi_binned as bb
    >>> normal_at_two = bb.LogDensity(-2.919, by_z=-2.0)
    """

    value: float
    by_z: float
    by_a: float = 0.0
    by_b: float = 0.0


class Ratio(Numbers):
    """P(Y = z + 1) / P(Y = z) for a count, and the derivatives of its log in a and b."""

    value: float
    d_a: float
    d_b: float = 0.0


@inline
def split_factor(log_value: float) -> tuple[float, float]:
    """A number as its `log_factor`, which is 0 unless the number would underflow, and the rest."""
    underflows = log_value < UNDERFLOW
    return log_value if underflows else 0.0, exp(0.0 if underflows else log_value)
