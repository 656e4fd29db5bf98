"""Refusing a job that would not fit in memory, before it starts."""

MOST_VALUES = 500_000_000
"""The largest array that a call may ask for: 4 GB."""

MOST_GROUPS = 2_000_000
"""Of one term. A hundred draws of as many effects take 1.6 GB."""


def require_room(values: int, what: str, fix: str) -> None:
    if values > MOST_VALUES:
        raise ValueError(f"{what} would take {8e-9 * values:,.0f} GB of memory. {fix}")
