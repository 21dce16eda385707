"""The heat map of all scores."""

from dataclasses import dataclass

import numpy as np

from svcca._base.arrays import Floats
from svcca._judging.square_matrix import Scores, pairs
from svcca._showing.layout.labels import MOST_LABELS

_MOST_NUMBERED = 16


@dataclass(frozen=True)
class Heatmap:
    """Cells in the order drawn, NaN where blank, and a colour scale from `low` to `high`.

    `numbers` holds all that is known of each cell, by name; `clipped` says that some lie above.
    """

    values: Floats
    numbers: dict[str, Floats]
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    title: str
    low: float
    high: float
    clipped: bool
    labelled: bool
    numbered: bool


def lay_heatmap(scores: Scores) -> Heatmap:
    """Lay out scores that are already in order."""
    n = len(scores.labels)
    return Heatmap(
        np.where(np.eye(n, dtype=bool), np.nan, scores.values),
        scores.numbers,
        scores.labels,
        scores.labels,
        scores.title,
        *_color_range(scores),
        labelled=n <= MOST_LABELS,
        numbered=n <= _MOST_NUMBERED,
    )


def _color_range(scores: Scores) -> tuple[float, float, bool]:
    """Leave out the diagonal and a few near-identical pairs, or the rest would be one colour."""
    values = pairs(scores.values)
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0, False
    low, bulk, high = map(float, np.quantile(values, [0, 0.99, 1]))
    if len(scores.labels) >= 20 and low < bulk < high - (bulk - low) / 4:
        return low, bulk, True
    return (low, high, False) if high - low > 1e-9 else (low - 0.01, high + 0.01, False)
