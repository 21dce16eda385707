from importlib import resources

import numpy as np

from svcca.datasets import load_languages


def test_every_language_has_a_set_and_every_group():
    data = load_languages()
    assert len(data.sets) == 40
    assert {(x.shape, x.dtype.name) for x in data.sets.values()} == {((1343, 16), "float32")}
    assert list(data.groups) == ["name", "family", "branch", "script"]
    assert all(list(column) == list(data.sets) for column in data.groups.values())
    assert data.groups["script"]["srp-Cyrl"] == "Cyrillic"


def test_nearest_neighbours_mostly_share_a_branch():
    data = load_languages()
    bases = [np.linalg.qr(x - x.mean(0))[0] for x in data.sets.values()]
    scores = np.array([[np.linalg.svd(a.T @ b)[1].mean() for b in bases] for a in bases])
    np.fill_diagonal(scores, 0)
    branch = np.array(list(data.groups["branch"].values()))
    assert np.mean(branch[scores.argmax(1)] == branch) >= 0.9


def test_the_sample_stays_small():
    assert len((resources.files("svcca.datasets") / "languages.npz").read_bytes()) <= 1_500_000
