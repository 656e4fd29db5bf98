"""The family for counts that a publisher has hidden or rounded."""

import logging
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bambi_binned.families.count_priors import count_prior
from bambi_binned.families.count_response import CountResponse, read_counts
from bambi_binned.families.rounding import Rounding
from bambi_binned.host.family import HiddenFamily
from bambi_binned.latent import Latent, find_latent
from bambi_binned.likelihood.law import Law
from bambi_binned.scales.cells import EMPTY_CELL, marker_ranges
from bambi_binned.spec import Spec
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import warn
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Call, Response

_log = logging.getLogger("bambi_binned")


class Suppressed(HiddenFamily):
    """A Bambi family for published counts, of which some are hidden or all are rounded.

    The response is `suppressed(n)` or `n`, for cells such as "17", "<6" and "*", or
    `interval(lower, upper)` with both ends included. Both calls take published totals, as in
    `suppressed(n, total=region_total, within=region)`. `mu` is the mean count, with a log link.
    By default the common terms share one learned scale, `tau`.

    Args:
        latent: "poisson" or "negativebinomial".
        markers: The counts that each marker stands for, both ends included, as in
            `{"*": (1, 7)}`. A marker overrides any other reading of the same text.
        rounding: `5` if the printed counts are rounded to the nearest 5, or `("random", 3)` for
            random rounding to base 3.
    """

    def __init__(
        self,
        latent: str | Latent = "poisson",
        *,
        markers: Mapping[Any, tuple[float, float]] | None = None,
        rounding: Any = None,
    ) -> None:
        found = find_latent(latent)
        if not found.is_count:
            raise ValueError(
                f'The {found.name} family is not for counts. Choose "poisson" or '
                '"negativebinomial", or use bb.Binned for a continuous quantity.'
            )
        marker_ranges(markers)  # Refuses a wrong range now, before there are data.
        self.markers, self.rounding = dict(markers or {}), Rounding.of(rounding)
        base = self.rounding.base if self.rounding.is_random else 0
        super().__init__("Suppressed", Law(found, base=base))

    def check_left_out(self, call: Call, rows: int) -> None:
        if rows and "total" in call.options:
            raise ValueError(
                f"dropna=True would leave out {rows:,} rows, but a total needs every cell of "
                "its group. Fill in the missing predictors, or remove those groups whole."
            )

    def read(self, call: Call, fitted: Response | None = None) -> CountResponse:
        if call.function in ("binned", "counts"):
            raise ValueError(
                f"{call.function}() is for bb.Binned. With bb.Suppressed write suppressed(n), one "
                "cell a row, or interval(lower, upper); DataFrame.melt makes a wide table long."
            )
        if "total" in call.options and self.rounding.base > 1:
            raise ValueError(
                "total= cannot be used with rounding=, since rounded cells need not add up to "
                "their rounded total. Leave out total=."
            )
        if "total" in call.options and call.options.keys() & {"count", "weight"}:
            raise ValueError("total= needs one cell a row. Leave out count= and weight=.")
        assert fitted is None or isinstance(fitted, CountResponse)
        return read_counts(call, self.law, self.markers, self.rounding, fitted)

    def default_prior(self, term: Term, design: Design, response: Response) -> Prior:
        return count_prior(term, design, response)

    def with_latent(self, latent: str | Latent) -> "Suppressed":
        return Suppressed(latent, markers=self.markers, rounding=self.rounding)

    @property
    def settings(self) -> tuple[object, ...]:
        return self.markers, self.rounding

    def explain_missing(self, column: str, rows: pd.Index, dropna: bool) -> str | None:
        more = f" (and {len(rows) - 1:,} more)" if len(rows) > 1 else ""
        where = f"row {rows[:1].tolist()[0]!r}{more}"
        function, role = self.roles.get(column, ("", "value"))
        if role != "value":
            return None
        if function == "interval":
            return (
                f"The bound {column!r} is NaN in {where}. An empty cell is never taken as zero: "
                "write inf for an open upper end, and 0 and inf for a count that is unknown."
            )
        return f"In column {column!r}, the cell in {where} {EMPTY_CELL}."

    def review(self, spec: Spec) -> None:
        response = spec.response
        assert isinstance(response, CountResponse)
        for note in response.notes:
            _log.info(note)
        alike = (response.observed == response.observed[0]).all()
        if response.hidden.all() and alike and (response.within < 0).all():
            warn(
                "Every cell is hidden, so the data cannot identify the rates: the results will "
                "mostly reflect the priors. Use a coarser table, or give its totals."
            )
