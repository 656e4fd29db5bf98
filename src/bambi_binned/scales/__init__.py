"""Answer scales and published cells: from the text people write to numeric bounds."""

from bambi_binned.scales.bins import Bins
from bambi_binned.scales.display import format_value
from bambi_binned.scales.units import TIME_UNITS

__all__ = ["TIME_UNITS", "Bins", "format_value"]
