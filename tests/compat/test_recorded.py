"""Against what google/svcca (commit 1f3fbf1, NumPy 2.4) returned for nine seeded inputs."""

from pathlib import Path

import numpy as np
import pytest
from compat_truth import assert_close

from svcca import cca_core, numpy_pca, numpy_pls, pwcca

with np.load(Path(__file__).with_name("google-svcca-outputs.npz")) as archive:
    RECORDED = dict(archive)


def cases(function):
    return list(dict.fromkeys(key.split("/")[0] for key in RECORDED if f"/{function}/" in key))


def given(case):
    return [RECORDED[f"{case}/{key}"][()] for key in ("acts1", "acts2", "epsilon", "threshold")]


def outputs(case, function):
    prefix = f"{case}/{function}/"
    return {key.removeprefix(prefix): v for key, v in RECORDED.items() if key.startswith(prefix)}


def assert_matches(result, expected, single=()):
    """The original computes the keys in `single` in the input's own precision."""
    assert list(result) == list(expected)
    for key, value in expected.items():
        assert np.asarray(result[key]).dtype == value.dtype, key
        assert_close(np.asarray(result[key], float), value, 1e-5 if key in single else 1e-9)


def signs(ours, theirs):
    return np.sign(np.sum(ours * theirs, axis=1, keepdims=True))


def turned(rotation, directions, acts):
    means = acts.mean(axis=1, keepdims=True, dtype=float)
    return (rotation @ (directions - means) + means).astype(directions.dtype)


def test_every_recorded_case_is_covered():
    assert [len(cases(f)) for f in ("cca", "pwcca", "pca", "pls")] == [9, 8, 9, 3]


@pytest.mark.parametrize("case", cases("cca"))
def test_cca_matches_up_to_signs_and_the_unpaired_rows(case):
    x, y, epsilon, threshold = given(case)
    expected = outputs(case, "cca")
    result = cca_core.get_cca_similarity(x, y, epsilon, threshold, True, True, False)
    assert type(result) is dict
    assert result["cca_coef1"] is result["cca_coef2"]

    k = len(expected["cca_coef1"])
    flips = np.diagflat(signs(result["coef_x"][:k], expected["coef_x"][:k]))
    for side, number, acts in (("x", 1, x), ("y", 2, y)):
        ours, theirs = result[f"coef_{side}"], expected[f"coef_{side}"]
        freedom = np.zeros_like(ours)
        freedom[:k, :k], freedom[k:, k:] = flips, theirs[k:] @ ours[k:].T
        assert_close(freedom @ freedom.T, np.eye(len(ours)))
        full = np.eye(len(acts))
        full[np.ix_(*[expected[f"{side}_idxs"]] * 2)] = freedom
        result[f"coef_{side}"] = freedom @ ours
        result[f"full_coef_{side}"] = full @ result[f"full_coef_{side}"]
        result[f"cca_dirns{number}"] = turned(full, result[f"cca_dirns{number}"], acts)
    single = ("neuron_means1", "neuron_means2", "cca_dirns1", "cca_dirns2")
    assert_matches(result, expected, single if x.dtype == np.float32 else ())


@pytest.mark.parametrize("case", cases("cca"))
def test_cca_matches_without_coefficients(case):
    result = cca_core.get_cca_similarity(*given(case), compute_coefs=False, verbose=False)
    keys = ("cca_coef1", "cca_coef2", "x_idxs", "y_idxs", "mean", "sum")
    assert_matches(result, {key: outputs(case, "cca")[key] for key in keys})


@pytest.mark.parametrize("case", cases("pwcca"))
def test_pwcca_matches_even_uncentred(case):
    x, y, epsilon, _ = given(case)
    result = dict(
        zip(("value", "weights", "coefs"), pwcca.compute_pwcca(x, y, epsilon), strict=True)
    )
    single = ("value", "weights") if x.dtype == np.float32 else ()
    assert_matches(result, outputs(case, "pwcca"), single)


@pytest.mark.parametrize("case", cases("pca"))
def test_pca_matches_up_to_signs(case):
    x, expected = given(case)[0], outputs(case, "pca")
    result = numpy_pca.get_pca(x, True)
    flips = signs(result["neuron_coefs"], expected["neuron_coefs"])
    result["neuron_coefs"] *= flips
    result["pca_dirns"] = turned(np.diagflat(flips), result["pca_dirns"], x)
    assert_matches(result, expected, expected if x.dtype == np.float32 else ())


@pytest.mark.parametrize("case", cases("pls"))
def test_pls_matches_up_to_shared_signs(case):
    pair, expected = given(case)[:2], outputs(case, "pls")
    result = numpy_pls.get_pls_similarity(*pair)
    flips = signs(result["neuron_coeffs1"], expected["neuron_coeffs1"])
    for number, acts in enumerate(pair, 1):
        result[f"neuron_coeffs{number}"] *= flips
        result[f"pls_dirns{number}"] = turned(
            np.diagflat(flips), result[f"pls_dirns{number}"], acts
        )
    single = ("pls_dirns1", "pls_dirns2") if pair[0].dtype == np.float32 else ()
    assert_matches(result, expected, single)
