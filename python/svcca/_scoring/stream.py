"""Pairs of samples seen a batch at a time, in memory that the widths alone fix."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgWarning

import svcca._core as _core
from svcca._base.arrays import Floats
from svcca._base.machine import require_memory
from svcca._base.results import Result
from svcca._base.runtime import run_few, run_shared
from svcca._base.warning import warn
from svcca._reading.sets import Set, warn_if_saturated
from svcca._scoring.alignment import Alignment, align_sets
from svcca._scoring.dominance import is_suspect, warn_of_lengths
from svcca._scoring.estimator_inputs import check_finite
from svcca._scoring.subspace import Cut

_Rows: TypeAlias = tuple[NDArray[Any], NDArray[Any]]

_NAMES = ("X", "y")
# An update passes over all the co-moments however few its samples, so small batches are gathered.
_FEWEST_IN_AN_UPDATE = 1024
_STREAMED_TOLERANCE = 1e-9  # how near the one-shot score a streamed one is


@dataclass(frozen=True, eq=False, repr=False)
class Stream(Result):
    """All that is kept of the samples so far. It never changes, so a failure can spoil nothing.

    The latest samples wait as they are until there are enough for an update, and at least as many
    as features. Until then they are smaller than their co-moments, and are solved exactly.
    """

    widths: tuple[int, int]
    epsilons: tuple[float, float]  # of the coarsest batches
    table: Floats | None = None  # see cpp/core/streaming/moments.hpp
    n_summed: int = 0
    waiting: tuple[_Rows, ...] = ()
    n_waiting: int = 0

    @classmethod
    def of(cls, x: Set, y: Set) -> Self:
        """Summarise one batch. The caller may then overwrite its arrays."""
        empty = cls((x.shape[1], y.shape[1]), (x.epsilon, y.epsilon))
        if x.shape[0] < empty._capacity:
            check_finite([x, y])
            rows = x.array.copy(), y.array.copy()
            return dataclasses.replace(empty, waiting=(rows,), n_waiting=x.shape[0])
        # The core meets a NaN as it centres, so only a bad batch pays for a search.
        try:
            return empty._summing(x, y)
        except ValueError as error:
            failure = error
        check_finite([x, y])
        raise failure

    @property
    def n_samples(self) -> int:
        """How many samples it has seen."""
        return self.n_summed + self.n_waiting

    def merged(self, other: Self) -> Self:
        """Return the stream of the samples of both, which have the same widths."""
        x, y = map(max, self.epsilons, other.epsilons)
        both = dataclasses.replace(
            self._adding(other.table, other.n_summed),
            epsilons=(x, y),
            waiting=self.waiting + other.waiting,
            n_waiting=self.n_waiting + other.n_waiting,
        )
        return both._flushed() if both.n_waiting >= both._capacity else both

    def align(self, cut: Cut, samples: Sequence[Set] = ()) -> Alignment:
        """Run SVCCA. If all the `samples` are still at hand, they serve where co-moments cannot."""
        if self.n_samples < 2:
            raise ValueError("only 1 sample has been seen; at least 2 are needed")
        if self.table is None:
            return align_sets(self._waiting_sets(), cut)

        table = self._flushed().table
        assert table is not None
        n, (x_width, y_width) = self.n_samples, self.widths
        cost = 4.0 * (x_width**3 + y_width**3)
        self._require_tables(3)
        cross, sides = run_shared(
            lambda job: _core.whiten_moments(table, n, x_width, self.epsilons, *cut, job),
            cost=cost,
        )
        weights, means, tolerances, lost = zip(*sides, strict=True)
        for name, side in zip(_NAMES, weights, strict=True):
            if not len(side):
                raise ValueError(f"{name} is constant: all of its {n} samples are the same")
        if samples and (any(lost) or max(tolerances) > _core.EXACT_TOLERANCE):
            return align_sets(samples, cut)

        correlations = run_shared(lambda job: _core.canonical_correlations(cross, job), cost=cost)
        result = Alignment(correlations, n, cross, *weights, *means)
        lengths = np.split(np.sqrt(table[-table.shape[1] :].diagonal()) / table[0], [x_width])
        for name, rank, own in zip(_NAMES, result.ranks, lengths, strict=True):
            if is_suspect((n, len(own)), rank, *cut) and warn_of_lengths(name, rank, own):
                break
        _warn_if_inexact(tolerances, lost)
        warn_if_saturated(_NAMES, result.ranks, n)
        return result

    @property
    def _capacity(self) -> int:
        return max(_FEWEST_IN_AN_UPDATE, sum(self.widths))

    def _waiting_sets(self) -> list[Set]:
        sides = zip(_NAMES, zip(*self.waiting, strict=True), self.epsilons, strict=True)
        return [Set(name, np.concatenate(rows), epsilon) for name, rows, epsilon in sides]

    def _flushed(self) -> Self:
        if not self.waiting:
            return self
        return dataclasses.replace(self._summing(*self._waiting_sets()), waiting=(), n_waiting=0)

    def _summing(self, x: Set, y: Set) -> Self:
        self._require_tables(2)
        table = run_few(
            lambda job: _core.batch_moments(x.to_core(), y.to_core(), job),
            problems=1,
            cost=x.shape[0] * (sum(self.widths) + 16) ** 2 / 2,
        )
        return self._adding(table, x.shape[0])

    def _adding(self, table: Floats | None, count: int) -> Self:
        if table is None:
            return self
        if self.table is not None:
            self._require_tables(1)
            operands = self.table, self.n_summed, table, count
            table = run_few(lambda _: _core.merge_moments(*operands), problems=1, cost=table.size)
        return dataclasses.replace(self, table=table, n_summed=self.n_summed + count)

    def _require_tables(self, count: int) -> None:
        require_memory(
            8.0 * count * sum(self.widths) ** 2,
            f"working on the co-moments of {self.widths[0]} + {self.widths[1]} features",
        )


def _warn_if_inexact(tolerances: Sequence[float], lost: Sequence[int]) -> None:
    faults = []
    for name, tolerance, count in zip(_NAMES, tolerances, lost, strict=True):
        if count:
            faults.append(f"{count} of {name}'s directions are too weak to find, and are left out")
        elif tolerance > 2 * _STREAMED_TOLERANCE:  # the next power of ten
            faults.append(
                f"{name} keeps a very weak direction, or is cut between two that nearly tie, "
                f"so the score may be off by up to {tolerance:.0e}"
            )
    if faults:
        warn(
            f"co-moments cannot give this fit to {_STREAMED_TOLERANCE:.0e}: {'; '.join(faults)}. "
            "Keep fewer directions with set_params(variance=...) or set_params(rank=...), which "
            "needs no second pass, or give fit all the samples at once",
            LinAlgWarning,
        )
