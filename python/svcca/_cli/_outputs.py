"""The files that a comparison leaves in its output folder."""

import argparse
import importlib
import json
import platform
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from svcca._base.files import atomic_write
from svcca._cli._csv import write_csv
from svcca._reading.array_files import File
from svcca._scoring.matrix import SimilarityMatrix
from svcca._showing.findings import Findings, Grid, Table
from svcca._showing.layout.styles import Dress
from svcca._version import __version__

RUN_FORMAT = 1
_OPTIONS = ("measure", "variance", "rank", "precision", "adjusted", "threads")
_OPTIONAL = ("chance.csv", "adjusted.csv", "embedding.csv", "map.png", "heatmap.png")


def can_draw() -> bool:
    """Tell whether matplotlib is there, and say so if not."""
    try:
        importlib.import_module("svcca.plot")
    except ModuleNotFoundError as error:
        warnings.warn(f"no PNG files: {error}", stacklevel=2)
        return False
    return True


def write_record(
    folder: Path,
    matrix: SimilarityMatrix,
    sets: Mapping[str, NDArray[Any] | File],
    args: argparse.Namespace,
) -> None:
    """Write run.json, after removing an earlier run's files that this one may not replace."""
    for name in (
        (*_OPTIONAL, "explained.csv", "layers.png") if (folder / "run.json").exists() else ()
    ):
        (folder / name).unlink(missing_ok=True)
    record = {
        "format": "svcca-run",
        "version": RUN_FORMAT,
        "versions": {
            "python": platform.python_version(),
            "svcca": __version__,
            "numpy": np.__version__,
            "scipy": scipy.__version__,
        },
        "options": {name: getattr(args, name) for name in _OPTIONS},
        "precision": matrix.precision,
        "shapes": {label: list(array.shape) for label, array in sets.items()},
        "dtypes": {label: array.dtype.name for label, array in sets.items()},
        "ranks": dict(zip(sets, matrix.ranks.tolist(), strict=True)),
        "files": {label: str(each.path) for label, each in sets.items() if isinstance(each, File)},
    }
    with atomic_write(folder / "run.json") as file:
        file.write(json.dumps(record, indent=2, allow_nan=False).encode() + b"\n")


def write_files(folder: Path, found: Findings, dress: Dress, *, drawing: bool) -> None:
    """Write the tables, and the figures if `drawing`."""
    for name, content in found.files.items():
        if isinstance(content, Table | Grid):
            with atomic_write(folder / name) as file:
                write_csv(file, content)
        elif drawing:
            from svcca.plot._png import write_png

            with atomic_write(folder / name) as file:
                write_png(file, content, dress)
