"""What every benchmark needs: Markdown tables and the reference data."""

from numbers import Integral, Real
from pathlib import Path

import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def reference_data(name: str) -> Path | None:
    """The path of a reference file, or None, with a message, where it is absent."""
    path = DATA / name
    if path.exists():
        return path
    print(f"Skipped: {path} is absent.", flush=True)
    return None


def print_table(rows: pd.DataFrame | list[dict], title: str | None = None) -> None:
    """Print a Markdown table. Pass a number as text to choose its format."""
    frame = pd.DataFrame(rows)
    cells = [[str(name) for name in frame.columns]]
    cells += [[_format(value) for value in row] for row in frame.itertuples(index=False)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    if title:
        print(f"### {title}\n")
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


def _format(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value).replace("|", r"\|")
    if isinstance(value, Integral) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"
