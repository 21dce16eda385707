"""One module for each kind of file, which its own library reads.

Each has `entries(path)`, which reads as little as it can, and `load(path, entry)`, for an entry
that cannot be mapped. Neither ever runs code from the file.
"""

import math
from typing import Any, NamedTuple

import numpy as np


class Entry(NamedTuple):
    """What a file says of one array."""

    name: str  # "" if the file has no names
    shape: tuple[int, ...] = ()  # () for anything that is not an array
    dtype: np.dtype[Any] = np.dtype(object)  # once read: float32 for a type that NumPy lacks
    stored: str = ""  # the name of such a type
    offset: int | None = None  # of the values in the file, if they can be mapped
    strides: tuple[int, ...] | None = None  # in values; None for C order
    key: Any = None  # what `load` needs to find it

    @property
    def nbytes(self) -> int:
        """Its size once read."""
        return math.prod(self.shape) * self.dtype.itemsize


class RefusalError(ValueError):
    """Why a file that may well be whole is not read: the rest of a sentence that names it."""
