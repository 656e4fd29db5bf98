"""The page that every plot is drawn on: its panels, headings, legend and colours."""

import io
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from bambi_binned.estimates.arguments import whole_number
from bambi_binned.estimates.groups import group_names

# Okabe and Ito's colours, which stay apart for colour-blind readers.
MODEL, MISS = "#0072B2", "#D55E00"
COMPONENTS = ("#E69F00", "#009E73", "#CC79A7", "#56B4E9", MISS, "#7F6A00")
OBSERVED, FAINT, GRID = "#C5CAD1", "#5F6670", "#E9EBEE"

SMALL, NORMAL, LARGE = 8, 9, 12
"""Font sizes in points."""

WIDEST, NARROWEST = 10.4, 6.4
MOST_PANELS = 100
_MARGIN, _LINE = 0.12, 0.19
_BOLD = 1.17
"""How much wider bold text is."""


class Page(Figure):
    """A figure that pyplot does not hold, so that it is freed like any other value."""

    def show(self, warn: bool = True) -> None:
        """Open the figure in a window."""
        import matplotlib.pyplot as plt

        if self.canvas.manager is None:
            plt.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        plt.show()

    def _repr_png_(self) -> bytes:
        """Notebooks display plain figures only once pyplot has started its backend."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=100)
        return image.getvalue()


class Grid:
    """Panels in rows. Sizes are in inches.

    Attributes:
        width: The room that each panel has.
        inner: The part of that which its horizontal axis can count on.
    """

    def __init__(self, count: int, width: float, height: float, margin: float = 0.0) -> None:
        """`margin` is the room for long labels at the left."""
        if count > 4 * MOST_PANELS:
            raise ValueError(f"The plot would have {count:,} panels. Ask for fewer statistics.")
        rows = math.ceil(count / max(1, int((WIDEST - margin) / width + 1e-9)))
        self.columns = math.ceil(count / rows)
        across = max(NARROWEST, self.columns * width + margin)
        self.width, self.rows = (across - margin) / self.columns, rows
        self.inner = self.width - (0.25 if margin else 0.55)
        self.figure = Page((across, rows * height), dpi=120, layout="constrained")
        FigureCanvasAgg(self.figure)
        cells = self.figure.add_gridspec(rows, self.columns)
        self.panels = [_plain(self.figure.add_subplot(cells[place])) for place in range(count)]

    @classmethod
    def of(cls, count: int, width: float = 2.6) -> "Grid":
        """Panels that are larger where they are few."""
        if count <= 4:
            return cls(count, max(width, WIDEST / 3 if count == 3 else 4.0), 2.7 + 0.7 / count**2)
        return cls(count, width, 1.9)

    def is_left(self, place: int) -> bool:
        return place % self.columns == 0

    def is_bottom(self, place: int) -> bool:
        return place + self.columns >= len(self.panels)

    def name(self, place: int, name: str, detail: str = "") -> None:
        """Give a panel its title."""
        title = wrapped(name, self.inner, 2, NORMAL)
        if detail:
            fits = text_width(f"{title} ({detail})", NORMAL) <= self.inner
            title += f"{' ' if fits else chr(10)}({detail})"
        self.panels[place].set_title(title, fontsize=NORMAL, loc="left", pad=4)

    def label(self, x: str = "", y: str = "") -> None:
        """Name the axes that all the panels have in common."""
        x = wrapped(x, self.figure.get_figwidth() - 1, 2, NORMAL)
        if len(self.panels) == 1:
            self.panels[0].set_xlabel(x, fontsize=NORMAL)
            self.panels[0].set_ylabel(y, fontsize=NORMAL)
            return
        if x:
            self.figure.supxlabel(x, fontsize=NORMAL)
        if y:
            self.figure.supylabel(y, fontsize=NORMAL)

    def grow(self, inches: float) -> None:
        self.figure.set_figheight(self.figure.get_figheight() + inches)

    def finish(self, title: str, notes: Sequence[str], legend: Mapping[str, Any]) -> Figure:
        """Put the headings and the legend above the panels, and keep all text as it is."""
        figure, room = self.figure, self.figure.get_figwidth() - 2 * _MARGIN
        title = wrapped(title, room / _BOLD, 2, LARGE)
        note = wrapped(" ".join(filter(None, notes)), room, lines=8)
        columns = _legend_columns([text_width(label) + 0.43 for label in legend], room)
        heights = [
            _MARGIN + 1.25 * _LINE * len(title.splitlines()),
            0.8 * _LINE * len(note.splitlines()),
            _LINE * math.ceil(len(legend) / columns) + 0.1,
        ]
        self.grow(sum(heights) + 0.3)
        across, tall = figure.get_size_inches()
        left = _MARGIN / across
        heading = figure.suptitle(title, x=left, y=1 - _MARGIN / tall, ha="left", va="top")
        heading.set(fontsize=LARGE, fontweight="bold", in_layout=False)
        figure.text(left, 1 - heights[0] / tall, note, va="top", fontsize=SMALL, color=FAINT)
        if legend:
            figure.legend(
                list(legend.values()),
                list(legend),
                loc="upper left",
                bbox_to_anchor=(left, 1 - (sum(heights[:2]) + 0.06) / tall),
                ncols=columns,
                fontsize=SMALL,
                frameon=False,
                borderpad=0,
                borderaxespad=0,
                columnspacing=1.4,
                handletextpad=0.5,
            )
        pads = {"w_pad": 0.07, "h_pad": 0.05}
        figure.set_layout_engine("constrained", rect=(0, 0, 1, 1 - sum(heights) / tall), **pads)
        # Labels above a gap in the last row hang into it, and need no room of their own.
        for panel in self.panels[-self.columns : (self.rows - 1) * self.columns]:
            for text in panel.get_xticklabels():
                text.set_in_layout(bool(panel.get_xlabel()))
        for text in figure.findobj(Text):
            text.set_parse_math(False)
            text.set_usetex(False)
        return figure


def bars(panel: Axes, left: np.ndarray, right: np.ndarray, height: np.ndarray) -> PolyCollection:
    """One collection, which draws many times faster than a patch for each bar."""
    corners = np.transpose([[left, left, right, right], [0 * height, height, height, 0 * height]])
    shapes = PolyCollection(list(corners), color=OBSERVED, linewidth=0)
    panel.add_collection(shapes)
    return shapes


def check_panels(count: int, argument: str = "max_groups") -> None:
    whole_number(count, argument, least=1)
    if count > MOST_PANELS:
        raise ValueError(
            f"{argument} can be at most {MOST_PANELS}, which already fills five pages."
        )


def require_columns(table: Any, columns: Sequence[str], fix: str) -> None:
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"This is a {type(table).__name__}, but {fix}")
    if missing := [name for name in columns if name not in table]:
        raise ValueError(f"The table has no column {missing[0]!r}. {fix}")
    if table.empty:
        raise ValueError(f"The table has no rows. {fix}")


def names_of(labels: pd.DataFrame) -> list[str]:
    """Each group's name. A bare number says little, so it follows the name of its column."""
    texts = labels.astype(str)
    for column in labels.select_dtypes(["number", "bool"], exclude="timedelta"):
        texts[column] = f"{column} " + texts[column]
    return group_names(texts.mask(labels.isna(), "missing"))


