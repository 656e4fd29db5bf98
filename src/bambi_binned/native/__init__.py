"""The only place for addresses, intrinsics and the compile cache.

Compiled code elsewhere is plain Python over arrays and records:

- a `Record` holds named arrays, numbers, other records and compiled functions;
- an `entry` is compiled and cached by itself, and is called from Python or through a record;
- a `helper` is compiled into the entries that call it.
"""

from bambi_binned.native.functions import Entry, entry, helper, inline
from bambi_binned.native.intrinsics import bits_of, float_of, reals_at
from bambi_binned.native.records import (
    Address,
    Flags,
    Indices,
    Integers,
    RealCube,
    RealMatrix,
    Reals,
    Record,
)

__all__ = [
    "Address",
    "Entry",
    "Flags",
    "Indices",
    "Integers",
    "RealCube",
    "RealMatrix",
    "Reals",
    "Record",
    "bits_of",
    "entry",
    "float_of",
    "helper",
    "inline",
    "reals_at",
]
