"""The title and the axis that suit each statistic."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bambi_binned.plots.ticks import ValueAxis

_SHARE = re.compile(r"(share|above|below|gap|top|bottom)\b.*")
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
    if match := _THRESHOLD.fullmatch(statistic):
        statistic = f"{match[1]} {ValueAxis(unit=unit).exact(float(match[2]))}"
    if statistic.startswith(("above ", "below ")):
        return f"Share {statistic}"
    if statistic.startswith("gap below "):
        return f"Poverty {statistic}"
    if statistic.startswith(("top ", "bottom ")):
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
