import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from svcca import _core, paired_similarity, similarity_matrix


def test_paths_maps_and_arrays_give_the_same_bits(sets, save):
    paths, expected = save(sets), similarity_matrix(sets).values
    maps = {label: np.load(path, mmap_mode="r") for label, path in paths.items()}
    mixed = [str(paths["a"]), maps["b"], *list(sets.values())[2:]]
    for given in (paths, maps, mixed):
        for memory in (None, "9MB"):
            assert_array_equal(similarity_matrix(given, memory=memory).values, expected)
    assert paired_similarity(paths, sets)["c"] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda x: x.astype(">f4"),
        lambda x: x.astype(np.float16),
        lambda x: x.astype(np.longdouble),
        lambda x: x > x.mean(),
        lambda x: x[:, 0],
    ],
)
def test_a_file_of_any_layout_scores_as_its_array_does(sets, save, tmp_path, form):
    arrays = {label: form(sets[label]) for label in "abc"}
    stored = similarity_matrix(save(arrays), checkpoint=tmp_path / "kept")
    assert_array_equal(stored.values, similarity_matrix(arrays).values)


@pytest.mark.parametrize("mode", ["c", "r+"])
def test_releasing_a_map_loses_no_change_made_to_it(sets, save, mode):
    maps = {label: np.load(path, mmap_mode=mode) for label, path in save(sets).items()}
    maps["b"][:] = sets["a"]
    assert similarity_matrix(maps, memory="9MB")["a", "b"] == pytest.approx(1, abs=1e-5)
    assert_array_equal(maps["b"], sets["a"])


def test_the_first_nan_is_reported_before_any_set_is_prepared(sets, save, work):
    bad = sets["k"].copy()
    bad[11999, 7] = np.nan
    with pytest.raises(ValueError, match=r"'k' \(.*k\.npy\) has NaN at row 11999, column 7"):
        similarity_matrix(save(sets | {"k": bad, "l": bad}), n_threads=4)
    assert work.take() == (0, 0)


@pytest.mark.parametrize(
    ("spoil", "error", "words"),
    [
        (Path.unlink, FileNotFoundError, "b.npy"),
        (lambda p: p.write_bytes(p.read_bytes()[:-9]), ValueError, "b.npy is cut short"),
        (lambda p: p.write_bytes(b""), ValueError, "b.npy is damaged"),
        (lambda p: p.write_text("1,2\n3,4\n"), ValueError, "b.npy .* numpy.save"),
        (lambda p: np.save(p, np.array([{}, {}])), ValueError, "b.npy holds Python objects"),
        (lambda p: np.save(p, np.array(["x", "y"])), TypeError, "b.npy.* real numbers"),
        (lambda p: np.save(p, np.ones((4, 3, 2))), ValueError, "b.npy.*mean_pool"),
        (lambda p: np.save(p, np.eye(7)), ValueError, r"b.npy\) has 7 samples"),
    ],
)
def test_a_bad_file_is_named(sets, save, spoil, error, words):
    paths = save({label: sets[label] for label in "abc"})
    spoil(paths["b"])
    with pytest.raises(error, match=words):
        similarity_matrix(paths)


def test_a_file_rewritten_in_mid_run_poisons_no_checkpoint(sets, save, tmp_path, monkeypatch):
    three, prepare = {label: sets[label] for label in "abc"}, _core.prepare_sets
    paths = save(three)

    def rewriting(*arguments):
        np.save(paths["c"], sets["g"])
        os.utime(paths["c"], (1, 1))
        return prepare(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(_core, "prepare_sets", rewriting)
        with pytest.raises(ValueError, match="changed while it was being compared"):
            similarity_matrix(paths, checkpoint=tmp_path / "kept", n_threads=1)
    again = similarity_matrix(three, checkpoint=tmp_path / "kept")
    assert_array_equal(again.values, similarity_matrix(three).values)


def test_there_may_be_more_files_than_file_descriptors(save, tmp_path):
    save(dict(enumerate(np.random.default_rng(0).normal(size=(90, 20, 2)))))
    script = """
import os, pathlib, svcca
if os.name == "posix":
    import resource
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
print(len(svcca.similarity_matrix(pathlib.Path().glob("*.npy"), checkpoint="kept")))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"90"
