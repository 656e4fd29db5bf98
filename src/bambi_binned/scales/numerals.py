"""Printed numbers, under either convention for the decimal mark."""

import re
from fractions import Fraction
from typing import NamedTuple

from bambi_binned.scales.refusals import Unreadable

# Everything that belongs to one number; `read_numeral` decides whether it is well formed.
NUMERAL = (
    r"(?:[0-9]{1,3} )?[1-7]/[2348](?![0-9])"
    r"|[0-9]+(?:\.[0-9]+)?e[-+]?[0-9]{1,2}(?![0-9])"
    r"|(?:[0-9]{1,3}(?:[ '][0-9]{3}(?![0-9]))+|[0-9]+|\.[0-9]+)(?:[.,][0-9]+)*"
)
_MAX_LENGTH = 30
_WELL_FORMED = {
    mark: re.compile(
        r"(?P<whole>\d*"
        rf"|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+"
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"  # Indian: 12,34,567
        rf"(?:[{mark}](?P<decimals>\d+))?"
    )
    for mark, group in (".,", ",.")
}


class Numeral(NamedTuple):
    value: Fraction
    step: Fraction  # one unit of the last printed digit; zero where there is no such digit


def read_numeral(text: str, decimal_mark: str) -> Numeral:
    if len(text) > _MAX_LENGTH:
        raise Unreadable("has a number with too many digits")
    if "/" in text:
        *whole, part = text.split()
        if Fraction(part) >= 1:
            raise Unreadable(f"has {text!r}, which may or may not be a fraction")
        return Numeral(sum(map(int, whole)) + Fraction(part), Fraction(0))
    if "e" in text:
        return Numeral(Fraction(text), Fraction(0))
    match = _WELL_FORMED[decimal_mark].fullmatch(text)
    if not match:
        raise Unreadable(f"has the number {text!r}, whose separators do not fit the scale")
    decimals = match["decimals"] or ""
    step = Fraction(1, 10 ** len(decimals))
    return Numeral(int(re.sub(r"\D", "", match["whole"]) + decimals) * step, step)
