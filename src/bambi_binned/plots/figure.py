"""The figure that every plot is drawn on: its panels, headings, legend and colours."""

import io
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text

from bambi_binned.estimates.arguments import whole_number
from bambi_binned.plots.text import LARGE, NORMAL, SMALL, text_width, wrapped

type Legend = dict[str, Artist | tuple[Artist, ...]]

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE = "#0072B2"
VERMILION = "#D55E00"
COLORS = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", VERMILION, "#7F6A00")
DARK_GREY = "#5F6670"
GREY = "#C5CAD1"
LIGHT_GREY = "#E9EBEE"

MOST_PANELS = 100

# Sizes in inches.
WIDEST = 10.4
NARROWEST = 6.4
_MARGIN = 0.12
LINE = 0.19

_BOLD = 1.17
"""How much wider bold text is."""


class StandaloneFigure(Figure):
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
    """Panels in rows on a new figure. Sizes are in inches.

    Attributes:
        width: The room that each panel has.
        axis_width: The part of that which its horizontal axis can count on.
    """

    figure: Figure

    def __init__(self, count: int, width: float, height: float, margin: float = 0.0) -> None:
        """`margin` is the room for long labels at the left."""
        if count > 4 * MOST_PANELS:
            raise ValueError(f"The plot would have {count:,} panels. Ask for fewer statistics.")
        most_columns = max(1, int((WIDEST - margin) / width + 1e-9))
        self.rows = math.ceil(count / most_columns)
        self.columns = math.ceil(count / self.rows)
        across = max(NARROWEST, self.columns * width + margin)
        self.width = (across - margin) / self.columns
        self.axis_width = self.width - (0.25 if margin else 0.55)
        self.figure = StandaloneFigure((across, self.rows * height), dpi=120, layout="constrained")
        FigureCanvasAgg(self.figure)
        cells = self.figure.add_gridspec(self.rows, self.columns)
        self.panels = [_plain(self.figure.add_subplot(cells[place])) for place in range(count)]

    @staticmethod
    def of(count: int, width: float = 2.6, ax: Axes | None = None) -> "Grid":
        """Panels that are larger where they are few, or else the user's `ax`."""
        if ax is not None:
            return UsersAxes(ax, count)
        if count > 4:
            return Grid(count, width, height=1.9)
        least_width = WIDEST / 3 if count == 3 else 4.0
        return Grid(count, max(width, least_width), height=2.7 + 0.7 / count**2)

    def is_left(self, place: int) -> bool:
        return place % self.columns == 0

    def is_bottom(self, place: int) -> bool:
        return place + self.columns >= len(self.panels)

    def name(self, place: int, name: str, detail: str = "") -> None:
        """Give a panel its title."""
        title = wrapped(name, self.axis_width, lines=2, size=NORMAL)
        if detail:
            fits = text_width(f"{title} ({detail})", NORMAL) <= self.axis_width
            title += f" ({detail})" if fits else f"\n({detail})"
        self.panels[place].set_title(title, fontsize=NORMAL, loc="left", pad=4)

    def label(self, x: str = "", y: str = "") -> None:
        """Name the axes that all the panels have in common."""
        x = wrapped(x, self.figure.get_figwidth() - 1, lines=2, size=NORMAL)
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

    def finish(self, title: str, notes: Sequence[str], legend: Legend) -> Figure:
        """Put the title, the notes and the legend above the panels."""
        figure = self.figure
        room = figure.get_figwidth() - 2 * _MARGIN
        title = wrapped(title, room / _BOLD, lines=2, size=LARGE)
        note = wrapped(" ".join(notes), room, lines=8)
        columns = _legend_columns(legend, room)

        # Each is a distance from the top of the figure.
        title_end = _MARGIN + 1.25 * LINE * len(title.splitlines())
        note_end = title_end + 0.8 * LINE * len(note.splitlines())
        legend_end = note_end + LINE * math.ceil(len(legend) / columns) + 0.1
        self.grow(legend_end + 0.3)
        height = figure.get_figheight()
        left = _MARGIN / figure.get_figwidth()

        heading = figure.suptitle(title, x=left, y=1 - _MARGIN / height, ha="left", va="top")
        heading.set(fontsize=LARGE, fontweight="bold", in_layout=False)
        figure.text(left, 1 - title_end / height, note, va="top", fontsize=SMALL, color=DARK_GREY)
        if legend:
            figure.legend(  # type: ignore[call-overload]
                list(legend.values()),
                _legend_labels(legend),
                loc="upper left",
                bbox_to_anchor=(left, 1 - (note_end + 0.06) / height),
                ncols=columns,
                fontsize=SMALL,
                frameon=False,
                borderpad=0,
                borderaxespad=0,
                columnspacing=1.4,
                handletextpad=0.5,
            )
        below_legend = (0, 0, 1, 1 - legend_end / height)
        figure.set_layout_engine(ConstrainedLayoutEngine(rect=below_legend, w_pad=0.07, h_pad=0.05))
        # Labels above a gap in the last row hang into it, and need no room of their own.
        for panel in self.panels[-self.columns : (self.rows - 1) * self.columns]:
            for text in panel.get_xticklabels():
                text.set_in_layout(bool(panel.get_xlabel()))
        _keep_text_literal(figure)
        return figure


