import numpy as np
import pytest
from compat_truth import assert_close, centred, correlations, covariance, related

from svcca import cca_core
from svcca.numpy_pca import get_pca
from svcca.numpy_pls import get_pls_similarity
from svcca.pwcca import compute_pwcca

both_fields = pytest.mark.parametrize("complex_", [False, True])
sizes = pytest.mark.parametrize("shape", [(5, 3, 300), (3, 5, 300), (1, 4, 50), (30, 20, 12_001)])


def weights_over_all_datapoints(acts, rotation):
    rows = rotation @ centred(acts) + acts.mean(axis=1, keepdims=True)
    weights = np.abs(np.linalg.qr(rows.T)[0].conj().T @ acts.T).sum(axis=1)
    return weights / weights.sum()


@both_fields
@sizes
def test_pwcca_is_weighted_by_the_narrower_side(shape, complex_):
    x, y = related(*shape, complex_=complex_)
    cca = cca_core.get_cca_similarity(x, y, verbose=False)
    acts, rotation = (x, cca["coef_x"]) if len(x) < len(y) else (y, cca["coef_y"])
    expected = weights_over_all_datapoints(acts, rotation)
    value, weights, s = compute_pwcca(x, y)
    assert_close(weights, expected)
    assert_close(s, correlations(x, y))
    assert_close(value, expected @ s)


def test_pwcca_of_centred_sets_ignores_argument_order_after_pruning():
    x, y = map(centred, related(5, 5))
    y[2] = 0
    assert_close(compute_pwcca(x, y, 1e-10)[0], compute_pwcca(np.delete(y, 2, 0), x, 1e-10)[0])


def test_pwcca_gives_a_dead_neuron_no_weight():
    x, y = map(centred, related(3, 5))
    value, weights, _ = compute_pwcca(np.vstack([0 * x[0], x]), y)
    assert_close(value, compute_pwcca(x, y)[0])
    assert_close(weights[-1], 0)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_change_only_the_scale(scale):
    x, y = related(4, 5)
    assert_close(compute_pwcca(scale * x, scale * y)[1], compute_pwcca(x, y)[1])
    assert_close(get_pca(scale * x)["eigenvals"] / scale, get_pca(x)["eigenvals"])
    scaled, plain = get_pls_similarity(scale * x, y / scale), get_pls_similarity(x, y)
    assert_close(scaled["eigenvals"], plain["eigenvals"])


@both_fields
@sizes
def test_pca_scores_are_uncorrelated_and_eigenvals_are_singular_values(shape, complex_):
    x, _ = related(*shape, complex_=complex_)
    result = get_pca(x, compute_dirns=True)
    s = np.linalg.svd(centred(x), compute_uv=False)
    scores = result["pca_dirns"]
    assert_close(result["eigenvals"], s)
    assert_close(covariance(scores, scores), np.diag(s**2 / (x.shape[1] - 1)))
    assert_close(scores, result["neuron_coefs"] @ centred(x) + x.mean(axis=1, keepdims=True))
    assert list(get_pca(x)) == ["eigenvals", "neuron_coefs"]


@both_fields
@sizes
def test_pls_scores_covary_in_pairs_at_any_widths(shape, complex_):
    x, y = related(*shape, complex_=complex_)
    result = get_pls_similarity(x, y)
    s = np.linalg.svd(covariance(x, y), compute_uv=False)
    assert_close(result["eigenvals"], s)
    assert_close(covariance(result["pls_dirns1"], result["pls_dirns2"]), np.diag(s))
    for i, acts in ((1, x), (2, y)):
        means = acts[: len(s)].mean(axis=1, keepdims=True)
        assert_close(result[f"pls_dirns{i}"], result[f"neuron_coeffs{i}"] @ centred(acts) + means)


def test_constant_input_gives_zeros():
    x, y = np.full((3, 300), 0.1), related(3, 3)[1]
    assert not get_pca(x)["eigenvals"].any()
    assert not get_pls_similarity(x, y)["eigenvals"].any()
    assert_close(get_pca(x, True)["pca_dirns"], x, 0)
    with pytest.warns(RuntimeWarning, match="acts1 is constant"):
        assert compute_pwcca(x, y)[0] == 0


@pytest.mark.parametrize("function", [compute_pwcca, get_pls_similarity, lambda x, _: get_pca(x)])
def test_bad_input_is_named(function):
    x, y = related(3, 3)
    with pytest.raises(AssertionError, match="transpose"):
        function(x.T, y.T)
    x[1, 5] = np.nan
    with pytest.raises(ValueError, match="has NaN at neuron 1, datapoint 5"):
        function(x, y)
