"""From anything array-like to an array that the core can read, without a copy where possible."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svcca._base.rounded import Rounded

Floats: TypeAlias = NDArray[np.float64]

# The relative spacing of floating types. NumPy lacks the first three, which fit float32 exactly.
_EPSILON = {
    "float8_e5m2": 2.0**-2,
    "float8_e4m3": 2.0**-3,
    "bfloat16": 2.0**-7,
    "float16": 2.0**-10,
    "float32": 2.0**-23,
}


def epsilon_of(dtype: object) -> float:
    """Return the relative spacing of any library's type, and at least float64's."""
    name = dtype.type.__name__ if isinstance(dtype, np.dtype) else str(dtype)
    return next((e for kind, e in _EPSILON.items() if kind in name), 2.0**-52)


def to_numpy(data: ArrayLike, name: str) -> tuple[NDArray[Any], float]:
    """Return real numbers in native byte order, and the relative spacing they were rounded to."""
    array, epsilon = to_array(data, name)
    if array.dtype.kind == "c":
        raise TypeError(f"{name} is complex; only svcca.cca_core takes complex numbers")
    if array.dtype.kind == "O":
        try:
            array = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} must hold numbers only: {error}") from None
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers, not {array.dtype}")
    elif array.dtype.itemsize > 8:
        array = array.astype(np.float64)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return array, epsilon


def to_array(data: Any, name: str) -> tuple[NDArray[Any], float]:
    """Return an array of whatever `data` holds, as float32 if NumPy lacks its type."""
    epsilon = data.epsilon if isinstance(data, Rounded) else 0.0
    if hasattr(data, "detach") and hasattr(data, "cpu"):  # a PyTorch tensor
        tensor, epsilon = data.detach().cpu().to_dense(), epsilon_of(data.dtype)
        data = (tensor.float() if epsilon > _EPSILON["float16"] else tensor).numpy(force=True)
    elif hasattr(data, "toarray"):  # a SciPy sparse matrix
        data = data.toarray()
    elif isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(f"{name} has masked entries; fill them, or drop their rows from every set")
    elif isinstance(data, list | tuple) and not _is_plain(data):
        data, spacings = zip(*(to_array(row, name) for row in data), strict=True)
        epsilon = max(spacings)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    own = epsilon_of(array.dtype)
    return array.astype(np.float32) if own > _EPSILON["float16"] else array, max(epsilon, own)


def _is_plain(rows: Any) -> bool:
    """Tell whether NumPy can stack some rows, and lose nothing that they know."""
    kinds = set(map(type, rows))
    if kinds & {list, tuple}:
        return all(_is_plain(row if isinstance(row, list | tuple) else [row]) for row in rows)
    return all(issubclass(k, np.generic) or not hasattr(k, "dtype") for k in kinds - {np.ndarray})


def as_matrix(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Return an array as (samples, features); a vector is one feature."""
    if array.ndim > 2:
        advice = (
            "svcca.mean_pool turns (batch, time, channels) into that"
            if array.ndim == 3
            else "svcca.mean_pool(x, channel_axis=1) averages (batch, channels, ...) over space"
        )
        shape = array.shape
        raise ValueError(f"{name} has shape {shape}, but (samples, features) is wanted; {advice}")
    if array.ndim == 0:
        raise ValueError(f"{name} is a single value, but (samples, features) is wanted")
    return array[:, None] if array.ndim == 1 else array
