import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from compat_truth import assert_close, centred, correlations, covariance, mixing, related

from svcca import cca_core

similarity = functools.partial(cca_core.get_cca_similarity, verbose=False)
both_routes = pytest.mark.parametrize("coefs", [True, False])
both_fields = pytest.mark.parametrize("complex_", [False, True])


def assert_directions_are_canonical(x, y, tolerance=1e-9):
    result = similarity(x, y, compute_dirns=True)
    s = result["cca_coef1"]
    k = np.count_nonzero(s > 1e-6)
    a, b = (
        result[f"cca_dirns{i}"][:k] / acts.std(axis=1, ddof=1).max() for i, acts in ((1, x), (2, y))
    )
    assert_close(covariance(a, a), np.eye(k), tolerance)
    assert_close(covariance(b, b), np.eye(k), tolerance)
    assert_close(covariance(a, b), np.diag(s[:k]), tolerance)


@both_routes
@both_fields
@pytest.mark.parametrize(
    "shape", [(1, 1, 2), (1, 5, 9), (7, 3, 257), (9, 9, 10), (270, 40, 700), (20, 30, 9001)]
)
def test_correlations_are_cosines_of_principal_angles(shape, complex_, coefs):
    x, y = related(*shape, complex_=complex_)
    assert_close(similarity(x, y, compute_coefs=coefs)["cca_coef1"], correlations(x, y))


@both_fields
@pytest.mark.parametrize("shape", [(6, 4, 300), (20, 30, 9001)])
def test_directions_are_white_and_paired(shape, complex_):
    assert_directions_are_canonical(*related(*shape, complex_=complex_))


@pytest.mark.parametrize("workers", [1, 3, 7])
@pytest.mark.parametrize("shape", [(20, 30, 9001), (270, 40, 700)])
def test_answer_is_the_same_on_any_thread_count(shape, workers, monkeypatch):
    monkeypatch.setattr("svcca._compat.steps.worker_count", lambda: workers)
    x, y = related(*shape)
    for first in (x, np.vstack([x, x[0]])):
        assert_close(similarity(first, y)["cca_coef1"][: len(x)], correlations(x, y))


def test_a_real_set_pairs_with_a_complex_one():
    x, y = related(4, 5)[0].astype(np.float32), related(4, 5, complex_=True)[1].astype(np.complex64)
    result = similarity(x, y)
    assert_close(result["cca_coef1"], correlations(x.astype(float), y.astype(complex)))
    assert (result["neuron_means1"].dtype, result["neuron_means2"].dtype) == (x.dtype, y.dtype)


@both_routes
def test_correlations_near_zero_are_exact(coefs):
    basis = np.linalg.qr(centred(np.random.default_rng(0).normal(size=(8, 99))).T)[0].T
    s = np.array([[0.9], [1e-4], [1e-9], [0]])
    y = mixing(4, 3) @ (s * basis[:4] + np.sqrt(1 - s**2) * basis[4:])
    assert_close(similarity(basis[:4], y, compute_coefs=coefs)["cca_coef1"], s[:, 0], 1e-13)


@both_routes
@both_fields
@pytest.mark.parametrize("spare", ["dead", "duplicate", "sum", "dead and duplicate"])
def test_redundant_neurons_add_only_zero_correlations(spare, complex_, coefs):
    for seed in range(10):
        x, y = related(4, 8, seed=seed, complex_=complex_)
        dead = np.full_like(x[0], 0.1)
        rows = {"dead": [dead], "duplicate": [x[1]], "sum": [x[0] - 3 * x[2]]}.get(
            spare, [dead, x[1]]
        )
        padded = np.vstack([x[:2], *rows, x[2:]])
        expected = np.append(correlations(x, y), np.zeros(len(rows)))
        for pair in ((padded, y), (y, padded)):
            result = similarity(*pair, compute_coefs=coefs)
            assert_close(result["cca_coef1"], expected)
            assert result["x_idxs"].all()
    assert_directions_are_canonical(padded, y)


