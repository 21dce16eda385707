"""Noticing that a few huge features have taken a set's variance, and so all of its rank."""

from collections.abc import Sequence

import numpy as np

import svcca._core as _core
from svcca._base.arrays import Floats
from svcca._base.runtime import run
from svcca._base.warning import warn
from svcca._reading.sets import Set
from svcca._scoring.pair_loop.inputs import opened

_FEWEST_FEATURES = 20
_HUGE_SHARE = 0.9
_WINDOW = 2**25


def warn_if_dominated(
    sets: Sequence[Set], kept: Sequence[int], variance: float, rank: int, standardize: bool
) -> None:
    """Warn of the first set that this cut left with a few huge features alone."""
    for each, count in zip(sets, kept, strict=True):
        suspect = is_suspect(each.shape, count, variance, rank, standardize)
        if suspect and not each.orthonormal and warn_of_lengths(each.name, count, _lengths(each)):
            return


def is_suspect(
    shape: tuple[int, int], kept: int, variance: float, rank: int, standardize: bool
) -> bool:
    """Tell whether a cut kept so little, unasked, that the features are worth a look."""
    low = min(shape) >= _FEWEST_FEATURES and 0 < kept <= max(2, min(shape) / 50)
    return low and _HUGE_SHARE <= variance < 1 and not (rank or standardize)


def warn_of_lengths(name: str, rank: int, lengths: Floats) -> bool:
    """Warn, and return True, if a few of the centred features' lengths dwarf the rest."""
    live = np.count_nonzero(lengths)
    shares = np.sort((lengths / lengths.max()) ** 2)[::-1].cumsum()
    count = int(np.searchsorted(shares, _HUGE_SHARE * shares[-1])) + 1
    if live < _FEWEST_FEATURES or count > max(2, rank, live / 50):
        return False
    warn(
        f"{name} keeps only {rank} of {len(lengths)} directions, because {count} of its features "
        f"(the largest is column {lengths.argmax()}) take {shares[count - 1] / shares[-1]:.1%} of "
        "its variance, so its scores say little of the rest. Pass standardize=True "
        "(--standardize) to give every feature the same variance"
    )
    return True


def _lengths(each: Set) -> Floats:
    with opened(each, _WINDOW) as ready:
        return run(lambda job: _core.feature_lengths(ready.to_core(), job), cost=ready.array.size)
