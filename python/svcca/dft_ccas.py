"""google/svcca's ``dft_ccas``: CCA between convolutional layers, one spatial frequency at a time.

``import dft_ccas`` gives this same module.
"""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svcca._base.extras import require
from svcca._compat import inputs, results, steps
from svcca.cca_core import create_zero_dict

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["fft_resize", "fourier_ccas"]

_AXES = ("image", "row", "column", "channel")
_THRESHOLD = 0.98
_CHUNK_ENTRIES = 2**20
_COLUMNS = (
    *("coef_x", "invsqrt_xx", "full_coef_x", "full_invsqrt_xx"),
    *("coef_y", "invsqrt_yy", "full_coef_y", "full_invsqrt_yy"),
    *("neuron_means1", "neuron_means2", "cca_coef1", "cca_coef2"),
    *("x_idxs", "y_idxs", "mean", "sum"),
)


def fft_resize(
    images: ArrayLike, resize: bool = False, new_size: Sequence[int] | None = None
) -> NDArray[np.complex64]:
    """Return the unnormalised 2-D DFT of each channel, optionally cut to its low frequencies.

    Parameters
    ----------
    images : array-like of shape (batch, height, width, channels)
        They must be square to be resized.
    resize : bool, default False
        Keep only the frequencies f with −m/2 ≤ f < m/2, in FFT order and without rescaling.
    new_size : (m, m), optional
        Needed with `resize`. Only its first entry is read.

    Returns
    -------
    complex64 ndarray of shape (batch, height, width, channels), or (batch, m, m, channels)
    """
    from scipy import fft  # slow to import

    maps = _maps(images, "images")
    if resize:
        _check_square(maps, "images")
        if new_size is None or np.ndim(new_size) != 1:
            raise TypeError(f"resize needs new_size as (height, width), not {new_size!r}")
    transformed = fft.fft2(maps.astype(np.complex64), axes=(1, 2), overwrite_x=True)
    spectrum = np.asarray(transformed, np.complex64)
    if not resize or new_size is None:
        return spectrum
    kept = _frequencies(maps.shape[1], new_size[0])
    return spectrum[:, kept[:, None], kept]


def fourier_ccas(
    conv_acts1: ArrayLike,
    conv_acts2: ArrayLike,
    return_coefs: bool = False,
    compute_dirns: bool = False,
    verbose: bool = False,
) -> "pd.DataFrame":
    """Run a complex CCA at each spatial frequency, with channels as neurons. It needs pandas.

    Parameters
    ----------
    conv_acts1, conv_acts2 : array-like of shape (batch, height, width, channels)
        Activations on the same images, which must outnumber the channels. If the maps differ in
        size they must be square, and the larger is cut to the frequencies of the smaller.
    return_coefs : bool, default False
        Add the columns ``neuron_coeffs1`` and ``neuron_coeffs2``: the canonical weights, of shape
        (channels, channels), one a row.
    compute_dirns : bool, default False
        Add the columns ``cca_dirns1`` and ``cca_dirns2``, of shape (channels, batch).
    verbose : bool, default False
        Print five lines of progress.

    Returns
    -------
    pandas.DataFrame
        One row for each frequency, in row-major FFT order. The columns are the keys of
        `svcca.cca_core.get_cca_similarity`, and ``location``, the frequency's (row, column).

    Warns
    -----
    RuntimeWarning
        If a side is constant at some frequencies. Their scores are zero.
    """
    pandas = require("pandas", extra="pandas", purpose="fourier_ccas")
    named = {"conv_acts1": conv_acts1, "conv_acts2": conv_acts2}
    layers = {name: _maps(data, name) for name, data in named.items()}
    _check_comparable(layers)
    height, width = np.min([maps.shape[1:3] for maps in layers.values()], axis=0).tolist()
    frequencies = list(
        itertools.product(
            _frequencies(height, height).tolist(), _frequencies(width, width).tolist()
        )
    )

    # A real map's spectrum at −f is the conjugate of that at f, and so is the CCA. The two are
    # told apart by their bins on both sides, since maps of two sizes alias differently.
    symmetric = not any(np.iscomplexobj(maps) for maps in layers.values())
    solved: dict[tuple[tuple[int, int], ...], int] = {}
    plan = []
    for i, j in frequencies:
        bins, mirror = (
            tuple((s * i % m.shape[1], s * j % m.shape[2]) for m in layers.values())
            for s in (1, -1)
        )
        if symmetric and mirror in solved:
            plan.append((solved[mirror], True))
        else:
            plan.append((solved.setdefault(bins, len(solved)), False))

    first, second = (
        _spectra(maps, name, [bins[side] for bins in solved])
        for side, (name, maps) in enumerate(layers.items())
    )
    found = _solve(list(zip(first, second, strict=True)), return_coefs, compute_dirns, verbose)
    rows = [
        (_conjugate(found[source]) if mirrored else found[source]) | {"location": location}
        for location, (source, mirrored) in zip(np.ndindex(height, width), plan, strict=True)
    ]
    if empty := sum("coef_x" not in row for row in rows):
        inputs.warn(f"a side is constant at {empty} of {len(rows)} frequencies; those score zero")

    columns = list(_COLUMNS)
    columns += ["cca_dirns1", "cca_dirns2"] if compute_dirns else []
    columns += ["neuron_coeffs1", "neuron_coeffs2"] if return_coefs else []
    frame: pd.DataFrame = pandas.DataFrame(
        {name: _cells([row.get(name) for row in rows]) for name in [*columns, "location"]}
    )
    return frame


