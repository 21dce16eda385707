import importlib
import inspect

import numpy as np
import pytest
import scipy.linalg
from compat_truth import assert_close, correlations, covariance, related

import svcca
from svcca import cca_core

SIGNATURES = {
    "cca_core": {
        "get_cca_similarity": "acts1 acts2 epsilon=0.0 threshold=0.98 compute_coefs=True "
        "compute_dirns=False verbose=True",
        "robust_cca_similarity": "acts1 acts2 threshold=0.98 epsilon=1e-06 compute_dirns=True "
        "verbose=True",
        "compute_ccas": "sigma_xx sigma_xy sigma_yx sigma_yy epsilon verbose=True",
        "remove_small": "sigma_xx sigma_xy sigma_yx sigma_yy epsilon",
        "sum_threshold": "array threshold",
        "positivedef_matrix_sqrt": "array",
        "create_zero_dict": "compute_dirns dimension",
    },
    "pwcca": {"compute_pwcca": "acts1 acts2 epsilon=0.0"},
    "numpy_pca": {"get_pca": "acts compute_dirns=False"},
    "numpy_pls": {"get_pls_similarity": "acts1 acts2"},
    "dft_ccas": {
        "fft_resize": "images resize=False new_size=None",
        "fourier_ccas": "conv_acts1 conv_acts2 return_coefs=False compute_dirns=False "
        "verbose=False",
    },
}


def blocks(x, y):
    return covariance(x, x), covariance(x, y), covariance(y, x), covariance(y, y)


@pytest.mark.parametrize("name", SIGNATURES)
def test_flat_import_is_the_same_module_with_the_original_signatures(name):
    module = importlib.import_module(name)
    assert module is getattr(svcca, name)
    for function, expected in SIGNATURES[name].items():
        parameters = inspect.signature(getattr(module, function)).parameters.values()
        assert " ".join(str(p.replace(annotation=p.empty)) for p in parameters) == expected
        assert all(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)


def test_robust_honours_its_arguments_and_runs_once(capsys):
    x, y = related(5, 3)
    result = cca_core.robust_cca_similarity(x, x)
    assert len(capsys.readouterr().out.splitlines()) == 5
    assert_close(result["cca_coef1"], np.ones(5), 1e-4)
    assert result["cca_dirns1"].shape == x.shape

    result = cca_core.robust_cca_similarity(x, y, 0.01, 0, False, verbose=False)
    assert capsys.readouterr().out == ""
    assert_close(result["cca_coef1"], correlations(x, y))
    assert result["mean"][0] == result["cca_coef1"][0]
    assert "cca_dirns1" not in result


def test_robust_retries_on_shrunken_input_as_often_as_the_flat_module_says(monkeypatch):
    x, y = related(5, 3)
    real, seen = cca_core.get_cca_similarity, []

    def fail_twice(*args):
        seen.append(args[1])
        if len(seen) <= 2:
            raise np.linalg.LinAlgError("no convergence")
        return real(*args)

    monkeypatch.setattr(cca_core, "get_cca_similarity", fail_twice)
    result = cca_core.robust_cca_similarity(x, y, verbose=False)
    assert_close(result["cca_coef1"], correlations(x, y), 1e-4)
    assert len(seen) == 3
    assert np.std(seen[1] - 0.1 * y) == pytest.approx(1e-6, rel=0.1)

    seen.clear()
    monkeypatch.setattr(importlib.import_module("cca_core"), "num_cca_trials", 2)
    with pytest.raises(np.linalg.LinAlgError):
        cca_core.robust_cca_similarity(x, y)
    assert len(seen) == 2


@pytest.mark.parametrize("complex_", [False, True])
@pytest.mark.parametrize("scale", [1, 1e-140, 1e140])
def test_compute_ccas_takes_epsilon_as_absolute(scale, complex_):
    x, y = related(5, 3, complex_=complex_)
    x[1] *= 1e-3
    given = [scale * block for block in blocks(x, y)]
    [u, s, vh], wx, wy, x_idxs, y_idxs = cca_core.compute_ccas(*given, 0.01 * scale, False)
    assert (x_idxs.tolist(), y_idxs.all()) == ([True, False, True, True, True], True)
    xx, xy, _, yy = blocks(x[x_idxs], y)
    a, b = (scipy.linalg.inv(scipy.linalg.sqrtm(m + 0.01 * np.eye(len(m)))) for m in (xx, yy))
    assert_close(wx * np.sqrt(scale), a)
    assert_close(wy * np.sqrt(scale), b)
    assert_close(u[:, :3] * s @ vh, a @ xy @ b)
    assert_close(u.conj().T @ u, np.eye(4))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-5)])
