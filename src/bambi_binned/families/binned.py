"""The families for a continuous quantity that was recorded in bins."""

import copy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from bambi_binned.families import flexible
from bambi_binned.families.bin_response import read_bins
from bambi_binned.families.interval_response import read_intervals
from bambi_binned.families.priors import continuous_prior
from bambi_binned.families.review import (
    count_non_answers,
    note_full_end,
    warn_if_unidentified,
    warn_of_uneven_zeros,
)
from bambi_binned.families.support import Ends, checked_ends, losses_in, options_of, stated_ends
from bambi_binned.host.family import HiddenFamily
from bambi_binned.latent import LATENTS, Latent, find_latent
from bambi_binned.latent.record import Link
from bambi_binned.likelihood.law import MOST_COMPONENTS, Law
from bambi_binned.scales import Bins
from bambi_binned.scales.text import some_rows
from bambi_binned.scales.units import canonical_unit
from bambi_binned.spec import Spec
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import warn, without_notes
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Call, Response


class Binned(HiddenFamily):
    """A Bambi family for a quantity of which only the bin is known.

    The formula is for `mu`, its location, which for most families is on the log scale. Its left
    side is one of:

    - `bin`: one respondent a row, as a label, a code or a `pd.cut` interval.
    - `binned(bin, count=n)` or `binned(bin, share=pct, size=n)`: a long table of counts, or of
      percentages or fractions, for which `size=` is optional.
    - `counts(a, b, c)`: a wide table with a column for each bin. `Bins.counts` writes it.
    - `interval(lower, upper)`: bounds on each row, equal for an exact value and infinite for an
      open end. With `seen_above=` and `seen_below=`, rows are in the data only within these limits.
    - `interval(result)`: one column of values and bounds, such as "1.4", "<0.5" and "3-5".

    `binned()` and `interval()` both take `count=`, `share=` and `size=`, and a sampling design:
    `weight=` with `cluster=` and `strata=` or with `replicates=` (see `Replicates`), or `moe=` for
    a published table's 90% margins of error.

    Parameters
    ----------
    bins : Bins, list of str or list of float, optional
        The scale, the labels of all its options, or its edges. Leave it out with `interval()`, or
        if the response is an ordered categorical, as `pd.cut` gives.
    latent : str or Latent
        The distribution of the hidden quantity. With "flexible" its shape is learned from the
        answers, and each term of the formula also moves the spread (`sigma`), the `skew`, the
        tails (`tail_power`) and any share of zeros (`zero`), as far as the answers show. A formula
        for one of these replaces that. A named family, such as "lognormal", "normal" or "dagum",
        is taken as true.
    ends : {"stated", "open", "truncate"} or tuple
        With "stated", the default family's estimates stay within the bounds that the labels give,
        or within a pair such as `(None, 110)`: the least and greatest plausible values. With
        "open", and for a named family, the first and last bins take in the tails. With
        "truncate", the likelihood too is cut off at the ends of the scale.
    unit : str, optional
        The unit of the bounds, as for `Bins`. With "%" the beta family runs to 100.
    zero : bool
        Adds a point mass at zero to `interval()`, for rows whose bounds are both 0. A scale with
        an option such as "None" has one without this.
    check_table : bool
        Whether to leave out subtotals and totals that equal the sum of their parts, and to refuse
        a table given as `weight=`. With False, every row counts as it is.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> scale = ["Under 10", "10-20", "20-40", "40 or more"]
    >>> survey = pd.DataFrame({"bin": scale * 10})
    >>> model = bmb.Model("bin ~ 1", survey, family=bb.Binned(scale))
    """

    _has_one_shape = False

    def __init__(
        self,
        bins: Any = None,
        latent: str | Latent = "flexible",
        *,
        ends: Ends = "stated",
        unit: str | None = None,
        zero: bool = False,
        check_table: bool = True,
    ) -> None:
        self.bins = _as_bins(bins, unit)
        self.ends = checked_ends(ends, flexible.is_flexible(latent))
        self.check_table = check_table
        self.unit = canonical_unit(unit) if self.bins is None else self.bins.unit
        law = self._first_law(latent, zero)
        if zero and not law.has_zero:
            raise ValueError(
                "zero=True needs an option that is exactly 0, and the scale has none. Name it "
                'with bb.Bins(labels, overrides={"None": (0, 0)}).'
            )
        super().__init__(type(self).__name__, law)

    def as_of(self, release: tuple[int, int]) -> Self:
        family = super().as_of(release)
        family.bins = self.bins and self.bins._as_of(release)
        family.check_table &= release >= (0, 2)
        latent: str | Latent = self.law.latent
        if flexible.is_flexible(latent):
            latent = "lognormal" if release < (0, 2) else flexible.NAME
        family.law = family._first_law(latent, self.law.has_zero)
        return family

    def _first_law(self, latent: str | Latent, zero: bool) -> Law:
        """As far as it is known before there are answers."""
        law = self._plain_law(_continuous(latent, self.unit))
        return replace(law, has_zero=zero) if self.bins is None else self._on_scale(law, self.bins)

    def _plain_law(self, latent: Latent) -> Law:
        return Law(latent)

    def with_one_shape(self) -> "Binned":
        """A copy in which the main formula moves the location only."""
        family = copy.copy(self)
        family._has_one_shape = True
        return family

    @property
    def _moves_shape(self) -> bool:
        is_flexible = flexible.is_flexible(self.law.latent)
        return is_flexible and self.release >= (0, 3) and not self._has_one_shape

    @property
    def optional_links(self) -> dict[str, Link]:
        return {x.name: x.link for x in flexible.SHAPE_PARAMETERS} if self._moves_shape else {}

    def law_for(self, response: Response, design: Design) -> Law:
        if not self._moves_shape:
            return response.law
        return flexible.with_shape_parameters(flexible.with_anchors(response), design)

    def shape_priors(self, response: Response) -> dict[str, Prior]:
        return flexible.shape_priors(response) if self._moves_shape else {}

    def _on_scale(self, law: Law, bins: Bins) -> Law:
        lower = bins.lower
        upper = bins.upper
        wide = lower < upper
        if wide.sum() < 2:
            raise ValueError(f"A scale needs at least two bins, but this one is {bins.labels}.")
        if bins.recorded != "floor" and lower[wide].min() == -0.5:  # a whole number, 0
            lower = lower.clip(0)
        truncates = self.ends == "truncate"
        if flexible.is_flexible(law.latent):
            # Percentages that run up to 100 end there.
            truncates |= bool(
                bins.unit == "%" and lower[wide].min() >= 0 and upper[wide].max() == 100
            )
            is_bounded = truncates and bool(np.isfinite(upper[wide].max()))
            law = replace(law, latent=flexible.latent_for(lower[wide], upper[wide], is_bounded))
        axis = law.latent.axis
        is_zero = (lower == 0) & (upper == 0) | losses_in(bins, law)
        law = replace(law, has_zero=bool(is_zero.any()))
        options_of(bins, law)  # Refuses bins that the family cannot reach.
        support = max(lower[wide].min(), axis.bottom), min(upper[wide].max(), axis.top)
        return replace(law, support=support) if truncates else law

    def read(self, call: Call, fitted: Response | None = None) -> Response:
        if call.function == "suppressed" or call.options.keys() & {"total", "within", "trials"}:
            raise ValueError("suppressed(), total= and trials= need family=bb.Suppressed().")
        if call.function != "interval" and self.bins is None:
            self._take_scale_from(call)
        # This may be the family of another model, whose law has been shaped by other answers.
        law = fitted.law if fitted else self._first_law(self.law.latent, self.law.has_zero)
        if call.function == "interval":
            truncates = self.ends == "truncate"
            response = read_intervals(
                call, law, self.unit, truncates, self.check_table, self.release
            )
        else:
            assert self.bins is not None
            response = read_bins(call, self.bins, law, self.check_table, self.release)
        if fitted or not flexible.is_flexible(law.latent):
            return replace(response, stated_ends=fitted.stated_ends) if fitted else response
        is_current = self.release >= (0, 3)
        bins = None if call.function == "interval" else self.bins
        if is_current and bins and (latent := flexible.without_unchosen_losses(response, bins)):
            with without_notes():
                response = read_bins(
                    call, bins, replace(law, latent=latent), self.check_table, self.release
                )
        law = flexible.with_knots(response, keeps_far_edges=is_current)
        return replace(response, law=law, stated_ends=stated_ends(response, bins, self.ends))

    def _take_scale_from(self, call: Call) -> None:
        column = call.values[0]
        # Bambi turns text into unordered categories, which lack any option that nobody chose.
        if call.function != "counts" and getattr(column.dtype, "ordered", False):
            bins = Bins(column.dtype, unit=self.unit)
            law = self._on_scale(self._plain_law(_continuous(self.law.latent, bins.unit)), bins)
            if law.links == self.law.links:
                self.bins = bins
                self.unit = bins.unit
                self.law = law
                return
        raise ValueError(
            f"The answers in {column.name!r} need their scale. Pass every option, chosen or not, "
            f"as bb.{self.name}(labels), or write interval(lower, upper) for bounds on each row."
        )

    def default_prior(self, term: Term, design: Design, response: Response) -> Prior:
        return continuous_prior(term, design, response)

    def with_latent(self, latent: str | Latent) -> "Binned":
        options = self._options()
        if isinstance(self.ends, tuple) and not flexible.is_flexible(latent):
            options["ends"] = "open"  # A named family has tails of its own.
        return type(self)(self.bins, latent, **options)

    def _options(self) -> dict[str, Any]:
        unit = self.unit if self.bins is None else None
        zero = self.law.has_zero and self.bins is None
        return {"ends": self.ends, "unit": unit, "zero": zero, "check_table": self.check_table}

    @property
    def settings(self) -> tuple[object, ...]:
        return self.bins, self.ends == "truncate", self.law.shared_dispersion

    def explain_missing(self, column: str, rows: pd.Index, dropna: bool) -> str | None:
        where = some_rows(rows)
        function, role = self.role_of(column)
        is_text = not pd.api.types.is_numeric_dtype(self.users_data[column])
        is_result = is_text and list(self.roles.values()).count((function, role)) == 1
        if role == "value" and function == "interval" and not is_result:
            return (
                f"The bound {column!r} is NaN in {where}. Write inf for an open upper end, -inf "
                "for an open lower end, and both for a non-answer; DataFrame.fillna does that."
            )
        if function == "counts":
            return (
                None if dropna else f"The count {column!r} is NaN in {where}. Write 0 for nobody."
            )
        if role != "value" or self.bins is None:
            return None
        answers = list(self.users_data[column].dropna().unique())
        if dropna and not self.bins._matcher.swallowed(answers):
            return None
        return self.bins.explain_missing(column, len(rows), answers)

    def may_be_missing(self, column: str) -> bool:
        # The label "nan" makes missing answers non-answers; `Bins.code` checks that it is safe.
        function, role = self.role_of(column)
        is_answer = role == "value" and function not in ("interval", "counts")
        return is_answer and self.bins is not None and self.bins.position("nan") is not None

    def review(self, spec: Spec) -> None:
        count_non_answers(spec.response)
        if self.ends == "stated":
            note_full_end(spec.response)
        for sentence in spec.response.left_out:
            warn(sentence)
        warn_of_uneven_zeros(spec.response, spec.design)
        warn_if_unidentified(spec.response, list(spec.design.fixed))

    def __str__(self) -> str:
        text = f"{self.name} {self.law.latent.name} family of {', '.join(self.law.links)}"
        if self.law.support:
            text += ", truncated to {:g} to {:g}".format(*self.law.support)
        if self.bins is None:
            return text
        return f"{text}\n{self.bins.to_frame() if self.law.support else self.bins!r}"


