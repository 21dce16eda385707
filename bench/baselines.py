"""What users would run without this library, in NumPy and SciPy.

Each baseline is a way to prepare a set and a way to score two prepared ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

Array = NDArray[Any]


class Baseline(NamedTuple):
    prepare: Callable[[Array, int | None], Any]
    score: Callable[[Any, Any], float]


def _centred(x: Array) -> Array:
    x = x.astype(np.float64)
    x -= x.mean(axis=0)
    return x


def _kept(squares: Array, rank: int | None) -> int:
    return rank or int(np.searchsorted(np.cumsum(squares) / squares.sum(), 0.99)) + 1


def _svd_basis(x: Array, rank: int | None) -> Array:
    u, s, _ = np.linalg.svd(_centred(x), full_matrices=False)
    return u[:, : _kept(s**2, rank)].copy()


def _mean_singular_value(a: Array, b: Array) -> float:
    return float(np.linalg.svd(a.T @ b, compute_uv=False).mean())


def _gram_basis(x: Array, rank: int | None) -> Array:
    x = _centred(x)
    wide = x.shape[1] > x.shape[0]
    values, vectors = np.linalg.eigh(x @ x.T if wide else x.T @ x)
    k = _kept(values[::-1], rank)
    basis: Array = vectors[:, -k:] if wide else x @ (vectors[:, -k:] / np.sqrt(values[-k:]))
    return basis.astype(np.float32)


def _mean_root_eigenvalue(a: Array, b: Array) -> float:
    m = a.T @ b if a.shape[1] <= b.shape[1] else b.T @ a
    values = scipy.linalg.eigvalsh((m @ m.T).T, overwrite_a=True, check_finite=False)
    return float(np.sqrt(np.maximum(values, 0)).mean(dtype=np.float64))


CACHED = Baseline(_svd_basis, _mean_singular_value)
TUNED = Baseline(_gram_basis, _mean_root_eigenvalue)


def recipe(get_cca_similarity: Callable[..., Any] | None, rank: int | None) -> Baseline:
    """Two SVDs and a CCA for every pair; by google/svcca's own function if it is given."""

    def reduced(x: Array) -> Array:
        _, s, vt = np.linalg.svd(_centred(x).T, full_matrices=False)
        k = _kept(s**2, rank)
        directions: Array = s[:k, None] * vt[:k]
        return directions

    def score(x: Array, y: Array) -> float:
        x, y = reduced(x), reduced(y)
        if get_cca_similarity:
            return float(get_cca_similarity(x, y, epsilon=1e-10, verbose=False)["cca_coef1"].mean())
        # The textbook steps: covariances, inverse roots, and a full SVD.
        c, k = np.cov(x, y), len(x)
        roots = [np.linalg.eigh(np.linalg.pinv(block)) for block in (c[:k, :k], c[k:, k:])]
        wx, wy = (vectors * np.sqrt(values) @ vectors.T for values, vectors in roots)
        return float(np.linalg.svd(wx @ c[:k, k:] @ wy)[1].mean())

    return Baseline(lambda x, _: x, score)


def _whole_basis(x: Array, _: int | None) -> Array:
    return _svd_basis(x, x.shape[1])


def _basis_and_loadings(x: Array, _: int | None) -> tuple[Array, Array]:
    u, s, vt = np.linalg.svd(_centred(x), full_matrices=False)
    return u, s[:, None] * vt


def _weighted_correlations(a: tuple[Array, Array], b: tuple[Array, Array]) -> float:
    u, rho, vt = np.linalg.svd(a[0].T @ b[0], full_matrices=False)
    # One SVD serves both directions, as it does in the library; the first is returned.
    weights = [np.abs(u.T @ a[1]).sum(axis=1), np.abs(vt @ b[1]).sum(axis=1)]
    return float(weights[0] @ rho / weights[0].sum())


def _unit_norm(x: Array, _: int | None) -> Array:
    x = _centred(x)
    scaled: Array = x / np.linalg.norm(x)
    return scaled


def _cholesky_basis(x: Array, _: int | None) -> tuple[Array, Array]:
    """Return a float32 basis Q and loadings R, with QR the centred set, which has full rank."""
    x = x - x.mean(axis=0)
    wide = x.astype(np.float64)
    r = scipy.linalg.cholesky(wide.T @ wide, check_finite=False).astype(np.float32)
    return scipy.linalg.blas.strsm(1, r, x.T, trans_a=1, overwrite_b=True).T, r


def _weighted_root_eigenvalues(a: tuple[Array, Array], b: tuple[Array, Array]) -> float:
    m = (a[0].T @ b[0]).astype(np.float64)
    squares, u = scipy.linalg.eigh(m @ m.T, driver="evd", overwrite_a=True, check_finite=False)
    rho = np.sqrt(np.abs(squares))
    left = u.T.astype(np.float32)
    right = ((u.T @ m) / rho[:, None]).astype(np.float32)
    weights = [np.abs(left @ a[1]).sum(axis=1), np.abs(right @ b[1]).sum(axis=1)]
    return float(weights[0] @ rho / weights[0].sum())


def _single_unit_norm(x: Array, _: int | None) -> Array:
    x = x - x.mean(axis=0)
    x /= np.sqrt(np.einsum("ij,ij->", x, x, dtype=np.float64))
    return x


def _sum_of_root_eigenvalues(a: Array, b: Array) -> float:
    m = (a.T @ b).astype(np.float64)
    values = scipy.linalg.eigvalsh((m @ m.T).T, overwrite_a=True, check_finite=False)
    return float(np.sqrt(np.maximum(values, 0)).sum())


# The other measures of singular values. In the manner of CACHED, they are the truth.
CACHED_MEASURES = {
    "cca": Baseline(_whole_basis, _mean_singular_value),
    "pwcca": Baseline(_basis_and_loadings, _weighted_correlations),
    "procrustes": Baseline(_unit_norm, lambda a, b: float(np.linalg.norm(a.T @ b, "nuc"))),
}

# In the manner of TUNED: float32 products, and eigenvalues in place of singular values. PWCCA's
# vectors and the weak directions of Procrustes need a float64 eigensolver to come near 1e-5.
TUNED_MEASURES = {
    "cca": Baseline(lambda x, _: _cholesky_basis(x, None)[0], _mean_root_eigenvalue),
    "pwcca": Baseline(_cholesky_basis, _weighted_root_eigenvalues),
    "procrustes": Baseline(_single_unit_norm, _sum_of_root_eigenvalues),
}
