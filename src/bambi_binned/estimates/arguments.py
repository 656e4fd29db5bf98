"""Checking the arguments that estimates and checks share."""

from numbers import Integral, Real
from typing import Any

import pandas as pd

CI_PROB = 0.9

_CELLS_FOR_4000_DRAWS = 12
_CELLS_FOR_400_DRAWS = 20_000
"""With more cells than each of these, the default number of draws falls in proportion."""


def interval_ends(ci_prob: float) -> tuple[float, float]:
    if not isinstance(ci_prob, Real) or not 0 < ci_prob < 1:
        raise ValueError(f"ci_prob must lie between 0 and 1, such as 0.9, not {ci_prob!r}.")
    return (1 - ci_prob) / 2, (1 + ci_prob) / 2


def whole_number(value: Any, name: str, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}.")


def draws_to_use(draws: int | None, cells: int) -> int:
    """The user's number, or what an estimate of this many cells can afford."""
    if draws is not None:
        whole_number(draws, "draws", 1)
        return draws
    cells = max(cells, 1)
    # Below 400 the ends of an interval get noisy, which is worth some wait.
    enough = min(400, 400 * _CELLS_FOR_400_DRAWS // cells)
    return max(4000 * _CELLS_FOR_4000_DRAWS // cells, enough, 100)


def listed(values: Any) -> list[Any]:
    """None, one value or several, as a list."""
    return [] if values is None else list(values) if pd.api.types.is_list_like(values) else [values]
