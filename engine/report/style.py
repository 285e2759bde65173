"""The look that all figures share. Only matplotlib's object API is used, so any thread may draw."""

import io
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

INK = "#1b2330"
MUTED = "#5b6675"
GRID = "#e4e8ee"
ACCENT = "#1f6fd0"
TARGET = "#c26a00"
FAILED = "#c9342f"

# The width of the PDF's text, so that type in a figure prints at its stated size.
WIDTH_IN = 6.7
FONT_PT = 8.5
_PNG_DPI = 200
_MAX_LUMINANCE = 0.48


def new_figure(height_in: float = 3.6, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure as wide as the page, and its axes row by row."""
    figure = Figure(figsize=(WIDTH_IN, height_in), layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(MUTED)
        axes.tick_params(colors=MUTED, labelsize=FONT_PT - 0.5)
        axes.grid(color=GRID, linewidth=0.7)
        axes.set_axisbelow(True)
        axes.minorticks_off()
    return figure, panels


def label_axes(axes: Axes, x: str = "", y: str = "", title: str = "") -> None:
    axes.set_xlabel(literal(x), fontsize=FONT_PT, color=INK)
    axes.set_ylabel(literal(y), fontsize=FONT_PT, color=INK)
    # Without a given height, each drawing measures both axes to place the title.
    axes.set_title(literal(title), fontsize=FONT_PT + 0.5, color=INK, fontweight="bold", loc="left", y=1)


def size_axis(axes: Axes, ticks: Sequence[float]) -> None:
    """Makes the x axis a logarithmic one of training sizes, marked with plain numbers."""
    axes.set_xscale("log")
    axes.set_xticks(ticks)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_locator(NullLocator())


def add_legend(axes: Axes) -> None:
    axes.legend(loc="lower right", fontsize=FONT_PT - 1, labelcolor=INK, edgecolor=GRID)


def literal(text: str) -> str:
    """Escapes users' text for matplotlib, which would read what lies between dollar signs as a formula."""
    return text.replace("$", r"\$")


def on_paper(colour: str) -> str:
    """A label's colour, which was chosen for a dark screen, darkened until it reads on white."""
    red, green, blue = to_rgb(colour)
    scale = min(1, _MAX_LUMINANCE / max(0.2126 * red + 0.7152 * green + 0.0722 * blue, 1e-3))
    return to_hex((scale * red, scale * green, scale * blue))


def figure_bytes(figure: Figure, kind: str, dpi: float = _PNG_DPI) -> bytes:
    """A figure as the content of a file. `kind` is svg or png."""
    # Left to `savefig`, every file would lay the figure out again and draw it twice.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=dpi, facecolor="white")
    return content.getvalue()
