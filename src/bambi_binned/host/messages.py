"""How we tell users about their data."""

import logging
from typing import Any

import pandas as pd

log = logging.getLogger("bambi_binned")

# As in Bambi and PyMC, notes are shown unless the user has set up logging for themselves.
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)
if not log.hasHandlers():
    log.addHandler(logging.StreamHandler())


def some_rows(rows: pd.Index) -> str:
    """Such as "row 3 (and 2 more)"."""
    more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
    return f"row {first_of(rows)!r}{more}"


def first_of(values: Any) -> Any:
    """The first value, as a plain Python object that prints as the user wrote it."""
    return pd.Index(values[:1]).tolist()[0]
