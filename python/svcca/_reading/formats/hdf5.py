"""HDF5 files, among them those of MATLAB 7.3."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from svcca._base.extras import require
from svcca._base.words import natural
from svcca._reading.formats import Entry

_BFLOAT16_BITS = (8, 7)  # of the exponent and the mantissa


def entries(path: Path) -> Iterator[Entry]:
    """Describe every dataset, at any depth. Links to other files are not followed."""
    h5py = require("h5py", extra="files", purpose=f"reading {path}")
    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        for name in sorted(names, key=natural):
            if isinstance(data := file[name], h5py.Dataset) and not name.startswith("#"):
                if data.attrs.get("MATLAB_class") == b"cell":
                    for i, reference in enumerate(data[()].ravel(), 1):
                        yield _describe(f"{name}/{i}", file[reference], h5py)
                else:
                    yield _describe(name, data, h5py)


def load(path: Path, entry: Entry) -> Any:
    """Read a dataset that is in chunks or compressed; or, of a stack, one set."""
    name, transposed, *index = entry.key
    with require("h5py", extra="files", purpose=f"reading {path}").File(path, "r") as file:
        array = file[name][(..., *index) if transposed else tuple(index)]
    return array.T.reshape(entry.shape) if transposed else array


def _describe(name: str, data: Any, h5py: Any) -> Entry:
    if not isinstance(data, h5py.Dataset) or data.external or data.shape is None:
        return Entry(name)
    matlab = data.attrs.get("MATLAB_class")
    odd = {"MATLAB_empty", "MATLAB_object_decode"} & set(data.attrs)
    if odd or matlab == b"char" or "MATLAB_sparse" in data.parent.attrs:
        return Entry(name)
    entry = Entry(name, data.shape, data.dtype, key=(data.name, matlab is not None))
    if matlab is not None:  # which writes by columns
        return entry._replace(shape=data.shape[::-1])
    kind = data.id.get_type()
    if data.dtype.kind == "f" and kind.get_fields()[2::2] == _BFLOAT16_BITS:
        return entry._replace(stored="bfloat16")
    plain = data.dtype.kind in "iuf" and kind == h5py.h5t.py_create(data.dtype)
    written = data.id.get_storage_size()
    return entry._replace(offset=data.id.get_offset()) if plain and written else entry