class UsersAxes(Grid):
    """One panel on a figure of the user's, of which nothing else is changed."""

    def __init__(self, ax: Axes, count: int) -> None:
        if not isinstance(ax, Axes):
            raise ValueError(f"`ax` takes one Matplotlib Axes, not a {type(ax).__name__}.")
        if count > 1:
            raise ValueError(
                f"This plot has {count} panels, and `ax` holds one. Leave out `ax`, or draw one "
                "group or statistic at a time."
            )
        self.figure = ax.figure.figure  # The whole figure, also from within a subfigure.
        self.panels = [ax]
        self.rows = 1
        self.columns = 1
        self.width = ax.bbox.width / self.figure.dpi
        self.axis_width = 0.85 * self.width

    def grow(self, inches: float) -> None:
        """The size of the figure is the user's choice."""

    def finish(self, title: str, notes: Sequence[str], legend: Legend) -> Figure:
        (panel,) = self.panels
        if group := panel.get_title("left"):
            title = f"{title}: {group}"
        note = wrapped(" ".join(notes), self.axis_width, lines=4)
        panel.annotate(
            note,
            (0, 1),
            xytext=(0, 4),
            xycoords="axes fraction",
            textcoords="offset points",
            va="bottom",
            fontsize=SMALL,
            color=DARK_GREY,
        )
        title = wrapped(title, self.axis_width, lines=3, size=NORMAL)
        note_height = 1.3 * SMALL * len(note.splitlines())
        panel.set_title(title, fontsize=NORMAL, loc="left", pad=6 + note_height)
        if legend:
            panel.legend(list(legend.values()), _legend_labels(legend), fontsize=SMALL)
        _keep_text_literal(panel)
        return self.figure


def bars(panel: Axes, left: np.ndarray, right: np.ndarray, height: np.ndarray) -> PolyCollection:
    """One collection, which draws many times faster than a patch for each bar."""
    x = np.column_stack([left, left, right, right])
    y = np.outer(height, [0, 1, 1, 0])
    shapes = PolyCollection(list(np.dstack([x, y])), color=GREY, linewidth=0)
    panel.add_collection(shapes)
    return shapes


def legend_key(color: str, marker: str = "o") -> Line2D:
    """A point with its interval."""
    return Line2D([], [], color=color, marker=marker, ms=4)


def group_style(number: int) -> dict[str, str]:
    """The colour and dashes of a group's line, different for each of the first 28."""
    dashes = ("-", "--", ":", "-.")
    repeat, color = divmod(number, len(COLORS))
    return {"color": COLORS[color], "linestyle": dashes[repeat % len(dashes)]}


def check_panels(count: int, argument: str = "max_groups") -> None:
    whole_number(count, argument, least=1)
    if count > MOST_PANELS:
        raise ValueError(
            f"{argument} can be at most {MOST_PANELS}, which already fills five pages."
        )


def _legend_labels(legend: Legend) -> list[str]:
    return [wrapped(label, 3.0) for label in legend]


def _legend_columns(legend: Legend, room: float) -> int:
    """The most that fit across the page."""
    widths = [text_width(label) + 0.43 for label in _legend_labels(legend)]
    for columns in range(len(widths), 1, -1):
        if sum(map(max, np.array_split(widths, columns))) <= room:
            return columns
    return 1


def _keep_text_literal(artist: Artist) -> None:
    """Labels such as "$5 to $10" are not mathematics."""
    for text in artist.findobj(Text):
        text.set_parse_math(False)
        text.set_usetex(False)


def _plain(panel: Axes) -> Axes:
    panel.spines[["top", "right"]].set_visible(False)
    panel.spines[["left", "bottom"]].set(color=DARK_GREY, linewidth=0.6)
    panel.tick_params(labelsize=SMALL, color=DARK_GREY, length=2.5, width=0.6)
    panel.set_axisbelow(True)
    return panel