def _maps(data: ArrayLike, name: str) -> NDArray[Any]:
    maps = inputs.to_numbers(data, name)
    if maps.ndim != 4:
        raise inputs.ArgumentError(
            f"{name} has shape {maps.shape}, but (batch, height, width, channels) is wanted"
        )
    return maps


def _check_square(maps: NDArray[Any], name: str) -> None:
    if maps.shape[1] != maps.shape[2]:
        raise inputs.ArgumentError(
            f"{name} has maps of {maps.shape[1]} × {maps.shape[2]}; only square ones can be resized"
        )


def _check_comparable(layers: dict[str, NDArray[Any]]) -> None:
    first, second = layers.values()
    if len(first) != len(second):
        raise inputs.ArgumentError(
            f"conv_acts1 has {len(first)} images but conv_acts2 has {len(second)}"
        )
    for name, maps in layers.items():
        if not maps.size or len(maps) <= maps.shape[3]:
            raise inputs.ArgumentError(
                f"{name} has shape {maps.shape}, but (batch, height, width, channels) is wanted, "
                "with no empty axis and more images than channels"
            )
        if first.shape[1:3] != second.shape[1:3]:
            _check_square(maps, name)
        inputs.check_finite(maps, name, _AXES)


def _frequencies(length: int, size: int) -> NDArray[np.int64]:
    """Return the signed frequencies of `length` points that `size` points hold, in FFT order."""
    signed = (np.arange(length, dtype=np.int64) + length // 2) % length - length // 2
    return signed[(-size <= 2 * signed) & (2 * signed < size)]


def _spectra(
    maps: NDArray[Any], name: str, bins: list[tuple[int, int]]
) -> list[inputs.Activations]:
    """Return the (channels, batch) spectrum at each bin, in double precision."""
    from scipy import fft

    rows, columns = np.transpose(bins)
    spectra = np.empty((len(bins), len(maps), maps.shape[3]), np.complex128)
    step = max(1, _CHUNK_ENTRIES // maps[0].size)
    for start in range(0, len(maps), step):
        chunk = maps[start : start + step].astype(np.result_type(maps, np.float64), copy=False)
        wanted = fft.fft2(chunk, axes=(1, 2))[:, rows, columns]
        spectra[:, start : start + step] = wanted.swapaxes(0, 1)
    return [inputs.Activations(name, each.T, inputs.rounding(maps)) for each in spectra]


def _solve(
    pairs: list[tuple[inputs.Activations, inputs.Activations]],
    with_weights: bool,
    with_directions: bool,
    verbose: bool,
) -> list[dict[str, Any]]:
    found = [
        create_zero_dict(with_directions, pair[0].datapoints)
        if solution.correlations is None
        else results.as_dict(pair, solution, _THRESHOLD)
        for pair, solution in zip(
            pairs, steps.solve(pairs, 0.0, vectors=True, verbose=verbose), strict=True
        )
    ]
    sound = [i for i, result in enumerate(found) if "coef_x" in result]
    if with_directions and sound:
        results.add_directions([pairs[i] for i in sound], [found[i] for i in sound])
    for i in sound if with_weights else []:
        found[i]["neuron_coeffs1"], found[i]["neuron_coeffs2"] = results.canonical_weights(found[i])
    return found


def _conjugate(result: dict[str, Any]) -> dict[str, Any]:
    """Return the result for conjugated input, in arrays of its own."""
    return {
        key: (value.conj() if np.iscomplexobj(value) else value.copy())
        if isinstance(value, np.ndarray)
        else value
        for key, value in result.items()
    }


def _cells(values: list[Any]) -> NDArray[np.object_]:
    """Return a column that pandas will not unpack, whatever the shapes of its entries."""
    return np.fromiter(values, dtype=object, count=len(values))
