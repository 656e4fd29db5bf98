"""The family for counts that a publisher has hidden or rounded."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import pandas as pd

from bambi_binned.families.count_priors import count_prior, dispersion_term
from bambi_binned.families.count_response import CountResponse, read_counts
from bambi_binned.families.disclosure import Rounding, Rule
from bambi_binned.families.review import warn_if_all_hidden, warn_of_percentages
from bambi_binned.host.family import HiddenFamily
from bambi_binned.latent import Latent, find_latent
from bambi_binned.likelihood.law import Law
from bambi_binned.scales.cells import EMPTY_CELL, marker_ranges
from bambi_binned.scales.text import some_rows
from bambi_binned.spec import Spec
from bambi_binned.spec.design import Design, Term
from bambi_binned.spec.messages import log, warn
from bambi_binned.spec.priors import Prior
from bambi_binned.spec.response import Call, Response


class Suppressed(HiddenFamily):
    """A Bambi family for published counts, of which some are hidden or all are rounded.

    The response is `suppressed(n)` or `n`, for cells such as "17", "<6" and "*", or
    `interval(lower, upper)` with both ends included. Both calls take:

    - `trials=`: the denominators of proportions. For events in a population, add
      `offset(log(population))` to the formula instead.
    - `total=` and `within=`: published totals, and the column that forms their groups.
    - `seen_above=` and `seen_below=`: for a table that lists only the counts between these limits.

    `suppressed(rate, trials=n, percent=True)` reads cells such as "92", "85-89" and "GE95" as
    rounded percentages. Cells with a % sign need no flag.

    `mu` is the mean count, with a log link, or with trials the proportion, with a logit link.
    The default priors are the same for every order and coding of the levels.

    Parameters
    ----------
    latent : str or Latent, optional
        "poisson", "negativebinomial", "binomial" or "betabinomial". By default the dispersion is
        learned: a negative binomial whose `alpha` may vary with the exposure, or with `trials=` the
        beta-binomial. If a term has an effect for each row, it is the Poisson or the binomial.
    markers : dict, optional
        The range that each marker stands for, both ends included, as in `{"*": (1, 7)}`. A marker
        overrides any other reading of the same text.
    rounding : int, tuple or dict, optional
        `5` if the printed counts are rounded to the nearest 5, or a method and a base: "nearest",
        "random", "up" or "down", as in `("random", 3)`. A dict gives the rule from each true count
        on, as in `{0: ("random", 10), 10: ("random", 5)}`.
    check_table : bool
        Whether to look for rows that are the totals of others. They are not counted again, and
        tell what the hidden cells among their parts add up to.

    Examples
    --------
    >>> import bambi as bmb, bambi_binned as bb, pandas as pd
    >>> table = pd.DataFrame({"late": ["*", "12", "31"], "births": [40, 150, 320]})
    >>> family = bb.Suppressed(markers={"*": (1, 9)})
    >>> model = bmb.Model("suppressed(late, trials=births) ~ 1", table, family=family)
    """

    def __init__(
        self,
        latent: str | Latent | None = None,
        *,
        markers: Mapping[Any, tuple[float, float]] | None = None,
        rounding: Rounding | Rule | Mapping[int, Rule] | None = None,
        check_table: bool = True,
    ) -> None:
        self.is_default = latent is None
        found = find_latent("negativebinomial" if latent is None else latent)
        if not found.is_count:
            raise ValueError(
                f'The {found.name} family is not for counts. Choose "poisson", "negativebinomial", '
                '"binomial" or "betabinomial", or use bb.Binned for a continuous quantity.'
            )
        marker_ranges(markers)  # Refuses a wrong range now, before there are data.
        self.check_table = check_table
        self.markers = dict(markers or {})
        self.rounding = Rounding.of(rounding)
        self._use(found)

    def _use(self, latent: Latent) -> None:
        rule = self.rounding if self.rounding.changes_counts else None
        super().__init__("Suppressed", Law(latent, rounding=rule))

    def suit_formula(self, options: Collection[str], is_saturated: bool) -> None:
        if not self.is_default:
            return
        # An effect for each cell is the overdispersion already, and a second would fight it.
        if "trials" in options:
            self._use(find_latent("binomial" if is_saturated else "betabinomial"))
        else:
            self._use(find_latent("poisson" if is_saturated else "negativebinomial"))

    def as_of(self, release: tuple[int, int]) -> Self:
        family = super().as_of(release)
        family.check_table &= release >= (0, 3)
        if release < (0, 3) and self.is_default and not self.law.latent.shape.has_trials:
            family._use(find_latent("poisson"))
        return family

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
        self._check_options(call)
        assert fitted is None or isinstance(fitted, CountResponse)
        return read_counts(call, self.law, self.markers, self.rounding, self.check_table, fitted)

    def _check_options(self, call: Call) -> None:
        options = call.options.keys()
        latent = self.law.latent
        if foreign := sorted(options & {"share", "size", "moe"}):
            raise ValueError(
                f"{foreign[0]}= is for bb.Binned. For a table of percentages write "
                "suppressed(rate, trials=all, percent=True)."
            )
        if latent.shape.has_trials and "trials" not in options:
            raise ValueError(
                f"The {latent.name} family needs each row's denominator, as in "
                "suppressed(n, trials=all)."
            )
        if "trials" in options and not latent.shape.has_trials:
            raise ValueError(
                f'trials= needs "binomial" or "betabinomial", or no name, not "{latent.name}". '
                "For events in a population, write + offset(log(population)) in its place."
            )
        if "total" not in options:
            return
        if self.rounding.changes_counts:
            raise ValueError(
                "total= cannot be used with rounding=, since rounded cells need not add up to "
                "their rounded total. Leave out total=."
            )
        if options & {"count", "weight", "cluster", "strata"}:
            raise ValueError(
                "total= needs one cell a row. Leave out count= and weight=, cluster= and strata=."
            )
        if options & {"seen_above", "seen_below"}:
            raise ValueError(
                "total= needs every cell of its group. Put back the rows that are not listed, "
                "with their ranges, in place of seen_above= and seen_below=."
            )

    def added_terms(self, response: Response, design: Design) -> list[Term]:
        return dispersion_term(response, design) if self.is_default else []

    def default_prior(self, term: Term, design: Design, response: Response) -> Prior:
        return count_prior(term, design, response)

    def with_latent(self, latent: str | Latent) -> "Suppressed":
        return Suppressed(
            latent, markers=self.markers, rounding=self.rounding, check_table=self.check_table
        )

    @property
    def settings(self) -> tuple[object, ...]:
        return self.markers, self.rounding

    def explain_missing(self, column: str, rows: pd.Index, dropna: bool) -> str | None:
        where = some_rows(rows)
        function, role = self.role_of(column)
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
            log.info(note)
        for sentence in response.left_out:
            warn(sentence)
        warn_if_all_hidden(response)
        warn_of_percentages(spec, response)
