"""Files of other kinds than NumPy's, under a budget and from a checkpoint."""

import h5py
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svcca import load_sets, similarity_matrix
from svcca._base.paging import is_mapped


def test_a_budget_changes_no_bit_and_a_checkpoint_serves_any_container(kinds, work, tmp_path):
    folder, arrays = kinds
    expected = similarity_matrix(arrays, checkpoint=tmp_path / "kept").values
    exact = similarity_matrix(arrays, precision="exact").values
    work.take()
    assert_array_equal(
        similarity_matrix(load_sets(folder), memory="16MB", precision="exact").values, exact
    )
    assert len(work.tiles) > 1
    work.take()
    again = similarity_matrix(load_sets(folder), checkpoint=tmp_path / "kept")
    assert_array_equal(again.values, expected)
    assert work.take() == (0, 0)


def test_the_pages_of_a_mapped_set_can_be_given_back(kinds):
    sets = load_sets(kinds[0])
    assert [label for label in sets if is_mapped(sets[label])] == ["a", "c", "e"]


def test_the_command_takes_them(kinds, compare):
    folder, arrays = kinds
    assert_allclose(compare(str(folder)), similarity_matrix(arrays).values, atol=1e-15)


def test_a_set_that_is_read_whole_counts_in_the_budget(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for label in "ab":
            file.create_dataset(label, (10**6, 100), "f4", compression="gzip")
    with pytest.raises(MemoryError, match=r"needs 8\d\d.0 MB"):
        similarity_matrix(load_sets(tmp_path / "a.h5"), rank=1, memory="300MB")
