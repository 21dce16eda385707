"""The definitions, in plain float64 NumPy, and seeded data that looks like real activations."""

import numpy as np


def centred(x):
    x = np.asarray(x, dtype=np.float64)
    x = x.reshape(len(x), -1)
    x = x - x.mean(axis=0)
    return x - x.mean(axis=0)


def basis(x, variance=0.99, rank=None):
    u, s, _ = np.linalg.svd(centred(x), full_matrices=False)
    if rank is None and variance == 1:
        rank = np.sum(s > 1e-11 * s[0])
    elif rank is None:
        rank = np.searchsorted(np.cumsum(s**2) / np.sum(s**2), variance) + 1
    return u[:, :rank]


def correlations(x, y, **cut):
    return np.linalg.svd(basis(x, **cut).T @ basis(y, **cut), compute_uv=False)


def matrix(sets, others=None, **cut):
    rows = [basis(x, **cut) for x in sets]
    columns = rows if others is None else [basis(x, **cut) for x in others]
    return np.array(
        [[np.linalg.svd(a.T @ b, compute_uv=False).mean() for b in columns] for a in rows]
    )


def rotation(rng, size):
    return np.linalg.qr(rng.normal(size=(size, size)))[0]


def related_sets(seed, samples, widths, dtype=np.float64):
    """Sets with a decaying spectrum, an offset, and correlations from near 1 to near 0."""
    rng = np.random.default_rng(seed)
    common = rng.normal(size=(samples, max(widths)))
    sets = []
    for width in widths:
        i = np.arange(width)
        share = np.linspace(0.95, 0.1, width)
        x = share * common[:, :width] + np.sqrt(1 - share**2) * rng.normal(size=(samples, width))
        x *= (i + 3) ** -0.4 * np.exp(-1.45 * i / width)
        sets.append((x @ rotation(rng, width) + rng.normal(size=width)).astype(dtype))
    return sets


def pair_with_correlations(seed, samples, rho):
    """Two sets whose canonical correlations are exactly `rho`, behind random invertible maps."""
    rng = np.random.default_rng(seed)
    rho = np.asarray(rho, dtype=np.float64)
    k = len(rho)
    q = np.linalg.qr(centred(rng.normal(size=(samples, 2 * k))))[0]
    x, y = q[:, :k], q[:, :k] * rho + q[:, k:] * np.sqrt(1 - rho**2)
    return [z @ (rotation(rng, k) * np.linspace(1, 2, k)) @ rotation(rng, k) for z in (x, y)]
