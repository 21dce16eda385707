"""NumPy's .npy and .npz files."""

import contextlib
import math
import os
import tokenize
import weakref
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from svcca._reading.formats import Entry, RefusalError

_MANY_MEMBERS = 16

_archives: weakref.WeakValueDictionary[object, zipfile.ZipFile] = weakref.WeakValueDictionary()


def entries(path: Path) -> Iterator[Entry]:
    """Read the header of the one array, or of each in the archive."""
    if path.suffix.lower() != ".npz":
        with path.open("rb") as file:
            entry = _inspect("", file, path.stat().st_size)
            yield entry._replace(offset=file.tell())
        return
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            if info.filename.endswith(".npy"):
                with archive.open(info) as member:
                    yield _inspect(info.filename.removesuffix(".npy"), member, info.file_size)


def load(path: Path, entry: Entry) -> NDArray[Any]:
    """Read a member of an archive."""
    shared = _archives.get(_state(path))
    whole = contextlib.nullcontext(shared) if shared else zipfile.ZipFile(path)
    with whole as archive, archive.open(f"{entry.name}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def keep_open(path: Path) -> zipfile.ZipFile | None:
    """Return a long archive, which `load` uses while it is held: opening reads its whole index."""
    archive = _archives.get(state := _state(path)) or zipfile.ZipFile(path)
    if len(archive.infolist()) < _MANY_MEMBERS:
        archive.close()
        return None
    return _archives.setdefault(state, archive)


def _state(path: Path) -> tuple[int, ...]:
    status = path.stat()  # a forked process must not share a position in the file
    return os.getpid(), status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _inspect(name: str, file: IO[bytes], size: int) -> Entry:
    has = f"has an array {name!r} that " if name else ""
    try:
        old = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = read(file)
    except (ValueError, TypeError, EOFError, SyntaxError, tokenize.TokenError):
        raise RefusalError(
            f"{has}is damaged, or was not written by numpy.save; save it again"
        ) from None
    if min(shape, default=0) < 0:
        raise RefusalError(f"{has}is damaged: its header gives the shape {shape}; save it again")
    if dtype.hasobject:
        raise RefusalError(
            f"{has}holds Python objects, which are never unpickled; "
            "save a numeric array of shape (samples, features)"
        )
    needed = file.tell() + math.prod(shape) * dtype.itemsize
    if size < needed:
        raise RefusalError(
            f"{has}is cut short: it has {size:,} of the {needed:,} bytes that its shape "
            f"{shape} needs; write or copy it again"
        )
    strides = tuple(math.prod(shape[:axis]) for axis in range(len(shape))) if by_columns else None
    return Entry(name, shape, dtype, strides=strides)
