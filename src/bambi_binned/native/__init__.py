"""The only place for addresses, intrinsics and the compile cache.

Compiled code elsewhere is plain Python over arrays and records:

- a `Record` holds named arrays, numbers, other records and compiled functions;
- an `entry` is compiled and cached by itself, and is called from Python or through a record;
- a `helper` is compiled into the entries that call it.
"""

from bambi_binned.native.arrays import (
    add_multiple,
    aligned_rows,
    copy,
    dot,
    fill,
    sum_of,
    whole_lines,
)
from bambi_binned.native.functions import Entry, entry, helper, inline, summing, used_once
from bambi_binned.native.intrinsics import acquire, bits_of, float_of, reals_at, release, where
from bambi_binned.native.records import (
    Address,
    Flags,
    Indices,
    Integers,
    Numbers,
    RealCube,
    RealMatrix,
    Reals,
    Record,
    python_only,
)

__all__ = [
    "Address",
    "Entry",
    "Flags",
    "Indices",
    "Integers",
    "Numbers",
    "RealCube",
    "RealMatrix",
    "Reals",
    "Record",
    "acquire",
    "add_multiple",
    "aligned_rows",
    "bits_of",
    "copy",
    "dot",
    "entry",
    "fill",
    "float_of",
    "helper",
    "inline",
    "python_only",
    "reals_at",
    "release",
    "sum_of",
    "summing",
    "used_once",
    "where",
    "whole_lines",
]