def test_compute_ccas_survives_a_singular_covariance_in_its_own_type(dtype, tolerance):
    for seed in range(20):
        x, y = related(4, 6, seed=seed)
        given = [block.astype(dtype) for block in blocks(np.vstack([x, x[0] - x[1]]), y)]
        [u, s, _], wx, *_ = cca_core.compute_ccas(*given, 0, verbose=False)
        assert u.dtype == s.dtype == wx.dtype == dtype
        assert_close(s, np.append(correlations(x, y), 0), tolerance)


def test_compute_ccas_returns_five_items_when_a_side_is_pruned(capsys):
    result = cca_core.compute_ccas([[1]], [[0, 0]], [[0], [0]], 5 * np.eye(2), 2)
    svd, wx, wy, x_idxs, y_idxs = result
    assert (svd, wx.shape, wy.shape) == ([0, 0, 0], (0, 0), (2, 2))
    assert (x_idxs.tolist(), y_idxs.tolist()) == ([False], [True, True])
    assert capsys.readouterr().out == ""


def test_bad_covariances_are_named():
    xx, xy, yx, yy = blocks(*related(2, 3))
    with pytest.raises(ValueError, match=r"not \(2, 2\), \(3, 2\)"):
        cca_core.compute_ccas(xx, yx, xy, yy, 0)
    xx[1, 1] = np.nan
    with pytest.raises(ValueError, match="sigma_xx has NaN at row 1, column 1"):
        cca_core.compute_ccas(xx, xy, yx, yy, 0)


def test_remove_small_keeps_equality_and_drops_nan():
    xy = np.arange(8).reshape(4, 2)
    *cut, x, y = cca_core.remove_small(np.diag([1, -2, 0.5, np.nan]), xy, xy.T, np.diag([0, 3]), 1)
    assert (x.tolist(), y.tolist()) == ([True, True, False, False], [False, True])
    assert [m.tolist() for m in cut] == [[[1, 0], [0, -2]], [[1], [3]], [[1, 3]], [[3]]]


@pytest.mark.parametrize("complex_", [False, True])
def test_matrix_root_reads_the_lower_triangle_of_a_singular_matrix(complex_):
    for seed in range(20):
        x, _ = related(10, 1, 6, seed=seed, complex_=complex_)
        a = covariance(x, x)
        root = cca_core.positivedef_matrix_sqrt(np.tril(a) + np.triu(np.full((10, 10), np.nan), 1))
        assert_close(root, root.conj().T)
        assert_close(root @ root, a)
        assert np.linalg.eigvalsh(root).min() > -1e-12


def test_matrix_root_keeps_float32_and_refuses_what_has_none():
    assert_close(cca_core.positivedef_matrix_sqrt([[4, 0], [0, 9]]), np.diag([2, 3]))
    assert cca_core.positivedef_matrix_sqrt(np.eye(2, dtype=np.float32)).dtype == np.float32
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        cca_core.positivedef_matrix_sqrt(np.ones((2, 3)))
    with pytest.raises(np.linalg.LinAlgError, match="negative eigenvalue"):
        cca_core.positivedef_matrix_sqrt(np.diag([1, -0.1]))


@pytest.mark.parametrize(
    ("values", "threshold", "expected"),
    [
        ([3, 2, 1], 0, 0),
        ([3, 2, 1], 0.5, 1),
        ([3, 2, 1], 0.51, 2),
        ([3, 2, 1], 0.98, None),
        ([3, 2, 0], 1, 2),
        ([1] * 49, 0.98, None),
        ([1] * 50, 0.98, 49),
        ([], 0.5, None),
        ([0, 0], 0.5, None),
        ([1, np.nan], 0.5, None),
    ],
)
def test_sum_threshold_is_none_when_the_last_entry_is_needed(values, threshold, expected):
    count = cca_core.sum_threshold(values, threshold)
    assert (count, type(count)) == (expected, type(expected))


def test_zero_result_has_the_original_keys():
    keys = ["mean", "sum", "cca_coef1", "cca_coef2", "idx1", "idx2"]
    assert list(cca_core.create_zero_dict(False, 7)) == keys
    result = cca_core.create_zero_dict(True, 7)
    assert list(result) == [*keys, "cca_dirns1", "cca_dirns2"]
    assert not any(np.any(value) for value in result.values())
