"""Words on a figure: measuring them, wrapping them, and naming groups."""

import textwrap
from collections.abc import Hashable, Iterable
from functools import cache

import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from bambi_binned.estimates.groups import group_names

# Font sizes in points.
SMALL = 8
NORMAL = 9
LARGE = 12


def names_of(labels: pd.DataFrame) -> list[str]:
    """Each group's name. A bare number says little, so it follows the name of its column."""
    texts = labels.astype(str)
    for column in labels.select_dtypes(["number", "bool"], exclude="timedelta"):
        texts[column] = f"{column} " + texts[column]
    return group_names(texts.mask(labels.isna(), "missing"))


def by_phrase(columns: Iterable[Hashable]) -> str:
    """The end of a title, such as ", by region and year"."""
    names = " and ".join(map(str, columns))
    return f", by {names}" if names else ""


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def p_value_text(p: float) -> str:
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def text_width(text: str, size: float = SMALL) -> float:
    """Of the longest line, in inches, with a little to spare for the rounding to pixels."""
    ems = max(sum(map(_letter_width, line)) for line in text.split("\n"))
    return 1.04 * ems * size / 72


@cache
def _letter_width(letter: str) -> float:
    font = FontProperties(size=1)

    def width(text: str) -> float:
        return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]

    # Between bars, a space has a width too.
    return width(f"|{letter}|") - width("||")


def wrapped(text: object, inches: float, lines: int = 1, size: float = SMALL) -> str:
    """Text within these limits. What is too long loses its middle, since ends tell names apart."""
    words = " ".join(str(text).split())
    letters = int(len(words) * inches / (text_width(words, size) or 1.0))
    while True:
        short = _in_lines(words, max(letters, 3), lines)
        if letters <= 3 or text_width(short, size) <= inches:
            return short
        letters -= 1


def _in_lines(text: str, letters: int, lines: int) -> str:
    short = text
    keep = letters * lines
    while len(parts := textwrap.wrap(short, letters, break_on_hyphens=False)) > lines:
        keep = min(keep, len(short)) - 1
        short = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
    return "\n".join(parts)
