"""Every measure and the drop-in against plain NumPy, in two steps so that only one is emulated.

    arm_scores.py state FILE    on this processor: writes the inputs and the true answers
    arm_scores.py check FILE    on the emulated one: compares svcca's answers with them

Emulated arithmetic is slow, so each input is just large enough to reach the kernels it is for.
"""

import sys

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

TOLERANCES = {"fast": 1e-5, "exact": 1e-10}
DROP_IN_TOLERANCE = 1e-9

# Samples, then the features of each set.
SHAPES = {
    "narrow": (150, 21, 34),  # the small Gram matrix and the dense eigensolver
    "medium": (300, 170, 110),  # the band eigensolver, tiles, and a float32 tridiagonal
    "wide": (90, 200, 130),  # the samples' Gram matrix
    "large": (1030, 501, 505),  # a pair's own band, and its determinants
    "drop-in": (600, 270, 256),  # deferred coefficients, and the bidiagonal sweep
}


def related_sets(samples: int, *widths: int) -> list[Array]:
    """Return sets that share part of their variance, with means far from zero."""
    rng = np.random.default_rng(samples)
    shared = rng.normal(size=(samples, max(widths)))
    return [shared[:, :width] + rng.normal(size=(samples, width)) + 3 for width in widths]


def inverse_root(matrix: Array) -> Array:
    """Return the symmetric inverse square root."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors / np.sqrt(values) @ vectors.T


def state(path: str) -> None:
    """Write the inputs, and what the tests' definitions make of them."""
    from definitions import DEFINITIONS

    measures = {
        "narrow": list(DEFINITIONS),
        "medium": list(DEFINITIONS),
        "wide": ["svcca", "cka", "cka_debiased", "procrustes"],
        "large": ["cca"],
        "drop-in": [],
    }
    stored = {}
    for case, shape in SHAPES.items():
        x, y = related_sets(*shape)
        if case == "wide":
            # With a flat spectrum SVCCA would keep so much that any two sets scored near 1.
            x, y = (each * 0.85 ** np.arange(each.shape[1]) for each in (x, y))
        stored[f"x/{case}"] = x
        stored[f"y/{case}"] = y
        for measure in measures[case]:
            stored[f"score/{case}/{measure}"] = DEFINITIONS[measure](x, y)

    x, y = stored["x/drop-in"], stored["y/drop-in"]
    width = x.shape[1]
    covariance = np.cov(x.T, y.T)
    xx, yy = covariance[:width, :width], covariance[width:, width:]
    whitened = inverse_root(xx) @ covariance[:width, width:] @ inverse_root(yy)
    stored["whitened"] = whitened
    stored["cca_coef1"] = np.linalg.svd(whitened, compute_uv=False)
    stored["invsqrt_xx"] = inverse_root(xx / xx.diagonal().max())
    stored["invsqrt_yy"] = inverse_root(yy / yy.diagonal().max())
    np.savez(path, **stored)


def require_close(name: str, found: Array | float, truth: Array, tolerance: float) -> None:
    """Print the largest error, and stop if it is over the tolerance."""
    error = np.abs(found - truth).max()
    print(f"{name:<42} {error:.0e}", flush=True)
    if not error <= tolerance:
        sys.exit(f"{name} is off by more than {tolerance:g}")


def check(path: str) -> None:
    """Compare this processor's answers with those in the file."""
    import svcca
    from svcca import cca_core

    stored = dict(np.load(path))
    for key in [key for key in stored if key.startswith("score/")]:
        _, case, measure = key.split("/")
        x, y = stored[f"x/{case}"], stored[f"y/{case}"]
        for precision, tolerance in TOLERANCES.items():
            matrix = svcca.similarity_matrix(
                [x], [y], measure=measure, precision=precision, progress=False
            )
            name = f"{measure}, {case}, {precision}"
            require_close(name, matrix.values[0, 0], stored[key], tolerance)

    x, y = stored["x/drop-in"], stored["y/drop-in"]
    result = cca_core.get_cca_similarity(x.T, y.T, verbose=False)
    if type(result) is dict:
        sys.exit("the drop-in's sets are too narrow for their coefficients to be deferred")
    for key in ("cca_coef1", "invsqrt_xx", "invsqrt_yy"):
        require_close(f"drop-in, {key}", result[key], stored[key], DROP_IN_TOLERANCE)
    correlations = result["cca_coef1"]
    rebuilt = result["coef_x"][: len(correlations)].T * correlations @ result["coef_y"]
    require_close("drop-in, coef_x and coef_y", rebuilt, stored["whitened"], DROP_IN_TOLERANCE)


if __name__ == "__main__":
    {"state": state, "check": check}[sys.argv[1]](sys.argv[2])
