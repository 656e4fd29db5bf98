"""The table of a predictive check, which shows its overall test when it is displayed."""

import pandas as pd

from bambi_binned.checks.predictive import COLUMNS
from bambi_binned.estimates.groups import group_names, group_rows
from bambi_binned.spec import Spec


class CheckTable(pd.DataFrame):
    """A DataFrame headed by `attrs["p_value"]`. Whatever is derived from it is a plain one."""

    def __repr__(self) -> str:
        return f"{self._heading()}\n{super().__repr__()}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f"<p>{self._heading()}</p>\n{table}"

    def _heading(self) -> str:
        if (p := self.attrs.get("p_value")) is None:
            return ""
        verdict = "The model misses something" if p < 0.05 else "No sign of misfit"
        return f"Overall test of fit: p = {p:.2g}. {verdict}."


def check_table(table: pd.DataFrame, spec: Spec) -> CheckTable:
    """The table of `ppc`, with all that is needed to draw any of its rows."""
    by = [name for name in table if name not in COLUMNS]
    group, labels = group_rows(table, by)
    observed = table["observed"].groupby(group)
    totals = observed.last() if table.attrs["cumulative"] else observed.sum()
    result = CheckTable(table)
    result.attrs = table.attrs | {
        "by": by,
        "counted": "cells" if spec.law.latent.is_count else "answers",
        "group_totals": dict(zip(group_names(labels), totals.tolist(), strict=True)),
    }
    return result
