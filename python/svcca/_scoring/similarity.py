"""Comparing many sets: all pairs, or matching labels."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

import svcca._core as _core
from svcca._base.cores import worker_count
from svcca._base.progress import Progress
from svcca._base.sizes import parse_size
from svcca._reading.array_files import File
from svcca._reading.lazy_sets import unopened
from svcca._reading.sets import (
    DEFAULT_VARIANCE,
    Set,
    check_same_samples,
    check_truncation,
    warn_if_saturated,
)
from svcca._scoring.matrix import PairedSimilarity, SimilarityMatrix
from svcca._scoring.pair_loop import Recipe, Resources, Scored, score_pairs
from svcca._scoring.pair_loop.budget import BYTES_PER_PAIR, Budget
from svcca._scoring.pair_loop.cluster import check_client
from svcca._scoring.pair_loop.inputs import StoredSet
from svcca._scoring.subspace import Subspace, as_set

if TYPE_CHECKING:
    from distributed import Client

_OneSet: TypeAlias = ArrayLike | Subspace | os.PathLike[str] | File
Sets: TypeAlias = Mapping[Any, _OneSet] | Iterable[_OneSet]
Precision: TypeAlias = Literal["auto", "exact", "fast"]

# Up to this many samples a feature, the n × n kernels take at most thrice the room of the sets.
_FEW_SAMPLES_A_FEATURE = 6


def similarity_matrix(
    sets: Sets,
    others: Sets | None = None,
    *,
    variance: float = DEFAULT_VARIANCE,
    rank: int | None = None,
    measure: str = "svcca",
    precision: Precision = "auto",
    n_threads: int | None = None,
    progress: Progress = None,
    memory: float | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: "Client | None" = None,
) -> SimilarityMatrix:
    """Score every pair of sets, factoring each set once.

    Parameters
    ----------
    sets : mapping, sequence or 3-D array
        Each set is an array-like of shape (samples, features), the path of a .npy file that holds
        one, or a `Subspace`. All have the same samples in the same order; their widths may differ.
        A mapping's keys become the labels.
    others : like `sets`, optional
        Score each of `sets` against each of these, instead of against each other.
    variance : float, default 0.99
        Keep the fewest directions whose *squared* singular values reach this share of the total,
        including the one that crosses the line. For ``measure="svcca"`` only.
    rank : int, optional
        Keep this many instead, or all that are above rounding noise if there are fewer.
    measure : {"svcca", "cca", "pwcca", "cka", "cka_debiased", "procrustes"}, default "svcca"
        SVCCA and CCA are the mean of all the canonical correlations. PWCCA is asymmetric: its
        weights come from the row's set.
    precision : {"auto", "exact", "fast"}, default "auto"
        Each score is within 1e-10 ("exact") or 1e-5 ("fast") of a float64 SVD's. "auto" is fast
        when every set is float32 or narrower.
    n_threads : int, optional
        By default, ``OMP_NUM_THREADS`` or else the cores that this process may use.
    progress : bool or callable, optional
        By default, a bar when the work is long and someone is watching. A callable receives
        ``(done, total)``, counting sets and pairs.
    memory : str or int, optional
        The most that the call may add to the process, as "4GB" or in bytes; by default 80% of what
        is available. Bases that do not fit go to a temporary file. With `executor`, what each
        worker may spend on its running tasks.
    checkpoint : path, optional
        A folder that keeps finished bases and scores, by the content of the sets and the options.
        A later call computes only what it lacks, and gives the same bits.
    executor : dask.distributed.Client, optional
        Do the work on this client's cluster, in place of `n_threads` threads here. Sets given as
        paths are read by the workers.

    Returns
    -------
    SimilarityMatrix
        Without `others` its diagonal is exactly 1 and, but for PWCCA, it is exactly symmetric.

    Raises
    ------
    MemoryError
        If not even one set, or one pair, fits the budget. The message gives a size that would do.

    Warns
    -----
    SaturationWarning
        If the ranks of some pair add up to the number of samples, or more.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> a = rng.normal(size=(1000, 8))
    >>> m = svcca.similarity_matrix({"a": a, "b": a[:, ::-1], "c": rng.normal(size=(1000, 8))})
    >>> round(m["a", "b"], 6), round(m["a", "c"], 1)
    (1.0, 0.1)
    """
    resources = _resources(n_threads, memory, checkpoint, executor)
    rows = _labelled(sets, "sets")
    columns = None if others is None else _labelled(others, "others")
    count = len(rows)
    needed = BYTES_PER_PAIR * (count * len(columns) if columns else count * (count - 1) // 2)
    Budget.here(None, needed).require(needed, f"a matrix of {count:,} rows")
    if columns is None:
        pairs = np.column_stack(np.triu_indices(count, 1))
    else:
        pairs = np.argwhere(np.ones((count, len(columns)), dtype=bool)) + np.array([0, count])

    named = _named(rows, "") + _named(columns or {}, " of others")
    scores, fields = _score(
        named, count, pairs, variance, rank, measure, precision, resources, progress
    )
    if columns is None:
        values = np.eye(count)
        values[pairs[:, 0], pairs[:, 1]], values[pairs[:, 1], pairs[:, 0]] = scores.T
    else:
        values = scores[:, 0].reshape(count, len(columns)).copy()
    other_labels = None if columns is None else tuple(columns)
    return SimilarityMatrix(values, tuple(rows), other_labels=other_labels, **fields)


def paired_similarity(
    a: Sets,
    b: Sets,
    *,
    variance: float = DEFAULT_VARIANCE,
    rank: int | None = None,
    measure: str = "svcca",
    precision: Precision = "auto",
    n_threads: int | None = None,
    progress: Progress = None,
    memory: float | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    executor: "Client | None" = None,
) -> PairedSimilarity:
    """Score each set against the one with the same label, as before and after fine-tuning.

    Parameters
    ----------
    a, b : mapping, sequence or 3-D array
        As `sets` in `similarity_matrix`. Two mappings are matched by key, and labels that only
        one of them has are left out; sequences are matched by position, and must be as long.
    variance, rank, measure, precision, n_threads, progress, memory, checkpoint, executor
        As in `similarity_matrix`. PWCCA's weights come from `a`.

    Returns
    -------
    PairedSimilarity

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(200, 5))
    >>> round(svcca.paired_similarity({"deu": x}, {"deu": 2 * x})["deu"], 6)
    1.0
    """
    resources = _resources(n_threads, memory, checkpoint, executor)
    first, second = _labelled(a, "a"), _labelled(b, "b")
    if not isinstance(a, Mapping) and not isinstance(b, Mapping) and len(first) != len(second):
        raise ValueError(
            f"a has {len(first)} sets but b has {len(second)}; label them to match some"
        )
    labels = tuple(label for label in first if label in second)
    if not labels:
        raise ValueError(
            f"a and b share no label: a begins {list(first)[:3]} and b begins {list(second)[:3]}"
        )
    named = _named({label: first[label] for label in labels}, " of a")
    named += _named({label: second[label] for label in labels}, " of b")
    pairs = np.arange(len(named)).reshape(2, -1).T
    scores, fields = _score(
        named, len(labels), pairs, variance, rank, measure, precision, resources, progress
    )
    return PairedSimilarity(scores[:, 0].copy(), labels, other_labels=labels, **fields)


def _resources(
    n_threads: int | None,
    memory: float | str | None,
    checkpoint: str | os.PathLike[str] | None,
    executor: object,
) -> Resources:
    if not isinstance(checkpoint, str | os.PathLike | None) or checkpoint == "":
        raise TypeError(f"checkpoint must be the path of a folder, not {checkpoint!r}")
    if executor is not None:
        check_client(executor)
    return Resources(
        worker_count(n_threads),
        None if memory is None else parse_size(memory),
        None if checkpoint is None else Path(checkpoint).absolute(),
        executor,
    )


def _labelled(sets: Any, argument: str) -> dict[Hashable, Any]:
    wanted = f"{argument} must be a mapping, a sequence of arrays or paths, or a 3-D array"
    if isinstance(sets, str | bytes | os.PathLike) or not isinstance(sets, Iterable):
        raise TypeError(f"{wanted}, not {type(sets).__name__}")
    shape = getattr(sets, "shape", None)
    if shape is not None and len(shape) != 3 and getattr(sets, "dtype", None) != np.dtype(object):
        hint = "; svcca.mean_pool removes a time axis" if len(shape) > 3 else ""
        raise ValueError(
            f"{wanted} of (sets, samples, features), not of shape {tuple(shape)}{hint}"
        )
    labelled = dict(unopened(sets).items() if isinstance(sets, Mapping) else enumerate(sets))
    if not labelled:
        raise ValueError(f"{argument} holds no set")
    return labelled


def _named(sets: Mapping[Hashable, Any], suffix: str) -> list[tuple[str, Any]]:
    return [
        ((repr(str(label)) if isinstance(label, str) else f"set {label}") + suffix, data)
        for label, data in sets.items()
    ]


def _score(
    named: Sequence[tuple[str, Any]],
    first_side: int,
    pairs: NDArray[np.int64],
    variance: float,
    rank: int | None,
    measure: str,
    precision: Precision,
    resources: Resources,
    progress: Progress,
) -> tuple[NDArray[np.float64], dict[str, Any]]:
    """Return the pairs' scores, and the fields that every kind of result has."""
    if precision not in ("auto", "exact", "fast"):
        raise ValueError(f"precision must be 'auto', 'exact' or 'fast', not {precision!r}")
    kind = _core.find_measure(str(measure))
    variance, kept = check_truncation(variance, rank)
    if not kind.truncates and (kept or variance not in (DEFAULT_VARIANCE, 1)):
        raise ValueError(
            f"variance and rank are options of measure='svcca'; {measure} cuts nothing"
        )

    sets = [_as_set(data, name, kept, basis=kind.chance == "subspaces") for name, data in named]
    check_same_samples(sets)
    n_samples = sets[0].shape[0]
    if n_samples < kind.fewest_samples:
        raise ValueError(
            f"{measure} needs {kind.fewest_samples} samples, but {sets[0].name} has {n_samples}"
        )
    fast = precision == "fast" or (precision == "auto" and all(each.is_narrow for each in sets))
    forms = _kernel_forms(sets) if kind.chance == "kernels" else [False]
    recipes = [Recipe(kind.name, variance, kept, fast, few) for few in forms]
    scored = score_pairs(sets, pairs, recipes, resources, progress)
    if kind.whitens:
        _warn_of_fullest_pair(sets, pairs, scored)

    fields: dict[str, Any] = {
        "n_samples": n_samples,
        "measure": kind.name,
        "precision": "fast" if fast else "exact",
    }
    fields["ranks"], fields["other_ranks"] = _sides(scored.ranks, first_side)
    if kind.chance == "kernels":
        effective = _sides(scored.effective_ranks, first_side)
        fields["_effective_ranks"], fields["_other_effective_ranks"] = effective
    return scored.scores, fields


def _as_set(data: Any, name: str, rank: int, *, basis: bool) -> Set:
    if isinstance(data, str | os.PathLike):
        data = File.at(data)
    if isinstance(data, File):
        return StoredSet.of_file(data, name)
    return as_set(data, name, rank, basis=basis)


def _kernel_forms(sets: Sequence[Set]) -> list[bool]:
    """Return whether CKA should hold n × n kernels: the better answer, then the other.

    The shapes alone decide, so that the memory free at the time changes no bit of a result. The
    other form is for a budget that the better one cannot meet at all.
    """
    samples, widths = sets[0].shape[0], [each.shape[1] for each in sets]
    few = samples <= max(_FEW_SAMPLES_A_FEATURE * sum(widths) / len(widths), *widths)
    return [few, not few]


def _sides(values: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any] | None]:
    return values[:count], values[count:] if len(values) > count else None


def _warn_of_fullest_pair(sets: Sequence[Set], pairs: NDArray[np.int64], scored: Scored) -> None:
    if len(pairs):
        i, j = pairs[scored.ranks[pairs].sum(axis=1).argmax()]
        ranks = int(scored.ranks[i]), int(scored.ranks[j])
        warn_if_saturated((sets[i].name, sets[j].name), ranks, sets[i].shape[0])
