import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from svcca._scoring.pair_loop.tiling import Limits, cut


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(
    sizes=st.lists(st.integers(1, 50), min_size=2, max_size=25),
    room=st.integers(0, 600),
    most=st.integers(1, 80),
    density=st.sampled_from([0.1, 0.5, 1.0]),
)
def test_tiles_cover_each_pair_once_in_its_order_and_within_limits(sizes, room, most, density):
    sizes = np.array(sizes)
    chosen = np.random.default_rng(room).random((len(sizes), len(sizes))) < density
    pairs = np.argwhere(chosen & ~np.eye(len(sizes), dtype=bool))
    limits = Limits(2 * sizes.max() + room, most)
    covered = []
    for tile in cut(pairs, sizes, limits):
        assert np.array_equal(tile.members[tile.pairs], pairs[tile.places])
        assert set(tile.members) == set(pairs[tile.places].flat)
        assert len(tile.places) <= most
        assert sizes[tile.members].sum() <= limits.bytes
        covered.extend(tile.places)
    assert sorted(covered) == list(range(len(pairs)))


def test_one_new_row_is_not_cut_into_slivers():
    row = np.column_stack([np.arange(99), np.full(99, 99)])
    tiles = list(cut(row, np.ones(100, np.int64), Limits(np.inf, 50)))
    assert len(tiles) <= 3
