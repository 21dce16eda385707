import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import oracle
import svcca
from svcca import SVCCA

# The array API check runs only in a process started with SCIPY_ARRAY_API set.
CHECKS = [
    check
    for _, check in estimator_checks.estimator_checks_generator(SVCCA())
    if "array_api" not in repr(check)
]


@pytest.mark.filterwarnings("ignore::svcca.SaturationWarning")
@pytest.mark.parametrize("check", CHECKS, ids=lambda check: getattr(check, "func", check).__name__)
def test_scikit_learn_check(check):
    check(SVCCA())


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
    ],
)
def test_scikit_learn_check_of_feature_names(check):
    check("SVCCA", SVCCA())


def test_scikit_learn_is_loaded_only_with_the_estimator():
    code = (
        "import sys, svcca; assert 'SVCCA' in dir(svcca); assert 'sklearn' not in sys.modules;"
        "svcca.SVCCA; assert 'sklearn' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("cut", [{}, {"variance": 0.8}, {"variance": 1}, {"rank": 3}])
@pytest.mark.parametrize("samples", [200, 3000])
def test_fit_gives_the_definition_and_directions_that_have_it(samples, cut):
    x, y = oracle.related_sets(0, samples, [20, 13])
    model = SVCCA(**cut).fit(x, y)
    rho = oracle.correlations(x, y, **cut)
    np.testing.assert_allclose(model.correlations_, rho, atol=1e-10, rtol=0)
    assert model.ranks_ == tuple(oracle.basis(z, **cut).shape[1] for z in (x, y))
    assert model.score(x, y) == pytest.approx(rho.mean(), abs=1e-10)

    u, v = model.transform(x, y)
    expected = np.block([[np.eye(len(rho)), np.diag(rho)], [np.diag(rho), np.eye(len(rho))]])
    np.testing.assert_allclose(np.cov(u, v, rowvar=False), expected, atol=1e-10)
    np.testing.assert_allclose(u, oracle.centred(x) @ model.x_weights_, atol=1e-10)
    np.testing.assert_allclose(v, oracle.centred(y) @ model.y_weights_, atol=1e-10)
    np.testing.assert_allclose(model.x_weights_, svcca.svcca(x, y, **cut).x_weights, atol=1e-7)
    assert np.array_equal(model.transform(x), u)


def test_fit_is_exact_where_co_moments_are_not():
    rho = [0.9, 0.6, 0.3]
    x, y = oracle.pair_with_correlations(1, 2000, rho)
    x = x * [1, 1e-2, 1e-5] @ oracle.rotation(np.random.default_rng(1), 3)
    model = SVCCA(variance=1).fit(x, y)
    np.testing.assert_allclose(model.correlations_, rho, atol=1e-10, rtol=0)


def test_fit_takes_far_more_features_than_samples():
    x, y = np.random.default_rng(2).normal(size=(2, 10, 60_000))
    expected = oracle.correlations(x, y, rank=4)
    np.testing.assert_allclose(SVCCA(rank=4).fit(x, y).correlations_, expected, atol=1e-10, rtol=0)


def test_held_out_score_is_the_mean_correlation_of_the_projections():
    x, y = oracle.related_sets(3, 400, [6, 5])
    model = SVCCA().fit(x[:300], y[:300])
    u, v = model.transform(x[300:], y[300:])
    expected = np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(u.T, v.T, strict=True)])
    assert model.score(x[300:], y[300:]) == pytest.approx(expected, abs=1e-12)
    assert model.score(x[300:] * 1e200, -y[300:]) == pytest.approx(-expected, abs=1e-12)
    assert model.score(np.full((2, 6), 0.1), y[:2]) == 0
    with pytest.raises(ValueError, match="1 sample"):
        model.score(x[:1], y[:1])


def test_held_out_score_of_unrelated_sets_is_near_zero():
    x, y = np.random.default_rng(4).normal(size=(2, 600, 60))
    assert SVCCA().fit(x, y).alignment_.score > 0.25
    assert abs(cross_val_score(SVCCA(), x, y).mean()) < 0.02


def test_grid_search_finds_the_rank_that_is_shared():
    rng = np.random.default_rng(5)
    x, y = rng.normal(size=(2, 500, 8)) * [8, 7, 6, 1, 1, 1, 1, 1]
    y[:, :3] = x[:, [2, 0, 1]] * [8 / 6, 7 / 8, 6 / 7] + rng.normal(size=(500, 3))
    assert GridSearchCV(SVCCA(), {"rank": [1, 3, 8]}).fit(x, y).best_params_ == {"rank": 3}


def test_it_is_a_step_of_a_pipeline_with_named_output():
    x, y = map(pd.DataFrame, oracle.related_sets(6, 100, [5, 4]))
    pipeline = make_pipeline(StandardScaler(), SVCCA(rank=2)).set_output(transform="pandas")
    out = pipeline.fit_transform(x.add_prefix("unit"), y)
    assert list(out.columns) == ["svcca0", "svcca1"]


def test_a_refused_fit_keeps_the_earlier_one():
    x, y = oracle.related_sets(7, 2000, [5, 4])
    model = SVCCA().fit(x, y)
    before = model.score(x, y)
    with pytest.raises(ValueError, match="y is constant"):
        model.fit(x[:, :2], np.ones(2000))
    assert model.score(x, y) == before


def test_results_of_no_fit_say_so():
    assert not hasattr(SVCCA(), "correlations_")
    with pytest.raises(NotFittedError):
        SVCCA().score([[1], [2]], [1, 2])
