"""The table that a plot draws, and the title and axis that suit each of its statistics."""

import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import xarray as xr

from bambi_binned.plots.text import percent
from bambi_binned.plots.ticks import ValueAxis

_DATE_AS_TEXT = r"\d{4}([-/ ]?(Q\d|W?\d\d)([-/]\d\d)?)?"

# A name of the user's, such as "top earners", must not be taken for one of ours.
_SHARE = re.compile(
    r"share|(?P<side>above|below|gap below) ([-+\d.].*|overall)|(?P<end>top|bottom) [\d.e-]+%"
)
_IN_UNITS = re.compile(r"median|mean|sd|total|[pq][\d.e-]+|mean up to .*")
_THRESHOLD = re.compile(r"(above|below|gap below|mean up to) ([-+\d.e]+)")
_TITLES = {
    "sd": "Standard deviation",
    "gini": "Gini coefficient",
    "theil": "Theil index",
    "smr": "Ratio to the expected count",
}
_RATES = {"offset": "Rate", "trials": "Proportion", None: "Mean count"}

_WIDE = 30
"""Values that span this ratio get a logarithmic axis, where the family does not decide."""


def table_to_draw(
    compute: Callable[..., pd.DataFrame],
    source: bmb.Model | pd.DataFrame,
    idata: xr.DataTree | None,
    **arguments: object,
) -> pd.DataFrame:
    """`source` if it is a table, and otherwise `compute(source, idata, **arguments)`."""
    if not isinstance(source, pd.DataFrame):
        return compute(source, idata, **arguments)
    given = [name for name, value in {"idata": idata, **arguments}.items() if value is not None]
    if given:
        raise ValueError(
            f"A table is drawn as it is, so `{given[0]}` would have no effect. Pass it to "
            f"bb.{compute.__name__}, or give this plot the model and its fit."
        )
    return source


def require_columns(table: object, columns: Sequence[str], fix: str) -> None:
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"This is a {type(table).__name__}, but {fix}")
    if missing := [name for name in columns if name not in table]:
        raise ValueError(f"The table has no column {missing[0]!r}. {fix}")
    if table.empty:
        raise ValueError(f"The table has no rows. {fix}")


def columns_before(table: pd.DataFrame, name: str) -> list[Hashable]:
    """Our tables begin with the columns that name each group."""
    return list(table.columns[: table.columns.get_loc(name)])


def is_ordered(column: pd.Series) -> bool:
    """Whether the values have an order of their own, as numbers and dates do."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return bool(column.cat.ordered) or is_ordered(column.cat.categories.to_series())
    if pd.api.types.infer_dtype(column) == "string":
        return bool(column.str.fullmatch(_DATE_AS_TEXT).all())
    return not pd.api.types.infer_dtype(column).startswith("mixed")


def interval_phrase(attrs: Mapping[Hashable, float]) -> str:
    """Such as "90% interval". A table that was saved and read again no longer says which."""
    return f"{percent(attrs['ci_prob'])} interval" if "ci_prob" in attrs else "interval"


def meaning_of(statistic: str, attrs: Mapping[Hashable, Any]) -> str:
    """Its usual name, which is not that in the table if `stats` was a dict."""
    return attrs.get("meanings", {}).get(statistic, statistic)


def statistic_title(statistic: str, attrs: Mapping[Hashable, Any]) -> str:
    """`attrs` are those of the table."""
    title = _plain_title(statistic, attrs.get("unit"))
    if statistic in attrs.get("probabilities", ()):
        return title.replace("Share", "Probability of being")
    if divisor := attrs.get("divide_by"):
        is_divided = _IN_UNITS.fullmatch(meaning_of(statistic, attrs))
        title += f" (over {divisor})" if is_divided else f" (values over {divisor})"
    if "exposure" in attrs and statistic in ("mean", "median", "total"):
        title += " count"
    if "exposure" in attrs and statistic == "rate":
        title = _RATES[attrs["exposure"]]
        if attrs["exposure"] == "trials" and attrs["per"] == 100:
            title = "Percentage"
        elif attrs["per"] != 1:
            title = f"{'Rate' if attrs['exposure'] else title} per {attrs['per']:,.12g}"
    if attrs.get("standardized"):
        is_name = statistic in ("gini", "theil") or title.isupper()
        return f"Standardised {title if is_name else title[0].lower() + title[1:]}"
    return title


def _plain_title(statistic: str, unit: str | None) -> str:
    share = _SHARE.fullmatch(statistic)
    if match := _THRESHOLD.fullmatch(statistic):
        statistic = f"{match[1]} {ValueAxis(unit=unit).exact(float(match[2]))}"
    if share and share["side"]:
        return f"Poverty {statistic}" if share["side"] == "gap below" else f"Share {statistic}"
    if share and share["end"]:
        return f"Share of the {statistic}"
    if match := re.fullmatch(r"[pq]([\d.e-]+)", statistic):
        return f"{match[1]}% quantile"
    if re.fullmatch(r"p[\d.]+/p[\d.]+", statistic):
        return statistic.upper()
    return _TITLES.get(statistic, statistic[:1].upper() + statistic[1:])


def statistic_axis(statistic: str, rows: pd.DataFrame) -> tuple[ValueAxis, float]:
    """The axis for these rows of one statistic, and what to multiply their values by."""
    statistic = meaning_of(statistic, rows.attrs)
    if _SHARE.fullmatch(statistic):
        return ValueAxis(unit="%"), 100.0
    if statistic != "rate" and not _IN_UNITS.fullmatch(statistic):
        return ValueAxis(), 1.0
    values = rows[["estimate", "lower", "upper"]].to_numpy(float)
    values = values[np.isfinite(values)]
    least = values.min(initial=np.inf)
    family_axis = rows.attrs.get("axis", "count")
    is_wide = values.max(initial=0) > _WIDE * least
    is_log = least > 0 and (family_axis == "log" or (family_axis == "count" and is_wide))
    return ValueAxis("log" if is_log else "linear", rows.attrs.get("unit")), 1.0
