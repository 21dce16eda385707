import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from svcca import similarity_matrix


def test_compare_resumes_unless_told_not_to(sets, save, compare, work, tmp_path):
    three = {label: sets[label] for label in "abd"}
    save(three)
    compare(".", "--no-checkpoint")
    assert not (tmp_path / "out/checkpoint").exists()
    compare(".")
    assert work.take() == (6, 6)
    save({"c": sets["c"]})
    scores = compare(".", "--memory", "10MB")
    assert work.take() == (1, 3)
    assert_array_equal(scores, similarity_matrix([sets[label] for label in "abcd"]))


def test_members_of_a_long_archive_are_read_one_by_one(compare):
    arrays = np.random.default_rng(0).normal(size=(20, 50, 3))
    np.savez_compressed("all.npz", *arrays)
    assert_array_equal(compare("all.npz"), similarity_matrix(arrays))


def test_mistakes_get_one_message(sets, save, compare, monkeypatch):
    save({label: sets[label] for label in "ab"})
    assert "must be a size such as 4GB" in compare(".", "--memory", "much", status=2)
    assert "of memory, but the budget is 4 bytes" in compare(".", "--memory", "4", status=2)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "needs an address" in compare(".", "--scheduler", "", status=2)
    assert "svcca[dask]" in compare(".", "--scheduler", "unused", status=2)


@pytest.mark.parametrize("form", ["", "--against b", "--against b --paired"])
def test_every_form_resumes_and_keeps_a_budget(sets, compare, work, form):
    for number, label in enumerate("abdc"):
        Path("ab"[number // 2], f"encoder.0{number % 2}").mkdir(parents=True)
        np.save(f"{'ab'[number // 2]}/encoder.0{number % 2}/eng.npy", sets[label])
    first = compare("a", *form.split())
    assert min(work.take()) > 0
    assert_array_equal(compare("a", *form.split(), "--memory", "10MB"), first)
    assert work.take() == (0, 0)
    assert "but the budget is 10.0 kB" in compare("a", *form.split(), "--memory", "10kB", status=2)
