"""MATLAB's .mat files: matrices, and cell arrays and structures of them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from svcca._reading.formats import Entry, hdf5

_TYPES = {"double": "f8", "single": "f4", "logical": "?", "sparse": "f8"} | {
    kind: kind for bits in (8, 16, 32, 64) for kind in (f"int{bits}", f"uint{bits}")
}


def entries(path: Path) -> Iterator[Entry]:
    """List the variables. MATLAB's 1 × n and 1 × 1 stand for vectors and scalars."""
    for entry in hdf5.entries(path) if _is_hdf5(path) else _variables(path):
        if len(entry.shape) == 2 and 1 in entry.shape:
            entry = entry._replace(shape=tuple(n for n in entry.shape if n != 1))
        yield entry


def load(path: Path, entry: Entry) -> Any:
    """Read one variable."""
    if _is_hdf5(path):
        return hdf5.load(path, entry)
    return dict(_leaves(_variable(path, entry.key), entry.key))[entry.name].reshape(entry.shape)


def _is_hdf5(path: Path) -> bool:
    from scipy.io.matlab import matfile_version

    return matfile_version(str(path))[0] == 2


def _variables(path: Path) -> Iterator[Entry]:
    from scipy.io import whosmat

    for name, shape, kind in whosmat(str(path)):
        if kind in _TYPES:
            yield Entry(name, shape, np.dtype(_TYPES[kind]), key=name)
        elif kind in ("cell", "struct"):
            for inner, value in _leaves(_variable(path, name), name):
                yield Entry(inner, value.shape, value.dtype, key=name)
        else:
            yield Entry(name)


def _variable(path: Path, name: str) -> Any:
    from scipy.io import loadmat

    return loadmat(str(path), variable_names=[name])[name]


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _leaves(value[field].item(), f"{name}/{field}")
    elif value.dtype.hasobject:
        for i, item in enumerate(value.ravel("F"), 1):
            yield from _leaves(item, f"{name}/{i}")
    else:
        yield name, value.toarray() if hasattr(value, "toarray") else value
