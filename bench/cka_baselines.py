"""The fastest linear CKA matrices that we could write in float32 NumPy and SciPy.

Each centres every set once. Which is the fastest depends on the shapes, so the benchmark runs all
that could be, and takes the best.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

Array = NDArray[Any]
Baseline = Callable[[Sequence[Array], bool], Array]


def _centred(x: Array) -> Array:
    centred: Array = x - x.mean(axis=0)
    return centred


def _cosines(products: Array, lengths: Sequence[Array], debiased: bool) -> Array:
    """Return the scores from the kernels' inner products and the samples' squared lengths."""
    products = products.astype(np.float64)
    if debiased:
        diagonals = np.array(lengths, np.float64)
        n = diagonals.shape[1]
        traces = diagonals.sum(axis=1)
        products -= n / (n - 2) * diagonals @ diagonals.T
        products += np.outer(traces, traces) / (n - 1) / (n - 2)
    norms = np.sqrt(products.diagonal())
    scores: Array = products / norms / norms[:, None]
    return scores


def by_kernels(sets: Sequence[Array], debiased: bool) -> Array:
    """Make each XXᵀ, and then one product of them all as vectors."""
    n = len(sets[0])
    kernels = np.empty((len(sets), n, n), sets[0].dtype)
    for x, kernel in zip(sets, kernels, strict=True):
        x = _centred(x)
        np.matmul(x, x.T, out=kernel)
    vectors = kernels.reshape(len(sets), -1)
    return _cosines(vectors @ vectors.T, [kernel.diagonal() for kernel in kernels], debiased)


def by_triangles(sets: Sequence[Array], debiased: bool) -> Array:
    """Do the same with half of each kernel, which spares NumPy's copy of the other half."""
    n = len(sets[0])
    syrk = blas.get_blas_funcs("syrk", sets[:1])
    kernels = np.zeros((len(sets), n, n), sets[0].dtype)
    lengths = []
    for x, kernel in zip(sets, kernels, strict=True):
        syrk(1, _centred(x).T, trans=1, c=kernel.T, overwrite_c=True)
        lengths.append(kernel.diagonal().copy())
        np.fill_diagonal(kernel, lengths[-1] / math.sqrt(2))
    upper = syrk(2, kernels.reshape(len(sets), -1).T, trans=1)
    return _cosines(upper + np.triu(upper, 1).T, lengths, debiased)


def by_features(sets: Sequence[Array], debiased: bool) -> Array:
    """Make XᵀY for each pair. NumPy makes only half of each XᵀX."""
    centred = [_centred(x) for x in sets]
    products = np.empty((len(sets), len(sets)))
    for i, j in itertools.combinations_with_replacement(range(len(sets)), 2):
        entries = (centred[i].T @ centred[j]).ravel()
        products[i, j] = products[j, i] = entries @ entries
    lengths = [np.einsum("ij,ij->i", x, x) for x in centred] if debiased else []
    return _cosines(products, lengths, debiased)


def contenders(sets: Sequence[Array]) -> list[Baseline]:
    """Return the baselines that need at most twice the multiplications of the cheapest."""
    n = len(sets[0])
    width = sum(x.shape[1] for x in sets)
    of_kernels = n * n * (width + len(sets) ** 2) / 2
    of_features = n * width * width / 2
    found: list[Baseline] = []
    if of_kernels <= 2 * of_features:
        found += [by_triangles, by_kernels]
    if of_features <= 2 * of_kernels:
        found.append(by_features)
    return found
