import math

from hypothesis import given
from hypothesis import strategies as st

from svcca._activations.tokens import batches


@given(st.lists(st.integers(1, 128), min_size=1), st.integers(1, 40), st.sampled_from([0, 64]))
def test_every_row_is_in_one_batch_that_is_not_too_large(lengths, size, overhead):
    found = list(batches(lengths, size, overhead))
    assert sorted(row for batch in found for row in batch) == list(range(len(lengths)))
    assert all(1 <= len(batch) <= size for batch in found)


def test_a_long_sentence_goes_alone_only_if_that_pays():
    lengths = [5, 100, 6, 5]
    assert list(batches(lengths, 3, 64)) == [[1], [2, 0, 3]]
    assert list(batches(lengths, 3, math.inf)) == [[1, 2, 0], [3]]
