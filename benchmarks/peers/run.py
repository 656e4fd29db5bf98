"""The settings that all samplers share, and the record of one run."""

from dataclasses import dataclass

import joblib
import xarray as xr

CHAINS = 4
DRAWS = 1_000
CORES = min(CHAINS, joblib.cpu_count())


@dataclass(frozen=True)
class Run:
    """One seed's draws and what they cost."""

    parameters: xr.Dataset  # on their natural scale, with no standardised or per-row variables
    divergent_share: float
    seconds: float  # wall time of warm-up and sampling
    cpu_seconds: float
