"""The files that a comparison leaves in its output folder."""

import argparse
import contextlib
import importlib
import platform
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy.typing import NDArray

from svcca._base.arrays import Floats
from svcca._base.files import atomic_write
from svcca._cli._tables import Cell, write_csv, write_json
from svcca._judging.explain import Explained
from svcca._reading.array_files import File
from svcca._reading.groups import Groups
from svcca._showing.summary import Summary
from svcca._version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RUN_FORMAT = 1
_OPTIONS = ("measure", "variance", "rank", "precision", "adjusted", "threads")
_LAYER_FILES = (
    "run.json",
    "chance.csv",
    "adjusted.csv",
    "embedding.csv",
    "map.png",
    "heatmap.png",
)


def can_draw() -> bool:
    """Tell whether matplotlib is there, and say so if not."""
    try:
        importlib.import_module("svcca.plot")
    except ModuleNotFoundError as error:
        warnings.warn(f"no PNG files: {error}", stacklevel=2)
        return False
    return True


def describe(
    summary: Summary, sets: Mapping[str, NDArray[Any] | File], args: argparse.Namespace
) -> dict[str, object]:
    """Return the contents of run.json."""
    return {
        "format": "svcca-run",
        "version": RUN_FORMAT,
        "versions": {
            "python": platform.python_version(),
            "svcca": __version__,
            "numpy": np.__version__,
            "scipy": scipy.__version__,
        },
        "options": {name: getattr(args, name) for name in _OPTIONS},
        "precision": summary.matrix.precision,
        "shapes": {label: list(array.shape) for label, array in sets.items()},
        "dtypes": {label: array.dtype.name for label, array in sets.items()},
        "ranks": dict(zip(summary.raw.labels, summary.matrix.ranks.tolist(), strict=True)),
        "files": {label: str(each.path) for label, each in sets.items() if isinstance(each, File)},
    }


def write_layer(
    folder: Path, summary: Summary, record: Mapping[str, object], groups: Groups, *, drawing: bool
) -> None:
    """Write one layer's tables and figures."""
    labels = summary.raw.labels

    def write_rows(name: str, header: list[str], values: Floats) -> None:
        rows = ([label, *row.tolist()] for label, row in zip(labels, values, strict=True))
        write_csv(folder / name, [header, *rows])

    # An earlier run's files would pass for this one's, if it writes fewer or is stopped.
    if (folder / "similarity.csv").exists():
        for name in _LAYER_FILES:
            (folder / name).unlink(missing_ok=True)
    write_rows("similarity.csv", ["", *labels], summary.raw.values)
    if summary.raw.chance is not None:
        write_rows("chance.csv", ["", *labels], summary.raw.chance)
    if summary.adjusted:
        write_rows("adjusted.csv", ["", *labels], summary.shown.values)
    if summary.points is not None:
        write_rows("embedding.csv", ["label", "x", "y"], summary.points)
    write_json(folder / "run.json", record)
    if not drawing:
        return

    from svcca.plot._heatmap import draw_heatmap, heatmap_size
    from svcca.plot._map import draw_maps, map_size

    if summary.points is not None:
        with _figure(folder / "map.png", map_size(len(labels))) as ax:
            draw_maps([ax], [summary.points], [""], labels, groups, summary.color, summary.marker)
    with _figure(folder / "heatmap.png", heatmap_size(len(labels))) as ax:
        draw_heatmap(ax, summary.shown, groups, summary.color)


def write_overview(folder: Path, summaries: Mapping[str, Summary], *, drawing: bool) -> None:
    """Write the files that span the layers."""
    if (folder / "report.html").exists():
        for name in ("explained.csv", "layers.png"):
            (folder / name).unlink(missing_ok=True)
    rows: list[list[Cell]] = [
        [name, column, *figures]
        for name, summary in summaries.items()
        for column, figures in summary.explained.items()
    ]
    if rows:
        write_csv(folder / "explained.csv", [["layer", "grouping", *Explained._fields], *rows])
    if drawing and len(summaries) > 1:
        from svcca.plot._layers import draw_layers, layers_size

        with _figure(folder / "layers.png", layers_size(len(summaries))) as ax:
            draw_layers(ax, {name: summary.shown for name, summary in summaries.items()})


@contextlib.contextmanager
def _figure(path: Path, size: tuple[float, float]) -> Iterator["Axes"]:
    # Without pyplot there is no window, no backend to choose and nothing to close.
    from matplotlib.figure import Figure

    figure = Figure(size, layout="constrained")
    yield figure.add_subplot()
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=200)
