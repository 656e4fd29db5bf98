"""What the functions of a shape return. `a` and `b` are shape parameters on their link scale."""

from bambi_binned.latent.elementary import exp
from bambi_binned.native import Numbers, inline

UPPER = 1.0
LOWER = -1.0
UNDERFLOW = -500.0
"""A tail whose log is below this needs a `log_factor`."""


class Tail(Numbers):
    """The smaller tail at z. For a count, the lower tail is P(Y < z).

    Attributes:
        side: `UPPER`, which is 1, or `LOWER`, which is -1.
        probability: The probability in that tail.
        density: The density at z. Counts leave it 0.
        by_a: The derivative of `probability` in a.
        by_b: Its derivative in b.
        log_factor: The four numbers above are all to be multiplied by exp of this, so that none
            underflows. Cells are fastest where it is 0.

    Examples:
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
    """The log density at z, or for a count log P(Y = z), and its derivatives in z, a and b.

    Examples:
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
