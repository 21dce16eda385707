import sys

import numpy as np
import pytest
from compat_truth import assert_close, centred, correlations, covariance

from svcca import cca_core
from svcca.dft_ccas import fft_resize, fourier_ccas


def maps(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def signed(size):
    return [*range((size + 1) // 2), *range(-(size // 2), 0)]


def spectrum(images, i, j):
    """One frequency of the DFT by its definition, as (channels, batch)."""
    rows, columns = (
        np.exp(-2j * np.pi * f * np.arange(n) / n)
        for f, n in zip((i, j), images.shape[1:3], strict=True)
    )
    return np.einsum("bhwc,h,w->cb", images, rows, columns)


@pytest.mark.parametrize(("width", "size"), [(8, 4), (8, 3), (7, 4), (49, 4), (5, 9), (6, 6)])
def test_resize_keeps_the_lowest_whole_frequencies(width, size):
    images = maps(2, width, width, 3)
    kept = signed(min(width, size))
    expected = np.array([[spectrum(images, i, j) for j in kept] for i in kept])
    result = fft_resize(images, True, (size, size))
    assert result.dtype == np.complex64
    assert_close(result, expected.transpose(3, 0, 1, 2), 1e-5 * width)


def test_new_size_is_ignored_without_resize_and_input_is_untouched():
    images = maps(2, 3, 5, 1).astype(np.complex64)
    assert_close(
        fft_resize(images, new_size=(2, 2)), np.fft.fft2(maps(2, 3, 5, 1), axes=(1, 2)), 1e-5
    )
    assert_close(images, maps(2, 3, 5, 1), 1e-6)


@pytest.mark.parametrize("imaginary", [0, 1j])
@pytest.mark.parametrize(
    ("first", "second"),
    [((4, 4), (4, 4)), ((3, 6), (3, 6)), ((8, 8), (4, 4)), ((3, 3), (6, 6)), ((1, 1), (1, 1))],
)
def test_each_row_is_the_cca_of_its_frequency(first, second, imaginary):
    a = maps(30, *first, 3) + imaginary * maps(30, *first, 3, seed=2)
    b = maps(30, *second, 2, seed=1)
    frame = fourier_ccas(a, b, return_coefs=True, compute_dirns=True)
    height, width = min(first, second)
    assert list(frame["location"]) == list(np.ndindex(height, width))
    for _, row in frame.iterrows():
        i, j = row["location"]
        x, y = (spectrum(images, signed(height)[i], signed(width)[j]) for images in (a, b))
        s = correlations(x, y)
        assert_close(row["cca_coef1"], s)
        assert_close(row["cca_dirns1"], row["neuron_coeffs1"] @ centred(x) + x.mean(1)[:, None])
        spread = x.std(axis=1, ddof=1).max() * y.std(axis=1, ddof=1).max()
        assert_close(covariance(row["cca_dirns1"][:2], row["cca_dirns2"]) / spread, np.diag(s))


def test_a_batch_large_enough_for_threads_gives_the_same_answer():
    a, b = maps(300, 6, 6, 24), maps(300, 6, 6, 20, seed=1)
    frame = fourier_ccas(a, b)
    for row, (i, j) in [(0, (0, 0)), (8, (1, 2)), (35, (-1, -1))]:
        assert_close(frame["cca_coef1"][row], correlations(spectrum(a, i, j), spectrum(b, i, j)))


def test_columns_are_the_cca_keys_and_the_location(capsys):
    a = maps(9, 2, 2, 1)
    keys = cca_core.get_cca_similarity(a[:, 0, 0].T, a[:, 0, 1].T, verbose=False)
    assert list(fourier_ccas(a, a).columns) == [*keys, "location"]
    assert capsys.readouterr().out == ""


def test_constant_frequencies_score_zero_with_one_warning():
    flat = np.broadcast_to(maps(20, 1, 1, 2), (20, 2, 2, 2))
    with pytest.warns(RuntimeWarning, match="3 of 4 frequencies") as caught:
        frame = fourier_ccas(flat, flat, True, True)
    assert len(caught) == 1
    assert_close([mean for mean, _ in frame["mean"]], [1, 0, 0, 0])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ((9, 4, 4), (9, 4, 4, 2), "conv_acts1 has shape"),
        ((9, 4, 4, 2), (8, 4, 4, 2), "9 images but"),
        ((9, 4, 4, 2), (9, 4, 4, 9), "conv_acts2 .* more images than channels"),
        ((9, 4, 4, 2), (9, 4, 3, 2), "only square"),
    ],
)
def test_wrong_shapes_are_named(first, second, message):
    with pytest.raises(AssertionError, match=message):
        fourier_ccas(maps(*first), maps(*second))


def test_other_mistakes_are_named(monkeypatch):
    a = maps(9, 2, 2, 2)
    with pytest.raises(TypeError, match="new_size"):
        fft_resize(a, True, 2)
    a[4, 1, 0, 1] = np.nan
    with pytest.raises(ValueError, match="NaN at image 4, row 1, column 0, channel 1"):
        fourier_ccas(a, a)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match=r"svcca\[pandas\]"):
        fourier_ccas(a, a)
