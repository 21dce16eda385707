"""Format 2 of results, made from the sets x and y of results-1.pickle."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import oracle
import svcca
from definitions import cka, knn, unbiased_hsic

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def sets():
    first = pickle.loads((HERE / "results-1.pickle").read_bytes())
    return first["x"], first["y"]


def test_a_format_2_file_opens_whole(sets):
    u = svcca.load_result(HERE / "results-2.npz")
    assert (u.scores.labels, u.scores.measure_params) == (("x", ("y", 1)), {"k": 3})
    assert u.scores["x", ("y", 1)] == pytest.approx(knn(*sets, 3))
    assert_allclose(u.scores.chance, 3 / (len(sets[0]) - 1))
    gap = u.difference(("x", "x"), ("x", ("y", 1)))
    assert gap.standard_error == pytest.approx(u.standard_error[0, 1])
    assert gap.standard_error > 0


def test_format_2_streams_go_on_where_they_stopped(sets):
    x, y = sets
    estimator, minibatch = pickle.loads((HERE / "streams-2.pickle").read_bytes())
    expected = oracle.correlations(x / x.std(axis=0), y / y.std(axis=0), rank=2)
    assert_allclose(estimator.partial_fit(x, y).correlations_, expected)
    m = minibatch.update(sets).result()
    assert m.n_samples == 2 * len(x)
    assert m[0, 1] == pytest.approx(cka(x, y, unbiased_hsic))
