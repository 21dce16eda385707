"""Whether a score is more than shuffled samples would get."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import svcca._core as _core
from svcca._base.arrays import Floats
from svcca._base.cores import worker_count
from svcca._base.machine import require_memory
from svcca._base.options import check_count
from svcca._base.progress import Progress, reporter
from svcca._base.results import Result
from svcca._base.runtime import run
from svcca._reading.sets import DEFAULT_VARIANCE
from svcca._scoring.alignment import align, whiten_pair
from svcca._scoring.subspace import Subspace, check_cut

_TIE = 2 * _core.EXACT_TOLERANCE  # two scores this close may be equal
_BYTES_A_SEED = 72


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Result):
    """A score, beside the scores of the same two sets with their samples paired at random.

    Attributes
    ----------
    score : float
        The SVCCA score of the samples as they were paired.
    pvalue : float
        ``(1 + b) / (1 + n_permutations)``, where b shuffles scored as much or more. Never 0.
    null_scores : ndarray of shape (n_permutations,)
        The score of each shuffle. Their mean is the chance level of these very sets.
    ranks : tuple of int
        The numbers of directions kept of x and of y.
    n_samples : int
        The number of samples that the two sets share.
    """

    score: float
    pvalue: float
    null_scores: Floats
    ranks: tuple[int, int]
    n_samples: int

    def __repr__(self) -> str:
        return (
            f"PermutationTest(score={self.score:.4f}, pvalue={self.pvalue:.3g}, "
            f"null mean {self.null_scores.mean():.4f} over {len(self.null_scores)} shuffles, "
            f"ranks={self.ranks}, samples={self.n_samples})"
        )


def permutation_test(
    x: ArrayLike | Subspace,
    y: ArrayLike | Subspace,
    *,
    n_permutations: int = 999,
    variance: float = DEFAULT_VARIANCE,
    rank: int | None = None,
    standardize: bool = False,
    seed: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
    progress: Progress = None,
) -> PermutationTest:
    """Test whether two sets are related, by shuffling one's samples and scoring them again.

    Each set is factored once. The test takes the samples to be exchangeable: tokens of one
    sentence, or frames of one recording, are not, and give p-values that are too small.

    Parameters
    ----------
    x, y : array-like of shape (samples, features), or Subspace
        Activations for the same samples, in the same order. Their widths may differ.
    n_permutations : int, default 999
        How many shuffles to score. The least p-value is ``1 / (n_permutations + 1)``.
    variance, rank, standardize
        As in `svcca`.
    seed : int, numpy.random.Generator or None, default 0
        A seed gives the same shuffles on any number of threads. None gives new ones every time.
    n_threads : int, optional
        By default, ``OMP_NUM_THREADS`` or else the cores that may be used.
    progress : bool or callable, optional
        By default, a bar when the work is long and someone is watching. A callable receives
        ``(done, total)``, counting shuffles.

    Returns
    -------
    PermutationTest

    Warns
    -----
    SaturationWarning
        If the two ranks add up to the number of samples, or more.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200, 5))
    >>> svcca.permutation_test(x, x + noise).pvalue
    0.001
    """
    workers = worker_count(n_threads)
    seeds = _draw_seeds(seed, check_count(n_permutations, "n_permutations"))
    with reporter(progress, len(seeds), "shuffles") as report:
        a, b = whiten_pair(x, y, check_cut(variance, rank, standardize), workers)
        observed = align(a, b, n_threads=workers)
        n_samples, (low, high) = observed.n_samples, sorted(observed.ranks)
        workers = min(workers, len(seeds))
        require_memory(
            8.0 * workers * (n_samples * (low + 1) + 4 * low * high),
            f"shuffling {n_samples} samples of rank {low} on {workers} threads",
        )
        null_scores = run(
            lambda job: _core.permuted_scores(a.basis, b.basis, seeds, job),
            # Drawing and moving a sample takes as long as about 100 multiplications.
            cost=float(len(seeds)) * n_samples * (low * high + 100),
            workers=workers,
            report=report,
        )
    as_high = int(np.count_nonzero(null_scores >= observed.score - _TIE))
    pvalue = (1 + as_high) / (1 + len(seeds))
    return PermutationTest(observed.score, pvalue, null_scores, observed.ranks, n_samples)


def _draw_seeds(seed: int | np.random.Generator | None, count: int) -> list[int]:
    """Return a seed for each shuffle, so that none depends on the thread that makes it."""
    require_memory(_BYTES_A_SEED * float(count), f"n_permutations={count}")
    try:
        generator = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"seed must be an integer from 0 up, a NumPy Generator or None, not {seed!r}"
        ) from None
    seeds: list[int] = generator.integers(2**64, size=count, dtype=np.uint64).tolist()
    return seeds
