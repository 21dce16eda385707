"""What a release stored must open in every later one. Never write these files again: add more."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import oracle
import svcca

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def first():
    return pickle.loads((HERE / "results-1.pickle").read_bytes())


def test_format_1_results_open_whole(first):
    x, y = first["x"], first["y"]
    rho = oracle.correlations(x, y)
    assert_allclose(svcca.svcca(first["subspace"], y).correlations, rho)
    u, v = first["alignment"].transform(x, y)
    assert_allclose((u * v).sum(axis=0) / (len(x) - 1), rho)
    assert first["matrix"]["x", "y"] == pytest.approx(rho.mean())
    assert first["paired"]["x"] == pytest.approx(rho.mean())
    assert_allclose(first["cka"].adjusted, svcca.similarity_matrix([x, y], measure="cka").adjusted)
    assert first["permutation"].score == pytest.approx(rho.mean())
    assert len(first["permutation"].null_scores) == 9


def test_a_format_1_streamed_fit_goes_on_where_it_stopped(first):
    # It had seen 30 copies of the samples as co-moments, and one more that was waiting.
    x, y = first["x"], first["y"]
    model = first["estimator"].partial_fit(x, y)
    assert model.n_samples_seen_ == 32 * len(x)
    assert_allclose(model.correlations_, oracle.correlations(x, y))


def test_a_format_1_checkpoint_serves_its_scores_and_bases(first, tmp_path, monkeypatch):
    x, y = first["x"], first["y"]
    folder = shutil.copytree(HERE / "checkpoint-1", tmp_path / "checkpoint")
    monkeypatch.setattr(svcca._core, "active_kernels", lambda: "portable")  # which wrote it
    monkeypatch.delattr(svcca._core, "prepare_sets")
    for sets in ([x, y], [y, x]):  # the second order was not scored, so it needs the bases
        m = svcca.similarity_matrix(sets, checkpoint=folder)
        assert np.isclose(m[0, 1], oracle.correlations(x, y).mean(), rtol=0, atol=1e-10)
