"""How we tell users about their data."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

_LIBRARIES = (str(files("bambi")), str(files("bambi_binned")))

log = logging.getLogger("bambi_binned")

# As in Bambi and PyMC, notes are shown unless the user has set up logging for themselves.
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)
if not log.hasHandlers():
    log.addHandler(logging.StreamHandler())


@contextmanager
def without_notes() -> Iterator[None]:
    """For reading data again that the user has already been told about. Warnings still show."""
    level = log.level
    log.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def without_deprecations() -> Iterator[None]:
    """Bambi and ArviZ use a name that xarray has deprecated, which a user can do nothing about."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "DataTree.ds is deprecated", FutureWarning)
        yield


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep inside Bambi we are."""
    warnings.warn(message, category, skip_file_prefixes=_LIBRARIES)
