"""The one way that pairs are cut into tiles, whether for memory, a checkpoint or a cluster."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from svcca._scoring.pair_loop.recipe import Indices


class Limits(NamedTuple):
    """What one tile may hold. A tile of one pair is always allowed."""

    bytes: float
    pairs: int
    bytes_a_set: int = 0  # what scoring takes for each set, besides its operand


class Tile(NamedTuple):
    """Some pairs, and the sets that they need."""

    places: Indices  # (pairs,): positions in the list that was cut
    members: Indices  # (sets,), ascending
    pairs: Indices  # (pairs, 2): positions in `members`


def cut(pairs: Indices, sizes: Indices, limits: Limits) -> Iterator[Tile]:
    """Cover pairs, shape (pairs, 2), of sets whose operands have the given sizes in bytes.

    Sets are put in groups, of which any two fit a tile, and the pairs between two groups make a
    block. Blocks come row by row, so that one group stays while the others pass. Sparse blocks, as
    when most scores are known already, share a tile.
    """
    if not len(pairs):
        return
    needed = sizes.sum() + np.count_nonzero(sizes) * limits.bytes_a_set
    if len(pairs) <= limits.pairs and needed <= limits.bytes:
        yield _tile(np.arange(len(pairs)), pairs)
        return
    sizes = np.where(sizes > 0, sizes + limits.bytes_a_set, 0)
    blocks: list[Indices] = []
    count, members = 0, np.empty(0, np.int64)
    for block in _blocks(pairs, sizes, limits):
        own = np.unique(pairs[block])
        count, members = count + len(block), np.union1d(members, own)
        if blocks and (count > limits.pairs or sizes[members].sum() > limits.bytes):
            places = np.concatenate(blocks)
            yield _tile(places, pairs[places])
            blocks, count, members = [], len(block), own
        blocks.append(block)
    places = np.concatenate(blocks)
    yield _tile(places, pairs[places])


def renumber(pairs: Indices) -> tuple[Indices, Indices]:
    """Return the sets that some pairs involve, and the pairs as positions among those."""
    involved = np.zeros(pairs.max() + 1, dtype=bool)
    involved[pairs] = True
    return involved.nonzero()[0], (involved.cumsum() - 1)[pairs]


def _tile(places: Indices, pairs: Indices) -> Tile:
    return Tile(places, *renumber(pairs))


def _blocks(pairs: Indices, sizes: Indices, limits: Limits) -> Iterator[Indices]:
    side = math.isqrt(limits.pairs)
    groups = np.zeros(len(sizes), np.int64)
    group = count = filled = 0
    for i in np.flatnonzero(sizes):
        if count and (count == side or filled + sizes[i] > limits.bytes / 2):
            group, count, filled = group + 1, 0, 0
        groups[i], count, filled = group, count + 1, filled + sizes[i]

    keys = groups[pairs[:, 0]] * (group + 1) + groups[pairs[:, 1]]
    order = np.argsort(keys, kind="stable")
    ends = np.append(np.flatnonzero(np.diff(keys[order])) + 1, len(order))
    del keys
    start = 0
    for end in ends:
        yield order[start:end]
        start = end