@both_fields
def test_root_of_a_singular_covariance_is_the_pseudo_inverse(complex_):
    x, y = related(4, 6, complex_=complex_)
    x = np.vstack([x, 5 * x[1], 0 * x[0]])
    a = covariance(x, x)
    root = similarity(x, y)["invsqrt_xx"]
    assert_close(root, root.conj().T)
    assert_close(root @ root, scipy.linalg.pinvh(a / a.real.max(), rtol=1e-10), 1e-9)


def test_rounding_of_float32_is_not_a_direction():
    x, y = related(12, 14)
    normalised = (x - x.mean(axis=0)) / x.std(axis=0)
    s = similarity(normalised.astype(np.float32), y)["cca_coef1"]
    assert_close(s, np.append(correlations(normalised[1:], y), 0), 1e-6)


@both_routes
@both_fields
@pytest.mark.parametrize(
    ("condition", "tolerance"), [(1e3, 1e-10), (5e3, 3e-9), (1e5, 1e-10), (1e9, 1e-7)]
)
def test_ill_conditioned_mixing_changes_no_correlation(condition, tolerance, complex_, coefs):
    x, y = related(8, 6, complex_=complex_)
    mixed = mixing(8, condition, complex_=complex_) @ x, mixing(6, condition) @ y
    result = similarity(*mixed, compute_coefs=coefs)
    assert_close(result["cca_coef1"], correlations(x, y), tolerance)


@pytest.mark.parametrize("shape", [(8, 6, 300), (20, 30, 9001)])
def test_scale_of_one_neuron_changes_nothing_at_epsilon_zero(shape):
    x, y = related(*shape)
    graded = x * np.random.default_rng(0).permutation(np.geomspace(1e-12, 1e12, len(x)))[:, None]
    assert_close(similarity(graded, y)["cca_coef1"], correlations(x, y))
    assert_directions_are_canonical(graded, y)


@both_routes
@pytest.mark.parametrize("epsilon", [1e-2, 1e-7, 1e-14])
def test_ridge_shrinks_each_direction_by_its_variance(epsilon, coefs):
    basis = np.linalg.qr(centred(np.random.default_rng(0).normal(size=(4, 99))).T)[0].T
    variances = np.array([1, 0.1, 1e-6, 1e-14])
    x = scipy.linalg.hadamard(4) / 2 * np.sqrt(variances) @ basis
    relative = variances / variances.mean()
    s = similarity(x, x, epsilon, compute_coefs=coefs)["cca_coef1"]
    assert_close(s, relative / (relative + epsilon), 1e-8)


@pytest.mark.parametrize("scales", [(1e80, 1e80), (1e-82, 1e-82), (1e300, 1e-300)])
def test_extreme_scales_change_nothing(scales):
    x, y = related(5, 4)
    plain = similarity(x, y, 1e-10, compute_dirns=True)
    scaled = similarity(x * scales[0], y * scales[1], 1e-10, compute_dirns=True)
    assert_close(scaled["cca_coef1"], plain["cca_coef1"])
    assert_close(scaled["invsqrt_xx"], plain["invsqrt_xx"])
    assert_close(scaled["cca_dirns2"] / scales[1], plain["cca_dirns2"])


def test_epsilon_of_one_keeps_only_the_largest_neuron():
    x, y = related(5, 4)
    result = similarity(x, y, 1)
    i, j = x.var(axis=1).argmax(), y.var(axis=1).argmax()
    assert np.flatnonzero(result["x_idxs"]).tolist() == [i]
    assert_close(result["cca_coef1"], [abs(np.corrcoef(x[i], y[j])[0, 1]) / 2])


def test_negative_epsilon_works_until_it_breaks_the_covariance():
    x, _ = related(1, 1)
    assert_close(similarity(x, x, -1e-3)["cca_coef1"], [1 / 0.999])
    with pytest.raises(np.linalg.LinAlgError, match="negative epsilon"):
        similarity(x, x, -2)


def test_mean_covers_only_the_leading_correlations():
    x, y = related(8, 8)
    s = correlations(x, y)
    count = np.searchsorted(np.cumsum(s), 0.5 * s.sum()) + 1
    assert_close(similarity(x, y, threshold=0.5)["mean"], [s[:count].mean()] * 2)
    assert_close(similarity(x, y, threshold=1)["mean"], [s.mean()] * 2)


