"""CKA from batches that are never kept (Nguyen, Raghu and Kornblith 2021)."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import svcca._core as _core
from svcca._base.arrays import Floats
from svcca._base.machine import require_memory
from svcca._base.results import Result
from svcca._base.runtime import run
from svcca._base.warning import warn
from svcca._reading.sets import check_values
from svcca._scoring.comparison import Comparison, Sets, labelled
from svcca._scoring.matrix import SimilarityMatrix
from svcca._scoring.options import check_options
from svcca._scoring.pair_loop.budget import Demand
from svcca._scoring.pair_loop.forms import untiled_forms
from svcca._scoring.pair_loop.inputs import opened
from svcca._scoring.pair_loop.recipe import Indices, Operand, PairScores
from svcca._scoring.pair_loop.steps import prepare_sets
from svcca._scoring.pair_loop.tiling import renumber


@dataclass(frozen=True, eq=False, repr=False)
class _Kernels(Result):
    """The batches' kernels laid end to end: their cosines, and their lengths."""

    labels: tuple[Hashable, ...]
    other_labels: tuple[Hashable, ...] | None
    n_samples: int
    cosines: Floats  # shaped as the result
    log_lengths: Floats  # (sets + others,), to base 2, which no scale can overflow; -inf for none
    ranks: Indices

    def sides(self, values: Any) -> tuple[Any, Any]:
        count = len(self.labels)
        return values[:count], values[count:] if self.other_labels else values

    def joined(self, other: _Kernels) -> _Kernels:
        both = np.logaddexp2(2 * self.log_lengths, 2 * other.log_lengths) / 2
        unit = np.where(np.isfinite(both), both, 0)
        first, second = (
            part.cosines * np.outer(*self.sides(np.exp2(part.log_lengths - unit)))
            for part in (self, other)
        )
        count, ranks = self.n_samples + other.n_samples, np.maximum(self.ranks, other.ranks)
        return _Kernels(self.labels, self.other_labels, count, first + second, both, ranks)


class MinibatchCKA:
    """Debiased linear CKA of every pair of layers, in memory that does not grow with the samples.

    Each batch gives unbiased estimates of CKA's three terms, and those are averaged, each batch
    weighing as many samples as it has. So the result tends to the ``"cka_debiased"`` of all the
    samples, whatever the batches' size, if they are drawn at random: shuffle data that is sorted.

    Parameters
    ----------
    n_threads : int, optional
        By default, ``OMP_NUM_THREADS`` or else the cores that this process may use.

    Examples
    --------
    >>> rng, cka = np.random.default_rng(0), svcca.MinibatchCKA()
    >>> for _ in range(100):
    ...     x, noise = rng.normal(size=(2, 32, 10))
    ...     _ = cka.update({"early": x, "late": x + noise})
    >>> round(cka.result()["early", "late"], 1)
    0.5
    """

    def __init__(self, *, n_threads: int | None = None) -> None:
        self.n_threads = n_threads
        self._seen: _Kernels | None = None

    def update(self, sets: Sets, others: Sets | None = None) -> Self:
        """Add a batch. One that is refused or interrupted changes nothing.

        Parameters
        ----------
        sets, others : mapping, sequence or 3-D array
            As in `similarity_matrix`, such as what `Recording.pop` returns: at least 4 samples,
            under the labels of the earlier batches. A layer may be constant within a batch.

        Returns
        -------
        self
        """
        if seen := self._seen:
            if (others is None) != (seen.other_labels is None):
                raise ValueError("others must be given with every batch, or with none")
            sets = _in_order(sets, seen.labels, "sets")
            if seen.other_labels:
                others = _in_order(others, seen.other_labels, "others")
        options = check_options("cka_debiased", precision="exact", n_threads=self.n_threads)
        batch = _measure(Comparison.of_matrix(sets, others, options))
        self._seen = seen.joined(batch) if seen else batch
        return self

    def result(self) -> SimilarityMatrix:
        """Return the scores so far. A layer that varied in no batch has NaN, with a warning."""
        if (seen := self._seen) is None:
            raise ValueError("no batch has been seen yet; call update first")
        values, dead = np.clip(seen.cosines, -1, 1), seen.ranks == 0
        if seen.other_labels is None:
            np.fill_diagonal(values, 1)
        values[np.logical_or.outer(*seen.sides(dead))] = np.nan
        if dead.any():
            label = (*seen.labels, *(seen.other_labels or ()))[dead.argmax()]
            warn(
                f"the scores of {dead.sum()} sets are NaN, first those of {label!r}: "
                "no batch of them had samples that differ"
            )
        ranks, other_ranks = seen.sides(seen.ranks)
        return SimilarityMatrix(
            values,
            seen.labels,
            ranks,
            seen.n_samples,
            seen.other_labels,
            other_ranks if seen.other_labels else None,
            "cka_debiased",
            _chance=np.zeros_like(values),
        )


MinibatchCKA.__module__ = "svcca"  # the name in pickles, wherever this file goes
__test__ = {"MinibatchCKA": MinibatchCKA.__doc__}  # or doctest would now pass over it


def _in_order(sets: Any, labels: tuple[Hashable, ...], argument: str) -> dict[Hashable, Any]:
    found = labelled(sets, argument)
    if odd := found.keys() ^ set(labels):
        raise ValueError(
            f"{argument} must have the labels of the first batch, "
            f"but only one of the two has {min(odd, key=str)!r}"
        )
    return {label: found[label] for label in labels}


def _measure(batch: Comparison) -> _Kernels:
    sets, workers = batch.sets, batch.options.resources.workers
    recipe, n = untiled_forms(sets, batch.options.recipe)[0], sets[0].shape[0]
    demand = Demand(sets, recipe)
    require_memory(demand.at_once(workers), demand.describe())
    operands: dict[int, Operand] = {}
    found = PairScores(np.zeros((len(batch.pairs), 2)), np.zeros(len(sets), np.int64), np.zeros(0))

    def work(job: _core.Job) -> None:
        def prepare(i: int) -> None:
            with opened(sets[i], math.inf) as ready:
                (defect,) = _core.find_defects([ready.to_core()], job)
                if isinstance(defect, tuple):
                    check_values([ready], job)
                # A kernel of zero has no cosine, and adds nothing to any of the three terms.
                with contextlib.suppress(ValueError):
                    if not defect:
                        (operands[i],) = prepare_sets([ready], recipe, job)

        _core.for_each(len(sets), prepare, workers, job)
        live = np.isin(batch.pairs, list(operands)).all(axis=1)
        if live.any():
            members, pairs = renumber(batch.pairs[live])
            ready = [operands[i] for i in members]
            found.scores[live] = _core.score_pairs(ready, pairs, recipe.to_core(), job)[0]

    run(work, cost=demand.cost * (len(sets) + len(batch.pairs)), workers=workers)
    log_lengths = np.full(len(sets), -np.inf)
    for i, operand in operands.items():
        header = _core.describe(operand)
        # HSIC is the kernels' inner product over n (n − 3), and the batch weighs n.
        found.ranks[i], log_lengths[i] = header.rank, header.log_norm - math.log2(n - 3) / 2
    cosines = np.nan_to_num(batch.arrange(found))
    return _Kernels(batch.labels, batch.other_labels, n, cosines, log_lengths, found.ranks)
