"""Files of `torch.save`: a tensor, or lists and dictionaries of them."""

import pickle
import struct
import sys
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from svcca._base.arrays import epsilon_of
from svcca._base.extras import require
from svcca._reading.formats import Entry, RefusalError

_FIRST_SAFE = "2.10"  # before it, a crafted file gets past `weights_only` (CVE-2026-24747)


def entries(path: Path) -> Iterator[Entry]:
    """Read the shapes, and where the values lie."""
    records = _records(path)
    try:
        leaves = list(_leaves(_load(path, "meta" if records else "cpu")))
    except NotImplementedError:  # PyTorch 2.14 needs the values of a sparse tensor, to check it
        records, leaves = {}, list(_leaves(_load(path, "cpu")))
    # PyTorch reckons the offsets from how it writes; they are wrong for a file zipped again.
    if not all(_start(value) in records for _, value in leaves if _is_dense(value)):
        records = {}
    for name, value in leaves:
        if not _is_tensor(value) or value.is_quantized or value.is_nested or value.is_complex():
            yield Entry(name)
            continue
        kind = str(value.dtype).removeprefix("torch.")
        narrow = epsilon_of(kind) > epsilon_of("float16")
        entry = Entry(name, tuple(value.shape), np.dtype("f4" if narrow else kind), kind * narrow)
        if records and _is_dense(value) and "float8" not in kind and not value.is_neg():
            steps = zip(value.shape, value.stride(), strict=True)
            last = value.storage_offset() + sum((count - 1) * step for count, step in steps)
            if last * value.itemsize < records[_start(value)]:
                offset = _start(value) + value.storage_offset() * value.itemsize
                entry = entry._replace(offset=offset, strides=value.stride())
        yield entry


def load(path: Path, entry: Entry) -> Any:
    """Read the whole file, for one tensor."""
    return dict(_leaves(_load(path, "cpu")))[entry.name]


def _load(path: Path, device: str) -> Any:
    torch = require("torch", extra="hf", purpose=f"reading {path}")
    if torch.__version__ < _FIRST_SAFE:  # PyTorch's versions compare as versions
        raise RefusalError(
            f"could run code in PyTorch {torch.__version__}; upgrade to {_FIRST_SAFE} or later, "
            "or save the tensors as .safetensors"
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # they speak of torch.load's options
            return torch.load(path, map_location=device, weights_only=True)
    except pickle.UnpicklingError:
        raise RefusalError(
            "holds more than tensors, or was not written by torch.save; other objects, NumPy's "
            "arrays among them, are never unpickled. Save a tensor, or a dictionary of tensors"
        ) from None


def _is_tensor(value: object) -> bool:
    return isinstance(value, sys.modules["torch"].Tensor)


def _is_dense(value: Any) -> bool:
    return _is_tensor(value) and str(value.layout) == "torch.strided"


def _start(tensor: Any) -> int:
    return getattr(tensor.untyped_storage(), "_checkpoint_offset", -1)


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        if len(value) > 1 and all(_is_tensor(item) and item.ndim == 1 for item in value):
            raise RefusalError(
                "holds a list of vectors, which could be samples or sets; save torch.stack of them"
            )
        if any(_is_tensor(item) or isinstance(item, list | tuple | Mapping) for item in value):
            value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{name}/{key}" if name else str(key))
    else:
        yield name, value


def _records(path: Path) -> dict[int, int]:
    """Return start -> size for each record whose bytes are this machine's values as they lie."""
    if not zipfile.is_zipfile(path):
        return {}
    found = {}
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        for info in archive.infolist():
            order = info.filename.endswith("/byteorder") and archive.read(info).decode()
            if order and order != sys.byteorder:
                return {}
            if info.compress_type == zipfile.ZIP_STORED:
                file.seek(info.header_offset + 26)  # the lengths of its name and its padding
                padding = sum(struct.unpack("<HH", file.read(4)))
                found[file.tell() + padding] = info.file_size
    return found
