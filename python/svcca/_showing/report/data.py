"""Everything that the page shows, worked out here so that its scripts only draw."""

import base64
import math
from collections.abc import Mapping, Sequence

import numpy as np

from svcca._base.arrays import Floats
from svcca._base.words import columns_wide, printable
from svcca._judging.square_matrix import Scores, pairs
from svcca._reading.groups import Groups
from svcca._showing.embedding import embed_scores
from svcca._showing.layout import styles
from svcca._showing.layout.labels import MOST_LABELS, limits, place
from svcca._showing.layout.order import by_cluster, color_range, positions
from svcca._showing.summary import Summary

Json = dict[str, object]

_FRAME = (780.0, 620.0)
_NEIGHBOURS = 5
# Any three sets make much the same triangle.
_FEWEST_FOR_OWN_MAP = 4


def gather(layers: Mapping[str, Summary], groups: Groups) -> Json:
    """Return the page's data. Sets are numbered once for all layers."""
    labels = list(dict.fromkeys(label for layer in layers.values() for label in layer.raw.labels))
    numbers = {label: number for number, label in enumerate(labels)}
    columns = list(dict.fromkeys(c for layer in layers.values() for c in layer.explained))
    members = _members(groups, columns, labels)
    fullest = max(layers.values(), key=lambda layer: len(layer.raw.labels))
    names = groups.values("name", labels) if "name" in groups.columns else [None] * len(labels)
    return {
        "format": "svcca-report",
        "version": 1,
        "title": fullest.shown.title,
        "rawTitle": fullest.raw.title,
        "adjusted": fullest.adjusted,
        "frame": _FRAME,
        "outlines": styles.OUTLINES,
        "plain": styles.COLORS[0],
        "labels": [printable(label) for label in labels],
        "names": names,
        "color": fullest.color,
        "marker": fullest.marker,
        "columns": [_column(groups, column, labels) for column in columns],
        "subsets": [{"column": column, "value": value} for column, value in members],
        "layers": [
            {"name": name, "stack": stack, "short": short, "x": x}
            | _layer(layers[name], numbers, list(members.values()), columns)
            for name, stack, short, x in positions(layers)
        ],
    }


def _members(
    groups: Groups, columns: Sequence[str], labels: Sequence[str]
) -> dict[tuple[str, str], frozenset[str]]:
    """Return the groups that get a map of their own."""
    found = {}
    for column in columns:
        values = groups.values(column, labels)
        for value in sorted(filter(None, set(values))):
            group = frozenset(la for la, v in zip(labels, values, strict=True) if v == value)
            if _FEWEST_FOR_OWN_MAP <= len(group) < len(labels):
                found[column, value] = group
    return found


def _column(groups: Groups, column: str, labels: Sequence[str]) -> Json:
    values = groups.values(column, labels)
    return {
        "name": column,
        "values": values,
        "colors": styles.by_color(values)._asdict(),
        "colorsAlone": styles.by_color(values, shapes=True)._asdict(),
        "shapes": styles.by_shape(values)._asdict(),
    }


def _layer(
    layer: Summary,
    numbers: Mapping[str, int],
    subsets: Sequence[frozenset[str]],
    columns: Sequence[str],
) -> Json:
    scores = layer.shown
    quantiles = np.quantile(pairs(scores.values), [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1])
    return {
        "sets": [numbers[label] for label in scores.labels],
        "samples": layer.matrix.n_samples,
        "ranks": layer.matrix.ranks.tolist(),
        "scores": _pack(layer.raw.values),
        "chance": None if layer.raw.chance is None else _pack(layer.raw.chance),
        "shown": _pack(scores.values) if layer.adjusted else None,
        "neighbours": layer.neighbours(_NEIGHBOURS),
        "order": by_cluster(scores),
        "range": color_range(scores),
        "quantiles": [_finite(value) for value in quantiles.tolist()],
        "means": {name: _finite(value) for name, value in layer.means.items()},
        "explained": [
            layer.explained[column]._asdict() if column in layer.explained else {}
            for column in columns
        ],
        "map": _map(scores, range(len(scores.labels))),
        "submaps": [
            _map(scores, [row for row, label in enumerate(scores.labels) if label in subset])
            for subset in subsets
        ],
    }


def _map(scores: Scores, rows: Sequence[int]) -> Json:
    """Embed some rows and place their labels, in the page's pixels; or say why there is no map."""
    scores = scores.take(rows)
    try:
        points = embed_scores(scores, strict=True)
    except ValueError as error:
        return {"problem": str(error)}
    low, high = limits(points)
    points = (points - low) / (high - low) * _FRAME
    font, radius = (15, 6.5) if len(rows) <= 30 else (13, 5.5) if len(rows) <= 60 else (11, 4.5)
    found: Json = {"rows": list(rows), "font": font, "radius": radius, "points": _pixels(points)}
    if len(rows) <= MOST_LABELS:
        widths = np.array([font * _ems(printable(label)) for label in scores.labels])
        sizes = np.column_stack([widths + 0.3 * font, np.full(len(rows), 1.2 * font)])
        placed = place(points, sizes, _FRAME, 1.25 * radius)
        found |= {
            "widths": widths.round(1).tolist(),
            "centres": _pixels(placed.centres),
            "anchors": _pixels(placed.anchors),
            "leaders": placed.leaders.tolist(),
            "placed": placed.placed.tolist(),
        }
    return found


def _ems(text: str) -> float:
    """Estimate a text's width; the page squeezes a label that turns out wider."""
    widths = {**dict.fromkeys("fijlrtI-.,:;()/ ", 0.36), **dict.fromkeys("mwMW@%", 0.92)}
    return sum(widths.get(c, 0.72 if c.isupper() else 0.59 * columns_wide(c)) for c in text)


def _pixels(points: Floats) -> object:
    return np.column_stack([points[:, 0], _FRAME[1] - points[:, 1]]).round(1).tolist()


def _pack(values: Floats) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
