"""One legend beside a figure, with a section for each column of the groups table."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import offset_copy

from svcca._showing.layout.styles import OUTLINES, Coding
from svcca.plot._text import Lettering

Sections = Sequence[tuple[str, Coding]]
Row = tuple[Line2D, str, bool]  # a sample, its text, and whether that is a heading

EDGE = "0.15"


def marker(shape: str, radius: float) -> tuple[MarkerStyle, float]:
    """Return a shape's marker, and the size that gives it the area of a circle of `radius`."""
    corners = OUTLINES[shape]
    extent = max(abs(value) for corner in corners for value in corner)
    return MarkerStyle(Path([*corners, corners[0]], closed=True)), 2 * radius * extent


def texts(sections: Sections) -> list[str]:
    """Return all the text that the legend will show."""
    return [text for title, coding in sections for text in (title, *(k.text for k in coding.keys))]


def add_legend(ax: Axes, sections: Sections, lettering: Lettering, gap: float = 4) -> None:
    """Draw the legend `gap` points to the right of the axes."""
    rows: list[Row] = []
    for title, coding in sections:
        if rows:
            rows.append((Line2D([], [], linestyle=""), "", False))
        rows.append((Line2D([], [], linestyle=""), title, True))
        for key in coding.keys:
            style, size = marker(key.shape, 3)
            handle = Line2D([], [], linestyle="", marker=style, markersize=size, color=key.color)
            handle.set(markeredgecolor=EDGE, markeredgewidth=0.4)
            rows.append((handle, key.text, False))
    add_rows(ax, rows, lettering, gap)


def add_rows(
    ax: Axes, rows: Sequence[Row], lettering: Lettering, gap: float = 4, handle: float = 1
) -> None:
    """Draw a legend of these rows, whose samples are `handle` ems long."""
    if not rows:
        return
    # The text goes in afterwards: matplotlib drops entries that begin with an underscore.
    legend = ax.legend(
        [sample for sample, _, _ in rows],
        ["?"] * len(rows),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, x=gap, units="points"),
        borderaxespad=0,
        frameon=False,
        fontsize=8,
        handlelength=handle,
        handletextpad=0.5,
        labelspacing=0.4,
    )
    for label, (_, text, heading) in zip(legend.get_texts(), rows, strict=True):
        label.set(text=lettering(text), **lettering.style)
        if heading:
            label.set_fontweight("bold")


def make_room(ax: Axes) -> None:
    """Narrow the axes until what stands to their right fits, unless a layout engine will."""
    if ax.figure.figure.get_layout_engine() is not None or (whole := ax.get_tightbbox()) is None:
        return
    left, bottom, width, height = ax.get_position().bounds
    spare = min(max(whole.x1 - ax.bbox.x1, 0) / ax.bbox.width, 0.5)
    ax.set_position((left, bottom, width * (1 - spare), height))
    ax.set_in_layout(True)  # set_position opts out of a later tight_layout
