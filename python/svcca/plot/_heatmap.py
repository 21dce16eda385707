"""The heat map of all scores."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.text import Text
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from svcca._judging.square_matrix import as_scores
from svcca._reading.groups import GroupsLike, as_groups
from svcca._scoring.matrix import SimilarityMatrix
from svcca._showing.layout.heatmap import Heatmap, lay_heatmap
from svcca._showing.layout.order import by_cluster
from svcca._showing.layout.styles import BLANK, SCALE, Dress, Key
from svcca.plot import _legend
from svcca.plot._figure import new_axes
from svcca.plot._text import Lettering


def heatmap(
    similarity: SimilarityMatrix | ArrayLike,
    *,
    groups: GroupsLike = None,
    color: str | None = None,
    text: str | bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw every score, with the sets ordered by average-linkage clustering.

    Each set's own level is subtracted for the clustering, so that a set with low scores all round
    still joins its relatives. The colour scale spans the scores between different sets; the
    diagonal is left grey. For 16 sets or fewer, each cell also shows its score.

    Parameters
    ----------
    similarity : SimilarityMatrix, DataFrame or array-like of shape (sets, sets)
        The scores, raw or adjusted. Rows and columns are kept apart for an asymmetric measure.
    groups : path, DataFrame or mapping, optional
        Facts about the sets, as for `similarity_map`.
    color : str, optional
        The column of `groups` shown beside the labels; by default the first that divides the sets.
    text : bool or str, default True
        Whether to label rows and columns, or a column of `groups` to label them with.
    ax : Axes, optional
        Where to draw; by default a new figure, sized for the number of sets.

    Returns
    -------
    Axes
    """
    scores = as_scores(similarity)
    table = as_groups(groups, scores.labels)
    chart = lay_heatmap(scores.take(by_cluster(scores)))
    dress = Dress.of(table, scores.labels, table.choose(scores.labels, color, None)[0], None)
    names = table.names(chart.rows, text if isinstance(text, str) else None) if text else []
    ax = ax or new_axes(heatmap_size(chart))[0]
    draw_heatmap(ax, chart, dress, names)
    return ax


def heatmap_size(chart: Heatmap) -> tuple[float, float]:
    """Return a figure size in inches that leaves room for every label."""
    side = max(5.4, 2 + 0.092 * len(chart.rows)) if chart.labelled else 10
    return side + 1.2, side


def draw_heatmap(ax: Axes, chart: Heatmap, dress: Dress, names: Sequence[str]) -> None:
    """Do the work of `heatmap`."""
    n, low, high, sections = len(chart.rows), chart.low, chart.high, dress.sections
    names = names if chart.labelled else []
    lettering = Lettering([*names, *_legend.texts(sections)])
    edges = np.arange(n + 1) - 0.5
    # imshow would resample to the page in floats, which takes three times the memory.
    image = ax.pcolormesh(
        edges,
        edges,
        np.ma.masked_invalid(chart.values),
        cmap=LinearSegmentedColormap.from_list("viridis", SCALE).with_extremes(bad=BLANK),
        vmin=low,
        vmax=high,
        rasterized=True,
    )
    ax.set(xlim=(edges[0], edges[-1]), ylim=(edges[-1], edges[0]))
    scale = ax.inset_axes((1.025, 0, 0.025, 0.35))
    bar = ax.figure.colorbar(image, cax=scale, extend="max" if chart.clipped else "neither")
    bar.set_label(chart.title, size=8)
    scale.tick_params(labelsize=7)

    ticks, shown = range(len(names)), [lettering(name) for name in names]
    ax.set_xticks(ticks, shown, rotation=90, **lettering.style)
    ax.set_yticks(ticks, shown, **lettering.style)
    ax.tick_params(length=0, pad=11 if sections else 3, labelsize=9 if n <= 30 else 6)
    ax.spines[:].set_visible(False)
    if sections:
        _mark_groups(ax, [dress.looks[label] for label in chart.rows])
    # A long legend would run into the colour bar, so it stands beyond it.
    long = 12 * len(_legend.texts(sections)) > 0.5 * ax.bbox.height * 72 / ax.figure.dpi
    _legend.add_legend(ax, sections, lettering, gap=62 if long else 4)
    _legend.make_room(ax)

    numbers = []
    for row, column in np.argwhere(np.isfinite(chart.values)) if chart.numbered else ():
        value = chart.values[row, column]
        ink = "black" if value > (low + high) / 2 else "white"
        numbers.append(
            ax.text(column, row, f"{value:.2f}", c=ink, ha="center", va="center", in_layout=False)
        )
    ax.add_artist(_FitText(ax, n, numbers))


def _mark_groups(ax: Axes, looks: list[Key]) -> None:
    """Put each set's mark between its label and the cells."""
    figure = ax.figure.figure
    left = offset_copy(ax.get_yaxis_transform(), figure, x=-5.5, units="points")
    below = offset_copy(ax.get_xaxis_transform(), figure, y=-5.5, units="points")
    for look in dict.fromkeys(looks):
        rows = [row for row, other in enumerate(looks) if other == look]
        style, size = _legend.marker(look.shape, 3.2 if len(looks) <= 30 else 2.4)
        for x, y, transform in ([0] * len(rows), rows, left), (rows, [0] * len(rows), below):
            (line,) = ax.plot(x, y, "", transform=transform, scalex=False, scaley=False)
            line.set(linestyle="", marker=style, markersize=size, color=look.color, clip_on=False)
            line.set(markeredgecolor=_legend.EDGE, markeredgewidth=0.3, in_layout=False)


class _FitText(Artist):
    """Shrinks labels and numbers to the cells, whose size is known only at drawing time."""

    def __init__(self, ax: Axes, n_sets: int, numbers: list[Text]) -> None:
        super().__init__()
        self._ax, self._n_sets, self._numbers = ax, n_sets, numbers
        self.set_in_layout(False)
        self.set_zorder(-1)

    def draw(self, renderer: RendererBase) -> None:
        """Set the sizes."""
        cell = min(self._ax.bbox.size) * 72 / self._ax.figure.dpi / self._n_sets
        for label in (*self._ax.get_xticklabels(), *self._ax.get_yticklabels()):
            label.set_fontsize(min(float(label.get_fontsize()), 0.9 * cell))
        for number in self._numbers:
            number.set_fontsize(min(8, cell / 3))
