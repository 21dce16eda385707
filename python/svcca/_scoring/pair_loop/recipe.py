"""How sets are prepared, and what the pair loop must know of a prepared one."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

import svcca._core as _core

Operand: TypeAlias = NDArray[np.uint8]
Indices: TypeAlias = NDArray[np.int64]

_CACHE_LINE = 64


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a prepared set, besides the set itself."""

    measure: str
    variance: float
    rank: int
    fast: bool
    few_samples: bool

    def to_core(self) -> _core.Recipe:
        """Return the core's form of it."""
        return _core.Recipe(self.measure, self.variance, self.rank, self.fast, self.few_samples)

    def footprint(self, shape: tuple[int, int], rank: int = 0) -> _core.Footprint:
        """Return bounds on the memory for a set; they are tighter once its rank is known."""
        recipe = dataclasses.replace(self, rank=rank) if rank else self
        return _core.footprint(*shape, recipe.to_core())


class Summary(NamedTuple):
    """The few numbers of an operand that leave the place where it is kept."""

    size: int
    rank: int
    effective_rank: float

    @classmethod
    def of(cls, operand: Operand) -> "Summary":
        """Read an operand's header."""
        header = _core.describe(aligned(operand))
        return cls(operand.nbytes, header.rank, header.effective_rank)


def allocate(size: int) -> Operand:
    """Return room for an operand, starting on a cache line as the kernels prefer."""
    room = np.empty(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size]


def aligned(operand: Operand) -> Operand:
    """Return the operand, or a copy if it arrived at an awkward address."""
    if operand.ctypes.data % _CACHE_LINE == 0:
        return operand
    copy = allocate(operand.nbytes)
    copy[:] = operand
    return copy
