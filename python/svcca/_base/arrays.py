"""From anything array-like to an array that the core can read, without a copy where possible."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svcca._base.rounded import Rounded

Floats: TypeAlias = NDArray[np.float64]

# The relative spacing of the floating types that NumPy lacks. Their values fit float32 exactly.
_FOREIGN_EPSILON = {"bfloat16": 2.0**-7, "float8_e4m3": 2.0**-3, "float8_e5m2": 2.0**-2}


def to_numpy(data: ArrayLike, name: str) -> tuple[NDArray[Any], float]:
    """Return real numbers in native byte order, and the relative spacing they were rounded to."""
    source_type = str(getattr(data, "dtype", ""))
    epsilon = next((e for kind, e in _FOREIGN_EPSILON.items() if kind in source_type), None)
    array = to_array(data, name, foreign=epsilon is not None)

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

    rounded_to = array.dtype if array.dtype.kind == "f" else np.dtype(np.float64)
    remembered = data.epsilon if isinstance(data, Rounded) else 0
    return array, max(remembered, epsilon or float(np.finfo(rounded_to).eps))


def to_array(data: Any, name: str, *, foreign: bool) -> NDArray[Any]:
    """Return an array of whatever `data` holds; as float32 if its type is `foreign` to NumPy."""
    if hasattr(data, "detach") and hasattr(data, "cpu"):  # a PyTorch tensor
        tensor = data.detach().cpu().to_dense()
        data = (tensor.float() if foreign else tensor).numpy(force=True)
    elif hasattr(data, "toarray"):  # a SciPy sparse matrix
        data = data.toarray()
    elif isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(f"{name} has masked entries; fill them, or drop their rows from every set")
    elif isinstance(data, list | tuple) and data and hasattr(data[0], "detach"):
        data = [to_numpy(row, name)[0] for row in data]
    try:
        return np.asarray(data, dtype=np.float32 if foreign else None)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def as_matrix(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Return an array as (samples, features); a vector is one feature."""
    if array.ndim > 2:
        raise ValueError(
            f"{name} has shape {array.shape}, but (samples, features) is wanted; "
            "svcca.mean_pool turns (batch, time, channels) into that"
        )
    if array.ndim == 0:
        raise ValueError(f"{name} is a single value, but (samples, features) is wanted")
    return array[:, None] if array.ndim == 1 else array
