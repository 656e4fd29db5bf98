"""How large a job may be, and how much of it is held at once."""

MOST_VALUES = 500_000_000
"""The largest array that a call may ask for: 4 GB."""

MOST_GROUPS = 2_000_000
"""Of one term. A hundred draws of as many effects take 1.6 GB."""

MOST_POINTWISE = 10_000_000
"""Above this many respondents, `loo` does not list each one."""

VALUES_AT_ONCE = 250_000
"""The size of a working array: large enough to repay a call to NumPy, and small enough to cache."""

CHECK_PROBABILITIES = 4_000_000
"""How many a predictive check works out, unless that would leave it too few draws."""


def require_room(values: int, what: str, fix: str) -> None:
    """Refuse a job that would not fit in memory, before it starts."""
    if values > MOST_VALUES:
        raise ValueError(f"{what} would take {8e-9 * values:,.0f} GB of memory. {fix}")


def block_length(width: int) -> int:
    """How many items of `width` values each make a working array."""
    return max(1, VALUES_AT_ONCE // max(1, width))


def blocks(count: int, width: int) -> list[slice]:
    """Split `count` items of `width` values each into working arrays."""
    step = block_length(width)
    return [slice(start, start + step) for start in range(0, count, step)]
