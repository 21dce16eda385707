"""Arrays in .npy and .npz files: checked by their headers, read later, and never unpickled."""

import contextlib
import math
import os
import tokenize
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# RuntimeError is zipfile's word for encrypted or unsupported.
_DAMAGE = (EOFError, RuntimeError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
_MANY_MEMBERS = 16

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
        return files_in(path)[0]

    def __str__(self) -> str:
        return _where(self.path, self.member)

    def read(self, shared: zipfile.ZipFile | None = None) -> NDArray[Any]:
        """Map a .npy file, or load a member, from the `shared` archive if that is open."""
        with _reading(self.path, (ValueError, *_DAMAGE)):
            if self.member is None:
                mapped: NDArray[Any] = np.lib.format.open_memmap(self.path, mode="r")
                return mapped
            whole = contextlib.nullcontext(shared) if shared else zipfile.ZipFile(self.path)
            with whole as archive, archive.open(self.member) as file:
                return np.lib.format.read_array(file, allow_pickle=False)


def files_in(path: Path) -> list[File]:
    """Return the one array of a .npy file or all those of a .npz file, if they are whole."""
    if path.suffix.lower() != ".npz":
        with path.open("rb") as file:
            return [_inspect(path, None, file, path.stat().st_size)]
    found = []
    with _reading(path), zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if entry.filename.endswith(".npy"):
                with archive.open(entry) as member:
                    found.append(_inspect(path, entry.filename, member, entry.file_size))
    if not found:
        raise ValueError(f"{path} holds no arrays")
    return found


def shared_archive(path: Path, stamp: object) -> zipfile.ZipFile | None:
    """Return a long archive, open for all its members to share: opening reads its whole index."""
    archive = _archives.get((path, stamp)) or zipfile.ZipFile(path)
    if len(archive.infolist()) < _MANY_MEMBERS:
        archive.close()
        return None
    return _archives.setdefault((path, stamp), archive)


def _where(path: Path, member: str | None) -> str:
    return str(path) if member is None else f"{member.removesuffix('.npy')!r} in {path}"


def _inspect(path: Path, member: str | None, file: IO[bytes], size: int) -> File:
    where = _where(path, member)
    try:
        old = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    except (ValueError, TypeError, *_DAMAGE):
        raise ValueError(
            f"{where} is damaged, or was not written by numpy.save; save it again"
        ) from None
    if dtype.hasobject:
        raise ValueError(
            f"{where} holds Python objects, which are never unpickled; "
            "save a numeric array of shape (samples, features)"
        )
    needed = file.tell() + math.prod(shape) * dtype.itemsize
    if size < needed:
        raise ValueError(
            f"{where} is cut short: it has {size:,} of the {needed:,} bytes that its shape "
            f"{shape} needs; write or copy it again"
        )
    return File(path, member, shape, dtype)


@contextlib.contextmanager
def _reading(path: Path, signs: tuple[type[Exception], ...] = _DAMAGE) -> Iterator[None]:
    try:
        yield
    except signs as error:
        raise ValueError(f"{path} is damaged or cut short ({error}); write it again") from None
