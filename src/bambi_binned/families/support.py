"""The range of the hidden quantity: what a latent family reaches, and where the scale ends.

The end bins take in everyone for the likelihood, so only estimates keep to the stated ends.
"""

from numbers import Real
from typing import Any, Literal

import numpy as np

from bambi_binned.likelihood.law import Law
from bambi_binned.scales import Bins
from bambi_binned.spec.messages import log
from bambi_binned.spec.response import Options, Response

_MOST_LOSSES = 0.1

type Ends = Literal["stated", "open", "truncate"] | tuple[float | None, float | None]


def outside_support(law: Law, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Which ranges and exact values the law gives no probability or density."""
    axis = law.latent.axis
    bottom, top = law.bounds()
    # The ends of a truncated range are possible values; those of the family's own are not.
    at_an_end = (lower == upper) & (lower >= bottom) & (lower <= top)
    possible = (upper > bottom) & (lower < top) | at_an_end & (upper > axis.bottom) & (
        lower < axis.top
    )
    return ~(possible | law.is_zero(lower, upper) | np.isnan(lower))


def advice_for_support(law: Law, lower: float, upper: float) -> str:
    """The end of a sentence about a range that is `outside_support`."""
    axis = law.latent.axis
    bottom, top = law.bounds()
    problem = f"lies outside the support of the {law.latent.name} family, {bottom:g} to {top:g}."
    if lower == upper == 0:
        return f"{problem} Pass zero=True for a point mass at 0, or give it a range such as 0 to 1."
    if lower == axis.top:
        return (
            f"{problem} Give it a range just below the top and end the bin before it there, with "
            "bb.Bins(labels, overrides={label: (low, high), ...})."
        )
    if lower >= axis.top:
        fix = 'Pass unit="%" if these are percentages, or' if axis.top == 1 else "Widen it, or"
        return f"{problem} {fix} choose another latent family."
    if upper <= axis.bottom:
        return f'{problem} For negative values choose "normal", "logistic" or "t".'
    return f'{problem} Widen the scale, or leave out ends="truncate".'


def options_of(bins: Bins, law: Law) -> Options:
    """The scale as the likelihood takes it."""
    losses = losses_in(bins, law)
    # Without a point mass to hold them, nobody chose the losses, and they are no option.
    loss = 0.0 if law.has_zero else np.nan
    stated = np.where(losses, loss, [bins.lower, bins.upper])
    for label, lower, upper in zip(bins.labels, *stated, strict=True):
        if outside_support(law, lower, upper):
            advice = advice_for_support(law, lower, upper)
            raise ValueError(f"The bin {label!r} ({lower:g} to {upper:g}) {advice}")
        if lower == upper and not law.is_zero(lower, upper):
            raise ValueError(
                f"The option {label!r} is the single value {lower:g}, which nobody would hit "
                "exactly. Give it a range with "
                f"bb.Bins(labels, overrides={{{label!r}: (low, high)}})."
            )
    lower, upper = np.where(losses, loss, bins.opened())
    wide = lower < upper
    lower[wide & (lower == lower[wide].min())] = -np.inf  # the first bin after the losses
    lower[wide], upper[wide] = (np.clip(end[wide], *law.bounds()) for end in (lower, upper))
    lower[np.isnan(lower)] = -np.inf
    upper[np.isnan(upper)] = np.inf
    is_left_out = losses & (np.count_nonzero(lower == upper) != 1)
    return Options(bins.labels, lower, upper, bins.order[~is_left_out[bins.order]])


def losses_in(bins: Bins, law: Law) -> np.ndarray:
    """Marks an option such as "Negative income" beside a family that starts at zero."""
    return np.isneginf(bins.lower) & (bins.upper == 0) & (law.latent.axis.bottom == 0)


def losses_as_zero(bins: Bins, law: Law, option: np.ndarray, respondents: np.ndarray) -> np.ndarray:
    """The options once a few losses, whose size nobody knows, are counted as nothing."""
    is_loss = losses_in(bins, law)[option]
    if not respondents @ is_loss:
        return option
    label = bins.labels[option[is_loss][0]]
    share = respondents @ is_loss / (respondents @ ~np.isnan(bins.lower)[option])
    if not law.has_zero:
        raise ValueError(f"Nobody chose {label!r} in the fitted data. Fit these rows with them.")
    if share > _MOST_LOSSES:
        raise ValueError(
            f"The bin {label!r} holds {share:.0%} of the answers, too many to count as zero, and "
            f"{advice_for_support(law, -np.inf, 0)}"
        )
    log.info(
        f"The {share:.1%} with {label!r} are counted as exactly zero, where the "
        f"{law.latent.name} family starts. Quantiles above them are right, and means leave out "
        "the size of the losses."
    )
    zero = np.flatnonzero((bins.lower == 0) & (bins.upper == 0))
    return np.where(is_loss, zero[0], option) if len(zero) else option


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
