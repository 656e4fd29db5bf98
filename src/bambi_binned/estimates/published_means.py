"""Means that a publisher gives beside the bins: one for each group, or one for each bin."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from bambi_binned.estimates.cells import MergedAnswers
from bambi_binned.estimates.fit import Fit
from bambi_binned.estimates.groups import group_names
from bambi_binned.estimates.histogram import Histogram, weighted_sum
from bambi_binned.estimates.moving import moved_to_mean
from bambi_binned.estimates.respondents import RowValues, outer_bounds, row_values
from bambi_binned.estimates.target import KnownMean
from bambi_binned.likelihood.answers import Answers
from bambi_binned.spec.columns import numbers, refuse_rows
from bambi_binned.spec.messages import warn

_LEAST_CORRECTION = -0.5
_MOST_CORRECTION = 1.0
_MET = 1e-4
_TAIL_VARIANCE = 0.03
"""The relative variance of an open bin's mean excess, however many people are in it."""


class PublishedMeans(ABC):
    @abstractmethod
    def met_by(
        self, histogram: Histogram, groups: np.ndarray, fitted: Fit, draws: slice
    ) -> Histogram:
        """The histogram with its values moved so that they have these means."""

    def review(self, labels: pd.DataFrame) -> None:  # noqa: B027
        """Once every group is done, speak of any mean that the bins could not meet."""


@dataclass(frozen=True)
class GroupMeans(PublishedMeans):
    """Each group's mean. Every bin moves in proportion to how uncertain its own mean is.

    What the bins cannot supply is a correction: a share of the mean by which all values are
    rescaled. A straight axis has no natural zero, so there they are shifted by a share of `span`.

    Attributes:
        top: Where each group's open top bin starts.
        people: How many respondents each group has. Fewer make a closed bin's mean less certain.
        corrections: Each group's largest correction so far.
    """

    means: np.ndarray
    top: np.ndarray
    people: np.ndarray
    span: float | None
    corrections: np.ndarray

    @classmethod
    def read(
        cls,
        given: KnownMean,
        fitted: Fit,
        answers: Answers,
        group: np.ndarray,
        labels: pd.DataFrame,
        of: str,
    ) -> "GroupMeans":
        """From a number, a mean for each label, or a column that is constant in each `group`."""
        if isinstance(given, Mapping):
            given = _by_label(given, labels)[group]
        response = fitted.spec.response
        _require_movable(fitted, "known_mean")
        groups = group.max() + 1
        top = outer_bounds(answers, group[answers.row], groups)[1]
        scale = response.options or response.answers
        starts = scale.lower[np.isinf(scale.upper) & np.isfinite(scale.lower)]
        top = np.where(np.isfinite(top), top, starts.max() if len(starts) else response.edges[-1])
        people = np.bincount(group[answers.row], answers.frequency, groups)
        if of == "population":
            people = np.full(groups, 1e9)
        span = None
        if response.law.latent.axis.is_linear:
            span = float(np.ptp(response.edges)) or abs(response.edges[0]) or 1.0
        return cls(_group_means(given, fitted, group), top, people, span, np.zeros(groups))

    def met_by(
        self, histogram: Histogram, groups: np.ndarray, fitted: Fit, draws: slice
    ) -> Histogram:
        means = self.means[groups]
        top = self.top[groups, None]
        ceiling = fitted.spec.response.ends[1]
        is_top = (histogram.bin_lower >= top) & (histogram.bin_lower < histogram.bin_upper)
        lower = np.where(is_top, top, histogram.bin_lower)
        upper = np.where(is_top, ceiling, histogram.bin_upper)
        histogram = replace(histogram, bin_lower=lower, bin_upper=upper)

        # A bin's gain is its share times the variance of its mean, over how fast that mean moves.
        top_share = weighted_sum(histogram.mass, is_top)
        excess = weighted_sum(histogram.mass, (histogram.centre - top) * is_top) / top_share
        width = np.where(np.isfinite(upper - lower), upper - lower, self.span or 0.0)
        excess = np.where(excess > 0, excess, width.max())
        certainty = 1 + _TAIL_VARIANCE * self.people[groups] * top_share
        rate = np.where(is_top, 1.0, width / (1.5 * excess * certainty)[..., None])
        histogram = moved_to_mean(histogram, rate, means, is_log=self.span is None)

        nearest = histogram.mean()
        correction = means / nearest - 1 if self.span is None else (means - nearest) / self.span
        correction[np.abs(correction) < _MET] = 0.0
        if not correction.any():
            return histogram
        if draws.start == 0:
            self.corrections[groups] = np.median(correction, axis=0)
        if (span := self.span) is None:
            return histogram.transformed(lambda values: values * (1 + correction[..., None]))
        return histogram.transformed(lambda values: values + span * correction[..., None])

    def review(self, labels: pd.DataFrame) -> None:
        change = np.abs(self.corrections)
        is_wrong = (self.corrections <= _LEAST_CORRECTION) | (self.corrections >= _MOST_CORRECTION)
        worst = is_wrong.argmax() if is_wrong.any() else change.argmax()
        name = group_names(labels.iloc[[worst]])[0] if labels.shape[1] else ""
        if is_wrong.any():
            known = self.means[worst]
            correction = self.corrections[worst]
            nearest = known - correction * self.span if self.span else known / (1 + correction)
            raise ValueError(
                f"The known mean{name and f' of {name!r}'} is {known:,.6g}, but the bins bring the "
                f"mean no nearer than {nearest:,.6g}. Check that it is in the units of the scale, "
                "and is the mean of the same people."
            )
        if count := np.count_nonzero(change):
            where = name and f" in {count:,} of {len(labels):,} groups"
            how = f"rescaled to meet it, by up to {change.max():.1%}"
            if self.span:
                how = f"shifted to meet it, by up to {change.max() * self.span:,.3g}"
            warn(
                f"No values within the bins have the known mean{where}, so all values there were "
                f"{how}{name and f' ({name})'}."
            )


