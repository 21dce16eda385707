"""Sets that lie in files or memory maps: opened while they are read, and then released."""

import contextlib
import hashlib
import json
import mmap
import os
import threading
import tokenize
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svcca._sets import Set

DAMAGE = (EOFError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
_HUGE_PAGE = 2**21  # touching one byte of a file may map this much around it
_FASTEST_READ = 1e10  # bytes a second, by one thread
_HASH_BLOCK = 2**20
_MANY_MEMBERS = 16

# Opening an archive reads its whole directory, so the members of a long one share it while in use.
_archives: weakref.WeakValueDictionary[object, zipfile.ZipFile] = weakref.WeakValueDictionary()


class File(NamedTuple):
    """An array in a .npy file, or in a member of a .npz file."""

    path: Path
    member: str | None
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "File":
        """Read the header of a .npy file."""
        path = Path(path)
        if path.suffix.lower() == ".npz":
            raise ValueError(f"{path} is an archive of sets, not one; pass numpy.load(path)")
        array = _read(path)
        return cls(path, None, array.shape, array.dtype)


@dataclass(frozen=True, kw_only=True)
class StoredSet(Set):
    """A set that is not open: `array` has its shape and type, but none of its values.

    A memory map holds a file descriptor, and a study may have more sets than a process has those.
    """

    file: File
    stamp: tuple[int, int]
    archive: zipfile.ZipFile | None = None

    @classmethod
    def of_file(cls, file: File, name: str) -> "StoredSet":
        """Check a file's shape and type, and note its state."""
        name = f"{name} ({file.path})"
        if file.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, not {file.dtype}")
        native = file.dtype.newbyteorder("=") if file.dtype.itemsize <= 8 else np.float64
        like = Set.of(np.broadcast_to(np.zeros((), native), file.shape), name)
        file = file._replace(path=file.path.absolute())
        stamp = _stamp(file.path)
        archive = None if file.member is None else _shared_archive(file.path, stamp)
        return cls(name, like.array, like.epsilon, file=file, stamp=stamp, archive=archive)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled as it is, the stand-in for the values would be written out in full.
        like = self.name, self.shape, self.array.dtype, self.epsilon
        return _restore, (*like, self.file, self.stamp)

    def require_unchanged(self) -> None:
        """Raise if the file was written to since the call began."""
        if _stamp(self.file.path) != self.stamp:
            raise ValueError(f"{self.name} changed while it was being compared; try again")


def reading_bytes(each: Set, window: float) -> float:
    """Return how much memory it takes to have a set open, with at most `window` of it mapped."""
    if not isinstance(each, StoredSet):
        return min(each.array.nbytes, window) if _mapping(each.array) is not None else 0
    stored = each.array.size * each.file.dtype.itemsize
    if each.file.dtype != each.array.dtype:
        return stored + each.array.nbytes
    return min(stored, window) if each.file.member is None else stored


@contextlib.contextmanager
def opened(each: Set, window: float) -> Iterator[Set]:
    """Yield a set with its values, keeping about `window` bytes of a mapped one resident."""
    ready = each
    if isinstance(each, StoredSet):
        each.require_unchanged()
        ready = Set.of(_read(each.file.path, each.file.member, each.archive), each.name)
    with contextlib.ExitStack() as stack:
        if action := _releaser(ready.array):
            stack.callback(action)
            if ready.array.nbytes > window:
                stack.enter_context(_repeating(action, window / _FASTEST_READ))
        yield ready
    if isinstance(each, StoredSet):
        each.require_unchanged()


def release(each: Set) -> None:
    """Give back the resident pages of a mapped set."""
    if action := _releaser(each.array):
        action()


def digest(each: Set) -> bytes:
    """Return a hash of all that an open set contributes to a score, whatever its layout."""
    array = each.array
    kind = [array.shape, array.dtype.str, each.epsilon, each.orthonormal]
    hasher = hashlib.sha256(json.dumps(kind).encode())
    rows = max(_HASH_BLOCK // array[0].nbytes, 1)
    for first in range(0, len(array), rows):
        hasher.update(np.ascontiguousarray(array[first : first + rows]).data)
    return hasher.digest()


def _restore(
    name: str,
    shape: tuple[int, int],
    dtype: np.dtype[Any],
    epsilon: float,
    file: File,
    stamp: tuple[int, int],
) -> StoredSet:
    like = np.broadcast_to(np.zeros((), dtype), shape)
    return StoredSet(name, like, epsilon, file=file, stamp=stamp)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _shared_archive(path: Path, stamp: tuple[int, int]) -> zipfile.ZipFile | None:
    archive = _archives.get((path, stamp)) or zipfile.ZipFile(path)
    if len(archive.infolist()) < _MANY_MEMBERS:
        archive.close()
        return None
    return _archives.setdefault((path, stamp), archive)


def _read(
    path: Path, member: str | None = None, shared: zipfile.ZipFile | None = None
) -> NDArray[Any]:
    try:
        if member is None:
            mapped: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
            return mapped
        whole = contextlib.nullcontext(shared) if shared else zipfile.ZipFile(path)
        with whole as archive, archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, RuntimeError, *DAMAGE) as error:  # zipfile's word for encrypted
        raise ValueError(
            f"{path} is damaged or cut short, or is not an array of numbers from numpy.save "
            f"({error}); write it again"
        ) from None


def _mapping(array: NDArray[Any]) -> mmap.mmap | None:
    """Return the map behind an array, unless its pages may hold changes that its file lacks."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    base: object = array.base
    shared = isinstance(array, np.memmap) and array.mode != "c"
    return base if shared and isinstance(base, mmap.mmap) else None


def _releaser(array: NDArray[Any]) -> Callable[[], None] | None:
    mapping = _mapping(array)
    advice = getattr(mmap, "MADV_DONTNEED", None)
    if mapping is None or advice is None:
        return None
    offset = array.ctypes.data - np.frombuffer(mapping, np.uint8).ctypes.data
    spans = [(count - 1) * step for count, step in zip(array.shape, array.strides, strict=True)]
    low = offset + sum(span for span in spans if span < 0)
    high = offset + sum(span for span in spans if span > 0)
    start = max(low // _HUGE_PAGE - 1, 0) * _HUGE_PAGE

    def action() -> None:
        with contextlib.suppress(OSError):  # locked pages stay
            mapping.madvise(advice, start, high + _HUGE_PAGE - start)

    return action


@contextlib.contextmanager
def _repeating(action: Callable[[], None], seconds: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            action()

    thread = threading.Thread(target=repeat, name="svcca-release", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
