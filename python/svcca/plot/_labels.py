"""Labels that find their places when the figure is drawn, whatever its size by then."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.textpath import text_to_path

from svcca._base.arrays import Floats
from svcca._showing.layout.labels import place


class PointLabels(Artist):
    """Moves ordinary annotations, and their leader lines, just before they are drawn."""

    def __init__(
        self, ax: Axes, points: Floats, texts: Sequence[str], radius: float, **style: Any
    ) -> None:
        super().__init__()
        self._ax, self._points, self._radius = ax, points, radius
        self._placed_for: Floats | None = None
        self._texts = [
            ax.annotate(
                text,
                (x, y),
                xytext=(0, 0),
                textcoords="offset points",
                ha="center",
                va="center",
                in_layout=False,
                zorder=4,
                **style,
            )
            for text, (x, y) in zip(texts, points, strict=True)
        ]
        self._leaders = LineCollection([], colors="0.6", linewidths=0.35, zorder=1.5)
        ax.add_collection(self._leaders, autolim=False)
        self.set_in_layout(False)
        self.set_zorder(-1)
        ax.add_artist(self)

    def draw(self, renderer: RendererBase) -> None:
        """Place the labels again if the points have moved or the text has changed."""
        # Everything is in typographic points, so a PNG and a PDF get the same layout.
        scale = 72 / self._ax.figure.dpi
        box = self._ax.bbox
        points = ((self._ax.transData.transform(self._points) - box.min) * scale).round(1)
        frame = (np.array(box.size) * scale).round(1)
        sizes = self._sizes()
        state = np.vstack([points, sizes, frame])
        if self._placed_for is not None and np.allclose(state, self._placed_for, rtol=0, atol=0.15):
            return
        self._placed_for = state

        rows = np.flatnonzero(((points >= 0) & (points <= frame)).all(axis=1))
        for text in self._texts:
            text.set_visible(False)
        self._leaders.set_segments([])
        if not rows.size:
            return
        found = place(points[rows], sizes[rows], (frame[0], frame[1]), self._radius)
        for row, centre, placed in zip(rows, found.centres, found.placed, strict=True):
            self._texts[row].xyann = tuple(centre - points[row])
            self._texts[row].set_visible(bool(placed))
        ends = self._ax.transData.inverted().transform(found.anchors / scale + box.min)
        self._leaders.set_segments(list(np.stack([self._points[rows], ends], 1)[found.leaders]))
        if not found.placed.all():
            warnings.warn(
                "some labels found no room on the map and were left out; make the figure larger",
                stacklevel=1,
            )

    def _sizes(self) -> Floats:
        sizes = []
        for text in self._texts:
            font = text.get_fontproperties()
            width, height, _ = text_to_path.get_text_width_height_descent(
                text.get_text(), font, ismath=False
            )
            em = font.get_size_in_points()
            # The margin also covers hinting, which widens small text on a screen.
            sizes.append((1.04 * width + 0.3 * em, max(height, em) + 0.15 * em))
        return np.array(sizes)