def test_directions_do_not_need_coefficients():
    x, y = related(3, 4)
    result = similarity(x, y, compute_coefs=False, compute_dirns=True)
    assert list(result) == [*similarity(x, y, compute_coefs=False), "cca_dirns1", "cca_dirns2"]
    assert_close(result["cca_dirns2"], similarity(x, y, compute_dirns=True)["cca_dirns2"])


def test_progress_is_five_lines_and_on_by_default(capsys):
    x, y = related(3, 4)
    similarity(x, y)
    assert capsys.readouterr().out == ""
    cca_core.get_cca_similarity(x, y)
    assert len(capsys.readouterr().out.splitlines()) == 5


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        pd.DataFrame,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        *(
            functools.partial(np.asarray, dtype=dtype)
            for dtype in (">f8", "f2", "f4", "i2", "c8", ">c16", np.longdouble, object)
        ),
    ],
)
def test_any_form_of_array_gives_the_same_answer(form):
    x, y = np.round(10 * np.array(related(4, 4)))
    for pair in ((form(x), form(y)), (form(x), y), (np.asfortranarray(x), form(y))):
        assert_close(similarity(*pair)["cca_coef1"], correlations(x, y))


def test_inputs_are_untouched_and_results_are_the_callers_own():
    x, y = related(3, 4)
    x.flags.writeable = y.flags.writeable = False
    result = similarity(x, y, compute_dirns=True)
    saved = pickle.loads(pickle.dumps(result))
    result["coef_x"][:] = 0
    assert_close(result["full_coef_x"], saved["coef_x"], 0)


@pytest.mark.parametrize(
    ("fill", "epsilon", "cause"),
    [(0, 0, "acts2 is constant"), (0.1, 1e-10, "acts2 is constant"), (None, 2, "prunes every")],
)
def test_nothing_to_compare_scores_zero_with_a_warning(fill, epsilon, cause, capsys):
    x, y = related(3, 4)
    y = y if fill is None else np.full_like(y, fill)
    with pytest.warns(RuntimeWarning, match=cause) as caught:
        result = cca_core.get_cca_similarity(x, y, epsilon, compute_dirns=True)
    assert caught[0].filename == __file__
    assert capsys.readouterr().out == ""
    assert result["mean"] == (0, 0)
    assert result["cca_coef1"] == 0
    assert_close(result["cca_dirns1"], np.zeros((1, 300)), 0)


@both_fields
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "-inf")])
def test_a_value_that_is_not_finite_is_located(value, word, complex_):
    x, y = related(3, 4, complex_=complex_)
    y[2, 17] = value
    with pytest.raises(ValueError, match=f"acts2 has .?{word}.* at neuron 2, datapoint 17"):
        similarity(x, y)


@pytest.mark.parametrize("kind", [AssertionError, ValueError])
@pytest.mark.parametrize(
    ("first", "second", "options", "message"),
    [
        ((3, 20), (3, 21), {}, "20 datapoints but acts2 has 21"),
        ((20, 20), (3, 20), {}, "acts1 has 20 neurons.*transpose"),
        ((3, 20), (30, 20), {}, "acts2 has 30 neurons"),
        ((20,), (3, 20), {}, "acts1 has shape"),
        ((3, 20), (0, 20), {}, "acts2 has shape"),
        ((3, 20), (3, 20), {"threshold": 98}, "threshold"),
        ((3, 20), (3, 20), {"threshold": np.nan}, "threshold"),
    ],
)
def test_a_wrong_shape_is_caught_as_either_error(first, second, options, message, kind):
    with pytest.raises(kind, match=message):
        similarity(np.ones(first), np.ones(second), **options)


@pytest.mark.parametrize(("epsilon", "kind"), [(None, TypeError), (np.nan, ValueError)])
def test_epsilon_must_be_a_finite_number(epsilon, kind):
    with pytest.raises(kind, match="epsilon must be"):
        similarity(*related(2, 2), epsilon)