class BinnedMixture(Binned):
    """A Bambi family for binned answers from several unrecorded groups.

    `mu` is the location of the lowest component and `gap2 > 0` the step to the next, so the main
    formula shifts them all. `share2` is the second component's share of the first two, `share3`
    the third's share of the first three, and so on. The response is written as for `Binned`.

    Parameters
    ----------
    bins : Bins, list of str or list of float, optional
        The scale, the labels of all its options, or its edges. Leave it out with `interval()`, or
        if the response is an ordered categorical, as `pd.cut` gives.
    latent : str or Latent
        The distribution of each component, such as "lognormal", "normal" or "gamma". It cannot be
        "flexible".
    components : int
        How many groups there are, from 2 to 6.
    ends : {"stated", "open", "truncate"}
        With "truncate", the distribution is cut off at the ends of the scale. With either of the
        others, the first and last bins take in the tails.
    shared_sigma : bool
        Whether all components have one scale parameter, in place of `sigma`, `sigma2`, ...
    unit : str, optional
        The unit of the bounds, as for `Bins`.
    zero : bool
        Adds a point mass at zero to `interval()`, for rows whose bounds are both 0.
    check_table : bool
        Whether to leave out subtotals and totals that equal the sum of their parts, and to refuse
        a table given as `weight=`.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> scale = ["0-2", "2-4", "4-8", "8-16", "16-32", "32-64", "64+"]
    >>> table = pd.DataFrame({"bin": scale, "n": [60, 190, 90, 30, 120, 170, 40]})
    >>> family = bb.BinnedMixture(scale, components=2)
    >>> model = bmb.Model("binned(bin, count=n) ~ 1", table, family=family)
    """

    components: int
    shared_sigma: bool

    def __init__(
        self,
        bins: Any = None,
        latent: str | Latent = "lognormal",
        components: int = 2,
        *,
        ends: Ends = "stated",
        shared_sigma: bool = False,
        unit: str | None = None,
        zero: bool = False,
        check_table: bool = True,
    ) -> None:
        if not isinstance(components, Integral) or not 2 <= components <= MOST_COMPONENTS:
            raise ValueError(
                f"components must be a whole number from 2 to {MOST_COMPONENTS}, not "
                f"{components!r}. For a single one use bb.Binned."
            )
        self.components = int(components)
        self.shared_sigma = shared_sigma
        super().__init__(bins, latent, ends=ends, unit=unit, zero=zero, check_table=check_table)

    def _plain_law(self, latent: Latent) -> Law:
        if flexible.is_flexible(latent):
            raise ValueError(
                "A mixture needs a named family, since one learned shape could take the place of "
                'all its components. Choose one such as "lognormal", or use bb.Binned.'
            )
        return Law(latent, self.components, self.shared_sigma)

    def _options(self) -> dict[str, Any]:
        mixture = {"components": self.components, "shared_sigma": self.shared_sigma}
        return super()._options() | mixture


def _as_bins(bins: Any, unit: str | None) -> Bins | None:
    if isinstance(bins, Bins) and unit is not None:
        raise ValueError("Give unit= to bb.Bins, which has already read this scale.")
    if isinstance(bins, str) and bins.lower() in (*LATENTS, flexible.NAME):
        raise ValueError(f"The first argument is the scale. Write latent={bins!r}.")
    if bins is None or isinstance(bins, Bins):
        return bins
    is_sequence = isinstance(bins, list | tuple | range | np.ndarray | pd.Index | pd.Series)
    if is_sequence and all(isinstance(edge, Real) for edge in bins):
        return Bins.from_edges(bins, unit=unit)
    return Bins(bins, unit=unit)


def _continuous(latent: str | Latent, unit: str | None) -> Latent:
    if flexible.is_flexible(latent):
        return flexible.AROUND_LOGNORMAL  # Until the bounds are known.
    found = find_latent(latent)
    if found.is_count:
        raise ValueError(
            f"The {found.name} family is for counts. Use bb.Suppressed({found.name!r}), with "
            "interval(lower, upper) for ranges of counts."
        )
    if found.axis.kind == "logit":
        return replace(found, axis=replace(found.axis, top=100.0 if unit == "%" else 1.0))
    return found
