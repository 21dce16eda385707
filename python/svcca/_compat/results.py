"""From a CCA to the dictionary that google/svcca returns."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from svcca._compat.deferred import DeferredDict, stand_ins
from svcca._compat.inputs import Activations, ArgumentError, Array
from svcca._compat.steps import Side, Solution, directions, finish

# The keys of each side's rotation and root, and of the two padded for the pruned neurons.
_X_KEYS = ("coef_x", "invsqrt_xx", "full_coef_x", "full_invsqrt_xx")
_Y_KEYS = ("coef_y", "invsqrt_yy", "full_coef_y", "full_invsqrt_yy")


def check_threshold(threshold: float) -> None:
    """Raise unless it is a share."""
    if not 0 <= threshold <= 1:
        raise ArgumentError(f"threshold must be from 0 to 1, not {threshold}")


def check_epsilon(epsilon: float) -> float:
    """Return it as a float."""
    if not isinstance(epsilon, numbers.Real) and not hasattr(epsilon, "__float__"):
        raise TypeError(f"epsilon must be a number, not {epsilon!r}")
    if not math.isfinite(epsilon):
        raise ValueError(f"epsilon must be finite, not {epsilon}")
    return float(epsilon)


def leading_run(values: Array, threshold: float) -> int | None:
    """Return the length of the shortest proper prefix that holds `threshold` of the sum."""
    total = values.sum()
    if not values.size or total == 0:
        return None
    shares = np.append(0, np.cumsum(values, dtype=np.float64)[:-1]) / total
    # Running sums only shortlist: at a tie, the answer must be the one that np.sum gives.
    spacing = np.finfo(values.dtype if values.dtype.kind == "f" else np.float64).eps
    shortlist = np.flatnonzero(shares >= threshold - 2 * len(values) * float(spacing))
    return next((int(i) for i in shortlist if values[:i].sum() / total >= threshold), None)


def why_empty(pair: tuple[Activations, Activations], solution: Solution, epsilon: float) -> str:
    """Say why a CCA has no correlations."""
    if epsilon > 1:
        return f"epsilon={epsilon:g} prunes every neuron, being relative to the largest variance"
    return f"{pair[1 if solution.x.kept.size else 0].name} is constant"


def as_dict(
    pair: tuple[Activations, Activations], solution: Solution, threshold: float
) -> dict[str, Any]:
    """Return every key but the directions; the coefficients only if the solution can give them."""
    s = solution.correlations
    assert s is not None
    sides = ((pair[0], solution.x), (pair[1], solution.y))
    result: dict[str, Any] = {}
    if solution.covariances is not None:
        # This must not refer to `pair`: the caller is free to change or drop the activations.
        result = DeferredDict(
            stand_ins(_X_KEYS + _Y_KEYS, lambda: _coefficients(*finish(solution)))
        )
    elif solution.x.root is not None:
        result = _coefficients(solution.x, solution.y)
    if "coef_x" in result:
        for number, (acts, side) in enumerate(sides, 1):
            result[f"neuron_means{number}"] = _means(acts, side)
    result["cca_coef1"] = result["cca_coef2"] = s
    for c, (acts, side) in zip("xy", sides, strict=True):
        result[f"{c}_idxs"] = mask = np.zeros(acts.neurons, dtype=bool)
        mask[side.kept] = True
    result["mean"] = (s[: leading_run(s, threshold)].mean(),) * 2
    result["sum"] = (s.sum(),) * 2
    return result


def canonical_weights(result: dict[str, Any]) -> list[Array]:
    """Return the two matrices that take centred neurons to canonical variates."""
    return [result[f"full_coef_{c}"] @ result[f"full_invsqrt_{c}{c}"] for c in "xy"]


def add_directions(
    pairs: Sequence[tuple[Activations, Activations]], results: Sequence[dict[str, Any]]
) -> None:
    """Give each result its two sets of directions."""
    weights = [matrix for result in results for matrix in canonical_weights(result)]
    found = directions([each for pair in pairs for each in pair], weights)
    for result, first, second in zip(results, found[::2], found[1::2], strict=True):
        result.update(cca_dirns1=first, cca_dirns2=second)


def _coefficients(x: Side, y: Side) -> dict[str, Array]:
    result: dict[str, Array] = {}
    for keys, side in ((_X_KEYS, x), (_Y_KEYS, y)):
        assert side.rotation is not None
        assert side.root is not None
        matrices = side.rotation, side.root, _padded(side.rotation, side), _padded(side.root, side)
        result.update(zip(keys, matrices, strict=True))
    return result


def _padded(matrix: Array, side: Side) -> Array:
    size = len(side.means)
    if len(side.kept) == size:
        return matrix.copy(order="K")
    padded = np.zeros((size, size), matrix.dtype)
    padded[np.ix_(side.kept, side.kept)] = matrix
    return padded


def _means(acts: Activations, side: Side) -> Array:
    kind = acts.array.dtype.kind
    means = side.means if kind == "c" else side.means.real
    return means.astype(acts.array.dtype if kind in "fc" else np.float64)[:, None]
