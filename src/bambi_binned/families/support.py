"""Fitting a scale into the range of a latent family."""

import numpy as np

from bambi_binned.likelihood.law import Law
from bambi_binned.scales import Bins
from bambi_binned.spec.response import Options


def outside_support(law: Law, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Which ranges and exact values the law gives no probability or density."""
    axis, (bottom, top) = law.latent.axis, law.bounds()
    # The ends of a truncated range are possible values; those of the family's own are not.
    at_an_end = (lower == upper) & (lower >= bottom) & (lower <= top)
    possible = (upper > bottom) & (lower < top) | at_an_end & (upper > axis.bottom) & (
        lower < axis.top
    )
    return ~(possible | law.is_zero(lower, upper) | np.isnan(lower))


def advice_for_support(law: Law, lower: float, upper: float) -> str:
    """The end of a sentence about a range that is `outside_support`."""
    axis, (bottom, top) = law.latent.axis, law.bounds()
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
    for label, lower, upper in zip(bins.labels, bins.lower, bins.upper, strict=True):
        if outside_support(law, lower, upper):
            advice = advice_for_support(law, lower, upper)
            raise ValueError(f"The bin {label!r} ({lower:g} to {upper:g}) {advice}")
        if lower == upper and not law.is_zero(lower, upper):
            raise ValueError(
                f"The option {label!r} is the single value {lower:g}, which nobody would hit "
                "exactly. Give it a range with "
                f"bb.Bins(labels, overrides={{{label!r}: (low, high)}})."
            )
    lower, upper = bins.opened()
    wide = lower < upper
    lower[wide], upper[wide] = (np.clip(end[wide], *law.bounds()) for end in (lower, upper))
    lower[np.isnan(lower)], upper[np.isnan(upper)] = -np.inf, np.inf
    return Options(bins.labels, lower, upper, bins.order)
