"""Opening results: the files that `save` writes, and the folders that `svcca compare` does."""

from __future__ import annotations

import csv
import json
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

import svcca._core as _core
from svcca._base.arrays import Floats
from svcca._base.results import open_saved
from svcca._base.words import layer_order
from svcca._scoring.matrix import PairedSimilarity, SimilarityMatrix

_NEWEST_RUN = 2


def load_result(path: str | os.PathLike[str]) -> Any:
    """Open a saved result, or an output folder of ``svcca compare``. No code in it is run.

    Parameters
    ----------
    path : path
        A file from a result's `save` method, or a folder from ``svcca compare -o``.

    Returns
    -------
    result, or dict of results
        What was saved. A folder gives a `SimilarityMatrix` of raw scores, or a `PairedSimilarity`
        for ``--paired``; if it holds several layers, texts or runs, a dict of them by name.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(100, 3))
    >>> svcca.similarity_matrix({"a": x, "b": x**3}).save("m.npz")
    >>> svcca.load_result("m.npz").labels
    ('a', 'b')
    """
    path = Path(path)
    if not path.is_dir():
        return open_saved(path)
    if (path / ".svcca/journal.json").exists():
        raise ValueError(f"a run is writing {path}, or was stopped there; run it again")
    if not (path / "run.json").exists():  # version 1 kept one in each layer's folder alone
        if layers := [found.parent.name for found in path.glob("*/run.json")]:
            return {name: load_result(path / name) for name in sorted(layers, key=layer_order)}
        raise ValueError(f"{path} has no run.json, so it is no output folder of svcca compare")
    try:
        run = json.loads((path / "run.json").read_bytes())
        if run["version"] <= _NEWEST_RUN and "parts" not in run:
            return (_paired if run.get("form") == "paired" else _matrix)(path, run)
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise ValueError(f"the files in {path} are not as svcca compare wrote them") from error
    if run["version"] > _NEWEST_RUN:
        raise ValueError(f"{path} was written by a later svcca; upgrade svcca to open it")
    return {name: load_result(path / part) for name, part in run["parts"].items()}


def _settings(run: dict[str, Any]) -> dict[str, Any]:
    options = run["options"]
    usual = _core.find_measure(options["measure"]).parameters
    given = options.get("measure_params") or {}
    return {
        "measure": options["measure"],
        "precision": run["precision"],
        "standardize": options.get("standardize", False),
        "measure_params": {name: given.get(name, value) for name, value in usual.items()},
    }


def _matrix(folder: Path, run: dict[str, Any]) -> SimilarityMatrix:
    ranks, others = run["ranks"], run.get("other_ranks")
    chance = folder / "chance.csv"
    return SimilarityMatrix(
        _grid(folder / "similarity.csv", list(ranks), list(others or ranks)),
        tuple(ranks),
        np.array(list(ranks.values())),
        next(iter(run["shapes"].values()))[0],
        others and tuple(others),
        others and np.array(list(others.values())),
        _chance=_grid(chance, list(ranks), list(others or ranks)) if chance.exists() else None,
        **_settings(run),
    )


def _grid(path: Path, rows: list[str], columns: list[str]) -> Floats:
    values = np.empty((len(rows), len(columns)))
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = filter(None, csv.reader(file))
        _require_labels(next(lines, [])[1:], columns)
        for label, row, line in zip(rows, values, lines, strict=True):
            _require_labels(line[:1], [label])
            row[:] = _numbers(line[1:]).reshape(len(columns))
    return values


def _paired(folder: Path, run: dict[str, Any]) -> PairedSimilarity | dict[str, PairedSimilarity]:
    with (folder / "paired.csv").open(encoding="utf-8-sig", newline="") as file:
        table = list(csv.DictReader(file))
    _, layers, labels = map(set, zip(*run["pairs"], strict=True))
    runs: dict[str, dict[Hashable, dict[str, str]]] = {}
    for (name, layer, label), row in zip(run["pairs"], table, strict=True):
        _require_labels([row["run"], row["layer"], row["label"]], [name, layer, label])
        key = label if layers == {""} else layer if len(labels) == 1 else (layer, label)
        runs.setdefault(name, {})[key] = row

    def result(rows: dict[Hashable, dict[str, str]]) -> PairedSimilarity:
        scores, chance, *counts = (
            _numbers([row[column] for row in rows.values()])
            for column in ("score", "chance", "rank", "other_rank", "samples")
        )
        ranks, others, samples = np.nan_to_num(counts).astype(np.int64)
        shared = samples if np.ptp(samples) else int(samples[0])
        keys = tuple(rows)
        return PairedSimilarity(
            scores, keys, ranks, shared, keys, others, _chance=chance, **_settings(run)
        )

    results = {name: result(rows) for name, rows in runs.items()}
    return results if len(results) > 1 else results.popitem()[1]


def _numbers(cells: list[str]) -> Floats:
    return np.array([float(cell or "nan") for cell in cells])


def _require_labels(cells: list[str], labels: list[str]) -> None:
    """Refuse a table that has been sorted. A label may have a ' before it, to keep it text."""
    for cell, label in zip(cells, labels, strict=True):
        if cell not in (label, f"'{label}"):
            raise ValueError(f"{cell!r} stands where {label!r} should")
