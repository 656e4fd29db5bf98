"""The statistics by name."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from bambi_binned.estimates import moments
from bambi_binned.estimates.arguments import listed
from bambi_binned.estimates.blend import Blend
from bambi_binned.likelihood.law import Law


@dataclass(frozen=True)
class Statistic:
    """A function of a blend, which gives the value and how much of it is extrapolated.

    Attributes:
        work: Roughly what it costs for each piece, in evaluations of a tail.
        integrates: Whether it needs atoms.
    """

    name: str
    measure: Callable[[Blend], moments.Measured]
    work: int
    integrates: bool = False


def _quantile(p: float, blend: Blend) -> moments.Measured:
    position = blend.quantile(p)
    return blend.axis.backward(position) * blend.multiplier, position > blend.edge


def _above(threshold: float, blend: Blend) -> moments.Measured:
    position = blend.position(threshold)
    below, above, _ = blend.tails(position)
    # A threshold below the axis has the zeros above it too.
    above = np.where(threshold < blend.axis.bottom, below + above, above)
    return np.minimum(above, 1.0), (position > blend.edge) & (above > 0)


_NAMED = {
    statistic.name: statistic
    for statistic in (
        Statistic("median", partial(_quantile, 0.5), 5),
        Statistic("mean", moments.mean, 5, True),
        Statistic("sd", moments.sd, 10, True),
        Statistic("gini", moments.gini, 150, True),
        Statistic("theil", moments.theil, 40, True),
        Statistic("rate", moments.rate, 1),
        Statistic("share", lambda blend: (blend.share, 0.0), 1),
    )
}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"


def choose_statistics(
    law: Law, stats: Any, quantiles: Any = None, above: Any = None, by_component: bool = False
) -> list[Statistic]:
    """The statistics that the arguments ask for, each once, in order."""
    names = listed(("rate" if law.latent.is_count else "median") if stats is None else stats)
    chosen = [_find(name) for name in names]
    chosen += [_quantile_statistic(p) for p in listed(quantiles)]
    chosen += [_above_statistic(threshold) for threshold in listed(above)]
    if _NAMED["rate"] in chosen and not law.latent.is_count:
        raise ValueError('"rate" is a statistic of counts. For binned answers use "mean".')
    if _NAMED["share"] in chosen and not by_component:
        raise ValueError(
            '"share" is the share of a mixture\'s component, and needs by="component". For the '
            "share above a threshold use above=."
        )
    chosen += [_NAMED["share"]] if by_component else []
    if not chosen:
        raise ValueError("No statistic was asked for. Give `stats`, `quantiles` or `above`.")
    return list({statistic.name: statistic for statistic in chosen}.values())


def _find(name: Any) -> Statistic:
    if isinstance(name, Real):
        return _quantile_statistic(name)
    text = str(name).strip().lower()
    if text in _NAMED:
        return _NAMED[text]
    if match := re.fullmatch(f"q({_NUMBER})", text):
        return _quantile_statistic(float(match[1]) / 100)
    if match := re.fullmatch(f"above ({_NUMBER})", text):
        return _above_statistic(float(match[1]))
    near = get_close_matches(text.replace("std", "sd").replace("average", "mean"), _NAMED, n=1)
    raise ValueError(
        f"There is no statistic {name!r}.{f' Did you mean {near[0]!r}?' if near else ''} Choose "
        f'from {", ".join(_NAMED)}, a quantile such as "q90", or a share such as "above 60".'
    )


def _quantile_statistic(p: Any) -> Statistic:
    if not isinstance(p, Real) or not 0 < float(p) < 1:
        raise ValueError(f"Quantiles must lie between 0 and 1, such as 0.9, but one is {p!r}.")
    return Statistic(f"q{100 * float(p):.12g}", partial(_quantile, float(p)), 5)


def _above_statistic(threshold: Any) -> Statistic:
    if (
        isinstance(threshold, bool)
        or not isinstance(threshold, Real)
        or not np.isfinite(float(threshold))
    ):
        raise ValueError(f"`above` takes finite numbers in the scale's units, not {threshold!r}.")
    return Statistic(f"above {float(threshold):.12g}", partial(_above, float(threshold)), 2)
