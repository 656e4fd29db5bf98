"""The table that a plot draws: the user's own, or one made from a fit."""

from collections.abc import Callable, Hashable, Mapping, Sequence

import bambi as bmb
import pandas as pd
import xarray as xr

_DATE_AS_TEXT = r"\d{4}([-/ ]?(Q\d|W?\d\d)([-/]\d\d)?)?"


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
    if "ci_prob" not in attrs:
        return "interval"
    return f"{100 * attrs['ci_prob']:.4g}% interval"
