"""Pinning down the open top bin with a published mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.estimates.blend import Blend
from bambi_binned.estimates.groups import group_names
from bambi_binned.estimates.moments import first_moment
from bambi_binned.estimates.pieces import Pieces, Points, Sliced, Whole
from bambi_binned.estimates.quadrature import STEP, weighted_sum
from bambi_binned.estimates.respondents import row_values
from bambi_binned.estimates.roots import solve
from bambi_binned.spec.columns import numbers, refuse_rows
from bambi_binned.spec.messages import warn
from bambi_binned.spec.response import Response

_LEAST_STRETCH, _MOST_STRETCH = 1e-4, 20.0
_LEAST_CORRECTION, _MOST_CORRECTION = -0.5, 1.0


@dataclass(frozen=True)
class KnownMeans:
    """Each group's mean, and where the open top bin starts.

    What the top bin cannot supply is a *correction*: a share of the mean by which all values are
    rescaled. A straight axis has no natural zero, so there they are shifted by a share of `span`.
    """

    means: np.ndarray
    start: float
    span: float | None

    @classmethod
    def read(
        cls, given: Any, response: Response, frame: pd.DataFrame, group: np.ndarray
    ) -> "KnownMeans":
        """From a number, or from a column that is constant within each group."""
        law, told = response.law, response.options or response.answers
        if law.latent.is_count or np.isfinite(law.bounds()[1]):
            raise ValueError(
                "known_mean pins down an open top bin, which counts, the beta family and a scale "
                'with ends="truncate" do not have. Leave it out.'
            )
        starts = told.lower[np.isinf(told.upper) & np.isfinite(told.lower)]
        start = starts.max() if len(starts) else response.edges[-1]
        span = None
        if law.latent.axis.is_linear:
            span = float(np.ptp(response.edges)) or abs(start) or 1.0
        if isinstance(given, Real):
            if isinstance(given, bool) or not law.bounds()[0] < float(given) < np.inf:
                raise ValueError(f"known_mean={given!r} is not a mean that this family can have.")
            return cls(np.full(group.max() + 1, given, dtype=float), start, span)
        column = row_values(frame, given, "known_mean")
        values, means = numbers(column), np.empty(group.max() + 1)
        impossible = (values <= law.bounds()[0]) | np.isinf(values)
        refuse_rows(column, impossible, "is not a mean that this family can have. Check it.")
        means[group[::-1]] = values[::-1]
        refuse_rows(
            column,
            ~np.isclose(values, means[group], rtol=1e-9, atol=0),
            "differs from the known mean in another row of its group. Give each group one mean, "
            "and name the columns that form the groups in `by`.",
        )
        return cls(means, start, span)

    def pin(self, blend: Blend, groups: np.ndarray) -> tuple[Blend, np.ndarray]:
        """Stretch the top bin along the axis, and then apply the correction, which it returns."""
        start, means = float(blend.position(self.start)), self.means[groups]
        rest, tops = _cut_off_tops(blend.blocks, start)
        mean = first_moment([x.atoms(blend.edge) for x in rest])[0] if rest else 0.0
        if tops:
            top_mean = _top_mean(tops, start)
            least = self.start * sum(top.weight.sum(axis=-1) for top in tops)
            stretch = _find_stretch(tops, top_mean, means - mean - least)
            mean = mean + least + top_mean(stretch)[0]
            tops = [_stretched(top, start, stretch[..., None]) for top in tops]
        if self.span is None:
            return replace(blend, blocks=[*rest, *tops], multiplier=means / mean), means / mean - 1
        # No stretch of a straight axis gives a mean to a tail that has none.
        shift = np.where(blend.diverges(1).any(axis=0), np.nan, means - mean)
        blocks = [_shifted(block, np.nan_to_num(shift)[..., None]) for block in (*rest, *tops)]
        return replace(blend, blocks=blocks, multiplier=1 + 0 * shift), shift / self.span

    def check(self, corrections: np.ndarray, groups: np.ndarray, labels: pd.DataFrame) -> None:
        """Refuse a mean that the bins contradict."""
        wrong = ~((corrections > _LEAST_CORRECTION) & (corrections < _MOST_CORRECTION))
        if wrong.any():
            group, correction = groups[wrong.argmax()], corrections[wrong.argmax()]
            where = f" of {group_names(labels.iloc[[group]])[0]!r}" if labels.shape[1] else ""
            if np.isnan(correction):
                raise ValueError(
                    f"The fitted distribution{where} has no mean to pin down. Choose a family with "
                    "lighter tails, or leave out known_mean."
                )
            known = self.means[group]
            nearest = known - correction * self.span if self.span else known / (1 + correction)
            raise ValueError(
                f"The known mean{where} is {known:,.6g}, but the top bin brings the mean no nearer "
                f"than {nearest:,.6g}. Check that it is in the units of the scale, and is the mean "
                "of the same people."
            )

    def warn(self, corrections: np.ndarray, labels: pd.DataFrame) -> None:
        change = np.abs(corrections)
        if count := (change > 1e-4).sum():
            name = group_names(labels.iloc[[change.argmax()]])[0]
            where = f" in {count:,} of {len(labels):,} groups" if labels.shape[1] else ""
            how = f"rescaled to meet it, by up to {change.max():.1%}"
            if self.span:
                how = f"shifted to meet it, by up to {change.max() * self.span:,.3g}"
            warn(
                f"The top bin cannot account for the known mean{where}, so all values there were "
                f"{how}{where and f' ({name})'}."
            )


def _cut_off_tops(blocks: list[Pieces], start: float) -> tuple[list[Pieces], list[Sliced]]:
    rest, tops = list[Pieces](), list[Sliced]()
    for block in blocks:
        if isinstance(block, Whole) and np.isinf(block.bounds[1]).any():
            body, top = block.cut(np.where(np.isinf(block.bounds[1]), start, np.inf))
            rest += [body] if body.weight.any() else []
            tops.append(top)
        else:
            rest.append(block)
    return rest, tops


type _TopMean = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def _top_mean(tops: list[Sliced], start: float) -> _TopMean:
    """What a stretch adds to the mean, over everyone sitting at the start, and its derivative."""
    axis, rule = tops[0].axis, tops[0].rule(STEP)
    weights = np.concatenate([top.weight[..., None] * rule.masses() for top in tops], axis=2)
    excess = np.concatenate([top.positions(rule) for top in tops], axis=2) - start
    weights, excess = (
        x.reshape(*x.shape[:2], -1) for x in (weights, np.where(weights > 0, excess, 0))
    )

    def top_mean(stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if axis.is_linear:
            slope = weighted_sum(weights, excess)
            return stretch * slope, slope
        growth = np.expm1(stretch[..., None] * excess)
        sums = weighted_sum(weights, growth), weighted_sum(weights, (growth + 1) * excess)
        return np.exp(start) * sums[0], np.exp(start) * sums[1]

    return top_mean


def _find_stretch(tops: list[Sliced], top_mean: _TopMean, wanted: np.ndarray) -> np.ndarray:
    low, high = np.full(wanted.shape, _LEAST_STRETCH), np.full(wanted.shape, _MOST_STRETCH)
    if tops[0].axis.kind == "log":
        # Beyond this the mean does not exist.
        index = np.min([top.whole.tail_index().min(axis=-1) for top in tops], axis=0)
        high = np.minimum(high, 0.97 * index)
    high = np.where(top_mean(low)[0] < wanted, high, low)
    low = np.where(top_mean(high)[0] <= wanted, high, low)

    def excess(stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, slope = top_mean(stretch)
        return np.log(value / wanted), slope / value

    return solve(excess, np.clip(1.0, low, np.maximum(low, 0.8 * high)), low, high)


def _shifted(block: Pieces, shift: np.ndarray) -> Pieces:
    if isinstance(block, Points):
        return replace(block, value=block.value + shift)
    assert isinstance(block, Whole)
    block = replace(block, whole=replace(block.whole, location=block.whole.location + shift))
    if isinstance(block, Sliced):
        return replace(block, lower=block.lower + shift, upper=block.upper + shift)
    return block


def _stretched(top: Sliced, start: float, stretch: np.ndarray) -> Sliced:
    location, scale = start + stretch * (top.whole.location - start), stretch * top.whole.scale
    whole = replace(top.whole, location=location, scale=scale)
    lower, upper = (start + stretch * (end - start) for end in top.bounds)
    return replace(top, whole=whole, lower=lower, upper=upper)