@dataclass(frozen=True)
class BinMeans(PublishedMeans):
    """`means[group, bin]` for the bins from `lower` to `upper`, or NaN where there is none."""

    lower: np.ndarray
    upper: np.ndarray
    means: np.ndarray

    @classmethod
    def read(
        cls,
        given: RowValues | Mapping[str, float],
        fitted: Fit,
        answers: Answers,
        group: np.ndarray,
    ) -> "BinMeans":
        """From a column with the mean of each row's bin, or from a mean for each label."""
        _require_movable(fitted, "bin_means")
        column = _entry_means(given, fitted, answers)
        is_zero = fitted.spec.law.is_zero(answers.lower, answers.upper)
        is_range = column.notna().to_numpy() & (answers.lower < answers.upper)
        is_given = answers.answered & (is_range | is_zero)
        column = column.astype(object).where(column.notna(), 0)[is_given]
        answers = answers.take(is_given)
        values = numbers(column)
        bottom, top = fitted.spec.response.ends
        least, most = fitted.spec.response.whole_range
        lower = np.maximum(answers.lower, max(bottom, least))
        upper = np.minimum(answers.upper, min(top, most))
        lower[is_zero[is_given]] = upper[is_zero[is_given]] = 0.0
        # A tax table's "No income" holds the losses, where no other bin can.
        is_loss = is_zero[is_given] & (bottom >= 0)
        is_outside = (values < lower) & ~is_loss | (values > upper) | np.isinf(values)
        refuse_rows(column, is_outside, "is not within its bin. Give means in the scale's units.")

        cells = MergedAnswers.of(answers, group[answers.row], [lower, upper])
        bounds = np.array([lower[cells.first], upper[cells.first]])
        order = np.lexsort((bounds[1], bounds[0], cells.group))
        overlaps = (np.diff(cells.group[order]) == 0) & (
            bounds[1, order][:-1] > bounds[0, order][1:]
        )
        if overlaps.any():
            raise ValueError(
                "bin_means needs bins that do not overlap within a group. Name in `by` the column "
                "that tells the scales apart, such as the year."
            )
        bounds, place = np.unique(bounds, axis=1, return_inverse=True)
        means = np.full((group.max() + 1, bounds.shape[1]), np.nan)
        means[cells.group, place] = cells.sum(answers.mass * values) / cells.mass
        return cls(bounds[0], bounds[1], means)

    def met_by(
        self, histogram: Histogram, groups: np.ndarray, fitted: Fit, draws: slice
    ) -> Histogram:
        is_log = not fitted.spec.law.latent.axis.is_linear
        values = np.stack(
            [
                np.broadcast_to(x, histogram.mass.shape)
                for x in (histogram.lower, histogram.centre, histogram.upper)
            ]
        )
        for lower, upper, means in zip(self.lower, self.upper, self.means.T, strict=True):
            means = means[groups]
            is_inside = (lower <= histogram.bin_lower) & (histogram.bin_upper <= upper)
            if lower == upper:
                values = np.where(is_inside, np.nan_to_num(means)[:, None], values)
                continue
            is_inside = is_inside & (histogram.bin_lower < histogram.bin_upper)
            is_inside = is_inside & ~np.isnan(means[:, None])
            if not len(segments := np.flatnonzero(is_inside.any(axis=(0, 1)))):
                continue
            is_inside = is_inside[..., segments]
            mass = histogram.mass[..., segments] * is_inside
            starts, centres, ends = before = values[..., segments]
            part = Histogram(
                histogram.facts,
                histogram.axis,
                mass,
                starts,
                centres,
                ends,
                lower,
                upper,
                histogram.whole,
            )
            part = moved_to_mean(part, np.ones(1), np.nan_to_num(means) * mass.sum(-1), is_log)
            after = part.lower, part.centre, part.upper
            values[..., segments] = np.where(is_inside, after, before)
        starts, centres, ends = values
        return replace(histogram, lower=starts, centre=centres, upper=ends)


