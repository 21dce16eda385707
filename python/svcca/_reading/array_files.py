"""Arrays in files: checked by their headers, read later, and mapped where they lie plain."""

import contextlib
import errno
import functools
import importlib
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svcca._base.arrays import epsilon_of, to_array
from svcca._base.machine import require_memory, ulimit_note
from svcca._base.rounded import rounded
from svcca._base.sizes import format_size
from svcca._base.warning import warn
from svcca._base.words import listing
from svcca._reading.formats import Entry, RefusalError, npy

FORMATS = {
    ".npy": "npy",
    ".npz": "npy",
    ".safetensors": "safetensors",
    ".pt": "pytorch",
    ".pth": "pytorch",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".mat": "matlab",
}
KINDS = ".npy, .npz, .safetensors, .pt, .h5 or .mat"


class File(NamedTuple):
    """One array in a file."""

    path: Path
    entry: Entry
    made_in: str = ""  # the type of the model that `extract` ran
    place: int | None = None  # in the stack that `entry` is, if that has to be read whole

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "File":
        """Read the header of a file of one array."""
        first, *rest = files_in(Path(path))
        if rest:
            raise ValueError(f"{path} is an archive of sets, not one; pass svcca.load_sets(path)")
        return first

    def __str__(self) -> str:
        return f"{self.entry.name!r} in {self.path}" if self.entry.name else str(self.path)

    @property
    def shape(self) -> tuple[int, ...]:
        """Its shape."""
        return self.entry.shape[self.place is not None :]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that `read` gives."""
        return self.entry.dtype

    @property
    def dtype_name(self) -> str:
        """The name of the type in the file."""
        return self.entry.stored or self.dtype.name

    @property
    def epsilon(self) -> float:
        """The relative spacing to which its values were rounded."""
        return max(epsilon_of(self.dtype_name), epsilon_of(self.made_in))

    @property
    def is_mapped(self) -> bool:
        """Whether `read` gives a memory map."""
        return self.entry.offset is not None and not self.entry.stored

    def reading_bytes(self) -> int:
        """Return the most memory that `read` takes, or maps."""
        size, kind = self.entry.nbytes, _kind(self.path)
        if self.entry.offset is not None:
            return size + size // 2 * bool(self.entry.stored)
        if kind == "pytorch":
            return size + self.path.stat().st_size
        return {"matlab": 3, "npy": 1}.get(kind, 2) * size

    def unstack(self) -> list["File"]:
        """Return the sets of a (sets, samples, features) array."""
        entry, count = self.entry, self.shape[0]
        one = entry._replace(shape=entry.shape[1:])
        if entry.offset is not None:
            step, *strides = _strides(entry)
            step *= _raw_type(entry).itemsize
            one = one._replace(strides=tuple(strides))
            offsets = (entry.offset + i * step for i in range(count))
            return [self._replace(entry=one._replace(offset=offset)) for offset in offsets]
        if _kind(self.path) == "hdf5":
            return [self._replace(entry=one._replace(key=(*entry.key, i))) for i in range(count)]
        return [self._replace(place=i) for i in range(count)]

    def keep_open(self) -> object:
        """Return something that, while it is held, makes reading many sets of one file quicker."""
        with _reading(self.path):
            return npy.keep_open(self.path) if self.path.suffix.lower() == ".npz" else None

    def read(self) -> NDArray[Any]:
        """Map the array, or else load it. It remembers a precision coarser than its type's."""
        if not self.is_mapped:
            require_memory(self.reading_bytes(), f"reading {self}")
        with _reading(self.path):
            if self.entry.offset is not None:
                array = _map(self.path, self.entry)
            else:
                array = to_array(_reader(self.path).load(self.path, self.entry), str(self))[0]
        if array.dtype.kind == "c":  # which a .mat file does not say beforehand
            raise ValueError(f"{self} holds {array.dtype} values, not real numbers")
        array = array.astype(self.dtype, copy=False)
        array = array if self.place is None else array[self.place].copy()
        return rounded(array, self.epsilon) if self.epsilon > epsilon_of(self.dtype) else array


def files_in(path: Path) -> list[File]:
    """Return the arrays of a file, if it is whole. What is no array of numbers is passed over."""
    with path.open("rb") as file:  # for the system's own word on a missing file, or a folder
        if path.suffix.lower() not in FORMATS and file.read(6) != np.lib.format.MAGIC_PREFIX:
            raise ValueError(f"{path} is not a {KINDS} file")
    with _reading(path):
        entries = list(_reader(path).entries(path))
    if _kind(path) != "npy":
        usable = [math.prod(e.shape) > 1 and e.dtype.kind in "biuf" for e in entries]
        if any(usable) and not all(usable):
            others = [e.name for e, use in zip(entries, usable, strict=True) if not use]
            message = f"{path}: passed over {listing(others)}: not arrays of real numbers"
            warn(message)
        entries = [e for e, use in zip(entries, usable, strict=True) if use]
    if not entries:
        raise ValueError(f"{path} holds no arrays of real numbers")
    made_in = _made_in(path)
    return [File(path, entry, made_in) for entry in entries]


def _kind(path: Path) -> str:
    return FORMATS.get(path.suffix.lower(), "npy")


def _reader(path: Path) -> ModuleType:
    return importlib.import_module(f"svcca._reading.formats.{_kind(path)}")


def _raw_type(entry: Entry) -> np.dtype[Any]:
    return np.dtype("<u2") if entry.stored else entry.dtype


def _strides(entry: Entry) -> tuple[int, ...]:
    return entry.strides or tuple(math.prod(entry.shape[i + 1 :]) for i in range(len(entry.shape)))


def _map(path: Path, entry: Entry) -> NDArray[Any]:
    if not entry.nbytes:
        return np.empty(entry.shape, entry.dtype)
    dtype, strides = _raw_type(entry), _strides(entry)
    span = 1 + sum((count - 1) * step for count, step in zip(entry.shape, strides, strict=True))
    try:
        flat = np.memmap(path, dtype, "r", entry.offset or 0, span)
    except OSError as error:
        if error.errno != errno.ENOMEM:
            raise
        size = format_size(span * dtype.itemsize)
        raise MemoryError(f"mapping {path} needs {size} of memory{ulimit_note()}") from None
    if entry.strides is None:
        array: NDArray[Any] = flat.reshape(entry.shape)
    else:
        array = np.ndarray(entry.shape, dtype, flat, strides=[s * dtype.itemsize for s in strides])
    # A bfloat16 is the upper half of a float32.
    return np.left_shift(array, 16, dtype=np.uint32).view(np.float32) if entry.stored else array


def _made_in(path: Path) -> str:
    """Return the type of the model, if the file lies where `extract` put it."""
    folder = path.resolve().parent
    manifest = folder.parent / "manifest.json"
    if not folder.name.startswith(("encoder.", "decoder.")) or not manifest.is_file():
        return ""
    return _model_type(manifest, manifest.stat().st_mtime_ns)


@functools.lru_cache(8)
def _model_type(manifest: Path, _stamp: int) -> str:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):  # somebody else's
        contents = json.loads(manifest.read_bytes())
        if contents["format"] == "svcca-activations":
            return str(contents["options"]["dtype"])
    return ""


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever its library raises: each has errors of many kinds."""
    try:
        yield
    except RefusalError as error:
        raise ValueError(f"{path} {error}") from None
    except (ImportError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except BlockingIOError:
        raise ValueError(f"{path} is locked; close it in the program that is writing it") from None
    except Exception as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ValueError(f"{path} is damaged or cut short ({reason}); write it again") from None
