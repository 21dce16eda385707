"""Seeded (neurons, datapoints) data, and what plain NumPy and SciPy say about it."""

import numpy as np
import scipy.linalg


def related(p, q, n=300, *, seed=0, complex_=False):
    rng = np.random.default_rng(seed)

    def draw(*shape):
        return rng.normal(size=shape) + (1j * rng.normal(size=shape) if complex_ else 0)

    shared = draw(max(p, q), n)
    return tuple(draw(k, len(shared)) @ shared / 3 + draw(k, n) + draw(k, 1) for k in (p, q))


def centred(x):
    return x - x.mean(axis=1, keepdims=True)


def covariance(x, y):
    return centred(x) @ centred(y).conj().T / (x.shape[1] - 1)


def correlations(x, y):
    """For sets of full rank."""
    return np.sort(np.cos(scipy.linalg.subspace_angles(centred(x).T, centred(y).T)))[::-1]


def mixing(size, condition, *, complex_=False):
    rng = np.random.default_rng(size)
    draws = rng.normal(size=(2, size, size)) + (
        1j * rng.normal(size=(2, size, size)) if complex_ else 0
    )
    left, right = np.linalg.qr(draws)[0]
    return left * np.geomspace(1, 1 / condition, size) @ right


def assert_close(actual, expected, tolerance=1e-10):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)