def by_phrase(columns: Iterable[Any]) -> str:
    """The end of a title, such as ", by region and year"."""
    names = " and ".join(map(str, columns))
    return names and f", by {names}"


def text_width(text: str, size: float = SMALL) -> float:
    """Of the longest line, in inches, with a little to spare for the rounding to pixels."""
    return max(sum(map(_letter_width, line)) for line in text.split("\n")) * size * 1.04 / 72


@cache
def _letter_width(letter: str) -> float:
    measure, font = text_to_path.get_text_width_height_descent, FontProperties(size=1)
    return measure(f"|{letter}|", font, False)[0] - measure("||", font, False)[0]


def wrapped(text: Any, inches: float, lines: int = 1, size: float = SMALL) -> str:
    """Text within these limits. What is too long loses its middle, since ends tell names apart."""
    text = " ".join(str(text).split())
    letters = int(len(text) * inches / (text_width(text, size) or 1.0))
    while True:
        short = _in_lines(text, max(letters, 3), lines)
        if letters <= 3 or text_width(short, size) <= inches:
            return short
        letters -= 1


def _in_lines(text: str, letters: int, lines: int) -> str:
    short, keep = text, letters * lines
    while len(parts := textwrap.wrap(short, letters, break_on_hyphens=False)) > lines:
        keep = min(keep, len(short)) - 1
        short = f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
    return "\n".join(parts)


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def p_value_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def _legend_columns(widths: list[float], room: float) -> int:
    """The most that fit across the page."""
    for columns in range(len(widths), 1, -1):
        if sum(map(max, np.array_split(widths, columns))) <= room:
            return columns
    return 1


def _plain(panel: Axes) -> Axes:
    panel.spines[["top", "right"]].set_visible(False)
    panel.spines[["left", "bottom"]].set(color=FAINT, linewidth=0.6)
    panel.tick_params(labelsize=SMALL, color=FAINT, length=2.5, width=0.6)
    panel.set_axisbelow(True)
    return panel
