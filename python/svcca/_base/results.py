"""What all results share: they cannot be changed, and their pickles carry a format version."""

import dataclasses
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

_FORMAT = 1


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that cannot be written through."""
    view = array.view()
    view.flags.writeable = False
    return view


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The base of the frozen dataclasses that public functions return."""

    _kinds: ClassVar[dict[str, type["Result"]]] = {}

    def __init_subclass__(cls) -> None:
        Result._kinds.setdefault(cls.__name__, cls)

    def __post_init__(self) -> None:
        for name, value in self._fields().items():
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, read_only(value))

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (type(self).__name__, _FORMAT, self._fields())

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def restore(kind: str, version: int, fields: dict[str, Any]) -> Result:
    """Rebuild a pickled result. Stored pickles name this function, so it can never move."""
    if version > _FORMAT:
        raise ValueError(f"this {kind} was saved by a later svcca; upgrade svcca to open it")
    return Result._kinds[kind](**fields)