def _require_movable(fitted: Fit, argument: str) -> None:
    law = fitted.spec.law
    if law.latent.is_count:
        raise ValueError(f"{argument} is for binned answers. For counts, give published totals.")
    latent = law.split(fitted.eta(slice(1)))[1]
    if law.latent.axis.is_linear and np.median(latent.tail_index()) <= 1:
        raise ValueError(
            "The fitted distribution has no mean to pin down. Choose a family with lighter tails, "
            f"or leave out {argument}."
        )


def _by_label(given: Mapping[Hashable, float], labels: pd.DataFrame) -> np.ndarray:
    """Each group's mean. Its key is its label, or with several columns a tuple of them."""
    if labels.columns.empty:
        raise ValueError("known_mean={group: mean} needs `by`. For everyone, give one number.")
    rows = labels.itertuples(index=False, name=None)
    keys = [row if len(row) > 1 else row[0] for row in rows]
    if missing := [key for key in keys if key not in given]:
        raise ValueError(f"known_mean has no mean for the group {missing[0]!r}. Give each one.")
    return np.array([given[key] for key in keys], dtype=object)


def _group_means(given: RowValues | float, fitted: Fit, group: np.ndarray) -> np.ndarray:
    bottom, top = fitted.spec.response.ends
    if isinstance(given, Real):
        if isinstance(given, bool) or not bottom < float(given) < top:
            raise ValueError(f"known_mean={given!r} is not a mean that this family can have.")
        if group.any():
            raise ValueError(
                "known_mean is one number, but `by` makes several groups, whose means differ. Give "
                "each its own, as {group: mean} or as a column."
            )
        return np.array([given], dtype=float)
    column = row_values(fitted.frame, given, "known_mean")
    values = numbers(column)
    is_impossible = (values <= bottom) | (values >= top)
    refuse_rows(column, is_impossible, "is not a mean that this family can have. Check it.")
    means = np.empty(group.max() + 1)
    means[group[::-1]] = values[::-1]
    refuse_rows(
        column,
        ~np.isclose(values, means[group], rtol=1e-9, atol=0),
        "differs from the known mean in another row of its group. Give each group one mean, "
        "and name the columns that form the groups in `by`.",
    )
    return means


def _entry_means(
    given: RowValues | Mapping[str, float], fitted: Fit, answers: Answers
) -> pd.Series:
    """The mean of each entry's bin, indexed by the entry's row."""
    if not isinstance(given, Mapping):
        if len(np.unique(answers.row)) < len(answers):
            raise ValueError(
                "A wide table has several bins a row, so give bin_means as {label: mean}, or make "
                "the table long with DataFrame.melt."
            )
        return row_values(fitted.frame, given, "bin_means").iloc[answers.row]
    options = fitted.spec.response.options
    labels = options.labels if options else ()
    if unknown := [label for label in given if label not in labels]:
        raise ValueError(
            f"bin_means has the label {unknown[0]!r}, which the scale lacks. Use its labels, or "
            "name a column with the mean of each row's bin."
        )
    if options and np.count_nonzero(options.upper == 0) > 1:
        for label in (x for x in given if given[x] and options.upper[labels.index(x)] == 0):
            raise ValueError(
                f"{label!r} is counted together with the zeros. To give its mean, let bin_means "
                "name a column with the mean of each row's bin."
            )
    means = np.array([given.get(label) for label in labels], dtype=object)
    return pd.Series(means[answers.option], fitted.frame.index[answers.row], name="bin_means")
