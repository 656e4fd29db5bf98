"""The logger on which we tell users what was done with their data."""

import logging

log = logging.getLogger("bambi_binned")

# As in Bambi and PyMC, notes are shown unless the user has set up logging for themselves.
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)
if not log.hasHandlers():
    log.addHandler(logging.StreamHandler())
