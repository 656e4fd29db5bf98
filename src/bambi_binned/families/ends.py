"""Where the hidden quantity ends, by the labels or by the user's word.

The end bins take in everyone for the likelihood, so only estimates keep to these ends.
"""

from numbers import Real
from typing import Any, Literal

import numpy as np

from bambi_binned.scales import Bins, format_value
from bambi_binned.spec.messages import log
from bambi_binned.spec.response import Response

type Ends = Literal["stated", "open", "truncate"] | tuple[float | None, float | None]

_TOO_FULL = 1.5
"""How many times as dense as its neighbour the last bin may be."""


def checked_ends(ends: Any, is_flexible: bool) -> Ends:
    if isinstance(ends, str) and ends in ("stated", "open", "truncate"):
        return ends  # type: ignore[return-value]
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2
    if not is_pair or not all(x is None or isinstance(x, Real) for x in ends):
        raise ValueError(
            'ends must be "stated", "open" or "truncate", or the least and greatest values as in '
            f"(None, 110), not {ends!r}."
        )
    if not is_flexible:
        raise ValueError(
            f"ends={ends!r} needs the default family, since a named one has tails of its own. To "
            'cut those off, close the end bins with overrides= in bb.Bins and pass ends="truncate".'
        )
    return ends[0], ends[1]


def stated_ends(response: Response, bins: Bins | None, ends: Ends) -> tuple[float, float]:
    """The bounds of the end bins, those of a percentage, or the user's."""
    if ends == "open":
        return -np.inf, np.inf
    if bins is None:
        lower, upper = response.observed.T
        least, greatest = -np.inf, np.inf
        is_telling = np.isfinite(response.observed).any(axis=1)
    else:
        lower, upper = bins.lower, bins.upper
        is_telling = lower < upper
        least, greatest = lower[is_telling].min(), upper[is_telling].max()
    is_telling &= ~response.law.is_zero(lower, upper)
    lower, upper = lower[is_telling], upper[is_telling]
    is_range = lower < upper

    def is_above_all(end: float) -> bool:
        return bool(np.where(is_range, lower < end, lower <= end).all())

    def is_below_all(end: float) -> bool:
        return bool(np.where(is_range, upper > end, upper >= end).all())

    # In whole percents, "0-9%" may start at -0.5 and "90-100%" end at 101.
    is_share = ((response.edges >= -0.5) & (response.edges <= 101)).all()
    if response.unit == "%" and is_share and is_below_all(0) and is_above_all(100):
        least, greatest = max(least, 0.0), min(greatest, 100.0)
    if isinstance(ends, str):
        return float(least), float(greatest)
    low, high = ends
    if not (low is None or is_below_all(low)) or not (high is None or is_above_all(high)):
        raise ValueError(
            f"ends={ends!r} leaves out some answers or options. The least value must be below "
            f"{upper.min():g}, and the greatest above {lower.max():g}."
        )
    return float(least if low is None else low), float(greatest if high is None else high)


def note_full_end(response: Response) -> None:
    """Those whose values are off a scale often choose its last option."""
    options, top = response.options, response.ends[1]
    if options is None or not options.disjoint or top == response.law.bounds()[1]:
        return
    *_, before, last = options.order[(options.lower < options.upper)[options.order]]
    answers = response.answers
    counts = np.bincount(answers.option, answers.frequency, len(options.labels))
    start = max(options.lower[before], response.ends[0])
    part = _TOO_FULL * (top - options.lower[last]) / (options.upper[before] - start)
    excess = counts[last] - part * counts[before]
    if response.unit != "%" and excess > 2 * np.sqrt(counts[last] + part**2 * counts[before]):
        log.info(
            f"{options.labels[last]!r} is so full that it may hold values above "
            f"{format_value(top, response.unit)}, where estimates stop. If so, pass "
            'ends="open" to the family.'
        )
